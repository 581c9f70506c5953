//! Values to bits and back: compact, the same on every machine, and safe on any input.
//!
//! ```
//! # extern crate senet_netcode as senet_proto;
//! use senet_proto::codec::{self, Decode, Delta, Encode};
//!
//! #[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
//! struct Player {
//!     #[codec(range = -512.0..=512.0, precision = 0.25)]
//!     position: [f32; 2],
//!     #[codec(range = 0..=100)]
//!     health: u8,
//! }
//!
//! let player = Player { position: [10.25, -3.0], health: 80 };
//! let mut buffer = [0; codec::max_size::<Player>()];
//! let bytes = codec::encode(&player, &mut buffer)?;
//! assert_eq!(bytes.len(), 5);
//! assert_eq!(codec::decode::<Player>(bytes)?, player);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each trait takes a *format* as a type parameter, so that one type can travel in several ways.
//! Options, arrays and collections hand their format on to their items. `docs/codec.md` lists the
//! attributes, the limits and the wire format.

mod collections;
mod compound;
mod error;
#[doc(hidden)]
pub mod field;
#[cfg(feature = "fixed")]
mod fixed_point;
mod format;
mod net;
mod quaternion;
mod reader;
mod scalar;
#[cfg(feature = "serde")]
mod serde_field;
mod shape;
mod sparse;
mod stepped;
mod writer;

pub use error::{DecodeError, EncodeError};
pub use format::{FullWidth, Plain, Quantized, Ranged, Scale, SmallestThree};
pub use reader::Reader;
pub use senet_derive::{Decode, Delta, Encode};
pub use shape::Shape;
pub use writer::Writer;

/// The [`Encode::MAX_BITS`] of a type whose size has no limit.
pub const UNBOUNDED: usize = usize::MAX;

/// How deeply boxes and collections may nest in one value.
pub const MAX_DEPTH: u8 = 64;

/// A value that can be written in the format `F`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be encoded in the format `{F}`",
    note = "derive `Encode` for it, or give the field a `with`, `via` or `serde` attribute",
    note = "`range` fits integers and fixed point; floats need `precision` too"
)]
pub trait Encode<F = Plain> {
    /// The most bits that any value takes, or [`UNBOUNDED`]. Add these up with `saturating_add`.
    const MAX_BITS: usize;

    /// A digest of the layout, by which two programs notice that they disagree about it.
    const SHAPE: Shape = Shape::OPAQUE;

    /// Appends the value.
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError>;

    /// Appends an array's items. Ranged numbers override this, to store several at once.
    #[doc(hidden)]
    #[inline]
    fn encode_array<const N: usize>(
        items: &[Self; N],
        writer: &mut Writer<'_>,
    ) -> Result<(), EncodeError>
    where
        Self: Sized,
    {
        for item in items {
            item.encode(writer)?;
        }
        Ok(())
    }

    /// Appends a list's items. Bytes override this, to be copied at once and borrowed later.
    #[doc(hidden)]
    #[inline]
    fn encode_run(items: &[Self], writer: &mut Writer<'_>) -> Result<(), EncodeError>
    where
        Self: Sized,
    {
        for item in items {
            item.encode(writer)?;
        }
        Ok(())
    }
}

/// A value that can be read in the format `F`, and may borrow from input that lives for `'de`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be decoded from the format `{F}`",
    note = "derive `Decode` for it, or give the field a `with`, `via` or `serde` attribute",
    note = "only `&str` and `&[u8]` can be borrowed from the input"
)]
pub trait Decode<'de, F = Plain>: Sized {
    /// Takes the next value. Must not panic, whatever the input.
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError>;

    /// Reads what [`Encode::encode_array`] wrote.
    #[doc(hidden)]
    #[inline]
    fn decode_array<const N: usize>(reader: &mut Reader<'de>) -> Result<[Self; N], DecodeError> {
        // `array::try_from_fn` is not stable yet.
        let mut items = [const { None }; N];
        for item in &mut items {
            *item = Some(Self::decode(reader)?);
        }
        Ok(items.map(|item| item.expect("the loop filled every item")))
    }

    /// Reads what [`Encode::encode_run`] wrote.
    #[doc(hidden)]
    #[inline]
    fn decode_run(
        count: usize,
        reader: &mut Reader<'de>,
        mut push: impl FnMut(Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        for _ in 0..count {
            push(Self::decode(reader)?)?;
        }
        Ok(())
    }
}

