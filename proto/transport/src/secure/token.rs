//! Connect tokens: a web service's signed word that a user may join a server.

use core::fmt;
use core::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use super::keys::parse_secret;
use super::suite::{KEY_LEN, Secret};
use super::text::{self, Line, ParseError};

/// Starts every token, so that a signature made for anything else is not one. It ends in the
/// format's version.
const MAGIC: [u8; 4] = *b"snt\x01";
const SIGNED_LEN: usize = MAGIC.len() + 3 * size_of::<u64>();

/// What a token says. Equal claims make the same token, which is admitted once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Claims {
    pub(super) user: u64,
    pub(super) server: u64,
    /// Microseconds since the Unix epoch.
    pub(super) expires: u64,
}

/// Admits one user to one server once. Whoever holds it can use it, so `Debug` hides it.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Token([u8; Token::LEN]);

impl Token {
    /// The length of [`Self::as_bytes`].
    pub const LEN: usize = SIGNED_LEN + Signature::BYTE_SIZE;
    const KIND: &str = "token";

    /// Takes what [`Self::as_bytes`] gave. Only a server can tell whether it is genuine.
    pub const fn from_bytes(bytes: [u8; Self::LEN]) -> Self {
        Self(bytes)
    }

    /// The token as it travels.
    pub const fn as_bytes(&self) -> &[u8; Self::LEN] {
        &self.0
    }

    /// The token as one line of text, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, &self.0)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

impl FromStr for Token {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        let mut token = Self([0; Self::LEN]);
        text::parse(Self::KIND, line, &mut token.0).map(|()| token)
    }
}

/// The Ed25519 key with which a web service signs tokens. It is wiped when dropped, and `Debug`
/// hides it.
#[derive(Clone, Debug)]
pub struct TokenSigner(Secret);

impl TokenSigner {
    const KIND: &str = "signer";

    /// Makes a key of 32 bytes from a cryptographic random source.
    pub const fn from_bytes(random: [u8; KEY_LEN]) -> Self {
        Self(Secret(random))
    }

    /// The key that game servers need. It cannot make tokens.
    pub fn verifier(&self) -> TokenVerifier {
        TokenVerifier(SigningKey::from_bytes(&self.0.0).verifying_key())
    }

    /// Lets `user` join the server whose id is `server` until `expires`, a time since the Unix
    /// epoch. The same arguments give the same token, so a second one needs another microsecond.
    pub fn sign(&self, user: u64, server: u64, expires: core::time::Duration) -> Token {
        let mut token = Token([0; Token::LEN]);
        let (signed, signature) = token.0.split_at_mut(SIGNED_LEN);
        let claims = [user, server, crate::time::micros(expires)].map(u64::to_be_bytes);
        signed[..MAGIC.len()].copy_from_slice(&MAGIC);
        signed[MAGIC.len()..].copy_from_slice(claims.as_flattened());
        signature.copy_from_slice(&SigningKey::from_bytes(&self.0.0).sign(signed).to_bytes());
        token
    }

    /// The line for a key file, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, &self.0.0)
    }
}

impl FromStr for TokenSigner {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        parse_secret(Self::KIND, line).map(Self)
    }
}

/// The public half of a [`TokenSigner`]. It displays as one line, which [`str::parse`] reads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenVerifier(VerifyingKey);

impl TokenVerifier {
    const KIND: &str = "verifier";

    /// What `token` says, if the signer made it.
    pub(super) fn verify(&self, token: &Token) -> Option<Claims> {
        let (signed, signature) = token.0.split_last_chunk()?;
        let (&[user, server, expires], []) = signed.strip_prefix(&MAGIC)?.as_chunks() else {
            return None;
        };
        self.0
            .verify_strict(signed, &Signature::from_bytes(signature))
            .ok()?;
        let [user, server, expires] = [user, server, expires].map(u64::from_be_bytes);
        Some(Claims {
            user,
            server,
            expires,
        })
    }
}

impl fmt::Display for TokenVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Line(Self::KIND, self.0.as_bytes()).fmt(f)
    }
}

impl FromStr for TokenVerifier {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        let mut bytes = [0; KEY_LEN];
        text::parse(Self::KIND, line, &mut bytes)?;
        VerifyingKey::from_bytes(&bytes)
            .map(Self)
            .map_err(|_| ParseError::Damaged)
    }
}
