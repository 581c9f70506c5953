//! The recent round trip and bandwidth, for the plots.

use std::collections::VecDeque;
use std::time::Duration;

use senet_std::{Instant, Stats};

use super::HEADERS;

/// Each holds a whole number of snapshots at the usual send rates.
const INTERVAL: Duration = Duration::from_millis(500);
const KEPT: usize = 120;

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub round_trip_millis: u64,
    /// Bytes a second, with IPv4 and UDP headers.
    pub down: u64,
    pub up: u64,
}

#[derive(Default)]
pub struct Meter {
    /// The newest first.
    pub readings: VecDeque<Reading>,
    since: Instant,
    totals: [u64; 2],
}

impl Meter {
    pub fn observe(&mut self, now: Instant, round_trip: Option<Duration>, stats: &Stats) {
        let elapsed = now - self.since;
        if elapsed < INTERVAL {
            return;
        }
        let totals = [
            stats.bytes_received + HEADERS * stats.datagrams_received,
            stats.bytes_sent + HEADERS * stats.datagrams_sent,
        ];
        let [down, up] =
            [0, 1].map(|way| (totals[way] - self.totals[way]) as f64 / elapsed.as_secs_f64());
        self.readings.push_front(Reading {
            round_trip_millis: round_trip.unwrap_or_default().as_millis() as u64,
            down: down as u64,
            up: up as u64,
        });
        self.readings.truncate(KEPT);
        (self.since, self.totals) = (now, totals);
    }
}
