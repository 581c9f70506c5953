//! Tells the path's own loss from congestion. Loss that does not fall when the rate falls is the
//! path's, and only what exceeds it counts. Beyond the [`BUDGET`], that also takes [`Evidence`].

use super::budget::BUDGET;
use super::evidence::{Evidence, Finding};
use super::queue::Queue;
use super::round::{Counts, DATAGRAM, Round};
use super::share::Share;

/// Slow start has not had time to learn the path's loss, and tolerates this much.
const STARTING_LOSS: Share = Share::ratio(14, 100);
/// Rarer loss could be that of a neighbour which is taking its share.
const LEAST_LOSS: Share = Share::ratio(1, 400);
/// More than this is a flood, or an outage.
const MOST_LOSS: Share = Share::ratio(40, 100);
/// How much more than heavy loss is tolerated, besides a quarter of it.
const HEADROOM: Share = Share::ratio(4, 100);

/// How many reductions in a row must fail to end the loss. Other evidence saves one.
const FUTILE_REDUCTIONS: u8 = 3;
/// The excess, or the shortfall, of losses that chance explains.
const CHANCE: u32 = 4 * DATAGRAM;
const LOSSES_REMEMBERED: u32 = 32 * DATAGRAM;

/// The conditions in which a round ran.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) window: u32,
    pub(super) mtu: u32,
    pub(super) queue: Queue,
    pub(super) recent_loss: Share,
    pub(super) least_window: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Clear,
    Congestion,
    /// The last reductions were for loss that has proved to be the path's.
    PathLoss,
}

/// The traffic since the rate was last too high.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable)]
struct Sample {
    carried: u32,
    lost: u32,
}

impl Sample {
    fn add(&mut self, counts: Counts) {
        if self.carried > u32::MAX / 4 || self.lost > LOSSES_REMEMBERED {
            (self.carried, self.lost) = (self.carried / 2, self.lost / 2);
        }
        (self.carried, self.lost) = (self.carried + counts.carried, self.lost + counts.lost);
    }

