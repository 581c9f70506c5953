//! A host's keys, and every connection's.

use core::fmt;

use bytemuck::Zeroable;

use crate::Instant;
use crate::address::PackedRoute;
use crate::secure::handshake::{Initiator, Message};
use crate::secure::session::{Session, TRAILER_LEN};
use crate::secure::{Encryption, PublicKey, SpentToken, Token};
use crate::store::Table;
use crate::{Config, EnableError};

const _: () = assert!(super::SEALING_LEN == super::HEADER_LEN + 1 + TRAILER_LEN);

/// One connection's secrets and its progress toward them.
#[derive(Zeroable)]
pub(crate) struct Keys {
    /// Meaningless until `keyed`.
    pub(crate) session: Session,
    pub(crate) keyed: bool,
    /// Where the peer keeps this connection. Sealed datagrams name that, so that they are found
    /// from any address.
    pub(crate) remote_slot: u16,
    /// When the last sealed datagram came.
    pub(crate) heard: Instant,

    /// The kind of handshake and our greeting or reply, kept for repeating.
    pub(crate) message: Maybe<(u8, Message)>,
    pub(crate) initiator: Initiator,
    pub(crate) replies_checked: u8,
    pub(crate) server_key: Maybe<PublicKey>,
    pub(crate) token: Maybe<Token>,
    pub(crate) user: Maybe<u64>,

    /// The new address that is being challenged, and the number that it must return.
    pub(crate) candidate: Maybe<(PackedRoute, [u8; 8])>,
    pub(crate) next_challenge: Instant,
    /// The peer's challenge, until it is answered.
    pub(crate) challenge: Maybe<[u8; 8]>,
}

/// An `Option` that is `None` when all zeros.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Maybe<T>(T, bool);

impl<T: Copy + Zeroable> Maybe<T> {
    pub(crate) fn get(&self) -> Option<T> {
        self.1.then_some(self.0)
    }

    pub(crate) fn take(&mut self) -> Option<T> {
        core::mem::replace(self, Self::zeroed()).get()
    }

    pub(crate) fn set(&mut self, value: Option<T>) {
        *self = value.map_or(Self::zeroed(), |value| Self(value, true));
    }
}

/// The storage for encrypting `PEERS` connections, and for remembering `TOKENS` connect tokens
/// until they expire. It starts as all zeros, so as a static it costs no flash.
#[derive(Zeroable)]
pub struct EncryptionMemory<const PEERS: usize, const TOKENS: usize = 0> {
    keys: [Keys; PEERS],
    spent: [SpentToken; TOKENS],
}

impl<const PEERS: usize, const TOKENS: usize> EncryptionMemory<PEERS, TOKENS> {
    /// Storage for [`Host::lend_encryption`](crate::Host::lend_encryption).
    pub const fn new() -> Self {
        bytemuck::zeroed()
    }
}

impl<const PEERS: usize, const TOKENS: usize> Default for EncryptionMemory<PEERS, TOKENS> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const PEERS: usize, const TOKENS: usize> fmt::Debug for EncryptionMemory<PEERS, TOKENS> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "EncryptionMemory<{PEERS}, {TOKENS}>")
    }
}

pub(crate) struct Vault<'m> {
    pub(crate) own: Encryption,
    pub(crate) keys: Table<'m, Keys>,
    pub(crate) spent: Table<'m, SpentToken>,
    /// The slots that clients hold without being admitted.
    pub(crate) applicants: u16,
}

impl<'m> Vault<'m> {
    #[cfg(feature = "alloc")]
    pub(crate) fn allocate(own: Encryption, config: &Config) -> Result<Self, EnableError> {
        let tokens = own.gate.map_or(0, |_| (4 * config.peers).max(4096));
        let keys = Table::allocate(config.peers).map_err(|_| EnableError::OutOfMemory)?;
        let spent = Table::allocate(tokens).map_err(|_| EnableError::OutOfMemory)?;
        Ok(Self {
            own,
            keys,
            spent,
            applicants: 0,
        })
    }

    pub(crate) fn lent<const PEERS: usize, const TOKENS: usize>(
        own: Encryption,
        config: &Config,
        memory: &'m mut EncryptionMemory<PEERS, TOKENS>,
    ) -> Result<Self, EnableError> {
        if PEERS < config.peers || own.gate.is_some() && TOKENS == 0 {
            return Err(EnableError::MemoryTooSmall);
        }
        memory.keys.fill_with(Keys::zeroed);
        Ok(Self {
            own,
            keys: Table::Lent(&mut memory.keys),
            spent: Table::Lent(&mut memory.spent),
            applicants: 0,
        })
    }

    /// Wipes all but the user's id, which the program may want with the last events.
    pub(super) fn clear(&mut self, slot: u16) {
        let keys = &mut self.keys[usize::from(slot)];
        let user = keys.user;
        *keys = Keys::zeroed();
        keys.user = user;
    }
}

impl Drop for Vault<'_> {
    /// Lent memory outlives the host.
    fn drop(&mut self) {
        self.keys.fill_with(Keys::zeroed);
    }
}
