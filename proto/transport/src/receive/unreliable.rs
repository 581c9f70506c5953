//! A channel's unreliable messages: in order or not at all, and each after the reliable command
//! that was sent before it.

use super::buffer::Buffer;
use super::ready::Sink;
use super::record::{self, Arrival, Extent, Fragments, Stored};
use super::reliable::Place;
use crate::context::Context;
use crate::features::SCALE;
use crate::stats::DropCause;
use crate::store::{Block, Cell, Key, Kind, Space};
use crate::wire::{Fragment, Sequence};

/// A small pool keeps its little room for early data that is reliable.
const KEEPS_EARLY: bool = SCALE;
/// How far past a gap a fragment is kept. This bounds the search for its place.
const MOST_FRAGMENTS_AHEAD: u32 = 256;

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(2))]
pub(super) struct UnreliableOrder {
    /// The message being put together.
    partial: Block,
    /// The last message since the channel's last reliable command.
    last: Sequence,
}

impl UnreliableOrder {
    pub(super) fn partial(&self) -> Option<Block> {
        { self.partial }.some()
    }

    pub(super) fn last(&self) -> Sequence {
        self.last
    }

    /// A reliable command has had its turn.
    pub(super) fn restart(&mut self) {
        self.last = Sequence(0);
    }

    /// Moves past `count` whole messages that have been queued behind the last.
    pub(super) fn skip(&mut self, count: u16) {
        self.last = self.last.plus(count);
    }

    /// Delivers or stores a command. `place` is that of the reliable command which it follows.
    pub(super) fn accept(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
        place: Place,
    ) -> Result<(), DropCause> {
        match place {
            Place::Here if arrival.unreliable.0 > self.last.0 => {}
            Place::Here if arrival.unreliable == self.last => return Err(DropCause::Duplicate),
            Place::Ahead if KEEPS_EARLY => {}
            Place::Ahead => return Err(DropCause::NoRoom),
            Place::Here | Place::Behind => return Err(DropCause::Outdated),
            Place::Unknown => return Err(DropCause::OutOfWindow),
        }
        if arrival.total() > cx.settings.budget.max_unreliable {
            return Err(DropCause::TooLarge);
        }
        if self
            .partial()
            .is_some_and(|partial| is_newer(arrival, &cx.arena.pool[partial]))
        {
            self.drop_partial(buffer, cx);
        }
        if place == Place::Ahead || arrival.fragment.is_some() {
            return self.accept_other(buffer, cx, sink, arrival, place);
        }
        if !buffer.offer(cx, sink, arrival) {
            let block = buffer.store(cx, arrival)?;
            buffer.ready.push(&mut cx.arena.pool, block);
        }
        self.last = arrival.unreliable;
        Ok(())
    }

    /// A fragment, or a message that has overtaken its reliable command.
    fn accept_other(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
        place: Place,
    ) -> Result<(), DropCause> {
        let whole = match arrival.fragment {
            Some(fragment) => self.collect(buffer, cx, arrival, fragment)?,
            None => Some(buffer.store(cx, arrival)?),
        };
        match whole {
            Some(block) if KEEPS_EARLY && place == Place::Ahead => {
                hold(buffer, cx, arrival, block)?
            }
            Some(block) => {
                self.last = arrival.unreliable;
                buffer.finish(cx, sink, block);
            }
            None => {}
        }
        Ok(())
    }

    /// Queues what was held for the reliable command `position`, which has now had its turn.
    pub(super) fn release_held(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        channel: u8,
        position: Sequence,
    ) {
        let key = Key::new(cx.slot, channel, Space::Held, position);
        let Some(first) = KEEPS_EARLY.then(|| cx.arena.pool.find(key)).flatten() else {
            return;
        };
        buffer.unpark(&mut cx.arena.pool, first);
        let (mut held, mut next) = (cx.arena.pool[first].tail::<Extent>().held, Some(first));
        while let Some(block) = next {
            self.last = cx.arena.pool[block].head::<Stored>().unreliable;
            buffer.account.unstick(cx.arena, block);
            buffer.ready.push(&mut cx.arena.pool, block);
            next = held.pop(&mut cx.arena.pool);
        }
    }

