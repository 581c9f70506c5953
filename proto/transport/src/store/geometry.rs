//! How many blocks a pool of a given size has.

use super::record::RECORD_LEN;
use crate::features::SCALE;

pub(crate) const MIN_BLOCK_SIZE: usize = RECORD_LEN;
pub(crate) const MAX_BLOCK_SIZE: usize = 256;
/// A host with one slot has a small pool, and so needs no larger blocks.
pub(super) const LARGEST_BLOCK: usize = if SCALE {
    MAX_BLOCK_SIZE
} else {
    MIN_BLOCK_SIZE
};

/// A block's link, and its part of the lookup table.
const BOOKKEEPING: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    /// A block is `1 << shift` bytes.
    shift: u32,
    /// Those that are left when the bookkeeping has taken the first few.
    pub(crate) blocks: u32,
}

impl Geometry {
    /// The shift of the block that is nearest to `size` bytes.
    pub(crate) fn shift_for(size: usize) -> u32 {
        size.clamp(MIN_BLOCK_SIZE, LARGEST_BLOCK).ilog2()
    }

    pub(crate) const fn new(bytes: u32, shift: u32) -> Self {
        let all = bytes >> shift;
        Self {
            shift,
            blocks: all - (all * BOOKKEEPING).div_ceil(1 << shift),
        }
    }

    /// The size of the smallest pool with `blocks` blocks.
    pub(crate) const fn bytes_for(blocks: u32, shift: u32) -> u64 {
        let bookkeeping = (blocks * BOOKKEEPING).div_ceil((1 << shift) - BOOKKEEPING);
        ((blocks + bookkeeping) as u64) << shift
    }

    pub(crate) const fn shift(self) -> u32 {
        match LARGEST_BLOCK {
            MIN_BLOCK_SIZE => MIN_BLOCK_SIZE.ilog2(),
            _ => self.shift,
        }
    }

    /// The length of a chain with `len` bytes of payload.
    pub(crate) const fn blocks_for(self, len: u32) -> u32 {
        ((len + RECORD_LEN as u32 - 1) >> self.shift()) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_pool_for_some_blocks_has_them_and_no_smaller_one_does() {
        for (blocks, shift) in (1..3000).flat_map(|blocks| [6, 7, 8].map(|shift| (blocks, shift))) {
            let bytes = Geometry::bytes_for(blocks, shift) as u32;
            assert!(Geometry::new(bytes, shift).blocks >= blocks);
            assert!(Geometry::new(bytes - 1, shift).blocks < blocks);
        }
    }
}
