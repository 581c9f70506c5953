//! Tables that start vacant.

use senet_transport::internal::Storage;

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

/// Clears what an earlier borrower left.
pub(super) fn lent<T: Vacant>(slots: &mut [T]) -> Table<'_, T> {
    slots.fill_with(|| T::VACANT);
    Table::Lent(slots)
}

#[cfg(feature = "alloc")]
pub(super) fn owned<'m, T: Vacant>(len: usize) -> Table<'m, T> {
    Table::Owned((0..len).map(|_| T::VACANT).collect())
}
