//! Why a replay could not be written or read.

use super::VERSION;
use crate::lockstep::Tick;

/// Why a step was not recorded. Nothing of it was written, so the file is still valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RecordError {
    /// The step does not follow from what is recorded: one before it was left out, or it is from
    /// another match.
    #[error("the step does not follow from the recorded ones")]
    OutOfOrder,
    /// A state or the game's name is longer than the format allows.
    #[error("a state or the game's name is too long for a replay")]
    TooLong,
}

/// Why bytes are not a replay that can be played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ReplayError {
    /// They do not start as a replay does.
    #[error("it is not a senet replay")]
    NotAReplay,
    /// They start as a replay does after its line ends or its encoding were converted.
    #[error("it is a senet replay that was converted as if it were text")]
    Converted,
    /// A later version of senet wrote them.
    #[error("it has format version {version}, and this program reads up to version {VERSION}")]
    Newer {
        /// The file's version.
        version: u16,
    },
    /// They end before the first keyframe does, so there is nothing to play.
    #[error("it ends before the match begins")]
    Empty,
    /// A record fails its checksum, or is not one that can stand there.
    #[error("it is corrupt at byte {offset}{}", After(*tick))]
    Corrupt {
        /// Where that record starts. If there is a `tick`, the bytes before it are a valid replay.
        offset: usize,
        /// The last state that those bytes reach.
        tick: Option<Tick>,
    },
}

struct After(Option<Tick>);

impl core::fmt::Display for After {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.0
            .map_or(Ok(()), |tick| write!(f, ", after tick {tick}"))
    }
}
