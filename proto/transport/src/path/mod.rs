//! What a sender knows of the way to its peer, and how fast it may therefore send.

mod loss;
mod meter;
mod paced;
mod rtt;
mod throttle;

use loss::Loss;
pub(super) use meter::Meter;
pub(super) use rtt::Rtt;

use self::paced::Paced;
use self::throttle::ThrottleState;
use super::clock::{Clock, Deadline, MILLISECOND, SECOND};
use super::{Config, Congestion};
use crate::features::Gated;
use crate::wire::{Bandwidth, MAX_WINDOW, Throttle};

/// Unreliable data has no acks to pace it. It leaves at a gigabit a second at most, in bursts that
/// a stock peer's socket holds.
const UNRELIABLE_BYTES_PER_MICRO: u32 = 128;

/// What the acks in one datagram said.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Feedback {
    /// The bytes of the commands that were acked for the first time.
    pub(super) bytes: u32,
    /// The shortest round trip among them.
    pub(super) sample: Option<u32>,
    /// The order of the last-sent datagram that is known to have arrived.
    pub(super) newest: Option<u32>,
}

/// What may be put into the next datagram.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    /// Reliable commands may be sent while fewer bytes than this are in flight.
    pub(super) window: u32,
    /// The same for a small message that has not had to wait yet, so that it need not queue
    /// behind a download.
    pub(super) express_window: u32,
    pub(super) unreliable: bool,
    /// When time alone will allow more.
    pub(super) more_at: Deadline,
}

