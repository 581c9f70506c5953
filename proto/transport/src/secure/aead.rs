//! ChaCha20-Poly1305 with Noise's nonce, from RustCrypto or, several times faster, from ring.

use super::suite::{KEY_LEN, TAG_LEN};

#[cfg(feature = "ring")]
pub(super) use fast::{open, seal};
#[cfg(not(feature = "ring"))]
pub(super) use portable::{open, seal};

type Key = [u8; KEY_LEN];
type Tag = [u8; TAG_LEN];

const NOT_TOO_LONG: &str = "a datagram is far below the cipher's limit";

fn nonce(counter: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&counter.to_le_bytes());
    nonce
}

#[cfg(any(test, not(feature = "ring")))]
mod portable {
    use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

    use super::{Key, NOT_TOO_LONG, Tag, nonce};

    pub(crate) fn seal(key: &Key, counter: u64, header: &[u8], body: &mut [u8]) -> Tag {
        ChaCha20Poly1305::new(key.into())
            .encrypt_inout_detached(&nonce(counter).into(), header, body.into())
            .expect(NOT_TOO_LONG)
            .into()
    }

    pub(crate) fn open(
        key: &Key,
        counter: u64,
        header: &[u8],
        body: &mut [u8],
        tag: &Tag,
    ) -> Result<(), ()> {
        ChaCha20Poly1305::new(key.into())
            .decrypt_inout_detached(&nonce(counter).into(), header, body.into(), tag.into())
            .map_err(drop)
    }
}

#[cfg(feature = "ring")]
mod fast {
    use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

    use super::{Key, NOT_TOO_LONG, Tag, nonce};

    fn cipher(key: &Key, counter: u64) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).expect("a key has 32 bytes");
        (
            LessSafeKey::new(key),
            Nonce::assume_unique_for_key(nonce(counter)),
        )
    }

    pub(crate) fn seal(key: &Key, counter: u64, header: &[u8], body: &mut [u8]) -> Tag {
        let (cipher, nonce) = cipher(key, counter);
        let tag = cipher.seal_in_place_separate_tag(nonce, Aad::from(header), body);
        tag.expect(NOT_TOO_LONG)
            .as_ref()
            .try_into()
            .expect("a tag has 16 bytes")
    }

    /// A failure leaves `body` zeroed.
    pub(crate) fn open(
        key: &Key,
        counter: u64,
        header: &[u8],
        body: &mut [u8],
        tag: &Tag,
    ) -> Result<(), ()> {
        let (cipher, nonce) = cipher(key, counter);
        cipher
            .open_in_place_separate_tag(nonce, Aad::from(header), (*tag).into(), body, 0..)
            .map(drop)
            .map_err(drop)
    }

    #[test]
    fn both_implementations_give_the_same_bytes() {
        for len in [0, 1, 63, 64, 65, 129, 500, 1200] {
            let (key, counter) = ([len as u8; 32], 0x0102_0304_0506 + len as u64);
            let (mut ours, mut theirs) = ([7; 1200], [7; 1200]);
            let tag = seal(&key, counter, b"hd", &mut ours[..len]);
            assert_eq!(
                tag,
                super::portable::seal(&key, counter, b"hd", &mut theirs[..len])
            );
            assert_eq!(ours, theirs);
            assert_eq!(open(&key, counter, b"hd", &mut theirs[..len], &tag), Ok(()));
            assert_eq!(
                super::portable::open(&key, counter, b"hd", &mut ours[..len], &tag),
                Ok(())
            );
            assert_eq!((ours, theirs), ([7; 1200], [7; 1200]));
            assert_eq!(
                open(&key, counter, b"hd", &mut ours[..len], &[0; 16]),
                Err(())
            );
        }
    }
}
