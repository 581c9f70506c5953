//! Arithmetic in GF(256), where adding is XOR.

/// x^8 + x^4 + x^3 + x^2 + 1, without its top bit.
const POLYNOMIAL: u8 = 0x1D;

/// All ones if `byte`'s top bit is set, else zero.
const fn top_bit_mask(byte: u8) -> u8 {
    (byte.cast_signed() >> 7).cast_unsigned()
}

/// Multiplies by one constant. It has no branch and no table, so loops over it vectorise.
#[derive(Clone, Copy)]
struct Multiplier {
    /// The constant times 128, 64, .. 1.
    by_bit: [u8; 8],
}

impl Multiplier {
    const fn new(mut factor: u8) -> Self {
        let mut by_bit = [0; 8];
        let mut bit = 8;
        while bit > 0 {
            bit -= 1;
            by_bit[bit] = factor;
            factor = (factor << 1) ^ (top_bit_mask(factor) & POLYNOMIAL);
        }
        Self { by_bit }
    }

    #[inline(always)]
    const fn times(&self, byte: u8) -> u8 {
        let mut product = 0;
        let mut bit = 0;
        while bit < 8 {
            product ^= top_bit_mask(byte << bit) & self.by_bit[bit];
            bit += 1;
        }
        product
    }
}

pub(super) const fn multiply(a: u8, b: u8) -> u8 {
    Multiplier::new(a).times(b)
}

/// `a` to the 254th power, which is its inverse unless `a` is zero.
pub(super) const fn invert(a: u8) -> u8 {
    let (mut square, mut product) = (a, 1);
    let mut step = 0;
    while step < 7 {
        square = multiply(square, square);
        product = multiply(product, square);
        step += 1;
    }
    product
}

/// `sum += factor * term`, as far as the shorter slice goes.
pub(super) fn add_scaled(sum: &mut [u8], factor: u8, term: &[u8]) {
    let pairs = sum.iter_mut().zip(term);
    if factor == 1 {
        pairs.for_each(|(sum, term)| *sum ^= term);
    } else {
        let factor = Multiplier::new(factor);
        pairs.for_each(|(sum, term)| *sum ^= factor.times(*term));
    }
}

/// `bytes *= factor`.
pub(super) fn scale(bytes: &mut [u8], factor: u8) {
    if factor != 1 {
        let factor = Multiplier::new(factor);
        bytes
            .iter_mut()
            .for_each(|byte| *byte = factor.times(*byte));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Polynomial multiplication, then long division.
    fn schoolbook(a: u8, b: u8) -> u8 {
        let terms = (0..8).filter(|bit| b >> bit & 1 == 1);
        let mut product = terms.fold(0u16, |sum, bit| sum ^ (u16::from(a) << bit));
        for bit in (8..16).rev() {
            if product >> bit & 1 == 1 {
                product ^= 0x11D << (bit - 8);
            }
        }
        product as u8
    }

    #[test]
    fn every_product_matches_long_multiplication() {
        for a in 0..=255 {
            for b in 0..=255 {
                assert_eq!(multiply(a, b), schoolbook(a, b), "{a} * {b}");
            }
        }
    }

    #[test]
    fn every_nonzero_element_has_its_inverse() {
        for a in 1..=255 {
            assert_eq!(multiply(a, invert(a)), 1, "{a}");
        }
    }
}
