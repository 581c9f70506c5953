//! The host and its parts.

mod address;
mod error;
mod event;
mod id;
mod options;

pub use address::{Address, PackedAddress, Received, Route, Transmit};
pub use error::{ConfigError, ConnectError, InboxTooSmall, InvariantError, NoSuchPeer, SendError};
pub use event::{DisconnectReason, Event, Waiting};
pub use id::{MessageId, PeerId};
pub use options::{ConnectOptions, Delivery, SendOptions};
