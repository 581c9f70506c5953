//! Numbers with a declared range, which travel as a count of steps from its start.

use core::marker::PhantomData;

use super::scalar::{unzigzag, zigzag};
use super::writer::WORD_BITS;
use super::{
    Decode, DecodeError, Delta, Encode, EncodeError, Quantized, Ranged, Reader, Scale, Shape,
    Writer, bits_for,
};

/// A type whose values the format `F` numbers from 0 to `LAST`.
pub(super) trait Stepped<F>: Copy + PartialEq {
    /// The last step. Evaluating it checks the range.
    const LAST: u64;
    const SHAPE: Shape;

    fn to_step(self) -> Option<u64>;

    /// `step` is at most `LAST`, and `to_step` gives it back: deltas rely on that.
    fn from_step(step: u64) -> Self;
}

#[inline]
pub(super) fn write<F, T: Stepped<F>>(
    value: T,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    let step = value.to_step().ok_or(EncodeError::OutOfRange)?;
    writer.write_bits(step, bits_for(T::LAST))
}

#[inline]
pub(super) fn read<F, T: Stepped<F>>(reader: &mut Reader<'_>) -> Result<T, DecodeError> {
    checked(Some(reader.read_bits(bits_for(T::LAST))?))
}

/// How many numbers of `bits` each go into one access.
const fn per_word(bits: u32) -> usize {
    if bits == 0 || bits > WORD_BITS {
        1
    } else {
        (WORD_BITS / bits) as usize
    }
}

#[inline]
pub(super) fn write_array<F, T: Stepped<F>, const N: usize>(
    items: &[T; N],
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    let bits = bits_for(T::LAST);
    for group in items.chunks(per_word(bits)) {
        let (mut word, mut filled) = (0, 0);
        for item in group {
            word |= item.to_step().ok_or(EncodeError::OutOfRange)? << filled;
            filled += bits;
        }
        writer.write_bits(word, filled)?;
    }
    Ok(())
}

#[inline]
pub(super) fn read_array<F, T: Stepped<F>, const N: usize>(
    reader: &mut Reader<'_>,
) -> Result<[T; N], DecodeError> {
    let bits = bits_for(T::LAST);
    let mut items = [T::from_step(0); N];
    for group in items.chunks_mut(per_word(bits)) {
        let mut word = reader.read_bits(bits * group.len() as u32)?;
        for item in group {
            *item = checked(Some(word & !u64::MAX.unbounded_shl(bits)))?;
            word = word.unbounded_shr(bits);
        }
    }
    Ok(items)
}

#[inline]
fn checked<F, T: Stepped<F>>(step: Option<u64>) -> Result<T, DecodeError> {
    match step {
        Some(step) if step <= T::LAST => Ok(T::from_step(step)),
        _ => Err(DecodeError::OutOfRange),
    }
}

#[inline]
pub(super) fn unchanged<F, T: Stepped<F>>(value: T, baseline: T) -> bool {
    value == baseline
        || value
            .to_step()
            .is_some_and(|step| Some(step) == baseline.to_step())
}

/// The width of a small move, for ranges wide enough to gain from having one.
const fn small_move_bits(last: u64) -> Option<u32> {
    match bits_for(last) {
        ..=8 => None,
        bits => Some(bits.div_ceil(2)),
    }
}

#[inline]
pub(super) fn write_change<F, T: Stepped<F>>(
    value: T,
    baseline: T,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    if let Some(bits) = small_move_bits(T::LAST) {
        let small_move = (value.to_step().zip(baseline.to_step()))
            .map(|(to, from)| zigzag(to.wrapping_sub(from) as i64))
            .filter(|distance| distance >> bits == 0);
        writer.write_bool(small_move.is_some())?;
        if let Some(distance) = small_move {
            return writer.write_bits(distance, bits);
        }
    }
    write(value, writer)
}

#[inline]
pub(super) fn read_change<F, T: Stepped<F>>(
    baseline: T,
    reader: &mut Reader<'_>,
) -> Result<T, DecodeError> {
    match small_move_bits(T::LAST) {
        Some(bits) if reader.read_bool()? => {
            let distance = unzigzag(reader.read_bits(bits)?);
            checked(
                baseline
                    .to_step()
                    .map(|from| from.wrapping_add_signed(distance)),
            )
        }
        _ => read(reader),
    }
}

/// Implements the codec's traits for a [`Stepped`] type.
macro_rules! codec_by_steps {
    ([$($generics:tt)*] $format:ty, $type:ty) => {
        impl<$($generics)*> Encode<$format> for $type {
            const MAX_BITS: usize = $crate::codec::bits_for(<Self as Stepped<$format>>::LAST) as usize;
            const SHAPE: Shape = <Self as Stepped<$format>>::SHAPE;

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                $crate::codec::stepped::write::<$format, _>(*self, writer)
            }

            #[inline]
            fn encode_array<const N: usize>(items: &[Self; N], writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                $crate::codec::stepped::write_array::<$format, _, N>(items, writer)
            }
        }

        impl<$($generics)*> Decode<'_, $format> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                $crate::codec::stepped::read::<$format, _>(reader)
            }

            #[inline]
            fn decode_array<const N: usize>(reader: &mut Reader<'_>) -> Result<[Self; N], DecodeError> {
                $crate::codec::stepped::read_array::<$format, _, N>(reader)
            }
        }

        impl<$($generics)*> Delta<$format> for $type {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                $crate::codec::stepped::unchanged::<$format, _>(*self, *baseline)
            }

            #[inline]
            fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                $crate::codec::stepped::write_change::<$format, _>(*self, *baseline, writer)
            }

            #[inline]
            fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                *self = $crate::codec::stepped::read_change::<$format, _>(*self, reader)?;
                Ok(())
            }
        }
    };
}
#[cfg(feature = "fixed")]
pub(super) use codec_by_steps;

