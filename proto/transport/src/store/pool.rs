//! Equal blocks, chained. Chains cannot fragment: any free blocks make a message.
//!
//! A chain starts with a record of [`RECORD_LEN`] bytes that describes it, and its payload follows
//! at once. So a small message is one block, and counting blocks counts records too.

use bytemuck::{Pod, Zeroable};

use super::SCALE;
use super::{Geometry, Key, Table, copy_short};

pub(crate) const RECORD_LEN: usize = 64;
pub(crate) const MIN_BLOCK_SIZE: usize = RECORD_LEN;
pub(crate) const MAX_BLOCK_SIZE: usize = 256;

/// Where a block starts in the pool. None starts at zero.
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

pub(crate) struct Pool<'m> {
    /// A link for each block, then the lookup table, then the blocks.
    cells: Table<'m, Cell>,
    geometry: Geometry,
    /// The block size less one.
    mask: u32,
    /// Where the lookup table starts, in words.
    pub(super) buckets: usize,
    pub(super) bucket_mask: u32,
    pub(super) salt: u32,
    free: Block,
    /// Blocks from here on have never been used, so their pages have never been touched.
    high_water: u32,
}

impl<'m> Pool<'m> {
    #[inline(always)]
    pub(crate) fn new(cells: Table<'m, Cell>, geometry: Geometry, salt: u32) -> Self {
        let links = (cells.len() * RECORD_LEN) as u32 >> geometry.shift;
        Self {
            cells,
            geometry,
            mask: (1 << geometry.shift) - 1,
            buckets: links as usize,
            bucket_mask: (links / 8).next_power_of_two() - 1,
            salt: salt | 1,
            free: Block::NONE,
            high_water: (links - geometry.blocks) << geometry.shift,
        }
    }

    #[inline]
    pub(crate) fn blocks_for(&self, len: u32) -> u32 {
        self.geometry.blocks_for(len)
    }

    #[inline(always)]
    fn mask(&self) -> u32 {
        if SCALE {
            self.mask
        } else {
            MIN_BLOCK_SIZE as u32 - 1
        }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        bytemuck::must_cast_slice(&self.cells)
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::must_cast_slice_mut(&mut self.cells)
    }

    #[inline]
    pub(super) fn word(&self, index: usize) -> Block {
        bytemuck::must_cast_slice(&self.cells)[index]
    }

    #[inline]
    pub(super) fn word_mut(&mut self, index: usize) -> &mut Block {
        &mut bytemuck::must_cast_slice_mut(&mut self.cells)[index]
    }

    /// The block after the one that holds the byte at `position`.
    #[inline]
    fn link(&self, position: u32) -> Block {
        self.word((position >> self.geometry.shift()) as usize)
    }

    #[inline]
    fn set_link(&mut self, position: u32, next: Block) {
        *self.word_mut((position >> self.geometry.shift()) as usize) = next;
    }

    #[inline]
    pub(crate) fn node(&self, block: Block) -> &Node {
        &self.cells[block.0 as usize / RECORD_LEN].node
    }

    #[inline]
    pub(crate) fn node_mut(&mut self, block: Block) -> &mut Node {
        &mut self.cells[block.0 as usize / RECORD_LEN].node
    }

    #[inline]
    pub(crate) fn record<R: Record>(&self, block: Block) -> &R {
        bytemuck::must_cast_ref(&self.cells[block.0 as usize / RECORD_LEN])
    }

    #[inline]
    pub(crate) fn record_mut<R: Record>(&mut self, block: Block) -> &mut R {
        bytemuck::must_cast_mut(&mut self.cells[block.0 as usize / RECORD_LEN])
    }

