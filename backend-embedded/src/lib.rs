//! ENet's reliable UDP on a microcontroller, with no allocator and no operating system.
//!
//! A driver moves datagrams and time between a [`Host`] and the hardware, and says how long the
//! chip may sleep. The program keeps the host, and takes events from it and sends through it
//! directly.
//!
//! | hardware | driver | features |
//! |---|---|---|
//! | a smoltcp interface | `UdpDriver` | `ipv4`, `ipv6`, `ethernet` |
//! | an embedded-io byte stream | `SerialDriver::poll` | `serial` |
//! | an embedded-io-async byte stream | `SerialDriver::drive` | `serial-async` |
//!
//! Everything in the core is re-exported here. Its features are forwarded under the same names.
//! Of those, only `adaptive`, `checksum` and `scale` are on by default.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(any(feature = "ipv4", feature = "ipv6", feature = "serial"))]
#[macro_use]
mod logging;
#[cfg(any(feature = "ipv4", feature = "ipv6", feature = "serial"))]
mod backlog;
#[cfg(feature = "serial")]
pub mod serial;
#[cfg(any(feature = "ipv4", feature = "ipv6"))]
mod udp;

pub use senet_proto::*;
#[cfg(feature = "serial")]
pub use serial::SerialDriver;
#[cfg(any(feature = "ipv4", feature = "ipv6"))]
pub use {
    smoltcp,
    udp::{BindError, Network, UdpAddress, UdpDriver},
};
