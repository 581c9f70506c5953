//! Holds a flow to a rate.

use crate::Instant;
use crate::clock::{Clock, Deadline, MILLISECOND};

/// Each send books the time that it takes at the allowed rate. Sending may run this far ahead of
/// its bookings, so that one wake-up sends a batch.
const LEAD: u32 = MILLISECOND;
/// A program that wakes late may catch up on this much.
const CATCH_UP: u32 = 100 * MILLISECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Meter {
    booked_until: Instant,
    /// The flow has been made to wait since it last ran out of things to send.
    held: bool,
}

impl Meter {
    /// How much of a bandwidth limit a quiet flow may save up.
    pub(crate) const BANDWIDTH_BURST: u32 = 50 * MILLISECOND;

    /// How far the bookings reach into the future.
    pub(crate) fn backlog(&self, clock: &Clock) -> u32 {
        self.booked_until.micros_since(clock.now)
    }

    /// When sending may go on, if not now.
    #[inline]
    pub(crate) fn until(&self, clock: &Clock) -> Option<Deadline> {
        (self.booked_until > clock.now.after(LEAD)).then_some(Deadline::at(self.booked_until))
    }

    /// As [`until`](Self::until), for a flow that will wait.
    #[inline]
    pub(crate) fn wait(&mut self, clock: &Clock) -> Option<Deadline> {
        let until = self.until(clock);
        self.held |= until.is_some();
        until
    }

    /// Books `cost`. Up to `burst` of the time in which nothing was sent pays toward it.
    #[inline]
    pub(crate) fn spend(&mut self, clock: &Clock, cost: u32, burst: u32) {
        let unused = clock.now.micros_since(self.booked_until);
        // Time spent waiting for a late wake-up was not idle.
        self.held &= (1..=CATCH_UP).contains(&unused);
        if !self.held {
            self.booked_until = self.booked_until.max(clock.now.before(burst));
        }
        self.booked_until = self.booked_until.after(cost);
    }
}
