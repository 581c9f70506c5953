//! Steering by delay, after Copa (Arun and Balakrishnan, NSDI 2018).
//!
//! The window grows until a target number of our bytes sit in a queue, and then gives them all up.
//! If that keeps failing to empty the queue, another flow is filling it, and the window follows loss
//! alone, as that flow's does.

use super::round::Round;
use crate::clock::{Clock, SECOND, Stamp};
use crate::path::delay::Lowest;

/// The lowest round trip is kept for both of these, to outlast a cycle of a neighbour's queue.
const BASE_PERIOD: u32 = 8 * SECOND;
const BASE_ROUNDS: u32 = 48;
/// The window grows by at most this fraction in a round, for a shallow queue gives no warning.
const GROWTH_DIVISOR: u32 = 8;
/// After this many rounds without a queue the neighbour is gone, and the step begins to double: Copa's
/// velocity.
const ROUNDS_TO_SPEED_UP: u8 = 3;
/// A futile drain or an overflow adds one to the signs of a neighbour, and a drain that works takes one
/// away. There are more than it takes to compete, for a neighbour's own reduction can pass for our drain.
const SIGNS_TO_COMPETE: u8 = 2;
const MOST_SIGNS: u8 = 4;
/// Beside a larger window, a neighbour's reductions are too rare for that.
const CERTAIN_DATAGRAMS: u32 = 32;
/// A competing window gains a datagram this often at most, or this many in a round. Other flows' growth
/// can pass for a neighbour, and a large window must not take the whole queue before it finds out.
const COMPETING_GAP: u32 = SECOND / 64;
const COMPETING_DATAGRAMS: u32 = 16;
/// A competing flow drains this long after the queue was last at its shortest. Every flow saw that
/// moment, so they drain together, as in BBR.
const PROBE_PERIOD: u32 = 4 * SECOND;
const ROUNDS_BETWEEN_PROBES: u8 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum Phase {
    Growing = 0,
    /// The round in which less is sent.
    Draining,
    /// The round whose acks show what that did.
    Checking,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Copa {
    base: Lowest,
    /// The round trip that called for the present drain, or else the lowest since the last one.
    rtt_before: u32,
    lowest_at: Stamp,
    /// The window during that drain. It stays if the drain works.
    drained_window: u32,
    phase: Phase,
    signs: u8,
    rounds_since_drain: u8,
    empty_rounds: u8,
}

impl Copa {
    pub(super) fn is_competing(&self) -> bool {
        self.signs >= SIGNS_TO_COMPETE
    }

    /// What a drain leaves of `window`. A competing flow expects nothing of it, and keeps it short.
    pub(super) fn usable(&self, window: u32) -> u32 {
        match self.phase {
            Phase::Growing => window,
            Phase::Checking if self.is_competing() => window,
            _ => self.drained_window,
        }
    }

    /// Whether a drain should empty the queue. Its window alone must then hold the flow back: a pace
    /// from the queue's round trips would go on to leave the link idle.
    pub(super) fn is_emptying(&self) -> bool {
        self.phase != Phase::Growing && !self.is_competing()
    }

    pub(super) fn on_sample(&mut self, clock: &Clock, sample: u32) {
        let period = BASE_PERIOD.max(sample.saturating_mul(BASE_ROUNDS));
        self.base.update(clock, sample, period);
    }

    /// The reduction will shorten the queue, so a drain under way can show nothing. But a queue
    /// that overflows before we have drained it is as good a sign of a neighbour as a futile drain.
    pub(super) fn on_congestion(&mut self, at_queue: bool) {
        self.signs = (self.signs + u8::from(at_queue)).min(MOST_SIGNS);
        self.phase = Phase::Growing;
    }

    pub(super) fn base(&self) -> u32 {
        self.base.get()
    }

    fn delay(&self, rtt: u32) -> u32 {
        rtt.saturating_sub(self.base.get())
    }

    /// How many bytes of `window` sit in a queue when the round trip is `rtt`.
    fn queued(&self, window: u32, rtt: u32, lump: u32) -> u32 {
        let queued = u64::from(window) * u64::from(self.delay(rtt)) / u64::from(rtt.max(1));
        (queued as u32).saturating_sub(lump)
    }

    /// Whether half of the target is queued.
    pub(super) fn sees_queue(&self, window: u32, mtu: u32, rtt: u32, lump: u32) -> bool {
        u64::from(self.queued(window, rtt, lump)).pow(2) > u64::from(window) * u64::from(mtu) / 4
    }

    /// The next window. `ceiling` is what loss allows, if any has been seen.
    pub(super) fn steer(
        &mut self,
        clock: &Clock,
        round: &Round,
        window: u32,
        ceiling: Option<u32>,
        mtu: u32,
    ) -> u32 {
        let queued = self.queued(window, round.rtt, round.lump);
        let target = target(window, mtu);
        let is_empty = queued < target / 4;
        self.rounds_since_drain = self.rounds_since_drain.saturating_add(1);
        match self.phase {
            Phase::Draining => {
                self.phase = Phase::Checking;
                return window;
            }
            Phase::Checking => {
                let drained = self.drained_window;
                (self.phase, self.rounds_since_drain, self.empty_rounds) = (Phase::Growing, 0, 0);
                let worked = self.delay(round.rtt) <= self.delay(self.rtt_before) / 2;
                (self.rtt_before, self.lowest_at) = (round.rtt, clock.stamp());
                if worked {
                    // A neighbour may have backed off just then. If not, the next drain will work too.
                    let kept = if self.is_competing() { window } else { drained };
                    self.signs = match window > CERTAIN_DATAGRAMS * mtu {
                        true => 0,
                        false => self.signs.saturating_sub(1),
                    };
                    return kept;
                }
                self.signs = (self.signs + 1).min(MOST_SIGNS);
                return if self.signs == 1 {
                    window.midpoint(drained)
                } else {
                    window
                };
            }
            Phase::Growing => {}
        }
        self.empty_rounds = match is_empty {
            true => self.empty_rounds.saturating_add(1),
            false => 0,
        };
        if self.is_competing() && !is_empty {
            if round.rtt < self.rtt_before {
                (self.rtt_before, self.lowest_at) = (round.rtt, clock.stamp());
            } else if clock.age(self.lowest_at) > PROBE_PERIOD
                && self.rounds_since_drain >= ROUNDS_BETWEEN_PROBES
            {
                self.drain(
                    round,
                    window.saturating_sub(queued).clamp(window / 4, window / 2),
                );
            }
            let most = window + (round.rtt / COMPETING_GAP).max(COMPETING_DATAGRAMS) * mtu;
            return ceiling
                .unwrap_or(window + window / GROWTH_DIVISOR)
                .min(most);
        }
        if queued > target {
            self.drain(
                round,
                window.saturating_sub(queued + target / 8).max(window / 2),
            );
            return window;
        }
        let velocity = self.empty_rounds.saturating_sub(ROUNDS_TO_SPEED_UP).min(12);
        if velocity > 0 {
            self.signs = 0;
        }
        let step = ((target / 4) << velocity).min(window.min(round.carried()) / GROWTH_DIVISOR);
        (window + step).min(ceiling.unwrap_or(u32::MAX))
    }

    fn drain(&mut self, round: &Round, window: u32) {
        (self.phase, self.rtt_before, self.drained_window) = (Phase::Draining, round.rtt, window);
    }
}

/// How many bytes may sit in the queue. It grows with the window, but more slowly, so the larger of
/// two flows gives way first.
fn target(window: u32, mtu: u32) -> u32 {
    (window.isqrt() * mtu.isqrt()).max(2 * mtu) - mtu
}
