//! The containers of slots for a host that may have thousands.

mod heap;
mod index;
mod queue;

pub(crate) use heap::{HeapEntry, TimerHeap};
pub(crate) use index::{Index, IndexEntry};
pub(crate) use queue::Queue;

use crate::storage::Table;

/// A table with an entry for each slot, or for each handshake.
pub(crate) type PerSlot<'m, T> = Table<'m, T>;

pub(crate) fn lend_per_slot<T>(entries: &mut [T]) -> PerSlot<'_, T> {
    Table::Lent(entries)
}
