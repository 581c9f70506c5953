//! Checking a replay, and finding a place in it.

use core::fmt;

use super::format::{self, BlockError, Match, Record, kind};
use super::{Playback, ReplayError};
use crate::lockstep::Tick;

/// A replay whose every record has been checked, over the bytes of its file.
#[derive(Clone, Copy)]
pub struct Replay<'a> {
    about: Match<'a>,
    /// The whole keyframes and ticks. The first is a keyframe.
    records: &'a [u8],
    first: Tick,
    last: Tick,
    finished: bool,
}

impl<'a> Replay<'a> {
    /// Checks all of `bytes`, in one pass. A file that was cut short is a replay up to its last
    /// whole tick.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ReplayError> {
        let corrupt = |rest: &[u8], tick| ReplayError::Corrupt {
            offset: bytes.len() - rest.len(),
            tick,
        };
        let opening = |rest: &mut &'a [u8]| {
            let at = *rest;
            Record::take_checked(rest).map_err(|error| match error {
                BlockError::CutShort => ReplayError::Empty,
                BlockError::Corrupt => corrupt(at, None),
            })
        };

        let after_preamble = format::read_preamble(bytes)?;
        let mut rest = after_preamble;
        let about = opening(&mut rest)?.to_match();
        let about = about.ok_or(corrupt(after_preamble, None))?;
        let records = rest;
        let keyframe = opening(&mut rest)?;
        if keyframe.kind != kind::KEYFRAME || keyframe.to_cue(about.seed).is_none() {
            return Err(corrupt(records, None));
        }

        let mut last = keyframe.tick;
        let finished = loop {
            let mut after = rest;
            let record = match Record::take_checked(&mut after) {
                Ok(record) => record,
                Err(BlockError::CutShort) => break false,
                Err(BlockError::Corrupt) => return Err(corrupt(rest, Some(last))),
            };
            if (record.kind, record.tick, record.body.len()) == (kind::END, last, 0) {
                if !format::before_zeros(after).is_empty() {
                    return Err(corrupt(after, Some(last)));
                }
                break true;
            }
            last = reached_by(record, last, about.seed).ok_or(corrupt(rest, Some(last)))?;
            rest = after;
        };
        Ok(Self {
            about,
            records: &records[..records.len() - rest.len()],
            first: keyframe.tick,
            last,
            finished,
        })
    }

    /// What the recorder was told of the game. It is text from a file: escape it before you print it.
    pub const fn game(&self) -> &'a str {
        self.about.game
    }

    /// The ticks in a second, as the recorder was told them.
    pub const fn rate(&self) -> u32 {
        self.about.rate
    }

    /// The seed that the players agreed on.
    pub const fn seed(&self) -> u64 {
        self.about.seed
    }

    /// The first state in it: 0, unless whoever recorded it joined late.
    pub const fn first_tick(&self) -> Tick {
        self.first
    }

    /// The last state that it reaches.
    pub const fn last_tick(&self) -> Tick {
        self.last
    }

    /// Whether the recorder finished it. If not, it was cut short or is still being written.
    pub const fn is_finished(&self) -> bool {
        self.finished
    }

    /// Plays from the start.
    pub fn play(&self) -> Playback<'a> {
        Playback::new(self.records, self.about.seed)
    }

    /// Plays from the last keyframe at or before `tick`, or else from the start.
    ///
    /// It reads the head of each record up to there, and no body.
    pub fn seek(&self, tick: Tick) -> Playback<'a> {
        let (mut from, mut rest) = (self.records, self.records);
        loop {
            let at = rest;
            match Record::take(&mut rest).filter(|record| record.tick <= tick) {
                Some(record) if record.kind == kind::KEYFRAME => from = at,
                Some(_) => {}
                None => return Playback::new(from, self.about.seed),
            }
        }
    }
}

/// The state that `record` leads to, if it is a keyframe or tick that can follow state `last`.
fn reached_by(record: Record<'_>, last: Tick, seed: u64) -> Option<Tick> {
    record.to_cue(seed)?;
    match record.kind {
        kind::KEYFRAME if record.tick >= last => Some(record.tick),
        kind::TICK if record.tick == last => last.checked_add(1),
        _ => None,
    }
}

// Derived, this would print the whole file.
impl fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("game", &self.about.game)
            .field("ticks", &(self.first..=self.last))
            .field("finished", &self.finished)
            .finish_non_exhaustive()
    }
}
