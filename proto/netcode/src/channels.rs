//! Checking that modules which share a connection do not share a channel.

use core::ops::RangeInclusive;

/// A module, or its settings, with the channels on which it takes every message for its own.
pub trait OwnsChannels {
    /// What to call it in an error.
    fn name(&self) -> &'static str;

    /// Whether `channel` is one of them.
    fn owns(&self, channel: u8) -> bool;
}

/// The channels that a game sends on by itself.
impl OwnsChannels for RangeInclusive<u8> {
    fn name(&self) -> &'static str {
        "the game"
    }

    fn owns(&self, channel: u8) -> bool {
        self.contains(&channel)
    }
}

/// Two modules claim one channel, so each would take the other's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("{first} and {second} both claim channel {channel}; give one of them another")]
#[non_exhaustive]
pub struct ChannelClash {
    /// The one that was listed first.
    pub first: &'static str,
    /// The other.
    pub second: &'static str,
    /// The lowest channel that they share.
    pub channel: u8,
}

/// Refuses modules that are stacked by hand if two claim one channel, as their defaults do.
pub fn check_channels(modules: &[&dyn OwnsChannels]) -> Result<(), ChannelClash> {
    for channel in 0..=u8::MAX {
        let mut owners = modules.iter().filter(|module| module.owns(channel));
        if let (Some(first), Some(second)) = (owners.next(), owners.next()) {
            return Err(ChannelClash {
                first: first.name(),
                second: second.name(),
                channel,
            });
        }
    }
    Ok(())
}

#[cfg(feature = "replication")]
impl OwnsChannels for crate::replication::ServerConfig {
    fn name(&self) -> &'static str {
        "replication"
    }

    fn owns(&self, channel: u8) -> bool {
        self.channel == channel
    }
}

#[cfg(feature = "replication")]
impl OwnsChannels for crate::replication::ClientConfig {
    fn name(&self) -> &'static str {
        "replication"
    }

    fn owns(&self, channel: u8) -> bool {
        self.channel == channel
    }
}

#[cfg(feature = "lockstep")]
impl OwnsChannels for crate::lockstep::SessionConfig {
    fn name(&self) -> &'static str {
        "lockstep"
    }

    fn owns(&self, channel: u8) -> bool {
        [self.channels.0, self.channels.1].contains(&channel)
    }
}
