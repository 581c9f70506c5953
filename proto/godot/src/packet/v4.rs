//! Godot 4: the first byte holds a command and its flags, and only relayed packets name a peer.

use super::{Envelope, Member, Message, NodeRef, Packet, non_empty, parse_id};
use crate::bytes::{Reader, Writer};
use crate::variant::{Decoder, Encoder};
use crate::{DecodeError, EncodeError, List, Target, Variant, Version};

const CALL: u8 = 0;
pub const ANNOUNCE: u8 = 1;
pub const CONFIRM: u8 = 2;
pub const RAW: u8 = 3;
pub const SPAWN: u8 = 4;
pub const DESPAWN: u8 = 5;
pub const SYNC: u8 = 6;
pub const SYSTEM: u8 = 7;

pub const CONFIRM_LEN: usize = 6;

// The second byte of a system packet.
pub const AUTH: u8 = 0;
pub const ADD_PEER: u8 = 1;
pub const REMOVE_PEER: u8 = 2;
pub const RELAY: u8 = 3;

// A call's flags.
const NODE_WIDTH_SHIFT: u8 = 4;
const WIDE_METHOD: u8 = 1 << 6;
const NO_COUNT: u8 = 1 << 7;

pub fn command(first_byte: u8) -> u8 {
    first_byte & 7
}

pub fn parse_packet(bytes: &[u8]) -> Result<Packet<'_>, DecodeError> {
    let mut reader = Reader::new(bytes);
    if command(reader.get()?) != SYSTEM {
        return Ok(Packet::Data(Envelope::Bare, bytes));
    }
    match reader.get()? {
        AUTH => Ok(Packet::Auth(reader.rest())),
        ADD_PEER => parse_id(&mut reader).map(Packet::AddPeer),
        REMOVE_PEER => parse_id(&mut reader).map(Packet::RemovePeer),
        RELAY => {
            let peer = Target::from_number(reader.get()?);
            let message = reader.rest();
            if command(reader.get()?) == SYSTEM {
                return Err(DecodeError::Invalid("system command inside a relay"));
            }
            Ok(Packet::Data(Envelope::Relay(peer), message))
        }
        _ => Err(DecodeError::Invalid("system command")),
    }
}

pub fn emit_system(kind: u8, peer: Target, writer: &mut Writer<'_>) {
    writer.put([SYSTEM, kind]);
    writer.put(peer.number());
}

pub fn parse_message(bytes: &[u8]) -> Result<Message<'_>, DecodeError> {
    let mut reader = Reader::new(bytes);
    let flags = reader.get()?;
    Ok(match command(flags) {
        CALL => {
            let narrow = |id| NodeRef::Cached { id, wide: false };
            let node = match flags >> NODE_WIDTH_SHIFT & 3 {
                0 => narrow(reader.get::<u8>()?.into()),
                1 => narrow(reader.get::<u16>()?.into()),
                2 => NodeRef::parse_wide(bytes, &mut reader)?,
                _ => return Err(DecodeError::Invalid("width of a node id")),
            };
            let method = match flags & WIDE_METHOD {
                0 => reader.get::<u8>()?.into(),
                _ => reader.get()?,
            };
            let arguments = if flags & NO_COUNT == 0 {
                let count = reader.get::<u8>()?;
                Decoder::new(Version::V4, reader.rest()).values(count.into())?
            } else {
                List::raw(reader.rest())
            };
            Message::Call {
                node,
                member: Member::Numbered(method),
                arguments,
            }
        }
        ANNOUNCE => {
            let checksum = reader.rest().first_chunk().ok_or(DecodeError::Truncated)?;
            reader.bytes(checksum.len() + 1)?;
            Message::Announce {
                id: reader.get()?,
                path: reader.terminated()?,
                checksum: Some(checksum),
            }
        }
        CONFIRM => {
            let (checksum_matches, id) = (reader.get::<u8>()? != 0, reader.get()?);
            if !reader.rest().is_empty() {
                return Err(DecodeError::Invalid("confirmation"));
            }
            Message::ConfirmId {
                id,
                checksum_matches,
            }
        }
        RAW => Message::Raw(non_empty(reader)?),
        SPAWN | DESPAWN | SYNC => Message::Replication(bytes),
        _ => return Err(DecodeError::Invalid("command")),
    })
}

pub fn emit_call<'a>(
    node: NodeRef<'_>,
    method: u16,
    arguments: List<'a, Variant<'a>>,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    let node_width = match node {
        NodeRef::Cached {
            id: ..=0xFF,
            wide: false,
        } => 0,
        NodeRef::Cached {
            id: ..=0xFFFF,
            wide: false,
        } => 1,
        _ => 2,
    };
    let (method_flag, method_len) = if method > 0xFF {
        (WIDE_METHOD, 2)
    } else {
        (0, 1)
    };
    let raw = match (arguments.len(), arguments.iter().next()) {
        (0, _) => Some(&[][..]),
        // Godot sends an empty array this way too, and its peer then finds no argument at all.
        (1, Some(Variant::Bytes(bytes))) if !bytes.is_empty() => Some(bytes),
        _ => None,
    };
    let count_flag = if raw.is_some() { NO_COUNT } else { 0 };

    writer.put(CALL | node_width << NODE_WIDTH_SHIFT | method_flag | count_flag);
    writer.bytes(&node.field().to_le_bytes()[..1 << node_width]);
    writer.bytes(&method.to_le_bytes()[..method_len]);
    match raw {
        Some(bytes) => writer.bytes(bytes),
        None => Encoder::new(Version::V4, writer).arguments(arguments)?,
    }
    Ok(())
}
