//! Remembers which datagram numbers have been accepted.

const WORDS: usize = 16;
const WORD_BITS: u64 = u64::BITS as u64;

/// How far a datagram may be behind the newest. One word of the ring is always partly ahead.
pub(super) const WINDOW: u64 = (WORDS as u64 - 1) * WORD_BITS;

/// A ring of bits, one for each of the latest numbers.
#[derive(Debug, bytemuck::Zeroable)]
pub(super) struct ReplayWindow {
    /// One past the highest number accepted.
    next: u64,
    seen: [u64; WORDS],
}

impl ReplayWindow {
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    /// The number nearest to the newest that ends in `low`.
    pub(super) fn expand(&self, low: u32) -> Option<u64> {
        let ahead = low.wrapping_sub(self.next as u32).cast_signed();
        self.next.checked_add_signed(ahead.into())
    }

    pub(super) fn is_fresh(&self, number: u64) -> bool {
        number >= self.next
            || self.next - number <= WINDOW
                && self.seen[word(number / WORD_BITS)] & bit(number) == 0
    }

    /// Records a fresh number below `u64::MAX`.
    pub(super) fn insert(&mut self, number: u64) {
        let entered = self.next.div_ceil(WORD_BITS)..=number / WORD_BITS;
        entered
            .take(WORDS)
            .for_each(|index| self.seen[word(index)] = 0);
        self.seen[word(number / WORD_BITS)] |= bit(number);
        self.next = self.next.max(number + 1);
    }
}

fn word(index: u64) -> usize {
    (index % WORDS as u64) as usize
}

fn bit(number: u64) -> u64 {
    1 << (number % WORD_BITS)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use bytemuck::Zeroable;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_ring_agrees_with_a_set_of_everything_accepted(
            steps in proptest::collection::vec(prop_oneof![-70..70i64, -1100..1100i64, -962..-958i64], 0..300),
        ) {
            let (mut window, mut accepted) = (ReplayWindow::zeroed(), BTreeSet::new());
            for step in steps {
                let newest = accepted.last().copied().unwrap_or(0u64);
                let number = newest.saturating_add_signed(step);
                let fresh = number + WINDOW > newest && accepted.insert(number);
                prop_assert_eq!(window.is_fresh(number), fresh);
                if fresh {
                    window.insert(number);
                }
            }
        }
    }
}
