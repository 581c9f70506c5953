//! Which netcode module has which channels of a transport.

use core::fmt;
use core::ops::RangeInclusive;

/// A kind of reader, which takes every message on its channels for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Module {
    /// The program's own messages.
    Game,
    /// The shared clock.
    Clock,
    /// Remote calls.
    Rpc,
    /// State sync.
    Replication,
    /// Lockstep and rollback.
    Lockstep,
}

impl Module {
    const COUNT: usize = Self::Lockstep as usize + 1;
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Game => "the game",
            Self::Clock => "the clock",
            Self::Rpc => "the calls",
            Self::Replication => "replication",
            Self::Lockstep => "lockstep",
        })
    }
}

/// The channels that a module wants for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    module: Module,
    ends: [u8; 2],
    includes_between: bool,
}

impl Claim {
    /// All of `channels`.
    pub const fn range(module: Module, channels: RangeInclusive<u8>) -> Self {
        Self {
            module,
            ends: [*channels.start(), *channels.end()],
            includes_between: true,
        }
    }

    /// Two channels that need not be neighbours.
    pub const fn pair(module: Module, first: u8, second: u8) -> Self {
        Self {
            module,
            ends: [first, second],
            includes_between: false,
        }
    }

    fn contains(self, channel: u8) -> bool {
        match self.includes_between {
            true => (self.ends[0]..=self.ends[1]).contains(&channel),
            false => self.ends.contains(&channel),
        }
    }

    /// Fails if the two have a channel in common.
    pub fn check(self, other: Self) -> Result<(), ChannelClash> {
        // Whatever two claims share begins at an end of one.
        let ends = self.ends.into_iter().chain(other.ends);
        let shared = ends.filter(|&channel| self.contains(channel) && other.contains(channel));
        shared.min().map_or(Ok(()), |channel| {
            Err(ChannelClash {
                first: self.module,
                second: other.module,
                channel,
            })
        })
    }
}

/// Two modules claim one channel, so each would take the other's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("{first} and {second} both claim channel {channel}; give one of them another")]
#[non_exhaustive]
pub struct ChannelClash {
    /// One of them.
    pub first: Module,
    /// The other.
    pub second: Module,
    /// The lowest channel that they share.
    pub channel: u8,
}

/// The latest claim of each kind of module on one transport.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claims([Option<Claim>; Module::COUNT]);

impl Claims {
    /// A claim is kept even if it fails, so that the other module is refused too, whichever came first.
    pub fn add(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.0[claim.module as usize] = Some(claim);
        let all = self.0.iter().flatten();
        all.filter(|other| other.module != claim.module)
            .try_for_each(|other| other.check(claim))
    }
}

/// Who takes the joins that come to a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listener {
    /// Nobody.
    #[default]
    None,
    /// One room takes them all.
    Room,
    /// A router sorts them among any number of rooms.
    Router,
}
