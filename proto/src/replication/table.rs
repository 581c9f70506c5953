//! A slice that is lent, or owned where there is an allocator.

use core::ops::{Deref, DerefMut};

/// What a table is filled with at first.
pub(super) trait Vacant {
    const VACANT: Self;
}

impl<T> Vacant for Option<T> {
    const VACANT: Self = None;
}

impl Vacant for u32 {
    const VACANT: Self = 0;
}

impl Vacant for u64 {
    const VACANT: Self = 0;
}

pub(super) const fn vacant<T: Vacant, const N: usize>() -> [T; N] {
    [const { T::VACANT }; N]
}

pub(super) enum Table<'m, T> {
    Lent(&'m mut [T]),
    #[cfg(feature = "alloc")]
    Owned(alloc::boxed::Box<[T]>),
}

impl<'m, T: Vacant> Table<'m, T> {
    /// Clears what an earlier borrower left.
    pub fn lent(slots: &'m mut [T]) -> Self {
        slots.fill_with(|| T::VACANT);
        Self::Lent(slots)
    }

    #[cfg(feature = "alloc")]
    pub fn owned(len: usize) -> Self {
        Self::Owned((0..len).map(|_| T::VACANT).collect())
    }
}

impl<T> Deref for Table<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Lent(slots) => slots,
            #[cfg(feature = "alloc")]
            Self::Owned(slots) => slots,
        }
    }
}

impl<T> DerefMut for Table<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Lent(slots) => slots,
            #[cfg(feature = "alloc")]
            Self::Owned(slots) => slots,
        }
    }
}
