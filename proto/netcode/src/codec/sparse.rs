//! Arrays that are mostly at their default: a count, then each other item after its index.

use core::marker::PhantomData;

use super::field::{DecodeField, DeltaField, EncodeField, ensure, write_unusual};
use super::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer, bits_for};

/// The attribute `sparse`, with items in the format `F`.
#[derive(Debug)]
pub struct Sparse<F>(PhantomData<F>);

const fn count_bits(len: usize) -> u32 {
    bits_for(len as u64)
}

const fn index_bits(len: usize) -> u32 {
    bits_for(len.saturating_sub(1) as u64)
}

/// Writes the entries whose indices below `len` are `listed`.
fn write_entries(
    len: usize,
    writer: &mut Writer<'_>,
    listed: impl Fn(usize) -> bool,
    write: impl Fn(usize, &mut Writer<'_>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let indices = || (0..len).filter(|&index| listed(index));
    writer.write_bits(indices().count() as u64, count_bits(len))?;
    indices().try_for_each(|index| {
        writer.write_bits(index as u64, index_bits(len))?;
        write(index, writer)
    })
}

/// Hands `read` each item that has an entry. Indices must rise, which bounds the work.
fn read_entries<'de, T>(
    items: &mut [T],
    reader: &mut Reader<'de>,
    read: impl Fn(&mut T, &mut Reader<'de>) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    let mut least = 0;
    for _ in 0..reader.read_bits(count_bits(items.len()))? {
        let index = reader.read_bits(index_bits(items.len()))? as usize;
        ensure(index >= least, DecodeError::Invalid)?;
        read(items.get_mut(index).ok_or(DecodeError::OutOfRange)?, reader)?;
        least = index + 1;
    }
    Ok(())
}

impl<F, T: Encode<F> + Default + PartialEq, const N: usize> EncodeField<[T; N]> for Sparse<F> {
    const MAX_BITS: usize = (T::MAX_BITS.saturating_add(index_bits(N) as usize))
        .saturating_mul(N)
        .saturating_add(count_bits(N) as usize);
    const SHAPE: Shape = Shape::named("sparse").with(T::SHAPE).with_number(N as u64);

    fn encode(items: &[T; N], writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let default = T::default();
        let listed = |index: usize| items[index] != default;
        write_entries(N, writer, listed, |index, writer| {
            items[index].encode(writer)
        })
    }
}

impl<'de, F, T: Decode<'de, F> + Default, const N: usize> DecodeField<'de, [T; N]> for Sparse<F> {
    fn decode(reader: &mut Reader<'de>) -> Result<[T; N], DecodeError> {
        let mut items = core::array::from_fn(|_| T::default());
        read_entries(&mut items, reader, |item, reader| {
            *item = T::decode(reader)?;
            Ok(())
        })?;
        Ok(items)
    }
}

impl<F, T: Delta<F> + Default + PartialEq, const N: usize> DeltaField<[T; N]> for Sparse<F> {
    fn unchanged(items: &[T; N], baseline: &[T; N]) -> bool {
        Delta::<F>::unchanged(items, baseline)
    }

    fn encode_change(
        items: &[T; N],
        baseline: &[T; N],
        writer: &mut Writer<'_>,
    ) -> Result<(), EncodeError> {
        let listed = |index: usize| !items[index].unchanged(&baseline[index]);
        write_entries(N, writer, listed, |index, writer| {
            if write_unusual(&items[index], &T::default(), writer)? {
                items[index].encode_change(&baseline[index], writer)?;
            }
            Ok(())
        })
    }

    fn apply_change(items: &mut [T; N], reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        read_entries(items, reader, |item, reader| {
            if reader.read_bool()? {
                return item.apply_change(reader);
            }
            *item = T::default();
            Ok(())
        })
    }
}
