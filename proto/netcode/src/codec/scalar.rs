//! Numbers and other single values, with no declared range.

use core::marker::PhantomData;
use core::num::NonZero;
use core::time::Duration;

use super::{
    Decode, DecodeError, Delta, Encode, EncodeError, FullWidth, Plain, Reader, Shape, Writer,
    varint_bits,
};
use senet_transport::Instant;

/// Interleaves the signs, so that numbers near zero are small: 0, -1, 1, -2 become 0, 1, 2, 3.
pub(super) const fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

pub(super) const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Gives types the delta that sends a changed value whole.
macro_rules! whole_delta {
    ($format:ty: $($type:ty),*) => {$(
        impl $crate::codec::Delta<$format> for $type {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                self == baseline
            }
        }
    )*};
}
pub(super) use whole_delta;

/// Sends a type as another one, which it converts to always and from sometimes.
macro_rules! encoded_as {
    ($type:ty => $wire:ty, $name:literal, $to_wire:expr, $from_wire:expr) => {
        impl Encode for $type {
            const MAX_BITS: usize = <$wire as Encode>::MAX_BITS;
            const SHAPE: Shape = Shape::named($name).with(<$wire as Encode>::SHAPE);

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                let to_wire: fn(Self) -> $wire = $to_wire;
                writer.write(&to_wire(*self))
            }
        }

        impl Decode<'_> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                let from_wire: fn($wire) -> Option<Self> = $from_wire;
                from_wire(reader.read()?).ok_or(DecodeError::OutOfRange)
            }
        }

        $crate::codec::scalar::whole_delta!($crate::codec::Plain: $type);
    };
}
pub(super) use encoded_as;

/// Sends all of a type's bits, which `$bits` is the unsigned integer for.
macro_rules! all_bits {
    ($format:ty: $($type:ty => $bits:ty),*) => {$(
        impl Encode<$format> for $type {
            const MAX_BITS: usize = <$bits>::BITS as usize;
            const SHAPE: Shape = Shape::named(stringify!($type)).with_name("bits");

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write_bits(<$bits>::from_le_bytes(self.to_le_bytes()).into(), <$bits>::BITS)
            }
        }

        impl Decode<'_, $format> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                let bits = reader.read_bits(<$bits>::BITS)? as $bits;
                Ok(Self::from_le_bytes(bits.to_le_bytes()))
            }
        }

        impl Delta<$format> for $type {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                self.to_le_bytes() == baseline.to_le_bytes()
            }
        }
    )*};
}

all_bits!(Plain: i8 => u8, f32 => u32, f64 => u64);
all_bits!(FullWidth: u8 => u8, u16 => u16, u32 => u32, u64 => u64);
all_bits!(FullWidth: i8 => u8, i16 => u16, i32 => u32, i64 => u64);

/// Sends an integer as a varint, and its change as the varint of a wrapping difference.
macro_rules! varint {
    ($($type:ty => $wire:ty, $signed:ty, $to_varint:expr, $from_varint:expr;)*) => {$(
        impl Encode for $type {
            const MAX_BITS: usize = varint_bits(<$wire>::BITS);
            const SHAPE: Shape = Shape::named(stringify!($wire));

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write_varint($to_varint((*self as $wire).into()))
            }
        }

        impl Decode<'_> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Self::try_from($from_varint(reader.read_varint()?)).or(Err(DecodeError::OutOfRange))
            }
        }

        impl Delta for $type {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                self == baseline
            }

            #[inline]
            fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write(&((*self as $wire).wrapping_sub(*baseline as $wire) as $signed))
            }

            #[inline]
            fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                let value = (*self as $wire).wrapping_add(reader.read::<$signed>()? as $wire);
                *self = Self::try_from(value).or(Err(DecodeError::OutOfRange))?;
                Ok(())
            }
        }
    )*};
}

varint! {
    u16 => u16, i16, core::convert::identity, core::convert::identity;
    u32 => u32, i32, core::convert::identity, core::convert::identity;
    u64 => u64, i64, core::convert::identity, core::convert::identity;
    usize => u64, i64, core::convert::identity, core::convert::identity;
    i16 => i16, i16, zigzag, unzigzag;
    i32 => i32, i32, zigzag, unzigzag;
    i64 => i64, i64, zigzag, unzigzag;
    isize => i64, i64, zigzag, unzigzag;
}

impl Encode for u8 {
    const MAX_BITS: usize = 8;
    const SHAPE: Shape = Shape::named("u8");

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bits((*self).into(), 8)
    }

    #[inline]
    fn encode_run(items: &[Self], writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bytes(items)
    }
}

impl Decode<'_> for u8 {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(reader.read_bits(8)? as Self)
    }

    #[inline]
    fn decode_run(
        count: usize,
        reader: &mut Reader<'_>,
        push: impl FnMut(Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        reader.read_bytes(count)?.iter().copied().try_for_each(push)
    }
}

impl Encode for bool {
    const MAX_BITS: usize = 1;
    const SHAPE: Shape = Shape::named("bool");

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bool(*self)
    }
}

impl Decode<'_> for bool {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.read_bool()
    }
}

impl Encode for u128 {
    const MAX_BITS: usize = 128;
    const SHAPE: Shape = Shape::named("u128");

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bits(*self as u64, 64)?;
        writer.write_bits((*self >> 64) as u64, 64)
    }
}

impl Decode<'_> for u128 {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self::from(reader.read_bits(64)?) | Self::from(reader.read_bits(64)?) << 64)
    }
}

whole_delta!(Plain: u8, bool, u128);

encoded_as!(i128 => u128, "i128", i128::cast_unsigned, |bits| Some(bits.cast_signed()));
encoded_as!(char => u32, "char", u32::from, char::from_u32);
encoded_as!(NonZero<u8> => u8, "nonzero", NonZero::get, NonZero::new);
encoded_as!(NonZero<u16> => u16, "nonzero", NonZero::get, NonZero::new);
encoded_as!(NonZero<u32> => u32, "nonzero", NonZero::get, NonZero::new);
encoded_as!(NonZero<u64> => u64, "nonzero", NonZero::get, NonZero::new);
encoded_as!(Instant => u64, "instant", Instant::as_micros, |micros| Some(Instant::from_micros(micros)));
encoded_as!(
    Duration => (u64, u32),
    "duration",
    |duration| (duration.as_secs(), duration.subsec_nanos()),
    |(seconds, nanos)| (nanos < 1_000_000_000).then(|| Duration::new(seconds, nanos))
);

/// Sends a type that has only one value, in no bits.
macro_rules! no_bits {
    ([$($generics:tt)*] $type:ty = $value:expr) => {
        impl<$($generics)*> Encode for $type {
            const MAX_BITS: usize = 0;
            const SHAPE: Shape = Shape::named("unit");

            #[inline]
            fn encode(&self, _: &mut Writer<'_>) -> Result<(), EncodeError> {
                Ok(())
            }
        }

        impl<$($generics)*> Decode<'_> for $type {
            #[inline]
            fn decode(_: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok($value)
            }
        }

        impl<$($generics)*> Delta for $type {
            #[inline]
            fn unchanged(&self, _: &Self) -> bool {
                true
            }
        }
    };
}

no_bits!([]() = ());
no_bits!([T: ?Sized] PhantomData<T> = PhantomData);
