//! Ticks at a fixed rate, from frames at any rate.

use core::ops::Range;
use core::time::Duration;

use senet_transport::Instant;

/// The pace at which ticks come at their nominal rate.
const NORMAL_PACE: u32 = 1000;
/// One tick of phase. A microsecond adds rate times pace, so no rate gathers rounding error.
const TICK: u64 = 1_000_000 * NORMAL_PACE as u64;

/// Says which ticks are due, and how far it is to the next.
///
/// ```
/// # mod senet_proto { pub use {senet_netcode::*, senet_transport::*}; }
/// use senet_proto::{Instant, clock::TickTimer};
///
/// let mut timer = TickTimer::new(50, Instant::ZERO);
/// let now = Instant::from_millis(45);
/// assert_eq!(timer.poll_ticks(now), 0..2);
/// assert_eq!(timer.fraction(now), 0.25);
/// assert_eq!(timer.poll_timeout(), Some(Instant::from_millis(60)));
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TickTimer {
    rate: u32,
    pace: u32,
    max_catch_up: u32,
    polled: Instant,
    /// The progress toward the next tick at `polled`, below [`TICK`].
    phase: u64,
    next: u64,
    skipped: u64,
}

impl TickTimer {
    /// A timer of `rate` ticks a second. Tick 0 is due one period after `start`; at rate 0, never.
    pub const fn new(rate: u32, start: Instant) -> Self {
        Self {
            rate,
            pace: NORMAL_PACE,
            max_catch_up: 8,
            polled: start,
            phase: 0,
            next: 0,
            skipped: 0,
        }
    }

    /// The most ticks that one poll gives: 8 by default, and at least 1.
    ///
    /// The rest are skipped, so that a machine that cannot keep up does not fall ever further behind.
    #[must_use]
    pub const fn with_max_catch_up(mut self, ticks: u32) -> Self {
        self.max_catch_up = if ticks == 0 { 1 } else { ticks };
        self
    }

    /// The ticks that have come due since the last poll. Their numbers have no gaps.
    pub fn poll_ticks(&mut self, now: Instant) -> Range<u64> {
        let phase = self.phase_at(now);
        let due = phase / TICK;
        let given = due.min(self.max_catch_up.into());
        self.polled = self.polled.max(now);
        self.phase = phase % TICK;
        self.skipped += due - given;
        self.next += given;
        self.next - given..self.next
    }

    /// How far `now` is from the last tick given to the next, from 0 to 1, for interpolation.
    pub fn fraction(&self, now: Instant) -> f32 {
        self.phase_at(now).min(TICK) as f32 / TICK as f32
    }

    /// When the next tick is due, unless the rate or the pace is 0.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let wait = || Duration::from_micros((TICK - self.phase).div_ceil(self.speed()));
        (self.speed() > 0).then(|| self.polled + wait())
    }

    /// Runs at `per_mille` thousandths of the rate, counting from the last poll. 0 pauses.
    ///
    /// A machine that is a little ahead of its peers or behind them eases back into step with this.
    pub fn set_pace(&mut self, per_mille: u32) {
        self.pace = per_mille;
    }

    /// The number of the next tick, which is how many have been given.
    pub fn next_tick(&self) -> u64 {
        self.next
    }

    /// How many ticks the bound on catch-up has dropped.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    fn speed(&self) -> u64 {
        u64::from(self.rate) * u64::from(self.pace)
    }

    fn phase_at(&self, now: Instant) -> u64 {
        let elapsed = now.as_micros().saturating_sub(self.polled.as_micros());
        elapsed
            .saturating_mul(self.speed())
            .saturating_add(self.phase)
    }
}
