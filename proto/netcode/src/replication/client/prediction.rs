//! The player's inputs, and where they take the avatar before the server has said so.

use super::state_buffer::Sample;
use crate::replication::table::Table;
use crate::replication::wire::TickInput;
use crate::replication::{Object, ObjectId};

/// How many ticks of inputs and states are kept, which is the longest rewind.
pub(super) const KEPT_TICKS: usize = 64;

/// One tick's input, and the avatar's state after it.
pub(super) struct Step<O: Object> {
    tick_input: TickInput<O::Input>,
    state: Option<O>,
}

/// An avatar that is being predicted.
struct Predicted<O> {
    id: ObjectId,
    /// The server's newest tick that the prediction has been checked against.
    checked: u64,
    state: O,
    /// What the player sees at this tick and saw at the one before. After a correction it carries
    /// on from the mistaken state, and is drawn toward the true one for `easing` more ticks.
    shown: O,
    shown_before: O,
    easing: u32,
}

pub(super) struct Prediction<'m, O: Object> {
    /// The last [`KEPT_TICKS`] up to `tick`. A step that is missing had the default input.
    steps: Table<'m, Option<Step<O>>>,
    pub tick: u64,
    predicted: Option<Predicted<O>>,
}

impl<'m, O: Object> Prediction<'m, O> {
    pub fn new(steps: Table<'m, Option<Step<O>>>) -> Self {
        Self {
            steps,
            tick: 0,
            predicted: None,
        }
    }

    /// Starts afresh at `tick`.
    pub fn restart(&mut self, tick: u64) {
        self.steps.fill_with(|| None);
        (self.tick, self.predicted) = (tick, None);
    }

    /// Moves to `tick` without running any. Those skipped repeat the last input, as on the server.
    pub fn jump(&mut self, tick: u64) {
        let last = self.tick_input(self.tick);
        for skipped in (self.tick + 1..=tick).rev().take(KEPT_TICKS) {
            self.record(skipped, last.clone(), None);
        }
        (self.tick, self.predicted) = (tick, None);
    }

    pub fn tick_input(&self, tick: u64) -> TickInput<O::Input> {
        let step = self.steps[place(tick)].as_ref();
        step.map(|step| step.tick_input.clone()).unwrap_or_default()
    }

    /// Runs the next tick.
    pub fn advance(
        &mut self,
        tick_input: TickInput<O::Input>,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) {
        self.tick += 1;
        let state = self.predicted.as_mut().map(|predicted| {
            step(&mut predicted.state, &tick_input.input);
            predicted.shown_before = predicted.shown.clone();
            predicted.easing = predicted.easing.saturating_sub(1);
            predicted.shown = match predicted.easing as f32 {
                0.0 => predicted.state.clone(),
                left => {
                    step(&mut predicted.shown, &tick_input.input);
                    predicted
                        .state
                        .interpolate(&predicted.shown, left / (left + 1.0))
                }
            };
            predicted.state.clone()
        });
        self.record(self.tick, tick_input, state);
    }

    /// Checks the prediction against the server's newest state of the avatar. Returns whether it was
    /// wrong, in which case it has been made again, and is eased into over `smoothing` ticks.
    pub fn reconcile(
        &mut self,
        avatar: Option<(ObjectId, &Sample<O>)>,
        smoothing: u32,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) -> bool {
        let predicted = self.predicted.take();
        let Some((id, actual)) = avatar else {
            return false;
        };
        let Some(mut predicted) = predicted.filter(|predicted| predicted.id == id) else {
            let state = self.replay(actual, step);
            self.predicted = Some(Predicted {
                id,
                checked: actual.tick,
                shown: state.clone(),
                shown_before: state.clone(),
                state,
                easing: 0,
            });
            return false;
        };

        let is_new = core::mem::replace(&mut predicted.checked, actual.tick) != actual.tick;
        let was_wrong = is_new && !self.holds(actual);
        if was_wrong {
            predicted.state = self.replay(actual, step);
            predicted.easing = smoothing;
        }
        if is_new {
            for state in [&mut predicted.state, &mut predicted.shown] {
                state.adopt(&actual.state);
            }
        }
        self.predicted = Some(predicted);
        was_wrong
    }

    /// The avatar as the player sees it, `fraction` of the way through the last tick.
    pub fn shown(&self, id: ObjectId, fraction: f32) -> Option<O> {
        let predicted = self
            .predicted
            .as_ref()
            .filter(|predicted| predicted.id == id)?;
        Some(
            predicted
                .shown
                .interpolate(&predicted.shown_before, 1.0 - fraction),
        )
    }

    fn holds(&mut self, actual: &Sample<O>) -> bool {
        let age = self.tick.checked_sub(actual.tick);
        let is_kept = age.is_some_and(|age| age < KEPT_TICKS as u64);
        let step = self.steps[place(actual.tick)].as_mut().filter(|_| is_kept);
        step.and_then(|step| step.state.as_mut())
            .is_some_and(|guess| {
                guess.adopt(&actual.state);
                guess.tolerates(&actual.state)
            })
    }

    /// Applies the inputs since `actual` to it again, and returns the state that they lead to.
    fn replay(&mut self, actual: &Sample<O>, step: &mut impl FnMut(&mut O, &O::Input)) -> O {
        let mut state = actual.state.clone();
        let start = actual.tick.max(self.tick.saturating_sub(KEPT_TICKS as u64));
        for tick in start + 1..=self.tick {
            let tick_input = self.tick_input(tick);
            step(&mut state, &tick_input.input);
            self.record(tick, tick_input, Some(state.clone()));
        }
        state
    }

    fn record(&mut self, tick: u64, tick_input: TickInput<O::Input>, state: Option<O>) {
        self.steps[place(tick)] = Some(Step { tick_input, state });
    }
}

fn place(tick: u64) -> usize {
    (tick % KEPT_TICKS as u64) as usize
}
