//! How a member proves who it is to someone who never saw it join.
//!
//! Every proof is a SipHash-2-4 tag. It stops one member from passing for another, and does not stop
//! someone who reads the traffic: that takes an encrypted transport.

use core::fmt;
use core::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher24};

use super::MemberId;
use super::message::{MAX_HEAD, Manifest, MemberInfo};
use crate::codec::{self, Decode, Encode};

/// Keeps a tag made for one purpose from serving another.
#[derive(Clone, Copy)]
enum Purpose {
    Key,
    LinkProof,
    Digest,
    Seal,
    Fingerprint,
    #[cfg(feature = "encryption")]
    LinkSecret,
}

#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub(super) struct Key([u8; 16]);

impl Key {
    pub fn new(secret: &[u8]) -> Self {
        Self(Self([0; 16]).tag(Purpose::Key, secret))
    }

    fn tag(&self, purpose: Purpose, bytes: &[u8]) -> [u8; 16] {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        hasher.write(&[purpose as u8]);
        hasher.write(bytes);
        hasher.finish128().as_bytes()
    }

    /// What `bearer` and the owner of this key say to recognise one another.
    pub fn pass(&self, bearer: MemberId) -> LinkProof {
        let [call, response] =
            Tag::halves(self.tag(Purpose::LinkProof, &bearer.get().to_le_bytes()));
        LinkProof { call, response }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Tag([u8; 8]);

impl Tag {
    fn halves(bytes: [u8; 16]) -> [Self; 2] {
        bytemuck::must_cast::<_, [[u8; 8]; 2]>(bytes).map(Self)
    }
}

/// The hub gives each member one of these for each member that it may dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct LinkProof {
    pub call: Tag,
    pub response: Tag,
}

/// The secret with which a draining server vouches for its members to its successor.
///
/// A voucher holds for as long as a server has the key, so give each server a new one.
#[doc(alias = "MigrationKey")]
#[derive(Clone, Copy, Debug)]
pub struct HandoverKey(Key);

impl HandoverKey {
    /// The key for `secret`, which should be at least 16 random bytes.
    pub fn new(secret: &[u8]) -> Self {
        Self(Key::new(secret))
    }

    /// The X25519 secret by which the successor's host lets the members in.
    #[cfg(feature = "encryption")]
    pub(super) fn link_secret(&self) -> [u8; 32] {
        bytemuck::must_cast([0, 1].map(|half| self.0.tag(Purpose::LinkSecret, &[half])))
    }

    pub(super) fn digest(&self, bytes: &[u8]) -> Tag {
        Tag::halves(self.0.tag(Purpose::Digest, bytes))[0]
    }

    pub(super) fn fingerprint(&self, member: &Key) -> Tag {
        Tag::halves(self.0.tag(Purpose::Fingerprint, &member.0))[0]
    }

    /// Vouches that the holder of `info` is `member` of the room in `manifest`.
    pub(super) fn seal(&self, manifest: &Manifest, member: MemberId, info: &MemberInfo) -> Tag {
        let mut buffer = [0; MAX_HEAD];
        let bytes = codec::encode(&(*manifest, member, *info), &mut buffer)
            .expect("the parts of one message fit");
        Tag::halves(self.0.tag(Purpose::Seal, bytes))[0]
    }
}
