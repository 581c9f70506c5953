//! What the macros' output calls. Not part of the API.
//!
//! A field's attributes choose a *layout*, a type that wraps a format. Unlike a format, a layout
//! applies to the field as a whole and is not handed on to its items.

use core::marker::PhantomData;

use super::collections::max_bits;
#[cfg(feature = "serde")]
pub use super::serde_field::Postcard;
pub use super::sparse::Sparse;
use super::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer};

/// [`Encode`] for a field of type `T`.
#[diagnostic::on_unimplemented(message = "this field's attributes do not fit its type, `{T}`")]
pub trait EncodeField<T> {
    const MAX_BITS: usize;
    const SHAPE: Shape;

    fn encode(value: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError>;
}

/// [`Decode`] for a field of type `T`.
#[diagnostic::on_unimplemented(message = "this field's attributes do not fit its type, `{T}`")]
pub trait DecodeField<'de, T> {
    fn decode(reader: &mut Reader<'de>) -> Result<T, DecodeError>;
}

/// [`Delta`] for a field of type `T`.
#[diagnostic::on_unimplemented(message = "this field's attributes do not fit its type, `{T}`")]
pub trait DeltaField<T> {
    fn unchanged(value: &T, baseline: &T) -> bool;
    fn encode_change(value: &T, baseline: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError>;
    fn apply_change(value: &mut T, reader: &mut Reader<'_>) -> Result<(), DecodeError>;
}

/// A field in the format `F`, and no more.
#[derive(Debug)]
pub struct Direct<F>(PhantomData<F>);

impl<F, T: Encode<F>> EncodeField<T> for Direct<F> {
    const MAX_BITS: usize = T::MAX_BITS;
    const SHAPE: Shape = T::SHAPE;

    #[inline]
    fn encode(value: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        value.encode(writer)
    }
}

impl<'de, F, T: Decode<'de, F>> DecodeField<'de, T> for Direct<F> {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<T, DecodeError> {
        T::decode(reader)
    }
}

impl<F, T: Delta<F>> DeltaField<T> for Direct<F> {
    #[inline]
    fn unchanged(value: &T, baseline: &T) -> bool {
        value.unchanged(baseline)
    }

    #[inline]
    fn encode_change(value: &T, baseline: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        value.encode_change(baseline, writer)
    }

    #[inline]
    fn apply_change(value: &mut T, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        value.apply_change(reader)
    }
}

/// A string or collection, or an option of one.
#[diagnostic::on_unimplemented(message = "`max_len` needs a string or a collection, not `{Self}`")]
pub trait Counted<F> {
    const ITEM_BITS: usize;
    const PREFIX_BITS: usize = 0;

    fn count(&self) -> usize;
}

impl<F, T: Counted<F>> Counted<F> for Option<T> {
    const ITEM_BITS: usize = T::ITEM_BITS;
    const PREFIX_BITS: usize = T::PREFIX_BITS + 1;

    fn count(&self) -> usize {
        self.as_ref().map_or(0, T::count)
    }
}

/// The attribute `max_len`.
#[derive(Debug)]
pub struct Limited<F, const MAX: usize>(PhantomData<F>);

impl<F, T: Encode<F> + Counted<F>, const MAX: usize> EncodeField<T> for Limited<F, MAX> {
    const MAX_BITS: usize = max_bits(MAX, T::ITEM_BITS).saturating_add(T::PREFIX_BITS);
    const SHAPE: Shape = T::SHAPE;

    #[inline]
    fn encode(value: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        ensure(value.count() <= MAX, EncodeError::TooLong)?;
        value.encode(writer)
    }
}

impl<'de, F, T: Decode<'de, F> + Counted<F>, const MAX: usize> DecodeField<'de, T>
    for Limited<F, MAX>
{
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<T, DecodeError> {
        let value = T::decode(reader)?;
        ensure(value.count() <= MAX, DecodeError::TooLong)?;
        Ok(value)
    }
}

impl<F, T: Delta<F> + Counted<F>, const MAX: usize> DeltaField<T> for Limited<F, MAX> {
    fn unchanged(value: &T, baseline: &T) -> bool {
        value.unchanged(baseline)
    }

    fn encode_change(value: &T, baseline: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        ensure(value.count() <= MAX, EncodeError::TooLong)?;
        value.encode_change(baseline, writer)
    }

    fn apply_change(value: &mut T, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        value.apply_change(reader)?;
        ensure(value.count() <= MAX, DecodeError::TooLong)
    }
}

/// The attribute `via`: the field is converted to a `U`, which has the layout `L`.
#[derive(Debug)]
pub struct Via<U, L>(PhantomData<(U, L)>);

impl<T: Clone + Into<U>, U, L: EncodeField<U>> EncodeField<T> for Via<U, L> {
    const MAX_BITS: usize = L::MAX_BITS;
    const SHAPE: Shape = L::SHAPE;

    #[inline]
    fn encode(value: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        L::encode(&value.clone().into(), writer)
    }
}

impl<'de, T, U: Into<T>, L: DecodeField<'de, U>> DecodeField<'de, T> for Via<U, L> {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<T, DecodeError> {
        L::decode(reader).map(U::into)
    }
}

impl<T: Clone + Into<U>, U: Into<T>, L: DeltaField<U>> DeltaField<T> for Via<U, L> {
    #[inline]
    fn unchanged(value: &T, baseline: &T) -> bool {
        L::unchanged(&value.clone().into(), &baseline.clone().into())
    }

    #[inline]
    fn encode_change(value: &T, baseline: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        L::encode_change(&value.clone().into(), &baseline.clone().into(), writer)
    }

    #[inline]
    fn apply_change(value: &mut T, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        let mut converted = value.clone().into();
        L::apply_change(&mut converted, reader)?;
        *value = converted.into();
        Ok(())
    }
}

/// Writes a bit that says whether `value` is other than `usual`, and returns it.
#[inline]
pub fn write_unusual<T: PartialEq>(
    value: &T,
    usual: &T,
    writer: &mut Writer<'_>,
) -> Result<bool, EncodeError> {
    let unusual = value != usual;
    writer.write_bool(unusual)?;
    Ok(unusual)
}

/// The sum of some `MAX_BITS`.
pub const fn total(mut parts: &[usize]) -> usize {
    let mut sum = 0usize;
    while let [part, rest @ ..] = parts {
        sum = sum.saturating_add(*part);
        parts = rest;
    }
    sum
}

/// `usize::max`, which is not `const`.
pub const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

#[inline]
pub(super) fn ensure<E>(condition: bool, error: E) -> Result<(), E> {
    if condition { Ok(()) } else { Err(error) }
}
