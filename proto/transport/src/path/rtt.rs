//! The round trip and how long to wait for an ack. Times are in microseconds.

use crate::Instant;
use crate::clock::{Clock, MILLISECOND, SECOND, Stamp};

/// What is assumed until the first sample.
const INITIAL: u32 = 200 * MILLISECOND;
/// Backing off stops this far beyond the round trip, so a link that returns is used at once.
const LONGEST_EXTRA_WAIT: u32 = 500 * MILLISECOND;
/// Timers and schedulers are no finer than this.
const SHORTEST_EXTRA_WAIT: u32 = 4 * MILLISECOND;
const LONGEST: u32 = 60 * SECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Rtt {
    /// Zero until the first sample.
    smoothed: u32,
    deviation: u32,
    latest: u32,
    /// Since when every sample has been too long to believe, if `doubting`.
    doubted: Stamp,
    doubting: bool,
}

impl Rtt {
    #[inline]
    pub(crate) fn smoothed(&self) -> u32 {
        if self.smoothed == 0 {
            INITIAL
        } else {
            self.smoothed
        }
    }

    #[inline]
    pub(crate) fn deviation(&self) -> u32 {
        self.deviation
    }

    #[inline]
    pub(crate) fn latest(&self) -> u32 {
        self.latest
    }

    /// Takes a sample, and returns it if it was believed.
    #[inline]
    pub(crate) fn update(&mut self, clock: &Clock, sample: u32) -> Option<u32> {
        // A peer that was paused acks many old datagrams as it wakes. A path that has really become
        // that slow goes on saying so.
        let believable = 2 * self.smoothed() + LONGEST_EXTRA_WAIT;
        if cfg!(feature = "adaptive") && sample > believable {
            if !core::mem::replace(&mut self.doubting, true) {
                self.doubted = clock.stamp();
            }
            if clock.age(self.doubted) < LONGEST_EXTRA_WAIT {
                return None;
            }
        }
        self.doubting = false;
        let sample = sample.clamp(
            1,
            if cfg!(feature = "adaptive") {
                LONGEST
            } else {
                believable.min(LONGEST)
            },
        );
        if self.smoothed == 0 {
            (self.smoothed, self.deviation) = (sample, sample / 4);
        } else {
            self.deviation = (3 * self.deviation + self.smoothed.abs_diff(sample)) / 4;
            self.smoothed = (7 * self.smoothed + sample) / 8;
        }
        self.latest = sample;
        Some(sample)
    }

    /// How long to wait for an ack after `attempts` waits in vain, if the peer may hold it for
    /// `ack_delay`.
    #[inline]
    pub(crate) fn timeout(&self, attempts: u8, ack_delay: u32) -> u32 {
        let smoothed = self.smoothed();
        let first = smoothed
            + (4 * self.deviation + ack_delay)
                .max(smoothed / 4)
                .max(SHORTEST_EXTRA_WAIT);
        first
            .saturating_mul(1 << attempts.min(8))
            .min(smoothed + LONGEST_EXTRA_WAIT)
    }
}

/// The lowest round trip of the last one or two periods: the path's own, without any queue.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Lowest {
    period_start: Instant,
    /// Zero until the first sample.
    current: u32,
    overall: u32,
}

impl Lowest {
    #[inline]
    pub(super) fn get(&self) -> u32 {
        self.overall
    }

    #[inline]
    pub(super) fn update(&mut self, clock: &Clock, sample: u32, period: u32) {
        if self.current == 0 || clock.now.micros_since(self.period_start) >= period {
            self.overall = if self.current == 0 {
                sample
            } else {
                self.current
            };
            (self.period_start, self.current) = (clock.now, sample);
        }
        self.current = self.current.min(sample);
        self.overall = self.overall.min(sample);
    }
}
