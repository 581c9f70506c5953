//! Gives the Noise crate its primitives: X25519, ChaCha20-Poly1305 and BLAKE2s.

use blake2::{Blake2s256, Digest};
use noise_protocol::{Cipher, DH, Hash, U8Array};
use x25519_dalek::{PublicKey, StaticSecret, X25519_BASEPOINT_BYTES, x25519};
use zeroize::Zeroize;

use crate::features::TOKENS;

use super::aead;

pub(super) const KEY_LEN: usize = 32;
pub(super) const TAG_LEN: usize = 16;

/// Key material, which is wiped when dropped and never printed.
#[derive(Clone, bytemuck::Zeroable)]
pub(super) struct Secret<const LEN: usize = KEY_LEN>(pub(super) [u8; LEN]);

impl<const LEN: usize> Drop for Secret<LEN> {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl<const LEN: usize> core::fmt::Debug for Secret<LEN> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("..")
    }
}

impl<const LEN: usize> U8Array for Secret<LEN> {
    fn new() -> Self {
        Self::new_with(0)
    }

    fn new_with(byte: u8) -> Self {
        Self([byte; LEN])
    }

    fn from_slice(bytes: &[u8]) -> Self {
        let mut secret = Self::new();
        secret.0.copy_from_slice(bytes);
        secret
    }

    fn len() -> usize {
        LEN
    }

    fn as_slice(&self) -> &[u8] {
        &self.0
    }

    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

pub(super) enum X25519 {}

impl DH for X25519 {
    type Key = Secret;
    type Pubkey = [u8; KEY_LEN];
    type Output = Secret;

    fn name() -> &'static str {
        "25519"
    }

    fn genkey() -> Secret {
        unreachable!("every handshake is given its ephemeral key")
    }

    fn pubkey(secret: &Secret) -> [u8; KEY_LEN] {
        // The Edwards form is faster, but only signatures make it worth its code.
        match TOKENS {
            true => PublicKey::from(&StaticSecret::from(secret.0)).to_bytes(),
            false => x25519(secret.0, X25519_BASEPOINT_BYTES),
        }
    }

    fn dh(secret: &Secret, public: &[u8; KEY_LEN]) -> Result<Secret, ()> {
        let shared = StaticSecret::from(secret.0).diffie_hellman(&PublicKey::from(*public));
        shared
            .was_contributory()
            .then(|| Secret(shared.to_bytes()))
            .ok_or(())
    }
}

pub(super) enum ChaChaPoly {}

impl ChaChaPoly {
    pub(super) fn seal(
        key: &Secret,
        counter: u64,
        header: &[u8],
        body: &mut [u8],
    ) -> [u8; TAG_LEN] {
        aead::seal(&key.0, counter, header, body)
    }

    pub(super) fn open(
        key: &Secret,
        counter: u64,
        header: &[u8],
        body: &mut [u8],
        tag: &[u8; TAG_LEN],
    ) -> Result<(), ()> {
        aead::open(&key.0, counter, header, body, tag)
    }
}

impl Cipher for ChaChaPoly {
    type Key = Secret;

    fn name() -> &'static str {
        "ChaChaPoly"
    }

    fn encrypt(key: &Secret, counter: u64, header: &[u8], plain: &[u8], out: &mut [u8]) {
        out[..plain.len()].copy_from_slice(plain);
        Self::encrypt_in_place(key, counter, header, out, plain.len());
    }

    fn encrypt_in_place(
        key: &Secret,
        counter: u64,
        header: &[u8],
        bytes: &mut [u8],
        len: usize,
    ) -> usize {
        let (body, rest) = bytes.split_at_mut(len);
        rest[..TAG_LEN].copy_from_slice(&Self::seal(key, counter, header, body));
        len + TAG_LEN
    }

    fn decrypt(
        key: &Secret,
        counter: u64,
        header: &[u8],
        sealed: &[u8],
        out: &mut [u8],
    ) -> Result<(), ()> {
        let (body, tag) = sealed.split_last_chunk().ok_or(())?;
        out.copy_from_slice(body);
        Self::open(key, counter, header, out, tag)
    }

    fn decrypt_in_place(
        key: &Secret,
        counter: u64,
        header: &[u8],
        bytes: &mut [u8],
        len: usize,
    ) -> Result<usize, ()> {
        let (body, tag) = bytes[..len].split_last_chunk_mut().ok_or(())?;
        Self::open(key, counter, header, body, tag).map(|()| body.len())
    }
}

#[derive(Default)]
pub(super) struct Blake2s(Blake2s256);

impl Hash for Blake2s {
    // HMAC's pads hold its key.
    type Block = Secret<64>;
    type Output = Secret;

    fn name() -> &'static str {
        "BLAKE2s"
    }

    fn input(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn result(&mut self) -> Secret {
        Secret(self.0.finalize_reset().into())
    }
}

/// Stretches one seed into any number of keys. Its state does not reveal the earlier ones.
#[derive(Debug)]
pub(crate) struct Entropy(Secret);

impl Entropy {
    pub(crate) fn new(seed: [u8; KEY_LEN]) -> Self {
        Self(Secret(seed))
    }

    pub(super) fn next_secret(&mut self) -> Secret {
        let (state, secret) = Blake2s::hkdf(&self.0.0, &[]);
        self.0 = state;
        secret
    }

    /// A number that nobody else can predict.
    pub(crate) fn next_number(&mut self) -> [u8; 8] {
        let [a, b, c, d, e, f, g, h, ..] = self.next_secret().0;
        [a, b, c, d, e, f, g, h]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Safe code cannot look at a value once it is dropped, so this pins the types that wipe.
    #[test]
    fn all_that_the_noise_crate_holds_of_a_key_is_wiped() {
        fn is_secret<T: 'static, const LEN: usize>() -> bool {
            core::any::TypeId::of::<T>() == core::any::TypeId::of::<Secret<LEN>>()
        }

        assert!(core::mem::needs_drop::<Secret>());
        assert!(is_secret::<<Blake2s as Hash>::Block, 64>(), "HMAC's pads");
        assert!(is_secret::<<Blake2s as Hash>::Output, KEY_LEN>());
        assert!(is_secret::<<ChaChaPoly as Cipher>::Key, KEY_LEN>());
    }
}
