//! The codec, as its users see it.

mod collections;
mod delta;
mod derive;
#[cfg(feature = "fixed")]
mod fixed_point;
mod golden;
mod hostile;
mod numbers;
mod streams;

use std::fmt::Debug;

use senet_fixtures::specimen;
use senet_proto::codec::{self, DecodeOwned, Encode, EncodeError, Plain, Reader, Writer};

/// What the other end makes of `value` in the format `F`, and the bits that it took.
#[track_caller]
fn carried_as<F, T: Encode<F> + DecodeOwned<F>>(value: &T) -> Result<(T, usize), EncodeError> {
    let mut buffer = [0xa5; 4096];
    let mut writer = Writer::new(&mut buffer);
    writer.write_as::<F, T>(value)?;
    let bits = writer.bit_len();
    assert!(bits <= T::MAX_BITS, "{bits} bits exceed MAX_BITS");
    let mut reader = Reader::new(writer.finish());
    let decoded = reader.read_as::<F, T>().unwrap();
    reader.finish().unwrap();
    Ok((decoded, bits))
}

/// Checks that `value` arrives as it is, and returns the bits that it took.
#[track_caller]
fn round_trip<T: Encode + DecodeOwned + Debug + PartialEq>(value: T) -> usize {
    let (decoded, bits) = carried_as::<Plain, T>(&value).unwrap();
    assert_eq!(decoded, value);
    bits
}

#[track_caller]
fn bytes_of<T: Encode + ?Sized>(value: &T) -> Vec<u8> {
    codec::encode_to_vec(value).unwrap()
}
