//! Checks a replay by computing its match again.

use core::fmt;

use senet_proto::lockstep::Tick;
use senet_proto::lockstep::replay::{Replay, ReplayError};

use super::{GAME, World};

/// How a replay came out.
#[derive(Debug)]
pub enum Outcome {
    /// Every state had its recorded hash. This is the last, as computed here.
    Played(Tick, u64),
    /// This state is not the recorded one.
    Desync(Tick),
    /// The file is of other rules.
    OtherGame,
    /// The file is damaged.
    Unreadable(ReplayError),
}

/// Computes the match in `file` again.
pub fn play(file: &[u8]) -> Outcome {
    let replay = match Replay::parse(file) {
        Ok(replay) if replay.game() == GAME => replay,
        Ok(_) => return Outcome::OtherGame,
        Err(error) => return Outcome::Unreadable(error),
    };
    let mut world = World::new();
    for cue in replay.play() {
        if world.follow(&cue).is_err() || world.hash() != cue.hash() {
            return Outcome::Desync(cue.tick());
        }
    }
    Outcome::Played(replay.last_tick(), world.hash())
}

impl Outcome {
    /// The program's exit status.
    pub fn status(&self) -> i32 {
        i32::from(!matches!(self, Self::Played(..)))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Played(tick, hash) => write!(f, "{hash:016x} after {tick} ticks"),
            Self::Desync(tick) => write!(f, "desync at tick {tick}"),
            Self::OtherGame => write!(f, "it is not a replay of \"{GAME}\""),
            Self::Unreadable(error) => error.fmt(f),
        }
    }
}
