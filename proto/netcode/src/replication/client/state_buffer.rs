//! The states of one object that a client has received: its baselines, and what it interpolates.

use crate::replication::Object;
use crate::replication::rates::Rates;
use crate::replication::wire::KEPT_STATES;

pub(super) struct Sample<O> {
    pub tick: u64,
    pub state: O,
    /// It did not change in that tick. Until another sample comes, it is taken not to have since.
    pub resting: bool,
}

impl<O> Sample<O> {
    /// When the object set out for the state of `next`, and how many ticks it took.
    fn span(&self, next: &Self, rates: Rates) -> (f64, f64) {
        let start = match self.resting {
            true => rates.sends_around(next.tick - 1).0.max(self.tick),
            false => self.tick,
        };
        (start as f64, (next.tick - start) as f64)
    }
}

/// Samples with rising ticks.
pub(super) struct StateBuffer<O> {
    pub newest: Sample<O>,
    earlier: heapless::HistoryBuf<Sample<O>, { KEPT_STATES - 1 }>,
}

impl<O: Object> StateBuffer<O> {
    pub fn new(first: Sample<O>) -> Self {
        Self {
            newest: first,
            earlier: heapless::HistoryBuf::new(),
        }
    }

    /// `sample` is later than the newest.
    pub fn push(&mut self, sample: Sample<O>) {
        self.earlier
            .write(core::mem::replace(&mut self.newest, sample));
    }

    pub fn baseline(&self, tick: u64) -> Option<&O> {
        let mut samples = core::iter::once(&self.newest).chain(self.earlier_newest_first());
        Some(&samples.find(|sample| sample.tick == tick)?.state)
    }

    /// The state at `time`, carried on for at most `reach` ticks beyond the newest.
    pub fn at(&self, time: f64, reach: f64, rates: Rates) -> O {
        let mut after = &self.newest;
        if time >= after.tick as f64 {
            return self.extrapolate((time - after.tick as f64).min(reach), rates);
        }
        for before in self.earlier_newest_first() {
            if time >= before.tick as f64 {
                let (start, length) = before.span(after, rates);
                let share = ((time - start) / length).max(0.0);
                return before.state.interpolate(&after.state, share as f32);
            }
            after = before;
        }
        after.state.clone()
    }

    fn extrapolate(&self, ticks: f64, rates: Rates) -> O {
        let newest = &self.newest;
        match self.earlier.recent() {
            Some(before) if !newest.resting => {
                let (_, length) = before.span(newest, rates);
                newest
                    .state
                    .interpolate(&before.state, (-ticks / length) as f32)
            }
            _ => newest.state.clone(),
        }
    }

    fn earlier_newest_first(&self) -> impl Iterator<Item = &Sample<O>> {
        self.earlier.oldest_ordered().rev()
    }
}
