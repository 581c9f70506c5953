//! Admits each connect token once.

use core::time::Duration;

use super::keyring::{KeyCountError, Keyring};
use super::token::{Claims, Token, TokenVerifier};
use crate::time::micros;
use crate::{Identity, Instant};

/// Why a server turned a token away. A refused client gets it as its disconnect's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TokenError {
    /// The client had none.
    #[error("the server requires a connect token")]
    Missing = 1,
    /// The server's signer did not make it.
    #[error("the token is damaged or has another signer")]
    Invalid = 2,
    /// It names another server.
    #[error("the token is for another server")]
    WrongServer = 3,
    /// Its time is up.
    #[error("the token has expired")]
    Expired = 4,
    /// It was admitted before, or may have been: it is older than this run of the server.
    #[error("the token was already used")]
    Spent = 5,
    /// The server has no room to remember it until others expire.
    #[error("the server has admitted too many tokens lately")]
    TooMany = 6,
}

impl TokenError {
    const ALL: [Self; 6] = [
        Self::Missing,
        Self::Invalid,
        Self::WrongServer,
        Self::Expired,
        Self::Spent,
        Self::TooMany,
    ];

    /// The error that a disconnect's `data` stands for.
    pub fn from_data(data: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&error| error as u32 == data)
    }
}

/// Room to remember one admitted token until it expires.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct SpentToken {
    fingerprint: [u8; 16],
    expires: u64,
}

/// How long a token that does not say is taken to live.
const VERSION_1_LIFETIME: Duration = Duration::from_secs(30);

/// Which tokens a server admits.
#[derive(Clone, Copy, Debug)]
pub struct TokenGate {
    verifiers: Keyring<TokenVerifier>,
    server: u64,
    /// Tokens from before this may have been spent on an earlier run of the server.
    started: Instant,
    version_1_lifetime: Duration,
    /// One moment on both clocks.
    anchor: (Instant, Duration),
    /// The latest expiry among the spent tokens that were forgotten.
    forgotten: u64,
    /// How many clients were refused, for each of [`TokenError::ALL`].
    refused: [u64; TokenError::ALL.len()],
}

impl TokenGate {
    /// Admits tokens that `verifier`'s signer made for the id `server`. A host has no calendar, so
    /// `unix_time` says how long after the Unix epoch its clock read `now`.
    ///
    /// Spent tokens are remembered in memory, so those that were issued before `now` count as spent.
    pub const fn new(
        verifier: TokenVerifier,
        server: u64,
        now: Instant,
        unix_time: Duration,
    ) -> Self {
        Self {
            verifiers: Keyring::only(verifier),
            server,
            started: now,
            version_1_lifetime: VERSION_1_LIFETIME,
            anchor: (now, unix_time),
            forgotten: 0,
            refused: [0; TokenError::ALL.len()],
        }
    }

    /// Says how long [tokens of version 1](super::TokenSigner::sign) live, if not 30 s. They have no
    /// time of issue, so that is worked out from their expiry. Where each start of a server has an id
    /// of its own, zero will do.
    #[must_use]
    pub const fn with_version_1_lifetime(mut self, lifetime: Duration) -> Self {
        self.version_1_lifetime = lifetime;
        self
    }

    /// Admits the tokens of any of `verifiers`, and of no earlier one. What is spent stays so.
    pub fn set_verifiers(
        &mut self,
        verifiers: impl IntoIterator<Item = TokenVerifier>,
    ) -> Result<(), KeyCountError> {
        Keyring::new(verifiers).map(|verifiers| self.verifiers = verifiers)
    }

    /// Follows a correction of the wall clock, forward or back. The socket backends call this.
    pub fn set_unix_time(&mut self, now: Instant, unix_time: Duration) {
        self.anchor = (now, unix_time);
    }

    /// How many clients have been turned away, for each reason.
    pub fn refusals(&self) -> impl Iterator<Item = (TokenError, u64)> + use<> {
        TokenError::ALL.into_iter().zip(self.refused)
    }

    pub(super) fn count_refusal(&mut self, error: TokenError) {
        self.refused[error as usize - 1] += 1;
    }

    fn unix_micros(&self, at: Instant) -> u64 {
        let (anchor, unix_time) = self.anchor;
        let later = unix_time.saturating_add(at.since(anchor));
        micros(later.saturating_sub(anchor.since(at)))
    }

