//! The player's inputs, and where they take the avatar before the server has said so.

use core::ops::RangeInclusive;

use super::smoothed::Smoothed;
use super::state_buffer::Sample;
use crate::replication::table::Table;
use crate::replication::wire::TickInput;
use crate::replication::{Object, ObjectId};

/// How many ticks of inputs and states are kept, which is the longest rewind.
pub(super) const KEPT_TICKS: usize = 64;

/// One tick's input, and the avatar's state after it.
pub(super) struct Step<O: Object> {
    /// `None` for a tick that was skipped.
    tick_input: Option<TickInput<O::Input>>,
    state: Option<O>,
}

/// An avatar that is being predicted.
struct Predicted<O> {
    id: ObjectId,
    /// The server's newest tick that the prediction has been checked against.
    checked: u64,
    smoothed: Smoothed<O>,
}

pub(super) struct Prediction<'m, O: Object> {
    /// The last [`KEPT_TICKS`] up to `tick`.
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

    /// Moves to `tick` without running any. Those skipped have no input, and none is sent for them.
    pub fn jump(&mut self, tick: u64) {
        let skipped = tick.min(self.tick) + 1..=tick.max(self.tick);
        for skipped in skipped.take(KEPT_TICKS) {
            self.steps[place(skipped)] = None;
        }
        (self.tick, self.predicted) = (tick, None);
    }

    /// What the player gave for a recent tick.
    pub fn tick_input(&self, tick: u64) -> Option<&TickInput<O::Input>> {
        self.steps[place(tick)].as_ref()?.tick_input.as_ref()
    }

    /// Runs the next tick, and returns the avatar after it.
    pub fn advance(
        &mut self,
        tick_input: TickInput<O::Input>,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) -> Option<&O> {
        self.tick += 1;
        let state = self.predicted.as_mut().map(|Predicted { smoothed, .. }| {
            smoothed.advance(&tick_input.input, step);
            smoothed.state.clone()
        });
        self.steps[place(self.tick)] = Some(Step {
            tick_input: Some(tick_input),
            state,
        });
        Some(&self.predicted.as_ref()?.smoothed.state)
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
                smoothed: Smoothed::new(state),
            });
            return false;
        };

        let is_new = core::mem::replace(&mut predicted.checked, actual.tick) != actual.tick;
        let was_wrong = is_new && !self.holds(actual);
        if was_wrong {
            predicted
                .smoothed
                .correct(self.replay(actual, step), smoothing);
        }
        if is_new {
            predicted.smoothed.adopt(&actual.state);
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
        Some(predicted.smoothed.shown(fraction))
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
        for tick in self.ticks_since(actual.tick) {
            self.apply(tick, &mut state, step);
            let kept = self.steps[place(tick)].get_or_insert(Step {
                tick_input: None,
                state: None,
            });
            kept.state = Some(state.clone());
        }
        state
    }

    /// The ticks that have been run since `tick`, as far as they are kept.
    pub fn ticks_since(&self, tick: u64) -> RangeInclusive<u64> {
        tick.max(self.tick.saturating_sub(KEPT_TICKS as u64)) + 1..=self.tick
    }

    /// Steps `state` with the input of `tick`, or with the default if that was skipped.
    pub fn apply(&self, tick: u64, state: &mut O, step: &mut impl FnMut(&mut O, &O::Input)) {
        match self.tick_input(tick) {
            Some(tick_input) => step(state, &tick_input.input),
            None => step(state, &O::Input::default()),
        }
    }
}

fn place(tick: u64) -> usize {
    (tick % KEPT_TICKS as u64) as usize
}
