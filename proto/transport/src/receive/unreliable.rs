//! Unreliable messages: in order or not at all, and each after the reliable one sent before it.

use super::channel::Place;
use super::record::Incoming;
use super::{Arrival, Inbound, Receiver};
use crate::DropCause;
use crate::context::Context;
use crate::store::SCALE;
use crate::store::{Block, Key, Space};
use crate::wire::Fragment;

/// How far past a gap a fragment is kept. This bounds the search for its place.
const MOST_FRAGMENTS_AHEAD: u32 = 256;

impl Receiver {
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn accept_unreliable(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        let place = channel.place_of(arrival.sequence);
        match place {
            Place::Here if arrival.unreliable == channel.unreliable => {
                return Err(DropCause::Duplicate);
            }
            Place::Here if arrival.unreliable.0 > channel.unreliable.0 => {}
            Place::Ahead if SCALE => {}
            // A small pool keeps its little room for early data that is reliable.
            Place::Ahead => return Err(DropCause::NoRoom),
            Place::Here | Place::Behind => return Err(DropCause::Outdated),
            Place::Unknown => return Err(DropCause::OutOfWindow),
        }
        let block = match arrival.fragment {
            None => {
                if channel
                    .partial
                    .some()
                    .is_some_and(|partial| is_newer(arrival, cx.shared.pool.record(partial)))
                {
                    self.drop_partial(channel, cx);
                }
                self.store_unreliable(cx, arrival)?
            }
            Some(fragment) => match self.collect(channel, cx, arrival, fragment)? {
                Some(whole) => whole,
                None => return Ok(()),
            },
        };
        if SCALE && place == Place::Ahead {
            return self.hold(channel, cx, arrival, block);
        }
        channel.unreliable = arrival.unreliable;
        self.make_ready(cx, block);
        Ok(())
    }

