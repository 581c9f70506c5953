//! DTLS 1.2 around every datagram, as Godot's `dtls_server_setup` and `dtls_client_setup` have it.
//!
//! ```no_run
//! use senet_std::dtls::Dtls;
//! use senet_std::{Config, Host};
//!
//! let certificate = std::fs::read("server.crt")?;
//! let mut server = Host::bind("[::]:7777", Config::new())?;
//! server.set_dtls(Dtls::server(&certificate, &std::fs::read("server.key")?)?);
//!
//! let mut client = Host::client(Config::new())?;
//! client.set_dtls(Dtls::pinned(&certificate)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An async host is built `from_parts`, with [`Socket::with_dtls`](crate::Socket::with_dtls). A dial
//! whose handshake fails ends as [`DisconnectReason::Encryption`](crate::DisconnectReason::Encryption).
//! Unlike the rest of a host, DTLS allocates for each datagram.

mod association;
mod key;
mod sessions;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rtc_dtls::cipher_suite::CipherSuiteId;
use rtc_dtls::config::{ConfigBuilder, HandshakeConfig};
use rtc_dtls::crypto::Certificate;
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};

pub(crate) use sessions::Sessions;

/// A flight is repeated with ENet's connection request, if it is this old.
const FLIGHT_INTERVAL: Duration = Duration::from_millis(100);

/// Why certificates or a key cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DtlsError {
    /// There is no certificate in the PEM text, or it is damaged.
    #[error("found no sound PEM certificate")]
    Certificate,
    /// There is no key in the PEM text, or it is of a kind that is not supported.
    #[error(
        "found no PEM private key without a password: RSA of 2048 to 4096 bits, P-256 or P-384"
    )]
    Key,
    /// The key is not that of the first certificate.
    #[error("the key does not belong to the certificate")]
    KeyMismatch,
    /// The server's name is neither a host name nor an address.
    #[error("the server's name is neither a host name nor an address")]
    Name,
    /// The DTLS library cannot work with these settings.
    #[error("{0}")]
    Other(String),
}

type FailureHandler = dyn Fn(SocketAddr, &str) + Send + Sync;

/// One end's settings: a server's certificate and key, or whom a client trusts.
#[derive(Clone)]
pub struct Dtls {
    config: Arc<HandshakeConfig>,
    is_client: bool,
    on_failure: Arc<FailureHandler>,
}

impl Dtls {
    /// A server with this chain of certificates, its own first, and its key. Both are PEM, and the key
    /// is PKCS #1 as Godot saves it, PKCS #8 or SEC 1.
    pub fn server(certificates: &[u8], key: &[u8]) -> Result<Self, DtlsError> {
        let chain = parse_certificates(certificates)?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key)).map_err(|_| DtlsError::Key)?;
        let key = key::Key::new(&chain, &key)?;
        let identity = Certificate::from_signing_key(chain, Arc::new(key));
        Self::new(
            ConfigBuilder::default()
                .with_certificates(vec![identity])
                .with_insecure_skip_verify(true),
            false,
        )
    }

    /// A client that accepts only a server with one of these PEM certificates, whatever its name and
    /// dates. This is the way for one that Godot's `Crypto` has signed itself.
    pub fn pinned(certificates: &[u8]) -> Result<Self, DtlsError> {
        let pins = parse_certificates(certificates)?;
        let verify = move |chain: &[Vec<u8>], _: &[CertificateDer<'static>]| match chain.first() {
            Some(own) if pins.iter().any(|pin| pin[..] == own[..]) => Ok(()),
            _ => {
                Err(std::io::Error::other("the server's certificate is not the pinned one").into())
            }
        };
        Self::new(
            ConfigBuilder::default()
                .with_insecure_skip_verify(true)
                .with_verify_peer_certificate(Some(Arc::new(verify))),
            true,
        )
    }

    /// A client that accepts a server whose certificate is for `name`, and leads to one of these PEM
    /// `authorities`.
    pub fn verified(authorities: &[u8], name: &str) -> Result<Self, DtlsError> {
        ServerName::try_from(name).map_err(|_| DtlsError::Name)?;
        let mut roots = RootCertStore::empty();
        if roots
            .add_parsable_certificates(parse_certificates(authorities)?)
            .0
            == 0
        {
            return Err(DtlsError::Certificate);
        }
        Self::new(
            ConfigBuilder::default()
                .with_roots_cas(roots)
                .with_server_name(name.into()),
            true,
        )
    }

    /// A client that accepts any server, as Godot's `TLSOptions.client_unsafe`. Whoever is on the path
    /// can then read and change everything.
    pub fn insecure() -> Result<Self, DtlsError> {
        Self::new(
            ConfigBuilder::default().with_insecure_skip_verify(true),
            true,
        )
    }

    /// Has `report` told why a handshake failed, or that a datagram was not DTLS. Anyone can cause
    /// those, so limit what it prints. It runs where the socket is served, and must not use the host.
    pub fn on_failure(self, report: impl Fn(SocketAddr, &str) + Send + Sync + 'static) -> Self {
        Self {
            on_failure: Arc::new(report),
            ..self
        }
    }

    fn new(builder: ConfigBuilder, is_client: bool) -> Result<Self, DtlsError> {
        let provider = rtc_dtls::crypto_provider::default_provider()
            .map_err(|error| DtlsError::Other(error.to_string()))?;
        let suites = vec![
            CipherSuiteId::Tls_Ecdhe_Ecdsa_With_Aes_128_Gcm_Sha256,
            CipherSuiteId::Tls_Ecdhe_Rsa_With_Aes_128_Gcm_Sha256,
        ];
        let builder = builder
            .with_crypto_provider(provider)
            .with_cipher_suites(suites)
            .with_flight_interval(FLIGHT_INTERVAL);
        let config = builder
            .build(is_client, None)
            .map_err(|error| DtlsError::Other(error.to_string()))?;
        Ok(Self {
            config: Arc::new(config),
            is_client,
            on_failure: Arc::new(|_, _| {}),
        })
    }
}

impl fmt::Debug for Dtls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dtls")
            .field("is_client", &self.is_client)
            .finish_non_exhaustive()
    }
}

fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, DtlsError> {
    let certificates: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    certificates
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or(DtlsError::Certificate)
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
