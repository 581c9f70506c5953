//! What the libraries are made to do.

pub mod bulk;
pub mod cpu;
pub mod loss;
pub mod scale;
mod ticker;

use std::time::Duration;

/// One library's standing connections, on which a timed workload is repeated.
pub trait Timed {
    /// Does `iterations` batches or ticks, and returns the CPU seconds for each message or tick.
    fn round(&mut self, iterations: usize) -> f64;

    /// The share of the messages sent so far that arrived.
    fn delivered(&self) -> f64;
}

/// The value below which `percent` of `delays` lie, in milliseconds.
pub fn percentile(delays: &mut [Duration], percent: usize) -> f64 {
    let rank = (delays.len() * percent).div_ceil(100);
    match rank.checked_sub(1) {
        Some(index) => delays.select_nth_unstable(index).1.as_micros() as f64 / 1e3,
        None => f64::NAN,
    }
}

/// A message to send again and again, and the place that the receiver has reached in it.
struct Pattern {
    bytes: Vec<u8>,
    checked: usize,
}

impl Pattern {
    fn new(len: usize) -> Self {
        let mut bytes = vec![0; len];
        senet_proto::sim::Rng::new(0).fill(&mut bytes);
        Self { bytes, checked: 0 }
    }

    /// Checks the next message, or the next piece of one from a library that has to cut it.
    fn check(&mut self, piece: &[u8]) {
        let expected = &self.bytes[self.checked % self.bytes.len()..];
        assert!(expected.starts_with(piece), "a message arrived altered");
        self.checked += piece.len();
    }
}
