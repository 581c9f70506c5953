//! Holds a flow to a rate: each send books the time that it takes at that rate.

use crate::Instant;
use crate::clock::{Clock, Deadline, MILLISECOND};

/// A program that wakes late may catch up on this much.
const CATCH_UP: u32 = 100 * MILLISECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Meter {
    booked_until: Instant,
    /// The flow has been made to wait since it last ran out of things to send.
    held: bool,
}

impl Meter {
    /// How much of a bandwidth limit a quiet flow may save up.
    pub(crate) const BANDWIDTH_BURST: u32 = 50 * MILLISECOND;
    /// Sending may run this far ahead of its bookings, so that one wake-up sends a batch.
    pub(super) const BATCH: u32 = MILLISECOND;

    /// When sending may go on, if not now.
    pub(crate) fn until(&self, clock: &Clock) -> Option<Deadline> {
        self.is_ahead(clock, Self::BATCH)
            .then_some(Deadline::at(self.booked_until))
    }

    /// As [`until`](Self::until), for a flow that will wait.
    pub(crate) fn wait(&mut self, clock: &Clock) -> Option<Deadline> {
        self.wait_beyond(clock, Self::BATCH)
    }

    /// As [`wait`](Self::wait), for a flow that sends `batch` at once.
    pub(super) fn wait_beyond(&mut self, clock: &Clock, batch: u32) -> Option<Deadline> {
        self.is_ahead(clock, batch).then(|| {
            self.held = true;
            Deadline::at(self.booked_until)
        })
    }

    /// The flow is no longer waiting for this meter.
    pub(super) fn release(&mut self) {
        self.held = false;
    }

    /// How long ago the bookings ran out.
    pub(super) fn idle_for(&self, clock: &Clock) -> u32 {
        clock.now.micros_since(self.booked_until)
    }

    /// Whether the bookings reach more than `lead` into the future.
    pub(super) fn is_ahead(&self, clock: &Clock, lead: u32) -> bool {
        clock.now.after(lead) < { self.booked_until }
    }

    /// Books `cost`. Up to `burst` of the time in which nothing was sent pays toward it.
    pub(crate) fn spend(&mut self, clock: &Clock, cost: u32, burst: u32) {
        let mut booked_until = self.booked_until;
        // Time spent waiting for a late wake-up was not idle.
        self.held = self.held && (1..=CATCH_UP).contains(&clock.now.micros_since(booked_until));
        if !self.held {
            booked_until = booked_until.max(clock.now.before(burst));
        }
        self.booked_until = booked_until.after(cost);
    }
}
