//! Chooses the two bits that tell a connection's datagrams from those of the one before it.

use crate::connection::Framing;
use crate::store::SCALE;

const REMEMBERED: usize = if SCALE { 64 } else { 0 };

/// The sessions of connections that have ended, by the hash of their address and label. A client
/// that restarts forgets its own, while datagrams may still be on their way to it.
pub(super) struct Departed([u8; REMEMBERED]);

impl Departed {
    pub(super) const fn new() -> Self {
        Self([0; REMEMBERED])
    }

    pub(super) fn note(&mut self, hash: u16, framing: &Framing) {
        if let Some(index) = usize::from(hash).checked_rem(REMEMBERED) {
            self.0[index] = session_bits(framing);
        }
    }

    /// Those of the last that had this hash, or a like one.
    pub(super) fn bits(&self, hash: u16) -> u8 {
        let index = usize::from(hash).checked_rem(REMEMBERED);
        index.map_or(0, |index| self.0[index])
    }
}

/// One bit for the incoming session, and one four places up for the outgoing.
pub(super) fn session_bits(framing: &Framing) -> u8 {
    1 << framing.incoming_session | 0x10 << framing.outgoing_session
}

/// ENet's rule: one on from the client's last, and never one that is `taken` by what it replaces.
pub(super) fn next_session(clients_last: u8, taken: u8, random: u32) -> u8 {
    let mut session = if clients_last == u8::MAX {
        random as u8
    } else {
        clients_last
    };
    // At most two of the four are taken.
    loop {
        session = session.wrapping_add(1) & 3;
        if taken & 1 << session == 0 {
            return session;
        }
    }
}