/// The last step of `min..=max`, which must lie within a type's `least..=greatest`.
pub(super) const fn last_step(min: i128, max: i128, least: i128, greatest: i128) -> u64 {
    assert!(min <= max, "the range is empty");
    assert!(
        least <= min && max <= greatest,
        "the range does not fit the field's type"
    );
    (max - min) as u64
}

macro_rules! ranged_integers {
    ($($type:ty),*) => {$(
        impl<const MIN: i128, const MAX: i128, const CLAMP: bool> Stepped<Ranged<MIN, MAX, CLAMP>> for $type {
            const LAST: u64 = last_step(MIN, MAX, Self::MIN as i128, Self::MAX as i128);
            const SHAPE: Shape = Shape::named("ranged").with_number(MIN as u64).with_number(MAX as u64);

            #[inline]
            fn to_step(self) -> Option<u64> {
                let nearest = self.clamp(MIN as Self, MAX as Self);
                (CLAMP || nearest == self).then(|| nearest.abs_diff(MIN as Self) as u64)
            }

            #[inline]
            fn from_step(step: u64) -> Self {
                (MIN as Self).wrapping_add(step as Self)
            }
        }

        codec_by_steps!([const MIN: i128, const MAX: i128, const CLAMP: bool] Ranged<MIN, MAX, CLAMP>, $type);
    )*};
}

ranged_integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// Adding this rounds a float below 2^51 to an integer, ties to even, held in the sum's low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The multiples of a scale's precision. Counting from zero, not from `MIN`, keeps zero exact.
struct Grid<S>(PhantomData<S>);

impl<S: Scale> Grid<S> {
    /// A bound within this many steps of a multiple is on it: 0.3 / 0.1 is just under 3.
    const SLACK: f64 = 0.01;
    const FIRST: i64 = -floor(-S::MIN / S::PRECISION + Self::SLACK);
    const LAST: i64 = floor(S::MAX / S::PRECISION + Self::SLACK);

    /// The last step, for a type that tells apart the multiples up to 2^`exact_bits`.
    const fn last_step(exact_bits: u32) -> u64 {
        assert!(S::PRECISION > 0.0, "the precision must be positive");
        let limit = (1u64 << exact_bits) as f64 * S::PRECISION;
        assert!(
            -limit <= S::MIN && S::MAX <= limit,
            "the precision is finer than the field's type can hold over this range"
        );
        assert!(
            Self::FIRST <= Self::LAST,
            "the range holds no multiple of the precision"
        );
        (Self::LAST - Self::FIRST) as u64
    }
}

const fn floor(value: f64) -> i64 {
    let whole = value as i64;
    if whole as f64 > value {
        whole - 1
    } else {
        whole
    }
}

macro_rules! quantized_floats {
    ($($type:ty: $exact_bits:literal),*) => {$(
        impl<S: Scale> Stepped<Quantized<S>> for $type {
            const LAST: u64 = Grid::<S>::last_step($exact_bits);
            const SHAPE: Shape = Shape::named("quantized")
                .with_number(Grid::<S>::FIRST as u64)
                .with_number(Grid::<S>::LAST as u64)
                .with_number(S::PRECISION.to_bits());

            #[inline]
            fn to_step(self) -> Option<u64> {
                let last = <Self as Stepped<Quantized<S>>>::LAST;
                let rounded = f64::from(self) * (1.0 / S::PRECISION) + ROUNDER;
                let origin = ROUNDER.to_bits().wrapping_add_signed(Grid::<S>::FIRST);
                // NaN and huge values have another exponent, so they land far beyond `last` too.
                let step = rounded.to_bits().wrapping_sub(origin);
                if step <= last {
                    return Some(step);
                }
                let allowed = if S::CLAMP { !self.is_nan() } else { (S::MIN as Self..=S::MAX as Self).contains(&self) };
                allowed.then(|| if rounded < f64::from_bits(origin) { 0 } else { last })
            }

            #[inline]
            fn from_step(step: u64) -> Self {
                let multiple = |count: i64| (count as f64 * S::PRECISION) as Self;
                let value = multiple(Grid::<S>::FIRST + step as i64);
                let (min, max) = (S::MIN as Self, S::MAX as Self);
                // Decided at compile time: few scales end a rounding error outside their bounds.
                let overshoots = multiple(Grid::<S>::FIRST) < min || multiple(Grid::<S>::LAST) > max;
                if overshoots { value.max(min).min(max) } else { value }
            }
        }

        codec_by_steps!([S: Scale] Quantized<S>, $type);
    )*};
}

quantized_floats!(f32: 22, f64: 48);
