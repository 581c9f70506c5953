//! References, options, results, arrays and tuples.

use super::field::{larger, total};
use super::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer};

impl<F, T: Encode<F> + ?Sized> Encode<F> for &T {
    const MAX_BITS: usize = T::MAX_BITS;
    const SHAPE: Shape = T::SHAPE;

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        T::encode(self, writer)
    }
}

impl<F, T: Encode<F>> Encode<F> for Option<T> {
    const MAX_BITS: usize = T::MAX_BITS.saturating_add(1);
    const SHAPE: Shape = Shape::named("option").with(T::SHAPE);

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bool(self.is_some())?;
        self.as_ref().map_or(Ok(()), |value| value.encode(writer))
    }
}

impl<'de, F, T: Decode<'de, F>> Decode<'de, F> for Option<T> {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        reader.read_bool()?.then(|| T::decode(reader)).transpose()
    }
}

impl<F, T: Delta<F>> Delta<F> for Option<T> {
    #[inline]
    fn unchanged(&self, baseline: &Self) -> bool {
        match (self, baseline) {
            (Some(value), Some(baseline)) => value.unchanged(baseline),
            _ => self.is_none() && baseline.is_none(),
        }
    }

    #[inline]
    fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let (Some(value), Some(baseline)) = (self, baseline) else {
            return Encode::<F>::encode(self, writer);
        };
        writer.write_bool(true)?;
        value.encode_change(baseline, writer)
    }

    #[inline]
    fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        match (reader.read_bool()?, self.as_mut()) {
            (true, Some(value)) => value.apply_change(reader)?,
            (true, None) => *self = Some(T::decode(reader)?),
            (false, _) => *self = None,
        }
        Ok(())
    }
}

impl<F, T: Encode<F>, E: Encode> Encode<F> for Result<T, E> {
    const MAX_BITS: usize = larger(T::MAX_BITS, E::MAX_BITS).saturating_add(1);
    const SHAPE: Shape = Shape::named("result").with(T::SHAPE).with(E::SHAPE);

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bool(self.is_err())?;
        match self {
            Ok(value) => value.encode(writer),
            Err(error) => error.encode(writer),
        }
    }
}

impl<'de, F, T: Decode<'de, F>, E: Decode<'de>> Decode<'de, F> for Result<T, E> {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        if reader.read_bool()? {
            E::decode(reader).map(Err)
        } else {
            T::decode(reader).map(Ok)
        }
    }
}

impl<F, T: Delta<F>, E: Delta> Delta<F> for Result<T, E> {
    fn unchanged(&self, baseline: &Self) -> bool {
        match (self, baseline) {
            (Ok(value), Ok(baseline)) => value.unchanged(baseline),
            (Err(error), Err(baseline)) => error.unchanged(baseline),
            _ => false,
        }
    }
}

impl<F, T: Encode<F>, const N: usize> Encode<F> for [T; N] {
    const MAX_BITS: usize = T::MAX_BITS.saturating_mul(N);
    const SHAPE: Shape = Shape::named("array").with(T::SHAPE).with_number(N as u64);

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        T::encode_array(self, writer)
    }
}

impl<'de, F, T: Decode<'de, F>, const N: usize> Decode<'de, F> for [T; N] {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        T::decode_array(reader)
    }
}

impl<F, T: Delta<F>, const N: usize> Delta<F> for [T; N] {
    #[inline]
    fn unchanged(&self, baseline: &Self) -> bool {
        self.iter()
            .zip(baseline)
            .all(|(item, baseline)| item.unchanged(baseline))
    }

    #[inline]
    fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let mut pairs = self.iter().zip(baseline);
        pairs.try_for_each(|(item, baseline)| writer.write_delta_as::<F, T>(item, baseline))
    }

    #[inline]
    fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.iter_mut()
            .try_for_each(|item| reader.apply_delta_as::<F, T>(item))
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        impl<Format, $($item: Encode<Format>),*> Encode<Format> for ($($item,)*) {
            const MAX_BITS: usize = total(&[$($item::MAX_BITS),*]);
            const SHAPE: Shape = Shape::named("tuple")$(.with($item::SHAPE))*;

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                $(self.$index.encode(writer)?;)*
                Ok(())
            }
        }

        impl<'de, Format, $($item: Decode<'de, Format>),*> Decode<'de, Format> for ($($item,)*) {
            #[inline]
            fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
                Ok(($($item::decode(reader)?,)*))
            }
        }

        impl<Format, $($item: Delta<Format>),*> Delta<Format> for ($($item,)*) {
            #[inline]
            fn unchanged(&self, baseline: &Self) -> bool {
                $(self.$index.unchanged(&baseline.$index))&&*
            }

            #[inline]
            fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                $(writer.write_delta_as::<Format, $item>(&self.$index, &baseline.$index)?;)*
                Ok(())
            }

            #[inline]
            fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                $(reader.apply_delta_as::<Format, $item>(&mut self.$index)?;)*
                Ok(())
            }
        }
    };
}

tuple!(A 0);
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
