//! Connect tokens: a web service's signed word that a user may join a server.

use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use super::keys::parse_secret;
use super::suite::{KEY_LEN, Secret};
use super::text::{self, Line, ParseError};
use crate::Identity;
use crate::time::micros;

/// Starts every token, so that a signature made for anything else is not one. The version follows.
const MAGIC: [u8; 3] = *b"snt";

/// What a token says. Times are microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claims {
    pub(super) identity: Identity,
    pub(super) server: u64,
    pub(super) expires: u64,
    /// Version 1 does not say.
    pub(super) issued: Option<u64>,
    /// The start of the signature, which tells this token from every other.
    pub(super) fingerprint: [u8; 16],
}

/// Admits one user to one server once. Whoever holds it can use it, so `Debug` hides it.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Token {
    len: u8,
    bytes: [u8; Token::MAX_LEN],
}

impl Token {
    /// The greatest length of [`Self::as_bytes`].
    pub const MAX_LEN: usize = 4 + 4 * 8 + Identity::MAX_PAYLOAD + Signature::BYTE_SIZE;
    const KIND: &str = "token";

    /// Takes what [`Self::as_bytes`] gave. Only a server can tell whether it is genuine.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::parse(bytes)?;
        let mut token: Self = bytemuck::zeroed();
        token.push(bytes);
        Ok(token)
    }

    /// The token as it travels.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// The token as one line of text, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, self.bytes[MAGIC.len()], self.as_bytes())
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.len.into()..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len() as u8;
    }

    /// The claims, the bytes that are signed, and their signature.
    fn parse(bytes: &[u8]) -> Result<(Claims, &[u8], Signature), ParseError> {
        use ParseError::Damaged;

        let (signed, signature) = bytes.split_last_chunk().ok_or(Damaged)?;
        let fields = signed.strip_prefix(&MAGIC).and_then(<[u8]>::split_first);
        let (version, mut rest) = fields.ok_or(Damaged)?;
        let mut number = || {
            let (bytes, after) = rest.split_first_chunk().ok_or(Damaged)?;
            rest = after;
            Ok(u64::from_be_bytes(*bytes))
        };
        let (user, server, expires) = (number()?, number()?, number()?);
        let issued = match version {
            1 => None,
            2 => Some(number()?),
            _ => return Err(ParseError::UnknownVersion),
        };
        if issued.is_none() && !rest.is_empty() {
            return Err(Damaged);
        }
        let claims = Claims {
            identity: Identity::new(user).with_payload(rest).or(Err(Damaged))?,
            server,
            expires,
            issued,
            fingerprint: core::array::from_fn(|index| signature[index]),
        };
        Ok((claims, signed, Signature::from_bytes(signature)))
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
        let (1 | 2, digits) = text::split(Self::KIND, line)? else {
            return Err(ParseError::UnknownVersion);
        };
        let mut buffer = [0; Self::MAX_LEN];
        let bytes = base16ct::mixed::decode(digits, &mut buffer);
        Self::from_bytes(bytes.or(Err(ParseError::Damaged))?)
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

    /// Lets `identity` join the server whose id is `server`, for `lifetime` from `now`, the time
    /// since the Unix epoch. A server that starts later refuses the token, so a restart cannot
    /// revive it. The same arguments give the same token.
    pub fn issue(
        &self,
        identity: Identity,
        server: u64,
        now: Duration,
        lifetime: Duration,
    ) -> Token {
        let expires = micros(now.saturating_add(lifetime));
        let numbers = [identity.user(), server, expires, micros(now)];
        self.seal(2, &numbers, identity.payload())
    }

    /// A token of version 1, which older servers read too. It has no payload and no time of issue,
    /// so a server must [know its lifetime](super::TokenGate::with_version_1_lifetime): prefer
    /// [`issue`](Self::issue).
    pub fn sign(&self, user: u64, server: u64, expires: Duration) -> Token {
        self.seal(1, &[user, server, micros(expires)], &[])
    }

    fn seal(&self, version: u8, numbers: &[u64], payload: &[u8]) -> Token {
        let mut token: Token = bytemuck::zeroed();
        token.push(&MAGIC);
        token.push(&[version]);
        for number in numbers {
            token.push(&number.to_be_bytes());
        }
        token.push(payload);
        let signature = SigningKey::from_bytes(&self.0.0).sign(token.as_bytes());
        token.push(&signature.to_bytes());
        token
    }

    /// The line for a key file, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, text::VERSION, &self.0.0)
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
        let (claims, signed, signature) = Token::parse(token.as_bytes()).ok()?;
        self.0.verify_strict(signed, &signature).ok()?;
        Some(claims)
    }
}

impl fmt::Display for TokenVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Line(Self::KIND, text::VERSION, self.0.as_bytes()).fmt(f)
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
