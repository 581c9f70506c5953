//! What the relay and `relay_peer.gd` say to each other: a kind, a peer's id, and a body.

use alloc::vec::Vec;

use senet_transport::Delivery;

use crate::bytes::Reader;
use crate::{DecodeError, Id};

/// The connect data of `relay_peer.gd`, which is no client's id.
pub const CONNECT_DATA: u32 = 1;
/// The first byte of a hello's body. The room's name follows.
pub const VERSION: u8 = 1;

/// To the relay: the id is the sender's own, and 1 opens the room.
pub const HELLO: u8 = 0;
/// From the relay: the room is open, or its host has accepted this client.
pub const WELCOME: u8 = 1;
/// From the relay, with the reason as text.
pub const REFUSED: u8 = 2;
/// To the host.
pub const JOINED: u8 = 3;
/// To the host; from it, a kick.
pub const LEFT: u8 = 4;
/// From the host. A client's packets wait for this, so that none overtakes its `JOINED`.
pub const ACCEPT: u8 = 5;
/// A packet of the game, from or for the peer. Godot's number for its transfer mode is added.
pub const DATA: u8 = 6;

pub fn data_kind(delivery: Delivery) -> u8 {
    match delivery {
        Delivery::Unsequenced => DATA,
        _ if delivery.is_reliable() => DATA + 2,
        _ => DATA + 1,
    }
}

pub fn parse(bytes: &[u8]) -> Result<(u8, Id, &[u8]), DecodeError> {
    let mut reader = Reader::new(bytes);
    let kind = reader.get()?;
    let peer = Id::new(reader.get()?).ok_or(DecodeError::Invalid("peer id"))?;
    Ok((kind, peer, reader.rest()))
}

pub fn emit(kind: u8, peer: Id, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &peer.get().to_le_bytes(), body].concat()
}
