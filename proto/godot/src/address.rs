//! Who a packet is from, who it is for, and how it travels.

use core::fmt;

use super::{Variant, Version};
use senet_transport::{Delivery, SendError, Transport};

/// A peer's number in a Godot game: 1 for the server, and up to 2³¹ - 1 for a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Id(u32);

impl Id {
    /// The server.
    pub const SERVER: Self = Self(1);
    const MAX: u32 = i32::MAX.cast_unsigned();

    /// The peer of this number, if it is a valid one.
    pub const fn new(number: u32) -> Option<Self> {
        match number {
            1..=Self::MAX => Some(Self(number)),
            _ => None,
        }
    }

    /// A client's id, picked by `random`.
    pub const fn from_random(random: u64) -> Self {
        Self(2 + (random % (Self::MAX as u64 - 1)) as u32)
    }

    /// The number, which a client dials with as its connect data.
    pub const fn get(self) -> u32 {
        self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Id> for Variant<'_> {
    fn from(id: Id) -> Self {
        id.0.into()
    }
}

/// Whom a packet is for. Its sender is never sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Target {
    /// Everyone: Godot's 0.
    All,
    /// One peer.
    Peer(Id),
    /// Everyone but one peer: Godot's negative id.
    AllBut(Id),
}

impl Target {
    /// The server alone.
    pub const SERVER: Self = Self::Peer(Id::SERVER);

    /// Whether `peer` is addressed.
    pub fn includes(self, peer: Id) -> bool {
        match self {
            Self::All => true,
            Self::Peer(only) => peer == only,
            Self::AllBut(excluded) => peer != excluded,
        }
    }

    pub(super) fn from_number(number: i32) -> Self {
        match Id::new(number.unsigned_abs()) {
            Some(peer) if number > 0 => Self::Peer(peer),
            Some(peer) => Self::AllBut(peer),
            // Zero, or the one negative number that leaves out nobody.
            None => Self::All,
        }
    }

    pub(super) fn number(self) -> i32 {
        match self {
            Self::All => 0,
            Self::Peer(peer) => peer.0.cast_signed(),
            Self::AllBut(peer) => -peer.0.cast_signed(),
        }
    }
}

/// One of Godot's transfer modes, and a transfer channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Transfer {
    delivery: Delivery,
    channel: u8,
}

impl Transfer {
    /// Arrives once, and in order on its channel.
    pub const RELIABLE: Self = Self::new(Delivery::Reliable);
    /// May be lost, or arrive out of order.
    pub const UNRELIABLE: Self = Self::new(Delivery::Unsequenced);
    /// May be lost, and is dropped if a later one came first.
    pub const UNRELIABLE_ORDERED: Self = Self::new(Delivery::Unreliable);

    const fn new(delivery: Delivery) -> Self {
        Self {
            delivery,
            channel: 0,
        }
    }

    /// The same mode on another channel, numbered as in GDScript. 0 is the mode's own.
    pub const fn with_channel(self, channel: u8) -> Self {
        Self { channel, ..self }
    }

    pub(super) fn send_mode(self, version: Version) -> SendMode {
        let unreliable = u8::from(!self.delivery.is_reliable());
        let channel = match (version, self.channel) {
            (Version::V3, 0) => 1 + unreliable,
            (Version::V3, custom) => custom,
            (Version::V4, 0) => unreliable,
            // No connection has a channel 255, so the last number is refused there.
            (Version::V4, custom) => custom.saturating_add(1),
        };
        SendMode {
            channel,
            delivery: self.delivery,
        }
    }
}

/// A transfer in ENet's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SendMode {
    pub channel: u8,
    pub delivery: Delivery,
}

impl SendMode {
    /// Where both versions announce peers.
    pub const SYSTEM: Self = Self {
        channel: 0,
        delivery: Delivery::Reliable,
    };

    pub fn send<H: Transport>(
        self,
        host: &mut H,
        link: H::Peer,
        packet: &[u8],
    ) -> Result<(), SendError> {
        host.send(link, self.channel, self.delivery, packet)
    }
}
