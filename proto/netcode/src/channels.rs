//! Checking modules' channels before there is a transport to do so.

use core::ops::RangeInclusive;

use senet_transport::{ChannelClash, Claim, Module};

/// A module, or its settings, with the channels on which it takes every message for its own.
pub trait OwnsChannels {
    /// Those channels.
    fn claim(&self) -> Claim;
}

/// The channels that a game sends on by itself.
impl OwnsChannels for RangeInclusive<u8> {
    fn claim(&self) -> Claim {
        Claim::range(Module::Game, self.clone())
    }
}

/// Refuses modules if two claim one channel. A host or a room does so by itself when it is first lent
/// to them, but knows neither the game's own channels nor two modules of a kind apart.
pub fn check_channels(mut modules: &[&dyn OwnsChannels]) -> Result<(), ChannelClash> {
    while let Some(first) = modules.split_off_first() {
        (modules.iter()).try_for_each(|second| first.claim().check(second.claim()))?;
    }
    Ok(())
}

#[cfg(feature = "replication")]
impl OwnsChannels for crate::replication::ServerConfig {
    fn claim(&self) -> Claim {
        Claim::range(Module::Replication, self.channel..=self.channel)
    }
}

#[cfg(feature = "replication")]
impl OwnsChannels for crate::replication::ClientConfig {
    fn claim(&self) -> Claim {
        Claim::range(Module::Replication, self.channel..=self.channel)
    }
}

#[cfg(feature = "lockstep")]
impl OwnsChannels for crate::lockstep::SessionConfig {
    fn claim(&self) -> Claim {
        Claim::pair(Module::Lockstep, self.channels.0, self.channels.1)
    }
}
