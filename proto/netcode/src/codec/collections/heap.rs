//! The standard library's boxes and collections, charged to the reader's budget.

use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::{GROWABLE, max_bits, read_count, read_unique};
use crate::codec::scalar::whole_delta;
use crate::codec::{
    Decode, DecodeError, Delta, Encode, EncodeError, Plain, Reader, Shape, UNBOUNDED, Writer,
};

list!(
    [] Vec<T>,
    capacity: GROWABLE,
    runs: |list| (list, &[]),
    reserve: Self::reserve_exact,
    push: |list: &mut Self, item| {
        list.push(item);
        Ok(())
    }
);

list!(
    [] VecDeque<T>,
    capacity: GROWABLE,
    runs: Self::as_slices,
    reserve: Self::reserve_exact,
    push: |list: &mut Self, item| {
        list.push_back(item);
        Ok(())
    }
);

map!([Ord] [] BTreeMap<K, V>, capacity: GROWABLE, is_new: |old: Option<V>| old.is_none());
set!([Ord] [] BTreeSet<T>, capacity: GROWABLE, is_new: core::convert::identity);

impl Encode for String {
    const MAX_BITS: usize = UNBOUNDED;
    const SHAPE: Shape = <str as Encode>::SHAPE;

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(self.as_str())
    }
}

impl Decode<'_> for String {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let text: &str = reader.read()?;
        reader.charge::<u8>(text.len())?;
        Ok(text.into())
    }
}

whole_delta!(Plain: String);
counted!([] Plain, String, 8);

impl<F, T: Encode<F>> Encode<F> for Box<T> {
    const MAX_BITS: usize = T::MAX_BITS;
    const SHAPE: Shape = T::SHAPE;

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.nested(|writer| T::encode(self, writer))
    }
}

impl<'de, F, T: Decode<'de, F>> Decode<'de, F> for Box<T> {
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        reader.charge::<T>(1)?;
        reader.nested(T::decode).map(Self::new)
    }
}

impl<F, T: Delta<F>> Delta<F> for Box<T> {
    fn unchanged(&self, baseline: &Self) -> bool {
        T::unchanged(self, baseline)
    }

    fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.nested(|writer| T::encode_change(self, baseline, writer))
    }

    fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        reader.nested(|reader| T::apply_change(self, reader))
    }
}

impl<T: Encode + ToOwned + ?Sized> Encode for Cow<'_, T> {
    const MAX_BITS: usize = T::MAX_BITS;
    const SHAPE: Shape = T::SHAPE;

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        T::encode(self, writer)
    }
}

impl<'de, 'a, T: ToOwned + ?Sized> Decode<'de> for Cow<'a, T>
where
    &'a T: Decode<'de>,
{
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        reader.read().map(Cow::Borrowed)
    }
}

counted!([] Plain, Cow<'_, str>, 8);
counted!([] Plain, Cow<'_, [u8]>, 8);
