//! Tables that start vacant.

use senet_transport::internal::Storage;

/// What a table is filled with at first.
pub(super) trait Empty {
    const EMPTY: Self;
}

impl<T> Empty for Option<T> {
    const EMPTY: Self = None;
}

impl Empty for u32 {
    const EMPTY: Self = 0;
}

impl Empty for u64 {
    const EMPTY: Self = 0;
}

pub(super) const fn empty<T: Empty, const N: usize>() -> [T; N] {
    [const { T::EMPTY }; N]
}

pub(super) type Table<'m, T> = Storage<'m, [T]>;

/// Clears what an earlier borrower left.
pub(super) fn lent<T: Empty>(slots: &mut [T]) -> Table<'_, T> {
    slots.fill_with(|| T::EMPTY);
    Table::Lent(slots)
}

#[cfg(feature = "alloc")]
pub(super) fn owned<'m, T: Empty>(len: usize) -> Table<'m, T> {
    Table::Owned((0..len).map(|_| T::EMPTY).collect())
}
