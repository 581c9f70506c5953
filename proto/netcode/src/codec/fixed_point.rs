//! The `fixed` crate's numbers, converted with integer arithmetic alone.

use fixed::types::extra::{LeEqU8, LeEqU16, LeEqU32, LeEqU64};
use fixed::{FixedI8, FixedI16, FixedI32, FixedI64, FixedU8, FixedU16, FixedU32, FixedU64};

use super::stepped::{Stepped, codec_by_steps, last_step};
use super::{
    Decode, DecodeError, Delta, Encode, EncodeError, Quantized, Ranged, Reader, Scale, Shape,
    Writer,
};

/// The multiples of 2^`shift` within `min..=max`, all in units of a number's lowest bit.
#[derive(Clone, Copy)]
struct Lattice {
    min: i128,
    max: i128,
    shift: u32,
    clamp: bool,
}

impl Lattice {
    const fn exact(min: i128, max: i128, clamp: bool, fraction_bits: u32) -> Self {
        let one = 1 << fraction_bits;
        Self {
            min: min.saturating_mul(one),
            max: max.saturating_mul(one),
            shift: 0,
            clamp,
        }
    }

    /// Steps by the largest power of two that is no coarser than the scale's precision.
    const fn rounded<S: Scale>(fraction_bits: u32) -> Self {
        assert!(S::PRECISION > 0.0, "the precision must be positive");
        let one = (1u128 << fraction_bits) as f64;
        let shift = ((S::PRECISION * one) as u64 | 1).ilog2();
        Self {
            min: (S::MIN * one) as i128,
            max: (S::MAX * one) as i128,
            shift,
            clamp: S::CLAMP,
        }
    }

    const fn first(self) -> i128 {
        -(-self.min >> self.shift)
    }

    const fn last(self) -> i128 {
        self.max >> self.shift
    }

    const fn last_step(self, least: i128, greatest: i128) -> u64 {
        last_step(self.min, self.max, least, greatest);
        last_step(self.first(), self.last(), least, greatest)
    }

    const fn shape(self, fraction_bits: u32) -> Shape {
        Shape::named("fixed")
            .with_number(self.first() as u64)
            .with_number(self.last() as u64)
            .with_number(fraction_bits.wrapping_sub(self.shift) as u64)
    }

    #[inline]
    fn step_of(self, bits: i128) -> Option<u64> {
        let nearest = (bits + (1 << self.shift >> 1)) >> self.shift;
        let step = nearest.clamp(self.first(), self.last()) - self.first();
        (self.clamp || (self.min..=self.max).contains(&bits)).then_some(step as u64)
    }

    #[inline]
    fn bits_at(self, step: u64) -> i128 {
        (self.first() + i128::from(step)) << self.shift
    }
}

macro_rules! on_lattice {
    ([$($generics:tt)*] $format:ty, $type:ty, $bits:ty, $lattice:expr) => {
        impl<$($generics)*> Stepped<$format> for $type {
            const LAST: u64 = $lattice.last_step(<$bits>::MIN as i128, <$bits>::MAX as i128);
            const SHAPE: Shape = $lattice.shape(Self::FRAC_NBITS);

            #[inline]
            fn to_step(self) -> Option<u64> {
                const { $lattice }.step_of(self.to_bits().into())
            }

            #[inline]
            fn from_step(step: u64) -> Self {
                Self::from_bits(const { $lattice }.bits_at(step) as $bits)
            }
        }

        codec_by_steps!([$($generics)*] $format, $type);
    };
}

macro_rules! fixed_point {
    ($($fixed:ident<$limit:ident>($bits:ty)),*) => {$(
        impl<Frac: $limit> Encode for $fixed<Frac> {
            const MAX_BITS: usize = <$bits as Encode>::MAX_BITS;
            const SHAPE: Shape = <$bits as Encode>::SHAPE.with_number(Self::FRAC_NBITS as u64);

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write(&self.to_bits())
            }
        }

        impl<Frac: $limit> Decode<'_> for $fixed<Frac> {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.read().map(Self::from_bits)
            }
        }

        impl<Frac: $limit> Delta for $fixed<Frac> {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                self == baseline
            }
        }

        on_lattice!(
            [Frac: $limit, const MIN: i128, const MAX: i128, const CLAMP: bool]
            Ranged<MIN, MAX, CLAMP>, $fixed<Frac>, $bits, Lattice::exact(MIN, MAX, CLAMP, Frac::U32)
        );
        on_lattice!(
            [Frac: $limit, S: Scale]
            Quantized<S>, $fixed<Frac>, $bits, Lattice::rounded::<S>(Frac::U32)
        );
    )*};
}

fixed_point!(FixedI8<LeEqU8>(i8), FixedI16<LeEqU16>(i16), FixedI32<LeEqU32>(i32), FixedI64<LeEqU64>(i64));
fixed_point!(FixedU8<LeEqU8>(u8), FixedU16<LeEqU16>(u16), FixedU32<LeEqU32>(u32), FixedU64<LeEqU64>(u64));
