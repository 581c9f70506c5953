//! The round trip with its noise taken out. Noise only ever adds, so each filter is a minimum.

use crate::clock::{Clock, MILLISECOND, SECOND, Stamp};

/// Two programs that each run once a frame add up to this much to a round trip, with no queue
/// anywhere. Stock ENet takes that for congestion.
pub(super) const FRAME_JITTER: u32 = 70 * MILLISECOND;
/// The shortest [`Interval`].
pub(super) const INTERVAL: u32 = SECOND / 4;

/// The lowest round trip of the last one or two periods: the path's own, without any queue.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Lowest {
    period_start: Stamp,
    /// Zero until the first sample.
    current: u32,
    overall: u32,
}

impl Lowest {
    pub(super) fn get(&self) -> u32 {
        self.overall
    }

    pub(super) fn update(&mut self, clock: &Clock, sample: u32, period: u32) {
        if self.current == 0 || clock.age(self.period_start) >= period {
            self.overall = if self.current == 0 {
                sample
            } else {
                self.current
            };
            (self.period_start, self.current) = (clock.stamp(), sample);
        }
        self.current = self.current.min(sample);
        self.overall = self.overall.min(sample);
    }
}

/// What a quarter of a second showed, or the time between two samples if that is longer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub(super) length: u32,
    /// Its lowest round trip, and that of the one before.
    pub(super) rtt: u32,
    pub(super) previous_rtt: u32,
    /// Datagrams.
    pub(super) arrived: u16,
    pub(super) lost: u16,
}

/// Cuts time into [`Interval`]s, for the policies that need not run for each ack.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct DelayTrend {
    start: Stamp,
    /// Zero until the first sample.
    lowest: u32,
    previous: u32,
    arrived: u16,
    lost: u16,
}

impl DelayTrend {
    pub(super) fn count(&mut self, arrived: u32, lost: u32) {
        self.arrived = self.arrived.saturating_add(arrived as u16);
        self.lost = self.lost.saturating_add(lost as u16);
    }

    /// Takes a sample, and returns the interval that it ends, if any.
    pub(super) fn update(&mut self, clock: &Clock, sample: u32) -> Option<Interval> {
        if self.lowest == 0 {
            (self.start, self.lowest, self.previous) = (clock.stamp(), sample, sample);
        }
        let length = clock.age(self.start);
        if length < INTERVAL {
            self.lowest = self.lowest.min(sample);
            return None;
        }
        let interval = Interval {
            length,
            rtt: self.lowest,
            previous_rtt: self.previous,
            arrived: self.arrived,
            lost: self.lost,
        };
        *self = Self {
            start: clock.stamp(),
            lowest: sample,
            previous: self.lowest,
            arrived: 0,
            lost: 0,
        };
        Some(interval)
    }
}
