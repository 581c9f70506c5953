//! Bytes to datagrams and commands, and back. Holds no connection state.
//!
//! A datagram is a [`Header`], a checksum if both ends are set up for one, and then
//! [`Commands`], which may be compressed. `docs/wire.md` is the reference.
//!
//! ```
//! # extern crate senet_transport as senet_proto;
//! use senet_proto::wire::{Body, Commands, Dialect, Header};
//!
//! let datagram = [0x80, 0x00, 0x12, 0x34, 0x85, 0xFF, 0x00, 0x02];
//! let (header, rest) = Header::parse(&datagram, Dialect::Stock)?;
//! assert_eq!(header.sent_time, Some(0x1234));
//! for command in Commands::new(rest) {
//!     assert_eq!(command?.body, Body::Ping);
//! }
//! # Ok::<(), senet_proto::wire::ParseError>(())
//! ```

pub(crate) mod checksum;
mod command;
mod compressor;
mod cursor;
mod data;
pub(crate) mod envelope;
pub mod extension;
mod header;
mod parameters;
#[cfg(feature = "compression")]
mod range_coder;
pub(crate) mod reset;
pub(crate) mod run;
mod sequence;

pub use checksum::Checksum;
pub use command::{Body, Command, Commands};
pub use compressor::Compressor;
pub(crate) use cursor::Reader;
pub use cursor::{BufferFull, ParseError, Writer};
pub(crate) use data::DataHeader;
pub(crate) use data::ReliableFragment;
pub use data::{Carrier, Fragment};
pub use header::{Dialect, Header};
pub use parameters::{Bandwidth, Parameters, Throttle};
#[cfg(feature = "compression")]
pub use range_coder::RangeCoder;
pub use sequence::Sequence;

/// The smallest MTU that ENet agrees to.
pub const MIN_MTU: usize = 576;
/// The smallest MTU between senet ends. A CONNECT with an offer and a checksum fits it.
pub const MIN_SENET_MTU: usize = 100;
/// The largest MTU, and the most that a compressed datagram may inflate to.
pub const MAX_MTU: usize = 4096;
/// The slot in a datagram whose sender has not been given one yet. Real slots are below it.
pub const NO_SLOT: u16 = 0xFFF;
/// The channel of commands that concern the whole connection.
pub const CONTROL_CHANNEL: u8 = 0xFF;
/// The smallest window, in bytes.
pub const MIN_WINDOW: u32 = 4096;
/// The largest window, in bytes. senet reads it as "no limit".
pub const MAX_WINDOW: u32 = 65536;
