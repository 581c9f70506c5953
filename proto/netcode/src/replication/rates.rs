//! How ticks relate to time, and which of them carry a snapshot.

use core::time::Duration;

const MAX_TICK_RATE: u16 = 1000;

/// A valid pair of rates. Snapshots are spread over the ticks as evenly as they can be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    tick_rate: u16,
    send_rate: u16,
}

impl Rates {
    pub fn new(tick_rate: u16, send_rate: u16) -> Option<Self> {
        (tick_rate <= MAX_TICK_RATE && (1..=tick_rate).contains(&send_rate)).then_some(Self {
            tick_rate,
            send_rate,
        })
    }

    pub fn tick_rate(self) -> u16 {
        self.tick_rate
    }

    pub fn send_rate(self) -> u16 {
        self.send_rate
    }

    /// The last tick with a snapshot up to and including `tick`, and the one after that.
    pub fn sends_around(self, tick: u64) -> (u64, u64) {
        let (ticks, sends) = (u64::from(self.tick_rate), u64::from(self.send_rate));
        let count = tick * sends / ticks;
        let tick_of = |count: u64| (count * ticks).div_ceil(sends);
        (tick_of(count), tick_of(count + 1))
    }

    pub fn sends_at(self, tick: u64) -> bool {
        self.sends_around(tick).0 == tick
    }

    /// The most ticks from one snapshot to the next.
    pub fn longest_gap(self) -> f64 {
        self.tick_rate.div_ceil(self.send_rate).into()
    }

    pub fn ticks(self, duration: Duration) -> f64 {
        duration.as_secs_f64() * f64::from(self.tick_rate)
    }

    /// Zero for a negative count.
    pub fn duration(self, ticks: f64) -> Duration {
        Duration::from_micros((ticks * 1e6 / f64::from(self.tick_rate)) as u64)
    }
}
