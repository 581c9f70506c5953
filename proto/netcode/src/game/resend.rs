//! Reliable calls that outlast a connection and a host.
//!
//! A room loses what was on a path that broke. So each reliable message on a calls' channel is numbered
//! and kept until the other end acks it. A sender that hears nothing sends a probe behind its messages,
//! and sends them again only if that arrives without them: a slow path carries nothing twice.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::time::Duration;

use super::wire::{self, Letter};
use crate::codec::{self, Decode, DecodeError, Encode, Reader};
use senet_transport::{Delivery, Instant};

const PROBE_INTERVAL: Duration = Duration::from_millis(250);
/// The most bytes that one end keeps for the other.
const LIMIT: usize = 16 << 20;
/// The most of those that a saved world carries for one player.
const SAVE_LIMIT: usize = 64 << 10;
const MESSAGE_COST: usize = 32;

/// A message's place on its channel. Each run of a sender has a stream of its own, so that one which
/// starts from an old save, or from nothing, repeats no number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
struct Position {
    #[codec(full_width)]
    stream: u32,
    number: u64,
}

impl Position {
    fn plus(self, count: u64) -> Self {
        let number = self.number.saturating_add(count);
        Self { number, ..self }
    }

    fn precedes(self, other: Self) -> bool {
        self.stream == other.stream && self.number < other.number
    }
}

/// `oldest` is the first message that the sender still has, and `offset` counts from there.
#[derive(Clone, Copy, Debug, Encode, Decode)]
enum Header {
    /// The call follows.
    Call { oldest: Position, offset: u64 },
    /// All before this place was sent. `round` counts the times that the sender went back.
    Probe {
        oldest: Position,
        offset: u64,
        round: u8,
    },
    /// All before `expected` has come. After a probe that showed a gap, its round.
    Ack { expected: Position, gap: Option<u8> },
}

impl Header {
    fn letter(self, index: u8, channel: u8, call: &[u8]) -> Letter {
        let mut buffer = [0; codec::max_size::<Self>()];
        let head = codec::encode(&self, &mut buffer).expect("the buffer holds any header");
        let mut letter = Letter::new(index, channel, Delivery::Reliable, head);
        letter.bytes.extend_from_slice(call);
        letter
    }
}

/// One channel, both ways.
#[derive(Clone, Debug, Default, Encode, Decode)]
struct Lane {
    unacked: VecDeque<(Position, Vec<u8>)>,
    expected: Position,
    /// How many of `unacked` have gone out in this round.
    #[codec(skip)]
    sent: usize,
    #[codec(skip)]
    next_number: u64,
    #[codec(skip)]
    round: u8,
    #[codec(skip)]
    has_probed: bool,
    /// Since when it has had no ack and sent no probe.
    #[codec(skip)]
    waiting_since: Option<Instant>,
    /// The `gap` of an ack that is to be sent.
    #[codec(skip)]
    owed_ack: Option<Option<u8>>,
}

impl Lane {
    /// Moves past what the sender has forgotten: an earlier run of this end has had that.
    fn catch_up(&mut self, oldest: Position) {
        if !oldest.precedes(self.expected) {
            self.expected = oldest;
        }
    }

    /// Returns the cost of what it frees.
    fn handle_ack(&mut self, expected: Position, gap: Option<u8>) -> usize {
        let mut freed = 0;
        while let Some((position, call)) = self.unacked.front()
            && position.precedes(expected)
        {
            freed += cost(call);
            self.unacked.pop_front();
            (self.sent, self.waiting_since) = (self.sent.saturating_sub(1), None);
        }
        if self.has_probed && gap == Some(self.round) {
            (self.sent, self.round, self.has_probed) = (0, self.round.wrapping_add(1), false);
        }
        freed
    }

    /// A stream begins only once the last is acked whole.
    fn next_call(&mut self) -> Option<(Header, &[u8])> {
        let &(oldest, _) = self.unacked.front()?;
        let (position, call) = self.unacked.get(self.sent)?;
        let offset = self.sent as u64;
        (position.stream == oldest.stream).then(|| {
            self.sent += 1;
            (Header::Call { oldest, offset }, &call[..])
        })
    }

    fn next_probe(&mut self, now: Instant) -> Option<Header> {
        let &(oldest, _) = self.unacked.front()?;
        if now < *self.waiting_since.get_or_insert(now) + PROBE_INTERVAL {
            return None;
        }
        (self.waiting_since, self.has_probed) = (Some(now), true);
        let (offset, round) = (self.sent as u64, self.round);
        Some(Header::Probe {
            oldest,
            offset,
            round,
        })
    }

    fn next_ack(&mut self) -> Option<Header> {
        let (expected, gap) = (self.expected, self.owed_ack.take()?);
        Some(Header::Ack { expected, gap })
    }
}

fn cost(call: &[u8]) -> usize {
    call.len() + MESSAGE_COST
}

