//! The round trip and how long to wait for an ack.

use crate::clock::{Clock, MILLISECOND, SECOND, Stamp};
use crate::features::{ADAPTIVE, PACING};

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
    /// The mean difference between one sample and the next.
    step: u16,
    doubting: bool,
}

impl Rtt {
    pub(crate) fn smoothed(&self) -> u32 {
        if self.smoothed == 0 {
            INITIAL
        } else {
            self.smoothed
        }
    }

    pub(crate) fn deviation(&self) -> u32 {
        self.deviation
    }

    pub(crate) fn latest(&self) -> u32 {
        self.latest
    }

    pub(super) fn step(&self) -> u32 {
        self.step.into()
    }

    /// Takes a sample, and returns it if it was believed.
    pub(super) fn update(&mut self, clock: &Clock, sample: u32) -> Option<u32> {
        // An ack that lay waiting while the program was away says nothing about the path.
        if ADAPTIVE && clock.now.before(sample) < clock.resumed {
            return None;
        }
        // A peer that was paused acks many old datagrams as it wakes. A path that has really become
        // that slow goes on saying so.
        let believable = 2 * self.smoothed() + LONGEST_EXTRA_WAIT;
        if ADAPTIVE && sample > believable {
            if !core::mem::replace(&mut self.doubting, true) {
                self.doubted = clock.stamp();
            }
            if clock.age(self.doubted) < LONGEST_EXTRA_WAIT {
                return None;
            }
        }
        self.doubting = false;
        let longest = if ADAPTIVE {
            LONGEST
        } else {
            believable.min(LONGEST)
        };
        let sample = sample.clamp(1, longest);
        if self.smoothed == 0 {
            (self.smoothed, self.deviation) = (sample, sample / 4);
        } else {
            self.deviation = (3 * self.deviation + self.smoothed.abs_diff(sample)) / 4;
            if PACING {
                let step = self.latest.abs_diff(sample).min(u16::MAX.into());
                self.step = ((7 * u32::from(self.step) + step) / 8) as u16;
            }
            self.smoothed = (7 * self.smoothed + sample) / 8;
        }
        self.latest = sample;
        Some(sample)
    }

    /// How long to wait for an ack after `attempts` waits in vain, if the peer may hold it for
    /// `ack_delay`.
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
