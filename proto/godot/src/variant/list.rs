//! Sequences that read the same whether they lie in a packet or in the program's memory.

use core::fmt;

use super::{ConvertError, Decoder, FromArguments, Variant};
use crate::bytes::FixedSize;
use crate::{DecodeError, Version};

/// A call's arguments, or the contents of an array or a dictionary.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Source<'a, T>);

#[derive(Clone, Copy)]
enum Source<'a, T> {
    Slice(&'a [T]),
    /// Bytes that a [`Decoder`] has already found to hold `len` elements.
    Encoded {
        bytes: &'a [u8],
        len: usize,
        version: Version,
        layout: Layout,
    },
    #[cfg(feature = "alloc")]
    Owned(Owned<'a>),
}

/// How encoded elements are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Full,
    /// With `f64` for each `f32`.
    Wide,
    /// With Godot 4's short booleans and integers.
    Compact,
    /// All the bytes are one byte array.
    Raw,
}

/// The containers of a [`Value`](super::Value) whose elements must be lent one by one.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug)]
pub enum Owned<'a> {
    Values(&'a [super::Value]),
    Entries(&'a [(super::Value, super::Value)]),
    Strings(&'a [alloc::string::String]),
}

/// What a [`List`] can hold.
pub trait Element<'a>: Copy {
    fn read(decoder: &mut Decoder<'a>, layout: Layout) -> Result<Self, DecodeError>;

    /// Takes the first element off `owned`.
    #[cfg(feature = "alloc")]
    fn lend(_owned: &mut Owned<'a>) -> Option<Self> {
        None
    }
}

impl<'a, T: FixedSize> Element<'a> for T {
    fn read(decoder: &mut Decoder<'a>, layout: Layout) -> Result<Self, DecodeError> {
        match layout {
            Layout::Wide => T::read_wide(&mut decoder.reader),
            _ => T::read(&mut decoder.reader),
        }
    }
}

impl<'a> Element<'a> for &'a str {
    fn read(decoder: &mut Decoder<'a>, _: Layout) -> Result<Self, DecodeError> {
        decoder.reader.text()
    }

    #[cfg(feature = "alloc")]
    fn lend(owned: &mut Owned<'a>) -> Option<Self> {
        let Owned::Strings(strings) = owned else {
            return None;
        };
        Some(strings.split_off_first()?)
    }
}

impl<'a> Element<'a> for Variant<'a> {
    fn read(decoder: &mut Decoder<'a>, layout: Layout) -> Result<Self, DecodeError> {
        match layout {
            Layout::Compact => decoder.compact(),
            Layout::Raw => Ok(Self::Bytes(decoder.reader.rest())),
            Layout::Full | Layout::Wide => decoder.variant(),
        }
    }

    #[cfg(feature = "alloc")]
    fn lend(owned: &mut Owned<'a>) -> Option<Self> {
        let Owned::Values(values) = owned else {
            return None;
        };
        values.split_off_first().map(Self::from)
    }
}

impl<'a> Element<'a> for (Variant<'a>, Variant<'a>) {
    fn read(decoder: &mut Decoder<'a>, _: Layout) -> Result<Self, DecodeError> {
        Ok((decoder.variant()?, decoder.variant()?))
    }

    #[cfg(feature = "alloc")]
    fn lend(owned: &mut Owned<'a>) -> Option<Self> {
        let Owned::Entries(entries) = owned else {
            return None;
        };
        let (key, value) = entries.split_off_first()?;
        Some((key.into(), value.into()))
    }
}

impl<'a, T: Element<'a>> List<'a, T> {
    /// A list of the elements of `slice`.
    pub const fn new(slice: &'a [T]) -> Self {
        Self(Source::Slice(slice))
    }

    pub(super) fn encoded(bytes: &'a [u8], len: usize, version: Version, layout: Layout) -> Self {
        Self(Source::Encoded {
            bytes,
            len,
            version,
            layout,
        })
    }

    #[cfg(feature = "alloc")]
    pub(super) fn owned(owned: Owned<'a>) -> Self {
        Self(Source::Owned(owned))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match self.0 {
            Source::Slice(slice) => slice.len(),
            Source::Encoded { len, .. } => len,
            #[cfg(feature = "alloc")]
            Source::Owned(Owned::Values(values)) => values.len(),
            #[cfg(feature = "alloc")]
            Source::Owned(Owned::Entries(entries)) => entries.len(),
            #[cfg(feature = "alloc")]
            Source::Owned(Owned::Strings(strings)) => strings.len(),
        }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, in order.
    pub fn iter(&self) -> Iter<'a, T> {
        Iter(*self)
    }
}

impl<'a> List<'a, Variant<'a>> {
    /// The elements as a tuple of Rust types, one for each.
    pub fn to<T: FromArguments<'a>>(self) -> Result<T, ConvertError> {
        T::from_arguments(self)
    }

    /// The arguments of a Godot 4 call that carries nothing, or nothing but bytes.
    pub(crate) fn raw(bytes: &'a [u8]) -> Self {
        Self::encoded(
            bytes,
            usize::from(!bytes.is_empty()),
            Version::V4,
            Layout::Raw,
        )
    }
}

impl<'a, T: Element<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Element<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, T: Element<'a>> IntoIterator for List<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        Iter(self)
    }
}

/// The elements of a [`List`].
#[derive(Clone)]
pub struct Iter<'a, T>(List<'a, T>);

impl<'a, T: Element<'a>> Iterator for Iter<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        match &mut self.0.0 {
            Source::Slice(slice) => slice.split_off_first().copied(),
            Source::Encoded {
                bytes,
                len,
                version,
                layout,
            } => {
                *len = len.checked_sub(1)?;
                let mut decoder = Decoder::new(*version, bytes);
                let element = T::read(&mut decoder, *layout).ok()?;
                *bytes = decoder.reader.rest();
                Some(element)
            }
            #[cfg(feature = "alloc")]
            Source::Owned(owned) => T::lend(owned),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl<'a, T: Element<'a>> ExactSizeIterator for Iter<'a, T> {}

impl<'a, T: Element<'a> + fmt::Debug> fmt::Debug for Iter<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
