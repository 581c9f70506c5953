//! The choices that go with one message or one dial.

use core::time::Duration;

#[cfg(feature = "encryption-core")]
use crate::secure::{PublicKey, Token};
use crate::wire::Dialect;

/// What a message is promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Delivery {
    /// It arrives once, whole, and in order on its channel, or the connection ends.
    Reliable,
    /// As `Reliable`, but it need not wait for earlier messages. It does wait when it is longer
    /// than a datagram, and toward a stock peer, where it arrives as `Reliable`.
    ReliableUnordered,
    /// It arrives at most once, and never after a later message of its channel. ENet has only
    /// 65,535 numbers for these between reliable messages, so the one after that goes reliably.
    Unreliable,
    /// It arrives at most once, in any order. One longer than a datagram travels as `Unreliable`.
    Unsequenced,
}

impl Delivery {
    /// Undoes `as u8`.
    pub(crate) const fn from_byte(byte: u8) -> Self {
        match byte {
            0 => Self::Reliable,
            1 => Self::ReliableUnordered,
            2 => Self::Unreliable,
            _ => Self::Unsequenced,
        }
    }

    /// Whether a lost message is sent again.
    pub const fn is_reliable(self) -> bool {
        matches!(self, Self::Reliable | Self::ReliableUnordered)
    }
}

/// Further choices for [`Host::send_with`](crate::Host::send_with).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SendOptions {
    pub(crate) receipt: bool,
    pub(crate) lifetime_micros: Option<u32>,
    pub(crate) replaces: Option<u16>,
}

impl SendOptions {
    /// The longest lifetime. A longer one counts as this.
    pub const MAX_LIFETIME: Duration = Duration::from_secs(1800);

    /// No receipt, the host's lifetime, and no replacing.
    pub const fn new() -> Self {
        Self {
            receipt: false,
            lifetime_micros: None,
            replaces: None,
        }
    }

    /// Asks for [`Event::Delivered`](crate::Event::Delivered). Only reliable messages get one.
    #[must_use]
    pub const fn with_receipt(self) -> Self {
        Self {
            receipt: true,
            ..self
        }
    }

    /// Drops the message, reliable or not, if none of it could be sent within `lifetime` of the
    /// first chance to send it.
    #[cfg(feature = "pacing")]
    #[must_use]
    pub const fn with_lifetime(self, lifetime: Duration) -> Self {
        Self {
            lifetime_micros: Some(Self::lifetime_micros(lifetime)),
            ..self
        }
    }

    /// Withdraws the message with the same `key` on the same channel, reliable or not, if none of
    /// it has been sent yet. The new one joins the back of the queue.
    #[cfg(feature = "pacing")]
    #[must_use]
    pub const fn replacing(self, key: u16) -> Self {
        Self {
            replaces: Some(key),
            ..self
        }
    }

    pub(crate) const fn lifetime_micros(lifetime: Duration) -> u32 {
        crate::time::micros_up_to(lifetime, Self::MAX_LIFETIME)
    }
}

/// Further choices for [`Host::connect_with`](crate::Host::connect_with).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConnectOptions {
    pub(crate) data: u32,
    pub(crate) channels: Option<u8>,
    pub(crate) connect_id: Option<u32>,
    pub(crate) dialect: Dialect,
    #[cfg(feature = "encryption-core")]
    pub(crate) server_key: Option<PublicKey>,
    #[cfg(feature = "encryption-core")]
    pub(crate) token: Option<Token>,
}

impl ConnectOptions {
    /// Connect data 0, all of the host's channels, and stock ENet's dialect.
    pub const fn new() -> Self {
        Self {
            data: 0,
            channels: None,
            connect_id: None,
            dialect: Dialect::Stock,
            #[cfg(feature = "encryption-core")]
            server_key: None,
            #[cfg(feature = "encryption-core")]
            token: None,
        }
    }

    /// The number that the server's program sees with the request.
    #[must_use]
    pub const fn with_data(self, data: u32) -> Self {
        Self { data, ..self }
    }

    /// Asks for this many channels: at least one, and no more than the host has.
    #[must_use]
    pub const fn with_channels(self, channels: u8) -> Self {
        Self {
            channels: Some(channels),
            ..self
        }
    }

    /// The connect id, for a program that must know it before the dial. By default it is random, and
    /// one that can be guessed lets others forge the server's answer.
    #[must_use]
    pub const fn with_connect_id(self, id: u32) -> Self {
        Self {
            connect_id: Some(id),
            ..self
        }
    }

    /// The dialect that the server speaks.
    #[must_use]
    pub const fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Connects only to the holder of this key. The host must have
    /// [encryption](crate::secure) on.
    #[cfg(feature = "encryption-core")]
    #[must_use]
    pub const fn with_server_key(self, key: PublicKey) -> Self {
        Self {
            server_key: Some(key),
            ..self
        }
    }

    /// Shows the server this token, once it has proved its key.
    #[cfg(feature = "encryption-core")]
    #[must_use]
    pub const fn with_token(self, token: Token) -> Self {
        Self {
            token: Some(token),
            ..self
        }
    }
}
