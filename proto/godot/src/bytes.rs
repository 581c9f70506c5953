//! Little-endian cursors, which every parser and encoder here is built on.

/// Why bytes could not be read as Godot's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DecodeError {
    /// The input ends too early.
    #[error("the input ends too early")]
    Truncated,
    /// This version of Godot has no type of that number.
    #[error("no Variant type has the number {0}")]
    UnknownType(u32),
    /// A whole object was sent. It can carry a script, so only object ids are read.
    #[error("full objects are refused")]
    FullObject,
    /// Containers nest deeper than [`Variant::MAX_DEPTH`](super::Variant::MAX_DEPTH).
    #[error("containers are nested too deeply")]
    TooDeep,
    /// There are more than [`Variant::MAX_ELEMENTS`](super::Variant::MAX_ELEMENTS) elements.
    #[error("the value has too many elements")]
    TooManyElements,
    /// Text is not UTF-8.
    #[error("text is not UTF-8")]
    NotUtf8,
    /// The named field holds what Godot never puts there.
    #[error("invalid {0}")]
    Invalid(&'static str),
}

/// Why a value could not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EncodeError {
    /// The result is longer than the buffer or the limit.
    #[error("{needed} bytes do not fit")]
    TooLarge {
        /// The length of the result.
        needed: usize,
    },
    /// The type came with Godot 4.
    #[error("Godot 3 has no {0:?}")]
    NotInGodot3(super::Type),
    /// Text holds a NUL, where Godot would cut it short.
    #[error("text holds a NUL")]
    Nul,
    /// Containers nest deeper than [`Variant::MAX_DEPTH`](super::Variant::MAX_DEPTH).
    #[error("containers are nested too deeply")]
    TooDeep,
    /// A call has more than 255 arguments.
    #[error("a call takes at most 255 arguments")]
    TooManyArguments,
}

/// A number, or an array of them, whose bytes are simply its parts in order.
pub trait FixedSize: Copy {
    const SIZE: usize;
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;
    fn write(self, writer: &mut Writer<'_>);

    /// Reads what a double-precision build of Godot wrote in this type's place.
    fn read_wide(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::read(reader)
    }
}

macro_rules! fixed_size_numbers {
    ($($number:ty $({ $extra:item })?),*) => {$(
        impl FixedSize for $number {
            const SIZE: usize = size_of::<Self>();

            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                let (bytes, rest) = reader.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
                reader.0 = rest;
                Ok(Self::from_le_bytes(*bytes))
            }

            fn write(self, writer: &mut Writer<'_>) {
                writer.bytes(&self.to_le_bytes());
            }

            $($extra)?
        }
    )*};
}

fixed_size_numbers!(u8, u16, u32, u64, i8, i16, i32, i64, f64, f32 {
    fn read_wide(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        f64::read(reader).map(|wide| wide as f32)
    }
});

impl<T: FixedSize + Default, const N: usize> FixedSize for [T; N] {
    const SIZE: usize = N * T::SIZE;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        array_from(|| T::read(reader))
    }

    fn read_wide(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        array_from(|| T::read_wide(reader))
    }

    fn write(self, writer: &mut Writer<'_>) {
        self.into_iter().for_each(|part| part.write(writer));
    }
}

fn array_from<T: Copy + Default, const N: usize>(
    mut next: impl FnMut() -> Result<T, DecodeError>,
) -> Result<[T; N], DecodeError> {
    let mut parts = [T::default(); N];
    for part in &mut parts {
        *part = next()?;
    }
    Ok(parts)
}

