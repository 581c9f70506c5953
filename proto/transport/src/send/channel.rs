//! The sending side of one channel: what is queued, what is unacked, and their numbers.

use super::record::{Commands, Queued, QueuedFlags};
use super::schedule::{Front, Place, Scheduled};
use super::stream::Status;
use crate::clock::Clock;
use crate::features::IfStreaming;
use crate::store::{Block, Cell, Key, List, Pool, Records};
use crate::wire::Sequence;

/// A receiver takes numbers in the window of its position and the six after it.
const WINDOW: u16 = 4096;
const OPEN_WINDOWS: u16 = 7;
/// A stock receiver's position waits for a whole message, so a longer one could never arrive.
pub(crate) const STOCK_FRAGMENTS: u32 = ((OPEN_WINDOWS - 1) * WINDOW) as u32;

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Outbound {
    /// Runs and messages that are not wholly sent.
    queue: List,
    /// Reliable records by number, from the oldest that is unacked.
    oldest: Block,
    newest: Block,
    /// The first of those that is not in the pool's lookup table. Acks that come in order need no
    /// lookup, so records are entered only once one does not.
    unindexed: Block,
    /// The last numbers used.
    reliable: Sequence,
    unreliable: Sequence,
    /// The number of the first command of the message being cut.
    start: Sequence,
    /// The receiver's position is known to have come this far.
    position: Sequence,
    place: Place,
    pub(super) stream: IfStreaming<Status>,
}

impl Scheduled for Outbound {
    fn place(&mut self) -> &mut Place {
        &mut self.place
    }
}

