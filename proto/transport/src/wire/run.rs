//! Runs: whole messages of one channel and delivery, back to back, with consecutive numbers.
//!
//! A burst of small messages travels as a run, and can be stored as one without taking it apart.

use super::{Carrier, Sequence};

const RELIABLE: u8 = Carrier::Reliable.first_byte();
const UNRELIABLE: u8 = Carrier::Unreliable(Sequence(0)).first_byte();

/// The header of a reliable command.
#[inline]
pub(crate) const fn reliable_header(channel: u8, sequence: Sequence, len: u16) -> [u8; 6] {
    let ([a, b], [c, d]) = (sequence.0.to_be_bytes(), len.to_be_bytes());
    [RELIABLE, channel, a, b, c, d]
}

/// The header of an unreliable command.
#[inline]
pub(crate) const fn unreliable_header(
    channel: u8,
    sequence: Sequence,
    number: Sequence,
    len: u16,
) -> [u8; 8] {
    let start = (UNRELIABLE as u64) << 8 | channel as u64;
    (start << 48 | (sequence.0 as u64) << 32 | (number.0 as u64) << 16 | len as u64).to_be_bytes()
}

/// The payload length in either header, given any bytes that end with it.
#[inline]
pub(crate) fn len_ending(bytes: &[u8]) -> u16 {
    bytes.last_chunk().copied().map_or(0, u16::from_be_bytes)
}

/// Renumbers `followers`, which count up, to follow a command with `carrier` and `sequence`.
pub(crate) fn renumber(carrier: Carrier, sequence: Sequence, followers: &mut [u8]) {
    match carrier {
        Carrier::Unreliable(number) => renumber_each::<8>(sequence, number, followers),
        _ => renumber_each::<6>(sequence, sequence, followers),
    }
}

/// The number that counts up is the last before the length.
#[inline]
fn renumber_each<const N: usize>(sequence: Sequence, mut counter: Sequence, mut rest: &mut [u8]) {
    while let Some((header, after)) = rest.split_first_chunk_mut::<N>() {
        let before = *header;
        header[2..4].copy_from_slice(&sequence.0.to_be_bytes());
        header[N - 4..N - 2].copy_from_slice(&counter.advance().0.to_be_bytes());
        // When one was right already, so are the rest.
        match after.get_mut(len_ending(header).into()..) {
            Some(next) if *header != before => rest = next,
            _ => return,
        }
    }
}

/// The commands at the front of some bytes that continue a run.
#[derive(Clone, Copy)]
pub(crate) struct Followers<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) count: u8,
}

impl<'a> Followers<'a> {
    /// Finds up to `most` that follow the command with `carrier`, `channel` and `sequence`.
    #[inline]
    pub(crate) fn find(
        carrier: Carrier,
        channel: u8,
        sequence: Sequence,
        most: u8,
        rest: &'a [u8],
    ) -> Self {
        let [high, low] = sequence.0.to_be_bytes();
        match carrier {
            Carrier::Reliable => Self::scan::<6>(&[RELIABLE, channel], sequence, most, rest),
            Carrier::Unreliable(number) => {
                let before_wrap = u8::try_from(u16::MAX - number.0).unwrap_or(u8::MAX);
                Self::scan::<8>(
                    &[UNRELIABLE, channel, high, low],
                    number,
                    most.min(before_wrap),
                    rest,
                )
            }
            _ => Self {
                bytes: &[],
                count: 0,
            },
        }
    }

    #[inline(always)]
    fn scan<const N: usize>(start: &[u8], mut counter: Sequence, most: u8, all: &'a [u8]) -> Self {
        let (mut rest, mut count) = (all, 0);
        while count < most
            && let Some((header, after)) = rest.split_first_chunk::<N>()
            && header[..N - 4] == *start
            && header[N - 4..N - 2] == counter.advance().0.to_be_bytes()
            && let Some(after) = after.get(len_ending(header).into()..)
        {
            (rest, count) = (after, count + 1);
        }
        Self {
            bytes: &all[..all.len() - rest.len()],
            count,
        }
    }
}
