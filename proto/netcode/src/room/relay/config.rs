//! A relay's settings.

use core::time::Duration;

use crate::room::{HandoverKey, RoomConfig};

/// The settings of a [`Relay`](super::Relay).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RelayConfig {
    /// How long a silent member is waited for. Give the members the same. Default: 5 s.
    pub timeout: Duration,
    /// How long a connection may stay without a seat. Default: 20 s.
    pub join_timeout: Duration,
    /// The most bytes in a message, in any room. Default: 64 KiB.
    pub max_message: usize,
    /// The secret with which another relay may drain to this one. Default: none.
    pub handover_key: Option<HandoverKey>,
}

impl RelayConfig {
    /// The defaults.
    pub const fn new() -> Self {
        let RoomConfig {
            timeout,
            join_timeout,
            max_message,
            handover_key,
            ..
        } = RoomConfig::new();
        Self {
            timeout,
            join_timeout,
            max_message,
            handover_key,
        }
    }

    /// Sets [`timeout`](Self::timeout).
    pub const fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets [`join_timeout`](Self::join_timeout).
    pub const fn with_join_timeout(mut self, join_timeout: Duration) -> Self {
        self.join_timeout = join_timeout;
        self
    }

    /// Sets [`max_message`](Self::max_message).
    pub const fn with_max_message(mut self, max_message: usize) -> Self {
        self.max_message = max_message;
        self
    }

    /// Sets [`handover_key`](Self::handover_key).
    pub const fn with_handover_key(mut self, handover_key: HandoverKey) -> Self {
        self.handover_key = Some(handover_key);
        self
    }
}

impl Default for RelayConfig {
    fn default() -> Self {
        Self::new()
    }
}
