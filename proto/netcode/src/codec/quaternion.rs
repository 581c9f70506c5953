//! Rotations as their three smallest components. Unit length gives the fourth.

use core::f32::consts::SQRT_2;
use core::hint::select_unpredictable as select;

use super::{
    Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, SmallestThree, Writer,
};

/// How far the squared length may be from 1. Multiplying rotations lets it wander a little.
const LENGTH_TOLERANCE: f32 = 0.01;

/// For each largest component, where the other three are.
const OTHERS: [[usize; 3]; 4] = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]];

/// Adding this rounds a float from 0 to 2^23 to an integer, which is then the sum's low bits.
const ROUNDER: f32 = (1 << 23) as f32;

impl<const BITS: u32> SmallestThree<BITS> {
    const WIDTH: u32 = {
        assert!(
            4 <= BITS && BITS <= 18,
            "a quaternion's components take 4 to 18 bits"
        );
        2 + 3 * BITS
    };
    /// The step that stands for 0. One code goes unused so that there is a middle.
    const MIDDLE: f32 = ((1 << (BITS - 1)) - 1) as f32;
    /// Steps per unit: a component that is not the largest is within 1/sqrt(2) of 0.
    const DENSITY: f32 = Self::MIDDLE * SQRT_2;

    #[inline]
    fn pack(quaternion: &[f32; 4]) -> Option<u64> {
        let squares = quaternion.map(|component| component * component);
        let length = (squares[0] + squares[1]) + (squares[2] + squares[3]);
        if !(1.0 - LENGTH_TOLERANCE..=1.0 + LENGTH_TOLERANCE).contains(&length) {
            return None;
        }
        // Arithmetic instead of branches, since which one is largest cannot be predicted.
        let low = usize::from(squares[1] > squares[0]);
        let high = 2 + usize::from(squares[3] > squares[2]);
        let largest = select(squares[high] > squares[low], high, low);

        let density = Self::DENSITY.copysign(quaternion[largest]);
        let steps = quaternion.map(|component| {
            let step = (component * density + Self::MIDDLE).clamp(0.0, 2.0 * Self::MIDDLE);
            (step + ROUNDER).to_bits() - ROUNDER.to_bits()
        });
        let [a, b, c] = OTHERS[largest].map(|index| u64::from(steps[index % 4]));
        Some(largest as u64 | (a | b << BITS | c << (2 * BITS)) << 2)
    }

    #[inline]
    fn unpack(packed: u64) -> Option<[f32; 4]> {
        let unused = (1 << BITS) - 1;
        let steps = [2, 2 + BITS, 2 + 2 * BITS].map(|shift| (packed >> shift) as i32 & unused);
        let [a, b, c] = steps.map(|step| (step as f32 - Self::MIDDLE) * (1.0 / Self::DENSITY));
        let rest = 1.0 - (a * a + b * b + c * c);
        if rest < 0.0 || steps.contains(&unused) {
            return None;
        }
        // Selected as integers: floats would branch, and indexed stores would stall the next load.
        let [a, b, c, omitted] = [a, b, c, libm::sqrtf(rest)].map(f32::to_bits);
        let largest = packed % 4;
        let placed = [
            select(largest == 0, omitted, a),
            select(largest == 1, omitted, select(largest < 1, a, b)),
            select(largest == 2, omitted, select(largest < 2, b, c)),
            select(largest == 3, omitted, c),
        ];
        Some(placed.map(f32::from_bits))
    }
}

impl<const BITS: u32> Encode<SmallestThree<BITS>> for [f32; 4] {
    const MAX_BITS: usize = SmallestThree::<BITS>::WIDTH as usize;
    const SHAPE: Shape = Shape::named("quaternion").with_number(BITS as u64);

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let packed = SmallestThree::<BITS>::pack(self).ok_or(EncodeError::OutOfRange)?;
        writer.write_bits(packed, SmallestThree::<BITS>::WIDTH)
    }
}

impl<const BITS: u32> Decode<'_, SmallestThree<BITS>> for [f32; 4] {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let packed = reader.read_bits(SmallestThree::<BITS>::WIDTH)?;
        SmallestThree::<BITS>::unpack(packed).ok_or(DecodeError::OutOfRange)
    }
}

impl<const BITS: u32> Delta<SmallestThree<BITS>> for [f32; 4] {
    #[inline]
    fn unchanged(&self, baseline: &Self) -> bool {
        let pack = SmallestThree::<BITS>::pack;
        self == baseline || pack(self).is_some_and(|packed| Some(packed) == pack(baseline))
    }
}
