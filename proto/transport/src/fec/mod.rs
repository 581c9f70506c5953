//! Forward error correction: repair datagrams that rebuild lost ones without a round trip.
//!
//! The sender labels each datagram with its place in a group, and follows the group with repairs.
//! Any `m` losses among a group's `k` datagrams and `m` repairs are made good. Both ends keep only
//! running sums, so memory depends on `m` and the MTU, and not on `k`.

mod code;
mod decoder;
mod encoder;
mod field;
mod loss;
mod settings;
#[cfg(test)]
mod tests;

pub(crate) use decoder::{Decoder, OPEN_GROUPS};
pub(crate) use encoder::Encoder;
pub use settings::Fec;

use crate::wire::envelope::{Label, Repair};

/// The most datagrams in a group.
pub(crate) const MAX_GROUP: u8 = 32;
/// The most repairs for a group.
pub(crate) const MAX_REPAIRS: u8 = 8;
