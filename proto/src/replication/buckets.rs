//! Files the indices of a table under hashed keys, in as many buckets as it has rows.

use core::iter;

use super::table::{Table, Vacant};

const NONE: u32 = u32::MAX;

/// The head of one bucket, and one index's place in whichever bucket holds it.
pub(super) struct Node {
    head: u32,
    bucket: u32,
    previous: u32,
    next: u32,
}

impl Vacant for Node {
    const VACANT: Self = Self {
        head: NONE,
        bucket: NONE,
        previous: NONE,
        next: NONE,
    };
}

pub(super) struct Buckets<'m>(pub Table<'m, Node>);

impl Buckets<'_> {
    /// Files `index` under `key`, and no longer under any other.
    pub fn file(&mut self, index: usize, key: u64) {
        let bucket = self.bucket(key);
        if self.0[index].bucket as usize == bucket {
            return;
        }
        self.remove(index);
        let next = core::mem::replace(&mut self.0[bucket].head, index as u32);
        if next != NONE {
            self.0[next as usize].previous = index as u32;
        }
        let node = &mut self.0[index];
        (node.bucket, node.previous, node.next) = (bucket as u32, NONE, next);
    }

    pub fn remove(&mut self, index: usize) {
        let Node {
            bucket,
            previous,
            next,
            ..
        } = self.0[index];
        if bucket == NONE {
            return;
        }
        self.0[index].bucket = NONE;
        match previous {
            NONE => self.0[bucket as usize].head = next,
            _ => self.0[previous as usize].next = next,
        }
        if next != NONE {
            self.0[next as usize].previous = previous;
        }
    }

    /// The indices filed under `key`, among those of other keys that share its bucket.
    pub fn find(&self, key: u64) -> impl Iterator<Item = usize> {
        let nodes = &*self.0;
        let present = |index: u32| (index != NONE).then_some(index as usize);
        let head = present(nodes[self.bucket(key)].head);
        iter::successors(head, move |&index| present(nodes[index].next))
    }

    fn bucket(&self, key: u64) -> usize {
        // Multiplying by 2^64 over the golden ratio spreads neighbouring keys.
        let hash = (key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash * self.0.len() as u64) >> 32) as usize
    }
}
