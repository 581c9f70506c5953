//! A peer's wait for a reservation, and its turn.

use super::{Receiver, largest_command};
use crate::context::Context;
use crate::features::HOLDING;
use crate::memory::Reservation;
use crate::params::Extensions;
use crate::receive::{Arrival, Hold, Inbound};
use crate::wakeups::Timer;

impl Receiver {
    /// Follows up `arrival`, which may have put its peer in the line for a reservation or taken it out.
    pub(super) fn follow_line(
        &mut self,
        hold: &mut Hold,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) {
        let is_waiting = self.buffer.account.reservation().is_waiting();
        let can_hold = arrival.fragment.is_some() && !cx.params.has(Extensions::CREDIT);
        if is_waiting && can_hold && !hold.is_on() {
            hold.begin(cx.clock);
            cx.start(Timer::Reservation, 0);
        } else if !is_waiting && hold.is_on() {
            cx.start(Timer::Reservation, 0);
        }
        self.refusing |= hold.is_on();
    }

    /// Gives a held sender its acks when its wait is over. Before that it gets them only in time to stay
    /// alive, and if there is room for what it will then send. Returns whether it is to have the least window.
    pub(crate) fn check_hold(
        &mut self,
        channels: &mut [Inbound],
        hold: &mut Hold,
        cx: &mut Context<'_, '_>,
    ) -> bool {
        let account = &self.buffer.account;
        if !account.reservation().is_waiting() {
            hold.end();
        }
        if hold.is_on() {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
        }
        // Each ack brings another fragment.
        let acks = self.acks.withheld.get().map_or(0, |acks| acks.len(cx));
        let has_room = acks as u32 * largest_command(cx) <= account.stuck_room(cx);
        if !hold.is_on() || hold.is_overdue(cx.clock) && has_room {
            self.acks.release(channels, cx);
            hold.on_acks_given(cx.clock);
        }
        hold.is_on() || account.has_short_loan(cx)
    }

    /// Serves this peer, which is first in line for a reservation. Returns whether it has left the line.
    pub(crate) fn grant(&mut self, cx: &mut Context<'_, '_>) -> bool {
        let was_held = HOLDING && self.refusing && self.buffer.account.reservation().is_waiting();
        let is_served = self.buffer.account.grant(cx);
        if was_held && is_served {
            cx.start(Timer::Reservation, 0);
        }
        is_served
    }

    /// Returns whether this peer holds memory that others wait for, and has stopped moving.
    pub(crate) fn check_reservation(&mut self, cx: &mut Context<'_, '_>) -> bool {
        self.buffer.account.on_timer(cx, self.has_ready())
    }
}
