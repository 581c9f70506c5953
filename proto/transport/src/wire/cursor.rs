//! Big-endian reading and writing within bounds.

/// Why bytes could not be read as ENet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ParseError {
    /// The bytes ended inside a header or command.
    #[error("the datagram ends inside a header or command")]
    Truncated,
    /// A command has a kind that nobody has defined. Kind 0 is also what padding looks like.
    #[error("unknown command kind {0}")]
    UnknownKind(u8),
}

/// What was to be written does not fit. Nothing of it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("the buffer is full")]
pub struct BufferFull;

#[derive(Clone, Debug)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], ParseError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(ParseError::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], ParseError> {
        let (bytes, rest) = self
            .rest
            .split_at_checked(len)
            .ok_or(ParseError::Truncated)?;
        self.rest = rest;
        Ok(bytes)
    }

    pub(crate) fn u8(&mut self) -> Result<u8, ParseError> {
        self.array().map(u8::from_be_bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, ParseError> {
        self.array().map(u16::from_be_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32, ParseError> {
        self.array().map(u32::from_be_bytes)
    }

    /// Fills `words` with 32-bit fields.
    pub(crate) fn words(&mut self, words: &mut [u32]) -> Result<(), ParseError> {
        let (fields, _) = self.bytes(size_of_val(words))?.as_chunks();
        for (word, field) in words.iter_mut().zip(fields) {
            *word = u32::from_be_bytes(*field);
        }
        Ok(())
    }
}

/// Fills a buffer with headers and commands, front to back.
#[derive(Debug)]
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Writer<'a> {
    /// Starts at the front of `buffer`.
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// The bytes written so far.
    pub fn written(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// How many bytes have been written.
    pub fn position(&self) -> usize {
        self.len
    }

    /// How many more bytes fit.
    pub(crate) fn room(&self) -> usize {
        self.buffer.len() - self.len
    }

    /// Takes the next `len` bytes for the caller to fill.
    #[inline]
    pub(crate) fn claim(&mut self, len: usize) -> Result<&mut [u8], BufferFull> {
        let end = self.len.checked_add(len).ok_or(BufferFull)?;
        let claimed = self.buffer.get_mut(self.len..end).ok_or(BufferFull)?;
        self.len = end;
        Ok(claimed)
    }

    /// Takes the next `len` bytes, to be filled field by field.
    pub(crate) fn fields(&mut self, len: usize) -> Result<Fields<'_>, BufferFull> {
        self.claim(len).map(Fields::new)
    }
}

/// Room that was claimed for exactly the fields that are then put into it.
pub(crate) struct Fields<'a> {
    rest: &'a mut [u8],
}

impl<'a> Fields<'a> {
    pub(crate) fn new(rest: &'a mut [u8]) -> Self {
        Self { rest }
    }

    pub(crate) fn array<const N: usize>(&mut self, bytes: [u8; N]) -> &mut Self {
        let claimed = core::mem::take(&mut self.rest).split_first_chunk_mut();
        debug_assert!(claimed.is_some(), "a field lies beyond the claimed room");
        if let Some((field, rest)) = claimed {
            *field = bytes;
            self.rest = rest;
        }
        self
    }

    pub(crate) fn u16(&mut self, value: u16) -> &mut Self {
        self.array(value.to_be_bytes())
    }

    pub(crate) fn words(&mut self, words: &[u32]) -> &mut Self {
        for word in words {
            self.array(word.to_be_bytes());
        }
        self
    }

    /// What is left, for a payload.
    pub(crate) fn into_rest(self) -> &'a mut [u8] {
        self.rest
    }
}
