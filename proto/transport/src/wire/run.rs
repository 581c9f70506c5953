//! Runs: whole messages of one channel and delivery, back to back, with consecutive numbers.
//!
//! A burst of small messages travels as a run, and can be stored as one without taking it apart.

use super::command::UNSEQUENCED;
use super::data::Carrier;
use super::sequence::Sequence;

/// The first bytes of their commands.
pub(crate) const RELIABLE: u8 = Carrier::Reliable.first_byte();
pub(crate) const UNRELIABLE: u8 = Carrier::Unreliable(Sequence(0)).first_byte();

pub(crate) const fn header_len(reliable: bool) -> usize {
    Carrier::whole_overhead(reliable)
}

/// The header of a reliable command that has yet to be numbered.
pub(crate) const fn reliable_header(channel: u8, unordered: bool, len: u16) -> [u8; 6] {
    let [high, low] = len.to_be_bytes();
    [
        RELIABLE | if unordered { UNSEQUENCED } else { 0 },
        channel,
        0,
        0,
        high,
        low,
    ]
}

/// The same for an unreliable or unsequenced one.
pub(crate) const fn unreliable_header(channel: u8, unsequenced: bool, len: u16) -> [u8; 8] {
    let first = if unsequenced {
        Carrier::Unsequenced(Sequence(0)).first_byte()
    } else {
        UNRELIABLE
    };
    ((first as u64) << 56 | (channel as u64) << 48 | len as u64).to_be_bytes()
}

/// Numbers the `count` reliable commands of `run`, counting from `first`.
pub(crate) fn number_reliable(run: &mut [u8], count: u8, first: Sequence) {
    number::<6>(run, count, first, first);
}

/// The same for unreliable ones, which come after the reliable command `follows`.
pub(crate) fn number_unreliable(run: &mut [u8], count: u8, follows: Sequence, first: Sequence) {
    number::<8>(run, count, follows, first);
}

/// The number that counts up is the last before the length.
fn number<const N: usize>(
    mut rest: &mut [u8],
    mut count: u8,
    follows: Sequence,
    mut counter: Sequence,
) {
    while let Some((header, after)) = rest.split_first_chunk_mut::<N>() {
        header[2..4].copy_from_slice(&follows.0.to_be_bytes());
        header[N - 4..N - 2].copy_from_slice(&counter.0.to_be_bytes());
        count -= 1;
        if count == 0 {
            return;
        }
        counter.advance();
        rest = after.get_mut(payload_len(header)..).unwrap_or_default();
    }
}

fn payload_len<const N: usize>(header: &[u8; N]) -> usize {
    u16::from_be_bytes([header[N - 2], header[N - 1]]).into()
}

/// The payload and the rest, if `bytes` start with the reliable message `sequence` of `channel`.
pub(crate) fn split_reliable(
    bytes: &[u8],
    channel: u8,
    sequence: Sequence,
) -> Option<(&[u8], &[u8])> {
    let (header, after) = bytes.split_first_chunk::<6>()?;
    let [high, low] = sequence.0.to_be_bytes();
    (header[..4] == [RELIABLE, channel, high, low])
        .then(|| after.split_at_checked(payload_len(header)))?
}

/// The same for an unreliable one that comes after the reliable command `follows`, with its number.
pub(crate) fn split_unreliable(
    bytes: &[u8],
    channel: u8,
    follows: Sequence,
) -> Option<(Sequence, &[u8], &[u8])> {
    let (header, after) = bytes.split_first_chunk::<8>()?;
    let [high, low] = follows.0.to_be_bytes();
    let (payload, rest) = after.split_at_checked(payload_len(header))?;
    let number = Sequence(u16::from_be_bytes([header[4], header[5]]));
    (header[..4] == [UNRELIABLE, channel, high, low]).then_some((number, payload, rest))
}

/// The commands at the front of some bytes that continue a run: from 1 to 255 of them.
#[derive(Clone, Copy)]
pub(crate) struct Followers<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) count: u8,
}

impl<'a> Followers<'a> {
    /// Those that follow the reliable command `sequence`.
    pub(crate) fn reliable(channel: u8, sequence: Sequence, rest: &'a [u8]) -> Option<Self> {
        Self::scan::<6>(&[RELIABLE, channel], sequence, u8::MAX, rest)
    }

    /// Those that follow the unreliable message `number` after the reliable command `follows`.
    pub(crate) fn unreliable(
        channel: u8,
        follows: Sequence,
        number: Sequence,
        rest: &'a [u8],
    ) -> Option<Self> {
        let [high, low] = follows.0.to_be_bytes();
        let before_wrap = u8::try_from(u16::MAX - number.0).unwrap_or(u8::MAX);
        Self::scan::<8>(&[UNRELIABLE, channel, high, low], number, before_wrap, rest)
    }

    fn scan<const N: usize>(
        start: &[u8],
        mut counter: Sequence,
        most: u8,
        all: &'a [u8],
    ) -> Option<Self> {
        let (mut rest, mut count) = (all, 0);
        while count < most
            && let Some((header, after)) = rest.split_first_chunk::<N>()
            && header[..N - 4] == *start
            && header[N - 4..N - 2] == counter.advance().0.to_be_bytes()
            && let Some(after) = after.get(payload_len(header)..)
        {
            (rest, count) = (after, count + 1);
        }
        (count > 0).then(|| Self {
            bytes: &all[..all.len() - rest.len()],
            count,
        })
    }
}
