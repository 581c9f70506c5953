//! Equal blocks, chained. Chains cannot fragment: any free blocks make a message.
//!
//! A chain starts with a record of [`RECORD_LEN`] bytes that describes it, and its payload follows
//! at once. So a small message is one block, and counting blocks counts records too.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Key, Table};

pub(crate) const RECORD_LEN: usize = 64;

/// A block's number, counted from one so that zero is "none".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Block(u32);

impl Block {
    pub(crate) const NONE: Self = Self(0);

    #[inline]
    pub(crate) fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Self> {
        core::mem::replace(self, Self::NONE).some()
    }

    #[inline]
    fn index(self) -> usize {
        self.0.wrapping_sub(1) as usize
    }
}

/// A byte position in a chain. At a block's edge it still belongs to the block before.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Cursor(u32);

/// What every record starts with.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    pub(crate) previous: Block,
    pub(crate) next: Block,
    pub(super) collision: Block,
    pub(crate) key: Key,
    pub(crate) flags: u16,
}

/// The pool's unit of storage: a record of no particular type, or payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Cell {
    node: Node,
    rest: [u32; 11],
}

/// A type of [`RECORD_LEN`] bytes that starts with a [`Node`].
pub(crate) trait Record: Pod {}

/// How a pool of a given size is laid out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    /// A block is `1 << shift` bytes.
    pub(crate) shift: u32,
    pub(crate) blocks: u32,
}

impl Geometry {
    /// A block's link, and its part of the lookup table.
    const BOOKKEEPING: u32 = 5;

    pub(crate) const fn new(bytes: u32, shift: u32) -> Self {
        let whole_cells = bytes / RECORD_LEN as u32 * RECORD_LEN as u32;
        Self {
            shift,
            blocks: whole_cells / ((1 << shift) + Self::BOOKKEEPING),
        }
    }

    /// The size of the smallest pool with `blocks` blocks.
    pub(crate) const fn bytes_for(blocks: u64, shift: u32) -> u64 {
        (blocks * ((1 << shift) + Self::BOOKKEEPING as u64)).next_multiple_of(RECORD_LEN as u64)
    }

    /// The length of a chain with `len` bytes of payload.
    #[inline]
    pub(crate) const fn blocks_for(self, len: u32) -> u32 {
        ((len + RECORD_LEN as u32 - 1) >> self.shift) + 1
    }
}

pub(crate) struct Pool<'m> {
    /// The blocks, then a link for each, then the lookup table.
    cells: Table<'m, Cell>,
    geometry: Geometry,
    /// Where the links start, in words.
    links: usize,
    /// Where the lookup table starts, in words.
    pub(super) buckets: usize,
    pub(super) bucket_mask: u32,
    pub(super) salt: u32,
    free: Block,
    /// Blocks past this one have never been used, so their pages have never been touched.
    high_water: u32,
}

impl<'m> Pool<'m> {
    pub(crate) fn new(cells: Table<'m, Cell>, geometry: Geometry, salt: u32) -> Self {
        let links = (geometry.blocks << geometry.shift) as usize / size_of::<Block>();
        Self {
            cells,
            geometry,
            links,
            buckets: links + geometry.blocks as usize,
            bucket_mask: (geometry.blocks / 8).next_power_of_two() - 1,
            salt: salt | 1,
            free: Block::NONE,
            high_water: 0,
        }
    }

    #[inline]
    pub(crate) fn blocks_for(&self, len: u32) -> u32 {
        self.geometry.blocks_for(len)
    }

    #[inline]
    pub(super) fn word(&self, index: usize) -> Block {
        bytemuck::must_cast_slice(&self.cells)[index]
    }

    #[inline]
    pub(super) fn word_mut(&mut self, index: usize) -> &mut Block {
        &mut bytemuck::must_cast_slice_mut(&mut self.cells)[index]
    }

    #[inline]
    fn link(&self, block: Block) -> Block {
        self.word(self.links + block.index())
    }

    #[inline]
    fn set_link(&mut self, block: Block, next: Block) {
        *self.word_mut(self.links + block.index()) = next;
    }

    #[inline]
    fn cell(&self, block: Block) -> usize {
        block.index() << (self.geometry.shift - RECORD_LEN.ilog2())
    }

    #[inline]
    pub(crate) fn node(&self, block: Block) -> &Node {
        &self.cells[self.cell(block)].node
    }

    #[inline]
    pub(crate) fn node_mut(&mut self, block: Block) -> &mut Node {
        let cell = self.cell(block);
        &mut self.cells[cell].node
    }

    #[inline]
    pub(crate) fn record<R: Record>(&self, block: Block) -> &R {
        bytemuck::must_cast_ref(&self.cells[self.cell(block)])
    }

    #[inline]
    pub(crate) fn record_mut<R: Record>(&mut self, block: Block) -> &mut R {
        let cell = self.cell(block);
        bytemuck::must_cast_mut(&mut self.cells[cell])
    }

