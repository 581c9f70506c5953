//! Finds a record by its connection, channel and number in constant time.

use super::{Block, Pool};
use crate::wire::Sequence;

/// What a key's number counts.
#[derive(Clone, Copy)]
pub(crate) enum Space {
    /// Reliable commands that were sent.
    Unacked,
    /// The program's keys of messages that may be replaced.
    Replaceable,
    /// Reliable commands that arrived before their turn.
    Early,
    /// The reliable commands for which unreliable messages wait.
    Held,
}

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Key {
    slot: u16,
    pub(crate) channel: u8,
    space: u8,
    pub(crate) number: Sequence,
}

impl Key {
    #[inline]
    pub(crate) fn new(slot: u16, channel: u8, space: Space, number: Sequence) -> Self {
        Self {
            slot,
            channel,
            space: space as u8,
            number,
        }
    }
}

impl Pool<'_> {
    /// Consecutive numbers take consecutive buckets, from a start that a peer cannot know.
    fn bucket(&self, key: Key) -> usize {
        let stream = u32::from(key.slot) << 10 | u32::from(key.channel) << 2 | u32::from(key.space);
        let start = stream.wrapping_mul(self.salt) >> 12;
        self.buckets + ((start + u32::from(key.number.0)) & self.bucket_mask) as usize
    }

    pub(crate) fn find(&self, key: Key) -> Option<Block> {
        let mut block = self.word(self.bucket(key)).some()?;
        while self.node(block).key != key {
            block = self.node(block).collision.some()?;
        }
        Some(block)
    }

    /// Lets [`find`](Self::find) find `block` by the key in its record.
    pub(crate) fn remember(&mut self, block: Block) {
        let bucket = self.bucket(self.node(block).key);
        self.node_mut(block).collision = core::mem::replace(self.word_mut(bucket), block);
    }

    /// Undoes [`remember`](Self::remember).
    pub(crate) fn forget(&mut self, block: Block) {
        let (bucket, after) = (
            self.bucket(self.node(block).key),
            self.node(block).collision,
        );
        let mut link = self.word_mut(bucket);
        while *link != block {
            let other = *link;
            link = &mut self.node_mut(other).collision;
        }
        *link = after;
    }
}
