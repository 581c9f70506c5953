//! State sync: a server owns the world, and each client sees the part near it, at once and smoothly.
//!
//! A game describes what it shares by implementing [`Object`]. A [`Server`] holds the objects and
//! sends each client what differs from what that client has acked. A [`Client`] interpolates them,
//! predicts its own *avatar*, and sends inputs. Both own one channel of a [`Transport`](senet_transport::Transport),
//! usually a [room](crate::room), and neither allocates after construction.
//!
//! `docs/replication.md` builds a game step by step, and `docs/replication-wire.md` has the format.

mod backup;
#[cfg(feature = "rpc")]
mod calls;
mod client;
mod config;
mod error;
mod event;
mod hash_index;
mod loopback;
mod message_queue;
mod object;
mod rates;
mod room;
#[cfg(feature = "rpc")]
mod rpc;
mod seal;
mod server;
mod table;
mod wire;

pub use backup::Backup;
#[cfg(feature = "rpc")]
pub use calls::{CallQueue, Timestamp, Timestamped};
pub use client::{Client, ClientMemory, ClientStats};
pub use config::{ClientConfig, Interest, ServerConfig};
pub use error::{ConfigError, NotFound, Refusal, RestoreError, SpawnError, Unsendable};
pub use event::{Handled, ServerEvent, ViewEvent};
pub use loopback::{Loopback, LoopbackTransport};
pub use object::{Action, Object, ObjectId, OneShot};
pub use seal::SaveKey;
#[cfg(feature = "alloc")]
pub use server::Capacity;
pub use server::{Candidate, Server, ServerMemory, ServerStats};

/// The most bytes that an object takes in the codec.
pub const MAX_OBJECT_SIZE: usize = 1024;

/// The most bytes that an input takes in the codec.
pub const MAX_INPUT_SIZE: usize = 64;

/// The most objects that one client can have in view.
pub const MAX_VIEW: usize = 1 << 20;
