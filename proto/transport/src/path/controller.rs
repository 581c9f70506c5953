//! What a congestion controller is told and asked, and the choice among them.

use super::delay::Interval;
use super::limits::PeerLimits;
use super::stock::Stock;
use super::{Allowance, Feedback, Loss, Rtt};
use crate::Congestion;
use crate::clock::Clock;
use crate::wire::Throttle;

/// What is known of a path, whichever controller steers it.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Signals {
    pub(super) rtt: Rtt,
    pub(super) loss: Loss,
    pub(super) limits: PeerLimits,
    pub(super) throttle: Throttle,
    pub(super) mtu: u32,
}

/// Decides how much reliable data may leave, and how many unreliable messages are shed.
pub(super) trait Controller {
    /// The most bytes in flight.
    fn window(&self, signals: &Signals) -> u32;

    /// How many unreliable messages in [`Throttle::OPEN`] are dropped.
    fn shed(&self) -> u8;

    /// Whether this flow is taking all of the link that it can get.
    fn fills_link(&self) -> bool;

    fn allowance(&mut self, _: &Clock, signals: &Signals, _order: u32) -> Allowance {
        Allowance::window(self.window(signals), signals.mtu)
    }

    fn on_feedback(
        &mut self,
        clock: &Clock,
        signals: &Signals,
        feedback: Feedback,
        next_order: u32,
    );

    fn on_sent(&mut self, _: &Clock, _: &Signals, _bytes: u32) {}

    fn on_repair_sent(&mut self) {}

    fn on_limited(&mut self) {}

    fn on_lost(&mut self, _bytes: u32, _order: u32) {}

    fn on_interval(&mut self, _: &Clock, _: &Signals, _: &Interval) {}
}

/// The controller that [`Congestion`] names. A new one is added here.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(u8)]
pub(super) enum Selected {
    Stock(Stock) = 0,
    #[cfg(feature = "pacing")]
    Paced(super::paced::Paced),
}

impl Selected {
    pub(super) fn new(congestion: Congestion, _mtu: u32) -> Self {
        match congestion {
            #[cfg(feature = "pacing")]
            Congestion::Paced => Self::Paced(super::paced::Paced::new(_mtu)),
            _ => Self::Stock(bytemuck::zeroed()),
        }
    }
}

/// A `match`, where a trait object would cost an indirect call for each datagram.
macro_rules! dispatch {
    ($self:ident.$method:ident($($argument:ident),*)) => {
        match $self {
            Self::Stock(controller) => controller.$method($($argument),*),
            #[cfg(feature = "pacing")]
            Self::Paced(controller) => controller.$method($($argument),*),
        }
    };
}

impl Controller for Selected {
    fn window(&self, signals: &Signals) -> u32 {
        dispatch!(self.window(signals))
    }

    fn shed(&self) -> u8 {
        dispatch!(self.shed())
    }

    fn fills_link(&self) -> bool {
        dispatch!(self.fills_link())
    }

    fn allowance(&mut self, clock: &Clock, signals: &Signals, order: u32) -> Allowance {
        dispatch!(self.allowance(clock, signals, order))
    }

    fn on_feedback(
        &mut self,
        clock: &Clock,
        signals: &Signals,
        feedback: Feedback,
        next_order: u32,
    ) {
        dispatch!(self.on_feedback(clock, signals, feedback, next_order));
    }

    fn on_sent(&mut self, clock: &Clock, signals: &Signals, bytes: u32) {
        dispatch!(self.on_sent(clock, signals, bytes));
    }

    fn on_repair_sent(&mut self) {
        dispatch!(self.on_repair_sent());
    }

    fn on_limited(&mut self) {
        dispatch!(self.on_limited());
    }

    fn on_lost(&mut self, bytes: u32, order: u32) {
        dispatch!(self.on_lost(bytes, order));
    }

    fn on_interval(&mut self, clock: &Clock, signals: &Signals, interval: &Interval) {
        dispatch!(self.on_interval(clock, signals, interval));
    }
}
