//! Where a connection's channels put their data: before the program, or aside until its turn.

use super::account::Account;
use super::ready::{Ready, Sink};
use super::record::{self, Arrival, Extent, Flags, Stored, Unread};
use crate::context::Context;
use crate::features::SCALE;
use crate::stats::DropCause;
use crate::store::{Block, Cursor, Kind, List, Pool, Space};
use crate::wire::run::{self, Followers};

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Buffer {
    pub(super) ready: Ready,
    pub(super) account: Account,
    /// Records that wait for their turn. Each can be found by its key.
    early: List,
}

impl Buffer {
    /// Hands the program a whole message straight from its datagram. Returns whether it took it.
    pub(super) fn offer(
        &mut self,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> bool {
        let is_taken = self.ready.offer(
            sink,
            cx.clock.given(),
            arrival.channel,
            arrival.delivery,
            arrival.payload,
        );
        cx.counters.messages_received(is_taken.into());
        is_taken
    }

    /// Stores `arrival` within the peer's ordinary room.
    pub(super) fn store(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<Block, DropCause> {
        match self
            .account
            .claim(cx, cx.arena.pool.blocks_for(arrival.len()))
        {
            true => Ok(arrival.store(cx, Flags::empty())),
            false => Err(DropCause::NoRoom),
        }
    }

    /// Queues a reliable command that is in turn and needs no assembling.
    pub(super) fn queue_reliable(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        let block = self
            .store(cx, arrival)
            .or_else(|_| self.store_reserved(cx, arrival))?;
        self.ready.push(&mut cx.arena.pool, block);
        Ok(())
    }

    /// A reservation is not for a peer whose room the program could free by reading. It has room for
    /// the rest of the datagram too. A lone peer would gain nothing by it.
    #[cold]
    fn store_reserved(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<Block, DropCause> {
        let (pool, config) = (&cx.arena.pool, &cx.settings.config);
        let blocks = pool.blocks_for(arrival.len().max(config.mtu as u32));
        let largest = pool.blocks_for(config.max_message.max(config.mtu) as u32);
        if !(SCALE
            && self.ready.is_empty()
            && blocks <= largest
            && self.account.loan_leaves(pool.blocks_for(arrival.len()))
            && self.account.reserve(cx, arrival.channel, blocks, 0))
        {
            return Err(DropCause::NoRoom);
        }
        let block = arrival.store(cx, Flags::RESERVED);
        self.account.unstick(cx.arena, block);
        Ok(block)
    }

    /// Hands over the message `block`, which has just been put together: from where it lies if the
    /// program takes it so, and otherwise through the queue.
    pub(super) fn finish(&mut self, cx: &mut Context<'_, '_>, sink: &mut Sink<'_>, block: Block) {
        let pool = &mut cx.arena.pool;
        pool[block].head_mut::<Stored>().set_arrived(cx.clock.now);
        let (channel, stored): (_, Stored) = (pool[block].node.key.channel, *pool[block].head());
        let is_taken = self.ready.can_offer(sink)
            && pool
                .view(Cursor::payload_of(block), stored.len as usize)
                .is_some_and(|payload| {
                    self.ready
                        .offer(sink, cx.clock.given(), channel, stored.delivery(), payload)
                });
        cx.counters.messages_received(is_taken.into());
        match is_taken {
            true => self.account.release(cx.arena, block),
            false => self.ready.push(pool, block),
        }
    }

    /// The record of `arrival`, if that is a whole message and the last that was queued.
    pub(super) fn record_of(&self, cx: &Context<'_, '_>, arrival: &Arrival<'_>) -> Option<Block> {
        self.ready.last().filter(|&block| {
            let record = &cx.arena.pool[block];
            let stored: &Stored = record.head();
            record.node.kind == Kind::RECEIVED
                && record.node.key == arrival.key(cx, Space::Early)
                && (stored.delivery(), stored.unreliable) == (arrival.delivery, arrival.unreliable)
                && !cx.settings.config.streams(stored.len)
        })
    }

    /// Adds `followers` to the last queued record, `block`, as they came and in one copy. They are
    /// taken apart only as the program reads them. Returns whether there was room.
    pub(super) fn extend(
        &mut self,
        cx: &mut Context<'_, '_>,
        block: Block,
        followers: &Followers<'_>,
    ) -> bool {
        let (pool, len) = (&cx.arena.pool, followers.bytes.len() as u32);
        let stored: Stored = *pool[block].head();
        let (before, after) = (
            pool.blocks_for(stored.len),
            pool.blocks_for(stored.len + len),
        );
        // No message among them is then too long.
        let has_room = len <= cx.settings.budget.max_unreliable
            && match stored.is_reserved() {
                true => after + self.account.lent() <= self.account.reservation().blocks(),
                false => self.account.claim(cx, after - before),
            };
        if has_room {
            let (pool, count) = (&mut cx.arena.pool, u32::from(followers.count));
            record::append(pool, block, followers.bytes);
            pool[block].convert(
                Kind::RECEIVED_RUN,
                Unread::new(Cursor::payload_of(block), stored.len, 1 + count),
            );
            self.ready.note_followers(
                len - count * run::header_len(stored.delivery().is_reliable()) as u32,
            );
        }
        has_room
    }

    pub(super) fn park(&mut self, pool: &mut Pool<'_>, block: Block) {
        pool.remember(block);
        self.early.push(pool, block);
    }

    pub(super) fn unpark(&mut self, pool: &mut Pool<'_>, block: Block) {
        pool.forget(block);
        self.early.remove(pool, block);
    }

    pub(super) fn has_parked(&self) -> bool {
        !self.early.is_empty()
    }

    pub(super) fn parked(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        self.early.iter(pool)
    }

    /// Drops what will now never have its turn.
    pub(super) fn abandon(&mut self, cx: &mut Context<'_, '_>) {
        while let Some(first) = self.early.first() {
            self.unpark(&mut cx.arena.pool, first);
            let (mut held, mut next) = (cx.arena.pool[first].tail::<Extent>().held, Some(first));
            while let Some(block) = next {
                self.account.release_stuck(cx.arena, block);
                cx.losses.dropped(DropCause::Closed);
                next = held.pop(&mut cx.arena.pool);
            }
        }
        self.account.abandon(cx);
    }
}
