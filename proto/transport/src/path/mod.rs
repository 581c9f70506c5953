//! What a sender knows of the way to its peer, and what it may therefore send.
//!
//! The sender reports to a [`Path`] and asks it; every policy is in here. `docs/congestion.md` gives
//! the reasons. Times are in microseconds and sizes in bytes.

#![cfg_attr(
    not(all(feature = "pacing", feature = "fec")),
    allow(dead_code, reason = "features leave parts unused")
)]

mod controller;
mod delay;
mod limits;
mod loss;
mod meter;
mod paced;
mod redundancy;
mod rtt;
mod stock;

pub(crate) use meter::Meter;
pub(crate) use rtt::Rtt;

use self::controller::{Controller, Selected, Signals};
use self::delay::DelayTrend;
use self::loss::Loss;
use self::redundancy::Redundancy;
use crate::clock::{Clock, Deadline};
use crate::features::{IfPacing, PACING, STATS};
use crate::wire::{Bandwidth, Throttle};
use crate::{Config, Congestion};

/// Unreliable data has no acks to pace it. It leaves at a gigabit a second at most, in bursts that
/// a stock peer's socket holds.
const UNRELIABLE_BYTES_PER_MICRO: u32 = 128;
/// Odd, so that stepping by it visits every value below [`Throttle::OPEN`], well spread.
const THROTTLE_STRIDE: u8 = 13;

/// What the acks in one datagram said.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Feedback {
    /// The bytes of the commands that were acked for the first time.
    pub(crate) bytes: u32,
    /// The shortest round trip among them.
    pub(crate) sample: Option<u32>,
    /// The order of the last-sent datagram that is known to have arrived.
    pub(crate) newest: Option<u32>,
}

/// What may be put into the next datagram.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    /// Reliable commands may be sent while fewer bytes than this are in flight.
    pub(crate) window: u32,
    /// The same for a small message that has not had to wait yet, so that it need not queue
    /// behind a download.
    pub(crate) express_window: u32,
    pub(crate) unreliable: bool,
    /// When time alone will allow more.
    pub(crate) more_at: Deadline,
}

impl Allowance {
    const fn nothing(more_at: Deadline) -> Self {
        Self {
            window: 0,
            express_window: 0,
            unreliable: false,
            more_at,
        }
    }

    const fn window(window: u32, mtu: u32) -> Self {
        Self {
            window,
            express_window: if PACING { window + 2 * mtu } else { window },
            unreliable: true,
            more_at: Deadline::NEVER,
        }
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Path {
    signals: Signals,
    controller: Selected,
    throttle_turn: u8,
    pacing: IfPacing<Pacing>,
}

/// What the feature `pacing` adds under either controller.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Pacing {
    unreliable: Meter,
    delay: DelayTrend,
    redundancy: Redundancy,
}

impl Path {
    pub(crate) fn open(&mut self, config: &Config, mtu: u32, throttle: Throttle) {
        (self.signals.mtu, self.signals.throttle) = (mtu, throttle);
        self.set_congestion(config.congestion);
    }

    pub(crate) fn set_congestion(&mut self, congestion: Congestion) {
        self.controller = Selected::new(congestion, self.signals.mtu);
    }

    pub(crate) fn set_mtu(&mut self, mtu: u32) {
        self.signals.mtu = mtu;
    }

    /// `granted` is the window of a VERIFY_CONNECT, which holds until the next BANDWIDTH_LIMIT.
    pub(crate) fn set_bandwidth(&mut self, config: &Config, bandwidth: Bandwidth, granted: u32) {
        let outgoing = config.bandwidth().outgoing;
        self.signals.limits.set(bandwidth, granted, outgoing);
    }

    pub(crate) fn set_throttle(&mut self, throttle: Throttle) {
        self.signals.throttle = throttle;
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        &self.signals.rtt
    }

    pub(crate) fn window(&self) -> u32 {
        self.controller.window(&self.signals)
    }

    /// The most bytes that the peer wants unacked.
    pub(crate) fn peer_window(&self) -> u32 {
        self.signals.limits.window()
    }

    /// What the peer advertises.
    pub(crate) fn bandwidth(&self) -> Bandwidth {
        self.signals.limits.advertised()
    }

    pub(crate) fn throttle(&self) -> Throttle {
        self.signals.throttle
    }

    /// How many unreliable messages in [`Throttle::OPEN`] are sent.
    pub(crate) fn throttle_value(&self) -> u8 {
        Throttle::OPEN - self.controller.shed()
    }

    pub(crate) fn loss_per_mille(&self) -> u16 {
        self.signals.loss.per_mille()
    }

