//! Key files, and the flag that makes a client encrypt.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use senet_std::secure::{Encryption, SecretKey};
use senet_std::{ConnectOptions, Host};

use crate::failure::Usage;
use crate::files;

#[derive(clap::Args)]
pub struct ServerKey {
    /// Connect only with encryption, to the server with this public key from `senet keygen`
    // Parsed later: clap would print a bad value, and it may be the secret key.
    #[arg(long, value_name = "KEY", conflicts_with = "classic")]
    server_key: Option<String>,
    #[cfg(feature = "dtls")]
    #[command(flatten)]
    dtls: crate::dtls::DtlsClient,
}

impl ServerKey {
    pub fn is_given(&self) -> bool {
        self.server_key.is_some()
    }

    /// If the flag was given, makes `host` encrypt and adds the key to `dial`.
    pub fn require(&self, host: &mut Host, dial: ConnectOptions) -> Result<ConnectOptions> {
        #[cfg(feature = "dtls")]
        self.dtls.apply(host)?;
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
    let failure = |error: &dyn std::error::Error| {
        anyhow!(
            "cannot read a key from {}: {error}; make one with `senet keygen FILE`",
            path.display()
        )
    };
    let text = files::read_text(path).map_err(|error| failure(&error))?;
    text.parse().map_err(|error| failure(&error))
}
