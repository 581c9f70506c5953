//! Appending bits to a buffer.

use super::{Delta, Encode, EncodeError, MAX_DEPTH, Plain};

/// The most bits that fit one 64-bit access at any offset within a byte.
pub(super) const WORD_BITS: u32 = 56;

/// The longest stream, so that a position in bits never overflows.
pub(super) const MAX_BYTES: usize = usize::MAX / 16;

/// A stream of bits into a borrowed buffer, least significant bit first.
///
/// It stores whole words, so up to 8 bytes beyond what was written may be zeroed. After an error
/// the stream may end in part of a value: [`rewind`](Self::rewind) it or drop it.
#[derive(Debug)]
pub struct Writer<'b> {
    buffer: &'b mut [u8],
    position: usize,
    /// The bits of the unfinished byte. Reading them back would wait on the last store.
    partial: u64,
    depth: u8,
}

impl<'b> Writer<'b> {
    /// A stream that starts at the beginning of `buffer`.
    #[inline]
    pub fn new(buffer: &'b mut [u8]) -> Self {
        let len = buffer.len().min(MAX_BYTES);
        Self {
            buffer: &mut buffer[..len],
            position: 0,
            partial: 0,
            depth: 0,
        }
    }

    /// Appends `value` in its own format.
    #[inline]
    pub fn write<T: Encode + ?Sized>(&mut self, value: &T) -> Result<(), EncodeError> {
        value.encode(self)
    }

    /// Appends `value` in the format `F`.
    #[inline]
    pub fn write_as<F, T: Encode<F> + ?Sized>(&mut self, value: &T) -> Result<(), EncodeError> {
        value.encode(self)
    }

    /// Appends how `value` differs from `baseline`: one bit if it does not.
    #[inline]
    pub fn write_delta<T: Delta>(&mut self, value: &T, baseline: &T) -> Result<(), EncodeError> {
        self.write_delta_as::<Plain, T>(value, baseline)
    }

    /// Like [`write_delta`](Self::write_delta), in the format `F`.
    #[inline]
    pub(super) fn write_delta_as<F, T: Delta<F>>(
        &mut self,
        value: &T,
        baseline: &T,
    ) -> Result<(), EncodeError> {
        if value.unchanged(baseline) {
            return self.write_bool(false);
        }
        self.write_bool(true)?;
        value.encode_change(baseline, self)
    }

    /// Appends one bit.
    #[inline]
    pub fn write_bool(&mut self, value: bool) -> Result<(), EncodeError> {
        self.put(value.into(), 1)
    }

    /// Appends `value` in `count` bits, at most 64. A value that needs more is an error.
    #[inline]
    pub fn write_bits(&mut self, value: u64, count: u32) -> Result<(), EncodeError> {
        if count > u64::BITS || value.unbounded_shr(count) != 0 {
            return Err(EncodeError::OutOfRange);
        }
        if count <= WORD_BITS {
            return self.put(value, count);
        }
        self.put(value & 0xffff_ffff, 32)?;
        self.put(value >> 32, count - 32)
    }

    /// Appends `value` in 8 bits for each 7 that it needs.
    #[inline]
    pub fn write_varint(&mut self, mut value: u64) -> Result<(), EncodeError> {
        while value >= 0x80 {
            self.put(value & 0x7f | 0x80, 8)?;
            value >>= 7;
        }
        self.put(value, 8)
    }

    /// Pads to a whole byte and appends `bytes`, without their length. Empty bytes add no padding.
    #[inline]
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        if !bytes.is_empty() {
            self.claim_bytes(bytes.len())?.copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Runs `write` one level deeper. A type that can contain itself writes its insides in this.
    #[inline]
    pub fn nested(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        if self.depth == MAX_DEPTH {
            return Err(EncodeError::TooDeep);
        }
        self.depth += 1;
        let result = write(self);
        self.depth -= 1;
        result
    }

    /// The bits written so far.
    #[inline]
    pub fn bit_len(&self) -> usize {
        self.position
    }

    /// The bits that still fit.
    #[inline]
    pub fn remaining_bits(&self) -> usize {
        self.buffer.len() * 8 - self.position
    }

    /// Takes back everything after the first `bit_len` bits, such as a value that did not fit.
    pub fn rewind(&mut self, bit_len: usize) {
        self.position = self.position.min(bit_len);
        self.partial = 0;
        if let Some(byte) = self.buffer.get_mut(self.position / 8) {
            *byte &= (1 << (self.position % 8)) - 1;
            self.partial = (*byte).into();
        }
    }

    /// The bytes written, the last one padded with zeros.
    #[inline]
    pub fn finish(self) -> &'b [u8] {
        &self.buffer[..self.position.div_ceil(8)]
    }

    /// Pads to a whole byte, and hands out the next `len` to be filled.
    #[inline]
    pub(super) fn claim_bytes(&mut self, len: usize) -> Result<&mut [u8], EncodeError> {
        let start = self.position.div_ceil(8);
        let claimed = self.buffer[start..]
            .get_mut(..len)
            .ok_or(EncodeError::Full)?;
        self.position = (start + len) * 8;
        self.partial = 0;
        Ok(claimed)
    }

    /// Appends `value`, which fits `count` bits, which are at most [`WORD_BITS`].
    #[inline(always)]
    fn put(&mut self, value: u64, count: u32) -> Result<(), EncodeError> {
        let start = self.position / 8;
        let offset = (self.position % 8) as u32;
        let word = self.partial | value << offset;
        let filled = offset + count;
        match self.buffer.get_mut(start..start + 8) {
            Some(room) => room.copy_from_slice(&word.to_le_bytes()),
            None => store_tail(self.buffer, start, word, filled)?,
        }
        self.partial = word >> (filled & !7);
        self.position += count as usize;
        Ok(())
    }
}

/// Stores the low `bits` of `word` at `start`, where fewer than 8 bytes are left.
#[cold]
#[inline(never)]
fn store_tail(buffer: &mut [u8], start: usize, word: u64, bits: u32) -> Result<(), EncodeError> {
    let end = start + bits.div_ceil(8) as usize;
    let room = buffer.get_mut(start..end).ok_or(EncodeError::Full)?;
    for (slot, byte) in room.iter_mut().zip(word.to_le_bytes()) {
        *slot = byte;
    }
    Ok(())
}
