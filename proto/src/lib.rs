//! ENet's reliable UDP as a state machine: datagrams and time in, datagrams and events out.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

mod netcode;
#[cfg(feature = "sim")]
pub mod sim;
mod time;
#[allow(dead_code)]
mod transport;
#[allow(dead_code)]
pub mod wire;

pub use netcode::Transport;
pub use time::Instant;
pub use transport::*;
pub use wire::{Dialect, Throttle};
