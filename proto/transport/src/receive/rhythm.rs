//! Learns when the program will next send to a peer, so that acks can wait for that datagram.

use crate::clock::{Clock, MILLISECOND, Stamp};
use crate::params::{ACK_DELAY, LONG_ACK_DELAY};

/// Datagrams this close together belong to one tick.
const BURST: u32 = 4 * MILLISECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Rhythm {
    last_tick: Stamp,
    /// The time between the last two ticks.
    period: u16,
    /// The last two periods were alike, and too long for the usual delay but not for the long one.
    is_slow_and_steady: bool,
    /// The peer has been told that acks may wait long.
    is_announced: bool,
}

impl Rhythm {
    pub(super) fn on_data_sent(&mut self, clock: &Clock) {
        let gap = clock.age(self.last_tick);
        if gap >= BURST {
            self.is_slow_and_steady = gap.abs_diff(self.period.into()) <= gap / 4
                && (ACK_DELAY..=LONG_ACK_DELAY).contains(&with_slack(gap.min(LONG_ACK_DELAY)));
            (self.last_tick, self.period) = (clock.stamp(), gap.try_into().unwrap_or(u16::MAX));
        }
    }

    /// What an ack that leaves now says: whether later ones may wait long.
    pub(super) fn announce(&mut self, clock: &Clock) -> bool {
        self.is_announced = self.is_slow_and_steady && clock.age(self.last_tick) <= LONG_ACK_DELAY;
        self.is_announced
    }

    /// How long an ack that is owed from now on may wait.
    pub(super) fn ack_delay(&self, clock: &Clock) -> u32 {
        match self.is_announced && self.is_slow_and_steady {
            true => with_slack(self.period.into())
                .saturating_sub(clock.age(self.last_tick))
                .max(ACK_DELAY),
            false => ACK_DELAY,
        }
    }
}

fn with_slack(period: u32) -> u32 {
    period + period / 8
}
