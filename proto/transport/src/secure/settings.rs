//! What a host needs in order to encrypt, and whom it lets in.

use super::handshake::{self, Credential, Message};
use super::keyring::{KeyCountError, Keyring};
use super::session::Session;
use super::suite::{Entropy, KEY_LEN};
use super::{PublicKey, SecretKey, SharedKey, SpentToken, Token, TokenError, TokenGate};
use crate::features::IfTokens;
use crate::{Identity, Instant};

/// A host's keys and randomness. It is not `Clone`: two hosts must never share the randomness.
///
/// Keys can be replaced through [`Host::encryption_mut`](crate::Host::encryption_mut) at any time.
/// Connections that are open stay so.
#[derive(Debug)]
pub struct Encryption {
    pub(crate) entropy: Entropy,
    secret_keys: Keyring<SecretKey>,
    shared_keys: Keyring<SharedKey>,
    gate: IfTokens<Option<TokenGate>>,
    /// A room tells these keys' public halves only to those whom it has admitted, so whoever dials
    /// with one needs no token. The room then asks for a proof of its own.
    link_key: Option<SecretKey>,
    handover_key: Option<SecretKey>,
}

impl Encryption {
    /// Enough to dial servers [whose key is known](crate::ConnectOptions::with_server_key).
    ///
    /// Every session key comes from `random`. Take it from a cryptographic source, anew for each
    /// host and each start: whoever learns or guesses it can read all of the host's traffic.
    pub fn new(random: [u8; KEY_LEN]) -> Self {
        Self {
            entropy: Entropy::new(random),
            secret_keys: Keyring::EMPTY,
            shared_keys: Keyring::EMPTY,
            gate: IfTokens::new(None),
            link_key: None,
            handover_key: None,
        }
    }

    /// Accepts clients that know this key's public half.
    #[must_use]
    pub fn with_secret_key(self, key: SecretKey) -> Self {
        Self {
            secret_keys: Keyring::only(key),
            ..self
        }
    }

    /// Accepts clients that hold this key, and dials with it when no server key is given.
    #[must_use]
    pub fn with_shared_key(self, key: SharedKey) -> Self {
        Self {
            shared_keys: Keyring::only(key),
            ..self
        }
    }

    /// Accepts only clients with a token that `gate` admits.
    #[cfg(feature = "encryption")]
    #[must_use]
    pub fn with_tokens(self, gate: TokenGate) -> Self {
        Self {
            gate: IfTokens::new(Some(gate)),
            ..self
        }
    }

    /// Accepts clients that know the public half of any of `keys`, and of no earlier key.
    pub fn set_secret_keys(
        &mut self,
        keys: impl IntoIterator<Item = SecretKey>,
    ) -> Result<(), KeyCountError> {
        Keyring::new(keys).map(|keys| self.secret_keys = keys)
    }

    /// Accepts clients that hold any of `keys`, and no earlier key. Dials with the first.
    pub fn set_shared_keys(
        &mut self,
        keys: impl IntoIterator<Item = SharedKey>,
    ) -> Result<(), KeyCountError> {
        Keyring::new(keys).map(|keys| self.shared_keys = keys)
    }

    /// The gate, if tokens are required: for new verifiers, or a corrected clock.
    pub fn gate_mut(&mut self) -> Option<&mut TokenGate> {
        self.gate.get_mut()?.as_mut()
    }

    pub(crate) fn requires_tokens(&self) -> bool {
        matches!(self.gate.get(), Some(Some(_)))
    }

    /// The key with which the other members of a room dial this host. It is made on first use.
    #[doc(hidden)]
    pub fn link_key(&mut self) -> PublicKey {
        let random = || SecretKey(self.entropy.next_secret());
        self.link_key.get_or_insert_with(random).public_key()
    }

    /// A number that nobody else can predict.
    #[doc(hidden)]
    pub fn random(&mut self) -> [u8; 8] {
        self.entropy.next_number()
    }

    /// Accepts the members that a draining server sends with the public half of `key`.
    #[doc(hidden)]
    pub fn set_handover_key(&mut self, key: SecretKey) {
        self.handover_key = Some(key);
    }

    /// Whether the program means to let in clients that have no token.
    #[doc(hidden)]
    pub fn admits_without_token(&self) -> bool {
        !self.requires_tokens()
            && (self.secret_keys.first().is_some() || self.shared_keys.first().is_some())
    }

    pub(crate) fn dialling(&self, server_key: Option<PublicKey>) -> Option<Credential> {
        server_key
            .map(Credential::Client)
            .or_else(|| self.shared_keys.first().cloned().map(Credential::Shared))
    }

    /// The reply and the session, if `greeting` was made for one of the `shared` or secret keys.
    pub(crate) fn respond(
        &mut self,
        shared: bool,
        prologue: &[u8],
        greeting: &Message,
    ) -> Option<(Message, Session)> {
        let shared_keys = self.shared_keys.iter().filter(|_| shared);
        let own_keys = self.secret_keys.iter().map(|key| (key, true));
        let room_keys = self.link_key.iter().chain(&self.handover_key);
        let secret_keys = own_keys
            .chain(room_keys.map(|key| (key, false)))
            .filter(|_| !shared);
        let credentials = shared_keys
            .map(|key| (Credential::Shared(key.clone()), true))
            .chain(
                secret_keys
                    .map(|(key, needs_token)| (Credential::Server(key.clone()), needs_token)),
            );
        // One call for all, since each would keep its own copy of a session on a chip's stack.
        for (credential, needs_token) in credentials {
            let mut outcome =
                handshake::respond(&credential, prologue, &mut self.entropy, greeting);
            if let Some((_, session)) = &mut outcome {
                session.needs_token = needs_token;
                return outcome;
            }
        }
        None
    }

    /// Spends the `token` that came over `session`, which is empty if the client has none.
    pub(crate) fn admit(
        &mut self,
        spent: &mut [SpentToken],
        now: Instant,
        session: &Session,
        token: &[u8],
    ) -> Result<Option<Identity>, TokenError> {
        let Some(gate) = self.gate_mut() else {
            return Ok(None);
        };
        let verdict = match token {
            [] if session.needs_token => Err(TokenError::Missing),
            [] => return Ok(None),
            bytes => (Token::from_bytes(bytes).or(Err(TokenError::Invalid)))
                .and_then(|token| gate.admit(spent, now, &token)),
        };
        verdict
            .map(Some)
            .inspect_err(|&error| gate.count_refusal(error))
    }
}
