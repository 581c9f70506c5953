//! The time at which other objects are shown: late enough that the next snapshot has come.

use super::estimate::{OffsetEstimate, should_jump, slew};
use crate::replication::rates::Rates;

/// Ticks of delay beyond the gap between snapshots, on a path without jitter.
const SLACK: f64 = 0.5;

/// Times here are in ticks. A *local* time counts from the moment that the client was ready.
pub(super) struct ViewClock {
    rates: Rates,
    min_delay: f64,
    /// The offset from the local time at which a snapshot arrives to its tick.
    arrivals: OffsetEstimate,
    /// The offset from local time to the time shown.
    offset: f64,
    local: f64,
}

impl ViewClock {
    /// Starts with the first snapshot, which is of `tick`.
    pub fn new(rates: Rates, min_delay: f64, tick: u64, local: f64) -> Self {
        let mut view_clock = Self {
            rates,
            min_delay,
            arrivals: OffsetEstimate::new(tick as f64 - local),
            offset: 0.0,
            local,
        };
        view_clock.offset = view_clock.target();
        view_clock
    }

    pub fn observe(&mut self, tick: u64, local: f64) {
        self.arrivals.add(tick as f64 - local);
    }

    pub fn advance(&mut self, local: f64) {
        let elapsed = (local - self.local).max(0.0);
        self.local += elapsed;
        let behind = self.target() - self.offset;
        let eased = slew(behind) * elapsed;
        let arrives = should_jump(behind, self.rates) || eased.abs() > behind.abs();
        self.offset += if arrives { behind } else { eased };
    }

    /// The server's time that is shown.
    pub fn time(&self) -> f64 {
        self.local + self.offset
    }

    /// How far that lies behind a snapshot that arrives after the mean delay.
    pub fn delay(&self) -> f64 {
        self.arrivals.mean - self.offset
    }

    fn target(&self) -> f64 {
        let needed = self.rates.longest_gap() + SLACK + 3.0 * self.arrivals.deviation;
        self.arrivals.mean - needed.max(self.min_delay)
    }
}