    fn loss(&self) -> Share {
        Share::ratio(self.lost, self.carried)
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct LossFilter {
    /// The window at the last congestion.
    congested_window: u32,
    sample: Sample,
    /// The losses beyond what is tolerated, and those short of half the path's: cumulative sums that
    /// stop at zero.
    excess: u16,
    shortfall: u16,
    path_loss: Share,
    evidence: Evidence,
    futile_reductions: u8,
}

impl LossFilter {
    pub(super) fn is_random(&self) -> bool {
        self.evidence.is_random()
    }

    pub(super) fn has_path_loss(&self) -> bool {
        self.path_loss > Share::NONE
    }

    pub(super) fn sends_pairs(&self) -> bool {
        self.evidence.sends_pairs()
    }

    /// Decides on pairs for the next round.
    pub(super) fn plan(&mut self, load: Load, slow_start: bool) {
        let has_cause = self.has_path_loss()
            || self.futile_reductions > 0
            || slow_start && load.recent_loss > Share::NONE;
        self.evidence.plan(load, has_cause);
    }

    /// Whether a round of slow start, which need not be over, has lost too much.
    pub(super) fn is_flood(&self, counts: Counts) -> bool {
        let tolerated = self.tolerated_at_start().of(counts.carried);
        u32::from(self.excess) + counts.lost > tolerated + CHANCE * 3 / 4 + deviation(tolerated)
    }

    /// Takes a round after which slow start goes on.
    pub(super) fn on_starting_round(&mut self, round: &Round, counts: Counts, load: Load) {
        self.evidence.on_round(round, counts, load, false);
        let tolerated = self.tolerated_at_start().of(counts.carried);
        self.excess = accumulate(self.excess, counts.lost, tolerated);
        self.sample.add(counts);
    }

    /// What slow start lost before its last round was lost at lower rates, and is the path's.
    pub(super) fn end_slow_start(&mut self, load: Load) {
        (self.congested_window, self.excess) = (load.window, 0);
        if self.sample.lost > 2 * DATAGRAM && load.queue != Queue::Standing {
            self.raise_estimate();
        }
    }

    pub(super) fn judge(&mut self, round: &Round, counts: Counts, load: Load) -> Verdict {
        let (tolerated, margin) = (self.tolerated().of(counts.carried), self.margin(load));
        self.excess = accumulate(self.excess, counts.lost, tolerated);
        // A round that stalled may end before its losses are known.
        if counts.carried >= load.window / load.mtu * DATAGRAM / 2 {
            let expected = self.path_loss.of(counts.carried);
            self.shortfall = accumulate(self.shortfall, expected / 2, counts.lost);
        }

        let limit = self.congested_window;
        let is_at_limit = (limit - limit / 5..limit + limit / 4).contains(&load.window);
        let finding = self.evidence.on_round(round, counts, load, is_at_limit);
        if finding != Finding::Nothing {
            if finding == Finding::Congestion {
                self.lower_estimate();
            }
            (self.congested_window, self.excess) = (load.window, 0);
            self.restart();
            return Verdict::Congestion;
        }
        // With a queue the link is busy, so backing off costs nothing, and a neighbour will.
        if self.excess > margin || load.queue == Queue::Standing && counts.lost > 0 {
            self.excess = self.excess.min(margin / 2);
            return self.on_excess(counts, load);
        }
        self.sample.add(counts);
        if u32::from(self.shortfall) > CHANCE {
            self.lower_estimate();
            // Heavy loss is overrated at first, for a small window takes lost acks for lost datagrams.
            if self.path_loss <= BUDGET || self.sample.lost == 0 {
                self.evidence.forget();
            }
            if self.sample.lost == 0 {
                self.path_loss = Share::NONE;
            }
            self.restart();
        }
        Verdict::Clear
    }

    fn on_excess(&mut self, counts: Counts, load: Load) -> Verdict {
        let is_empty = load.queue == Queue::Empty;
        let before = core::mem::replace(&mut self.congested_window, load.window);
        let is_least = load.window <= load.least_window.max(load.mtu / 2) * 5 / 4;
        let has_backed_off = is_least || load.window < before - before / 12;
        // Within the budget, other evidence will do. Beyond it, a reduction must have been tried.
        let is_explained = match self.is_random() {
            true => self.tolerated() < BUDGET,
            false => is_empty,
        };
        let was_futile = load.queue != Queue::Standing && (has_backed_off || is_explained);
        self.futile_reductions = match was_futile {
            true => self.futile_reductions.saturating_add(1),
            false => 0,
        };
        // The last two of them are the sample, for an earlier one may just have been too small.
        let needed = FUTILE_REDUCTIONS - u8::from(is_empty || self.is_random());
        if self.futile_reductions < needed - 1 {
            self.sample = Sample::default();
            return Verdict::Congestion;
        }
        self.sample.add(counts);
        if self.futile_reductions >= needed
            && (is_empty || self.sample.loss() >= LEAST_LOSS)
            && self.raise_estimate()
        {
            (self.excess, self.shortfall) = (0, 0);
            return Verdict::PathLoss;
        }
        Verdict::Congestion
    }

    /// Returns whether much more is tolerated now.
    fn raise_estimate(&mut self) -> bool {
        let (before, loss) = (self.tolerated(), self.sample.loss());
        if self.is_random() {
            self.path_loss = self.path_loss.max(loss.min(MOST_LOSS));
        } else if loss < MOST_LOSS {
            self.path_loss = self.path_loss.max(loss.min(BUDGET));
        }
        self.tolerated() > before.times(5, 4)
    }

    fn lower_estimate(&mut self) {
        self.shortfall = 0;
        self.path_loss = match self.path_loss.times(1, 2) {
            loss if loss < LEAST_LOSS => Share::NONE,
            loss => loss,
        };
    }

    fn restart(&mut self) {
        (self.sample, self.futile_reductions) = (Sample::default(), 0);
    }

    fn tolerated(&self) -> Share {
        let most = match self.is_random() {
            true => self.path_loss.times(5, 4).plus(HEADROOM),
            false => BUDGET,
        };
        self.path_loss.times(2, 1).min(most)
    }

    fn tolerated_at_start(&self) -> Share {
        match self.is_random() {
            true => STARTING_LOSS.max(self.sample.loss().times(5, 4)),
            false => STARTING_LOSS,
        }
    }

    /// The excess that chance explains, with three deviations of a window's losses.
    fn margin(&self, load: Load) -> u16 {
        if !self.has_path_loss() {
            return 0;
        }
        let losses = self.tolerated().of(load.window / load.mtu * DATAGRAM);
        (CHANCE + 3 * deviation(losses)).min((u16::MAX - 1).into()) as u16
    }
}

/// The standard deviation of a number of `losses` that come at random.
fn deviation(losses: u32) -> u32 {
    losses.isqrt() * DATAGRAM.isqrt()
}

fn accumulate(sum: u16, plus: u32, minus: u32) -> u16 {
    let sum = (u32::from(sum) + plus).saturating_sub(minus);
    sum.try_into().unwrap_or(u16::MAX)
}

#[cfg(test)]
impl Load {
    pub(super) fn of(datagrams: u32, queue: Queue) -> Self {
        Self {
            window: datagrams * 1000,
            mtu: 1000,
            queue,
            recent_loss: Share::NONE,
            least_window: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(filter: &mut LossFilter, datagrams: u32, lost: u32, queue: Queue) -> Verdict {
        let counts = Counts::of(datagrams, lost, 0);
        filter.judge(&bytemuck::zeroed(), counts, Load::of(datagrams, queue))
    }

    fn lose_while_slowing(filter: &mut LossFilter, percent: u32, queue: Queue) -> [Verdict; 4] {
        [400, 300, 200, 100].map(|window| judge(filter, window, window * percent / 100, queue))
    }

    #[test]
    fn loss_that_outlasts_three_reductions_is_tolerated_until_it_ends() {
        let mut filter = bytemuck::zeroed();
        let verdicts = lose_while_slowing(&mut filter, 2, Queue::Unknown);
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
        let mut filter = bytemuck::zeroed();
        let verdicts = lose_while_slowing(&mut filter, 2, Queue::Standing);
        assert_eq!(verdicts, [Verdict::Congestion; 4]);
        for _ in 0..100 {
            assert_eq!(
                judge(&mut filter, 100, 2, Queue::Unknown),
                Verdict::Congestion
            );
        }
    }

    #[test]
    fn futile_reductions_alone_excuse_no_more_than_the_budget() {
        let mut filter = bytemuck::zeroed();
        lose_while_slowing(&mut filter, 20, Queue::Unknown);
        assert_eq!(filter.tolerated(), BUDGET);
    }
}
