//! A saved world that players can carry and not read.

use core::fmt;

use blake2::{Blake2s256, Digest};
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};

use super::RestoreError;
use crate::room::TooLong;

const VERSION: u8 = 1;
const NONCE_LEN: usize = 24;
const TAG_LEN: usize = 16;

/// The secret with which a draining server seals its [saved world](super::Server::save) for its
/// successor. What a room [shares](crate::room::Room::share) passes through every member.
#[derive(Clone)]
pub struct SaveKey {
    cipher: XChaCha20Poly1305,
    /// Has taken a key of its own. A nonce is its digest of the contents, so none needs a generator.
    nonces: Blake2s256,
}

impl SaveKey {
    /// How many bytes sealing adds.
    pub const OVERHEAD: usize = 1 + NONCE_LEN + TAG_LEN;

    /// The key for `secret`, which should be at least 16 random bytes.
    pub fn new(secret: &[u8]) -> Self {
        let derive = |purpose: &[u8]| {
            Blake2s256::new()
                .chain_update(purpose)
                .chain_update(secret)
                .finalize()
        };
        Self {
            cipher: XChaCha20Poly1305::new(&derive(b"senet save key")),
            nonces: Blake2s256::new().chain_update(derive(b"senet save nonce")),
        }
    }

    /// Writes `contents` encrypted at the start of `buffer`, and returns that part.
    pub fn seal<'b>(&self, contents: &[u8], buffer: &'b mut [u8]) -> Result<&'b [u8], TooLong> {
        let limit = buffer.len().saturating_sub(Self::OVERHEAD);
        let sealed = buffer
            .get_mut(..Self::OVERHEAD + contents.len())
            .ok_or(TooLong { limit })?;
        let (head, body) = sealed.split_at_mut(Self::OVERHEAD);
        let digest = self.nonces.clone().chain_update(contents).finalize();
        let nonce: [u8; NONCE_LEN] = core::array::from_fn(|index| digest[index]);
        body.copy_from_slice(contents);
        let tag = self
            .cipher
            .encrypt_inout_detached(&nonce.into(), &[VERSION], body.into());
        head[0] = VERSION;
        head[1..][..NONCE_LEN].copy_from_slice(&nonce);
        head[1 + NONCE_LEN..].copy_from_slice(&tag.or(Err(TooLong { limit }))?);
        Ok(sealed)
    }

    /// Decrypts in place what [`seal`](Self::seal) wrote, and returns the contents.
    pub fn open<'b>(&self, sealed: &'b mut [u8]) -> Result<&'b [u8], RestoreError> {
        let rest = match sealed.split_first_mut().ok_or(RestoreError::Damaged)? {
            (&mut VERSION, rest) => rest,
            (&mut version, _) => return Err(RestoreError::Version(version)),
        };
        let (&mut nonce, rest) = rest
            .split_first_chunk_mut::<NONCE_LEN>()
            .ok_or(RestoreError::Damaged)?;
        let (&mut tag, body) = rest
            .split_first_chunk_mut::<TAG_LEN>()
            .ok_or(RestoreError::Damaged)?;
        (self.cipher.decrypt_inout_detached(
            &nonce.into(),
            &[VERSION],
            (&mut *body).into(),
            &tag.into(),
        ))
        .or(Err(RestoreError::Damaged))?;
        Ok(body)
    }
}

impl fmt::Debug for SaveKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SaveKey(..)")
    }
}
