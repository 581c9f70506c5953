//! Runs the client's ticks just early enough for each input to be at the server in time.

use core::time::Duration;

use super::estimate::{OffsetEstimate, should_jump, slew};
use crate::clock::TickTimer;
use crate::replication::rates::Rates;
use crate::replication::wire::{BATCH_NUMBERS, BufferDepth, MAX_TICK, SUBTICKS};
use senet_transport::Instant;

/// How many ticks an input should wait at the server: one, so that its repeat in the next message is
/// in time too, and a little more.
const BUFFER: f64 = 1.25;
/// No path is this slow, and at any rate it is fewer ticks than a batch can be ahead and be understood.
const MAX_ROUND_TRIP: Duration = Duration::from_secs(16);

/// Times here are in ticks. A *local* time counts from the moment that the client was ready.
pub(super) struct InputClock {
    rates: Rates,
    timer: TickTimer,
    /// The offset from local time at which inputs would reach the server at the last moment.
    just_in_time: OffsetEstimate,
    /// For each batch, what that offset would be if the server reported a depth of zero.
    batches: [f64; BATCH_NUMBERS as usize],
    next_batch: u8,
}

impl InputClock {
    /// `offset` is a first guess at being just in time.
    pub fn new(now: Instant, rates: Rates, offset: f64) -> Self {
        Self {
            rates,
            timer: TickTimer::new(rates.tick_rate().into(), now),
            just_in_time: OffsetEstimate::new(offset),
            batches: [offset + BUFFER; BATCH_NUMBERS as usize],
            next_batch: 0,
        }
    }

    /// The tick that the client should be at.
    pub fn target(&self, local: f64) -> f64 {
        let margin = BUFFER + 2.0 * self.just_in_time.deviation;
        (local + self.just_in_time.mean + margin).clamp(0.0, MAX_TICK as f64)
    }

    /// Returns the tick to carry on from, which is `tick` unless the client is far off, and how many
    /// are due after it.
    pub fn poll(&mut self, now: Instant, local: f64, tick: u64) -> (u64, u64) {
        let due = self.timer.poll_ticks(now);
        let due = due.end - due.start;
        let behind = self.target(local) - (tick + due) as f64 - self.fraction(now);
        if should_jump(behind, self.rates) {
            self.timer.set_pace(1000);
            return (tick.saturating_add_signed(libm::ceil(behind) as i64), due);
        }
        self.timer
            .set_pace(libm::round(1000.0 * (1.0 + slew(behind))) as u32);
        (tick, due)
    }

    pub fn fraction(&self, now: Instant) -> f64 {
        self.timer.fraction(now).into()
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.timer.poll_timeout()
    }

    /// Numbers a batch that is sent now, of `fresh` new inputs up to the tick `newest`.
    pub fn record_sent(&mut self, now: Instant, local: f64, newest: u64, fresh: u64) -> u8 {
        // The oldest new input is the one that must not be late.
        let held = (fresh - 1) as f64 + self.fraction(now);
        let number = self.next_batch;
        self.next_batch = (number + 1) % BATCH_NUMBERS;
        self.batches[usize::from(number)] = newest as f64 + held - local;
        number
    }

    /// Starts over from a snapshot's `tick` if that is far from the estimate, as after a long pause of
    /// the server's. Depths cannot mend that, since a batch names its tick by the low bits.
    pub fn resync(&mut self, tick: u64, local: f64) {
        let offset = tick as f64 - local;
        if (self.just_in_time.mean - offset).abs() > self.rates.ticks(MAX_ROUND_TRIP) {
            self.just_in_time = OffsetEstimate::new(offset);
        }
    }

    /// Measuring against the pace of that batch, and not today's, keeps the loop from swinging.
    pub fn observe(&mut self, depth: BufferDepth) {
        let waited = f64::from(depth.subticks) / SUBTICKS;
        self.just_in_time
            .add(self.batches[usize::from(depth.batch)] - waited);
    }
}
