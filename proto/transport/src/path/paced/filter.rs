//! Tells the path's own loss from congestion. Loss that does not fall when the rate falls is the
//! path's, and only what exceeds it counts.

use super::queue::Queue;
use super::round::Round;
use super::share::Share;

/// The most loss that is tolerated on slight evidence. It bounds what a crowd can cause when each
/// flow takes the others' overflow for the path's.
const MOST_TOLERATED: Share = Share::ratio(1, 16);
/// Loss beyond this is heavy, and is believed to be the path's only on strong evidence.
const MOST_LIGHT_LOSS: Share = Share::ratio(1, 14);
/// No crowd that keeps to [`MOST_TOLERATED`] loses this much.
const CLEARLY_HEAVY_LOSS: Share = Share::ratio(9, 100);
/// More than this is a flood, or an outage.
const MOST_LOSS: Share = Share::ratio(45, 100);

/// How many reductions in a row must fail to end light loss, and heavy loss, before it is the path's.
const FUTILE_FOR_LIGHT: u8 = 3;
const FUTILE_FOR_HEAVY: u8 = 5;
const LOSSES_TO_BELIEVE_HEAVY: u32 = 10;
const LOSSES_TO_RAISE: u32 = 8;
/// An estimate that has predicted this many losses well enough is checked afresh.
const LOSSES_TO_CHECK: u32 = 48;
const DATAGRAMS_TO_REFUTE_HEAVY: u8 = 64;
/// A window that stays below this has gained nothing from tolerating heavy loss.
const GAINFUL_DATAGRAMS: u32 = 6;
const MOST_MISTAKES: u8 = 4;

/// The conditions in which a round ran.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) window: u32,
    pub(super) mtu: u32,
    pub(super) queue: Queue,
    /// The window cannot be reduced much further.
    pub(super) is_least: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Clear,
    /// More was lost than usual, but chance may explain it.
    Doubtful,
    Congestion,
    /// Reductions have been failing to end heavy loss. A sharp one will show whose it is.
    Unrelieved,
    /// The last reductions were for loss that has proved to be the path's.
    PathLoss,
}

#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable)]
struct Sample {
    carried: u32,
    lost: u32,
}

impl Sample {
    fn add(&mut self, round: &Round) {
        if self.carried > u32::MAX / 4 {
            (self.carried, self.lost) = (self.carried / 2, self.lost / 2);
        }
        self.carried = self.carried.saturating_add(round.carried());
        self.lost = self.lost.saturating_add(round.lost);
    }

