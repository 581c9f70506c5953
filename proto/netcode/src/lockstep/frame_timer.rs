//! Counts periods so that a game whose frames come at the tick rate gets one in each.

use core::time::Duration;

use crate::clock::TickTimer;
use senet_transport::Instant;

/// How far from its time a period may be counted, as a share of one.
const LEEWAY: f32 = 0.25;

/// A [`TickTimer`] with hysteresis.
///
/// Where a period ends just as a frame begins, the frame's jitter would decide on which side it
/// falls, and frames without a tick would alternate with frames of two.
#[derive(Debug)]
pub(super) struct FrameTimer {
    timer: TickTimer,
    period: Duration,
    last_frame: Instant,
    /// Whether the last frame came one period after the one before it.
    was_steady: bool,
    /// The periods that were counted beyond the timer's own: -1, 0 or 1.
    advanced: i32,
}

impl FrameTimer {
    /// One that counts `max_periods` at most in a frame.
    pub fn new(rate: u32, max_periods: u32, now: Instant) -> Self {
        Self {
            timer: TickTimer::new(rate, now).with_max_catch_up(max_periods),
            period: Duration::from_secs(1) / rate,
            last_frame: now,
            was_steady: false,
            advanced: 0,
        }
    }

    /// Starts a frame, and returns the periods that it is to count.
    pub fn poll_periods(&mut self, now: Instant) -> u32 {
        let gap =
            Duration::from_micros(now.as_micros().saturating_sub(self.last_frame.as_micros()));
        let is_steady = gap.abs_diff(self.period) < self.period / 4;
        let due = self.timer.poll_ticks(now).count() as i32 - self.advanced;
        let exact = due as f32 + self.timer.fraction(now);
        let is_close = (1.0 - LEEWAY..2.0 + LEEWAY).contains(&exact);
        let periods = match is_steady && self.was_steady && is_close {
            true => 1,
            false => due.max(0),
        };
        (self.last_frame, self.was_steady) = (now, is_steady);
        self.advanced = periods - due;
        periods as u32
    }

    /// How far it is into the period that was counted last, from 0 to 1.
    pub fn fraction(&self, now: Instant) -> f32 {
        (self.timer.fraction(now) - self.advanced as f32).clamp(0.0, 1.0)
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.timer.poll_timeout()
    }

    pub fn set_pace(&mut self, per_mille: u32) {
        self.timer.set_pace(per_mille);
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    /// The periods in each of 600 frames at 60 Hz, every other one of them a millisecond early.
    fn counts(per_mille: u32) -> Vec<u32> {
        let at = |frame: u64| Instant::from_micros(frame * 1_000_000 / 60 + 500 - frame % 2 * 1000);
        let mut frame_timer = FrameTimer::new(60, 8, Instant::ZERO);
        frame_timer.set_pace(per_mille);
        (1..=600)
            .map(|frame| frame_timer.poll_periods(at(frame)))
            .collect()
    }

    #[test]
    fn jitter_costs_no_frame_its_tick() {
        assert_eq!(counts(1000)[2..], [1; 598]);
    }

    #[test]
    fn an_eased_pace_skips_or_doubles_only_as_often_as_it_must() {
        // 594.6 and 605.4 periods pass.
        for (per_mille, allowed, total) in [(991, 0..=1, 594), (1009, 1..=2, 605)] {
            let counts = counts(per_mille);
            assert!(counts[2..].iter().all(|count| allowed.contains(count)));
            assert_eq!(counts.iter().sum::<u32>(), total);
        }
    }
}