    /// `order` is the order that the next datagram will have.
    pub(crate) fn allowance(&mut self, clock: &Clock, order: u32) -> Allowance {
        if let Some(until) = self.signals.limits.wait(clock) {
            return Allowance::nothing(until);
        }
        let mut allowance = self.controller.allowance(clock, &self.signals, order);
        if let Some(pacing) = self.pacing.get()
            && let Some(until) = pacing.unreliable.until(clock)
        {
            (allowance.unreliable, allowance.more_at) = (false, allowance.more_at.or_sooner(until));
        }
        allowance
    }

    /// Whether the next unreliable message is sent, or shed.
    pub(crate) fn admits_unreliable(&mut self) -> bool {
        let shed = self.controller.shed();
        if shed == 0 {
            return true;
        }
        self.throttle_turn = (self.throttle_turn + THROTTLE_STRIDE) % Throttle::OPEN;
        self.throttle_turn >= shed
    }

    /// How often each unacked command is repeated. Without `ranged_acks` a lost ack looks like a
    /// lost command.
    pub(crate) fn copies(&self, clock: &Clock, ranged_acks: bool) -> u16 {
        let wanted = |pacing: &Pacing| pacing.redundancy.wants_copies(clock);
        if !self.pacing.get().is_some_and(wanted) || self.controller.fills_link() {
            return 0;
        }
        match self.loss_per_mille() / if ranged_acks { 1 } else { 2 } {
            ..8 => 1,
            8..140 => 2,
            _ => 3,
        }
    }

    pub(crate) fn on_sent(&mut self, clock: &Clock, reliable: u32, unreliable: u32) {
        let Signals {
            limits, rtt, mtu, ..
        } = &mut self.signals;
        limits.on_sent(clock, rtt, *mtu, reliable + unreliable);
        if let Some(pacing) = self.pacing.get_mut() {
            pacing.redundancy.on_sent(reliable + unreliable);
            if unreliable > 0 {
                let cost = unreliable / UNRELIABLE_BYTES_PER_MICRO;
                pacing.unreliable.spend(clock, cost, 0);
            }
        }
        if reliable > 0 {
            self.controller.on_sent(clock, &self.signals, reliable);
        }
    }

    /// Reliable data had to wait for the window or the pace.
    pub(crate) fn on_limited(&mut self) {
        self.controller.on_limited();
    }

    /// `next_order` is the order that the next datagram will have.
    pub(crate) fn on_feedback(&mut self, clock: &Clock, mut feedback: Feedback, next_order: u32) {
        let signals = &mut self.signals;
        feedback.sample = feedback
            .sample
            .and_then(|sample| signals.rtt.update(clock, sample));
        self.controller
            .on_feedback(clock, signals, feedback, next_order);
        if let (Some(pacing), Some(sample)) = (self.pacing.get_mut(), feedback.sample)
            && let Some(interval) = pacing.delay.update(clock, sample)
        {
            self.controller.on_interval(clock, signals, &interval);
            pacing.redundancy.on_interval(clock, signals, &interval);
        }
    }

    /// A command that was last sent in the datagram of `order` has been given up.
    pub(crate) fn on_lost(&mut self, bytes: u32, order: u32) {
        self.controller.on_lost(bytes, order);
    }

    /// More datagrams are known to have arrived or not, whether or not a copy made up for it.
    pub(crate) fn on_datagrams(&mut self, clock: &Clock, arrived: u32, lost: u32) {
        if PACING || STATS {
            self.signals.loss.record(arrived, lost);
        }
        if let Some(pacing) = self.pacing.get_mut() {
            pacing.delay.count(arrived, lost);
            if lost > 0 {
                pacing.redundancy.on_loss(clock);
            }
        }
    }
}

/// For error correction.
impl Path {
    /// Whether a group that begins now gets repairs. A flow that fills the link gets none: they
    /// would hide the loss that steers it.
    pub(crate) fn allows_repairs(&self, _: &Clock) -> bool {
        let is_paused = |pacing: &Pacing| pacing.redundancy.is_paused();
        !self.pacing.get().is_some_and(is_paused) && !self.controller.fills_link()
    }

    pub(crate) fn on_repair_sent(&mut self, clock: &Clock, bytes: u32) {
        self.on_sent(clock, 0, bytes);
        self.controller.on_repair_sent();
    }

    /// The peer misses `loss` in 256 of our datagrams before it repairs them.
    pub(crate) fn on_loss_report(&mut self, clock: &Clock, loss: u8) {
        if let Some(pacing) = self.pacing.get_mut() {
            pacing.redundancy.on_loss_report(clock, loss);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leaves_room_in_a_slot_of_one_kibibyte() {
        assert!(size_of::<Path>() <= 280, "{}", size_of::<Path>());
    }
}
