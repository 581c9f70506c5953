//! The `heapless` crate's collections.

use core::hash::{BuildHasher, Hash};

use heapless::{Deque, IndexMap, IndexSet, LenType, LinearMap, String, Vec};

use super::{max_bits, read_count, read_unique};
use crate::codec::{Decode, DecodeError, Delta, Encode, EncodeError, Plain, Reader, Shape, Writer};

list!(
    [const N: usize, L: LenType] Vec<T, N, L>,
    capacity: N,
    runs: |list| (list, &[]),
    reserve: |_, _| (),
    push: |list: &mut Self, item| list.push(item).or(Err(DecodeError::TooLong))
);

list!(
    [const N: usize] Deque<T, N>,
    capacity: N,
    runs: Self::as_slices,
    reserve: |_, _| (),
    push: |list: &mut Self, item| list.push_back(item).or(Err(DecodeError::TooLong))
);

map!([Eq] [const N: usize] LinearMap<K, V, N>, capacity: N, is_new: |old| matches!(old, Ok(None)));

map!(
    [Eq + Hash] [S: BuildHasher + Default, const N: usize] IndexMap<K, V, S, N>,
    capacity: N,
    is_new: |old| matches!(old, Ok(None))
);

set!(
    [Eq + Hash] [S: BuildHasher + Default, const N: usize] IndexSet<T, S, N>,
    capacity: N,
    is_new: |new| matches!(new, Ok(true))
);

impl<const N: usize, L: LenType> Encode for String<N, L> {
    const MAX_BITS: usize = max_bits(N, 8);
    const SHAPE: Shape = <str as Encode>::SHAPE;

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(self.as_str())
    }
}

impl<const N: usize, L: LenType> Decode<'_> for String<N, L> {
    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::try_from(reader.read::<&str>()?).or(Err(DecodeError::TooLong))
    }
}

impl<const N: usize, L: LenType> Delta for String<N, L> {
    fn unchanged(&self, baseline: &Self) -> bool {
        self == baseline
    }
}

counted!([const N: usize, L: LenType] Plain, String<N, L>, 8);
