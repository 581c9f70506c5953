//! The netcode that games build on senet's transport. Use it through `senet-proto` or a backend.
//!
//! No module does I/O. Each takes a host's events and the time, and sends through the host or any
//! other [`Transport`](senet_transport::Transport). All have one shape: `handle` takes an event and
//! says what it [`Handled`](senet_transport::Handled), `poll_event` gives what else has happened, and
//! `poll_timeout` says when the module next wants the time.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;
// The macros' output names the facade, also when they are used in here.
#[cfg(feature = "codec")]
extern crate self as senet_proto;

mod channels;
#[cfg(feature = "clock")]
pub mod clock;
#[cfg(feature = "codec")]
pub mod codec;
#[cfg(feature = "game")]
pub mod game;
#[cfg(feature = "lockstep")]
pub mod lockstep;
#[cfg(feature = "replication")]
pub mod replication;
#[cfg(feature = "room")]
pub mod room;
#[cfg(feature = "rpc")]
pub mod rpc;

pub use channels::{OwnsChannels, check_channels};