impl Allowance {
    pub(super) const fn nothing(more_at: Deadline) -> Self {
        Self {
            window: 0,
            express_window: 0,
            unreliable: false,
            more_at,
        }
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Path {
    rtt: Rtt,
    loss: Loss,
    throttle: ThrottleState,
    /// What the peer advertises.
    bandwidth: Bandwidth,
    /// The most bytes that the peer wants unacked.
    peer_window: u32,
    mtu: u32,
    repeat_until: crate::Instant,
    bandwidth_meter: Meter,
    pacing: Gated<Pacing, { cfg!(feature = "pacing") as usize }>,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Pacing {
    selected: bool,
    controller: Paced,
    unreliable: Meter,
}

impl Path {
    pub(super) fn open(&mut self, config: &Config, mtu: u32, throttle: Throttle) {
        self.mtu = mtu;
        self.throttle.settings = throttle;
        if let Some(pacing) = self.pacing.get_mut() {
            pacing.selected = config.congestion == Congestion::Paced;
            pacing.controller.open(mtu);
        }
    }

    /// `granted` is the window of a VERIFY_CONNECT, which holds until the next BANDWIDTH_LIMIT.
    pub(super) fn set_bandwidth(&mut self, config: &Config, bandwidth: Bandwidth, granted: u32) {
        self.bandwidth = bandwidth;
        let limit = Bandwidth::tighter(config.bandwidth().outgoing, bandwidth.incoming);
        self.peer_window = match Bandwidth::window(limit).min(granted) {
            MAX_WINDOW.. => u32::MAX,
            window => window,
        };
    }

    pub(super) fn set_mtu(&mut self, mtu: u32) {
        self.mtu = mtu;
    }

    pub(super) fn set_throttle(&mut self, throttle: Throttle) {
        self.throttle.settings = throttle;
    }

    pub(super) fn throttle(&self) -> Throttle {
        self.throttle.settings
    }

    pub(super) fn throttle_value(&self) -> u8 {
        self.throttle.value()
    }

    pub(super) fn rtt(&self) -> &Rtt {
        &self.rtt
    }

    pub(super) fn bandwidth(&self) -> Bandwidth {
        self.bandwidth
    }

    pub(super) fn peer_window(&self) -> u32 {
        self.peer_window
    }

    pub(super) fn loss_per_mille(&self) -> u16 {
        self.loss.per_mille()
    }

    pub(super) fn admits_unreliable(&mut self) -> bool {
        self.throttle.passes()
    }

    pub(super) fn on_datagrams(&mut self, clock: &Clock, arrived: u32, lost: u32) {
        if cfg!(any(feature = "pacing", feature = "stats")) {
            self.loss.record(arrived, lost);
        }
        if cfg!(feature = "pacing") && lost > 0 {
            self.repeat_until = clock.now.after(6 * SECOND);
        }
    }

    pub(super) fn copies(&self, clock: &Clock, peer_counts_datagrams: bool) -> u16 {
        if clock.now >= self.repeat_until || self.is_congested() {
            return 0;
        }
        let directions = if peer_counts_datagrams { 1 } else { 2 };
        match self.loss.per_mille() / directions {
            ..8 => 1,
            8..140 => 2,
            _ => 3,
        }
    }

    pub(super) fn allows_repairs(&self, _clock: &Clock) -> bool {
        true
    }

    pub(super) fn on_repair_sent(&mut self, clock: &Clock, bytes: u32) {
        self.on_sent(clock, 0, bytes);
    }

    pub(super) fn on_loss_report(&mut self, _clock: &Clock, _loss: u8) {}

    fn paced(&self) -> Option<&Paced> {
        self.pacing
            .get()
            .filter(|pacing| pacing.selected)
            .map(|pacing| &pacing.controller)
    }

    fn paced_mut(&mut self) -> Option<&mut Paced> {
        self.pacing
            .get_mut()
            .filter(|pacing| pacing.selected)
            .map(|pacing| &mut pacing.controller)
    }

    #[inline]
    pub(super) fn window(&self) -> u32 {
        match self.paced() {
            Some(paced) => paced.window(),
            None => self
                .throttle
                .scale(self.peer_window.min(MAX_WINDOW))
                .max(self.mtu),
        }
    }

    /// Whether datagrams are waiting in a queue somewhere on the way.
    fn is_congested(&self) -> bool {
        self.throttle.value() < Throttle::OPEN || self.paced().is_some_and(Paced::is_queueing)
    }

    #[inline]
    pub(super) fn allowance(&mut self, clock: &Clock) -> Allowance {
        if cfg!(feature = "adaptive")
            && let Some(until) = self.bandwidth_meter.wait(clock)
        {
            return Allowance::nothing(until);
        }
        let window = self.window();
        let mut allowance = Allowance {
            window,
            express_window: window,
            unreliable: true,
            more_at: Deadline::NEVER,
        };
        if let Some(pacing) = self.pacing.get_mut() {
            allowance.express_window += 2 * self.mtu;
            if let Some(until) = pacing.unreliable.until(clock) {
                (allowance.unreliable, allowance.more_at) = (false, until);
            }
            if let Some(until) = pacing.controller.wait(clock) {
                (allowance.window, allowance.more_at) = (0, allowance.more_at.or_sooner(until));
                if !pacing.controller.admits_express(clock, &self.rtt) {
                    allowance.express_window = 0;
                }
            }
        }
        allowance
    }

    #[inline]
    pub(super) fn on_sent(&mut self, clock: &Clock, reliable: u32, unreliable: u32) {
        let bytes = reliable + unreliable;
        if cfg!(feature = "adaptive")
            && let Some(cost) = (bytes * SECOND).checked_div(self.bandwidth.incoming)
        {
            // Some peers advertise a few bytes a second by mistake, and mean no such thing.

            let one_per_round_trip =
                self.rtt.smoothed().max(MILLISECOND) / self.mtu * bytes + bytes;
            let cost = cost.min(one_per_round_trip);
            self.bandwidth_meter
                .spend(clock, cost, Meter::BANDWIDTH_BURST);
        }
        if let Some(pacing) = self.pacing.get_mut() {
            if unreliable > 0 {
                pacing
                    .unreliable
                    .spend(clock, unreliable / UNRELIABLE_BYTES_PER_MICRO, 0);
            }
            if pacing.selected && reliable > 0 {
                pacing.controller.on_sent(clock, &self.rtt, reliable);
            }
        }
    }

    /// Reliable data had to wait for the window or the pace.
    #[inline]
    pub(super) fn on_limited(&mut self) {
        if let Some(paced) = self.paced_mut() {
            paced.on_limited();
        }
    }

    /// `next_order` is the order that the next datagram will have.
    #[inline]
    pub(super) fn on_feedback(&mut self, clock: &Clock, feedback: Feedback, next_order: u32) {
        // An ack that lay waiting while the program was away says nothing about the path.
        let sample = feedback.sample.filter(|&sample| {
            !cfg!(feature = "adaptive") || clock.now.before(sample) >= clock.resumed
        });
        let sample = sample.and_then(|sample| self.rtt.update(clock, sample));
        if cfg!(feature = "adaptive")
            && let Some(sample) = sample
        {
            self.throttle.update(clock, &self.rtt, sample);
        }
        if let Some(paced) = self.paced_mut() {
            paced.on_feedback(clock, Feedback { sample, ..feedback }, next_order);
        }
    }

    pub(super) fn on_lost(&mut self, bytes: u32, _order: u32) {
        if let Some(paced) = self.paced_mut() {
            paced.on_lost(bytes);
        }
    }
}
