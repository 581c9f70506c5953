//! Storage that is either lent or owned.
//!
//! A type whose size is chosen at run time has two constructors: `new` allocates its tables, and
//! `with_memory` borrows them. Both give a [`Storage`], so the rest of the type is written once.

use core::ops::{Deref, DerefMut};

/// A value that the caller lends, or that lives on the heap.
// Not `managed::ManagedSlice`: turning on its `alloc` breaks a smoltcp that is built without.
#[derive(Debug)]
pub enum Storage<'m, T: ?Sized> {
    /// The caller's.
    Lent(&'m mut T),
    /// On the heap.
    #[cfg(feature = "alloc")]
    Owned(alloc::boxed::Box<T>),
}

/// A fixed slice that starts as all zeros, so that a static lies in `.bss` and an allocation costs
/// no resident memory until it is used.
pub(crate) type Table<'m, T> = Storage<'m, [T]>;

#[cfg(feature = "alloc")]
impl<T: bytemuck::Zeroable> Table<'_, T> {
    /// Gives `None` if the system will not reserve that much.
    pub(crate) fn zeroed(len: usize) -> Option<Self> {
        bytemuck::try_zeroed_slice_box(len).ok().map(Self::Owned)
    }
}

impl<'m, T> Storage<'m, [T]> {
    /// The caller's table, cleared of what an earlier borrower left.
    pub fn lent(table: &'m mut [T], vacant: impl FnMut() -> T) -> Self {
        table.fill_with(vacant);
        Self::Lent(table)
    }

    /// A table of `len` vacant entries on the heap.
    #[cfg(feature = "alloc")]
    pub fn owned(len: usize, vacant: impl FnMut() -> T) -> Self {
        Self::Owned(core::iter::repeat_with(vacant).take(len).collect())
    }
}

impl<T: ?Sized> Deref for Storage<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Lent(value) => value,
            #[cfg(feature = "alloc")]
            Self::Owned(value) => value,
        }
    }
}

impl<T: ?Sized> DerefMut for Storage<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        match self {
            Self::Lent(value) => value,
            #[cfg(feature = "alloc")]
            Self::Owned(value) => value,
        }
    }
}
