//! ENet's throttle: sheds unreliable messages while the round trip stays raised.

use super::rtt::{Lowest, Rtt};
use crate::clock::{Clock, MILLISECOND};
use crate::wire::Throttle;

/// Two programs that each run once a frame add up to this much to a round trip, with no queue
/// anywhere. Stock ENet takes that for congestion.
const FRAME_JITTER: u32 = 70 * MILLISECOND;
/// Odd, so that stepping by it visits every value below [`Throttle::OPEN`], well spread.
const SPREAD: u8 = 13;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct ThrottleState {
    pub(crate) settings: Throttle,
    lowest: Lowest,
    /// How many messages in [`Throttle::OPEN`] are dropped.
    closed: u8,
    turn: u8,
    was_raised: bool,
}

impl ThrottleState {
    pub(crate) fn value(&self) -> u8 {
        Throttle::OPEN
            - if cfg!(feature = "adaptive") {
                self.closed
            } else {
                0
            }
    }

    pub(super) fn scale(&self, window: u32) -> u32 {
        window / u32::from(Throttle::OPEN) * u32::from(self.value())
    }

    /// Whether the next unreliable message is sent.
    #[inline]
    pub(crate) fn passes(&mut self) -> bool {
        if !cfg!(feature = "adaptive") {
            return true;
        }
        self.turn = (self.turn + SPREAD) % Throttle::OPEN;
        self.turn >= self.closed
    }

    #[inline]
    pub(super) fn update(&mut self, clock: &Clock, rtt: &Rtt, sample: u32) {
        let [interval_millis, acceleration, deceleration] = self.settings.words();
        self.lowest
            .update(clock, sample, interval_millis.saturating_mul(MILLISECOND));
        let raised = sample > self.lowest.get() + FRAME_JITTER + 2 * rtt.deviation();
        let closed = match (self.was_raised, raised) {
            (true, true) => u32::from(self.closed).saturating_add(deceleration),
            (_, false) => u32::from(self.closed).saturating_sub(acceleration),
            (false, true) => self.closed.into(),
        };
        (self.closed, self.was_raised) = (closed.min(Throttle::OPEN.into()) as u8, raised);
    }
}
