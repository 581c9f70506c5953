//! ENet's reliable UDP on tokio.
//!
//! [`Host`] hands out [`Connection`]s that can move to tasks of their own. [`EventHost`] gives one
//! stream of the core's events instead, which suits a game loop and the netcode modules. Make either
//! inside a runtime that has I/O and time enabled.
//!
//! ```no_run
#![doc = include_str!("../examples/tokio_echo.rs")]
//! ```
//!
//! The whole core is re-exported here, so this is the only senet dependency that a program needs.
//! The core's own host is [`proto::Host`].

#![forbid(unsafe_code)]

#[cfg(feature = "game")]
pub mod game;
mod runtime;

pub use senet_std::asynchronous::{
    self, Connection, Disconnected, Endpoint, Message, ServerAddress,
};
#[cfg(feature = "rpc")]
pub use senet_std::asynchronous::{Notice, RpcError};
#[cfg(any(feature = "fastlz", feature = "zlib", feature = "zstd"))]
pub use senet_std::compress;
#[cfg(feature = "dtls")]
pub use senet_std::dtls;
#[cfg(feature = "operations")]
pub use senet_std::operations;
pub use senet_std::proto::{self, *};
#[cfg(feature = "encryption")]
pub use senet_std::random_key;
pub use senet_std::{
    BindError, ConnectError, Datagram, Socket, SocketOptions, SocketStats, random_seed,
};

pub use runtime::Tokio;

/// A host whose connections are handles. [`asynchronous::Host`] lists its operations.
pub type Host = asynchronous::Host<Tokio>;

/// A host with one stream of events. [`asynchronous::EventHost`] lists its operations.
pub type EventHost = asynchronous::EventHost<Tokio>;

/// A host whose remote calls can be awaited. [`asynchronous::RpcHost`] lists its operations.
#[cfg(feature = "rpc")]
pub type RpcHost<
    S,
    H,
    const PEERS: usize = 64,
    const REQUESTS: usize = 32,
    const BUFFER: usize = 4096,
> = asynchronous::RpcHost<Tokio, S, H, PEERS, REQUESTS, BUFFER>;