    /// Spends `token` and returns its bearer.
    pub(super) fn admit(
        &mut self,
        spent: &mut [SpentToken],
        now: Instant,
        token: &Token,
    ) -> Result<Identity, TokenError> {
        let claims = self.verifiers.iter().find_map(|key| key.verify(token));
        let Claims {
            identity,
            server,
            expires,
            issued,
            fingerprint,
        } = claims.ok_or(TokenError::Invalid)?;
        if server != self.server {
            return Err(TokenError::WrongServer);
        }
        // A clock that is set back must not revive a token that was forgotten as expired.
        let expired = self.unix_micros(now).max(self.forgotten);
        if expires <= expired {
            return Err(TokenError::Expired);
        }
        let issued = issued.unwrap_or(expires.saturating_sub(micros(self.version_1_lifetime)));
        if issued < self.unix_micros(self.started)
            || spent.iter().any(|entry| entry.fingerprint == fingerprint)
        {
            return Err(TokenError::Spent);
        }
        let oldest = spent.iter_mut().min_by_key(|entry| entry.expires);
        let free = oldest.filter(|entry| entry.expires <= expired);
        let free = free.ok_or(TokenError::TooMany)?;
        self.forgotten = self.forgotten.max(free.expires);
        *free = SpentToken {
            fingerprint,
            expires,
        };
        Ok(identity)
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;
    use crate::secure::TokenSigner;

    const SIGNER: TokenSigner = TokenSigner::from_bytes([1; 32]);
    const SERVER: u64 = 7;

    /// A gate whose clock's origin is 1000 s after the epoch, and that remembers two tokens.
    fn gate() -> impl FnMut(u64, &Token) -> Result<u64, TokenError> {
        let verifier = SIGNER.verifier().to_string().parse().unwrap();
        let mut gate = TokenGate::new(verifier, SERVER, Instant::ZERO, Duration::from_secs(1000))
            .with_version_1_lifetime(Duration::from_secs(10));
        let mut spent = [bytemuck::zeroed::<SpentToken>(); 2];
        move |seconds, token| {
            gate.admit(&mut spent, Instant::from_millis(seconds * 1000), token)
                .map(|identity| identity.user())
        }
    }

    fn token(user: u64, expires: u64) -> Token {
        SIGNER.sign(user, SERVER, Duration::from_secs(expires))
    }

    #[test]
    fn a_token_is_admitted_once_and_only_in_time() {
        let mut admit = gate();
        let token_as_sent = token(42, 1030).reveal().to_string().parse().unwrap();
        assert_eq!(admit(29, &token_as_sent), Ok(42));
        assert_eq!(admit(29, &token_as_sent), Err(TokenError::Spent));
        assert_eq!(admit(30, &token(43, 1030)), Err(TokenError::Expired));
        assert_eq!(admit(30, &token(42, 1031)), Ok(42));
    }

    #[test]
    fn only_the_signers_own_word_for_this_server_counts() {
        let mut admit = gate();
        let expires = Duration::from_secs(1030);
        let stranger = TokenSigner::from_bytes([2; 32]);
        assert_eq!(
            admit(0, &stranger.sign(1, SERVER, expires)),
            Err(TokenError::Invalid)
        );
        assert_eq!(
            admit(0, &SIGNER.sign(1, SERVER + 1, expires)),
            Err(TokenError::WrongServer)
        );
        let identity = Identity::new(1).with_payload(b"team 2").unwrap();
        for genuine in [
            token(1, 1030),
            SIGNER.issue(identity, SERVER, expires, expires),
        ] {
            for at in 0..genuine.as_bytes().len() {
                let mut bytes = genuine.as_bytes().to_vec();
                bytes[at] ^= 1;
                let token = Token::from_bytes(&bytes).or(Err(TokenError::Invalid));
                assert_eq!(
                    token.and_then(|token| admit(0, &token)),
                    Err(TokenError::Invalid)
                );
            }
        }
    }

    #[test]
    fn a_full_gate_refuses_rather_than_forgets() {
        let mut admit = gate();
        assert_eq!(admit(0, &token(1, 1010)), Ok(1));
        assert_eq!(admit(0, &token(2, 1030)), Ok(2));
        assert_eq!(admit(0, &token(3, 1030)), Err(TokenError::TooMany));
        assert_eq!(admit(10, &token(3, 1030)), Ok(3));
        assert_eq!(
            admit(0, &token(1, 1010)),
            Err(TokenError::Expired),
            "the clock stepped back"
        );
    }
}
