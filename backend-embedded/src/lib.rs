//! ENet's reliable UDP on a microcontroller, with no allocator and no operating system.
//!
//! A driver moves datagrams and time between a [`Host`] and the hardware, and says how long the
//! chip may sleep. The program keeps the host, and takes events from it and sends through it
//! directly.
//!
//! | hardware | driver | features |
//! |---|---|---|
//! | a smoltcp interface | `UdpDriver` | `ipv4`, `ipv6`, `ethernet` |
//! | embassy-net, embedded-nal-async, or a radio | `SocketDriver` | `embassy-net`, `embedded-nal-async`, `socket-async` |
//! | an embedded-io byte stream | `SerialDriver::poll` | `serial` |
//! | an embedded-io-async byte stream | `SerialDriver::drive` | `serial-async` |
//!
//! Everything in the core is re-exported here. Its features are forwarded under the same names.
//! Of those, only `adaptive`, `checksum` and `scale` are on by default.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(any(
    feature = "ipv4",
    feature = "ipv6",
    feature = "serial",
    feature = "socket-async"
))]
#[macro_use]
mod logging;
#[cfg(any(
    feature = "ipv4",
    feature = "ipv6",
    feature = "serial",
    feature = "socket-async"
))]
mod backlog;
#[cfg(any(feature = "ipv4", feature = "ipv6", feature = "serial"))]
mod retry;
#[cfg(feature = "serial")]
pub mod serial;
#[cfg(feature = "socket-async")]
pub mod socket;
#[cfg(any(feature = "serial-async", feature = "socket-async"))]
mod stall;
mod time;
#[cfg(any(feature = "ipv4", feature = "ipv6"))]
mod udp;

pub use senet_proto::*;
#[cfg(feature = "serial")]
pub use serial::SerialDriver;
#[cfg(feature = "socket-async")]
pub use socket::SocketDriver;
pub use time::Clock;
#[cfg(feature = "embassy-time")]
pub use time::EmbassyClock;
#[cfg(any(feature = "ipv4", feature = "ipv6"))]
pub use {
    smoltcp,
    udp::{BindError, Network, UdpAddress, UdpDriver},
};

/// How far over its MTU stock ENet goes when its checksum is on.
#[cfg(any(
    feature = "ipv4",
    feature = "ipv6",
    feature = "serial",
    feature = "socket-async"
))]
const CHECKSUM_OVERSHOOT: usize = 4;

/// The buffer given to a driver is too short for the host's MTU.
#[cfg(any(feature = "serial", feature = "socket-async"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("the driver needs a buffer of {needed} bytes")]
#[non_exhaustive]
pub struct BufferTooSmall {
    /// The length that would do.
    pub needed: usize,
}
