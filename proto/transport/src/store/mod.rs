//! Fixed-capacity containers. They know nothing of the protocol.

mod copy;
mod gated;
mod geometry;
#[cfg(feature = "scale")]
mod index;
mod ledger;
mod list;
#[cfg(not(feature = "scale"))]
mod lone;
mod lookup;
mod pool;
#[cfg(feature = "scale")]
mod queue;
mod table;
#[cfg(feature = "scale")]
mod timers;

pub(super) use copy::copy_short;
pub(super) use gated::Gated;
pub(super) use geometry::Geometry;

pub(super) use ledger::{Ledger, Quota};
pub(super) use list::List;
pub(super) use lookup::{Key, Space};
pub(super) use pool::{
    Block, Cell, Cursor, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE, Node, Pool, RECORD_LEN, Record,
};

pub(super) use table::{Slots, Storage, Table};

#[cfg(not(feature = "scale"))]
pub(super) use lone::{Index, IndexEntry, Queue, Timer, Timers};
#[cfg(feature = "scale")]
pub(super) use {
    index::{Index, IndexEntry},
    queue::Queue,
    timers::{Timer, Timers},
};

/// Without this a host has one slot, one handshake and a small pool of the smallest blocks, so
/// whatever shares those out or finds things among them quickly is compiled away.
pub(super) const SCALE: bool = cfg!(feature = "scale");
