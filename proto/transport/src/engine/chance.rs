//! What a host derives from its seed. None of it is fit for cryptography.

use crate::PackedAddress;
use crate::store::SCALE;

const MULTIPLIERS: usize = if SCALE { 7 } else { 0 };

pub(super) struct Chance {
    state: u64,
    /// One multiplier for each word of an address, and one for a label.
    multipliers: [u32; MULTIPLIERS],
}

impl Chance {
    pub(super) fn new(seed: u64) -> Self {
        let mut chance = Self {
            state: seed,
            multipliers: [0; MULTIPLIERS],
        };
        for index in 0..chance.multipliers.len() {
            chance.multipliers[index] = chance.next() | 1;
        }
        chance
    }

    /// A counter through a mixing function.
    pub(super) fn next(&mut self) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        self.state = self.state.wrapping_add(GOLDEN_RATIO);
        let mixed = (self.state ^ self.state >> 32).wrapping_mul(GOLDEN_RATIO);
        ((mixed ^ mixed >> 29).wrapping_mul(GOLDEN_RATIO) >> 32) as u32
    }

    /// A peer that does not know the seed cannot choose addresses that collide.
    #[inline]
    pub(super) fn hash(&self, address: &PackedAddress, label: u16) -> u16 {
        let Some(&mixer) = self.multipliers.first() else {
            return 0;
        };
        let words: &[u32; 6] = bytemuck::must_cast_ref(address);
        let products = words
            .iter()
            .chain(&[label.into()])
            .zip(self.multipliers)
            .fold(0, |sum: u64, (&word, multiplier)| {
                sum.wrapping_add(u64::from(word) * u64::from(multiplier))
            });
        ((products as u32 ^ (products >> 32) as u32).wrapping_mul(mixer) >> 16) as u16
    }
}