/// A value that borrows nothing from its input.
pub trait DecodeOwned<F = Plain>: for<'de> Decode<'de, F> {}

impl<F, T: for<'de> Decode<'de, F>> DecodeOwned<F> for T {}

/// A value that can be sent as its difference from a baseline that both ends hold.
///
/// Only [`unchanged`](Self::unchanged) is required; a changed value then travels whole.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no deltas in the format `{F}`",
    note = "derive `Delta` for it; a type that borrows from its input cannot have it"
)]
pub trait Delta<F = Plain>: Encode<F> + DecodeOwned<F> {
    /// Whether the receiver would see no difference. Quantised values compare as quantised.
    fn unchanged(&self, baseline: &Self) -> bool;

    /// Appends what turns `baseline` into `self`, given that they differ.
    #[inline]
    fn encode_change(&self, baseline: &Self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let _ = baseline;
        self.encode(writer)
    }

    /// Turns `self`, the baseline, into the new value. An error may leave it partly changed.
    #[inline]
    fn apply_change(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        *self = Self::decode(reader)?;
        Ok(())
    }
}

/// The most bytes that any `T` takes.
///
/// For a type with no limit this does not compile. Give its strings and lists a `max_len`.
pub const fn max_size<T: Encode + ?Sized>() -> usize {
    const {
        assert!(
            T::MAX_BITS != UNBOUNDED,
            "this type has no largest size: it is recursive, or a field needs `max_len`"
        );
        T::MAX_BITS.div_ceil(8)
    }
}

/// Writes `value` at the start of `buffer`, and returns that part. The rest is scratch space.
#[inline]
pub fn encode<'b, T: Encode + ?Sized>(
    value: &T,
    buffer: &'b mut [u8],
) -> Result<&'b [u8], EncodeError> {
    let mut writer = Writer::new(buffer);
    writer.write(value)?;
    Ok(writer.finish())
}

/// Writes `value` to a new vector.
#[cfg(feature = "alloc")]
pub fn encode_to_vec<T: Encode + ?Sized>(value: &T) -> Result<alloc::vec::Vec<u8>, EncodeError> {
    let mut buffer = alloc::vec![0; 256];
    loop {
        match encode(value, &mut buffer).map(<[u8]>::len) {
            Ok(len) => {
                buffer.truncate(len);
                return Ok(buffer);
            }
            Err(EncodeError::Full) if buffer.len() < writer::MAX_BYTES => {
                buffer.resize(buffer.len() * 4, 0);
            }
            Err(error) => return Err(error),
        }
    }
}

/// Reads a value that fills `bytes` exactly.
#[inline]
pub fn decode<'de, T: Decode<'de>>(bytes: &'de [u8]) -> Result<T, DecodeError> {
    let mut reader = Reader::new(bytes);
    let value = reader.read()?;
    reader.finish()?;
    Ok(value)
}

/// Like [`encode`], but writes only how `value` differs from `baseline`.
pub fn encode_delta<'b, T: Delta>(
    value: &T,
    baseline: &T,
    buffer: &'b mut [u8],
) -> Result<&'b [u8], EncodeError> {
    let mut writer = Writer::new(buffer);
    writer.write_delta(value, baseline)?;
    Ok(writer.finish())
}

/// Reads what [`encode_delta`] wrote. `baseline` must be the sender's, or its decoded copy.
pub fn decode_delta<T: Delta + Clone>(baseline: &T, bytes: &[u8]) -> Result<T, DecodeError> {
    let mut reader = Reader::new(bytes);
    let value = reader.read_delta(baseline)?;
    reader.finish()?;
    Ok(value)
}

/// The bits that it takes to write any number up to `largest`.
const fn bits_for(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// The most bits that a number of `width` bits takes as a varint.
const fn varint_bits(width: u32) -> usize {
    if width == 0 {
        8
    } else {
        width.div_ceil(7) as usize * 8
    }
}
