//! A first-in, first-out set of slots.

use core::mem::replace;

use crate::storage::Table;

/// Holds each slot at most once, in the order of joining.
pub(crate) struct Queue<'m> {
    /// Per slot: `ABSENT`, or one more than the slot behind it.
    links: Table<'m, u16>,
    first: u16,
    last: u16,
}

const ABSENT: u16 = 0;
/// The slot behind the last, which no table has.
const END: u16 = u16::MAX - 1;

impl<'m> Queue<'m> {
    pub(crate) fn new(links: Table<'m, u16>) -> Self {
        Self {
            links,
            first: END,
            last: END,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first == END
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
        self.links[usize::from(slot)] = END + 1;
        match self.is_empty() {
            true => self.first = slot,
            false => self.links[usize::from(self.last)] = slot + 1,
        }
        self.last = slot;
    }

    pub(crate) fn pop(&mut self) -> Option<u16> {
        let link = self.links.get_mut(usize::from(self.first))?;
        Some(replace(&mut self.first, replace(link, ABSENT) - 1))
    }

    /// Sends the first slot to the back.
    pub(crate) fn rotate(&mut self) {
        if self.first != self.last
            && let Some(slot) = self.pop()
        {
            self.push(slot);
        }
    }
}
