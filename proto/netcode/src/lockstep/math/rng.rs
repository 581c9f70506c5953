//! The game's source of chance.

use core::ops::RangeInclusive;

use rand_xoshiro::Xoshiro128PlusPlus;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

use super::Fixed;
use crate::codec::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer};

type State = [u8; 16];

/// A generator (xoshiro128++) whose values for a seed never change. Not for secrets.
///
/// It is part of the game's state: save, load and hash it with the rest. It encodes as 16 bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng(Xoshiro128PlusPlus);

impl Rng {
    /// The generator for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro128PlusPlus::seed_from_u64(seed))
    }

    /// Any 32 bits.
    pub fn next_u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// Any 64 bits.
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..bound`, or 0 if `bound` is 0.
    pub fn below(&mut self, bound: u32) -> u32 {
        self.scale(bound.into()) as u32
    }

    /// A number in `range`, or its start if it is empty.
    pub fn range(&mut self, range: RangeInclusive<i32>) -> i32 {
        let (start, end) = (i64::from(*range.start()), i64::from(*range.end()));
        let count = (end - start + 1).max(0);
        (start + self.scale(count as u64) as i64) as i32
    }

    /// A number from 0 up to, but without, 1.
    pub fn fraction(&mut self) -> Fixed {
        Fixed::from_bits(self.next_u32().into())
    }

    /// True with the given probability: never at 0 or less, always at 1 or more.
    pub fn chance(&mut self, probability: Fixed) -> bool {
        self.fraction() < probability
    }

    /// One of `items`, unless there is none.
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.scale(items.len() as u64) as usize)
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.scale(last as u64 + 1) as usize);
        }
    }

    /// A number below `count`. Scaling 64 bits needs no retry, and leaves a bias of at most
    /// `count` in 2⁶⁴. `rand`'s own ranges will not do: their values change between its versions.
    fn scale(&mut self, count: u64) -> u64 {
        ((u128::from(self.next_u64()) * u128::from(count)) >> u64::BITS) as u64
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Rng {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Rng({=[u8]:x})", self.0.state());
    }
}

impl Encode for Rng {
    const MAX_BITS: usize = <State as Encode>::MAX_BITS;
    const SHAPE: Shape = Shape::named("xoshiro128++");

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(&self.0.state())
    }
}

impl Decode<'_> for Rng {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let state: State = reader.read()?;
        // No generator is ever in this state.
        if state == State::default() {
            return Err(DecodeError::Invalid);
        }
        Ok(Self(Xoshiro128PlusPlus::from_seed(state)))
    }
}

impl Delta for Rng {
    fn unchanged(&self, baseline: &Self) -> bool {
        self == baseline
    }
}
