//! Shared time as a function of local time: continuous, and always moving forward.

use super::filter::Point;
use crate::Instant;

/// A correction changes the clock's rate by at least this, and at most [`FASTEST_SLEW`].
const SLOWEST_SLEW: f64 = 0.05;
const FASTEST_SLEW: f64 = 0.5;
/// Between those, the rate is the one that would finish it in this many microseconds.
const SLEW_TIME: f64 = 1e6;

pub(super) fn micros(time: Instant) -> f64 {
    time.as_micros() as f64
}

/// The best estimate of the offset, and an error that is being worked off.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Track {
    target: Point,
    drift: f64,
    /// How far ahead of the target the clock was at `target.at`.
    error: f64,
    /// The reading at `target.at`, so that rounding cannot step back across a change of track.
    start: Instant,
}

impl Track {
    pub fn new(target: Point, drift: f64) -> Self {
        Self {
            target,
            drift,
            ..Self::default()
        }
    }

    /// Goes on from the present reading toward a new target.
    pub fn steered(self, target: Point, drift: f64) -> Self {
        let here = self.point(target.at);
        let target = Point {
            at: here.at,
            offset: target.projected(here.at, drift),
        };
        Self {
            target,
            drift,
            error: here.offset - target.offset,
            start: self.time(here.at),
        }
    }

    /// Goes on from the present reading, with no more correction.
    pub fn settled(self, now: f64) -> Self {
        self.steered(self.point(now), self.drift)
    }

    pub fn time(self, now: f64) -> Instant {
        let Point { at, offset } = self.point(now);
        Instant::from_micros((at + offset + 0.5) as u64).max(self.start)
    }

    /// The part of the error that is left at `now`.
    pub fn error(self, now: f64) -> f64 {
        let rate = (self.error.abs() / SLEW_TIME).clamp(SLOWEST_SLEW, FASTEST_SLEW);
        let elapsed = (now - self.target.at).max(0.0);
        (self.error.abs() - rate * elapsed)
            .max(0.0)
            .copysign(self.error)
    }

    fn point(self, now: f64) -> Point {
        let at = now.max(self.target.at);
        Point {
            at,
            offset: self.target.projected(at, self.drift) + self.error(at),
        }
    }
}
