//! A hash index over the rows of a table, with as many buckets as rows.

use core::iter;

use super::table::{Empty, Table};

const NONE: u32 = u32::MAX;

/// The head of one bucket, and one index's place in whichever bucket holds it.
pub(super) struct Node {
    head: u32,
    /// Of the key that it is stored under, or `NONE`.
    hash: u32,
    previous: u32,
    next: u32,
}

impl Empty for Node {
    const EMPTY: Self = Self {
        head: NONE,
        hash: NONE,
        previous: NONE,
        next: NONE,
    };
}

pub(super) struct HashIndex<'m>(pub Table<'m, Node>);

impl HashIndex<'_> {
    /// Stores `index` under `key`, and no longer under any other.
    pub fn insert(&mut self, index: usize, key: u64) {
        let hash = hash(key);
        if self.0[index].hash == hash {
            return;
        }
        self.remove(index);
        let bucket = scale(hash, self.0.len());
        let next = core::mem::replace(&mut self.0[bucket].head, index as u32);
        if next != NONE {
            self.0[next as usize].previous = index as u32;
        }
        let node = &mut self.0[index];
        (node.hash, node.previous, node.next) = (hash, NONE, next);
    }

    pub fn remove(&mut self, index: usize) {
        let nodes = &mut *self.0;
        let hash = core::mem::replace(&mut nodes[index].hash, NONE);
        if hash == NONE {
            return;
        }
        let Node { previous, next, .. } = nodes[index];
        match previous {
            NONE => nodes[scale(hash, nodes.len())].head = next,
            _ => nodes[previous as usize].next = next,
        }
        if next != NONE {
            nodes[next as usize].previous = previous;
        }
    }

    /// The indices stored under `key`, or under another key with the same hash.
    pub fn find(&self, key: u64) -> impl Iterator<Item = usize> {
        let (nodes, hash) = (&*self.0, hash(key));
        let present = |index: u32| (index != NONE).then_some(index as usize);
        let head = present(nodes[scale(hash, nodes.len())].head);
        iter::successors(head, move |&index| present(nodes[index].next))
            .filter(move |&index| nodes[index].hash == hash)
    }
}

/// Hashes `key` to a number below `count`, which fits 32 bits.
pub(super) fn spread(key: u64, count: usize) -> usize {
    scale(hash(key), count)
}

fn hash(key: u64) -> u32 {
    // 2^64 over the golden ratio. With one round, a grid's cells would collide in patterns.
    const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = key.wrapping_mul(FACTOR);
    let hash = (mixed ^ mixed >> 32).wrapping_mul(FACTOR) >> 32;
    (hash as u32).min(NONE - 1)
}

fn scale(hash: u32, count: usize) -> usize {
    ((u64::from(hash) * count as u64) >> 32) as usize
}
