//! Names for connections and messages.

use core::fmt;

/// One connection of one host. Once that has ended, the id never reaches the slot's next owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PeerId {
    pub(crate) slot: u16,
    pub(crate) generation: u32,
}

impl PeerId {
    /// The connection's slot: below [`Config::peers`](crate::Config::peers), so it can index the
    /// program's own table. It is reused after the `Disconnected` event has been taken.
    pub const fn index(self) -> usize {
        self.slot as usize
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slot.fmt(formatter)
    }
}

/// One message among those queued for one peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MessageId(pub(crate) u32);
