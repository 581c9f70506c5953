//! Sums acks and losses over rounds. A round lasts until a datagram sent in it is acked.

use super::evidence::is_second_of_pair;
use crate::clock::{Clock, MILLISECOND, Stamp};
use crate::path::Feedback;

/// Acks this close together arrived in one lump.
const LUMP_SPAN: u32 = MILLISECOND;
/// A full datagram, in [`Counts`].
pub(super) const DATAGRAM: u32 = 256;
/// A round that loses this much more than arrives has met an outage, or a peer that holds data back.
/// The rest of that loss says nothing of the rate.
const LONGEST_RUN: u32 = 4 * DATAGRAM;

/// A round's traffic in fractions of a datagram, which is how chance counts it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counts {
    pub(super) carried: u32,
    pub(super) lost: u32,
    /// Those of the lost that were the second of a pair.
    pub(super) lost_seconds: u32,
}

impl Counts {
    /// What arrived, and what was lost up to the [`LONGEST_RUN`] more than that.
    pub(super) fn without_outage(self) -> (u32, u32) {
        let arrived = self.carried - self.lost;
        (arrived, self.lost.min(arrived + LONGEST_RUN))
    }
}

#[cfg(test)]
impl Counts {
    pub(super) fn of(carried: u32, lost: u32, lost_seconds: u32) -> Self {
        Self {
            carried: carried * DATAGRAM,
            lost: lost * DATAGRAM,
            lost_seconds: lost_seconds * DATAGRAM,
        }
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Round {
    pub(super) acked: u32,
    pub(super) lost: u32,
    pub(super) lost_seconds: u32,
    /// The lowest round trip of a full datagram, or zero.
    pub(super) rtt: u32,
    /// What seems queued but is not: a program that runs once a frame acks in lumps, and what waits
    /// for its frame does not wait at the bottleneck.
    pub(super) lump: u32,
    /// Data had to wait for the window or the pace.
    pub(super) limited: bool,
    /// Its acks and losses are for what was sent before a loss reduced the window.
    pub(super) settling: bool,
    /// The pace allowed several datagrams at once.
    pub(super) had_burst: bool,
    /// Repairs have been sent, so an ack may be late for having waited for one.
    pub(super) follows_repairs: bool,
}

impl Round {
    pub(super) fn carried(&self) -> u32 {
        self.acked.saturating_add(self.lost)
    }

    /// How many times `window` has been lost, beyond what has arrived.
    pub(super) fn windows_lost(&self, window: u32) -> u32 {
        self.lost.saturating_sub(self.acked) / window
    }

    pub(super) fn counts(&self, mtu: u32) -> Counts {
        let count = |bytes: u32| {
            let bytes = bytes.min(mtu << 17);
            bytes / mtu * DATAGRAM + bytes % mtu * DATAGRAM / mtu
        };
        Counts {
            carried: count(self.carried()),
            lost: count(self.lost),
            lost_seconds: count(self.lost_seconds).min(count(self.lost)),
        }
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Rounds {
    current: Round,
    ends_at_order: u32,
    /// Losses before this order have been answered already.
    answered_order: u32,
    lump_start: Stamp,
    lump: u32,
}

impl Rounds {
    pub(super) fn so_far(&self) -> &Round {
        &self.current
    }

    /// As [`Round::lump`], for the round so far.
    pub(super) fn lump(&self, mtu: u32) -> u32 {
        self.current.lump.saturating_sub(2 * mtu)
    }

    pub(super) fn on_limited(&mut self) {
        self.current.limited = true;
    }

    pub(super) fn on_burst(&mut self) {
        self.current.had_burst = true;
    }

    pub(super) fn on_repair_sent(&mut self) {
        self.current.follows_repairs = true;
    }

    pub(super) fn on_lost(&mut self, bytes: u32, order: u32) {
        let round = &mut self.current;
        if round.settling || is_from(order, self.answered_order) {
            round.lost = round.lost.saturating_add(bytes);
            if is_second_of_pair(order) {
                round.lost_seconds = round.lost_seconds.saturating_add(bytes);
            }
        }
    }

    pub(super) fn on_acked(&mut self, clock: &Clock, bytes: u32, sample: Option<u32>) {
        let round = &mut self.current;
        round.acked = round.acked.saturating_add(bytes);
        if let Some(sample) = sample.filter(|&sample| round.rtt == 0 || sample < round.rtt) {
            round.rtt = sample;
        }
        if clock.age(self.lump_start) >= LUMP_SPAN {
            (self.lump_start, self.lump) = (clock.stamp(), 0);
        }
        self.lump = self.lump.saturating_add(bytes);
        round.lump = round.lump.max(self.lump);
    }

    /// Returns the round that `feedback` ends, if any. An ack of a ping ends none, so that a peer
    /// that holds data back for long costs one round.
    pub(super) fn finish(
        &mut self,
        feedback: Feedback,
        next_order: u32,
        mtu: u32,
    ) -> Option<Round> {
        let newest = feedback.newest.filter(|_| feedback.bytes > 0)?;
        if !is_from(newest, self.ends_at_order) {
            return None;
        }
        let round = Round {
            lump: self.lump(mtu),
            ..self.current
        };
        if !round.settling {
            // It must stay near, for orders wrap.
            self.answered_order = self.ends_at_order.wrapping_sub(1 << 24);
        }
        self.current = Round {
            lump: self.current.lump / 2,
            follows_repairs: self.current.follows_repairs,
            ..bytemuck::zeroed()
        };
        self.ends_at_order = next_order;
        Some(round)
    }

    /// Forgets a round that tested nothing.
    pub(super) fn restart(&mut self, next_order: u32) {
        self.current = bytemuck::zeroed();
        (self.ends_at_order, self.answered_order) = (next_order, next_order);
    }

    /// The window has just been reduced for all the losses before `next_order`.
    pub(super) fn settle(&mut self, next_order: u32) {
        (self.current.settling, self.answered_order) = (true, next_order);
    }
}

fn is_from(order: u32, first: u32) -> bool {
    order.wrapping_sub(first).cast_signed() >= 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_round_loses_no_more_than_it_carried() {
        let round = Round {
            acked: 1,
            lost: 20_000_099,
            ..bytemuck::zeroed()
        };
        let counts = round.counts(100);
        assert!(counts.lost <= counts.carried, "{counts:?}");
    }
}