/// One end of the calls between a player and the authority.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub(super) struct Resender {
    lanes: BTreeMap<u8, Lane>,
    /// The cost of all that is unacked.
    bytes: usize,
    /// Calls were given up for lack of room, so the player cannot stay.
    has_overflowed: bool,
}

impl Resender {
    /// Whether a message of this kind goes through a resender.
    pub fn carries(letter: &Letter) -> bool {
        letter.channel >= wire::CALLS && letter.delivery.is_reliable()
    }

    pub fn is_idle(&self) -> bool {
        self.bytes == 0
    }

    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    fn overflowed() -> Self {
        Self {
            has_overflowed: true,
            ..Self::default()
        }
    }

    /// What of it goes into a saved world.
    pub fn to_saved(&self) -> Self {
        match self.bytes {
            ..=SAVE_LIMIT => self.clone(),
            _ => Self::overflowed(),
        }
    }

    /// Keeps `letter` as the next of `stream`, and passes what can go now to `send`.
    pub fn push(&mut self, stream: u32, letter: &Letter, send: impl FnMut(Letter)) {
        let (index, call) = (letter.bytes[0], &letter.bytes[1..]);
        self.bytes = self.bytes.saturating_add(cost(call));
        if self.has_overflowed || self.bytes > LIMIT {
            *self = Self::overflowed();
            return;
        }
        let lane = self.lanes.entry(letter.channel).or_default();
        let number = lane.next_number;
        lane.next_number += 1;
        lane.unacked
            .push_back((Position { stream, number }, call.to_vec()));
        send_calls(lane, index, letter.channel, send);
    }

    /// Takes a message that it [carries](Self::carries), and returns the call in it if that is the next.
    pub fn receive<'a>(
        &mut self,
        channel: u8,
        message: &'a [u8],
    ) -> Result<Option<&'a [u8]>, DecodeError> {
        let mut reader = Reader::new(message);
        let (header, call) = (reader.read()?, reader.read_rest()?);
        let lane = self.lanes.entry(channel).or_default();
        match header {
            Header::Call { oldest, offset } => {
                lane.catch_up(oldest);
                lane.owed_ack.get_or_insert(None);
                if oldest.plus(offset) == lane.expected {
                    lane.expected = lane.expected.plus(1);
                    return Ok(Some(call));
                }
            }
            Header::Probe {
                oldest,
                offset,
                round,
            } => {
                lane.catch_up(oldest);
                lane.owed_ack = Some(lane.expected.precedes(oldest.plus(offset)).then_some(round));
            }
            Header::Ack { expected, gap } => {
                self.bytes = self.bytes.saturating_sub(lane.handle_ack(expected, gap));
            }
        }
        Ok(None)
    }

    /// Passes to `send` the acks, calls and probes that are due, for or from the player at `index`.
    pub fn update(&mut self, now: Instant, index: u8, mut send: impl FnMut(Letter)) {
        for (&channel, lane) in &mut self.lanes {
            send_calls(lane, index, channel, &mut send);
            for header in [lane.next_ack(), lane.next_probe(now)]
                .into_iter()
                .flatten()
            {
                send(header.letter(index, channel, &[]));
            }
        }
    }
}

fn send_calls(lane: &mut Lane, index: u8, channel: u8, mut send: impl FnMut(Letter)) {
    while let Some((header, call)) = lane.next_call() {
        send(header.letter(index, channel, call));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(len: usize) -> Letter {
        Letter::new(0, wire::CALLS, Delivery::Reliable, &alloc::vec![7; len])
    }

    #[test]
    fn a_path_that_is_only_slow_carries_no_call_twice() {
        let (mut sender, mut receiver, mut path) =
            (Resender::default(), Resender::default(), Vec::new());
        (0..5).for_each(|_| sender.push(1, &call(100), |letter| path.push(letter)));
        for second in 0..10 {
            sender.update(Instant::from_millis(1000 * second), 0, |letter| {
                path.push(letter)
            });
        }

        for letter in path {
            receiver.receive(wire::CALLS, &letter.bytes[1..]).unwrap();
            receiver.update(Instant::ZERO, 0, |ack| {
                _ = sender.receive(wire::CALLS, &ack.bytes[1..])
            });
            sender.update(Instant::ZERO, 0, |letter| {
                panic!("{letter:?} was sent again")
            });
        }
        assert!(sender.is_idle());
    }

    #[test]
    fn what_is_too_much_to_keep_or_to_save_is_an_overflow() {
        let mut sender = Resender::default();
        for count in 1..=LIMIT / 4096 + 1 {
            sender.push(1, &call(4096 - MESSAGE_COST), drop);
            assert_eq!(sender.has_overflowed(), count * 4096 > LIMIT);
            assert_eq!(
                sender.to_saved().has_overflowed(),
                count * 4096 > SAVE_LIMIT
            );
        }
    }
}
