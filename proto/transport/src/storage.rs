//! Storage that is either lent or owned.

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

impl<T: ?Sized> Deref for Storage<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match self {
            Self::Lent(value) => value,
            #[cfg(feature = "alloc")]
            Self::Owned(value) => value,
        }
    }
}

impl<T: ?Sized> DerefMut for Storage<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        match self {
            Self::Lent(value) => value,
            #[cfg(feature = "alloc")]
            Self::Owned(value) => value,
        }
    }
}
