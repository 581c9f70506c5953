//! The player's inputs, and where they take the avatar before the server has said so.

use super::track::Sample;
use crate::replication::table::Table;
use crate::replication::wire::Command;
use crate::replication::{Object, ObjectId};

/// How many ticks of inputs and states are kept, which is the longest rewind.
pub(super) const KEPT_TICKS: usize = 64;

/// One tick's input, and the avatar's state after it.
pub(super) struct Step<O: Object> {
    command: Command<O::Input>,
    state: Option<O>,
}

/// An avatar that is being predicted.
struct Course<O> {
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
    course: Option<Course<O>>,
}

impl<'m, O: Object> Prediction<'m, O> {
    pub fn new(steps: Table<'m, Option<Step<O>>>) -> Self {
        Self {
            steps,
            tick: 0,
            course: None,
        }
    }

    /// Starts afresh at `tick`.
    pub fn restart(&mut self, tick: u64) {
        self.steps.fill_with(|| None);
        (self.tick, self.course) = (tick, None);
    }

    /// Moves to `tick` without running any. Those skipped repeat the last input, as on the server.
    pub fn jump(&mut self, tick: u64) {
        let last = self.command(self.tick);
        for skipped in (self.tick + 1..=tick).rev().take(KEPT_TICKS) {
            self.record(skipped, last.clone(), None);
        }
        (self.tick, self.course) = (tick, None);
    }

    pub fn command(&self, tick: u64) -> Command<O::Input> {
        let step = self.steps[place(tick)].as_ref();
        step.map(|step| step.command.clone()).unwrap_or_default()
    }

    /// Runs the next tick.
    pub fn advance(
        &mut self,
        command: Command<O::Input>,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) {
        self.tick += 1;
        let state = self.course.as_mut().map(|course| {
            step(&mut course.state, &command.input);
            course.shown_before = course.shown.clone();
            course.easing = course.easing.saturating_sub(1);
            course.shown = match course.easing as f32 {
                0.0 => course.state.clone(),
                left => {
                    step(&mut course.shown, &command.input);
                    course.state.interpolate(&course.shown, left / (left + 1.0))
                }
            };
            course.state.clone()
        });
        self.record(self.tick, command, state);
    }

    /// Checks the prediction against the server's newest word on the avatar. Returns whether it was
    /// wrong, in which case it has been made again, and is eased into over `smoothing` ticks.
    pub fn reconcile(
        &mut self,
        avatar: Option<(ObjectId, &Sample<O>)>,
        smoothing: u32,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) -> bool {
        let course = self.course.take();
        let Some((id, actual)) = avatar else {
            return false;
        };
        let Some(mut course) = course.filter(|course| course.id == id) else {
            let state = self.replay(actual, step);
            self.course = Some(Course {
                id,
                checked: actual.tick,
                shown: state.clone(),
                shown_before: state.clone(),
                state,
                easing: 0,
            });
            return false;
        };

        let is_news = core::mem::replace(&mut course.checked, actual.tick) != actual.tick;
        let was_wrong = is_news && !self.holds(actual);
        if was_wrong {
            course.state = self.replay(actual, step);
            course.easing = smoothing;
        }
        if is_news {
            for state in [&mut course.state, &mut course.shown] {
                state.adopt(&actual.state);
            }
        }
        self.course = Some(course);
        was_wrong
    }

    /// The avatar as the player sees it, `fraction` of the way through the last tick.
    pub fn shown(&self, id: ObjectId, fraction: f32) -> Option<O> {
        let course = self.course.as_ref().filter(|course| course.id == id)?;
        Some(
            course
                .shown
                .interpolate(&course.shown_before, 1.0 - fraction),
        )
    }

    fn holds(&mut self, actual: &Sample<O>) -> bool {
        let age = self.tick.checked_sub(actual.tick);
        let is_kept = age.is_some_and(|age| age < KEPT_TICKS as u64);
        let step = self.steps[place(actual.tick)].as_mut().filter(|_| is_kept);
        step.and_then(|step| step.state.as_mut())
            .is_some_and(|predicted| {
                predicted.adopt(&actual.state);
                predicted.tolerates(&actual.state)
            })
    }

    /// Applies the inputs since `actual` to it again, and returns the state that they lead to.
    fn replay(&mut self, actual: &Sample<O>, step: &mut impl FnMut(&mut O, &O::Input)) -> O {
        let mut state = actual.state.clone();
        let start = actual.tick.max(self.tick.saturating_sub(KEPT_TICKS as u64));
        for tick in start + 1..=self.tick {
            let command = self.command(tick);
            step(&mut state, &command.input);
            self.record(tick, command, Some(state.clone()));
        }
        state
    }

    fn record(&mut self, tick: u64, command: Command<O::Input>, state: Option<O>) {
        self.steps[place(tick)] = Some(Step { command, state });
    }
}

fn place(tick: u64) -> usize {
    (tick % KEPT_TICKS as u64) as usize
}
