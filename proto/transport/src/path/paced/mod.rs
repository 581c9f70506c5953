//! The paced controller: Copa's use of delay, under Cubic's response to loss.
//!
//! Once a round trip, [`Copa`] proposes a window from the queueing delay. [`Cubic`] caps it once a
//! loss has shown congestion, and [`LossFilter`] says which losses do. [`LossBudget`] bounds
//! the result from above, and [`Floor`] from below.

mod budget;
mod copa;
mod cubic;
mod evidence;
mod filter;
mod floor;
mod pacer;
mod queue;
mod round;
mod share;
mod shedder;

use self::budget::{BUDGET, LossBudget};
use self::copa::Copa;
use self::cubic::{BETA, Cubic};
use self::filter::{Load, LossFilter, Verdict};
use self::floor::Floor;
use self::pacer::Pacer;
use self::queue::{Queue, QueueWatch};
use self::round::{Round, Rounds};
use self::share::Share;
use self::shedder::Shedder;
use super::controller::{Controller, Signals};
use super::delay::Interval;
use super::{Allowance, Feedback};
use crate::clock::{Clock, MILLISECOND};

const INITIAL_DATAGRAMS: u32 = 8;
const LARGEST_WINDOW: u32 = 64 << 20;
const TINY_DATAGRAMS: u32 = 4;
const NOTABLE_LOSS: Share = Share::ratio(1, 100);
/// Below this round trip, timers are too coarse to set the rate, and the window does.
const SHORTEST_PACED_RTT: u32 = 5 * MILLISECOND;

/// What holds the flow to its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum Limit {
    /// The pace, which no shallow queue can tell from a smooth flow. The bytes in flight have room
    /// for late acks.
    Pace = 0,
    /// In a long queue the round trip lags behind the pace, and pace alone would oscillate.
    Both,
    /// At a full queue, only a datagram that follows an ack is sure of a place. A flow of a few
    /// datagrams that kept its own pace would be locked out. One of less than a datagram sends in trains.
    Acks,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Paced {
    pacer: Pacer,
    /// The bytes that are sent in a round trip. It may be less than a datagram.
    window: u32,
    rounds: Rounds,
    copa: Copa,
    queue: QueueWatch,
    cubic: Cubic,
    filter: LossFilter,
    budget: LossBudget,
    floor: Floor,
    shedder: Shedder,
    /// The longest datagram that has been acked lately.
    longest: u16,
    slow_start: bool,
    limit: Limit,
    /// The last round had more to send than it was allowed.
    was_limited: bool,
    /// The last round used enough of the window to test it.
    was_full: bool,
}

impl Paced {
    pub(super) fn new(mtu: u32) -> Self {
        Self {
            window: INITIAL_DATAGRAMS * mtu,
            slow_start: true,
            was_full: true,
            ..bytemuck::zeroed()
        }
    }

    fn set_pace(&mut self, signals: &Signals) {
        let rtt = signals.rtt.smoothed().min(signals.rtt.latest());
        let window = match self.copa.is_emptying() {
            true => self.window,
            false => self.copa.usable(self.window),
        };
        let bytes = match self.limit {
            _ if self.slow_start || rtt < SHORTEST_PACED_RTT => 2 * window,
            Limit::Acks if self.window >= signals.mtu => 2 * window,
            Limit::Acks => window + window / 4,
            Limit::Pace | Limit::Both => window,
        };
        self.pacer
            .set_rate(self.back_off(bytes, rtt, signals.mtu), rtt);
    }

    /// Where only pings get through, no round ends, yet each of their acks has the window sent again.
    /// So until data is acked, the pace halves for each window that is lost.
    fn back_off(&self, bytes: u32, rtt: u32, mtu: u32) -> u32 {
        match self.rounds.so_far().windows_lost(self.window.max(mtu)) {
            0 => bytes,
            halvings => (bytes.unbounded_shr(halvings)).max(floor::trickle(rtt, mtu).min(bytes)),
        }
    }

    /// Slow start holds at the first ack that shows a queue or too much loss, not a round later.
    fn grow_in_slow_start(&mut self, mtu: u32, acked: u32, sample: u32) {
        let round = self.rounds.so_far();
        if !round.follows_repairs {
            self.queue.on_delay(sample.saturating_sub(self.copa.base()));
        }
        let is_flood = round.lost > 0 && self.filter.is_flood(round.counts(mtu));
        if !is_flood && !self.sees_queue(mtu, sample, self.rounds.lump(mtu)) {
            self.window = self.window.saturating_add(acked).min(LARGEST_WINDOW);
        }
    }