    /// Takes one block. The ledgers see to it that there is one.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn allocate(&mut self) -> Block {
        let block = self.free.some().unwrap_or_else(|| self.untouched());
        self.free = self.link(block.0);
        block
    }

    /// The next block that has never been used. Its link is none.
    #[cold]
    fn untouched(&mut self) -> Block {
        let block = Block(self.high_water);
        assert!(
            ((block.0 >> self.geometry.shift()) as usize) < self.buckets,
            "the ledgers grant only blocks that exist"
        );
        self.high_water += self.mask() + 1;
        block
    }

    /// Gives back the chain from `first` to `last`, whatever its length, in constant time.
    #[inline]
    pub(crate) fn release(&mut self, first: Block, last: Block) {
        self.set_link(last.0, self.free);
        self.free = first;
    }

    /// Where the payload of the chain that starts at `block` begins.
    #[inline]
    pub(crate) fn payload(&self, block: Block) -> Cursor {
        Cursor(block.0 + RECORD_LEN as u32)
    }

    #[inline]
    pub(crate) fn block_at(&self, cursor: Cursor) -> Block {
        Block((cursor.0 - 1) & !self.mask())
    }

    /// The bytes that are left of the cursor's block.
    #[inline]
    pub(crate) fn room_at(&self, cursor: Cursor) -> usize {
        (cursor.0.wrapping_neg() & self.mask()) as usize
    }

    /// As [`append`](Self::append), for `header` and then `payload`.
    #[inline(always)]
    pub(crate) fn append_with<const N: usize>(
        &mut self,
        end: Cursor,
        header: [u8; N],
        payload: &[u8],
    ) -> Cursor {
        let (start, len) = (end.0 as usize, N + payload.len());
        if (len <= self.room_at(end) || self.take_neighbour(end, len))
            && let Some(command) = self.bytes_mut().get_mut(start..start + len)
            && let Some((first, rest)) = command.split_first_chunk_mut()
        {
            *first = header;
            copy_short(rest, payload);
            return Cursor(end.0 + len as u32);
        }
        let end = self.append_blocks(end, &header);
        self.append_blocks(end, payload)
    }

    /// Adds the next free block to a chain, if it lies right behind and makes room for `len` bytes.
    #[inline]
    fn take_neighbour(&mut self, end: Cursor, len: usize) -> bool {
        let (room, block) = (self.room_at(end), self.free);
        let suits = block.0 == end.0 + room as u32 && len <= room + self.mask() as usize + 1;
        if suits {
            self.free = self.link(block.0);
            self.set_link(end.0 - 1, block);
        }
        suits
    }

    /// Adds `bytes` to the chain that ends at `end`, and returns its new end.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn append(&mut self, end: Cursor, bytes: &[u8]) -> Cursor {
        if !SCALE || bytes.len() > self.room_at(end) {
            return self.append_blocks(end, bytes);
        }
        self.bytes_mut()[end.0 as usize..][..bytes.len()].copy_from_slice(bytes);
        Cursor(end.0 + bytes.len() as u32)
    }

    /// Neighbours in a chain are often neighbours in memory, and are then copied as one.
    fn append_blocks(&mut self, end: Cursor, mut bytes: &[u8]) -> Cursor {
        let (mut start, mut limit) = (end.0 as usize, end.0 as usize + self.room_at(end));
        while limit - start < bytes.len() {
            let block = self.free.some().unwrap_or_else(|| self.untouched());
            self.set_link(limit as u32 - 1, block);
            if !SCALE || block.0 as usize != limit {
                let (part, rest) = bytes.split_at(limit - start);
                self.bytes_mut()[start..limit].copy_from_slice(part);
                (start, bytes) = (block.0 as usize, rest);
            }
            // Free blocks are chained already.
            (limit, self.free) = self.run(block, start + bytes.len());
        }
        self.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes);
        Cursor((start + bytes.len()) as u32)
    }

    /// Follows the chain from `block` while it is contiguous and has not reached `wanted`. Returns
    /// where that run ends, and the block after it.
    #[inline]
    fn run(&self, block: Block, wanted: usize) -> (usize, Block) {
        let (mut limit, mut index) = (block.0, (block.0 >> self.geometry.shift()) as usize);
        loop {
            let next = self.word(index);
            (limit, index) = (limit + self.mask() + 1, index + 1);
            if !SCALE || next.0 != limit || limit as usize >= wanted {
                return (limit as usize, next);
            }
        }
    }

    /// Fills `out` from a chain, and returns the position after what was read.
    #[inline]
    pub(crate) fn read(&self, cursor: Cursor, out: &mut [u8]) -> Cursor {
        if !SCALE || out.len() > self.room_at(cursor) {
            return self.read_blocks(cursor, out);
        }
        out.copy_from_slice(&self.bytes()[cursor.0 as usize..][..out.len()]);
        Cursor(cursor.0 + out.len() as u32)
    }

    fn read_blocks(&self, cursor: Cursor, mut out: &mut [u8]) -> Cursor {
        let (mut block, mut start) = (self.block_at(cursor), cursor.0 as usize);
        loop {
            let (limit, next) = self.run(block, start + out.len());
            let (part, rest) = out.split_at_mut(out.len().min(limit - start));
            part.copy_from_slice(&self.bytes()[start..][..part.len()]);
            if rest.is_empty() {
                return Cursor((start + part.len()) as u32);
            }
            (block, start, out) = (next, next.0 as usize, rest);
        }
    }

    /// How many of a chain's next `len` bytes lie side by side.
    pub(crate) fn contiguous(&self, cursor: Cursor, len: usize) -> usize {
        let (limit, _) = self.run(self.block_at(cursor), cursor.0 as usize + len);
        len.min(limit - cursor.0 as usize)
    }

    /// `len` bytes that are [`contiguous`](Self::contiguous), and the position after them.
    #[inline]
    pub(crate) fn view(&self, cursor: Cursor, len: usize) -> (&[u8], Cursor) {
        let start = cursor.0 as usize;
        (
            &self.bytes()[start..start + len],
            Cursor(cursor.0 + len as u32),
        )
    }

    /// Moves the `len` bytes of chain `source` to the chain that ends at `end`, and returns its new
    /// end. Each block is freed before its bytes are placed, so this works in a full pool.
    pub(crate) fn absorb(&mut self, mut end: Cursor, source: Block, mut len: usize) -> Cursor {
        let mut buffer = [0; if SCALE {
            MAX_BLOCK_SIZE
        } else {
            MIN_BLOCK_SIZE
        }];
        let (mut block, mut skip) = (source, RECORD_LEN);
        loop {
            let part = &mut buffer[..len.min(self.mask() as usize + 1 - skip)];
            part.copy_from_slice(&self.bytes()[block.0 as usize + skip..][..part.len()]);
            let next = self.link(block.0);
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
        let free = core::iter::successors(self.free.some(), |&block| self.link(block.0).some());
        let untouched = self.buckets as u32 - (self.high_water >> self.geometry.shift());
        let free = free.take(self.geometry.blocks as usize + 1).count() as u32;
        (self.geometry.blocks - untouched).wrapping_sub(free)
    }
}
