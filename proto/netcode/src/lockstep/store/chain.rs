//! The hash chain over this player's commitments, and its signature.

use super::{Arena, STREAM_WINDOW, Table};
use crate::lockstep::digest::{self, DIGEST_LEN};
use crate::lockstep::seat_key::Signature;
use crate::lockstep::{Player, SeatKey, Tick};

#[derive(Debug)]
pub(in crate::lockstep) struct Chain<'m> {
    /// For each tick, the link before its commitment.
    links: Table<'m>,
    /// The last digest that was signed. Every peer is sent the same one.
    signed: Option<([u8; 32], Signature)>,
}

impl<'m> Chain<'m> {
    pub fn new(arena: &mut Arena<'m>, is_used: bool) -> Self {
        Self {
            links: arena.table(if is_used { STREAM_WINDOW + 1 } else { 0 }, DIGEST_LEN),
            signed: None,
        }
    }

    pub fn before(&self, tick: Tick) -> [u8; DIGEST_LEN] {
        bytemuck::pod_read_unaligned(self.links.row(tick))
    }

    pub fn push(&mut self, tick: Tick, commitment: &[u8; DIGEST_LEN]) {
        let link = digest::chain(self.before(tick), commitment);
        self.links.row_mut(tick + 1).copy_from_slice(&link);
    }

    /// Signs the commitments before `end`.
    pub fn sign(&mut self, key: &SeatKey, nonce: u64, me: Player, end: Tick) -> Signature {
        let digest = digest::chain_end(nonce, me, end, self.before(end));
        self.signed.take_if(|(signed, _)| *signed != digest);
        self.signed
            .get_or_insert_with(|| (digest, key.sign(&digest)))
            .1
    }
}
