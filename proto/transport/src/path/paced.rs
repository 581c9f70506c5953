//! The paced congestion controller.
//!
//! Once a round trip it works out how many of its bytes sit in a queue: the delivery rate times
//! the rise in the round trip. It steers that toward a few datagrams. The target grows with the
//! square root of the window, so flows that share a queue settle at equal rates. Loss matters only
//! when it jumps above what the path has been losing anyway.

use super::rtt::{Lowest, Rtt};
use super::{Feedback, Meter};
use crate::Instant;
use crate::clock::{Clock, Deadline, MILLISECOND, SECOND};

const INITIAL_DATAGRAMS: u32 = 8;
const LEAST_DATAGRAMS: u32 = 4;
const LARGEST_WINDOW: u32 = 64 << 20;
/// After this many rounds without a queue the window doubles each round. Before that it grows by
/// half as much for each round less.
const ROUNDS_TO_DOUBLING: u8 = 6;
/// Rounds without a queue before the window grows by more than a step.
const ROUNDS_TO_GROWTH: u8 = 2;
/// How long the lowest round trip is trusted, and how often a standing queue is drained to see it.
const BASE_PERIOD: u32 = 4 * SECOND;
/// Acks this close together arrived in one lump.
const LUMP_SPAN: u32 = MILLISECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum Phase {
    Steering = 0,
    /// Half the window is withheld for a round, so that every flow sees the path's own round trip.
    Draining,
    /// The round whose acks are those of the drained one.
    Refilling,
}

/// From sending a datagram until it is acked.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
struct Round {
    started: Instant,
    ends_at_order: u32,
    acked: u32,
    lost: u32,
    /// Zero until the first sample.
    lowest_rtt: u32,
    largest_lump: u32,
    /// Data had to wait, so the round tested the window.
    limited: bool,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Paced {
    meter: Meter,
    base: Lowest,
    /// When the round trip was last as low as the base.
    base_seen: Instant,
    round: Round,
    lump_started: Instant,
    lump: u32,
    previous_lump: u32,
    window: u32,
    /// The bytes that should sit in the bottleneck's queue.
    target: u32,
    mtu: u32,
    /// Bytes carried and lost in recent rounds that were not overloaded.
    usual_carried: u32,
    usual_lost: u32,
    quiet_rounds: u8,
    was_limited: bool,
    queueing: bool,
    phase: Phase,
}

impl Paced {
    pub(super) fn open(&mut self, mtu: u32) {
        self.mtu = mtu;
        self.quiet_rounds = ROUNDS_TO_DOUBLING;
        self.set_window(INITIAL_DATAGRAMS * mtu);
    }

    #[inline]
    pub(super) fn window(&self) -> u32 {
        if self.phase == Phase::Draining {
            self.window / 2
        } else {
            self.window
        }
    }

    pub(super) fn is_queueing(&self) -> bool {
        self.queueing
    }

    fn set_window(&mut self, window: u32) {
        let window = window.clamp(LEAST_DATAGRAMS * self.mtu, LARGEST_WINDOW);
        if window != self.window || self.target == 0 {
            self.window = window;
            self.target = window.isqrt() * self.mtu.isqrt();
        }
    }

    /// The time that `bytes` take at the pace, which stays a little ahead of the window.
    #[inline]
    fn cost(&self, rtt: &Rtt, bytes: u32) -> u32 {
        let quarters = if self.quiet_rounds >= ROUNDS_TO_DOUBLING {
            8
        } else {
            5
        };
        (4 * u64::from(bytes) * u64::from(rtt.smoothed()) / (quarters * u64::from(self.window)))
            as u32
    }

    #[inline]
    pub(super) fn wait(&mut self, clock: &Clock) -> Option<Deadline> {
        self.meter.wait(clock)
    }

    pub(super) fn admits_express(&self, clock: &Clock, rtt: &Rtt) -> bool {
        self.meter.backlog(clock) <= MILLISECOND + self.cost(rtt, 2 * self.mtu)
    }

    #[inline]
    pub(super) fn on_sent(&mut self, clock: &Clock, rtt: &Rtt, bytes: u32) {
        // A game's frame is a burst after a pause, and should not be spread out.
        let burst = self.cost(rtt, INITIAL_DATAGRAMS / 2 * self.mtu);
        self.meter.spend(clock, self.cost(rtt, bytes), burst);
    }

    #[inline]
    pub(super) fn on_limited(&mut self) {
        self.round.limited = true;
    }

    pub(super) fn on_lost(&mut self, bytes: u32) {
        self.round.lost = self.round.lost.saturating_add(bytes);
    }

