//! Finds slots by a hash of what they hold.

use crate::storage::Table;

/// Both fields are one more than a slot, or zero.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct IndexEntry {
    /// The first slot of the bucket with this entry's number.
    bucket: u16,
    /// The slot that shares a bucket with this entry's slot.
    collision: u16,
}

/// A chained hash table with as many buckets as slots. The caller compares the keys.
pub(crate) struct Index<'m> {
    entries: Table<'m, IndexEntry>,
}

impl<'m> Index<'m> {
    pub(crate) fn new(entries: Table<'m, IndexEntry>) -> Self {
        Self { entries }
    }

    fn bucket(&self, hash: u16) -> usize {
        ((u32::from(hash) * self.entries.len() as u32) >> 16) as usize
    }

    /// Every slot that was inserted under `hash`, and perhaps others.
    pub(crate) fn candidates(&self, hash: u16) -> impl Iterator<Item = u16> {
        let mut link = self
            .entries
            .get(self.bucket(hash))
            .map_or(0, |entry| entry.bucket);
        core::iter::from_fn(move || {
            let slot = link.checked_sub(1)?;
            link = self.entries[usize::from(slot)].collision;
            Some(slot)
        })
    }

    pub(crate) fn insert(&mut self, hash: u16, slot: u16) {
        let bucket = self.bucket(hash);
        let first = core::mem::replace(&mut self.entries[bucket].bucket, slot + 1);
        self.entries[usize::from(slot)].collision = first;
    }

    pub(crate) fn remove(&mut self, hash: u16, slot: u16) {
        let (bucket, after) = (self.bucket(hash), self.entries[usize::from(slot)].collision);
        let mut link = &mut self.entries[bucket].bucket;
        while let Some(other) = link.checked_sub(1) {
            if other == slot {
                *link = after;
                return;
            }
            link = &mut self.entries[usize::from(other)].collision;
        }
    }
}
