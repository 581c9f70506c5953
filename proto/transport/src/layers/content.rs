//! What an envelope holds. Its kind and fields come last, so a datagram is written only once.

use super::HEADER_LEN;
#[cfg(feature = "fec")]
use crate::fec::{Label, Repair};

const DATAGRAM: u8 = 0;
#[cfg(feature = "fec")]
const REPORTING: u8 = 1;
#[cfg(feature = "fec")]
const LABELLED: u8 = 2;
#[cfg(feature = "fec")]
const REPAIR: u8 = 3;
#[cfg(feature = "encryption")]
const TOKEN: u8 = 4;
#[cfg(feature = "encryption")]
const CHALLENGE: u8 = 5;
#[cfg(feature = "encryption")]
const RESPONSE: u8 = 6;

/// senet's datagrams always have a sent time, whose flag is one of the top two bits.
#[inline]
pub(crate) fn is_envelope(bytes: &[u8]) -> bool {
    bytes.len() > HEADER_LEN && bytes[0] < 0x40
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content<'a> {
    Datagram(&'a [u8]),
    /// A datagram, its place in a group if it has one, and the loss that its sender measures.
    #[cfg(feature = "fec")]
    Grouped(&'a [u8], Option<Label>, u8),
    #[cfg(feature = "fec")]
    Repair(Repair<'a>),
    /// A client's request to be admitted. It is empty if the client has no token.
    #[cfg(feature = "encryption")]
    Token(&'a [u8]),
    /// Asks a new address to prove that it receives.
    #[cfg(feature = "encryption")]
    Challenge(&'a [u8; 8]),
    #[cfg(feature = "encryption")]
    Response(&'a [u8; 8]),
}

impl<'a> Content<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&kind, rest) = bytes.split_last()?;
        Some(match kind {
            DATAGRAM => Self::Datagram(rest),
            #[cfg(feature = "fec")]
            REPORTING => rest
                .split_last()
                .map(|(&loss, datagram)| Self::Grouped(datagram, None, loss))?,
            #[cfg(feature = "fec")]
            LABELLED | REPAIR => {
                let (body, &[a, b, c, d, index, repairs, last]) = rest.split_last_chunk()?;
                let label = Label {
                    group: u32::from_be_bytes([a, b, c, d]),
                    index,
                    repairs,
                };
                match kind {
                    LABELLED => Self::Grouped(body, Some(label), last),
                    _ => Self::Repair(Repair {
                        label,
                        datagrams: last,
                        sum: body,
                    }),
                }
            }
            #[cfg(feature = "encryption")]
            TOKEN => Self::Token(rest),
            #[cfg(feature = "encryption")]
            CHALLENGE => Self::Challenge(rest.try_into().ok()?),
            #[cfg(feature = "encryption")]
            RESPONSE => Self::Response(rest.try_into().ok()?),
            _ => return None,
        })
    }

    /// Writes this at the front of `buffer`, which must have room, and returns its length.
    pub(crate) fn emit(&self, buffer: &mut [u8]) -> usize {
        let mut len = 0;
        let mut put = |parts: &[&[u8]]| {
            for part in parts {
                buffer[len..][..part.len()].copy_from_slice(part);
                len += part.len();
            }
        };
        match *self {
            Self::Datagram(datagram) => put(&[datagram, &[DATAGRAM]]),
            #[cfg(feature = "fec")]
            Self::Grouped(datagram, None, loss) => put(&[datagram, &[loss, REPORTING]]),
            #[cfg(feature = "fec")]
            Self::Grouped(
                datagram,
                Some(Label {
                    group,
                    index,
                    repairs,
                }),
                loss,
            ) => {
                put(&[
                    datagram,
                    &group.to_be_bytes(),
                    &[index, repairs, loss, LABELLED],
                ]);
            }
            #[cfg(feature = "fec")]
            Self::Repair(Repair {
                label:
                    Label {
                        group,
                        index,
                        repairs,
                    },
                datagrams,
                sum,
            }) => {
                put(&[
                    sum,
                    &group.to_be_bytes(),
                    &[index, repairs, datagrams, REPAIR],
                ]);
            }
            #[cfg(feature = "encryption")]
            Self::Token(token) => put(&[token, &[TOKEN]]),
            #[cfg(feature = "encryption")]
            Self::Challenge(number) => put(&[number, &[CHALLENGE]]),
            #[cfg(feature = "encryption")]
            Self::Response(number) => put(&[number, &[RESPONSE]]),
        }
        len
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn whatever_is_read_is_written_back_the_same(
            mut bytes in proptest::collection::vec(any::<u8>(), 0..12),
            kind in 0..8u8,
        ) {
            bytes.push(kind);
            if let Some(content) = Content::parse(&bytes) {
                let mut buffer = [0; 16];
                let len = content.emit(&mut buffer);
                prop_assert_eq!(&buffer[..len], &bytes[..]);
            }
        }
    }
}
