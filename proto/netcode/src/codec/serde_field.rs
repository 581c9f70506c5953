//! Any serde type, as a byte string that holds its postcard encoding.

use postcard::de_flavors::{Flavor, Slice};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::collections::max_bits;
use super::field::{DecodeField, DeltaField, EncodeField, ensure};
use super::{DecodeError, EncodeError, Reader, Shape, Writer};

/// The most stack that deserialising one field may use.
const STACK_LIMIT: usize = 256 << 10;

/// The attribute `serde`, for values of up to `MAX` bytes.
#[derive(Debug)]
pub enum Postcard<const MAX: usize = { 64 << 10 }> {}

impl<T: Serialize, const MAX: usize> EncodeField<T> for Postcard<MAX> {
    const MAX_BITS: usize = max_bits(MAX, 8);
    const SHAPE: Shape = Shape::named("postcard");

    fn encode(value: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let counter = postcard::ser_flavors::Size::default();
        let len: usize =
            postcard::serialize_with_flavor(value, counter).or(Err(EncodeError::Invalid))?;
        ensure(len <= MAX, EncodeError::TooLong)?;
        writer.write(&len)?;
        if len == 0 {
            return Ok(());
        }
        let written = postcard::to_slice(value, writer.claim_bytes(len)?);
        ensure(
            written.is_ok_and(|bytes| bytes.len() == len),
            EncodeError::Invalid,
        )
    }
}

impl<'de, T: Deserialize<'de>, const MAX: usize> DecodeField<'de, T> for Postcard<MAX> {
    fn decode(reader: &mut Reader<'de>) -> Result<T, DecodeError> {
        let bytes: &[u8] = reader.read()?;
        ensure(bytes.len() <= MAX, DecodeError::TooLong)?;
        let input = ShallowInput {
            bytes: Slice::new(bytes),
            stack_start: stack_position(),
        };
        let mut deserializer = postcard::Deserializer::from_flavor(input);
        match T::deserialize(&mut deserializer) {
            Ok(value) if matches!(deserializer.finalize(), Ok([])) => Ok(value),
            Err(TOO_DEEP) => Err(DecodeError::TooDeep),
            _ => Err(DecodeError::Invalid),
        }
    }
}

impl<T: Serialize + DeserializeOwned + PartialEq, const MAX: usize> DeltaField<T>
    for Postcard<MAX>
{
    fn unchanged(value: &T, baseline: &T) -> bool {
        value == baseline
    }

    fn encode_change(value: &T, _: &T, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        Self::encode(value, writer)
    }

    fn apply_change(value: &mut T, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        *value = Self::decode(reader)?;
        Ok(())
    }
}

/// An error that postcard itself never gives while reading.
const TOO_DEEP: postcard::Error = postcard::Error::SerializeBufferFull;

/// Input that runs dry when the stack grows too far.
///
/// Neither serde nor postcard limits recursion, so a few kilobytes aimed at a recursive type would
/// overflow the stack. Each level has to read a byte to know whether to go on, and is stopped there.
struct ShallowInput<'de> {
    bytes: Slice<'de>,
    stack_start: usize,
}

#[inline(never)]
fn stack_position() -> usize {
    let marker = 0u8;
    core::ptr::from_ref(core::hint::black_box(&marker)).addr()
}

impl<'de> Flavor<'de> for ShallowInput<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        ensure(
            stack_position().abs_diff(self.stack_start) <= STACK_LIMIT,
            TOO_DEEP,
        )?;
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.bytes.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.bytes.finalize()
    }
}
