//! A hash of bytes that never changes.

use core::hash::Hasher as _;

use siphasher::sip::SipHasher13;

/// SipHash-1-3 of `bytes` under a key of zeros. It catches accidents, and is no defence against
/// someone who looks for a collision.
pub fn hash(bytes: &[u8]) -> u64 {
    SipHasher13::new().hash(bytes)
}

/// [`hash`] for bytes that come in pieces. How they are cut makes no difference.
///
/// It is not a [`core::hash::Hasher`], because what `#[derive(Hash)]` feeds one depends on the
/// machine and on the compiler.
#[derive(Clone, Debug, Default)]
pub struct Hasher(SipHasher13);

impl Hasher {
    /// A hasher that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds bytes. For a number, give its `to_le_bytes()`.
    pub fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    /// The hash of all bytes so far.
    pub fn finish(&self) -> u64 {
        self.0.finish()
    }
}
