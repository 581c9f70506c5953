//! Error correction and encryption put whole datagrams in an *envelope*: two bytes of header, the
//! content, and with encryption a seal. The content's kind and fields come last, so a datagram is
//! written only once.

/// The receiver's slot and session, as in any datagram.
pub(crate) const HEADER_LEN: usize = 2;
/// What a seal adds: a number and a tag.
pub(crate) const SEAL_LEN: usize = 4 + 16;
/// How much longer a repair is than its longest datagram: a length, a label and a count.
const REPAIR_LEN: usize = 2 + 6 + 1;
/// How much of that a datagram outside any group leaves unused.
pub(crate) const UNGROUPED_SLACK: usize = REPAIR_LEN - 1;

/// How much shorter than the MTU a datagram must be, so that it and its repairs fit envelopes.
pub(crate) fn overhead(sealed: bool, repaired: bool) -> usize {
    usize::from(sealed || repaired) * (HEADER_LEN + 1)
        + usize::from(sealed) * SEAL_LEN
        + usize::from(repaired) * REPAIR_LEN
}

/// Which sums a datagram or repair belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    /// How many datagrams the sender labelled before this group.
    pub(crate) group: u32,
    /// The place among the group's datagrams, or among its repairs.
    pub(crate) index: u8,
    /// How many sums are kept of the group.
    pub(crate) repairs: u8,
}

/// One weighted sum of a group's datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Repair<'a> {
    pub(crate) label: Label,
    /// How many datagrams the group came to hold.
    pub(crate) datagrams: u8,
    pub(crate) sum: &'a [u8],
}

const DATAGRAM: u8 = 0;
const REPORTING: u8 = 1;
const LABELLED: u8 = 2;
const REPAIR: u8 = 3;
const TOKEN: u8 = 4;
const CHALLENGE: u8 = 5;
const RESPONSE: u8 = 6;

/// senet's datagrams always have a sent time, whose flag is one of the top two bits.
pub(crate) fn is_envelope(bytes: &[u8]) -> bool {
    bytes.len() > HEADER_LEN && bytes[0] < 0x40
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content<'a> {
    Datagram(&'a [u8]),
    /// A datagram, its place in a group if it has one, and the loss that its sender measures.
    Grouped(&'a [u8], Option<Label>, u8),
    Repair(Repair<'a>),
    /// A client's request to be admitted. It is empty if the client has no token.
    Token(&'a [u8]),
    /// Asks a new address to prove that it receives.
    Challenge(&'a [u8; 8]),
    Response(&'a [u8; 8]),
}

impl<'a> Content<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&kind, rest) = bytes.split_last()?;
        Some(match kind {
            DATAGRAM => Self::Datagram(rest),
            REPORTING => rest
                .split_last()
                .map(|(&loss, datagram)| Self::Grouped(datagram, None, loss))?,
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
            TOKEN => Self::Token(rest),
            CHALLENGE => Self::Challenge(rest.try_into().ok()?),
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
            Self::Grouped(datagram, None, loss) => put(&[datagram, &[loss, REPORTING]]),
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
            Self::Token(token) => put(&[token, &[TOKEN]]),
            Self::Challenge(number) => put(&[number, &[CHALLENGE]]),
            Self::Response(number) => put(&[number, &[RESPONSE]]),
        }
        len
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_kind_of_content_has_its_golden_bytes() {
        let label = Label {
            group: 0x0102_0304,
            index: 5,
            repairs: 6,
        };
        let repair = Repair {
            label,
            datagrams: 7,
            sum: b"hi",
        };
        let golden: [(Content<'_>, &[u8]); 7] = [
            (Content::Datagram(b"hi"), b"hi\x00"),
            (Content::Grouped(b"hi", None, 9), b"hi\x09\x01"),
            (
                Content::Grouped(b"hi", Some(label), 9),
                b"hi\x01\x02\x03\x04\x05\x06\x09\x02",
            ),
            (
                Content::Repair(repair),
                b"hi\x01\x02\x03\x04\x05\x06\x07\x03",
            ),
            (Content::Token(b"hi"), b"hi\x04"),
            (Content::Challenge(b"12345678"), b"12345678\x05"),
            (Content::Response(b"12345678"), b"12345678\x06"),
        ];
        for (content, bytes) in golden {
            let mut buffer = [0; 16];
            let len = content.emit(&mut buffer);
            assert_eq!(&buffer[..len], bytes);
            assert_eq!(Content::parse(bytes), Some(content));
        }
    }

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
