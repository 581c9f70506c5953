//! Who a connect token says that its bearer is.

use core::fmt;

/// A build that cannot read tokens keeps no room for their payloads.
const CAPACITY: usize = if cfg!(feature = "encryption") {
    Identity::MAX_PAYLOAD
} else {
    0
};

/// A user, and what the token's signer said of it, such as its match, team and role.
#[derive(Clone, Copy, PartialEq, Eq, Hash, bytemuck::Zeroable)]
pub struct Identity {
    user: u64,
    len: u8,
    payload: [u8; CAPACITY],
}

/// A payload is longer than [`Identity::MAX_PAYLOAD`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("a token's payload holds at most {CAPACITY} bytes")]
#[non_exhaustive]
pub struct PayloadTooLong;

impl Identity {
    /// The most bytes in a payload.
    pub const MAX_PAYLOAD: usize = 64;

    /// A user with no payload.
    pub const fn new(user: u64) -> Self {
        Self {
            user,
            len: 0,
            payload: [0; CAPACITY],
        }
    }

    /// Sets the payload. It is signed and not secret: the player and the rest of its room can read it.
    pub fn with_payload(self, payload: &[u8]) -> Result<Self, PayloadTooLong> {
        let mut identity = Self::new(self.user);
        let room = identity.payload.get_mut(..payload.len());
        room.ok_or(PayloadTooLong)?.copy_from_slice(payload);
        identity.len = payload.len() as u8;
        Ok(identity)
    }

    /// The user's number.
    pub const fn user(&self) -> u64 {
        self.user
    }

    /// The signer's bytes.
    pub fn payload(&self) -> &[u8] {
        &self.payload[..self.len.into()]
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let payload = self.payload().escape_ascii();
        write!(f, "Identity({}, b\"{payload}\")", self.user)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Identity {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Identity({}, {=[u8]:a})", self.user, self.payload());
    }
}
