//! The async hosts, for any runtime.
//!
//! Programs use them through the `senet-tokio` crate or this crate's `async_std` module, which name
//! the runtime. Another runtime needs only an implementation of [`Runtime`].
//!
//! Each host has a driver task that serves its socket and timers. Messages wait in the core's pool,
//! under its limits, until the program takes them: there is no queue between the two.

mod connection;
mod dispatcher;
mod driver;
mod endpoint;
mod event_host;
mod host;
#[cfg(feature = "rpc")]
mod outcomes;
#[cfg(feature = "rpc")]
mod rpc_host;
mod runtime;
mod shared;
mod watchdog;

pub use self::connection::{Connection, Disconnected, Message};
pub use self::endpoint::Endpoint;
pub use self::event_host::EventHost;
pub use self::host::Host;
#[cfg(feature = "rpc")]
pub use self::rpc_host::{Notice, RpcError, RpcHost};
pub use self::runtime::{Direction, Runtime};
pub use crate::ServerAddress;
