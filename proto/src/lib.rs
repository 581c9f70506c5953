//! ENet's reliable UDP as a state machine: datagrams and time in, datagrams and events out.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

#[cfg(feature = "sim")]
pub mod sim;
mod time;

pub use time::Instant;
