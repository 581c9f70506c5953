//! Bounds on the window from the loss that it has lately met.
//!
//! A crowd of small windows meets the link's limit every few datagrams. Cubic's growth would lose a
//! large share of them, and its reductions would starve the unlucky. So the window may grow only while
//! its loss is within a budget, and never falls below what TCP would keep at that loss.

use super::queue::Queue;
use super::round::{Counts, DATAGRAM};
use super::share::Share;
use crate::clock::MILLISECOND;

/// The most loss that we may cause.
pub(super) const BUDGET: Share = Share::ratio(6, 100);
/// What has lately gone unused of the budget counts this many times, so that a clean path is no brake.
const SAVINGS: u32 = 3;
/// A lost datagram costs a small window this fraction of itself.
const LEAST_INERTIA: u32 = 9;
/// The loss is averaged over about this many datagrams.
const MEMORY: u32 = 128 * DATAGRAM;
/// A round that loses this much more than arrives has met an outage, or a peer that holds data back.
/// The rest of that loss says nothing of the rate.
const LONGEST_RUN: u32 = 4 * DATAGRAM;

/// The least window without loss.
const SAFE_DATAGRAMS: u32 = 5;
/// The loss that halves it, and the same if a queue shows that the loss is a crowd's.
const HALVING_LOSS: Share = Share::ratio(85, 1000);
const HALVING_LOSS_AT_A_QUEUE: Share = Share::ratio(80, 1000);
/// However crowded the link, a datagram leaves this often.
const LONGEST_GAP: u32 = 500 * MILLISECOND;
const LEAST_WINDOW: u32 = 16;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct LossBudget {
    loss: Share,
}

impl LossBudget {
    pub(super) fn on_round(&mut self, counts: Counts) {
        let arrived = counts.carried - counts.lost;
        let lost = counts.lost.min(arrived + LONGEST_RUN);
        self.loss = Share::ratio(self.loss.of(MEMORY) + lost, MEMORY + arrived + lost);
    }

    pub(super) fn recent_loss(&self) -> Share {
        self.loss
    }

    /// Follows TCP's window at the recent loss from below, as the equation of TFRC (RFC 5348) does.
    /// It falls with the power 3.5, to a tenth of a datagram at 25 %.
    pub(super) fn least_window(&self, queue: Queue, rtt: u32, mtu: u32) -> u32 {
        const ONE: u32 = 256;
        let halving = match queue {
            Queue::Likely | Queue::Standing => HALVING_LOSS_AT_A_QUEUE,
            Queue::Empty | Queue::Unknown => HALVING_LOSS,
        };
        let ratio = self.loss.of(ONE * ONE) * ONE / halving.of(ONE * ONE);
        let power = (ratio * ratio / ONE * ratio / ONE) * (ratio * ONE).isqrt() / ONE;
        let trickle = rtt / MILLISECOND * mtu / (LONGEST_GAP / MILLISECOND);
        (SAFE_DATAGRAMS * mtu * ONE / (ONE + power)).max(trickle.clamp(LEAST_WINDOW, 2 * mtu))
    }

    /// What `window` may become after a round. It stays level if the round lost just the budget. Chance
    /// moves a window's losses by its square root, so its inertia grows by that.
    pub(super) fn largest_window(&self, window: u32, counts: Counts, mtu: u32) -> u32 {
        let allowed = BUDGET.of(counts.carried);
        let saved = allowed.saturating_sub(self.loss.of(counts.carried));
        let inertia = DATAGRAM * (12 * window / mtu).isqrt().max(LEAST_INERTIA);
        let largest = u64::from(window) * u64::from(inertia + allowed + SAVINGS * saved);
        (largest.div_ceil((inertia + counts.lost).into()) as u32).max(window / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MTU: u32 = 1000;

    fn at_loss(percent: u32) -> LossBudget {
        LossBudget {
            loss: Share::ratio(percent, 100),
        }
    }

    #[test]
    fn the_least_window_falls_with_loss_to_two_datagrams_a_second() {
        let least = |percent, rtt| at_loss(percent).least_window(Queue::Likely, rtt, MTU);
        assert_eq!([least(0, 10_000), least(8, 10_000)], [5 * MTU, 5 * MTU / 2]);
        assert!((80..100).contains(&least(25, 10_000)));
        assert_eq!(least(100, 100_000), MTU / 5);
    }

    #[test]
    fn an_outage_leaves_most_of_the_least_window() {
        let mut budget = at_loss(0);
        budget.on_round(Counts::of(301, 300, 0));
        assert!(budget.least_window(Queue::Unknown, 10_000, MTU) > 4 * MTU);
    }

    #[test]
    fn a_window_grows_within_the_budget_and_shrinks_beyond_it() {
        let after = |percent| {
            let counts = Counts::of(100, percent, 0);
            at_loss(percent).largest_window(100 * MTU, counts, MTU) / MTU
        };
        assert!(after(0) > 150 && after(5) > 100);
        assert!((99..=100).contains(&after(6)));
        assert!(after(8) < 97 && after(90) == 50);
    }
}
