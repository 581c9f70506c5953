//! ENet's own controller: one throttle shrinks the window and sheds unreliable messages while the
//! round trip stays raised.

use super::Feedback;
use super::controller::{Controller, Signals};
use super::delay::{FRAME_JITTER, Lowest};
use crate::clock::{Clock, MILLISECOND};
use crate::features::ADAPTIVE;
use crate::wire::{MAX_WINDOW, Throttle};

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Stock {
    lowest: Lowest,
    shed: u8,
    was_raised: bool,
}

impl Controller for Stock {
    fn window(&self, signals: &Signals) -> u32 {
        let step = signals.limits.window().min(MAX_WINDOW) / u32::from(Throttle::OPEN);
        (step * u32::from(Throttle::OPEN - self.shed())).max(signals.mtu)
    }

    fn shed(&self) -> u8 {
        if ADAPTIVE { self.shed } else { 0 }
    }

    fn fills_link(&self) -> bool {
        self.shed() > 0
    }

    fn on_feedback(&mut self, clock: &Clock, signals: &Signals, feedback: Feedback, _: u32) {
        let Some(sample) = feedback.sample.filter(|_| ADAPTIVE) else {
            return;
        };
        let [interval_millis, acceleration, deceleration] = signals.throttle.words();
        self.lowest
            .update(clock, sample, interval_millis.saturating_mul(MILLISECOND));
        let raised = sample > self.lowest.get() + FRAME_JITTER + 2 * signals.rtt.deviation();
        let shed = match (self.was_raised, raised) {
            (true, true) => u32::from(self.shed).saturating_add(deceleration),
            (_, false) => u32::from(self.shed).saturating_sub(acceleration),
            (false, true) => self.shed.into(),
        };
        (self.shed, self.was_raised) = (shed.min(Throttle::OPEN.into()) as u8, raised);
    }
}
