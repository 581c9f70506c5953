//! A first-in, first-out set of slots.

use crate::storage::Table;

/// Holds each slot at most once, in the order of joining.
pub(crate) struct Queue<'m> {
    /// Per slot: `ABSENT`, `LAST`, or one more than the slot behind it.
    links: Table<'m, u16>,
    first: u16,
    last: u16,
    len: u16,
}

const ABSENT: u16 = 0;
const LAST: u16 = u16::MAX;

impl<'m> Queue<'m> {
    pub(crate) fn new(links: Table<'m, u16>) -> Self {
        Self {
            links,
            first: 0,
            last: 0,
            len: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn contains(&self, slot: u16) -> bool {
        self.links[usize::from(slot)] != ABSENT
    }

    pub(crate) fn front(&self) -> Option<u16> {
        (!self.is_empty()).then_some(self.first)
    }

    /// A slot that is already queued keeps its place.
    pub(crate) fn push(&mut self, slot: u16) {
        if self.contains(slot) {
            return;
        }
        self.links[usize::from(slot)] = LAST;
        match self.len {
            0 => self.first = slot,
            _ => self.links[usize::from(self.last)] = slot + 1,
        }
        self.last = slot;
        self.len += 1;
    }

    pub(crate) fn pop(&mut self) -> Option<u16> {
        let slot = self.front()?;
        self.first = core::mem::replace(&mut self.links[usize::from(slot)], ABSENT) - 1;
        self.len -= 1;
        Some(slot)
    }

    /// Sends the first slot to the back.
    pub(crate) fn rotate(&mut self) {
        if self.len > 1
            && let Some(slot) = self.pop()
        {
            self.push(slot);
        }
    }
}
