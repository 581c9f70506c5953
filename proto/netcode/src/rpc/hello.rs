//! The list of methods that each end sends when it connects, and how two lists differ.

use core::fmt;

use super::frame::Key;
use super::method::MAX_NAME;
use super::service::{find, methods};
use super::{Interface, MAX_METHODS};
use crate::codec::{DecodeError, EncodeError, Reader, Writer};

/// One way in which two ends' lists differ, with the method's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Difference<'a> {
    /// The peer does not list this method.
    #[error("the peer lacks {0}")]
    OnlyHere(&'static str),
    /// This end does not list this method. The name is the peer's text: escape it to print it.
    #[error("only the peer has {}", .0.escape_debug())]
    OnlyThere(&'a str),
    /// The peer has this method's id with other arguments, reply, delivery, channel, callers or name.
    #[error("the peer declares {0} differently")]
    Changed(&'static str),
}

/// How many differences a [`Mismatch`] names.
const NAMED: usize = 4;

/// How a peer's list of methods differs from this end's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Mismatch<'a> {
    first: [Option<Difference<'a>>; NAMED],
    count: usize,
}

impl<'a> Mismatch<'a> {
    /// The first four differences.
    pub fn differences(&self) -> impl Iterator<Item = Difference<'a>> + use<'a> {
        self.first.into_iter().flatten()
    }

    /// How many differences there are in all.
    pub fn count(&self) -> usize {
        self.count
    }

    fn add(&mut self, difference: Difference<'a>) {
        if let Some(slot) = self.first.get_mut(self.count) {
            *slot = Some(difference);
        }
        self.count += 1;
    }
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "the interfaces differ: ";
        for difference in self.differences() {
            write!(formatter, "{separator}{difference}")?;
            separator = "; ";
        }
        match self.count.saturating_sub(NAMED) {
            0 => Ok(()),
            more => write!(formatter, "; and {more} more"),
        }
    }
}

impl core::error::Error for Mismatch<'_> {}

/// The length of a whole hello, header included.
pub(super) fn len(interface: &dyn Interface) -> usize {
    let entry = |name: &str| 6 + 1 + name.len();
    3 + methods(interface)
        .map(|method| entry(method.name()))
        .sum::<usize>()
}

pub(super) fn write(interface: &dyn Interface, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
    writer.write_bits(interface.method_count() as u64, 16)?;
    methods(interface).try_for_each(|method| {
        Key::of(method).write(writer)?;
        writer.write_bits(method.name().len() as u64, 8)?;
        writer.write_bytes(method.name().as_bytes())
    })
}

/// Reads a peer's list, and says how it differs from `interface`, if it does.
pub(super) fn compare<'a>(
    interface: &dyn Interface,
    mut reader: Reader<'a>,
) -> Result<Option<Mismatch<'a>>, DecodeError> {
    let count = reader.read_bits(16)? as usize;
    if count > MAX_METHODS {
        return Err(DecodeError::TooLong);
    }
    let mut mismatch = Mismatch::default();
    let mut listed = [0u32; MAX_METHODS / 32];
    for _ in 0..count {
        let (key, name) = read_entry(&mut reader)?;
        let Some((index, method)) = find(interface, key.id) else {
            mismatch.add(Difference::OnlyThere(name));
            continue;
        };
        listed[index / 32] |= 1 << (index % 32);
        if key != Key::of(method) || name != method.name() {
            mismatch.add(Difference::Changed(method.name()));
        }
    }
    reader.finish()?;

    for (index, method) in methods(interface).enumerate() {
        if listed[index / 32] & 1 << (index % 32) == 0 {
            mismatch.add(Difference::OnlyHere(method.name()));
        }
    }
    Ok((mismatch.count > 0).then_some(mismatch))
}

fn read_entry<'a>(reader: &mut Reader<'a>) -> Result<(Key, &'a str), DecodeError> {
    let key = Key::read(reader)?;
    let name = match reader.read_bits(8)? as usize {
        0 => return Err(DecodeError::Invalid),
        len @ ..=MAX_NAME => reader.read_bytes(len)?,
        _ => return Err(DecodeError::TooLong),
    };
    Ok((key, str::from_utf8(name).or(Err(DecodeError::NotUtf8))?))
}
