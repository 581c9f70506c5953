//! A game's channels, and the little that it adds to its modules' formats; see `docs/game.md`.

use alloc::vec::Vec;

use super::{MAX_LOCAL_PLAYERS, PlayerId, Rules, SetupError};
use crate::room::{MemberId, OpenError, Profile};
use crate::rpc::{Endpoint, Interface};
use senet_transport::{Delivery, Instant};

const VERSION: u8 = 1;

/// The room's own messages go here too. A game's are a [`PlayerId`], for whom it is sent to.
pub(super) const SEATS: u8 = 0;
pub(super) const OBJECTS: u8 = 1;
pub(super) const CLOCK: u8 = 2;
pub(super) const SAVES: u8 = 3;
/// The channels of the calls to the server start here, and those of the calls to players follow.
pub(super) const CALLS: u8 = 4;

/// An endpoint for one way. It knows no peers, since a game names each recipient itself.
pub(super) type Calls<S> = Endpoint<PlayerId, S, 1, 64>;

pub(super) fn to_server<S: Interface>(services: S) -> Result<Calls<S>, SetupError> {
    Ok(Calls::with_limits(services, CALLS)?)
}

pub(super) fn to_client<R: Rules, S: Interface>(services: S) -> Result<Calls<S>, SetupError> {
    let first = to_server(R::ToServer::default())?.channels().end() + 1;
    Ok(Calls::with_limits(services, first)?)
}

pub(super) fn channel_count<R: Rules>() -> Result<u8, SetupError> {
    Ok(to_client::<R, _>(R::ToClient::default())?.channels().end() + 1)
}

/// A room's profile for a machine: the version, how many play on it, and the game's own bytes.
pub(super) fn wrap_profile(players: u8, own: &Profile) -> Result<Profile, OpenError> {
    let bytes = [&[VERSION << 4 | players], &own[..]].concat();
    Profile::new(&bytes).or(Err(OpenError::OutOfRange {
        setting: "profile",
        min: 0,
        max: Profile::MAX_LEN - 1,
    }))
}

pub(super) fn unwrap_profile(profile: &Profile) -> Option<(u8, Profile)> {
    let (&first, own) = profile.split_first()?;
    let players = first & 0xf;
    (first >> 4 == VERSION && usize::from(players) <= MAX_LOCAL_PLAYERS)
        .then_some((players, Profile::new(own).ok()?))
}

/// A message between the authority and a player. Its first byte says which of a machine's players.
#[derive(Debug)]
pub(super) struct Letter {
    pub channel: u8,
    pub delivery: Delivery,
    pub bytes: Vec<u8>,
}

impl Letter {
    pub fn new(index: u8, channel: u8, delivery: Delivery, payload: &[u8]) -> Self {
        let bytes = [&[index], payload].concat();
        Self {
            channel,
            delivery,
            bytes,
        }
    }
}

/// A [`Letter`] that has arrived.
#[derive(Debug)]
pub(super) struct Packet {
    pub from: MemberId,
    pub arrived: Instant,
    pub letter: Letter,
}

impl Packet {
    /// An empty message is for no player.
    pub fn local_index(&self) -> u8 {
        self.letter.bytes.first().copied().unwrap_or(u8::MAX)
    }

    pub fn payload(&self) -> &[u8] {
        self.letter.bytes.get(1..).unwrap_or_default()
    }
}
