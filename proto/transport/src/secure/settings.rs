//! What a host needs in order to encrypt.

use super::handshake::Credential;
use super::suite::{Entropy, KEY_LEN};
use super::{PublicKey, SecretKey, SharedKey, TokenGate};

/// A host's keys and randomness. It is not `Clone`: two hosts must never share the randomness.
#[derive(Debug)]
pub struct Encryption {
    pub(crate) entropy: Entropy,
    pub(crate) secret_key: Option<SecretKey>,
    pub(crate) shared_key: Option<SharedKey>,
    pub(crate) gate: Option<TokenGate>,
}

impl Encryption {
    /// Enough to dial servers [whose key is known](crate::ConnectOptions::with_server_key).
    ///
    /// Every session key comes from `random`. Take it from a cryptographic source, anew for each
    /// host and each start: whoever learns or guesses it can read all of the host's traffic.
    pub fn new(random: [u8; KEY_LEN]) -> Self {
        Self {
            entropy: Entropy::new(random),
            secret_key: None,
            shared_key: None,
            gate: None,
        }
    }

    /// Accepts clients that know this key's public half.
    #[must_use]
    pub fn with_secret_key(self, key: SecretKey) -> Self {
        Self {
            secret_key: Some(key),
            ..self
        }
    }

    /// Accepts clients that hold this key, and dials with it when no server key is given.
    #[must_use]
    pub fn with_shared_key(self, key: SharedKey) -> Self {
        Self {
            shared_key: Some(key),
            ..self
        }
    }

    /// Accepts only clients with a token that `gate` admits.
    #[must_use]
    pub fn with_tokens(self, gate: TokenGate) -> Self {
        Self {
            gate: Some(gate),
            ..self
        }
    }

    pub(crate) fn dialling(&self, server_key: Option<PublicKey>) -> Option<Credential> {
        server_key
            .map(Credential::Client)
            .or_else(|| self.shared_key.clone().map(Credential::Shared))
    }
}
