//! `senet keygen`: makes a server's key.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use senet_std::secure::SecretKey;
use zeroize::Zeroizing;

use crate::{files, keys, output};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the secret key; it must not exist yet
    file: PathBuf,
    /// Write nothing, and print the public key of the secret key in FILE
    #[arg(long)]
    public: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let path = &args.file;
    if args.public {
        return output::print(keys::read(path)?.public_key());
    }
    let key = SecretKey::from_bytes(keys::random()?);
    write_new(path, &key).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => anyhow!("{} exists, and a key is never written over a file; choose another name, or add --public to see its public key", path.display()),
        _ => output::write_failure(&error, path.display()),
    })?;
    output::print(key.public_key())
}

fn write_new(path: &Path, key: &SecretKey) -> io::Result<()> {
    let mut line = Zeroizing::new(Vec::with_capacity(files::LONGEST_TEXT));
    writeln!(line, "{}", key.reveal())?;

    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    // Half a key would only stand in the way of the next attempt.
    file.write_all(&line)
        .and_then(|()| file.sync_all())
        .inspect_err(|_| _ = fs::remove_file(path))
}
