//! Key files, and the flag that makes a client encrypt.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use senet_std::secure::{Encryption, SecretKey};
use senet_std::{ConnectOptions, Host};
use zeroize::Zeroizing;

use crate::failure::Usage;

/// Room for a key's line. A longer file holds no key, and is not read to its end.
pub const LONGEST_FILE: usize = 256;

#[derive(clap::Args)]
pub struct ServerKey {
    /// Connect only with encryption, to the server with this public key from `senet keygen`
    // Parsed later: clap would print a bad value, and it may be the secret key.
    #[arg(long, value_name = "KEY", conflicts_with = "classic")]
    server_key: Option<String>,
}

impl ServerKey {
    /// If the flag was given, makes `host` encrypt and adds the key to `dial`.
    pub fn require(&self, host: &mut Host, dial: ConnectOptions) -> Result<ConnectOptions> {
        let Some(text) = &self.server_key else {
            return Ok(dial);
        };
        let key = text.parse().map_err(|error| {
            Usage(format!(
                "--server-key: {error}; give the line that `senet keygen` printed"
            ))
        })?;
        host.set_encryption(encryption()?)?;
        Ok(dial.with_server_key(key))
    }
}

pub fn random() -> Result<[u8; 32]> {
    senet_std::random_key().context("the system gives no random numbers")
}

pub fn encryption() -> Result<Encryption> {
    random().map(Encryption::new)
}

pub fn read(path: &Path) -> Result<SecretKey> {
    // Allocated once, so that no copy is left behind unwiped.
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * LONGEST_FILE));
    let read =
        File::open(path).and_then(|file| file.take(LONGEST_FILE as u64).read_to_end(&mut bytes));
    let failure = |error: &dyn std::error::Error| {
        anyhow!(
            "cannot read a key from {}: {error}; make one with `senet keygen FILE`",
            path.display()
        )
    };
    read.map_err(|error| failure(&error))?;
    str::from_utf8(&bytes)
        .unwrap_or_default()
        .parse()
        .map_err(|error| failure(&error))
}
