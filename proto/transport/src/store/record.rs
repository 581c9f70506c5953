//! The first 64 bytes of a chain, which say what it holds.
//!
//! A record is a [`Node`], by which lists and lookups hold it, and then a head and a tail. Its
//! [`Kind`] says which types those two have.

use core::ops::{Index, IndexMut};

use bytemuck::{Pod, Zeroable};

use crate::wire::Sequence;

pub(crate) const RECORD_LEN: usize = size_of::<Cell>();

/// Where a block starts in the pool. None starts at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Block(pub(super) u32);

impl Block {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    pub(crate) fn take(&mut self) -> Option<Self> {
        core::mem::replace(self, Self::NONE).some()
    }
}

/// What a record stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Kind(u16);

bitflags::bitflags! {
    impl Kind: u16 {
        /// Whole outgoing messages, in wire form.
        const RUN = 1;
        /// An outgoing message that is cut into commands as it leaves.
        const MESSAGE = 1 << 1;
        /// Reliable commands that were cut from such a message.
        const SLICE = 1 << 2;
        /// The payload of a broadcast.
        const SHARED = 1 << 3;
        /// An incoming message, or a stretch of a reliable one.
        const RECEIVED = 1 << 4;
        /// Whole incoming messages, in wire form.
        const RECEIVED_RUN = 1 << 5;
        /// A stretch of an incoming unreliable message.
        const PARTIAL = 1 << 6;
    }
}

impl Kind {
    /// Without fast paths even a short message is cut as it leaves, and no record is a run.
    pub(crate) fn is_run(self) -> bool {
        crate::features::FAST_PATHS && self == Self::RUN
    }
}

/// A type of 20 bytes that records of some kinds have as their head.
pub(crate) trait Head: Pod {
    const KINDS: Kind;
}

/// A type of 24 bytes that records of some kinds have as their tail.
pub(crate) trait Tail: Pod {
    const KINDS: Kind;
}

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

/// What a record can be looked up by.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Key {
    slot: u16,
    pub(crate) channel: u8,
    space: u8,
    pub(crate) number: Sequence,
}

impl Key {
    pub(crate) fn new(slot: u16, channel: u8, space: Space, number: Sequence) -> Self {
        Self {
            slot,
            channel,
            space: space as u8,
            number,
        }
    }

    /// Consecutive numbers take consecutive buckets, from a start that a peer cannot know.
    pub(super) fn hash(self, salt: u32) -> u32 {
        let stream =
            u32::from(self.slot) << 10 | u32::from(self.channel) << 2 | u32::from(self.space);
        (stream.wrapping_mul(salt) >> 12) + u32::from(self.number.0)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    pub(crate) previous: Block,
    pub(crate) next: Block,
    pub(super) collision: Block,
    pub(crate) key: Key,
    pub(crate) kind: Kind,
}

/// The pool's unit of storage: a record, or payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Cell {
    pub(crate) node: Node,
    head: [u32; 5],
    tail: [u32; 6],
}

/// All of a pool's records, for what moves no payload and takes no block.
pub(crate) type Records = [Cell];

impl Index<Block> for Records {
    type Output = Cell;

    fn index(&self, block: Block) -> &Cell {
        &self[block.0 as usize / RECORD_LEN]
    }
}

impl IndexMut<Block> for Records {
    fn index_mut(&mut self, block: Block) -> &mut Cell {
        &mut self[block.0 as usize / RECORD_LEN]
    }
}

impl Cell {
    pub(crate) fn new<H: Head, T: Tail>(kind: Kind, key: Key, head: H, tail: T) -> Self {
        debug_assert!(H::KINDS.contains(kind) && T::KINDS.contains(kind));
        Self {
            node: Node {
                key,
                kind,
                ..Node::zeroed()
            },
            head: bytemuck::must_cast(head),
            tail: bytemuck::must_cast(tail),
        }
    }

    /// Makes this a record of another kind that has the same head.
    pub(crate) fn convert<T: Tail>(&mut self, kind: Kind, tail: T) {
        debug_assert!(T::KINDS.contains(kind));
        (self.node.kind, self.tail) = (kind, bytemuck::must_cast(tail));
    }

    pub(crate) fn head<H: Head>(&self) -> &H {
        self.check(H::KINDS);
        bytemuck::must_cast_ref(&self.head)
    }

    pub(crate) fn head_mut<H: Head>(&mut self) -> &mut H {
        self.check(H::KINDS);
        bytemuck::must_cast_mut(&mut self.head)
    }

    pub(crate) fn tail<T: Tail>(&self) -> &T {
        self.check(T::KINDS);
        bytemuck::must_cast_ref(&self.tail)
    }

    pub(crate) fn tail_mut<T: Tail>(&mut self) -> &mut T {
        self.check(T::KINDS);
        bytemuck::must_cast_mut(&mut self.tail)
    }

    /// Tests and fuzzers check every access. A slip could misread a record, but not leave the pool.
    fn check(&self, kinds: Kind) {
        debug_assert!(
            kinds.intersects(self.node.kind),
            "a record is read as its own kind"
        );
    }
}
