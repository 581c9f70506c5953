//! Sums acks and losses over rounds. A round lasts until a datagram sent in it is acked.

use crate::clock::{Clock, MILLISECOND, Stamp};
use crate::path::Feedback;

/// Acks this close together arrived in one lump.
const LUMP_SPAN: u32 = MILLISECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Round {
    pub(super) acked: u32,
    pub(super) lost: u32,
    /// The lowest round trip of a full datagram, or zero.
    pub(super) rtt: u32,
    /// What seems queued but is not: a program that runs once a frame acks in lumps, and what waits
    /// for its frame does not wait at the bottleneck.
    pub(super) lump: u32,
    /// Data had to wait for the window or the pace.
    pub(super) limited: bool,
    /// Its acks are for what was sent before a loss reduced the window.
    pub(super) settling: bool,
}

impl Round {
    pub(super) fn carried(&self) -> u32 {
        self.acked.saturating_add(self.lost)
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

    pub(super) fn on_lost(&mut self, bytes: u32, order: u32) {
        if is_from(order, self.answered_order) {
            self.current.lost = self.current.lost.saturating_add(bytes);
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
        let mut round = Round {
            lump: self.lump(mtu),
            ..self.current
        };
        if round.settling {
            round.acked = feedback.bytes;
        } else {
            // It must stay near, for orders wrap.
            self.answered_order = self.ends_at_order.wrapping_sub(1 << 24);
        }
        self.current = Round {
            lump: self.current.lump / 2,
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
