//! Tables that start as all zeros.

pub(crate) use crate::storage::Storage;

/// A fixed slice that starts as all zeros, so that a static lies in `.bss` and an allocation costs
/// no resident memory until it is used.
pub(crate) type Table<'m, T> = Storage<'m, [T]>;

/// A table with an entry for each slot or handshake.
#[cfg(feature = "scale")]
pub(crate) type Slots<'m, T> = Table<'m, T>;
#[cfg(not(feature = "scale"))]
pub(crate) type Slots<'m, T> = Storage<'m, [T; 1]>;

impl<'m, T> Slots<'m, T> {
    pub(crate) fn lend(entries: &'m mut [T]) -> Self {
        #[cfg(not(feature = "scale"))]
        let entries = core::array::from_mut(&mut entries[0]);
        Self::Lent(entries)
    }
}

#[cfg(feature = "alloc")]
impl<T: bytemuck::Zeroable> Table<'_, T> {
    pub(crate) fn allocate(len: usize) -> Result<Self, crate::ConfigError> {
        bytemuck::try_zeroed_slice_box(len)
            .map(Self::Owned)
            .map_err(|()| crate::ConfigError::OutOfMemory)
    }
}
