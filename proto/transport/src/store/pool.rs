//! Equal blocks, chained. Chains cannot fragment: any free blocks make a message.
//!
//! A chain starts with a record, and its payload follows at once. So a small message is one block,
//! and counting blocks counts records too. `pool[block]` is the record.

use core::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::geometry::{Geometry, LARGEST_BLOCK};
use super::record::{Block, Cell, Key, RECORD_LEN, Records};
use crate::features::{FAST_PATHS, IfFastPaths};
use crate::storage::Table;

/// A larger lookup table would only spread the same records over more pages.
const MOST_BUCKETS: u32 = 1 << 17;

/// A byte position in a chain. At a block's edge it still belongs to the block before.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Cursor(u32);

impl Cursor {
    /// Where the payload of the chain that starts at `block` begins.
    pub(crate) fn payload_of(block: Block) -> Self {
        Self(block.0 + RECORD_LEN as u32)
    }
}

pub(crate) struct Pool<'m> {
    /// A link for each block, then the lookup table, then the blocks.
    cells: Table<'m, Cell>,
    geometry: Geometry,
    block_size: IfFastPaths<u32>,
    /// Where the lookup table starts, in words.
    buckets: u32,
    bucket_mask: u32,
    salt: u32,
    free: Block,
    /// Free blocks that have held a record without payload. These come back one by one, so among the
    /// others they would break up the stretches that are copied at once.
    lone: IfFastPaths<Block>,
    /// Blocks from here on have never been used, so their pages have never been touched.
    high_water: u32,
}

impl Deref for Pool<'_> {
    type Target = Records;

    fn deref(&self) -> &Records {
        &self.cells
    }
}

impl DerefMut for Pool<'_> {
    fn deref_mut(&mut self) -> &mut Records {
        &mut self.cells
    }
}

impl<'m> Pool<'m> {
    pub(crate) fn new(cells: Table<'m, Cell>, geometry: Geometry, salt: u32) -> Self {
        let links = (cells.len() * RECORD_LEN) as u32 >> geometry.shift();
        Self {
            cells,
            geometry,
            block_size: IfFastPaths::new(1 << geometry.shift()),
            buckets: links,
            bucket_mask: (links / 8).next_power_of_two().min(MOST_BUCKETS) - 1,
            salt: salt | 1,
            free: Block::NONE,
            lone: IfFastPaths::new(Block::NONE),
            high_water: (links - geometry.blocks) << geometry.shift(),
        }
    }

    /// The length of a chain with `len` bytes of payload.
    pub(crate) fn blocks_for(&self, len: u32) -> u32 {
        self.geometry.blocks_for(len)
    }

    fn block_size(&self) -> u32 {
        self.block_size
            .get()
            .copied()
            .unwrap_or(1 << self.geometry.shift())
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::must_cast_slice(&self.cells)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::must_cast_slice_mut(&mut self.cells)
    }

    fn word(&self, index: u32) -> Block {
        bytemuck::must_cast_slice(&self.cells)[index as usize]
    }

    fn word_mut(&mut self, index: u32) -> &mut Block {
        &mut bytemuck::must_cast_slice_mut(&mut self.cells)[index as usize]
    }

    /// The block after the one that holds the byte at `position`.
    fn link(&self, position: u32) -> Block {
        self.word(position >> self.geometry.shift())
    }

    fn set_link(&mut self, position: u32, next: Block) {
        *self.word_mut(position >> self.geometry.shift()) = next;
    }

    /// Takes one block. The ledgers see to it that there is one.
    pub(crate) fn allocate(&mut self) -> Block {
        let block = self.free.some().unwrap_or_else(|| self.replenish());
        self.free = self.link(block.0);
        block
    }

    /// Takes a block for a record without payload.
    pub(crate) fn allocate_lone(&mut self) -> Block {
        match self.lone.get().map(|lone| lone.some()) {
            Some(Some(block)) => {
                self.lone = IfFastPaths::new(self.link(block.0));
                block
            }
            Some(None) if self.has_untouched() => self.replenish(),
            _ => self.allocate(),
        }
    }

    fn has_untouched(&self) -> bool {
        self.high_water >> self.geometry.shift() < self.buckets
    }

    /// Undoes [`allocate_lone`](Self::allocate_lone).
    pub(crate) fn release_lone(&mut self, block: Block) {
        let list = self.lone.get_mut().unwrap_or(&mut self.free);
        let next = core::mem::replace(list, block);
        self.set_link(block.0, next);
    }

