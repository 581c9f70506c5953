//! Which slot needs attention next.

use core::hint::select_unpredictable;

use crate::clock::SECOND;
use crate::features::FAST_PATHS;
use crate::storage::Table;
use crate::time::Instant;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct HeapEntry {
    due: Instant,
    slot: u16,
    /// One more than the heap position of the slot with this entry's number, or zero.
    position: u16,
}

impl HeapEntry {
    fn rank(&self) -> u128 {
        rank(self.due, self.slot)
    }
}

/// Deadlines that are equal go by slot. A tick sets many, and they are then served in the order of memory.
fn rank(due: Instant, slot: u16) -> u128 {
    u128::from(due.as_micros()) << 64 | u128::from(if FAST_PATHS { slot } else { 0 })
}

/// A heap with one deadline per slot.
///
/// A deadline that moves later stays where it is while it is far from the first. Most move again before
/// they are reached, and one that fires early only has to be set anew.
pub(crate) struct TimerHeap<'m> {
    heap: Table<'m, HeapEntry>,
    len: usize,
}

/// Four children fill one cache line.
const FAN: usize = 4;
/// A deadline this close to the first would be reached soon, and is cheaper to move now than from the top.
const NEAR: u32 = SECOND;

impl<'m> TimerHeap<'m> {
    pub(crate) fn new(heap: Table<'m, HeapEntry>) -> Self {
        Self { heap, len: 0 }
    }

    pub(crate) fn first(&self) -> Option<(Instant, u16)> {
        let timer = self.heap.first().filter(|_| self.len > 0)?;
        Some((timer.due, timer.slot))
    }

    fn position(&self, slot: u16) -> Option<usize> {
        usize::from(self.heap[usize::from(slot)].position).checked_sub(1)
    }

    pub(crate) fn get(&self, slot: u16) -> Option<Instant> {
        self.position(slot).map(|position| self.heap[position].due)
    }

    pub(crate) fn set(&mut self, slot: u16, due: Instant) {
        let position = self.position(slot).unwrap_or(self.len);
        if position == self.len {
            self.len += 1;
        } else if self.len == 1 {
            self.heap[0].due = due;
            return;
        } else if let entered = self.heap[position].due
            && (entered == due || entered < due && entered > self.heap[0].due.after(NEAR))
        {
            return;
        }
        self.sift(position, slot, due);
    }

    pub(crate) fn clear(&mut self, slot: u16) {
        let Some(position) = self.position(slot) else {
            return;
        };
        self.heap[usize::from(slot)].position = 0;
        self.len -= 1;
        if position < self.len {
            let last = self.heap[self.len];
            self.sift(position, last.slot, last.due);
        }
    }

    /// Moves the hole at `hole` to where `due` belongs, and fills it.
    fn sift(&mut self, mut hole: usize, slot: u16, due: Instant) {
        let (heap, len) = (&mut *self.heap, self.len);
        while let Some(parent) = hole.checked_sub(1).map(|before| before / FAN)
            && rank(due, slot) < heap[parent].rank()
        {
            place(heap, hole, heap[parent].slot, heap[parent].due);
            hole = parent;
        }
        while let Some(children) = heap[..len].get(hole * FAN + 1..)
            && let Some((child, timer)) = soonest(children)
            && timer.rank() < rank(due, slot)
        {
            place(heap, hole, timer.slot, timer.due);
            hole = hole * FAN + 1 + child;
        }
        place(heap, hole, slot, due);
    }
}

/// The soonest of the first [`FAN`] timers, and its place among them.
fn soonest(timers: &[HeapEntry]) -> Option<(usize, HeapEntry)> {
    let child = match timers.first_chunk::<FAN>() {
        // Which one it is cannot be predicted, so this takes no branch.
        Some(children) => {
            let [a, b, c, d] = children.each_ref().map(HeapEntry::rank);
            let (left, right) = (usize::from(b < a), 2 + usize::from(d < c));
            select_unpredictable(c.min(d) < a.min(b), right, left)
        }
        None => (0..timers.len()).min_by_key(|&child| timers[child].rank())?,
    };
    Some((child, timers[child]))
}

fn place(heap: &mut [HeapEntry], position: usize, slot: u16, due: Instant) {
    (heap[position].slot, heap[position].due) = (slot, due);
    heap[usize::from(slot)].position = position as u16 + 1;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_near_deadline_moves_at_once_and_a_far_one_stays() {
        let mut heap = [bytemuck::zeroed(); 3];
        let mut timers = TimerHeap::new(Table::Lent(&mut heap[..]));
        for (slot, millis) in [(0, 10), (1, 20), (2, 3000), (1, 50), (2, 3500)] {
            timers.set(slot, Instant::from_millis(millis));
        }
        let entered = [0, 1, 2].map(|slot| timers.get(slot).map(Instant::as_millis));
        assert_eq!(entered, [Some(10), Some(50), Some(3000)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn deadlines_fire_in_order_and_never_late(steps in prop::collection::vec((0..40_u16, prop::option::weighted(0.8, 0..99_u64)), 0..300)) {
            let mut heap = [bytemuck::zeroed(); 40];
            let mut timers = TimerHeap::new(Table::Lent(&mut heap[..]));
            let mut wanted = [None; 40];
            for (slot, due) in steps {
                let due = due.map(|steps| Instant::from_millis(50 * steps));
                wanted[usize::from(slot)] = due;
                match due {
                    Some(due) => timers.set(slot, due),
                    None => timers.clear(slot),
                }
            }
            let mut previous = 0;
            while let Some((due, slot)) = timers.first() {
                prop_assert!(previous <= rank(due, slot) && Some(due) <= wanted[usize::from(slot)].take());
                previous = rank(due, slot);
                timers.clear(slot);
            }
            prop_assert_eq!(wanted, [None; 40]);
        }
    }
}
