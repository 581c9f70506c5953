//! Chooses a slot for a new object, beside those of the objects around it.
//!
//! Each snapshot reads every object in every view. If those were strewn among the ones that nobody
//! sees, a larger world would cost more cache misses for the same work.

use crate::replication::hash_index::spread;
use crate::replication::table::Table;

/// How many slots a region is given at a time.
const RUN: usize = 64;

/// Gives out each slot once.
pub(super) struct SlotAllocator<'m> {
    /// By the hash of a region, the next slot of its run. It has a row for each slot.
    next: Table<'m, u32>,
    /// The start of the first run that no region has.
    fresh: usize,
    /// No row before this has a slot left. It moves only when no run is fresh.
    leftovers: usize,
}

impl<'m> SlotAllocator<'m> {
    pub fn new(next: Table<'m, u32>) -> Self {
        Self {
            next,
            fresh: 0,
            leftovers: 0,
        }
    }

    /// No slot from here on has been given out.
    pub fn end(&self) -> usize {
        self.fresh
    }

    /// Starts over, with the slots before `end` given out. Returns where that really ends.
    pub fn restart(&mut self, end: usize) -> usize {
        self.next.fill(0);
        (self.fresh, self.leftovers) = (end.next_multiple_of(RUN).min(self.next.len()), 0);
        self.fresh
    }

    pub fn take(&mut self, region: u64) -> Option<usize> {
        let slots = self.next.len();
        let mut row = spread(region, slots);
        let slot = if self.has_slot(row) {
            self.next[row] as usize
        } else if self.fresh < slots {
            let start = self.fresh;
            self.fresh += RUN.min(slots - start);
            start
        } else {
            let found = (self.leftovers..slots).find(|&row| self.has_slot(row));
            self.leftovers = found.unwrap_or(slots);
            row = found?;
            self.next[row] as usize
        };
        self.next[row] = slot as u32 + 1;
        Some(slot)
    }

    fn has_slot(&self, row: usize) -> bool {
        let next = self.next[row] as usize;
        !next.is_multiple_of(RUN) && next < self.next.len()
    }
}
