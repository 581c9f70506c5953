//! Shared time as a function of local time: continuous, and always moving forward.

use core::time::Duration;

use super::filter::Point;
use senet_transport::Instant;

/// A correction changes the clock's rate by at least this, and at most [`FASTEST_SLEW`].
const SLOWEST_SLEW: f64 = 0.05;
const FASTEST_SLEW: f64 = 0.5;
/// Between those, the rate is the one that would finish it in this many microseconds.
const SLEW_TIME: f64 = 1e6;

pub(super) fn micros(time: Instant) -> f64 {
    time.as_micros() as f64
}

/// A reading, a rate, and an error that is being worked off.
///
/// It counts from the reading and not from the estimate, so no rounding of a large offset can step it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Track {
    /// The local time of the reading.
    since: f64,
    reading: Instant,
    drift: f64,
    /// How far the reading was ahead of the best estimate.
    error: f64,
}

impl Track {
    pub fn new(target: Point, drift: f64) -> Self {
        let reading = Instant::from_micros((target.at + target.offset + 0.5) as u64);
        Self {
            since: target.at,
            reading,
            drift,
            error: 0.0,
        }
    }

    /// Goes on from the present reading toward a new target.
    pub fn steered(self, target: Point, drift: f64) -> Self {
        let here = self.settled(target.at);
        let error = micros(here.reading) - here.since - target.projected(here.since, drift);
        Self {
            drift,
            error,
            ..here
        }
    }

    /// Goes on from the present reading, with no more correction.
    pub fn settled(self, now: f64) -> Self {
        Self {
            since: now.max(self.since),
            reading: self.time(now),
            error: 0.0,
            ..self
        }
    }

    pub fn time(self, now: f64) -> Instant {
        let passed = self.elapsed(now) * (1.0 + self.drift) - self.corrected(now);
        self.reading + Duration::from_micros((passed + 0.5) as u64)
    }

    /// The part of the error that is left at `now`.
    pub fn error(self, now: f64) -> f64 {
        self.error - self.corrected(now)
    }

    fn corrected(self, now: f64) -> f64 {
        let rate = (self.error.abs() / SLEW_TIME).clamp(SLOWEST_SLEW, FASTEST_SLEW);
        self.error
            .abs()
            .min(rate * self.elapsed(now))
            .copysign(self.error)
    }

    fn elapsed(self, now: f64) -> f64 {
        (now - self.since).max(0.0)
    }
}
