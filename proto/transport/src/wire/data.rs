//! The five commands that carry a program's bytes.

use super::command::{ACK_WANTED, UNSEQUENCED, kind};
use super::cursor::Fields;
use super::{ParseError, Reader, Sequence};

/// Where a fragment belongs in its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fragment {
    /// The first fragment's reliable number, or the message's unreliable number.
    pub start: Sequence,
    /// How many fragments the message has.
    pub count: u32,
    /// Which one this is, from zero.
    pub number: u32,
    /// The length of the whole message.
    pub total: u32,
    /// Where this fragment's bytes start in it.
    pub offset: u32,
}

impl Fragment {
    /// The length of a fragment's command without its payload.
    pub(crate) const OVERHEAD: usize = 24;

    /// Whether a payload of `len` bytes can be this fragment of any message.
    pub fn is_consistent(&self, len: usize) -> bool {
        let Some(room) = self.total.checked_sub(self.offset) else {
            return false;
        };
        self.number < self.count && self.count <= self.total && (1..=room as usize).contains(&len)
    }
}

/// The whole command of a reliable fragment.
pub(crate) struct ReliableFragment<'a> {
    pub(crate) channel: u8,
    pub(crate) sequence: Sequence,
    pub(crate) place: Fragment,
    pub(crate) payload: &'a [u8],
}

impl<'a> ReliableFragment<'a> {
    pub(crate) fn starts_with(first: u8) -> bool {
        first & !UNSEQUENCED == kind::FRAGMENT | ACK_WANTED
    }

    /// The command and the rest, if `bytes` start with one that is consistent.
    pub(crate) fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[first, channel, high, low], fields) = bytes.split_first_chunk()?;
        if !Self::starts_with(first) {
            return None;
        }
        let (sequence, mut reader) = (
            Sequence(u16::from_be_bytes([high, low])),
            Reader::new(fields),
        );
        match Carrier::parse(kind::FRAGMENT, &mut reader) {
            Ok((Carrier::Fragment(place), payload)) if place.is_consistent(payload.len()) => {
                Some((
                    Self {
                        channel,
                        sequence,
                        place,
                        payload,
                    },
                    reader.rest(),
                ))
            }
            _ => None,
        }
    }
}

/// How a payload travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Carrier {
    /// A whole reliable message.
    Reliable,
    /// A whole unreliable message, and its number since the last reliable one.
    Unreliable(Sequence),
    /// A whole unsequenced message, and the group number that exposes duplicates.
    Unsequenced(Sequence),
    /// Part of a reliable message.
    Fragment(Fragment),
    /// Part of an unreliable message.
    UnreliableFragment(Fragment),
}

impl Carrier {
    /// The length of the command without its payload.
    pub(crate) const fn overhead(&self) -> usize {
        match self {
            Self::Reliable => 6,
            Self::Unreliable(_) | Self::Unsequenced(_) => 8,
            Self::Fragment(_) | Self::UnreliableFragment(_) => Fragment::OVERHEAD,
        }
    }

    /// The same for a whole message's command.
    pub(crate) const fn whole_overhead(reliable: bool) -> usize {
        if reliable {
            Self::Reliable
        } else {
            Self::Unreliable(Sequence(0))
        }
        .overhead()
    }

    /// The command's first byte, with the flags that ENet gives it.
    pub(super) const fn first_byte(&self) -> u8 {
        match self {
            Self::Reliable => kind::RELIABLE | ACK_WANTED,
            Self::Unreliable(_) => kind::UNRELIABLE,
            Self::Unsequenced(_) => kind::UNSEQUENCED | UNSEQUENCED,
            Self::Fragment(_) => kind::FRAGMENT | ACK_WANTED,
            Self::UnreliableFragment(_) => kind::UNRELIABLE_FRAGMENT,
        }
    }

    /// Reads what follows the first four bytes of a command of one of the five kinds.
    #[inline]
    pub(super) fn parse<'a>(
        kind: u8,
        reader: &mut Reader<'a>,
    ) -> Result<(Self, &'a [u8]), ParseError> {
        let number = Sequence(if kind == kind::RELIABLE {
            0
        } else {
            reader.u16()?
        });
        let len = reader.u16()?;
        let carrier = match kind {
            kind::RELIABLE => Self::Reliable,
            kind::UNRELIABLE => Self::Unreliable(number),
            kind::UNSEQUENCED => Self::Unsequenced(number),
            _ => {
                let mut words = [0; 4];
                reader.words(&mut words)?;
                let [count, index, total, offset] = words;
                let fragment = Fragment {
                    start: number,
                    count,
                    number: index,
                    total,
                    offset,
                };
                match kind {
                    kind::FRAGMENT => Self::Fragment(fragment),
                    _ => Self::UnreliableFragment(fragment),
                }
            }
        };
        Ok((carrier, reader.bytes(len.into())?))
    }

    /// The start of a command with ENet's usual flags, for a payload of `len` bytes.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) const fn header(
        self,
        channel: u8,
        sequence: Sequence,
        unordered: bool,
        len: u16,
    ) -> DataHeader {
        let first = self.first_byte() | if unordered { UNSEQUENCED } else { 0 };
        DataHeader {
            start: [first, channel],
            sequence,
            carrier: self,
            len,
        }
    }
}

/// All of a data command but its payload.
pub(crate) struct DataHeader {
    pub(super) start: [u8; 2],
    pub(super) sequence: Sequence,
    pub(super) carrier: Carrier,
    pub(super) len: u16,
}

impl DataHeader {
    pub(crate) const fn command_len(&self) -> usize {
        self.carrier.overhead() + self.len as usize
    }

    /// Fills the front of `command`, and returns the rest.
    #[inline]
    pub(crate) fn write<'a>(&self, command: &'a mut [u8]) -> &'a mut [u8] {
        let mut fields = Fields::new(command);
        fields.array(self.start).u16(self.sequence.0);
        match self.carrier {
            Carrier::Reliable => fields.u16(self.len),
            Carrier::Unreliable(number) | Carrier::Unsequenced(number) => {
                fields.u16(number.0).u16(self.len)
            }
            Carrier::Fragment(part) | Carrier::UnreliableFragment(part) => fields
                .u16(part.start.0)
                .u16(self.len)
                .words(&[part.count, part.number, part.total, part.offset]),
        };
        fields.into_rest()
    }
}
