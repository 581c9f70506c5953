//! Holds all peers together to the host's outgoing bandwidth, and lets them use it in turn.

use crate::clock::{Clock, Deadline, SECOND};
use crate::path::Meter;
use crate::store::Queue;

pub(super) struct Uplink<'m> {
    meter: Meter,
    /// Slots whose messages wait for bandwidth.
    waiting: Queue<'m>,
}

impl<'m> Uplink<'m> {
    pub(super) fn new(waiting: Queue<'m>) -> Self {
        Self {
            meter: bytemuck::zeroed(),
            waiting,
        }
    }

    pub(super) fn has_waiters(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn has_bandwidth(&mut self, clock: &Clock) -> bool {
        self.meter.wait(clock).is_none()
    }

    pub(super) fn add_waiter(&mut self, slot: u16) {
        self.waiting.push(slot);
    }

    pub(super) fn next_waiter(&mut self) -> Option<u16> {
        self.waiting.pop()
    }

    /// Pays for `len` bytes under `limit`, if that is not zero.
    pub(super) fn spend(&mut self, clock: &Clock, len: usize, limit: u32) {
        if let Some(cost) = (len as u32 * SECOND).checked_div(limit) {
            self.meter.spend(clock, cost, Meter::BANDWIDTH_BURST);
        }
    }

    /// When the next waiter can be served.
    pub(super) fn deadline(&self, clock: &Clock) -> Deadline {
        match self.has_waiters() {
            true => self.meter.until(clock).unwrap_or(Deadline::at(clock.now)),
            false => Deadline::NEVER,
        }
    }

    /// Forgets what was spent under an earlier limit.
    pub(super) fn reset(&mut self) {
        self.meter = bytemuck::zeroed();
    }
}
