//! The containers of slots for a host that has only one. They need none of the storage offered.

use core::marker::PhantomData;

use crate::storage::{Storage, Table};
use crate::time::Instant;

const SLOT: u16 = 0;

pub(crate) type IndexEntry = ();
pub(crate) type HeapEntry = ();
pub(crate) type PerSlot<'m, T> = Storage<'m, [T; 1]>;

pub(crate) fn lend_per_slot<T>(entries: &mut [T]) -> PerSlot<'_, T> {
    Storage::Lent(core::array::from_mut(&mut entries[0]))
}

pub(crate) struct Queue<'m>(bool, PhantomData<&'m ()>);

impl<'m> Queue<'m> {
    pub(crate) fn new(_: Table<'m, u16>) -> Self {
        Self(false, PhantomData)
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.0
    }

    pub(crate) fn contains(&self, _: u16) -> bool {
        self.0
    }

    pub(crate) fn front(&self) -> Option<u16> {
        self.0.then_some(SLOT)
    }

    pub(crate) fn push(&mut self, _: u16) {
        self.0 = true;
    }

    pub(crate) fn pop(&mut self) -> Option<u16> {
        core::mem::take(&mut self.0).then_some(SLOT)
    }

    pub(crate) fn rotate(&mut self) {}
}

pub(crate) struct Index<'m>(bool, PhantomData<&'m ()>);

impl<'m> Index<'m> {
    pub(crate) fn new(_: Table<'m, IndexEntry>) -> Self {
        Self(false, PhantomData)
    }

    pub(crate) fn candidates(&self, _: u16) -> impl Iterator<Item = u16> {
        self.0.then_some(SLOT).into_iter()
    }

    pub(crate) fn insert(&mut self, _: u16, _: u16) {
        self.0 = true;
    }

    pub(crate) fn remove(&mut self, _: u16, _: u16) {
        self.0 = false;
    }
}

pub(crate) struct TimerHeap<'m>(Option<Instant>, PhantomData<&'m ()>);

impl<'m> TimerHeap<'m> {
    pub(crate) fn new(_: Table<'m, HeapEntry>) -> Self {
        Self(None, PhantomData)
    }

    pub(crate) fn first(&self) -> Option<(Instant, u16)> {
        self.0.map(|due| (due, SLOT))
    }

    pub(crate) fn get(&self, _: u16) -> Option<Instant> {
        self.0
    }

    pub(crate) fn set(&mut self, _: u16, due: Instant) {
        self.0 = Some(due);
    }

    pub(crate) fn clear(&mut self, _: u16) {
        self.0 = None;
    }

    pub(crate) fn keep_up_with(&mut self, _: Instant) {}
}
