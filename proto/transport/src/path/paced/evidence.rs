//! Tests whether loss is random, by which datagrams it strikes.
//!
//! A flow in a crowd loses as much whatever its own rate, just as on a bad link. But a full queue or an
//! empty policer seldom has room for two datagrams at once, so it drops the second of a pair several
//! times as often as any other. Random loss has no such preference. This is a sequential test of the
//! two: each loss moves a score, until that reaches a bound.

use super::budget::BUDGET;
use super::filter::Load;
use super::queue::Queue;
use super::round::{Counts, DATAGRAM, Round};

/// One datagram in this many directly follows the one before. More would overflow a short queue.
const PAIR_PERIOD: u32 = 4;
/// A smaller window is harmed by pairs in a crowd, and sends them only on suspicion.
const DATAGRAMS_FOR_PAIRS: u32 = 8;

/// What a lost datagram adds to the score, in tenths.
const SECOND_OF_PAIR: i32 = -20;
const ANY_OTHER: i32 = 15;
const AT_EMPTY_QUEUE: i32 = 10;
/// Heavy loss without pairs proves nothing, but sets off a test now and then. Loss that leaves
/// the flow only a trickle does so sooner.
const UNEXPLAINED: i32 = 1;
const STALLING: i32 = 3;
/// Without a test to uphold it, a score fades.
const UNTESTED: i32 = -4;

const fn score(datagrams: i16) -> i16 {
    datagrams * DATAGRAM as i16
}
const HIGHEST: i16 = score(16);
const RANDOM: i16 = score(10);
const SUSPECTED: i16 = score(3);
const DOUBTED: i16 = score(1);
const CONGESTED: i16 = score(-8);

/// Whether the datagram of `order` is the second of a pair, while pairs are sent.
pub(super) fn is_second_of_pair(order: u32) -> bool {
    order % PAIR_PERIOD == 1
}

fn is_large(load: Load) -> bool {
    load.window >= DATAGRAMS_FOR_PAIRS * load.mtu
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Nothing,
    /// Congestion has joined loss that was random.
    NoLongerRandom,
    Congestion,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Evidence {
    score: i16,
    is_random: bool,
    sends_pairs: bool,
}

impl Evidence {
    pub(super) fn is_random(&self) -> bool {
        self.is_random
    }

    /// The loss has ended or fallen, so what spoke for its being random no longer does.
    pub(super) fn forget(&mut self) {
        (self.score, self.is_random) = (self.score.min(0), false);
    }

    pub(super) fn sends_pairs(&self) -> bool {
        self.sends_pairs
    }

    /// Decides on pairs for the next round. `has_cause` says that there is loss to explain.
    pub(super) fn plan(&mut self, load: Load, has_cause: bool) {
        let suspects = self.score >= if self.sends_pairs { DOUBTED } else { SUSPECTED };
        let is_large = is_large(load);
        self.sends_pairs = has_cause
            && match load.queue {
                Queue::Standing => false,
                Queue::Likely => is_large,
                Queue::Empty | Queue::Unknown => is_large || suspects,
            };
    }

    /// `is_at_limit` says that the window is about that of the last congestion.
    pub(super) fn on_round(
        &mut self,
        round: &Round,
        counts: Counts,
        load: Load,
        is_at_limit: bool,
    ) -> Finding {
        let mut weight = self.weigh(round, counts, load);
        // CoDel drops at random too, but only from a flow that is at the link's limit.
        if is_at_limit && is_large(load) {
            weight = weight.min(self.deficit());
        }
        let score = i32::from(self.score) + weight;
        self.score = score.clamp(i16::MIN.into(), HIGHEST.into()) as i16;
        if self.is_random && self.score < DOUBTED {
            (self.score, self.is_random) = (SUSPECTED, false);
            return Finding::NoLongerRandom;
        }
        if self.score < CONGESTED {
            self.score = CONGESTED / 2;
            return Finding::Congestion;
        }
        self.is_random |= self.score >= RANDOM;
        Finding::Nothing
    }

    /// How far the score is below zero. Where loss cannot be shown to be random, it may still make up
    /// that much, or chance alone would add up to congestion.
    fn deficit(&self) -> i32 {
        -i32::from(self.score.min(0))
    }

    fn weigh(&self, round: &Round, counts: Counts, load: Load) -> i32 {
        let weigh = |lost: u32, tenths: i32| lost.cast_signed() * tenths / 10;
        let fade = |lost| weigh(lost, UNTESTED).max(-i32::from(self.score.max(0)));
        let is_large = is_large(load);
        // A sender that wakes late sends in bursts, where most datagrams follow another directly.
        let is_tested = self.sends_pairs && !(round.had_burst && is_large);
        // The more is lost, the less the seconds can stand out.
        let others = load
            .recent_loss
            .complement()
            .of(counts.lost - counts.lost_seconds);
        let seconds = weigh(counts.lost_seconds, SECOND_OF_PAIR);
        let tested = seconds + weigh(others, ANY_OTHER);
        match load.queue {
            Queue::Standing => fade(counts.lost.min(2 * DATAGRAM)),
            Queue::Likely if is_tested && self.score > 0 => {
                tested.min(weigh(counts.lost.min(DATAGRAM), UNTESTED))
            }
            Queue::Likely if is_tested => tested.min(self.deficit()),
            Queue::Empty if is_tested => {
                seconds + weigh(counts.lost - counts.lost_seconds, -SECOND_OF_PAIR)
            }
            Queue::Empty => weigh(counts.lost, AT_EMPTY_QUEUE),
            Queue::Unknown if is_tested => tested,
            Queue::Unknown if !is_large && load.recent_loss > BUDGET.times(5, 4) => {
                let is_stalling = load.recent_loss > BUDGET.times(5, 2);
                weigh(
                    counts.lost,
                    if is_stalling { STALLING } else { UNEXPLAINED },
                )
            }
            _ => fade(counts.lost),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first thing found in rounds that each lose four datagrams, `seconds` of them in pairs.
    fn test(seconds: u32, queue: Queue, had_burst: bool) -> (bool, Option<Finding>) {
        let mut evidence: Evidence = bytemuck::zeroed();
        let round = Round {
            had_burst,
            ..bytemuck::zeroed()
        };
        let load = Load::of(80, queue);
        let finding = (0..10)
            .map(|_| {
                evidence.plan(load, true);
                evidence.on_round(&round, Counts::of(80, 4, seconds), load, false)
            })
            .find(|&finding| finding != Finding::Nothing);
        (evidence.is_random(), finding)
    }

    #[test]
    fn loss_is_random_only_if_it_spares_no_place_in_a_pair() {
        assert_eq!(test(1, Queue::Unknown, false), (true, None));
        assert_eq!(
            test(3, Queue::Unknown, false),
            (false, Some(Finding::Congestion))
        );
    }

    #[test]
    fn neither_loss_at_a_queue_nor_loss_from_bursts_is_found_random() {
        assert_eq!(test(1, Queue::Likely, false), (false, None));
        assert_eq!(test(1, Queue::Standing, false), (false, None));
        assert_eq!(test(1, Queue::Unknown, true), (false, None));
    }
}
