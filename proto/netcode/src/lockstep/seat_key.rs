//! The key with which a player signs its commitments, and proves that a seat is its own.

use core::fmt;

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};

use crate::codec::{Decode, Encode};

pub(super) type Signature = [u8; 64];

/// What gets a player [its seat back](super::Session::reclaim): an Ed25519 key. Keep it secret, and
/// where it outlasts a crash.
#[derive(Clone)]
pub struct SeatKey(SigningKey);

impl SeatKey {
    /// The key that [`to_bytes`](Self::to_bytes) gave these for.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&bytes))
    }

    /// The form to store.
    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub(super) fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(super) fn sign(&self, digest: &[u8; 32]) -> Signature {
        self.0.sign(digest).to_bytes()
    }
}

impl fmt::Debug for SeatKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SeatKey(..)")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct PublicKey(pub [u8; 32]);

impl PublicKey {
    pub fn verifies(&self, digest: &[u8; 32], signature: &Signature) -> bool {
        VerifyingKey::from_bytes(&self.0)
            .is_ok_and(|key| key.verify_strict(digest, &signature.into()).is_ok())
    }
}
