//! A predicted state, and the one that the player sees of it.

use crate::replication::Object;

pub(super) struct Smoothed<O> {
    pub state: O,
    /// What the player sees at this tick and saw at the one before. After a correction it carries
    /// on from the mistaken state, and is drawn toward the true one for `easing` more ticks.
    shown: O,
    shown_before: O,
    easing: u32,
}

impl<O: Object> Smoothed<O> {
    pub fn new(state: O) -> Self {
        Self {
            shown: state.clone(),
            shown_before: state.clone(),
            state,
            easing: 0,
        }
    }

    pub fn advance(&mut self, input: &O::Input, step: &mut impl FnMut(&mut O, &O::Input)) {
        step(&mut self.state, input);
        self.shown_before = self.shown.clone();
        self.easing = self.easing.saturating_sub(1);
        self.shown = match self.easing as f32 {
            0.0 => self.state.clone(),
            left => {
                step(&mut self.shown, input);
                self.state.interpolate(&self.shown, left / (left + 1.0))
            }
        };
    }

    /// Takes `state` for the truth, and eases into it over `ticks`.
    pub fn correct(&mut self, state: O, ticks: u32) {
        (self.state, self.easing) = (state, ticks);
    }

    pub fn adopt(&mut self, actual: &O) {
        self.state.adopt(actual);
        self.shown.adopt(actual);
    }

    /// What the player sees `fraction` of the way through the last tick.
    pub fn shown(&self, fraction: f32) -> O {
        self.shown.interpolate(&self.shown_before, 1.0 - fraction)
    }
}
