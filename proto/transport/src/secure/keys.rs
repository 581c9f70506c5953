//! The long-lived keys that authenticate a handshake.

use core::fmt;
use core::str::FromStr;

use noise_protocol::DH;

use super::suite::{KEY_LEN, Secret, X25519};
use super::text::{self, Line, ParseError};

/// A server's X25519 key. It is wiped when dropped, and `Debug` hides it.
#[derive(Clone, Debug)]
pub struct SecretKey(pub(super) Secret);

impl SecretKey {
    const KIND: &str = "secret";

    /// Makes a key of 32 bytes from a cryptographic random source.
    pub const fn from_bytes(random: [u8; KEY_LEN]) -> Self {
        Self(Secret(random))
    }

    /// The key that clients need.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(X25519::pubkey(&self.0))
    }

    /// The line for a key file, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, text::VERSION, &self.0.0)
    }
}

impl FromStr for SecretKey {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        parse_secret(Self::KIND, line).map(Self)
    }
}

/// What a client knows its server by. It displays as one line, which [`str::parse`] reads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PublicKey(pub(super) [u8; KEY_LEN]);

impl PublicKey {
    const KIND: &str = "public";

    /// Takes an X25519 public key.
    pub const fn from_bytes(bytes: [u8; KEY_LEN]) -> Self {
        Self(bytes)
    }

    /// The X25519 public key.
    pub const fn to_bytes(self) -> [u8; KEY_LEN] {
        self.0
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Line(Self::KIND, text::VERSION, &self.0).fmt(f)
    }
}

impl FromStr for PublicKey {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        let mut key = Self([0; KEY_LEN]);
        text::parse(Self::KIND, line, &mut key.0).map(|()| key)
    }
}

/// A key that both ends hold. It is wiped when dropped, and `Debug` hides it.
#[derive(Clone, Debug)]
pub struct SharedKey(pub(super) Secret);

impl SharedKey {
    const KIND: &str = "shared";

    /// Makes a key of 32 bytes from a cryptographic random source. A password will not do: one
    /// recorded handshake lets an eavesdropper test guesses.
    pub const fn from_bytes(random: [u8; KEY_LEN]) -> Self {
        Self(Secret(random))
    }

    /// The line for a key file, which [`str::parse`] reads back.
    pub fn reveal(&self) -> impl fmt::Display {
        Line(Self::KIND, text::VERSION, &self.0.0)
    }
}

impl FromStr for SharedKey {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        parse_secret(Self::KIND, line).map(Self)
    }
}

pub(super) fn parse_secret(kind: &'static str, line: &str) -> Result<Secret, ParseError> {
    let mut secret = Secret([0; KEY_LEN]);
    text::parse(kind, line, &mut secret.0).map(|()| secret)
}

#[cfg(test)]
mod tests {
    use std::format;
    use std::string::ToString;

    use super::*;

    #[test]
    fn keys_come_back_from_their_lines() {
        let secret = SecretKey::from_bytes([0xAB; 32]);
        let line = secret.reveal().to_string();
        assert_eq!(line, format!("senet-secret-1:{}", "ab".repeat(32)));

        let read: SecretKey = format!(" {line}\r\n").parse().unwrap();
        assert_eq!(
            read.public_key().to_string().parse(),
            Ok(secret.public_key())
        );
        let shared: SharedKey = SharedKey::from_bytes([7; 32])
            .reveal()
            .to_string()
            .parse()
            .unwrap();
        assert_eq!(shared.0.0, [7; 32]);
    }

    #[test]
    fn a_bad_line_says_what_is_wrong() {
        let error = |label: &str, digits: &str| {
            format!("{label}{digits}").parse::<PublicKey>().unwrap_err()
        };
        let digits = "ab".repeat(32);
        let wrong_kind = ParseError::WrongKind { expected: "public" };
        assert_eq!(error("", &digits), wrong_kind);
        assert_eq!(error("senet-secret-1:", &digits), wrong_kind);
        assert_eq!(
            error("senet-public-2:", &digits),
            ParseError::UnknownVersion
        );
        for damaged in [
            &digits[2..],
            &digits[1..],
            &"ab".repeat(33),
            &"é".repeat(32),
            "",
        ] {
            assert_eq!(error("senet-public-1:", damaged), ParseError::Damaged);
        }
    }

    #[test]
    fn debug_hides_secrets() {
        let keys = (
            SecretKey::from_bytes([1; 32]),
            SharedKey::from_bytes([1; 32]),
        );
        assert_eq!(format!("{keys:?}"), "(SecretKey(..), SharedKey(..))");
    }
}
