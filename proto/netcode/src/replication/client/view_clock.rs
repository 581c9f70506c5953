//! The time at which other objects are shown: late enough that the next snapshot has come.

use core::time::Duration;

use super::estimate::{OffsetEstimate, should_jump, slew};
use crate::replication::rates::Rates;

/// Ticks of delay beyond the gap between snapshots, on a path without jitter.
const SLACK: f64 = 0.5;
/// After a longer frame, snapshots may have waited to be read.
const LONG_FRAME: Duration = Duration::from_millis(100);

/// Times here are in ticks. A *local* time counts from the moment that the client was ready.
pub(super) struct ViewClock {
    rates: Rates,
    min_delay: f64,
    /// The offset from the local time at which a snapshot arrives to its tick.
    arrivals: OffsetEstimate,
    /// That offset of the promptest snapshot since the last frame. The others may only have waited
    /// for the game, and would pass for a slower path.
    promptest: Option<f64>,
    has_started: bool,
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
            promptest: None,
            has_started: false,
            offset: 0.0,
            local,
        };
        view_clock.offset = view_clock.target();
        view_clock
    }

    pub fn observe(&mut self, tick: u64, local: f64) {
        let sample = tick as f64 - local;
        self.promptest = Some(self.promptest.map_or(sample, |best| best.max(sample)));
    }

    pub fn advance(&mut self, local: f64) {
        let elapsed = (local - self.local).max(0.0);
        self.local += elapsed;
        if let Some(sample) = self.promptest.take() {
            self.measure(sample, elapsed);
        }
        let behind = self.target() - self.offset;
        let eased = slew(behind) * elapsed;
        let arrives = should_jump(behind, self.rates) || eased.abs() > behind.abs();
        self.offset += if arrives { behind } else { eased };
    }

    fn measure(&mut self, sample: f64, frame: f64) {
        if !core::mem::replace(&mut self.has_started, true) {
            self.arrivals = OffsetEstimate::new(sample);
            self.offset = self.target();
        } else if frame > self.rates.ticks(LONG_FRAME) {
            // Even the promptest may have waited for as long as the gap between two.
            let earliest = sample + self.rates.longest_gap().min(frame);
            self.arrivals
                .add(self.arrivals.mean.clamp(sample, earliest));
        } else {
            self.arrivals.add(sample);
        }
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
