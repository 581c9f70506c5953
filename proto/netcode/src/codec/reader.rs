//! Taking bits from untrusted input.

use super::writer::{MAX_BYTES, WORD_BITS};
use super::{Decode, DecodeError, Delta, MAX_DEPTH, Plain};

const BASE_BUDGET: usize = 1 << 20;
const BUDGET_PER_BYTE: usize = 16;

/// A stream of bits out of borrowed bytes, least significant bit first. No input makes it panic.
#[derive(Clone, Debug)]
pub struct Reader<'de> {
    bytes: &'de [u8],
    position: usize,
    budget: usize,
    depth: u8,
}

impl<'de> Reader<'de> {
    /// A stream over `bytes`.
    #[inline]
    pub fn new(bytes: &'de [u8]) -> Self {
        let bytes = &bytes[..bytes.len().min(MAX_BYTES)];
        let budget = BASE_BUDGET.saturating_add(bytes.len() * BUDGET_PER_BYTE);
        Self {
            bytes,
            position: 0,
            budget,
            depth: 0,
        }
    }

    /// Limits the heap that decoded values may take: by default 1 MiB, and 16 bytes more for each
    /// byte of input. One bit can stand for a large item, so the input's length alone is no limit.
    #[must_use]
    pub fn with_budget(mut self, bytes: usize) -> Self {
        self.budget = bytes;
        self
    }

    /// Takes a value in its own format.
    #[inline]
    pub fn read<T: Decode<'de>>(&mut self) -> Result<T, DecodeError> {
        T::decode(self)
    }

    /// Takes a value in the format `F`.
    #[inline]
    pub fn read_as<F, T: Decode<'de, F>>(&mut self) -> Result<T, DecodeError> {
        T::decode(self)
    }

    /// Takes a delta, and returns what it makes of `baseline`.
    #[inline]
    pub fn read_delta<T: Delta + Clone>(&mut self, baseline: &T) -> Result<T, DecodeError> {
        let mut value = baseline.clone();
        self.apply_delta(&mut value)?;
        Ok(value)
    }

    /// Takes a delta and applies it in place. An error may leave `value` partly changed.
    #[inline]
    pub fn apply_delta<T: Delta>(&mut self, value: &mut T) -> Result<(), DecodeError> {
        self.apply_delta_as::<Plain, T>(value)
    }

    /// Like [`apply_delta`](Self::apply_delta), in the format `F`.
    #[inline]
    pub(super) fn apply_delta_as<F, T: Delta<F>>(
        &mut self,
        value: &mut T,
    ) -> Result<(), DecodeError> {
        if self.read_bool()? {
            value.apply_change(self)?;
        }
        Ok(())
    }

    /// Takes one bit.
    #[inline]
    pub fn read_bool(&mut self) -> Result<bool, DecodeError> {
        Ok(self.take(1)? != 0)
    }

    /// Takes a number of `count` bits, at most 64.
    #[inline]
    pub fn read_bits(&mut self, count: u32) -> Result<u64, DecodeError> {
        match count {
            ..=WORD_BITS => self.take(count),
            57..=64 => Ok(self.take(32)? | self.take(count - 32)? << 32),
            _ => Err(DecodeError::OutOfRange),
        }
    }

    /// Takes a varint. Only the shortest form of a number is valid.
    #[inline]
    pub fn read_varint(&mut self) -> Result<u64, DecodeError> {
        let mut group = self.take(8)?;
        let mut value = group & 0x7f;
        let mut shift = 0;
        while group >= 0x80 {
            group = self.take(8)?;
            shift += 7;
            if group == 0 {
                return Err(DecodeError::Invalid);
            }
            if shift == 63 && group > 1 {
                return Err(DecodeError::OutOfRange);
            }
            value |= (group & 0x7f) << shift;
        }
        Ok(value)
    }

    /// Skips to a whole byte and borrows the next `len`. For none, it skips nothing.
    #[inline]
    pub fn read_bytes(&mut self, len: usize) -> Result<&'de [u8], DecodeError> {
        if len == 0 {
            return Ok(&[]);
        }
        self.align()?;
        let rest = &self.bytes[self.position / 8..];
        let bytes = rest.get(..len).ok_or(DecodeError::Truncated)?;
        self.position += len * 8;
        Ok(bytes)
    }

    /// Borrows all the whole bytes that are left.
    pub fn read_rest(&mut self) -> Result<&'de [u8], DecodeError> {
        self.read_bytes(self.remaining_bits() / 8)
    }

    /// Runs `read` one level deeper. A type that can contain itself reads its insides in this.
    #[inline]
    pub fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        if self.depth == MAX_DEPTH {
            return Err(DecodeError::TooDeep);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Takes `count` items of `T` from the budget. Call it before allocating them.
    #[inline]
    pub fn charge<T>(&mut self, count: usize) -> Result<(), DecodeError> {
        // An item of no size still costs a turn of a loop.
        let cost = count.checked_mul(size_of::<T>().max(1));
        let left = cost.and_then(|cost| self.budget.checked_sub(cost));
        self.budget = left.ok_or(DecodeError::OverBudget)?;
        Ok(())
    }

    /// The bits not yet taken, padding included.
    #[inline]
    pub fn remaining_bits(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    /// Checks that nothing is left but the last byte's padding.
    #[inline]
    pub fn finish(mut self) -> Result<(), DecodeError> {
        match self.align() {
            Ok(()) if self.remaining_bits() == 0 => Ok(()),
            _ => Err(DecodeError::Trailing),
        }
    }

    /// Takes the length of a string or collection.
    #[inline]
    pub(super) fn read_len(&mut self) -> Result<usize, DecodeError> {
        usize::try_from(self.read_varint()?).map_err(|_| DecodeError::TooLong)
    }

    #[inline]
    fn align(&mut self) -> Result<(), DecodeError> {
        match self.take((self.position.wrapping_neg() % 8) as u32)? {
            0 => Ok(()),
            _ => Err(DecodeError::Invalid),
        }
    }

    /// Takes `count` bits, which are at most [`WORD_BITS`].
    #[inline(always)]
    fn take(&mut self, count: u32) -> Result<u64, DecodeError> {
        let start = self.position / 8;
        let end = self.position + count as usize;
        let word = match self
            .bytes
            .get(start..start + 8)
            .and_then(<[u8]>::first_chunk)
        {
            Some(word) => u64::from_le_bytes(*word),
            None => load_tail(self.bytes, start, end).ok_or(DecodeError::Truncated)?,
        };
        let value = word >> (self.position % 8) & ((1 << count) - 1);
        self.position = end;
        Ok(value)
    }
}

/// The fewer than 8 bytes from `start` on as a word, if they reach the bit `end`.
#[cold]
#[inline(never)]
fn load_tail(bytes: &[u8], start: usize, end: usize) -> Option<u64> {
    let tail = bytes.get(start..end.div_ceil(8))?;
    Some(
        tail.iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    )
}
