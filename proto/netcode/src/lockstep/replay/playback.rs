//! Playing a replay.

use core::fmt;
use core::iter::FusedIterator;

use super::format::{Record, kind};
use crate::lockstep::{Inputs, Tick};

/// What the game does next. Its state should then have the hash that comes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is no heap to box it on")]
#[doc(alias = "ReplayEvent")]
pub enum Cue<'a> {
    /// Replace the state. It comes first, and again where the recorder missed some ticks.
    Load {
        /// The number of the state.
        tick: Tick,
        /// What the game saved.
        state: &'a [u8],
        /// The hash of that state.
        hash: u64,
    },
    /// Run one tick.
    Advance {
        /// Everyone's input, as the session gave it.
        inputs: Inputs<'a>,
        /// The hash of the state after the tick.
        hash: u64,
    },
}

impl Cue<'_> {
    /// The number of the state that it leads to.
    pub fn tick(&self) -> Tick {
        match self {
            Self::Load { tick, .. } => *tick,
            Self::Advance { inputs, .. } => inputs.tick().saturating_add(1),
        }
    }

    /// The hash that the recorder had for that state.
    pub const fn hash(&self) -> u64 {
        match self {
            Self::Load { hash, .. } | Self::Advance { hash, .. } => *hash,
        }
    }
}

/// The cues of a [`Replay`](super::Replay), from one of its keyframes on.
#[derive(Clone)]
pub struct Playback<'a> {
    rest: &'a [u8],
    seed: u64,
    /// The state that the cues so far lead to.
    tick: Option<Tick>,
}

impl<'a> Playback<'a> {
    /// `records` are checked, and start with a keyframe.
    pub(super) const fn new(records: &'a [u8], seed: u64) -> Self {
        Self {
            rest: records,
            seed,
            tick: None,
        }
    }

    /// The next cue, unless it leads past state `tick`. The first `Load` is given in any case.
    pub fn next_until(&mut self, tick: Tick) -> Option<Cue<'a>> {
        loop {
            let mut after = self.rest;
            let record = Record::take(&mut after)?;
            // Loading the state that the game has computed would hide a difference from it.
            if record.kind == kind::KEYFRAME && Some(record.tick) == self.tick {
                self.rest = after;
                continue;
            }
            let cue = record.to_cue(self.seed)?;
            if self.tick.is_some() && cue.tick() > tick {
                return None;
            }
            (self.rest, self.tick) = (after, Some(cue.tick()));
            return Some(cue);
        }
    }
}

impl<'a> Iterator for Playback<'a> {
    type Item = Cue<'a>;

    fn next(&mut self) -> Option<Cue<'a>> {
        self.next_until(Tick::MAX)
    }
}

impl FusedIterator for Playback<'_> {}

// Derived, this would print the rest of the file.
impl fmt::Debug for Playback<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Playback")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}
