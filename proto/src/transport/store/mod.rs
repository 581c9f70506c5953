//! Fixed-capacity containers. They know nothing of the protocol.

mod gated;
mod geometry;
mod index;
mod ledger;
mod list;
mod lookup;
mod pool;
mod queue;
mod table;
mod timers;

pub(super) use gated::Gated;
pub(super) use geometry::Geometry;
pub(super) use index::{Index, IndexEntry};
pub(super) use ledger::{Ledger, Quota};
pub(super) use list::List;
pub(super) use lookup::{Key, Space};
pub(super) use pool::{
    Block, Cell, Cursor, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE, Node, Pool, RECORD_LEN, Record,
};
pub(super) use queue::Queue;
pub(super) use table::{Storage, Table};
pub(super) use timers::{Timer, Timers};
