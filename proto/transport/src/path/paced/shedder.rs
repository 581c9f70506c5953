//! Sheds unreliable messages, but only when our own rate is shown to congest the path.
//!
//! A longer round trip alone may be another route, or a neighbour's queue. Sending more than the
//! link carries goes further: to lasting loss at a full queue, or to delay without bound. Then some
//! messages are shed, and that goes on only if the round trip answers by falling.

use crate::clock::{Clock, SECOND, Stamp};
use crate::path::controller::Signals;
use crate::path::delay::{FRAME_JITTER, Interval};
use crate::wire::Throttle;

/// Evidence of loss is in sixteenths of a datagram, and an interval adds one datagram at most, so
/// that the overshoot of a neighbour's slow start is too brief to count.
const ONE_LOSS: u32 = 16;
const LASTING_LOSS: u8 = 6 * ONE_LOSS as u8;
/// A queue is unbounded once it is longer than this and than six round trips, and still grows.
const LONGEST_QUEUE: u32 = SECOND;
const RISES_TO_SHED: u8 = 3;
const FUTILE_STEPS_TO_STOP: u8 = 2;
/// After this many intervals with no queue and nothing shed, the evidence must be found again.
const CALM_INTERVALS_TO_STOP: u8 = 20;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
#[repr(C, packed(2))]
pub(super) struct Shedder {
    /// The round trip without a queue. It follows a rise slowly, and only a harmless one.
    base_rtt: u32,
    last_step: Stamp,
    /// The loss when there was last no queue, in 256ths.
    calm_loss: u8,
    loss_evidence: u8,
    /// While watching, intervals in a row in which the round trip rose. While shedding, steps in a
    /// row after which it did not fall.
    streak: u8,
    /// Counts down to the end of shedding. Zero while watching.
    calm_intervals_left: u8,
    shed: u8,
}

impl Shedder {
    pub(super) fn shed(&self) -> u8 {
        self.shed
    }

    pub(super) fn on_interval(&mut self, clock: &Clock, signals: &Signals, interval: &Interval) {
        if self.base_rtt == 0 || interval.rtt < self.base_rtt {
            self.base_rtt = interval.rtt;
        }
        let is_calm = interval.rtt - self.base_rtt < FRAME_JITTER;
        if is_calm {
            (self.loss_evidence, self.streak) = (0, 0);
            self.calm_loss = (signals.loss.per_mille() / 4) as u8;
            self.calm_intervals_left = self
                .calm_intervals_left
                .saturating_sub((self.shed == 0).into());
            self.shed = u32::from(self.shed).saturating_sub(signals.throttle.acceleration()) as u8;
        } else if signals.throttle.deceleration() == 0 {
            (self.shed, self.calm_intervals_left) = (0, 0);
        } else if self.calm_intervals_left == 0 {
            self.watch(clock, interval);
        } else if clock.age(self.last_step) > interval.rtt + 2 * interval.length {
            self.adjust(clock, signals.throttle, interval);
        }
    }

    /// The datagrams lost beyond an eighth and twice what the path lost without a queue.
    fn excess_loss(&self, interval: &Interval) -> i32 {
        let counted = u32::from(interval.arrived) + u32::from(interval.lost);
        let usual = counted * (32 + 2 * u32::from(self.calm_loss)) * ONE_LOSS / 256;
        (u32::from(interval.lost) * ONE_LOSS).cast_signed() - usual.cast_signed()
    }

    fn watch(&mut self, clock: &Clock, interval: &Interval) {
        let excess = self
            .excess_loss(interval)
            .clamp(-(ONE_LOSS as i32), ONE_LOSS as i32);
        self.loss_evidence = self.loss_evidence.saturating_add_signed(excess as i8);
        let rises = interval.rtt > interval.previous_rtt + interval.length / 32;
        self.streak = if rises {
            self.streak.saturating_add(1)
        } else {
            0
        };

        let queue = interval.rtt - self.base_rtt;
        let is_unbounded =
            self.streak >= RISES_TO_SHED && queue > LONGEST_QUEUE.max(6 * self.base_rtt);
        if is_unbounded || self.loss_evidence >= LASTING_LOSS {
            (self.streak, self.loss_evidence) = (0, 0);
            self.step(clock, Throttle::OPEN / 2);
        } else if !rises && self.loss_evidence == 0 {
            self.base_rtt += queue / 64;
        }
    }

    /// The last step has had time to show, and there is still a queue.
    fn adjust(&mut self, clock: &Clock, throttle: Throttle, interval: &Interval) {
        if interval.rtt + interval.length / 16 < interval.previous_rtt {
            self.streak = 0;
            return;
        }
        let is_overloaded = self.excess_loss(interval) > 0
            || interval.rtt > interval.previous_rtt + interval.length / 2;
        let passing = Throttle::OPEN - self.shed;
        if passing == 1 || self.streak >= FUTILE_STEPS_TO_STOP && !is_overloaded {
            // The queue is not ours.
            *self = Self {
                base_rtt: interval.rtt,
                ..bytemuck::zeroed()
            };
            return;
        }
        let step = if is_overloaded {
            passing / 2
        } else {
            passing / 4
        };
        let least = throttle.deceleration().min((passing - 1).into()) as u8;
        self.streak += 1;
        self.step(clock, step.max(least));
    }

    fn step(&mut self, clock: &Clock, more: u8) {
        self.shed += more;
        (self.last_step, self.calm_intervals_left) = (clock.stamp(), CALM_INTERVALS_TO_STOP);
    }
}
