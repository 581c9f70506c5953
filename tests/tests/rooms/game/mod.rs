//! Whole games on virtual time, and on sockets.

mod arena;
mod calls;
mod operations;
pub mod rules;
mod seats;
mod sockets;
mod table;
