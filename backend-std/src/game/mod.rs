//! A whole game on sockets: write the [`Rules`], and run them in a [`GameServer`] or a [`GameClient`].
//!
//! `docs/first-game.md` is a tutorial, and `docs/game.md` the reference. The core's sans-IO [`Game`]
//! is re-exported here.

mod client;
mod connect;
mod crash;
mod driver;
mod error;
mod log;
mod matches;
#[cfg(feature = "lockstep")]
mod rollback;
mod server;
mod worker;

pub use client::GameClient;
pub use connect::Connect;
pub use error::GameError;
pub use log::log_relay_event;
#[cfg(feature = "lockstep")]
pub use rollback::RollbackClient;
pub use senet_proto::game::*;
pub use server::{GameServer, ServerHandle};
