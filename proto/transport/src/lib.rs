//! ENet's reliable UDP as a state machine. Use it through `senet-proto` or a backend.
//!
//! [`Host`] is the place to start, and `docs/architecture.md` is the map of its parts.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

mod address;
#[cfg(feature = "arbitrary")]
mod arbitrary;
mod audit;
mod budget;
mod clock;
mod config;
mod connection;
mod context;
mod engine;
mod error;
mod event;
#[cfg(feature = "fec")]
mod fec;
mod host;
mod id;
mod layers;
mod log;
mod options;
mod path;
mod progress;
mod receive;
#[cfg(feature = "encryption")]
pub mod secure;
mod send;
#[cfg(feature = "sim")]
pub mod sim;
mod stats;
mod storage;
mod store;
mod time;
mod transport;
pub mod wire;

pub use address::{Address, PackedAddress, Received, Route, Transmit};
pub use config::{Config, Congestion};
pub use engine::Memory;
pub use error::{
    ConfigError, ConnectError, EnableError, InboxTooSmall, InvariantError, NoSuchPeer, SendError,
};
pub use event::{DisconnectReason, Event, Waiting};
#[cfg(feature = "fec")]
pub use fec::Fec;
pub use host::{Host, MemoryUse, PeerInfo, PeerState};
pub use id::{MessageId, PeerId};
#[cfg(feature = "encryption")]
pub use layers::EncryptionMemory;
#[cfg(feature = "fec")]
pub use layers::FecMemory;
pub use options::{ConnectOptions, Delivery, SendOptions};
pub use stats::{DropCause, Drops, Stats};
pub use time::Instant;
pub use transport::{Handled, Input, Transport};
pub use wire::{Dialect, Throttle};

/// What senet's other crates share with this one. No part of the public API.
#[doc(hidden)]
pub mod internal {
    pub use crate::storage::Storage;
    pub use crate::time::micros;
    pub use crate::wire::checksum::CRC_32;
}
