//! The flags for DTLS, as Godot uses it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use senet_std::Host;
use senet_std::dtls::Dtls;
use zeroize::Zeroizing;

use crate::output;

/// Anyone can make a handshake fail, so only so many are reported.
const MAX_WARNINGS: usize = 10;

#[derive(clap::Args)]
pub struct DtlsServer {
    /// Take only DTLS connections, as Godot makes them, with this PEM certificate or chain
    #[arg(
        long,
        value_name = "FILE",
        requires = "dtls_key",
        conflicts_with = "key"
    )]
    dtls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "dtls_cert")]
    dtls_key: Option<PathBuf>,
}

impl DtlsServer {
    pub fn apply(&self, host: &mut Host) -> Result<()> {
        if let (Some(certificate), Some(key)) = (&self.dtls_cert, &self.dtls_key) {
            let dtls = Dtls::server(&read(certificate)?, &read(key)?);
            install(
                host,
                dtls.map_err(|error| {
                    anyhow!(
                        "cannot use {} and {}: {error}",
                        certificate.display(),
                        key.display()
                    )
                })?,
            );
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct DtlsClient {
    /// Connect with DTLS, to the server that has this very PEM certificate
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server_key", "dtls_ca"])]
    dtls_pin: Option<PathBuf>,
    /// Connect with DTLS, to a server that one of these PEM authorities vouches for
    #[arg(
        long,
        value_name = "FILE",
        requires = "dtls_name",
        conflicts_with = "server_key"
    )]
    dtls_ca: Option<PathBuf>,
    /// With --dtls-ca: the name in the server's certificate
    #[arg(long, value_name = "NAME", requires = "dtls_ca")]
    dtls_name: Option<String>,
}

impl DtlsClient {
    pub fn apply(&self, host: &mut Host) -> Result<()> {
        let (file, dtls) = match (&self.dtls_pin, &self.dtls_ca, &self.dtls_name) {
            (Some(file), ..) => (file, Dtls::pinned(&read(file)?)),
            (_, Some(file), Some(name)) => (file, Dtls::verified(&read(file)?, name)),
            _ => return Ok(()),
        };
        install(
            host,
            dtls.map_err(|error| anyhow!("cannot use {}: {error}", file.display()))?,
        );
        Ok(())
    }
}

fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    fs::read(path)
        .map(Zeroizing::new)
        .map_err(|error| output::read_failure(&error, path.display()))
}

fn install(host: &mut Host, dtls: Dtls) {
    let warnings = AtomicUsize::new(0);
    host.set_dtls(dtls.on_failure(move |address, reason| {
        if warnings.fetch_add(1, Ordering::Relaxed) < MAX_WARNINGS {
            output::note(format_args!(
                "warning: DTLS with {address} failed: {reason}"
            ));
        }
    }));
}
