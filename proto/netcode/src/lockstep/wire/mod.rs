//! What sessions say to one another; see `docs/lockstep-wire.md`.

mod control;
mod packet;
mod runs;
#[cfg(test)]
mod tests;

use super::digest::DIGEST_LEN;
use super::seat_key::Signature;
pub(super) use control::{
    Ballot, CHUNK_LEN, Chunk, Control, KeyframeRequest, MAX_CHECKSUMS, Promise, RosterUpdate,
    SharedConfig, SnapshotKind, Status, Unreadable,
};
pub(super) use packet::{Header, NearTick};
pub(super) use runs::{FrameReader, RecordReader, write_frames, write_records};

/// The version of this format. Every control message starts with it.
const VERSION: u8 = 2;

/// A packet takes no further records once it is this long, so that it fits a datagram as a rule.
const PACKET_BUDGET: usize = 900;

/// More commitments than fit that budget.
pub(super) const MAX_COMMITMENTS: usize = 64;

/// Bounds any message, for records of at most `record` bytes.
pub(super) fn longest_message(seats: usize, record: usize) -> usize {
    // Each of a packet's runs may add one item to a spent budget. Records never cost over 9 bits a byte.
    let coded = record * 9 / 8 + 16;
    let packet = PACKET_BUDGET + (seats + 1) * coded + 64 + DIGEST_LEN + size_of::<Signature>();
    packet.max(control::LONGEST)
}
