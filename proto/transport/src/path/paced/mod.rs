//! The paced controller: Copa's use of delay, under Cubic's response to loss.
//!
//! Once a round trip, [`Copa`] proposes a window from the queueing delay. [`Cubic`] caps it once a
//! loss has shown congestion, and [`LossFilter`] says which losses do.

mod copa;
mod cubic;
mod filter;
mod pacer;
mod queue;
mod restraint;
mod round;
mod share;
mod shedder;

use self::copa::Copa;
use self::cubic::Cubic;
use self::filter::{Load, LossFilter, Verdict};
use self::pacer::Pacer;
use self::queue::{Queue, QueueWatch};
use self::restraint::Restraint;
use self::round::{Round, Rounds};
use self::share::Share;
use self::shedder::Shedder;
use super::controller::{Controller, Signals};
use super::delay::Interval;
use super::{Allowance, Feedback};
use crate::clock::{Clock, MILLISECOND};

const INITIAL_DATAGRAMS: u32 = 8;
const LARGEST_WINDOW: u32 = 64 << 20;
/// What a reduction keeps of the window: Cubic's own share.
const BETA: Share = Share::ratio(7, 10);
/// Beside a flow that fills the queue, this makes up for what draining gives away. For a small
/// window it leaves less to chance.
const GENTLE_BETA: Share = Share::ratio(8, 10);
const SHARP_BETA: Share = Share::ratio(1, 2);
const SMALL_DATAGRAMS: u32 = 6;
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
    /// datagrams that kept its own pace would be locked out.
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
    restraint: Restraint,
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
            filter: LossFilter::new(),
            slow_start: true,
            was_full: true,
            ..bytemuck::zeroed()
        }
    }

    fn set_pace(&mut self, signals: &Signals) {
        let rtt = signals.rtt.smoothed().min(signals.rtt.latest());
        let window = self.copa.usable(self.window);
        let bytes = if self.slow_start || rtt < SHORTEST_PACED_RTT {
            2 * window
        } else if self.limit == Limit::Acks {
            window + window / 4
        } else {
            window
        };
        self.pacer.set_rate(bytes, rtt);
    }

    /// Slow start holds at the first ack that shows a queue or too much loss, not a round later.
    fn grow_in_slow_start(&mut self, mtu: u32, acked: u32, sample: u32) {
        if !self
            .copa
            .sees_queue(self.window, mtu, sample, self.rounds.lump(mtu))
            && !self
                .filter
                .is_exceeded(self.rounds.so_far(), self.window, mtu)
        {
            self.window = self.window.saturating_add(acked).min(LARGEST_WINDOW);
        }
    }

    fn end_slow_start(&mut self, mtu: u32) {
        self.slow_start = false;
        self.filter.end_slow_start(mtu);
    }

    fn on_round(&mut self, clock: &Clock, signals: &Signals, round: &Round, next_order: u32) {
        let limited = round.limited | core::mem::replace(&mut self.was_limited, round.limited);
        self.was_full = round.settling || round.carried() >= self.window / 8;
        if !limited || !self.was_full {
            return;
        }
        let (mtu, rtt) = (signals.mtu, signals.rtt.smoothed());
        self.longest = self.longest.saturating_sub(1);
        self.restraint.on_round(round, mtu);
        self.filter.on_clean_run(self.restraint.clean_run());
        let queue = self.queue.on_round(
            round,
            self.copa.base(),
            &signals.rtt,
            self.restraint.has_heavy_loss() || self.filter.believes_heavy_loss(),
            mtu,
        );
        let least_window = self.restraint.least_window(queue, rtt, mtu);
        let is_least = self.window <= least_window.max(mtu / 2) * 5 / 4;

        let window = match self.filter.judge(
            round,
            Load {
                window: self.window,
                mtu,
                queue,
                is_least,
            },
        ) {
            Verdict::Clear => self.grow(clock, round, rtt, mtu),
            Verdict::Doubtful => self.window,
            Verdict::Congestion
                if queue == Queue::Standing || self.window < SMALL_DATAGRAMS * mtu =>
            {
                self.reduce(round, GENTLE_BETA, mtu, next_order)
            }
            Verdict::Congestion => self.reduce(round, BETA, mtu, next_order),
            Verdict::Unrelieved => self.reduce(round, SHARP_BETA, mtu, next_order),
            Verdict::PathLoss => {
                self.cubic = Cubic::UNLIMITED;
                self.window
            }
        };
        self.window = window.clamp(least_window, LARGEST_WINDOW);
        let is_small = (mtu..INITIAL_DATAGRAMS * mtu).contains(&self.window);
        self.limit = match queue {
            Queue::Likely | Queue::Standing if is_small && self.restraint.has_loss() => Limit::Acks,
            Queue::Standing if rtt > self.copa.base() / 2 * 3 => Limit::Both,
            _ => Limit::Pace,
        };
    }

    fn grow(&mut self, clock: &Clock, round: &Round, rtt: u32, mtu: u32) -> u32 {
        let step = self.restraint.largest_step(self.window, rtt, mtu);
        let ceiling = self.cubic.grow(self.window, rtt, step, mtu);
        if self.slow_start
            && self
                .copa
                .sees_queue(self.window, mtu, round.rtt, round.lump)
        {
            self.end_slow_start(mtu);
        }
        if self.slow_start || round.settling {
            return self.window;
        }
        self.copa.steer(clock, round, self.window, ceiling, mtu)
    }

    fn reduce(&mut self, round: &Round, beta: Share, mtu: u32, next_order: u32) -> u32 {
        self.rounds.settle(next_order);
        self.copa.on_congestion();
        let window = self.cubic.reduce(self.window, round, beta, mtu);
        // Slow start's pace overflows a shallow queue well before the link is full.
        if self.slow_start {
            self.end_slow_start(mtu);
            self.cubic = Cubic::UNLIMITED;
        }
        window
    }
}

impl Controller for Paced {
    fn window(&self, signals: &Signals) -> u32 {
        let window = self.copa.usable(self.window);
        match self.limit {
            Limit::Pace if !self.slow_start => window + window / 4,
            Limit::Acks => window.saturating_sub(signals.mtu / 2).max(1),
            _ => window,
        }
    }

    fn shed(&self) -> u8 {
        self.shedder.shed()
    }

    fn fills_link(&self) -> bool {
        self.was_limited && self.was_full && !self.slow_start
    }

    fn allowance(&mut self, clock: &Clock, signals: &Signals) -> Allowance {
        let mut allowance = Allowance::window(self.window(signals), signals.mtu);
        self.pacer.restrict(clock, signals.mtu, &mut allowance);
        allowance
    }

    fn on_sent(&mut self, clock: &Clock, signals: &Signals, bytes: u32) {
        // A game's frame is a burst after a pause, and should not be spread out.
        let burst = if self.was_limited && self.was_full {
            0
        } else {
            INITIAL_DATAGRAMS / 2 * signals.mtu
        };
        let burst = burst + self.rounds.lump(signals.mtu);
        self.pacer.on_sent(clock, bytes, burst);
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
            self.was_limited && self.restraint.is_crowded(),
        );
        self.shedder.on_interval(clock, signals, interval);
    }
}
