//! A fraction of the bytes sent, in fixed point.

const WHOLE: u32 = 1 << 16;

/// From nothing to just under the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
pub(super) struct Share(u16);

impl Share {
    pub(super) const NONE: Self = Self(0);

    pub(super) const fn ratio(part: u32, whole: u32) -> Self {
        match (part as u64 * WHOLE as u64).checked_div(whole as u64) {
            None => Self::NONE,
            Some(share) if share > u16::MAX as u64 => Self(u16::MAX),
            Some(share) => Self(share as u16),
        }
    }

    pub(super) const fn times(self, numerator: u32, denominator: u32) -> Self {
        Self::ratio(self.0 as u32 * numerator / denominator, WHOLE)
    }

    pub(super) const fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub(super) const fn complement(self) -> Self {
        Self(!self.0)
    }

    pub(super) const fn of(self, bytes: u32) -> u32 {
        (bytes as u64 * self.0 as u64 / WHOLE as u64) as u32
    }
}
