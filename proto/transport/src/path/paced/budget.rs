//! The largest window, from the loss that it has lately met.
//!
//! A crowd of small windows meets the link's limit every few datagrams, and Cubic's growth would lose a
//! large share of them. So the window may grow only while its loss is within a budget.

use super::round::{Counts, DATAGRAM};
use super::share::Share;

/// The most loss that we may cause.
pub(super) const BUDGET: Share = Share::ratio(6, 100);
/// What has lately gone unused of the budget counts this many times, so that a clean path is no brake.
const SAVINGS: u32 = 3;
/// A lost datagram costs a small window this fraction of itself.
const LEAST_INERTIA: u32 = 9;
/// The loss is averaged over about this many datagrams.
pub(super) const MEMORY: u32 = 128 * DATAGRAM;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct LossBudget {
    loss: Share,
}

impl LossBudget {
    pub(super) fn on_round(&mut self, counts: Counts) {
        let (arrived, lost) = counts.without_outage();
        self.loss = Share::ratio(self.loss.of(MEMORY) + lost, MEMORY + arrived + lost);
    }

    pub(super) fn recent_loss(&self) -> Share {
        self.loss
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
