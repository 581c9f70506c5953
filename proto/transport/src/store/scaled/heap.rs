//! Which slot needs attention next.

use crate::clock::SECOND;
use crate::storage::Table;
use crate::time::Instant;

const SLOT_BITS: u32 = 12;
/// The latest time after the epoch that a [`Timer`] can hold: 142 years.
const HORIZON: u64 = u64::MAX >> SLOT_BITS;
const FAN: usize = 4;
/// A deadline this close to the first would be reached soon, and is cheaper to move now than from the top.
const NEAR: u64 = SECOND as u64;

/// A time and a slot in one word, so that comparing takes one instruction. Equal times go by slot. A
/// tick sets many, and they are then served in the order of memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
struct Timer(u64);

impl Timer {
    fn new(time: u64, slot: u16) -> Self {
        Self(time.min(HORIZON) << SLOT_BITS | u64::from(slot))
    }

    fn time(self) -> u64 {
        self.0 >> SLOT_BITS
    }

    fn slot(self) -> u16 {
        self.0 as u16 % (1 << SLOT_BITS)
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct HeapEntry {
    timer: Timer,
    /// One more than the heap position of the slot with this entry's number, or zero.
    position: u16,
}

/// A heap with one deadline per slot. One may fire early, and then only has to be set anew.
///
/// So a deadline that moves later stays where it is while it is far from the first, since most move again
/// before they are reached. And one beyond the horizon is entered there.
pub(crate) struct TimerHeap<'m> {
    heap: Table<'m, HeapEntry>,
    len: usize,
    /// What times count from, in microseconds. It stays zero for any ordinary clock.
    epoch: u64,
}

impl<'m> TimerHeap<'m> {
    pub(crate) fn new(heap: Table<'m, HeapEntry>) -> Self {
        Self {
            heap,
            len: 0,
            epoch: 0,
        }
    }

    fn due(&self, timer: Timer) -> Instant {
        Instant::from_micros(self.epoch + timer.time())
    }

    pub(crate) fn first(&self) -> Option<(Instant, u16)> {
        let timer = self.heap.first().filter(|_| self.len > 0)?.timer;
        Some((self.due(timer), timer.slot()))
    }

    fn position(&self, slot: u16) -> Option<usize> {
        usize::from(self.heap[usize::from(slot)].position).checked_sub(1)
    }

    /// When `slot` is due. Whatever is before the epoch is long overdue.
    pub(crate) fn get(&self, slot: u16) -> Option<Instant> {
        let timer = self.heap[self.position(slot)?].timer;
        Some(if timer.time() == 0 {
            Instant::ZERO
        } else {
            self.due(timer)
        })
    }

    pub(crate) fn set(&mut self, slot: u16, due: Instant) {
        let timer = Timer::new(due.as_micros().saturating_sub(self.epoch), slot);
        let position = self.position(slot).unwrap_or(self.len);
        if position == self.len {
            self.len += 1;
        } else if let (first, entered) = (self.heap[0].timer, self.heap[position].timer)
            && (entered == timer || entered < timer && entered.time() > first.time() + NEAR)
        {
            return;
        }
        self.sift(position, timer);
    }

    pub(crate) fn clear(&mut self, slot: u16) {
        let Some(position) = self.position(slot) else {
            return;
        };
        self.heap[usize::from(slot)].position = 0;
        self.len -= 1;
        if position < self.len {
            self.sift(position, self.heap[self.len].timer);
        }
    }

    /// Moves the epoch if `now` has come to the horizon, so that a deadline which is set anew lies ahead.
    pub(crate) fn keep_up_with(&mut self, now: Instant) {
        if let elapsed @ HORIZON.. = now.as_micros() - self.epoch {
            let step = elapsed - HORIZON / 2;
            self.epoch += step;
            for entry in &mut self.heap[..self.len] {
                let timer = entry.timer;
                entry.timer = Timer::new(timer.time().saturating_sub(step), timer.slot());
            }
        }
    }

    /// Moves the hole at `hole` to where `timer` belongs, and fills it.
    fn sift(&mut self, mut hole: usize, timer: Timer) {
        let (heap, len) = (&mut *self.heap, self.len);
        while let Some(parent) = hole.checked_sub(1).map(|before| heap[before / FAN].timer)
            && timer < parent
        {
            hole = place(heap, hole, parent);
        }
        while let Some(child) = heap[..len].get(hole * FAN + 1..).and_then(soonest)
            && child < timer
        {
            hole = place(heap, hole, child);
        }
        place(heap, hole, timer);
    }
}

/// The soonest of the first [`FAN`] timers.
fn soonest(entries: &[HeapEntry]) -> Option<Timer> {
    match entries.first_chunk::<FAN>() {
        Some([a, b, c, d]) => Some({ a.timer }.min(b.timer).min({ c.timer }.min(d.timer))),
        None => entries.iter().map(|entry| entry.timer).min(),
    }
}

/// Puts `timer` at `position`. Returns where it was, if it was anywhere.
fn place(heap: &mut [HeapEntry], position: usize, timer: Timer) -> usize {
    heap[position].timer = timer;
    let link = &mut heap[usize::from(timer.slot())].position;
    usize::from(core::mem::replace(link, position as u16 + 1)).wrapping_sub(1)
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

    #[test]
    fn deadlines_beyond_the_horizon_fire_early_once_and_then_in_order() {
        let mut heap = [bytemuck::zeroed(); 3];
        let mut timers = TimerHeap::new(Table::Lent(&mut heap[..]));
        let now = Instant::from_micros(1 << 60);
        let deadlines = [30, 10, 20].map(|micros| now.after(micros));
        for (slot, due) in (0..).zip(deadlines) {
            timers.set(slot, due);
        }
        let mut early = 0;
        while let Some((_, slot)) = timers.first().filter(|&(due, _)| due <= now && early < 10) {
            timers.keep_up_with(now);
            timers.set(slot, deadlines[usize::from(slot)]);
            early += 1;
        }
        assert_eq!(early, 3);
        for slot in [1, 2, 0] {
            assert_eq!(timers.first(), Some((deadlines[usize::from(slot)], slot)));
            timers.clear(slot);
        }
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
            let mut previous = (Instant::ZERO, 0);
            while let Some((due, slot)) = timers.first() {
                prop_assert!(previous <= (due, slot) && Some(due) <= wanted[usize::from(slot)].take());
                previous = (due, slot);
                timers.clear(slot);
            }
            prop_assert_eq!(wanted, [None; 40]);
        }
    }
}
