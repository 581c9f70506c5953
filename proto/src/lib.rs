//! ENet's reliable UDP as a state machine: datagrams and time in, datagrams and events out.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;
// The macros' output names this crate, also when it is used in here.
#[cfg(feature = "codec")]
extern crate self as senet_proto;

#[cfg(feature = "arbitrary")]
mod arbitrary;
#[cfg(feature = "clock")]
pub mod clock;
#[cfg(feature = "codec")]
pub mod codec;
#[cfg(feature = "fec")]
mod fec;
#[cfg(feature = "godot")]
pub mod godot;
#[cfg(feature = "lockstep")]
pub mod lockstep;
mod netcode;
#[cfg(feature = "replication")]
pub mod replication;
#[cfg(feature = "room")]
pub mod room;
#[cfg(feature = "rpc")]
pub mod rpc;
#[cfg(feature = "encryption")]
pub mod secure;
#[cfg(feature = "sim")]
pub mod sim;
mod time;
mod transport;
pub mod wire;

#[cfg(feature = "fec")]
pub use fec::Fec;
pub use netcode::Transport;
pub use time::Instant;
pub use transport::*;
pub use wire::{Dialect, Throttle};
