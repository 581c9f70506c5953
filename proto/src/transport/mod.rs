//! The host and its parts. `docs/architecture.md` is the map.
//!
//! Imports point down this list: `host`, `engine`, `connection`, then `send`, `receive` and
//! `path`, then `layers` and `store`.

mod address;
mod audit;
mod budget;
mod clock;
mod config;
mod connection;
mod context;
mod engine;
mod error;
mod event;
mod host;
mod id;
mod layers;
mod log;
mod options;
mod path;
mod progress;
mod receive;
mod send;
mod stats;
mod store;

pub use address::{Address, PackedAddress, Received, Route, Transmit};
pub use config::{Config, Congestion};
pub use engine::Memory;
pub use error::{
    ConfigError, ConnectError, EnableError, InboxTooSmall, InvariantError, NoSuchPeer, SendError,
};
pub use event::{DisconnectReason, Event, Waiting};
pub use host::{Host, MemoryUse, PeerInfo, PeerState};
pub use id::{MessageId, PeerId};
#[cfg(feature = "encryption")]
pub use layers::EncryptionMemory;
#[cfg(feature = "fec")]
pub use layers::FecMemory;
pub use options::{ConnectOptions, Delivery, SendOptions};
pub use stats::{DropCause, Drops, Stats};