    /// More free blocks: the next that has never been used, whose link is none, or else the lone ones.
    #[cold]
    fn replenish(&mut self) -> Block {
        let block = Block(self.high_water);
        if !self.has_untouched() {
            let lone = self.lone.get_mut().and_then(Block::take);
            return lone.expect("the ledgers grant only blocks that exist");
        }
        self.high_water += self.block_size();
        block
    }

    /// Gives back the chain from `first` to `end`, whatever its length, in constant time.
    pub(crate) fn release(&mut self, first: Block, end: Cursor) {
        self.set_link(end.0 - 1, self.free);
        self.free = first;
    }

    fn block_at(&self, cursor: Cursor) -> Block {
        Block((cursor.0 - 1) & self.block_size().wrapping_neg())
    }

    /// The bytes that are left of the cursor's block.
    pub(crate) fn room_at(&self, cursor: Cursor) -> usize {
        (cursor.0.wrapping_neg() & (self.block_size() - 1)) as usize
    }

    /// Takes a chain for `len` bytes of payload, if the next free blocks lie side by side. Returns it and
    /// its end.
    pub(crate) fn allocate_contiguous(&mut self, len: u32) -> Option<(Block, Cursor)> {
        let block = self.free.some().filter(|_| FAST_PATHS)?;
        let end = Cursor(Cursor::payload_of(block).0.checked_add(len)?);
        if RECORD_LEN as u32 + len > self.block_size() && !self.is_straight(block, end) {
            return None;
        }
        self.free = self.link(end.0 - 1);
        Some((block, end))
    }

    /// Whether the chain from `block` runs straight on to `end`.
    fn is_straight(&self, block: Block, end: Cursor) -> bool {
        let links: &[Block] = bytemuck::must_cast_slice(&self.cells);
        let index = |position: u32| (position >> self.geometry.shift()) as usize;
        // With no early exit, a long chain is checked several links at a time.
        let compare = |(expected, differing): (u32, u32), link: &Block| {
            let expected = expected.wrapping_add(self.block_size());
            (expected, differing | link.0 ^ expected)
        };
        links
            .get(index(block.0)..index(end.0 - 1))
            .is_some_and(|links| links.iter().fold((block.0, 0), compare).1 == 0)
    }

    /// The payload of such a chain.
    pub(crate) fn contiguous_mut(&mut self, block: Block, end: Cursor) -> &mut [u8] {
        &mut self.bytes_mut()[Cursor::payload_of(block).0 as usize..end.0 as usize]
    }

    /// As [`append`](Self::append), for `header` and then `payload`.
    // Saves 25 instructions a message.
    #[inline(always)]
    pub(crate) fn append_with<const N: usize>(
        &mut self,
        end: Cursor,
        header: [u8; N],
        payload: &[u8],
    ) -> Cursor {
        let (start, len) = (end.0 as usize, N + payload.len());
        if len <= self.room_at(end)
            && let Some(command) = self.bytes_mut().get_mut(start..start + len)
            && let Some((first, rest)) = command.split_first_chunk_mut()
        {
            *first = header;
            rest.copy_from_slice(payload);
            return Cursor(end.0 + len as u32);
        }
        let end = self.append(end, &header);
        self.append_blocks(end, payload)
    }

    /// Adds `bytes` to the chain that ends at `end`, and returns its new end.
    pub(crate) fn append(&mut self, end: Cursor, bytes: &[u8]) -> Cursor {
        if !FAST_PATHS || bytes.len() > self.room_at(end) {
            return self.append_blocks(end, bytes);
        }
        self.bytes_mut()[end.0 as usize..][..bytes.len()].copy_from_slice(bytes);
        Cursor(end.0 + bytes.len() as u32)
    }

