//! How many blocks a pool of a given size has.

use super::RECORD_LEN;
use super::SCALE;

/// A block's link, and its part of the lookup table.
const BOOKKEEPING: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    /// A block is `1 << shift` bytes.
    pub(crate) shift: u32,
    /// Those that are left when the bookkeeping has taken the first few.
    pub(crate) blocks: u32,
}

impl Geometry {
    #[inline(always)]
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

    #[inline(always)]
    pub(crate) const fn shift(self) -> u32 {
        if SCALE {
            self.shift
        } else {
            RECORD_LEN.ilog2()
        }
    }

    /// The length of a chain with `len` bytes of payload.
    #[inline]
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
