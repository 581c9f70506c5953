//! A saved world in pieces: each has a byte that says where it belongs, and then its bytes.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::game::wire::{Letter, SAVES};
use crate::room::MemberId;
use senet_transport::Delivery;

/// The most bytes in a saved world.
pub(super) const MAX_SAVE: usize = 8 << 20;
const PIECE: usize = 4 << 10;
const FIRST: u8 = 1;
const LAST: u8 = 2;

pub(super) fn split(saved: &[u8]) -> impl Iterator<Item = Letter> {
    let count = saved.len().div_ceil(PIECE);
    saved.chunks(PIECE).enumerate().map(move |(index, piece)| {
        let place = if index == 0 { FIRST } else { 0 } | if index + 1 == count { LAST } else { 0 };
        Letter::new(place, SAVES, Delivery::Reliable, piece)
    })
}

/// The saves that are coming in, by sender.
#[derive(Debug, Default)]
pub(super) struct Assembler(BTreeMap<MemberId, Vec<u8>>);

impl Assembler {
    /// Returns the save that `message` completes.
    pub fn add(&mut self, from: MemberId, message: &[u8]) -> Option<Vec<u8>> {
        let (&place, piece) = message.split_first()?;
        let earlier = self.0.remove(&from);
        let mut saved = if place & FIRST == 0 {
            earlier?
        } else {
            Vec::new()
        };
        if saved.len() + piece.len() > MAX_SAVE {
            return None;
        }
        saved.extend_from_slice(piece);
        if place & LAST != 0 {
            return Some(saved);
        }
        self.0.insert(from, saved);
        None
    }

    pub fn forget(&mut self, from: MemberId) {
        self.0.remove(&from);
    }
}