    fn sees_queue(&self, mtu: u32, rtt: u32, lump: u32) -> bool {
        let lump = lump.saturating_add(self.in_jitter(rtt));
        self.copa.sees_queue(self.window, mtu, rtt, lump)
    }

    /// The bytes of the window that only jitter delays, when the round trip is `rtt`.
    fn in_jitter(&self, rtt: u32) -> u32 {
        Share::ratio(self.queue.noise(), rtt).of(self.window)
    }

    fn on_round(&mut self, clock: &Clock, signals: &Signals, round: &Round, next_order: u32) {
        let limited = round.limited | core::mem::replace(&mut self.was_limited, round.limited);
        self.was_full = round.settling || round.carried() >= self.window / 8;
        if !limited || !self.was_full {
            return;
        }
        let (mtu, rtt) = (signals.mtu, signals.rtt.smoothed());
        self.longest = self.longest.saturating_sub(1);
        self.budget.on_round(round.counts(mtu));
        self.floor.on_round(round.counts(mtu));
        let (recent_loss, frame) = (self.budget.recent_loss(), self.pacer.lateness());
        let queue = self
            .queue
            .on_round(round, self.copa.base(), frame, signals, recent_loss);
        let mut least_window = self.floor.window(queue, rtt, mtu);
        // With less in flight, a lost ack costs a timeout and counts as a lost datagram.
        if self.filter.is_random() && matches!(queue, Queue::Empty | Queue::Unknown) {
            least_window = least_window.max(2 * mtu);
        }
        let mut load = Load {
            window: self.window,
            mtu,
            queue,
            recent_loss,
            least_window,
        };

        let window = if self.slow_start {
            self.after_starting_round(round, load, next_order)
        } else if round.settling {
            self.window
        } else {
            self.after_round(clock, round, load, rtt, next_order)
        };
        self.window = window.clamp(least_window, LARGEST_WINDOW);
        load.window = self.window;
        self.filter.plan(load, self.slow_start);
        self.limit = match queue {
            Queue::Likely | Queue::Standing if self.is_small_and_lossy(mtu) => Limit::Acks,
            Queue::Standing if rtt > self.copa.base() / 2 * 3 => Limit::Both,
            // After its drain, the pace of the shorter round trip would overflow the queue.
            _ if self.copa.is_competing() => Limit::Both,
            _ => Limit::Pace,
        };
    }

    fn is_small_and_lossy(&self, mtu: u32) -> bool {
        self.window < INITIAL_DATAGRAMS * mtu && self.budget.recent_loss() > NOTABLE_LOSS
    }

    fn after_starting_round(&mut self, round: &Round, load: Load, next_order: u32) -> u32 {
        let counts = round.counts(load.mtu);
        let is_flood = self.filter.is_flood(counts);
        self.slow_start = !is_flood && !self.sees_queue(load.mtu, round.rtt, round.lump);
        match self.slow_start {
            true => self.filter.on_starting_round(round, counts, load),
            false => self.filter.end_slow_start(load),
        }
        if !is_flood {
            return self.window;
        }
        // Cubic gets no plateau, for this pace overflows a shallow queue before the link is full.
        self.rounds.settle(next_order);
        round.acked.clamp(self.window / 4, BETA.of(self.window))
    }

    fn after_round(
        &mut self,
        clock: &Clock,
        round: &Round,
        load: Load,
        rtt: u32,
        next_order: u32,
    ) -> u32 {
        let counts = round.counts(load.mtu);
        let window = match self.filter.judge(round, counts, load) {
            Verdict::Congestion if load.window > load.least_window => {
                self.reduce(round, load, next_order)
            }
            Verdict::PathLoss => {
                self.cubic = Cubic::UNLIMITED;
                self.window
            }
            _ => self.grow(clock, round, rtt, load),
        };
        // At a standing queue every loss reduces the window, which is enough unless that is tiny.
        let follows_cubic =
            load.queue == Queue::Standing && self.window >= TINY_DATAGRAMS * load.mtu;
        match self.filter.is_random() || follows_cubic {
            true => window,
            false => window.min(self.budget.largest_window(self.window, counts, load.mtu)),
        }
    }

    fn grow(&mut self, clock: &Clock, round: &Round, rtt: u32, load: Load) -> u32 {
        let mut ceiling = self.cubic.grow(self.window, rtt, load.queue, load.mtu);
        // No neighbour under Cubic can have a large window on such a path, so its curve spares none.
        if self.filter.is_random() && self.filter.has_path_loss() {
            ceiling = ceiling.map(|ceiling| ceiling.max(self.window + self.window / 16));
        }
        // The peer's credit held this round back, so it has not tested the window.
        if round.carried() < self.window / 4 * 3 {
            ceiling = Some(self.window);
        }
        let round = Round {
            lump: round.lump.saturating_add(self.in_jitter(round.rtt)),
            ..*round
        };
        self.copa
            .steer(clock, &round, self.window, ceiling, load.mtu)
    }