    fn loss(&self) -> Share {
        Share::ratio(self.lost, self.carried)
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct LossFilter {
    /// The bytes lost beyond what is tolerated: a cumulative sum that stops at zero.
    excess: u32,
    /// The window at the last congestion.
    congested_window: u32,
    sample: Sample,
    path_loss: Share,
    futile_reductions: u8,
    /// How often heavy loss was wrongly believed. Each time doubles the evidence needed.
    mistakes: u8,
}

impl LossFilter {
    /// Slow start gets the benefit of the doubt.
    pub(super) fn new() -> Self {
        Self {
            path_loss: MOST_TOLERATED.times(1, 2),
            ..bytemuck::zeroed()
        }
    }

    /// From now on only loss that has been seen is tolerated.
    pub(super) fn end_slow_start(&mut self, mtu: u32) {
        let seen = if self.sample.lost > 2 * mtu {
            self.sample.loss()
        } else {
            Share::NONE
        };
        self.path_loss = self.path_loss.min(seen);
    }

    /// Whether a round that is not yet over has lost too much already.
    pub(super) fn is_exceeded(&self, round: &Round, window: u32, mtu: u32) -> bool {
        round.lost > 0 && self.excess_after(round) > self.margin(window, mtu)
    }

    /// The last `datagrams` have all arrived.
    pub(super) fn on_clean_run(&mut self, datagrams: u8) {
        if datagrams >= DATAGRAMS_TO_REFUTE_HEAVY {
            (self.path_loss, self.mistakes) = (self.path_loss.min(MOST_LIGHT_LOSS), 0);
            if self.sample.loss() > MOST_LIGHT_LOSS {
                self.restart(0);
            }
        }
    }

    pub(super) fn judge(&mut self, round: &Round, load: Load) -> Verdict {
        let margin = self.margin(load.window, load.mtu);
        self.excess = self.excess_after(round);
        // With a queue the link is busy, so backing off costs nothing, and a neighbour will.
        if self.excess > margin || load.queue == Queue::Standing && round.lost > 0 {
            self.excess = self.excess.min(margin / 2);
            return self.on_excess(round, load);
        }
        self.sample.add(round);
        self.lower_estimate(load.mtu);
        if self.has_backed_off(load, 5) && self.sample.lost >= LOSSES_TO_RAISE * load.mtu {
            let before = self.tolerated();
            self.path_loss = self.path_loss.max(self.sample.loss().min(MOST_LIGHT_LOSS));
            if self.tolerated() > before.times(3, 2) {
                return Verdict::PathLoss;
            }
        }
        let doubt = margin.saturating_sub(4 * load.mtu) / 5 + load.mtu / 2;
        if self.excess > doubt {
            Verdict::Doubtful
        } else {
            Verdict::Clear
        }
    }

    pub(super) fn believes_heavy_loss(&self) -> bool {
        self.path_loss > MOST_LIGHT_LOSS
    }

    fn tolerated(&self) -> Share {
        match self.believes_heavy_loss() {
            true => self.path_loss.times(3, 2),
            false => self.path_loss.times(2, 1).min(MOST_TOLERATED),
        }
    }

    /// The excess that chance explains: four datagrams, and three deviations of a window's losses.
    fn margin(&self, window: u32, mtu: u32) -> u32 {
        match self.path_loss {
            Share::NONE => 0,
            _ => 4 * mtu + 3 * self.tolerated().of(window).isqrt() * mtu.isqrt(),
        }
    }

    fn excess_after(&self, round: &Round) -> u32 {
        self.excess
            .saturating_add(round.lost)
            .saturating_sub(self.tolerated().of(round.carried()))
    }

    /// Whether our rate is a `fraction` below what last congested the link, so that a loss should
    /// not be ours.
    fn has_backed_off(&self, load: Load, fraction: u32) -> bool {
        load.queue != Queue::Standing
            && load.window < self.congested_window - self.congested_window / fraction
    }

    fn on_excess(&mut self, round: &Round, load: Load) -> Verdict {
        let has_queue = load.queue == Queue::Standing;
        if self.believes_heavy_loss() && load.window < GAINFUL_DATAGRAMS * load.mtu && !has_queue {
            (self.path_loss, self.mistakes) =
                (MOST_LIGHT_LOSS, (self.mistakes + 1).min(MOST_MISTAKES));
        }
        let was_futile = self.has_backed_off(load, 12)
            || load.is_least && !has_queue
            || load.queue == Queue::Empty;
        let futile = if was_futile {
            self.futile_reductions.saturating_add(1)
        } else {
            0
        };
        let is_first = core::mem::replace(&mut self.congested_window, load.window) == 0;
        // One reduction may just have been too small.
        if futile <= 1 {
            if !is_first {
                self.restart(futile);
            }
            return Verdict::Congestion;
        }
        self.futile_reductions = futile;
        self.sample.add(round);
        let (loss, before) = (self.sample.loss(), self.tolerated());
        if loss > MOST_LOSS && self.sample.lost >= 6 * load.mtu {
            self.restart(1);
            return Verdict::Congestion;
        }
        if futile >= FUTILE_FOR_LIGHT {
            let believed = if self.is_heavy_loss_proved(load) {
                loss
            } else {
                loss.min(MOST_LIGHT_LOSS)
            };
            self.path_loss = self.path_loss.max(believed);
        }
        if self.tolerated() > before {
            self.restart(0);
            self.excess = 0;
            Verdict::PathLoss
        } else if before >= MOST_TOLERATED
            && loss > CLEARLY_HEAVY_LOSS
            && load.queue != Queue::Empty
        {
            Verdict::Unrelieved
        } else {
            Verdict::Congestion
        }
    }

    fn is_heavy_loss_proved(&self, load: Load) -> bool {
        let losses = self.sample.lost / load.mtu;
        let beyond = self
            .sample
            .lost
            .saturating_sub(MOST_TOLERATED.of(self.sample.carried))
            / load.mtu;
        losses >= LOSSES_TO_BELIEVE_HEAVY << self.mistakes
            && match load.queue {
                Queue::Empty => true,
                Queue::Unknown => {
                    self.futile_reductions >= FUTILE_FOR_HEAVY
                        && beyond.saturating_pow(2) >= 3 * losses
                }
                Queue::Likely | Queue::Standing => false,
            }
    }

    /// All that is lost is at least the path's loss, so an estimate that predicts three deviations
    /// more is wrong.
    fn lower_estimate(&mut self, mtu: u32) {
        let (loss, expected) = (
            self.sample.loss(),
            self.path_loss.of(self.sample.carried) / mtu,
        );
        let missing = expected.saturating_sub(self.sample.lost.div_ceil(mtu));
        let worth_pursuing = if self.futile_reductions > FUTILE_FOR_LIGHT {
            MOST_LIGHT_LOSS
        } else {
            CLEARLY_HEAVY_LOSS
        };
        if missing > expected / 3 && missing > (10 * expected).isqrt() {
            self.path_loss = match loss {
                Share::NONE => Share::NONE,
                _ => loss.times(5, 4).max(self.path_loss.times(1, 2)),
            };
            self.restart(0);
        } else if expected >= LOSSES_TO_CHECK && loss <= self.tolerated().max(worth_pursuing) {
            self.restart(0);
        }
    }

    fn restart(&mut self, futile_reductions: u8) {
        (self.sample, self.futile_reductions) = (Sample::default(), futile_reductions);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MTU: u32 = 1000;

    /// A filter whose slow start met no loss.
    fn clean() -> LossFilter {
        let mut filter = LossFilter::new();
        filter.end_slow_start(MTU);
        filter
    }

    fn judge(filter: &mut LossFilter, datagrams: u32, lost: u32, queue: Queue) -> Verdict {
        let round = Round {
            acked: (datagrams - lost) * MTU,
            lost: lost * MTU,
            ..bytemuck::zeroed()
        };
        filter.judge(
            &round,
            Load {
                window: datagrams * MTU,
                mtu: MTU,
                queue,
                is_least: false,
            },
        )
    }

    fn lose_two_percent_while_slowing(filter: &mut LossFilter, queue: Queue) -> [Verdict; 4] {
        [400, 300, 200, 100].map(|window| judge(filter, window, window / 50, queue))
    }

    #[test]
    fn loss_that_outlasts_three_reductions_is_tolerated_until_it_ends() {
        let mut filter = clean();
        let verdicts = lose_two_percent_while_slowing(&mut filter, Queue::Unknown);
        assert_eq!(verdicts[..3], [Verdict::Congestion; 3]);
        assert_eq!(verdicts[3], Verdict::PathLoss);
        assert_eq!(judge(&mut filter, 400, 8, Queue::Unknown), Verdict::Clear);
        assert_eq!(
            judge(&mut filter, 400, 60, Queue::Unknown),
            Verdict::Congestion
        );

        assert_eq!(judge(&mut filter, 1000, 0, Queue::Unknown), Verdict::Clear);
        assert_eq!(
            judge(&mut filter, 400, 1, Queue::Unknown),
            Verdict::Congestion
        );
    }

    #[test]
    fn loss_at_a_standing_queue_or_at_one_rate_is_always_congestion() {
        let mut filter = clean();
        let verdicts = lose_two_percent_while_slowing(&mut filter, Queue::Standing);
        assert_eq!(verdicts, [Verdict::Congestion; 4]);
        for _ in 0..100 {
            assert_eq!(
                judge(&mut filter, 100, 2, Queue::Unknown),
                Verdict::Congestion
            );
        }
    }
}
