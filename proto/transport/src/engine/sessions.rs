//! Tells a connection's datagrams from those of the one before it.

use crate::features::IfScale;
use crate::framing::Framing;

const REMEMBERED: usize = 64;

/// What a server remembers of its connections that have ended. Later ones may take their places.
#[derive(bytemuck::Zeroable)]
pub(super) struct Departed(IfScale<Traces>);

#[derive(bytemuck::Zeroable)]
struct Traces {
    /// By the hash of their address and id. A client that restarts forgets its own sessions, while
    /// datagrams may still be on their way to it.
    sessions: [u8; REMEMBERED],
    connect_ids: [u32; REMEMBERED],
}

impl Departed {
    pub(super) fn note(&mut self, hash: u16, framing: &Framing) {
        if let Some(traces) = self.0.get_mut() {
            traces.sessions[usize::from(hash) % REMEMBERED] = session_bits(framing);
            traces.connect_ids[framing.connect_id as usize % REMEMBERED] = framing.connect_id;
        }
    }

    /// The [`session_bits`] of the last that had this hash, or a like one.
    pub(super) fn sessions(&self, hash: u16) -> u8 {
        self.0
            .get()
            .map_or(0, |traces| traces.sessions[usize::from(hash) % REMEMBERED])
    }

    pub(super) fn contains(&self, connect_id: u32) -> bool {
        self.0.get().is_some_and(|traces| {
            traces.connect_ids[connect_id as usize % REMEMBERED] == connect_id
        })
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