impl Outbound {
    pub(super) fn has_backlog(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn is_scheduled(&self) -> bool {
        self.place.is_listed()
    }

    pub(super) fn has_open_stream(&self) -> bool {
        self.stream.get().is_some_and(|stream| stream.is_open)
    }

    /// Whether part of a stream has been acked, and nothing of the rest has been written.
    pub(super) fn has_dry_stream(&self) -> bool {
        self.stream
            .get()
            .is_some_and(|stream| stream.is_between_pieces)
            && !self.has_backlog()
            && self.oldest().is_none()
    }

    pub(super) fn first_queued(&self) -> Option<Block> {
        self.queue.first()
    }

    pub(super) fn queued(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        self.queue.iter(pool)
    }

    pub(super) fn front(&self, records: &Records) -> Option<Front> {
        self.queue.first().map(|block| front_of(&records[block]))
    }

    pub(super) fn enqueue(&mut self, records: &mut Records, block: Block) {
        self.queue.push(records, block);
    }

    pub(super) fn dequeue(&mut self, records: &mut Records, block: Block) {
        self.queue.remove(records, block);
    }

    pub(super) fn dequeue_first(&mut self, records: &mut Records) {
        self.queue.pop(records);
    }

    /// Takes off all that come before `first`, or all.
    pub(super) fn dequeue_until(&mut self, records: &mut Records, first: Option<Block>) {
        self.queue.remove_until(records, first);
    }

    /// What is queued has now missed a chance to be sent.
    pub(super) fn note_waiting(&mut self, pool: &mut Pool<'_>, clock: &Clock) {
        self.place.note_waiting();
        let mut next = self.queue.last();
        while let Some(record) = next.map(|block| &mut pool[block])
            && !record.head::<Queued>().is(QueuedFlags::WAITED)
        {
            record.head_mut::<Queued>().start_waiting(clock);
            next = record.node.previous.some();
        }
    }

    /// The number of the last reliable command.
    pub(super) fn reliable(&self) -> Sequence {
        self.reliable
    }

    /// How many unreliable numbers are left. Only a reliable message restarts them.
    pub(super) fn unreliable_left(&self) -> u16 {
        u16::MAX - self.unreliable.0
    }

    /// Uses `count` unreliable numbers and returns the first, or with none the last that was used.
    pub(super) fn number_unreliable(&mut self, count: u8) -> Sequence {
        let first = self.unreliable.plus((count > 0).into());
        self.unreliable = self.unreliable.plus(count.into());
        first
    }

    /// Uses `count` reliable numbers and returns the first.
    pub(super) fn number_reliable(&mut self, count: u8) -> Sequence {
        let first = self.reliable.plus(1);
        (self.reliable, self.unreliable) = (self.reliable.plus(count.into()), Sequence(0));
        first
    }

    /// The number of the first command of a message whose next one starts at `offset`.
    pub(super) fn start_of_message(&mut self, offset: u32) -> Sequence {
        if offset == 0 {
            self.start = self.reliable.plus(1);
        }
        self.start
    }

    /// How many reliable numbers have been used beyond the receiver's known position.
    pub(super) fn outstanding(&self) -> u16 {
        self.reliable.since(self.position)
    }

    /// Whether the peer would take the next `count` reliable numbers, whatever has been lost.
    pub(super) fn has_numbers(&self, count: u8) -> bool {
        self.outstanding() + self.position.0 % WINDOW + u16::from(count) < OPEN_WINDOWS * WINDOW
    }

    /// Whether it [has numbers](Self::has_numbers) for any run, wherever in its window the position is.
    pub(super) fn has_ample_numbers(&self) -> bool {
        self.outstanding() <= (OPEN_WINDOWS - 1) * WINDOW - u16::from(u8::MAX)
    }

    pub(super) fn set_position(&mut self, position: Sequence) {
        self.position = position;
    }

    pub(super) fn oldest(&self) -> Option<Block> {
        self.oldest.some()
    }

    /// The oldest record, if none has been entered in the lookup table.
    pub(super) fn oldest_unindexed(&self) -> Option<Block> {
        self.oldest().filter(|&oldest| oldest == self.unindexed)
    }

    /// Takes off such records, up to the one that is to be the `oldest`.
    pub(super) fn pop_unindexed_until(&mut self, oldest: Option<Block>) {
        self.oldest = oldest.unwrap_or(Block::NONE);
        self.unindexed = self.oldest;
    }

    pub(super) fn sent(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        core::iter::successors(self.oldest(), |&block| {
            pool[block].tail::<Commands>().following.some()
        })
    }

    /// Adds the record that has the latest number.
    pub(super) fn push_sent(&mut self, records: &mut Records, block: Block) {
        match self.oldest() {
            Some(_) => records[self.newest].tail_mut::<Commands>().following = block,
            None => self.oldest = block,
        }
        self.newest = block;
        self.unindexed = self.unindexed.some().unwrap_or(block);
    }

    /// Whether `block` has the latest number, and has not been entered in the lookup table.
    pub(super) fn can_extend(&self, block: Block) -> bool {
        self.newest == block && self.unindexed != Block::NONE
    }

    /// Adds `rest`, which has been cut from the end of `block`.
    pub(super) fn insert_sent(&mut self, records: &mut Records, block: Block, rest: Block) {
        records[block].tail_mut::<Commands>().following = rest;
        if self.newest == block {
            self.newest = rest;
        }
    }

    /// Takes off the oldest record, which is `block`.
    pub(super) fn pop_sent(&mut self, pool: &mut Pool<'_>, block: Block) {
        self.oldest = pool[block].tail::<Commands>().following;
        match self.unindexed == block {
            true => self.unindexed = self.oldest,
            false => pool.forget(block),
        }
    }

    /// The record whose first unacked command has `key`. Each record that it may give is shown to
    /// `single_out` first, which cuts a run of fragments after its first.
    pub(super) fn find_sent(
        &mut self,
        pool: &mut Pool<'_>,
        key: Key,
        mut single_out: impl FnMut(&mut Self, &mut Pool<'_>, Block),
    ) -> Option<Block> {
        let oldest = self.oldest()?;
        let first = pool[oldest].node.key.number;
        match key.number.since(first) {
            0 => {
                single_out(self, pool, oldest);
                return Some(oldest);
            }
            ahead if ahead > self.reliable.since(first) => return None,
            _ => {}
        }
        while let Some(block) = self.unindexed.some() {
            single_out(self, pool, block);
            pool.remember(block);
            self.unindexed = pool[block].tail::<Commands>().following;
        }
        pool.find(key)
    }

    /// Moves a run that has been [found](Self::find_sent) on to its next command.
    pub(super) fn ack_one(&self, pool: &mut Pool<'_>, block: Block) {
        // Only the oldest is ever found without entering all.
        let is_indexed = self.unindexed != block;
        if is_indexed {
            pool.forget(block);
        }
        pool[block].node.key.number.advance();
        pool[block].tail_mut::<Commands>().acked += 1;
        if is_indexed {
            pool.remember(block);
        }
    }
}

/// What a channel has whose first queued record is `record`.
pub(super) fn front_of(record: &Cell) -> Front {
    let head: &Queued = record.head();
    match head.is(QueuedFlags::WAITED) {
        true => Front::Waiting,
        false => Front::Fresh(head.id),
    }
}