    /// Takes one block. The ledgers see to it that there is one.
    #[inline]
    pub(crate) fn allocate(&mut self) -> Block {
        if let Some(block) = self.free.some() {
            self.free = self.link(block);
            return block;
        }
        assert!(
            self.high_water < self.geometry.blocks,
            "the ledgers grant only blocks that exist"
        );
        self.high_water += 1;
        Block(self.high_water)
    }

    /// Gives back the chain from `first` to `last`, whatever its length, in constant time.
    #[inline]
    pub(crate) fn release(&mut self, first: Block, last: Block) {
        self.set_link(last, self.free);
        self.free = first;
    }

    /// Where the payload of the chain that starts at `block` begins.
    #[inline]
    pub(crate) fn payload(&self, block: Block) -> Cursor {
        Cursor(((block.index() as u32) << self.geometry.shift) + RECORD_LEN as u32)
    }

    #[inline]
    pub(crate) fn block_at(&self, cursor: Cursor) -> Block {
        Block(((cursor.0 - 1) >> self.geometry.shift) + 1)
    }

    #[inline]
    fn room_at(&self, cursor: Cursor) -> usize {
        (cursor.0.wrapping_neg() & ((1 << self.geometry.shift) - 1)) as usize
    }

    /// Lengthens a chain that ends at `end` by enough for `len` more bytes. Returns its last block.
    #[inline]
    pub(crate) fn extend(&mut self, end: Cursor, len: usize) -> Block {
        let mut last = self.block_at(end);
        let mut room = self.room_at(end);
        while room < len {
            let block = self.allocate();
            self.set_link(last, block);
            last = block;
            room += 1 << self.geometry.shift;
        }
        last
    }

    /// Steps over up to `len` bytes that lie together, and returns where they are. Neighbours in a
    /// chain are often neighbours in memory, and are then copied as one.
    fn span(&self, cursor: &mut Cursor, len: usize) -> Range<usize> {
        let (mut block, mut start, mut room) = (
            self.block_at(*cursor),
            cursor.0 as usize,
            self.room_at(*cursor),
        );
        while room < len {
            let next = self.link(block);
            if room == 0 {
                start = next.index() << self.geometry.shift;
            } else if next.0 != block.0 + 1 {
                break;
            }
            block = next;
            room += 1 << self.geometry.shift;
        }
        let end = start + room.min(len);
        *cursor = Cursor(end as u32);
        start..end
    }

    /// Copies `bytes` into a chain that is long enough, and returns the position after them.
    #[inline]
    pub(crate) fn write(&mut self, mut cursor: Cursor, mut bytes: &[u8]) -> Cursor {
        while !bytes.is_empty() {
            let span = self.span(&mut cursor, bytes.len());
            let (part, rest) = bytes.split_at(span.len());
            bytemuck::must_cast_slice_mut(&mut self.cells)[span].copy_from_slice(part);
            bytes = rest;
        }
        cursor
    }

    /// Fills `out` from a chain, and returns the position after what was read.
    #[inline]
    pub(crate) fn read(&self, mut cursor: Cursor, mut out: &mut [u8]) -> Cursor {
        while !out.is_empty() {
            let span = self.span(&mut cursor, out.len());
            let (part, rest) = out.split_at_mut(span.len());
            part.copy_from_slice(&bytemuck::must_cast_slice(&self.cells)[span]);
            out = rest;
        }
        cursor
    }

    /// Adds `bytes` to the chain that ends at `end`, and returns its new end.
    #[inline]
    pub(crate) fn append(&mut self, end: Cursor, bytes: &[u8]) -> Cursor {
        self.extend(end, bytes.len());
        self.write(end, bytes)
    }

    /// Moves the `len` bytes of chain `source` to the chain that ends at `end`, and returns its new
    /// end. Each block is freed before its bytes are placed, so this works in a full pool.
    pub(crate) fn absorb(&mut self, mut end: Cursor, source: Block, mut len: usize) -> Cursor {
        let mut buffer = [0; super::super::config::MAX_BLOCK_SIZE];
        let (mut block, mut skip) = (source, RECORD_LEN);
        loop {
            let part = &mut buffer[..len.min((1 << self.geometry.shift) - skip)];
            let start = (block.index() << self.geometry.shift) + skip;
            part.copy_from_slice(&bytemuck::must_cast_slice(&self.cells)[start..][..part.len()]);
            let next = self.link(block);
            self.release(block, block);
            end = self.append(end, part);
            len -= part.len();
            if len == 0 {
                return end;
            }
            (block, skip) = (next, 0);
        }
    }

    /// How many blocks are in use, by walking the free ones.
    pub(crate) fn count_used(&self) -> u32 {
        let free = core::iter::successors(self.free.some(), |&block| self.link(block).some());
        self.high_water
            .wrapping_sub(free.take(self.geometry.blocks as usize + 1).count() as u32)
    }
}
