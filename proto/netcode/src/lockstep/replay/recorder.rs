//! Writing a replay.

use super::RecordError;
use super::format::{self, Match, Sink};
use crate::lockstep::{Inputs, Step, Tick};

/// Turns a session's steps into a replay's bytes, as the match goes.
///
/// It only ever appends. So whatever part of its bytes reaches the file is a replay, once the first
/// keyframe has.
#[derive(Clone, Debug)]
pub struct Recorder<'a> {
    game: &'a str,
    rate: u32,
    seed: Option<u64>,
    /// The last keyframe's tick.
    keyframe: Option<Tick>,
    /// The last state that the replay reaches.
    tick: Option<Tick>,
}

impl<'a> Recorder<'a> {
    /// A recorder for a match at `rate` ticks a second.
    ///
    /// `game` is stored as it is, in up to 65,535 bytes. Name the game and the version of its rules
    /// in it, and anything else that you need before you play the file.
    pub const fn new(game: &'a str, rate: u32) -> Self {
        Self {
            game,
            rate,
            seed: None,
            keyframe: None,
            tick: None,
        }
    }

    /// Takes any step, and gives `out` the bytes that it adds to the file, in pieces.
    ///
    /// Only `Started`, `Keyframe` and `Confirmed` add any. Ticks that are recorded already are
    /// passed over, so one recorder can go on with a new session after a reconnect.
    pub fn record(
        &mut self,
        step: &Step<'_>,
        mut out: impl FnMut(&[u8]),
    ) -> Result<(), RecordError> {
        match step {
            &Step::Started { seed, .. } => self.start(seed, &mut out),
            &Step::Keyframe { tick, state, hash } => self.keyframe(tick, state, hash, &mut out),
            Step::Confirmed { inputs, hash } => self.confirm(inputs, *hash, &mut out),
            _ => Ok(()),
        }
    }

    /// The last state that the replay reaches. `None` before the first keyframe.
    pub const fn tick(&self) -> Option<Tick> {
        self.tick
    }

    /// Marks the replay as whole. Without that it plays all the same, and counts as cut short.
    pub fn finish(self, mut out: impl FnMut(&[u8])) {
        if let Some(tick) = self.tick {
            format::write_end(tick, &mut out);
        }
    }

    fn start(&mut self, seed: u64, out: Sink<'_>) -> Result<(), RecordError> {
        match self.seed {
            Some(known) if known == seed => Ok(()),
            Some(_) => Err(RecordError::OutOfOrder),
            None => {
                let (game, rate) = (self.game, self.rate);
                format::write_match(Match { seed, rate, game }, out)?;
                self.seed = Some(seed);
                Ok(())
            }
        }
    }

    fn keyframe(
        &mut self,
        tick: Tick,
        state: &[u8],
        hash: u64,
        out: Sink<'_>,
    ) -> Result<(), RecordError> {
        self.seed.ok_or(RecordError::OutOfOrder)?;
        if Some(tick) >= self.tick && Some(tick) > self.keyframe {
            format::write_keyframe(tick, state, hash, out)?;
            (self.keyframe, self.tick) = (Some(tick), Some(tick));
        }
        Ok(())
    }

    fn confirm(
        &mut self,
        inputs: &Inputs<'_>,
        hash: u64,
        out: Sink<'_>,
    ) -> Result<(), RecordError> {
        let next = self.tick.ok_or(RecordError::OutOfOrder)?;
        if inputs.tick() > next || Some(inputs.seed()) != self.seed {
            return Err(RecordError::OutOfOrder);
        }
        if inputs.tick() == next {
            let reached = next.checked_add(1).ok_or(RecordError::OutOfOrder)?;
            format::write_tick(inputs, hash, out)?;
            self.tick = Some(reached);
        }
        Ok(())
    }
}
