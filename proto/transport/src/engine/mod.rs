//! A host without type parameters: it keeps the connections, and decides which one acts next.

mod agenda;
mod dispatch;
mod handshakes;
mod listener;
mod outbox;
mod sessions;
mod slots;
mod tables;
mod uplink;

pub(crate) use dispatch::{Dialler, Engine};
pub use tables::Memory;
pub(crate) use tables::Tables;
