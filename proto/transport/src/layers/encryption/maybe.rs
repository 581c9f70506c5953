//! An `Option` that is `None` when all zeros.

use bytemuck::Zeroable;

#[derive(Clone, Copy, Zeroable)]
pub(super) struct Maybe<T>(T, bool);

impl<T: Copy + Zeroable> Maybe<T> {
    pub(super) fn get(&self) -> Option<T> {
        self.1.then_some(self.0)
    }

    pub(super) fn take(&mut self) -> Option<T> {
        core::mem::replace(self, Self::zeroed()).get()
    }

    pub(super) fn set(&mut self, value: Option<T>) {
        *self = value.map_or(Self::zeroed(), |value| Self(value, true));
    }
}