    #[inline]
    pub(super) fn on_feedback(&mut self, clock: &Clock, feedback: Feedback, next_order: u32) {
        self.round.acked = self.round.acked.saturating_add(feedback.bytes);
        if clock.now.micros_since(self.lump_started) >= LUMP_SPAN {
            (self.lump_started, self.lump) = (clock.now, 0);
        }
        self.lump = self.lump.saturating_add(feedback.bytes);
        self.round.largest_lump = self.round.largest_lump.max(self.lump);

        if let Some(sample) = feedback.sample {
            self.base
                .update(clock, sample, BASE_PERIOD + BASE_PERIOD / 2);
            if sample <= self.base.get() + self.base.get() / 64 {
                self.base_seen = clock.now;
            }
            if self.round.lowest_rtt == 0 || sample < self.round.lowest_rtt {
                self.round.lowest_rtt = sample;
            }
            self.grow(feedback.bytes, sample);
        }
        if feedback
            .newest
            .is_some_and(|order| order.wrapping_sub(self.round.ends_at_order).cast_signed() >= 0)
        {
            self.end_round(clock, next_order);
        }
    }

    /// What seems queued but is not: a program that runs once a frame acks in lumps, and what
    /// waits for its frame does not wait at the bottleneck.
    #[inline]
    fn tolerance(&self) -> u32 {
        self.round
            .largest_lump
            .max(self.previous_lump)
            .saturating_sub(2 * self.mtu)
    }

    /// How many of `bytes`, delivered over `elapsed`, are queued when the round trip is `rtt`.
    fn queued(&self, bytes: u32, elapsed: u32, rtt: u32) -> u32 {
        let rise = rtt.saturating_sub(self.base.get());
        let queued = u64::from(bytes) * u64::from(rise) / u64::from(elapsed.max(rtt).max(1));
        (queued as u32).saturating_sub(self.tolerance())
    }

    /// Growth stops at the first ack that shows a queue, not a round later.
    #[inline]
    fn grow(&mut self, acked: u32, sample: u32) {
        if (self.round.limited || self.was_limited)
            && self.quiet_rounds >= ROUNDS_TO_GROWTH
            && self.phase == Phase::Steering
            && self.queued(self.window, sample, sample) < self.target / 2
        {
            let growth = acked >> (ROUNDS_TO_DOUBLING - self.quiet_rounds);
            self.window = self.window.saturating_add(growth).min(LARGEST_WINDOW);
        }
    }

    fn end_round(&mut self, clock: &Clock, next_order: u32) {
        let round = self.round;
        self.phase = match self.phase {
            Phase::Draining => Phase::Refilling,
            Phase::Refilling => Phase::Steering,
            Phase::Steering => {
                self.steer(clock, &round);
                let stale = round.limited && clock.now.micros_since(self.base_seen) > BASE_PERIOD;
                if stale {
                    self.base_seen = clock.now;
                }
                if stale {
                    Phase::Draining
                } else {
                    Phase::Steering
                }
            }
        };
        (self.was_limited, self.previous_lump) = (round.limited, round.largest_lump);
        self.round = Round {
            started: clock.now,
            ends_at_order: next_order,
            ..bytemuck::zeroed()
        };
    }

    fn steer(&mut self, clock: &Clock, round: &Round) {
        let carried = round.acked.saturating_add(round.lost);
        let queued = self.queued(
            carried,
            clock.now.micros_since(round.started),
            round.lowest_rtt,
        );
        let overloaded = self.is_overloaded(carried, round.lost);
        self.queueing = overloaded || queued > self.target / 2;
        let tested = round.limited || self.was_limited;

        let window = if overloaded {
            self.window.min(round.acked).max(self.window / 2)
        } else if queued > self.target {
            self.window
                .saturating_sub((queued - self.target) / 2)
                .max(self.window / 2)
        } else if tested {
            self.window + (self.target - queued) / 2
        } else {
            self.window
        };
        self.target = if tested { 0 } else { self.target };
        self.set_window(window);

        if self.queueing {
            self.quiet_rounds = 0;
        } else if tested {
            self.quiet_rounds = (self.quiet_rounds + 1).min(ROUNDS_TO_DOUBLING);
        }
        if !overloaded {
            self.usual_carried = self.usual_carried - self.usual_carried / 16 + carried / 16;
            self.usual_lost = self.usual_lost - self.usual_lost / 16 + round.lost / 16;
        }
    }

    /// Whether a round lost more than chance explains: a queue too short to show as delay.
    fn is_overloaded(&self, carried: u32, lost: u32) -> bool {
        if lost <= 3 * self.mtu {
            return false;
        }
        let usual =
            u64::from(carried) * u64::from(self.usual_lost) / u64::from(self.usual_carried.max(1));
        let expected = (usual as u32).min(carried / 2) + carried / 32;
        lost - 3 * self.mtu > expected + 3 * expected.isqrt() * self.mtu.isqrt()
    }
}
