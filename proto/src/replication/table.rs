//! Tables that start vacant.

use crate::storage::Storage;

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

pub(super) type Table<'m, T> = Storage<'m, [T]>;

impl<'m, T> Table<'m, T> {
    /// Clears what an earlier borrower left.
    pub(super) fn lent(slots: &'m mut [T]) -> Self
    where
        T: Vacant,
    {
        slots.fill_with(|| T::VACANT);
        Self::Lent(slots)
    }

    #[cfg(feature = "alloc")]
    pub(super) fn owned(len: usize) -> Self
    where
        T: Vacant,
    {
        Self::Owned((0..len).map(|_| T::VACANT).collect())
    }
}
