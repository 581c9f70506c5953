//! Reading text files, and writing files without destroying what the user has.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempPath;
use zeroize::Zeroizing;

use crate::failure::Usage;
use crate::output;

/// Room for a key or token in any encoding. A longer file is not read to its end.
pub const LONGEST_TEXT: usize = 16 << 10;

/// The start of a text file, in UTF-8 or in whatever its byte-order mark names. It may be secret.
pub fn read_text(path: &Path) -> io::Result<Zeroizing<String>> {
    Ok(decode(&read_start(path)?))
}

fn decode(bytes: &[u8]) -> Zeroizing<String> {
    Zeroizing::new(encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

fn read_start(path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    // Allocated once, so that no copy is left behind unwiped.
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * LONGEST_TEXT));
    File::open(path)?
        .take(LONGEST_TEXT as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first bytes of what `path` holds now, if it is a regular file.
pub fn existing_start(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    // Reading from a pipe or a device would take bytes from it, or wait.
    if !path.is_file() {
        return Ok(Zeroizing::default());
    }
    read_start(path).map_err(|error| output::read_failure(&error, path.display()))
}

/// Whether `text` holds a key or token of any kind and version: `senet-KIND-VERSION:HEX`.
fn holds_key(text: &str) -> bool {
    text.split("senet-").skip(1).any(|rest| {
        rest.split_once(':').is_some_and(|(label, value)| {
            let digits = value.bytes().take_while(u8::is_ascii_hexdigit).count();
            !label.contains(char::is_whitespace) && digits >= 64
        })
    })
}

/// Opens `path` for writing, and refuses a key. Until the [`Pending`] is committed, what the file
/// held stays as it is.
pub fn create(path: &Path) -> Result<(File, Pending)> {
    let start = existing_start(path)?;
    ensure!(
        !holds_key(&decode(&start)),
        Usage(format!(
            "{} holds a key or token, which is never overwritten; give another path",
            path.display()
        ))
    );
    let open = || {
        let is_new = fs::symlink_metadata(path).is_err();
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        if start.is_empty() {
            let state = if is_new { State::New } else { State::InPlace };
            return Ok((file, Pending::new(path.into(), state)));
        }
        // Beside the file that a link leads to, since only there can it be renamed.
        let target = fs::canonicalize(path)?;
        let staged = tempfile::Builder::new()
            .prefix(".senet-")
            .tempfile_in(target.parent().unwrap_or(&target))?;
        staged
            .as_file()
            .set_permissions(file.metadata()?.permissions())?;
        let (file, staged) = staged.into_parts();
        Ok((file, Pending::new(target, State::Staged(staged))))
    };
    open().map_err(|error| output::write_failure(&error, path.display()))
}

/// An output that is being written. Dropping it keeps what was there before.
pub struct Pending {
    path: PathBuf,
    state: State,
}

enum State {
    /// There was no file, so none is left unless it has received something.
    New,
    /// An empty file, a pipe or a device has nothing to lose.
    InPlace,
    /// The bytes go to this file, which then takes the old one's place.
    Staged(TempPath),
}

impl Pending {
    fn new(path: PathBuf, state: State) -> Self {
        Self { path, state }
    }

    pub fn commit(mut self) -> Result<()> {
        let State::Staged(staged) = std::mem::replace(&mut self.state, State::InPlace) else {
            return Ok(());
        };
        let replace = || {
            File::options().write(true).open(&staged)?.sync_all()?;
            Ok(staged.persist(&self.path)?)
        };
        replace().map_err(|error| output::write_failure(&error, self.path.display()))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if matches!(self.state, State::New)
            && fs::metadata(&self.path).is_ok_and(|file| file.len() == 0)
        {
            // The run has failed already, and an empty file does no harm.
            let _ = fs::remove_file(&self.path);
        }
    }
}
