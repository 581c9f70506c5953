//! ENet's reliable UDP on the operating system's sockets.
//!
//! [`Host`] is a blocking host: bind, connect, and call [`Host::next_event`] or [`Host::service`] in
//! a loop. [`Socket`] is the non-blocking layer under it, for programs with an event loop of their own.
//!
//! ```no_run
#![doc = include_str!("../examples/echo_server.rs")]
//! ```
//!
//! The whole core is re-exported here, so this is the only dependency that a program needs. The
//! core's own host is [`proto::Host`].

mod address;
#[cfg(feature = "async-std")]
pub mod async_std;
#[cfg(feature = "async")]
pub mod asynchronous;
mod closing;
#[cfg(any(feature = "fastlz", feature = "zlib", feature = "zstd"))]
pub mod compress;
#[cfg(feature = "dtls")]
pub mod dtls;
mod error;
#[cfg(feature = "game")]
pub mod game;
mod host;
#[cfg(feature = "operations")]
pub mod operations;
mod poller;
mod socket;
#[cfg(any(feature = "game", feature = "operations"))]
mod telemetry;

pub use senet_proto as proto;
pub use senet_proto::*;

pub use address::ServerAddress;
pub use error::{BindError, BlockingSendError, ConnectError, ServiceError};
pub use host::Host;
pub use poller::Waker;
pub use socket::{Datagram, Progress, Socket, SocketOptions, SocketStats};

/// An unpredictable seed for [`proto::Host::new`], from the operating system.
pub fn random_seed() -> std::io::Result<u64> {
    Ok(getrandom::u64()?)
}

/// 32 bytes from the operating system, for a key, for encryption, or for a lockstep session's secret.
pub fn random_key() -> std::io::Result<[u8; 32]> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)?;
    Ok(key)
}

/// A core and the socket for it, which accepts connections.
fn server_parts(
    address: impl std::net::ToSocketAddrs,
    config: Config,
) -> Result<(proto::Host<'static>, Socket), BindError> {
    let core = proto::Host::new(config, random_seed()?)?;
    Ok((core, Socket::bind(address, SocketOptions::new())?))
}

/// A core that only dials, and a socket on any port of every address.
fn client_parts(config: Config) -> Result<(proto::Host<'static>, Socket), BindError> {
    server_parts(
        (std::net::Ipv6Addr::UNSPECIFIED, 0),
        config.with_handshakes(0),
    )
}