/// The bytes that are still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn get<T: FixedSize>(&mut self) -> Result<T, DecodeError> {
        T::read(self)
    }

    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.0.split_off(..len).ok_or(DecodeError::Truncated)
    }

    /// A 32-bit length or count.
    pub fn count(&mut self) -> Result<usize, DecodeError> {
        usize::try_from(self.get::<u32>()?).map_err(|_| DecodeError::Truncated)
    }

    /// Bytes behind their length.
    pub fn sized(&mut self) -> Result<&'a [u8], DecodeError> {
        let len = self.count()?;
        self.bytes(len)
    }

    /// Bytes behind their length, and the padding after them, which Godot 3 leaves uninitialised.
    pub fn padded(&mut self) -> Result<&'a [u8], DecodeError> {
        let bytes = self.sized()?;
        self.bytes(padding(bytes.len()))?;
        Ok(bytes)
    }

    /// Text as it stands in a Variant.
    pub fn text(&mut self) -> Result<&'a str, DecodeError> {
        until_nul(self.padded()?)
    }

    /// Text that ends in a NUL.
    pub fn terminated(&mut self) -> Result<&'a str, DecodeError> {
        let text = until_nul(self.0)?;
        self.bytes(text.len() + 1)?;
        Ok(text)
    }
}

/// The text in `bytes`, cut at the first NUL as Godot cuts it.
pub fn until_nul(bytes: &[u8]) -> Result<&str, DecodeError> {
    let end = bytes.iter().position(|&byte| byte == 0);
    str::from_utf8(&bytes[..end.unwrap_or(bytes.len())]).map_err(|_| DecodeError::NotUtf8)
}

fn padding(len: usize) -> usize {
    len.wrapping_neg() % 4
}

/// Writes what fits and counts the rest, so that one pass either succeeds or learns the size.
#[derive(Debug)]
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Writer<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    pub fn position(&self) -> usize {
        self.len
    }

    /// The length written, if all of it fitted. Godot's lengths are signed 32-bit numbers.
    pub fn finish(self) -> Result<usize, EncodeError> {
        if self.len > self.buffer.len() || i32::try_from(self.len).is_err() {
            return Err(EncodeError::TooLarge { needed: self.len });
        }
        Ok(self.len)
    }

    pub fn put(&mut self, value: impl FixedSize) {
        value.write(self);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let end = self.len.saturating_add(bytes.len());
        if let Some(room) = self.buffer.get_mut(self.len..end) {
            room.copy_from_slice(bytes);
        }
        self.len = end;
    }

    /// A 32-bit length or count. One that overflows makes [`Self::finish`] fail.
    pub fn count(&mut self, count: usize) {
        self.put(count as u32);
    }

    /// Replaces the 32 bits written at `position`.
    pub fn patch(&mut self, position: usize, value: u32) {
        if let Some(field) = self.buffer.get_mut(position..) {
            Writer::new(field).put(value);
        }
    }

    pub fn padded(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.bytes(bytes);
        self.pad(bytes.len());
    }

    /// The zeros that follow `len` bytes.
    pub fn pad(&mut self, len: usize) {
        self.bytes(&[0; 3][..padding(len)]);
    }

    pub fn text(&mut self, text: &str) -> Result<(), EncodeError> {
        self.padded(without_nul(text)?);
        Ok(())
    }

    pub fn terminated(&mut self, text: &str) -> Result<(), EncodeError> {
        self.bytes(without_nul(text)?);
        self.put(0u8);
        Ok(())
    }
}

fn without_nul(text: &str) -> Result<&[u8], EncodeError> {
    if text.contains('\0') {
        return Err(EncodeError::Nul);
    }
    Ok(text.as_bytes())
}

/// What `write` writes, in a vector of just that size.
#[cfg(feature = "alloc")]
pub fn to_vec(
    write: impl Fn(&mut Writer<'_>) -> Result<(), EncodeError>,
) -> Result<alloc::vec::Vec<u8>, EncodeError> {
    let mut counter = Writer::new(&mut []);
    write(&mut counter)?;
    let mut bytes = alloc::vec![0; counter.position()];
    let mut writer = Writer::new(&mut bytes);
    write(&mut writer)?;
    writer.finish()?;
    Ok(bytes)
}
