//! Recorded matches: the seed, every tick's inputs and hash, and keyframes to seek to.
//!
//! A [`Recorder`] turns a session's steps into the bytes of a file. A [`Replay`] checks such bytes,
//! and its [`Playback`] tells the game what to load and which inputs to advance with. None of them
//! allocates or does I/O. `docs/replays.md` is the guide, and gives the format.

mod error;
mod format;
mod playback;
mod reader;
mod recorder;

pub use error::{RecordError, ReplayError};
pub use format::{MAGIC, VERSION};
pub use playback::{Cue, Playback};
pub use reader::Replay;
pub use recorder::Recorder;
