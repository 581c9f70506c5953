//! Whole games on virtual time, and on sockets.

mod arena;
mod calls;
mod operations;
mod outages;
pub mod rules;
mod seats;
mod sockets;
mod table;
