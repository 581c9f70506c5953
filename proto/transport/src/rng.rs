//! What a host derives from its seed. None of it is fit for cryptography.

use crate::address::PackedAddress;
use crate::features::IfScale;

/// A counter through a mixing function.
pub(crate) struct Rng(u64);

impl Rng {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub(crate) fn next(&mut self) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        let mixed = (self.0 ^ self.0 >> 32).wrapping_mul(GOLDEN_RATIO);
        ((mixed ^ mixed >> 29).wrapping_mul(GOLDEN_RATIO) >> 32) as u32
    }
}

/// One multiplier for each word of an address, and one for an id. A peer that does not know the seed
/// cannot choose addresses that collide.
pub(crate) struct AddressHasher(IfScale<[u32; 7]>);

impl AddressHasher {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        let mut multipliers: IfScale<[u32; 7]> = bytemuck::zeroed();
        multipliers
            .get_mut()
            .into_iter()
            .flatten()
            .for_each(|multiplier| *multiplier = rng.next() | 1);
        Self(multipliers)
    }

    pub(crate) fn hash(&self, address: &PackedAddress, id: u16) -> u16 {
        let Some(multipliers) = self.0.get() else {
            return 0;
        };
        let [a, b, c, d, e, f]: [u32; 6] = bytemuck::must_cast(*address);
        let products = [a, b, c, d, e, f, id.into()].into_iter().zip(multipliers);
        let sum = products.fold(0, |sum: u64, (word, &multiplier)| {
            sum.wrapping_add(u64::from(word) * u64::from(multiplier))
        });
        ((sum as u32 ^ (sum >> 32) as u32).wrapping_mul(multipliers[0]) >> 16) as u16
    }
}
