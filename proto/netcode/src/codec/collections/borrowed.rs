//! Slices and strings, and borrowing them from the input.

use crate::codec::{
    Decode, DecodeError, Encode, EncodeError, Plain, Reader, Shape, UNBOUNDED, Writer,
};

impl<F, T: Encode<F>> Encode<F> for [T] {
    const MAX_BITS: usize = UNBOUNDED;
    const SHAPE: Shape = Shape::named("list").with(T::SHAPE);

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(&self.len())?;
        writer.nested(|writer| T::encode_run(self, writer))
    }
}

impl<'de: 'a, 'a> Decode<'de> for &'a [u8] {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        let len = reader.read_len()?;
        reader.read_bytes(len)
    }
}

impl Encode for str {
    const MAX_BITS: usize = UNBOUNDED;
    const SHAPE: Shape = Shape::named("string");

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(&self.len())?;
        writer.write_bytes(self.as_bytes())
    }
}

impl<'de: 'a, 'a> Decode<'de> for &'a str {
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        str::from_utf8(reader.read()?).or(Err(DecodeError::NotUtf8))
    }
}

counted!([F, T: Encode<F>] F, &[T], T::MAX_BITS);
counted!([] Plain, &str, 8);
