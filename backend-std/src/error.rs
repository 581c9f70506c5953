//! What binding, dialling and servicing can report.

use std::io;

use senet_proto::{ConfigError, EnableError, InboxTooSmall, SendError};

/// Why a host could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Encryption or error correction could not be turned on.
    #[error(transparent)]
    Enable(#[from] EnableError),
    /// The system refused, most often because the port is taken.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why a connection attempt could not start or, where it is awaited, failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The name is malformed or unknown.
    #[error("cannot resolve the address: {0}")]
    Resolve(io::Error),
    /// The name has only IPv6 addresses and the socket only IPv4, or the reverse, or the port is 0.
    #[error("no address that this socket can reach: check the port, and IPv4 against IPv6")]
    NoAddress,
    /// The core refused.
    #[error(transparent)]
    Core(#[from] senet_proto::ConnectError),
    /// The server refused or never answered. Only an awaited connection reports this here;
    /// elsewhere it is an event.
    #[cfg(feature = "async")]
    #[error(transparent)]
    Failed(crate::asynchronous::Disconnected),
    /// The async host has been shut down.
    #[cfg(feature = "async")]
    #[error("the host has been shut down")]
    ShutDown,
}

/// Why [`Host::service`](crate::Host::service) failed. The host stays usable and nothing is lost.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServiceError {
    /// The next message does not fit the inbox.
    #[error(transparent)]
    InboxTooSmall(#[from] InboxTooSmall),
    /// The socket no longer works, and [`Host::rebind`](crate::Host::rebind) may replace it. Errors
    /// of single datagrams are only counted, in [`SocketStats`](crate::SocketStats).
    #[error("the socket has failed: {0}")]
    Io(#[from] io::Error),
}

/// Why [`Host::send_blocking`](crate::Host::send_blocking) did not queue the message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BlockingSendError {
    /// The core refused it, for a cause other than room.
    #[error(transparent)]
    Refused(#[from] SendError),
    /// No room came within the timeout, and the peer has been disconnected.
    #[error("the peer took nothing for the whole timeout, and was disconnected")]
    Stalled,
    /// The socket no longer works, and [`Host::rebind`](crate::Host::rebind) may replace it.
    #[error("the socket has failed: {0}")]
    Io(#[from] io::Error),
}