    /// Adds a fragment to the channel's one partial message, and returns that once it is whole.
    fn collect(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        fragment: &Fragment,
    ) -> Result<Option<Block>, DropCause> {
        let partial = match self.partial() {
            Some(partial) => partial,
            None => store_partial(
                buffer,
                cx,
                &Arrival {
                    payload: &[],
                    ..*arrival
                },
                fragment,
                0,
                0,
            )?,
        };
        self.partial = partial;
        let pool = &cx.arena.pool;
        let (stored, so_far): (Stored, Fragments) = (*pool[partial].head(), *pool[partial].tail());
        if (pool[partial].node.key.number, stored.unreliable)
            != (arrival.sequence, arrival.unreliable)
        {
            return Err(DropCause::Outdated);
        }
        match fragment
            .number
            .checked_sub(so_far.next)
            .ok_or(DropCause::Duplicate)?
        {
            _ if (so_far.total, so_far.count) != (fragment.total, fragment.count) => {
                return Err(DropCause::Malformed);
            }
            0 if fragment.offset != stored.len => return Err(DropCause::Malformed),
            0 => {}
            1..=MOST_FRAGMENTS_AHEAD if KEEPS_EARLY => {
                return set_aside(buffer, cx, partial, arrival, fragment).map(|()| None);
            }
            _ => return Err(DropCause::OutOfWindow),
        }
        let needed = pool.blocks_for(stored.len + arrival.len()) - pool.blocks_for(stored.len);
        if !buffer.account.claim(cx, needed) {
            return Err(DropCause::NoRoom);
        }
        record::append(&mut cx.arena.pool, partial, arrival.payload);

        let mut so_far = Fragments {
            next: so_far.next + 1,
            ..so_far
        };
        while let Some(block) = so_far.ahead.first().filter(|_| KEEPS_EARLY)
            && let Fragments { next, offset, .. } = *cx.arena.pool[block].tail()
            && (next, offset) == (so_far.next + 1, cx.arena.pool[partial].head::<Stored>().len)
        {
            so_far.ahead.pop(&mut cx.arena.pool);
            so_far.next = next;
            buffer.account.absorb(cx.arena, partial, block, false);
        }
        let record = &mut cx.arena.pool[partial];
        if record.head::<Stored>().len < so_far.total || !so_far.ahead.is_empty() {
            *record.tail_mut() = so_far;
            return Ok(None);
        }
        record.convert(Kind::RECEIVED, Extent::new(0, so_far.total));
        self.partial = Block::NONE;
        Ok(Some(partial))
    }

    pub(super) fn drop_partial(&mut self, buffer: &mut Buffer, cx: &mut Context<'_, '_>) {
        let Some(partial) = self.partial() else {
            return;
        };
        self.partial = Block::NONE;
        let (mut ahead, mut next) = (
            cx.arena.pool[partial].tail::<Fragments>().ahead,
            Some(partial),
        );
        while let Some(block) = next {
            buffer.account.release(cx.arena, block);
            next = ahead.pop(&mut cx.arena.pool);
        }
        cx.losses.dropped(DropCause::Incomplete);
    }
}

fn is_newer(arrival: &Arrival<'_>, record: &Cell) -> bool {
    let follows = record.node.key.number;
    arrival.sequence.is_after(follows)
        || arrival.sequence == follows
            && arrival.unreliable.0 > record.head::<Stored>().unreliable.0
}

/// Stores `arrival` as the fragments of its message from `offset` up to the one numbered `next`.
fn store_partial(
    buffer: &mut Buffer,
    cx: &mut Context<'_, '_>,
    arrival: &Arrival<'_>,
    fragment: &Fragment,
    offset: u32,
    next: u32,
) -> Result<Block, DropCause> {
    let block = buffer.store(cx, arrival)?;
    let fragments = Fragments {
        offset,
        total: fragment.total,
        count: fragment.count,
        next,
        ahead: bytemuck::zeroed(),
    };
    cx.arena.pool[block].convert(Kind::PARTIAL, fragments);
    Ok(block)
}

/// Keeps a fragment that has overtaken others, in order among its like.
fn set_aside(
    buffer: &mut Buffer,
    cx: &mut Context<'_, '_>,
    partial: Block,
    arrival: &Arrival<'_>,
    fragment: &Fragment,
) -> Result<(), DropCause> {
    let (mut ahead, next) = (
        cx.arena.pool[partial].tail::<Fragments>().ahead,
        fragment.number + 1,
    );
    let mut before = ahead.last();
    while let Some(other) = before.map(|block| &cx.arena.pool[block])
        && other.tail::<Fragments>().next >= next
    {
        if other.tail::<Fragments>().next == next {
            return Err(DropCause::Duplicate);
        }
        before = other.node.previous.some();
    }
    let block = store_partial(buffer, cx, arrival, fragment, fragment.offset, next)?;
    ahead.insert_after(&mut cx.arena.pool, before.unwrap_or(Block::NONE), block);
    cx.arena.pool[partial].tail_mut::<Fragments>().ahead = ahead;
    Ok(())
}

/// Keeps the whole message `block` until the reliable command that it follows has had its turn.
#[cold]
fn hold(
    buffer: &mut Buffer,
    cx: &mut Context<'_, '_>,
    arrival: &Arrival<'_>,
    block: Block,
) -> Result<(), DropCause> {
    let (key, pool) = (arrival.key(cx, Space::Held), &cx.arena.pool);
    let first = pool.find(key);
    let latest = first.map(|first| pool[first].tail::<Extent>().held.last().unwrap_or(first));
    let refusal = match latest {
        Some(latest) if !is_newer(arrival, &pool[latest]) => Some(DropCause::Outdated),
        _ => (!buffer.account.stick(cx, pool.blocks_for(arrival.total())))
            .then_some(DropCause::NoRoom),
    };
    if let Some(cause) = refusal {
        buffer.account.release(cx.arena, block);
        return Err(cause);
    }
    let pool = &mut cx.arena.pool;
    pool[block].node.key = key;
    pool[block].head_mut::<Stored>().set_arrived(cx.clock.now);
    match first {
        Some(first) => {
            let mut held = pool[first].tail::<Extent>().held;
            held.push(pool, block);
            pool[first].tail_mut::<Extent>().held = held;
        }
        None => buffer.park(pool, block),
    }
    Ok(())
}
