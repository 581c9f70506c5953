//! A steady stream of small numbered messages, and their delays.

use std::time::Duration;

use senet_proto::Instant;

/// The length of a message unless a row says otherwise.
pub const SMALL: usize = 64;

pub struct Ticker {
    start: Instant,
    per_second: u32,
    size: usize,
    /// When each message left, until it arrives.
    departures: Vec<Option<Instant>>,
    pub delays: Vec<Duration>,
}

impl Ticker {
    pub fn new(start: Instant, per_second: u32, size: usize) -> Self {
        Self {
            start,
            per_second,
            size,
            departures: Vec::new(),
            delays: Vec::new(),
        }
    }

    /// The message that is due to leave at `now`, if any.
    pub fn poll_message(&mut self, now: Instant) -> Option<Vec<u8>> {
        let number = self.departures.len() as u32;
        (now >= self.start + Duration::from_secs(number.into()) / self.per_second).then(|| {
            self.departures.push(Some(now));
            message(number, self.size)
        })
    }

    /// Notes an arrival, and returns whether it is the first of the very next message.
    pub fn handle_message(&mut self, now: Instant, payload: &[u8]) -> bool {
        let number = u32::from_le_bytes(*payload.first_chunk().expect("a message has a number"));
        assert_eq!(
            payload,
            message(number, self.size),
            "a message arrived altered"
        );
        let in_order = number as usize == self.delays.len();
        self.delays.extend(
            self.departures[number as usize]
                .take()
                .map(|left| now - left),
        );
        in_order
    }

    pub fn sent(&self) -> usize {
        self.departures.len()
    }

    pub fn all_arrived(&self) -> bool {
        self.delays.len() == self.sent()
    }
}

fn message(number: u32, size: usize) -> Vec<u8> {
    number.to_le_bytes().repeat(size / 4)
}
