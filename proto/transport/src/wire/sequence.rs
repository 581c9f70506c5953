//! Sixteen-bit numbers that wrap.

/// A position in a stream of commands. Not `Ord`: on a circle, "before" is not transitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Sequence(pub u16);

impl Sequence {
    /// Steps forward from `earlier` to `self`, across the wrap if need be.
    pub const fn since(self, earlier: Self) -> u16 {
        self.0.wrapping_sub(earlier.0)
    }

    /// Whether `self` is less than half a turn ahead of `other`, and not equal to it.
    pub(crate) const fn is_after(self, other: Self) -> bool {
        self.since(other).cast_signed() > 0
    }

    /// The number `steps` later.
    pub const fn plus(self, steps: u16) -> Self {
        Self(self.0.wrapping_add(steps))
    }

    /// The number `steps` earlier.
    pub(crate) const fn minus(self, steps: u16) -> Self {
        Self(self.0.wrapping_sub(steps))
    }

    /// Moves on by one and returns the new number, as ENet counts.
    pub(crate) const fn advance(&mut self) -> Self {
        *self = self.plus(1);
        *self
    }
}
