//! The receiving side of one channel.

use crate::store::Block;
use crate::wire::Sequence;

/// No sender is further ahead of its oldest unacked command than this.
const REACH: u16 = 7 * 4096;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Inbound {
    /// The reliable message being put together, unless it is streamed.
    pub(super) assembly: Block,
    /// How far that message has come, and its length. Both are zero between messages.
    pub(super) offset: u32,
    pub(super) total: u32,
    /// The unreliable message being put together.
    pub(super) partial: Block,
    /// The last reliable command that has had its turn.
    pub(super) position: Sequence,
    /// The last unreliable message since then.
    pub(super) unreliable: Sequence,
    /// How many of the connection's early records are this channel's.
    pub(super) early: u16,
    /// The run of owed acks that the next may extend.
    pub(super) open_run: u16,
    /// An ack of everything up to `position` is owed.
    pub(super) owes_cumulative: bool,
}

/// Where a reliable number lies from a channel's position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Here,
    Ahead,
    Behind,
    /// Too far either way to tell which.
    Unknown,
}

impl Inbound {
    #[inline]
    pub(super) fn place_of(&self, sequence: Sequence) -> Place {
        match sequence.since(self.position) {
            0 => Place::Here,
            1..=REACH => Place::Ahead,
            ahead if ahead >= REACH.wrapping_neg() => Place::Behind,
            _ => Place::Unknown,
        }
    }

    /// Whether a command whose bytes start at `offset` of `total` can be the next one.
    #[inline]
    pub(super) fn continues_with(&self, offset: u32, total: u32) -> bool {
        offset == self.offset && (offset == 0 || total == self.total)
    }

    /// Moves past the next command, whose bytes end at `end` of `total`.
    #[inline]
    pub(super) fn step(&mut self, end: u32, total: u32) {
        (self.offset, self.total) = if end == total { (0, 0) } else { (end, total) };
        self.position.advance();
        self.unreliable = Sequence(0);
    }
}
