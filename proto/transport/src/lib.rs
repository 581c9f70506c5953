//! ENet's reliable UDP as a state machine. Use it through `senet-proto` or a backend.
//!
//! [`Host`] is the place to start, and `docs/architecture.md` is the map of its parts.

#![no_std]
#![forbid(unsafe_code)]
// The engine is compiled whole, and a feature that is off only leaves out the calls that lead to its part.
#![cfg_attr(
    not(all(
        feature = "alloc",
        feature = "compression",
        feature = "encryption",
        feature = "fec",
        feature = "stats",
        feature = "streaming"
    )),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

mod address;
#[cfg(feature = "arbitrary")]
mod arbitrary;
mod audit;
mod claims;
mod clock;
mod compression;
mod config;
mod connection;
mod context;
mod counters;
mod engine;
mod error;
mod event;
mod features;
mod fec;
mod framing;
#[cfg(all(feature = "arbitrary", feature = "sim"))]
pub mod fuzz;
mod hint;
mod host;
mod id;
mod identity;
mod layers;
mod log;
mod memory;
mod options;
mod params;
mod path;
mod receive;
mod rng;
#[cfg(feature = "encryption-core")]
pub mod secure;
mod send;
mod settings;
#[cfg(feature = "sim")]
pub mod sim;
mod stats;
mod storage;
mod store;
mod time;
mod transport;
mod wakeups;
pub mod wire;

pub use address::{Address, PackedAddress, Received, Route, Transmit};
pub use claims::{ChannelClash, Claim, Module};
pub use config::{Config, Congestion};
pub use engine::Memory;
pub use error::{
    ConfigError, ConnectError, EnableError, InboxTooSmall, InvariantError, NoSuchPeer, SendError,
};
pub use event::{DisconnectReason, Event, Waiting};
pub use host::{Host, MemoryUse, PeerInfo, PeerState};
pub use id::{MessageId, PeerId};
pub use identity::{Identity, PayloadTooLong};
#[cfg(feature = "encryption-core")]
pub use layers::EncryptionMemory;
pub use options::{ConnectOptions, Delivery, SendOptions};
pub use stats::{DropCause, Drops, Stats};
pub use time::Instant;
pub use transport::{Handled, Input, Transport};
pub use wire::{Dialect, Throttle};
#[cfg(feature = "fec")]
pub use {fec::Fec, layers::FecMemory};

/// What senet's other crates share with this one. No part of the public API.
#[doc(hidden)]
pub mod internal {
    pub use crate::claims::{Claims, Listener};
    pub use crate::storage::Storage;
    pub use crate::time::micros;
    pub use crate::wire::checksum::CRC_32;
}
