//! Admits each connect token once.

use core::time::Duration;

use super::token::{Claims, Token, TokenVerifier};
use crate::Instant;
use crate::time::micros;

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
    /// It was admitted before.
    #[error("the token was already used")]
    Spent = 5,
    /// The server has no room to remember it until others expire.
    #[error("the server has admitted too many tokens lately")]
    TooMany = 6,
}

impl TokenError {
    /// The error that a disconnect's `data` stands for.
    pub fn from_data(data: u32) -> Option<Self> {
        [
            Self::Missing,
            Self::Invalid,
            Self::WrongServer,
            Self::Expired,
            Self::Spent,
            Self::TooMany,
        ]
        .into_iter()
        .find(|&error| error as u32 == data)
    }
}

/// Room to remember one admitted token until it expires.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct SpentToken(Claims);

/// Which tokens a server admits.
#[derive(Clone, Copy, Debug)]
pub struct TokenGate {
    verifier: TokenVerifier,
    server: u64,
    /// One moment on both clocks.
    anchor: (Instant, Duration),
    /// The latest time since the Unix epoch that was seen, in microseconds.
    latest: u64,
}

impl TokenGate {
    /// Admits tokens that `verifier`'s signer made for the id `server`. A host has no calendar, so
    /// `unix_time` says how long after the Unix epoch its clock read `now`.
    ///
    /// Spent tokens are remembered in memory. Give each server, and each start of it, its own id.
    pub const fn new(
        verifier: TokenVerifier,
        server: u64,
        now: Instant,
        unix_time: Duration,
    ) -> Self {
        Self {
            verifier,
            server,
            anchor: (now, unix_time),
            latest: 0,
        }
    }

    /// Spends `token` and returns its user.
    pub(crate) fn admit(
        &mut self,
        spent: &mut [SpentToken],
        now: Instant,
        token: &Token,
    ) -> Result<u64, TokenError> {
        // Time that ran backwards would revive tokens that were forgotten as expired.
        let unix_time = micros(self.anchor.1.saturating_add(now.since(self.anchor.0)));
        self.latest = self.latest.max(unix_time);

        let claims = self.verifier.verify(token).ok_or(TokenError::Invalid)?;
        if claims.server != self.server {
            return Err(TokenError::WrongServer);
        }
        if claims.expires <= self.latest {
            return Err(TokenError::Expired);
        }
        if spent.iter().any(|entry| entry.0 == claims) {
            return Err(TokenError::Spent);
        }
        let free = spent
            .iter_mut()
            .find(|entry| entry.0.expires <= self.latest);
        *free.ok_or(TokenError::TooMany)? = SpentToken(claims);
        Ok(claims.user)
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
        let mut gate = TokenGate::new(verifier, SERVER, Instant::ZERO, Duration::from_secs(1000));
        let mut spent = [bytemuck::zeroed::<SpentToken>(); 2];
        move |seconds, token| gate.admit(&mut spent, Instant::from_millis(seconds * 1000), token)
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
        for at in 0..Token::LEN {
            let mut bytes = *token(1, 1030).as_bytes();
            bytes[at] ^= 1;
            assert_eq!(
                admit(0, &Token::from_bytes(bytes)),
                Err(TokenError::Invalid)
            );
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