    fn reduce(&mut self, round: &Round, load: Load, next_order: u32) -> u32 {
        self.rounds.settle(next_order);
        self.copa.on_congestion(load.queue == Queue::Standing);
        self.cubic.reduce(self.window, round, load.queue, load.mtu)
    }
}

impl Controller for Paced {
    fn window(&self, signals: &Signals) -> u32 {
        let window = self.copa.usable(self.window);
        // A datagram leaves while any of the window is free.
        let to_nearest_datagram = window.saturating_sub(signals.mtu / 2).max(1);
        match self.limit {
            _ if self.copa.is_emptying() => to_nearest_datagram,
            Limit::Pace if !self.slow_start => {
                window + window / 4 + window.min(self.rounds.lump(signals.mtu))
            }
            Limit::Acks => to_nearest_datagram,
            _ => window,
        }
    }

    fn shed(&self) -> u8 {
        self.shedder.shed()
    }

    fn fills_link(&self) -> bool {
        self.was_limited && self.was_full && !self.slow_start
    }

    fn allowance(&mut self, clock: &Clock, signals: &Signals, order: u32) -> Allowance {
        let (window, mtu) = (self.window(signals), signals.mtu);
        if self.filter.sends_pairs() && evidence::is_second_of_pair(order) {
            return Allowance::window(window + mtu, mtu);
        }
        let mut allowance = Allowance::window(window, mtu);
        let in_trains = self.limit == Limit::Acks && self.window < mtu;
        self.pacer.restrict(clock, mtu, in_trains, &mut allowance);
        allowance
    }

    fn on_sent(&mut self, clock: &Clock, signals: &Signals, bytes: u32) {
        // A game's frame is a burst after a pause, and should not be spread out.
        let lump = self.rounds.lump(signals.mtu);
        let burst = match self.was_limited && self.was_full {
            true if self.slow_start => lump,
            true => 0,
            false => lump.saturating_add(INITIAL_DATAGRAMS / 2 * signals.mtu),
        };
        let bytes = match self.is_small_and_lossy(signals.mtu) {
            true => pacer::dither(clock, bytes),
            false => bytes,
        };
        self.pacer.on_sent(clock, bytes, burst);
        if self.filter.sends_pairs() && self.pacer.allows_burst(clock, signals.mtu) {
            self.rounds.on_burst();
        }
    }

    fn on_repair_sent(&mut self) {
        self.rounds.on_repair_sent();
    }

    fn on_limited(&mut self) {
        self.rounds.on_limited();
    }

    fn on_lost(&mut self, bytes: u32, order: u32) {
        self.rounds.on_lost(bytes, order);
    }

    fn on_feedback(
        &mut self,
        clock: &Clock,
        signals: &Signals,
        feedback: Feedback,
        next_order: u32,
    ) {
        let limited = self.was_limited || self.rounds.so_far().limited;
        let is_full = feedback.bytes >= signals.mtu / 2;
        if !limited && !is_full && self.pacer.has_rate() {
            return self.rounds.restart(next_order);
        }
        let sample = feedback.sample.filter(|_| is_full);
        self.rounds.on_acked(clock, feedback.bytes, sample);
        // A short datagram crosses a slow link sooner, and would make full ones look queued.
        self.longest = self.longest.max(feedback.bytes.min(signals.mtu) as u16);
        if let Some(sample) = sample.filter(|_| feedback.bytes + 64 >= self.longest.into()) {
            self.copa.on_sample(clock, sample);
        }
        if self.slow_start && limited && self.was_full {
            self.grow_in_slow_start(signals.mtu, feedback.bytes, sample.unwrap_or(0));
        }
        if let Some(round) = self.rounds.finish(feedback, next_order, signals.mtu) {
            self.on_round(clock, signals, &round, next_order);
        }
        if limited || !self.pacer.has_rate() {
            self.set_pace(signals);
        }
    }

    fn on_interval(&mut self, clock: &Clock, signals: &Signals, interval: &Interval) {
        self.queue.on_interval(
            interval.rtt,
            self.was_limited && self.budget.recent_loss() > BUDGET,
        );
        self.shedder.on_interval(clock, signals, interval);
    }
}
