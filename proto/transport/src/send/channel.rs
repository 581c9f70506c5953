//! The sending side of one channel: what is queued, what is unacked, and their numbers.

use super::bundle::Bundle;
use super::record::{Outgoing, flag};
use super::stream::Stream;
use crate::clock::{Clock, Stamp};
use crate::context::{Agreed, Terms};
use crate::store::SCALE;
use crate::store::{Block, Gated, Key, List, Pool};
use crate::wire::Sequence;

/// A receiver takes numbers in the window of its position and the six after it.
const WINDOW: u16 = 4096;
const OPEN_WINDOWS: u16 = 7;
/// A stock receiver's position waits for a whole message, so a longer one could never arrive.
pub(crate) const STOCK_FRAGMENTS: u32 = ((OPEN_WINDOWS - 1) * WINDOW) as u32;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Outbound {
    /// Messages that are not wholly sent.
    pub(super) queue: List,
    /// Reliable commands by number, from the oldest that is unacked.
    oldest: Block,
    newest: Block,
    /// The first of those that is not in the pool's lookup table. Acks that come in order need no
    /// lookup, so commands are entered only once one does not.
    unindexed: Block,
    /// The last numbers used.
    pub(super) reliable: Sequence,
    pub(super) unreliable: Sequence,
    /// The number of the first command of the message being sent.
    pub(super) start: Sequence,
    pub(super) priority: u8,
    /// Its place among the channels that have something queued; see `Schedule`.
    #[cfg(feature = "scale")]
    pub(super) next_scheduled: u8,
    pub(super) scheduled: bool,
    pub(super) bundle: Gated<Bundle, { cfg!(feature = "batching") as usize }>,
    pub(super) stream: Gated<Stream, { cfg!(feature = "streaming") as usize }>,
}

impl Outbound {
    #[inline]
    pub(super) fn has_backlog(&self) -> bool {
        !self.queue.is_empty()
    }

    #[inline]
    pub(super) fn oldest(&self) -> Option<Block> {
        self.oldest.some()
    }

    pub(super) fn commands(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        core::iter::successors(self.oldest(), |&block| {
            pool.record::<Outgoing>(block).following.some()
        })
    }

    /// Whether the peer would take the next `count` reliable numbers, whatever has been lost.
    #[inline]
    pub(super) fn has_numbers(&self, pool: &Pool<'_>, terms: &Terms, count: u16) -> bool {
        let Some(oldest) = self.oldest() else {
            return true;
        };
        let oldest: &Outgoing = pool.record(oldest);
        let position = if terms.has(Agreed::Sizes) {
            oldest.sequence()
        } else {
            oldest.start
        }
        .minus(1);
        let window_start = Sequence(position.0 / WINDOW * WINDOW);
        self.reliable.plus(count).since(window_start) < OPEN_WINDOWS * WINDOW
    }

    /// Adds the command that has the latest number.
    #[inline]
    pub(super) fn push_command(&mut self, pool: &mut Pool<'_>, block: Block) {
        match self.oldest() {
            Some(_) => pool.record_mut::<Outgoing>(self.newest).following = block,
            None => self.oldest = block,
        }
        self.newest = block;
        if SCALE {
            self.unindexed = self.unindexed.some().unwrap_or(block);
        }
    }

    /// Takes off the oldest command, which is `block`.
    #[inline]
    pub(super) fn pop_command(&mut self, pool: &mut Pool<'_>, block: Block) {
        self.oldest = pool.record::<Outgoing>(block).following;
        if !SCALE || self.unindexed == block {
            self.unindexed = self.oldest;
        } else {
            pool.forget(block);
        }
    }

    #[inline]
    pub(super) fn find_command(&mut self, pool: &mut Pool<'_>, key: Key) -> Option<Block> {
        if !SCALE {
            return self
                .commands(pool)
                .find(|&block| pool.node(block).key.number == key.number);
        }
        let oldest = self.oldest()?;
        let first = pool.node(oldest).key.number;
        match key.number.since(first) {
            0 => return Some(oldest),
            ahead if ahead > self.reliable.since(first) => return None,
            _ => {}
        }
        while let Some(block) = self.unindexed.some() {
            pool.remember(block);
            self.unindexed = pool.record::<Outgoing>(block).following;
        }
        pool.find(key)
    }

    /// Moves a bundle on to the next of its commands that has not been acked.
    pub(super) fn renumber(&self, pool: &mut Pool<'_>, block: Block) {
        // Only the oldest is ever found without entering all.
        let is_indexed = self.unindexed != block;
        if is_indexed {
            pool.forget(block);
        }
        pool.node_mut(block).key.number.advance();
        if is_indexed {
            pool.remember(block);
        }
    }

    /// Starts the lifetimes of the messages that have now missed their first chance. Counting from
    /// `send` would need a time, and the host's latest may be long past.
    pub(super) fn note_waiting(&self, pool: &mut Pool<'_>, clock: &Clock) {
        let mut next = self.queue.last();
        while let Some(record) = next.map(|block| pool.record_mut::<Outgoing>(block))
            && !record.is(flag::WAITED)
        {
            record.node.flags |= flag::WAITED;
            record.time = Stamp(clock.stamp().0.wrapping_add(record.time.0));
            next = record.node.previous.some();
        }
    }
}
