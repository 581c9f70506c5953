//! Storage that is either lent or owned.

use core::ops::{Deref, DerefMut};

// Not `managed::ManagedSlice`: turning on its `alloc` breaks a smoltcp that is built without.
#[derive(Debug)]
pub(crate) enum Storage<'m, T: ?Sized> {
    Lent(&'m mut T),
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
