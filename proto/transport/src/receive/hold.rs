//! Keeps a sender without credit alive, and all but still, while it waits for a reservation.
//!
//! Stock ENet doubles its wait for a command that is not acked, and in the end gives up. Nothing makes
//! it repeat one sooner. So its window is cut to the least, what that holds is stored, and the acks are
//! given just often enough. When its turn comes it gets them and its window, and goes on at once.

use super::record::Arrival;
use crate::clock::Clock;

/// A hold counts time in one byte, in units of this many milliseconds.
const TICK: u16 = 256;
/// While an old ack answers each copy of a command, stock gives it up after 10 s at the soonest.
const LONGEST_DELAY: u8 = (8000 / TICK) as u8;

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum State {
    Off = 0,
    /// The sender has yet to hear of its window. What it sent under the old one is refused.
    Narrowing,
    Withholding,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Hold {
    state: State,
    /// When the sender last had all its acks.
    since: u8,
}

impl Hold {
    pub(super) fn is_on(&self) -> bool {
        self.state != State::Off
    }

    pub(super) fn begin(&mut self, clock: &Clock) {
        (self.state, self.since) = (State::Narrowing, ticks(clock));
    }

    /// The sender has acked our latest settings.
    pub(crate) fn on_window_heard(&mut self) {
        if self.state == State::Narrowing {
            self.state = State::Withholding;
        }
    }

    pub(super) fn refuses(&self, arrival: &Arrival<'_>) -> bool {
        self.state == State::Narrowing && arrival.fragment.is_some()
    }

    pub(super) fn withholds(&self, arrival: &Arrival<'_>) -> bool {
        self.state == State::Withholding && arrival.fragment.is_some()
    }

    pub(super) fn is_overdue(&self, clock: &Clock) -> bool {
        ticks(clock).wrapping_sub(self.since) >= LONGEST_DELAY
    }

    pub(super) fn on_acks_given(&mut self, clock: &Clock) {
        self.since = ticks(clock);
    }

    pub(super) fn end(&mut self) {
        self.state = State::Off;
    }
}

fn ticks(clock: &Clock) -> u8 {
    (clock.millis / TICK) as u8
}
