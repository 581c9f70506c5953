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

/// The most datagrams in a group.
pub(crate) const MAX_GROUP: u8 = 32;
/// The most repairs for a group.
pub(crate) const MAX_REPAIRS: u8 = 8;

/// Which sums a datagram or repair belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    /// How many datagrams the sender labelled before this group.
    pub(crate) group: u32,
    /// The place among the group's datagrams, or among its repairs.
    pub(crate) index: u8,
    /// How many sums are kept of the group.
    pub(crate) repairs: u8,
}

/// One weighted sum of a group's datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Repair<'a> {
    pub(crate) label: Label,
    /// How many datagrams the group came to hold.
    pub(crate) datagrams: u8,
    pub(crate) sum: &'a [u8],
}