    /// Neighbours in a chain are often neighbours in memory, and are then copied as one.
    fn append_blocks(&mut self, end: Cursor, mut bytes: &[u8]) -> Cursor {
        let (mut start, mut limit) = (end.0 as usize, end.0 as usize + self.room_at(end));
        while limit - start < bytes.len() {
            let block = self.free.some().unwrap_or_else(|| self.replenish());
            self.set_link(limit as u32 - 1, block);
            if !FAST_PATHS || block.0 as usize != limit {
                let (part, rest) = bytes.split_at(limit - start);
                self.bytes_mut()[start..limit].copy_from_slice(part);
                (start, bytes) = (block.0 as usize, rest);
            }
            // Free blocks are chained already.
            (limit, self.free) = self.stretch(block, start + bytes.len());
        }
        self.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes);
        Cursor((start + bytes.len()) as u32)
    }

    /// Follows the chain from `block` while it is contiguous and has not reached `wanted`. Returns
    /// where that stretch ends, and the block after it.
    fn stretch(&self, block: Block, wanted: usize) -> (usize, Block) {
        let links: &[Block] = bytemuck::must_cast_slice(&self.cells);
        let (mut limit, mut index) = (
            block.0 as usize,
            (block.0 >> self.geometry.shift()) as usize,
        );
        loop {
            let next = links[index];
            (limit, index) = (limit + self.block_size() as usize, index + 1);
            if !FAST_PATHS || next.0 as usize != limit || limit >= wanted {
                return (limit, next);
            }
        }
    }

    /// Fills `out` from a chain, and returns the position after what was read.
    pub(crate) fn read(&self, cursor: Cursor, out: &mut [u8]) -> Cursor {
        if !FAST_PATHS || out.len() > self.room_at(cursor) {
            return self.read_blocks(cursor, out);
        }
        out.copy_from_slice(&self.bytes()[cursor.0 as usize..][..out.len()]);
        Cursor(cursor.0 + out.len() as u32)
    }

    /// As [`read`](Self::read), from a chain that may be known to be [contiguous](Self::allocate_contiguous).
    pub(crate) fn read_known(&self, cursor: Cursor, is_contiguous: bool, out: &mut [u8]) -> Cursor {
        let end = cursor.0 as usize + out.len();
        match self.bytes().get(cursor.0 as usize..end) {
            Some(bytes) if FAST_PATHS && is_contiguous => out.copy_from_slice(bytes),
            _ => return self.read_blocks(cursor, out),
        }
        Cursor(end as u32)
    }

    // Out of line, which saves a short read 20 instructions.
    #[inline(never)]
    fn read_blocks(&self, cursor: Cursor, mut out: &mut [u8]) -> Cursor {
        let (mut block, mut start) = (self.block_at(cursor), cursor.0 as usize);
        loop {
            let (limit, next) = self.stretch(block, start + out.len());
            let (part, rest) = out.split_at_mut(out.len().min(limit - start));
            part.copy_from_slice(&self.bytes()[start..][..part.len()]);
            if rest.is_empty() {
                return Cursor((start + part.len()) as u32);
            }
            (block, start, out) = (next, next.0 as usize, rest);
        }
    }

    /// The position `len` bytes further on in a chain.
    pub(crate) fn skip(&self, mut cursor: Cursor, mut len: usize) -> Cursor {
        let mut room = self.room_at(cursor);
        while len > room {
            (cursor, len) = (Cursor(self.link(cursor.0 + room as u32 - 1).0), len - room);
            room = self.block_size() as usize;
        }
        Cursor(cursor.0 + len as u32)
    }

    /// A chain's next `len` bytes, if they lie side by side.
    pub(crate) fn view(&self, cursor: Cursor, len: usize) -> Option<&[u8]> {
        let end = Cursor(cursor.0.checked_add(len as u32)?);
        let bytes = self.bytes().get(cursor.0 as usize..end.0 as usize);
        bytes.filter(|_| self.is_straight(self.block_at(cursor), end))
    }

    /// Moves the `len` bytes of chain `source` to the chain that ends at `end`, and returns its new
    /// end. Each block is freed before its bytes are placed, so this works in a full pool.
    pub(crate) fn absorb(&mut self, mut end: Cursor, source: Block, mut len: usize) -> Cursor {
        let mut buffer = [0; LARGEST_BLOCK];
        let (mut block, mut skip) = (source, RECORD_LEN);
        loop {
            let part = &mut buffer[..len.min(self.block_size() as usize - skip)];
            part.copy_from_slice(&self.bytes()[block.0 as usize + skip..][..part.len()]);
            let next = self.link(block.0);
            self.release(block, Cursor::payload_of(block));
            end = self.append(end, part);
            len -= part.len();
            if len == 0 {
                return end;
            }
            (block, skip) = (next, 0);
        }
    }

    fn bucket(&self, key: Key) -> u32 {
        self.buckets + (key.hash(self.salt) & self.bucket_mask)
    }

    /// The record with `key` among those that are [remembered](Self::remember).
    pub(crate) fn find(&self, key: Key) -> Option<Block> {
        let mut block = self.word(self.bucket(key)).some()?;
        while self[block].node.key != key {
            block = self[block].node.collision.some()?;
        }
        Some(block)
    }

    /// Lets [`find`](Self::find) find `block` by the key in its record.
    pub(crate) fn remember(&mut self, block: Block) {
        let bucket = self.bucket(self[block].node.key);
        self[block].node.collision = core::mem::replace(self.word_mut(bucket), block);
    }

    /// Undoes [`remember`](Self::remember).
    pub(crate) fn forget(&mut self, block: Block) {
        let (bucket, after) = (
            self.bucket(self[block].node.key),
            self[block].node.collision,
        );
        let mut link = self.word_mut(bucket);
        while *link != block {
            let other = *link;
            link = &mut self[other].node.collision;
        }
        *link = after;
    }

    /// How many blocks the chain from `first` to `end` has, by walking it.
    pub(crate) fn count_chain(&self, first: Block, end: Cursor) -> u32 {
        let last = self.block_at(end);
        let next = |&block: &Block| (block != last).then(|| self.link(block.0));
        core::iter::successors(Some(first), next)
            .take(self.buckets as usize)
            .count() as u32
    }

    /// How many blocks are in use, by walking the free ones.
    pub(crate) fn count_used(&self) -> u32 {
        let walk = |first: &Block| {
            core::iter::successors(first.some(), |&block| self.link(block.0).some())
        };
        let free = self
            .lone
            .get()
            .into_iter()
            .chain([&self.free])
            .flat_map(walk);
        let untouched = self.buckets - (self.high_water >> self.geometry.shift());
        let free = free.take(self.geometry.blocks as usize + 1).count() as u32;
        (self.geometry.blocks - untouched).wrapping_sub(free)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn chains_that_grow_in_turns_read_back_whole_and_give_every_block_back() {
        let mut cells = [Cell::zeroed(); 256];
        let geometry = Geometry::new(256 * 64, Geometry::shift_for(128));
        let mut pool = Pool::new(Table::Lent(&mut cells[..]), geometry, 1);
        let bytes: Vec<u8> = (0..3000).map(|index| (index % 251) as u8).collect();
        for step in [1, 63, 64, 65, 500] {
            let chains = [pool.allocate(), pool.allocate()];
            let mut ends = chains.map(Cursor::payload_of);
            for part in bytes.chunks(step) {
                ends = ends.map(|end| pool.append(end, part));
            }
            assert_eq!(pool.count_used(), 2 * pool.blocks_for(3000));
            for (chain, end) in chains.into_iter().zip(ends) {
                let mut read = [0; 3000];
                let from = pool.skip(Cursor::payload_of(chain), step);
                pool.read(from, &mut read[step..]);
                assert_eq!(read[step..], bytes[step..]);
                assert_eq!(pool.count_chain(chain, end), pool.blocks_for(3000));
                pool.release(chain, end);
            }
            assert_eq!(pool.count_used(), 0);
        }
    }

    #[test]
    fn lone_records_leave_a_chain_in_one_piece_until_the_pool_needs_their_blocks() {
        let mut cells = [Cell::zeroed(); 256];
        let geometry = Geometry::new(256 * 64, Geometry::shift_for(64));
        let mut pool = Pool::new(Table::Lent(&mut cells[..]), geometry, 1);
        let bytes: Vec<u8> = (0..(geometry.blocks - 1) * 64)
            .map(|index| (index % 251) as u8)
            .collect();
        for _ in 0..10 {
            let chain = pool.allocate();
            let end = pool.append(Cursor::payload_of(chain), &bytes[..3000]);
            let lone = [(); 20].map(|()| pool.allocate_lone());
            assert!(
                !FAST_PATHS || pool.view(Cursor::payload_of(chain), 3000) == Some(&bytes[..3000])
            );
            pool.release(chain, end);
            lone.into_iter().for_each(|block| pool.release_lone(block));
            assert_eq!(pool.count_used(), 0);
        }
        let chain = pool.allocate();
        pool.append(Cursor::payload_of(chain), &bytes);
        assert_eq!(pool.count_used(), geometry.blocks);
        let mut read = std::vec![0; bytes.len()];
        pool.read(Cursor::payload_of(chain), &mut read);
        assert_eq!(read, bytes);
    }
}
