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

pub(super) fn lent<T: Empty>(slots: &mut [T]) -> Table<'_, T> {
    Table::lent(slots, || T::EMPTY)
}

#[cfg(feature = "alloc")]
pub(super) fn owned<'m, T: Empty>(len: usize) -> Table<'m, T> {
    Table::owned(len, || T::EMPTY)
}
