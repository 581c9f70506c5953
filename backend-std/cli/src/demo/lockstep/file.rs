//! Replay files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use senet_games::sumo::{GAME, RATE};
use senet_std::lockstep::Step;
use senet_std::lockstep::replay::{MAGIC, RecordError, Recorder, Replay, ReplayError};

use crate::{output, units};

/// More than a week of play. The whole file is held in memory.
const MAX_FILE: usize = 1 << 30;

/// A replay on its way to a file.
pub struct Recording {
    path: PathBuf,
    /// Opened for the first bytes, so that a match that never starts leaves an old replay as it is.
    file: Option<File>,
    recorder: Recorder<'static>,
    unwritten: Vec<u8>,
    failure: Option<RecordError>,
}

impl Recording {
    /// Touches nothing yet. It will replace an earlier replay, and refuses any other file.
    pub fn to(path: &Path) -> Result<Self> {
        // Reading from a pipe or a device would take bytes from it, or wait.
        if fs::metadata(path).is_ok_and(|found| found.is_file()) {
            let start = File::open(path)
                .and_then(|file| read_up_to(&file, MAGIC.len()))
                .map_err(|error| output::read_failure(&error, path.display()))?;
            ensure!(
                MAGIC.starts_with(&start),
                "{} exists and is not a replay, so it stays as it is; record to another name",
                path.display()
            );
        }
        Ok(Self {
            path: path.into(),
            file: None,
            recorder: Recorder::new(GAME, RATE),
            unwritten: Vec::new(),
            failure: None,
        })
    }

    pub fn add(&mut self, step: &Step<'_>) {
        let added = self
            .recorder
            .record(step, |bytes| self.unwritten.extend(bytes));
        self.failure = self.failure.or(added.err());
    }

    /// Hands the system all that is recorded, so that it survives if this process is killed.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(error) = self.failure {
            bail!("cannot record the match: {error}; lower --loss or --delay");
        }
        if self.recorder.tick().is_none() {
            return Ok(());
        }
        self.write()
            .map_err(|error| output::write_failure(&error, self.path.display()))
    }

    pub fn finish(mut self) -> Result<()> {
        let recorder = self.recorder.clone();
        recorder.finish(|bytes| self.unwritten.extend(bytes));
        self.flush()
    }

    fn write(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::create(&self.path)?),
        };
        file.write_all(&self.unwritten)?;
        self.unwritten.clear();
        Ok(())
    }
}

/// The bytes of what should be a replay. Of anything else, only the start is read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    const START: usize = 4096;
    let read = || {
        let file = File::open(path)?;
        let mut bytes = read_up_to(&file, START)?;
        if bytes.starts_with(&MAGIC) {
            file.take(MAX_FILE as u64).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    let bytes = read().map_err(|error| output::read_failure(&error, path.display()))?;
    ensure!(
        bytes.len() <= MAX_FILE,
        "{} is longer than {}; cut it to that, and its start will play",
        path.display(),
        units::show_size(MAX_FILE)
    );
    Ok(bytes)
}

/// Checks that `bytes`, read from `path`, are a replay of this game.
pub fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<Replay<'a>> {
    let path = path.display();
    let replay = Replay::parse(bytes)
        .map_err(|error| anyhow!("cannot play {path}: {error}; {}", remedy(error, bytes)))?;
    ensure!(
        replay.game() == GAME,
        "cannot play {path}: it is a replay of {}, and this is \"{GAME}\"; play it in the game and version that recorded it",
        output::preview(replay.game().as_bytes())
    );
    Ok(replay)
}

fn remedy(error: ReplayError, bytes: &[u8]) -> String {
    const ARCHIVES: [&[u8]; 4] = [b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ"];
    match error {
        ReplayError::Corrupt {
            offset,
            tick: Some(_),
        } => return format!("get another copy, or play its first {offset} bytes, which are sound"),
        ReplayError::Newer { .. } => "use a newer senet",
        ReplayError::Converted => "copy it again, as a binary file",
        ReplayError::NotAReplay if ARCHIVES.iter().any(|magic| bytes.starts_with(magic)) => {
            "it looks compressed, so unpack it first"
        }
        ReplayError::NotAReplay => "give a file that --record wrote",
        _ => "get another copy, or record the match again",
    }
    .into()
}

fn read_up_to(file: &File, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
