//! The hashes of a state's parts, and what is made of them.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

use super::{MAX_PARTS, Tick};
use crate::codec::{Decode, Encode};

/// The hash of a whole state, from those of its parts. One part gives itself, and none gives 0.
pub fn combine_hashes(parts: &[u64]) -> u64 {
    let (apart, rest) = parts.split_at(parts.len().min(MAX_PARTS - 1));
    let last = rest.iter().copied().reduce(chain);
    apart.iter().copied().chain(last).reduce(chain).unwrap_or(0)
}

fn chain(earlier: u64, next: u64) -> u64 {
    mix(earlier).wrapping_add(next)
}

/// A bijection in which every bit moves every other.
fn mix(value: u64) -> u64 {
    SplitMix64::seed_from_u64(value).next_u64()
}

/// The hashes of one state's parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(super) struct Parts {
    #[codec(range = 0..=8)]
    len: u8,
    #[codec(full_width)]
    hashes: [u64; MAX_PARTS],
}

impl Parts {
    /// The size of the stored form.
    pub const SIZE: usize = 1 + 8 * MAX_PARTS;

    pub fn as_slice(&self) -> &[u64] {
        &self.hashes[..self.len.into()]
    }

    pub fn whole(&self) -> u64 {
        combine_hashes(self.as_slice())
    }

    /// What is sent and compared in place of the whole hash.
    pub fn checksum(&self) -> u32 {
        mix(self.whole()) as u32
    }

    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        (0..MAX_PARTS).find(|&part| self.as_slice().get(part) != other.as_slice().get(part))
    }

    pub fn store(&self, row: &mut [u8]) {
        row[0] = self.len;
        row[1..].copy_from_slice(bytemuck::bytes_of(&self.hashes));
    }

    pub fn fetch(row: &[u8]) -> Self {
        Self {
            len: row[0],
            hashes: bytemuck::pod_read_unaligned(&row[1..]),
        }
    }
}

/// Takes the hashes of the game's present state.
#[derive(Debug)]
pub struct HashWriter<'a> {
    pub(super) tick: Tick,
    pub(super) parts: &'a mut Parts,
}

impl HashWriter<'_> {
    /// The number of the state.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Adds the hash of the next part, such as the units or the generator. A desync report shows
    /// which parts differ. Any beyond 8 are folded into the last.
    pub fn push(&mut self, hash: u64) {
        let Parts { len, hashes } = self.parts;
        match hashes.get_mut(usize::from(*len)) {
            Some(free) => (*free, *len) = (hash, *len + 1),
            None => hashes[MAX_PARTS - 1] = chain(hashes[MAX_PARTS - 1], hash),
        }
    }
}