    #[inline]
    pub(super) fn store_unreliable(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<Block, DropCause> {
        if arrival.total() > cx.shared.budget.max_unreliable {
            return Err(DropCause::TooLarge);
        }
        match self
            .account
            .claim(cx.shared, cx.shared.pool.blocks_for(arrival.len()))
        {
            true => Ok(arrival.store(cx, 0)),
            false => Err(DropCause::NoRoom),
        }
    }

    /// Keeps the whole message `block` until the reliable command that it follows has had its turn.
    #[cold]
    fn hold(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        block: Block,
    ) -> Result<(), DropCause> {
        let key = arrival.key(cx, Space::Held);
        let pool = &mut cx.shared.pool;
        let (first, blocks) = (pool.find(key), pool.blocks_for(arrival.total()));
        let latest = first.map(|first| {
            pool.record::<Incoming>(first)
                .companions
                .last()
                .unwrap_or(first)
        });
        let refusal = if latest.is_some_and(|latest| !is_newer(arrival, pool.record(latest))) {
            Some(DropCause::Outdated)
        } else {
            // Half is left for the reliable commands that it waits for.
            (self.account.stuck + blocks > cx.shared.budget.stuck_limit / 2)
                .then_some(DropCause::NoRoom)
        };
        if let Some(cause) = refusal {
            self.account.release(cx.shared, block);
            return Err(cause);
        }
        self.account.stuck += blocks;
        pool.node_mut(block).key = key;
        match first {
            Some(first) => {
                super::with_companions(pool, first, |companions, pool| companions.push(pool, block))
            }
            None => self.park(channel, cx, block),
        }
        Ok(())
    }

    /// Makes ready what was held for the channel's present position.
    pub(super) fn release_held(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        number: u8,
    ) {
        let Some(first) =
            cx.shared
                .pool
                .find(Key::new(cx.slot, number, Space::Held, channel.position))
        else {
            return;
        };
        self.unpark(channel, cx, first);
        let (mut companions, mut next) = (
            cx.shared.pool.record::<Incoming>(first).companions,
            Some(first),
        );
        while let Some(block) = next {
            channel.unreliable = cx.shared.pool.record::<Incoming>(block).unreliable;
            self.account.unstick(cx.shared, block);
            self.make_ready(cx, block);
            next = companions.pop(&mut cx.shared.pool);
        }
    }

    /// Adds a fragment to the channel's one partial message, and returns that once it is whole.
    fn collect(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        fragment: Fragment,
    ) -> Result<Option<Block>, DropCause> {
        if let Some(partial) = channel.partial.some() {
            let record: &Incoming = cx.shared.pool.record(partial);
            if is_newer(arrival, record) {
                self.drop_partial(channel, cx);
            } else if (record.node.key.number, record.unreliable)
                != (arrival.sequence, arrival.unreliable)
            {
                return Err(DropCause::Outdated);
            } else if (record.total, record.count) != (fragment.total, fragment.count) {
                return Err(DropCause::Malformed);
            }
        }
        if channel.partial.some().is_none() {
            // The partial message's number is that of the fragment that it needs next.
            let start = Some(Fragment {
                number: 0,
                offset: 0,
                ..fragment
            });
            channel.partial = self.store_unreliable(
                cx,
                &Arrival {
                    fragment: start,
                    payload: &[],
                    ..*arrival
                },
            )?;
            self.partials += 1;
        }

        let partial = channel.partial;
        let record: Incoming = *cx.shared.pool.record(partial);
        match fragment
            .number
            .checked_sub(record.number)
            .ok_or(DropCause::Duplicate)?
        {
            0 if fragment.offset != record.len => return Err(DropCause::Malformed),
            0 => {
                let pool = &cx.shared.pool;
                if !self.account.claim(
                    cx.shared,
                    pool.blocks_for(record.len + arrival.len()) - pool.blocks_for(record.len),
                ) {
                    return Err(DropCause::NoRoom);
                }
                super::append(cx, partial, arrival.payload);
            }
            1..=MOST_FRAGMENTS_AHEAD if SCALE => {
                return self
                    .set_aside(cx, partial, arrival, fragment)
                    .map(|()| None);
            }
            _ => return Err(DropCause::OutOfWindow),
        }

        loop {
            let record: &mut Incoming = cx.shared.pool.record_mut(partial);
            record.number += 1;
            record.set_arrived(cx.shared.clock.now);
            let Incoming {
                number,
                len,
                total,
                companions,
                ..
            } = *record;
            let Some(next) = companions.first().filter(|_| SCALE) else {
                self.partials -= u8::from(len == total);
                return Ok(if len == total {
                    channel.partial.take()
                } else {
                    None
                });
            };
            let next_record: &Incoming = cx.shared.pool.record(next);
            if (next_record.number, next_record.offset) != (number, len) {
                return Ok(None);
            }
            super::with_companions(&mut cx.shared.pool, partial, |companions, pool| {
                companions.remove(pool, next)
            });
            self.account.absorb(cx.shared, partial, next);
        }
    }

    /// Keeps a fragment that has overtaken others, in order among its like.
    fn set_aside(
        &mut self,
        cx: &mut Context<'_, '_>,
        partial: Block,
        arrival: &Arrival<'_>,
        fragment: Fragment,
    ) -> Result<(), DropCause> {
        let mut before = cx.shared.pool.record::<Incoming>(partial).companions.last();
        while let Some(other) = before.map(|block| cx.shared.pool.record::<Incoming>(block))
            && other.number >= fragment.number
        {
            if other.number == fragment.number {
                return Err(DropCause::Duplicate);
            }
            before = other.node.previous.some();
        }
        let (block, before) = (
            self.store_unreliable(cx, arrival)?,
            before.unwrap_or(Block::NONE),
        );
        super::with_companions(&mut cx.shared.pool, partial, |companions, pool| {
            companions.insert_after(pool, before, block)
        });
        Ok(())
    }

    pub(super) fn drop_partial(&mut self, channel: &mut Inbound, cx: &mut Context<'_, '_>) {
        let Some(partial) = channel.partial.take() else {
            return;
        };
        let mut companions = cx.shared.pool.record::<Incoming>(partial).companions;
        while SCALE && let Some(block) = companions.pop(&mut cx.shared.pool) {
            self.account.release(cx.shared, block);
        }
        self.account.release(cx.shared, partial);
        self.partials -= 1;
        cx.counters.dropped(DropCause::Incomplete);
    }

    /// Drops a partial message that its channel has moved past.
    pub(super) fn drop_outdated_partial(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
    ) {
        let follows = channel
            .partial
            .some()
            .map(|partial| cx.shared.pool.node(partial).key.number);
        if follows.is_some_and(|follows| channel.position.is_after(follows)) {
            self.drop_partial(channel, cx);
        }
    }
}

fn is_newer(arrival: &Arrival<'_>, record: &Incoming) -> bool {
    let follows = record.node.key.number;
    arrival.sequence.is_after(follows)
        || arrival.sequence == follows && arrival.unreliable.0 > record.unreliable.0
}
