//! One connection's secrets, and the storage for a host's.

use core::fmt;

use bytemuck::Zeroable;

use super::admission::Admission;
use super::maybe::Maybe;
use super::roaming::Roaming;
use crate::clock::Deadline;
use crate::secure::SpentToken;
use crate::secure::session::Session;
use crate::wire::MAX_MTU;

#[derive(Zeroable)]
#[repr(C)]
pub(super) struct Keys {
    /// Where the peer keeps this connection, once there are keys. Sealed datagrams name that, so that
    /// they are found from any address.
    pub(super) remote_slot: Maybe<u16>,
    /// When a sealed datagram must have come, if a new handshake claims the peer's port.
    pub(super) answer_due: Deadline,
    pub(super) session: Session,
    pub(super) user: Maybe<crate::identity::Identity>,
    pub(super) admission: Admission,
    pub(super) roaming: Roaming,
}

impl Keys {
    pub(super) fn is_keyed(&self) -> bool {
        self.remote_slot.get().is_some()
    }

    pub(super) fn set(&mut self, session: Session, remote_slot: u16) {
        self.session = session;
        self.remote_slot.set(Some(remote_slot));
    }
}

/// The storage for encrypting `PEERS` connections, for remembering `TOKENS` connect tokens until they
/// expire, and for opening datagrams of `MTU` bytes. It starts as all zeros, so as a static it costs no
/// flash.
#[derive(Zeroable)]
pub struct EncryptionMemory<const PEERS: usize, const TOKENS: usize = 0, const MTU: usize = MAX_MTU>
{
    pub(super) keys: [Keys; PEERS],
    pub(super) spent: [SpentToken; TOKENS],
    pub(super) scratch: [u8; MTU],
}

impl<const PEERS: usize, const TOKENS: usize, const MTU: usize>
    EncryptionMemory<PEERS, TOKENS, MTU>
{
    /// Storage for [`Host::lend_encryption`](crate::Host::lend_encryption).
    pub const fn new() -> Self {
        bytemuck::zeroed()
    }
}

impl<const PEERS: usize, const TOKENS: usize, const MTU: usize> Default
    for EncryptionMemory<PEERS, TOKENS, MTU>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const PEERS: usize, const TOKENS: usize, const MTU: usize> fmt::Debug
    for EncryptionMemory<PEERS, TOKENS, MTU>
{
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "EncryptionMemory<{PEERS}, {TOKENS}, {MTU}>")
    }
}
