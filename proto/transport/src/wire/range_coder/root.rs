//! The context of no history, where every byte is possible.

use bytemuck::Zeroable;

use super::arithmetic::Span;

/// The escape's weight. It stands first, and ends the data.
const END: u16 = 1;
const VALUES: usize = 256;
const COUNT_STEP: u8 = 3;
/// Stepping a count above this halves them all. The format halves on a large total as well, but the
/// model starts afresh long before the root can reach it.
const COUNT_LIMIT: u8 = 249;

/// Each value weighs its count and one more.
#[derive(Clone, Zeroable)]
pub(super) struct Root {
    counts: [u8; VALUES],
    /// A complete binary tree over `counts`, in heap order from index 1: the sum of each lower half.
    lower_counts: [u16; VALUES],
    sum: u16,
    distinct: u16,
}

impl Root {
    pub const EMPTY: Self = bytemuck::zeroed();

    /// How many values have been counted.
    pub fn distinct(&self) -> u16 {
        self.distinct
    }

    #[inline]
    pub fn total(&self) -> u16 {
        END + VALUES as u16 + self.sum
    }

    /// The value whose span holds `point`, or `None` at the end of the data.
    #[inline]
    pub fn find(&self, point: u16) -> Option<(u8, Span)> {
        let mut rest = point.checked_sub(END)?;
        let mut branch = 1;
        for bit in (0..u8::BITS).rev() {
            let lower = self.lower_counts[branch] + (1 << bit);
            let upper = rest >= lower;
            rest -= lower * u16::from(upper);
            branch = 2 * branch + usize::from(upper);
        }
        let value = (branch - VALUES) as u8;
        Some((value, self.span(value, point - rest)))
    }

    /// Counts one more `value`, and returns the span that it had.
    #[inline]
    pub fn count(&mut self, value: u8) -> Span {
        let below = self.add_to_branches(value, COUNT_STEP);
        let span = self.span(value, END + u16::from(value) + below);

        let before = self.counts[usize::from(value)];
        self.counts[usize::from(value)] += COUNT_STEP;
        self.sum += u16::from(COUNT_STEP);
        self.distinct += u16::from(before == 0);
        if before > COUNT_LIMIT {
            self.halve();
        }
        span
    }

    #[inline]
    fn span(&self, value: u8, start: u16) -> Span {
        Span {
            start,
            size: u16::from(self.counts[usize::from(value)]) + 1,
            total: self.total(),
        }
    }

    /// Adds `count` to the sums that cover `value`, and returns the counts of smaller values.
    #[inline]
    fn add_to_branches(&mut self, value: u8, count: u8) -> u16 {
        let leaf = VALUES + usize::from(value);
        let mut below = 0;
        for bit in 0..u8::BITS {
            let upper = leaf >> bit & 1 == 1;
            let lower = &mut self.lower_counts[leaf >> (bit + 1)];
            below += *lower * u16::from(upper);
            *lower += u16::from(count) * u16::from(!upper);
        }
        below
    }

    #[cold]
    fn halve(&mut self) {
        self.lower_counts = [0; VALUES];
        self.sum = 0;
        for value in 0..=u8::MAX {
            let count = self.counts[usize::from(value)].div_ceil(2);
            self.counts[usize::from(value)] = count;
            self.sum += u16::from(count);
            self.add_to_branches(value, count);
        }
    }
}
