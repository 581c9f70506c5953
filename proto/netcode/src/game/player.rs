//! Who plays.

use core::fmt;

use crate::codec::{Decode, Delta, Encode};
use crate::room::{MemberId, Profile};
use senet_transport::{Identity, Instant};

/// A player of a match. It stays the same through reconnections and changes of host, and is never
/// given out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Delta)]
pub struct PlayerId {
    /// The id with which its machine first entered the room.
    machine: u32,
    #[codec(range = 0..8)]
    index: u8,
}

impl PlayerId {
    /// The sender of the calls that a player gets. No player has this id.
    pub const SERVER: Self = Self {
        machine: 0,
        index: 0,
    };

    pub(super) const fn new(first: MemberId, index: u8) -> Self {
        Self {
            machine: first.get(),
            index,
        }
    }

    pub(super) const fn with_index(self, index: u8) -> Self {
        Self { index, ..self }
    }

    /// A number that the players on one machine share. It rises in the order of joining.
    pub const fn machine(self) -> u32 {
        self.machine
    }

    /// Which of its machine's players it is, from 0.
    pub const fn index(self) -> u8 {
        self.index
    }
}

/// A number to show or to pick a colour by. That of a machine's first player is its `machine`.
impl From<PlayerId> for u32 {
    fn from(player: PlayerId) -> Self {
        player.machine ^ Self::from(player.index) << 29
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            0 => self.machine.fmt(f),
            index => write!(f, "{}.{index}", self.machine),
        }
    }
}

/// What the authority knows of a player.
#[derive(Clone, Copy, Debug, Encode, Decode)]
#[non_exhaustive]
pub struct Player {
    /// Who its token says that it is. The players on one machine share one.
    pub identity: Option<Identity>,
    /// What its machine says of itself, such as a name.
    pub profile: Profile,
    /// Its machine's present or last id in the room.
    pub(super) member: MemberId,
    #[codec(skip)]
    pub(super) away_until: Option<Instant>,
}

impl Player {
    /// The user that its token names.
    pub fn user(&self) -> Option<u64> {
        self.identity.map(|identity| identity.user())
    }

    /// Whether it has lost its connection, and its seat is being kept.
    pub fn is_away(&self) -> bool {
        self.away_until.is_some()
    }
}
