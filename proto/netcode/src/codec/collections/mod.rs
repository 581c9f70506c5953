//! Strings, lists, sets and maps: a varint count, then the items.
//!
//! Borrowed, heapless and heap forms of one kind have the same bits, so each end picks its own.

/// Implements the codec's traits for a list. `runs` gives its items as up to two slices.
macro_rules! list {
    (
        [$($generics:tt)*] $type:ty, capacity: $capacity:expr,
        runs: $runs:expr, reserve: $reserve:expr, push: $push:expr
    ) => {
        impl<F, T: Encode<F>, $($generics)*> Encode<F> for $type {
            const MAX_BITS: usize = max_bits($capacity, T::MAX_BITS);
            const SHAPE: Shape = <[T] as Encode<F>>::SHAPE;

            #[inline]
            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                let runs: fn(&Self) -> (&[T], &[T]) = $runs;
                let (front, back) = runs(self);
                writer.write(&self.len())?;
                writer.nested(|writer| [front, back].iter().try_for_each(|run| T::encode_run(run, writer)))
            }
        }

        impl<'de, F, T: Decode<'de, F>, $($generics)*> Decode<'de, F> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
                let mut list = Self::new();
                let count = read_count::<T>(reader, $capacity)?;
                ($reserve)(&mut list, count);
                reader.nested(|reader| T::decode_run(count, reader, |item| ($push)(&mut list, item)))?;
                Ok(list)
            }
        }

        impl<F, T: Delta<F>, $($generics)*> Delta<F> for $type {
            fn unchanged(&self, baseline: &Self) -> bool {
                self.len() == baseline.len() && self.iter().zip(baseline).all(|(a, b)| a.unchanged(b))
            }

            fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write(&self.len())?;
                writer.nested(|writer| {
                    for (item, baseline) in self.iter().zip(baseline) {
                        writer.write_delta_as::<F, T>(item, baseline)?;
                    }
                    self.iter().skip(baseline.len()).try_for_each(|item| item.encode(writer))
                })
            }

            fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                let count = read_count::<T>(reader, $capacity)?;
                self.truncate(count);
                reader.nested(|reader| {
                    for item in self.iter_mut() {
                        reader.apply_delta_as::<F, T>(item)?;
                    }
                    (self.len()..count).try_for_each(|_| ($push)(self, T::decode(reader)?))
                })
            }
        }

        counted!([F, T: Encode<F>, $($generics)*] F, $type, T::MAX_BITS);
    };
}

/// Implements the codec's traits for a map, whose format is its values'.
macro_rules! map {
    ([$($key:tt)*] [$($generics:tt)*] $type:ty, capacity: $capacity:expr, is_new: $is_new:expr) => {
        impl<F, K: Encode + $($key)*, V: Encode<F>, $($generics)*> Encode<F> for $type {
            const MAX_BITS: usize = max_bits($capacity, K::MAX_BITS.saturating_add(V::MAX_BITS));
            const SHAPE: Shape = Shape::named("map").with(K::SHAPE).with(V::SHAPE);

            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write(&self.len())?;
                writer.nested(|writer| {
                    self.iter().try_for_each(|(key, value)| {
                        key.encode(writer)?;
                        value.encode(writer)
                    })
                })
            }
        }

        impl<'de, F, K: Decode<'de> + $($key)*, V: Decode<'de, F>, $($generics)*> Decode<'de, F> for $type {
            fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
                let mut map = Self::default();
                read_unique::<(K, V)>(reader, $capacity, |reader| {
                    Ok(($is_new)(map.insert(K::decode(reader)?, V::decode(reader)?)))
                })?;
                Ok(map)
            }
        }

        impl<F, K: Delta + $($key)*, V: Delta<F>, $($generics)*> Delta<F> for $type {
            fn unchanged(&self, baseline: &Self) -> bool {
                let mut pairs = self.iter().zip(baseline);
                self.len() == baseline.len() && pairs.all(|(a, b)| a.0.unchanged(b.0) && a.1.unchanged(b.1))
            }
        }

        counted!(
            [F, K: Encode + $($key)*, V: Encode<F>, $($generics)*]
            F, $type, K::MAX_BITS.saturating_add(V::MAX_BITS)
        );
    };
}

/// Implements the codec's traits for a set.
macro_rules! set {
    ([$($key:tt)*] [$($generics:tt)*] $type:ty, capacity: $capacity:expr, is_new: $is_new:expr) => {
        impl<F, T: Encode<F> + $($key)*, $($generics)*> Encode<F> for $type {
            const MAX_BITS: usize = max_bits($capacity, T::MAX_BITS);
            const SHAPE: Shape = Shape::named("set").with(T::SHAPE);

            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write(&self.len())?;
                writer.nested(|writer| self.iter().try_for_each(|item| item.encode(writer)))
            }
        }

        impl<'de, F, T: Decode<'de, F> + $($key)*, $($generics)*> Decode<'de, F> for $type {
            fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
                let mut set = Self::default();
                read_unique::<T>(reader, $capacity, |reader| Ok(($is_new)(set.insert(T::decode(reader)?))))?;
                Ok(set)
            }
        }

        impl<F, T: Delta<F> + $($key)*, $($generics)*> Delta<F> for $type {
            fn unchanged(&self, baseline: &Self) -> bool {
                self.len() == baseline.len() && self.iter().zip(baseline).all(|(a, b)| a.unchanged(b))
            }
        }

        counted!([F, T: Encode<F> + $($key)*, $($generics)*] F, $type, T::MAX_BITS);
    };
}

/// Lets a type with a `len` take the attribute `max_len`.
macro_rules! counted {
    ([$($generics:tt)*] $format:ty, $type:ty, $item_bits:expr) => {
        impl<$($generics)*> $crate::codec::field::Counted<$format> for $type {
            const ITEM_BITS: usize = $item_bits;

            fn count(&self) -> usize {
                self.len()
            }
        }
    };
}

mod borrowed;
mod bounded;
#[cfg(feature = "alloc")]
mod heap;

use super::{DecodeError, Reader, UNBOUNDED, bits_for, varint_bits};

/// The capacity of a collection on the heap.
#[cfg(feature = "alloc")]
const GROWABLE: usize = UNBOUNDED;

/// The most bits that a collection of up to `capacity` items takes.
pub(super) const fn max_bits(capacity: usize, item_bits: usize) -> usize {
    if capacity == UNBOUNDED {
        return UNBOUNDED;
    }
    let padding = if item_bits == 8 { 7 } else { 0 };
    let count = varint_bits(bits_for(capacity as u64));
    item_bits
        .saturating_mul(capacity)
        .saturating_add(count + padding)
}

/// Takes a count of `T`s, and holds it to the capacity or, on the heap, to the reader's budget.
#[inline]
fn read_count<T>(reader: &mut Reader<'_>, capacity: usize) -> Result<usize, DecodeError> {
    let count = reader.read_len()?;
    if capacity == UNBOUNDED {
        reader.charge::<T>(count)?;
    } else if count > capacity {
        return Err(DecodeError::TooLong);
    }
    Ok(count)
}

/// Takes a count, and that many entries through `insert`, which says whether each key was new.
fn read_unique<'de, T>(
    reader: &mut Reader<'de>,
    capacity: usize,
    mut insert: impl FnMut(&mut Reader<'de>) -> Result<bool, DecodeError>,
) -> Result<(), DecodeError> {
    let count = read_count::<T>(reader, capacity)?;
    reader.nested(|reader| {
        (0..count).try_for_each(|_| insert(reader)?.then_some(()).ok_or(DecodeError::Invalid))
    })
}
