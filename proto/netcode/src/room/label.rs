//! Short values that members show to one another.

use core::fmt;
use core::ops::Deref;
use core::str::FromStr;

use super::TooLong;
use crate::codec::{Decode, DecodeError, Encode, EncodeError, Reader, Writer};

const PROFILE_LEN: usize = 32;
const LABEL_LEN: usize = 48;

/// Up to `N` bytes, held in place. Unlike a `heapless::Vec` it is `Copy`, so events can be too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Short<const N: usize> {
    len: u8,
    bytes: [u8; N],
}

impl<const N: usize> Short<N> {
    const EMPTY: Self = Self {
        len: 0,
        bytes: [0; N],
    };

    fn new(bytes: &[u8]) -> Result<Self, TooLong> {
        let mut short = Self::EMPTY;
        let room = short
            .bytes
            .get_mut(..bytes.len())
            .ok_or(TooLong { limit: N })?;
        room.copy_from_slice(bytes);
        short.len = bytes.len() as u8;
        Ok(short)
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// What everyone in a room learns of a member when it joins, such as a name or a team.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Profile(Short<PROFILE_LEN>);

impl Profile {
    /// The most bytes in a profile.
    pub const MAX_LEN: usize = PROFILE_LEN;

    /// The profile with no bytes.
    pub const EMPTY: Self = Self(Short::EMPTY);

    /// A profile of these bytes.
    pub fn new(bytes: &[u8]) -> Result<Self, TooLong> {
        Short::new(bytes).map(Self)
    }
}

impl Deref for Profile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.escape_ascii())
    }
}

/// A room's name, or the reason for a refusal. It has no control characters, so one that came from
/// a peer is safe to print.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode)]
pub struct Label(Short<LABEL_LEN>);

/// Why some text is no [`Label`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LabelError {
    /// It is longer than [`Label::MAX_LEN`].
    #[error(transparent)]
    TooLong(#[from] TooLong),
    /// It has a control character, or one that changes the direction of the text after it.
    #[error("has a control character")]
    ControlCharacter,
}

impl Label {
    /// The most bytes of UTF-8 in a label.
    pub const MAX_LEN: usize = LABEL_LEN;

    /// The label with no text.
    pub const EMPTY: Self = Self(Short::EMPTY);

    /// A label of this text.
    pub fn new(text: &str) -> Result<Self, LabelError> {
        let redirects = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if text.chars().any(|c| c.is_control() || redirects(c)) {
            return Err(LabelError::ControlCharacter);
        }
        Ok(Self(Short::new(text.as_bytes())?))
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.0.as_bytes()).expect("a label is made from a whole str")
    }
}

impl FromStr for Label {
    type Err = LabelError;

    fn from_str(text: &str) -> Result<Self, LabelError> {
        Self::new(text)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl<const N: usize> Encode for Short<N> {
    /// The length, up to 7 bits of padding, and the bytes.
    const MAX_BITS: usize = 8 + 7 + 8 * N;

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(self.as_bytes())
    }
}

impl<const N: usize> Decode<'_> for Short<N> {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::new(reader.read()?).or(Err(DecodeError::TooLong))
    }
}

impl Decode<'_> for Label {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::new(reader.read()?).or(Err(DecodeError::Invalid))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Profile {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=[u8]:a}", self.0.as_bytes());
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Label {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.as_str().format(f);
    }
}
