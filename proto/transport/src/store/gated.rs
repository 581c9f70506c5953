//! State that exists only when a feature is on.

/// A `T` when `ON` is 1. When it is 0 this takes no room, and the code that uses it is compiled
/// away, with no `cfg` at each use.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Gated<T, const ON: usize>([T; ON]);

impl<T, const ON: usize> Gated<T, ON> {
    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        self.0.first()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        self.0.first_mut()
    }
}
