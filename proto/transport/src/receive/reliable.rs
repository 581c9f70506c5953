//! Puts a channel's reliable commands in order, and their fragments together.
//!
//! A fragment is an ordinary command until its turn, and must then start where the last one ended.
//! So memory is charged as bytes arrive, and gaps and overlaps cannot occur.

use super::buffer::Buffer;
use super::early::keep_early;
use super::ready::Sink;
use super::record::{self, Arrival, Extent, Flags, Portion, Rejection, Stored};
use crate::context::Context;
use crate::event::DisconnectReason;
use crate::features::FAST_PATHS;
use crate::params::Extensions;
use crate::stats::DropCause;
use crate::store::{Block, Key, Pool, Space};
use crate::wire::{Fragment, ReliableFragment, Sequence};

/// No sender is further ahead of its oldest unacked command than this.
const REACH: u16 = 7 * 4096;
const VIOLATION: Rejection = Rejection::Fatal(DisconnectReason::ProtocolViolation);

/// Where a reliable number lies from a channel's position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Here,
    Ahead,
    Behind,
    /// Too far either way to tell which.
    Unknown,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct ReliableOrder {
    /// The message being put together, unless it is streamed.
    assembly: Block,
    /// How far that message has come, and its length. Both are zero between messages.
    offset: u32,
    total: u32,
    /// The last command that has had its turn.
    position: Sequence,
    /// The start of the next command has come, as a part of it.
    amid_parts: bool,
}

impl ReliableOrder {
    pub(super) fn position(&self) -> Sequence {
        self.position
    }

    /// The length of the message under way.
    pub(super) fn total(&self) -> u32 {
        self.total
    }

    /// The bytes that the message under way still lacks.
    pub(super) fn lacking(&self) -> u32 {
        self.total - self.offset
    }

    pub(super) fn is_between_messages(&self) -> bool {
        self.total == 0
    }

    pub(super) fn assembly(&self) -> Option<Block> {
        self.assembly.some()
    }

    pub(super) fn place_of(&self, sequence: Sequence) -> Place {
        match sequence.since(self.position) {
            0 => Place::Here,
            1..=REACH => Place::Ahead,
            ahead if ahead >= REACH.wrapping_neg() => Place::Behind,
            _ => Place::Unknown,
        }
    }

    /// Moves past `count` whole messages that have been queued behind the last.
    pub(super) fn skip(&mut self, count: u16) {
        self.position = self.position.plus(count);
    }

    /// Delivers or stores a command.
    pub(super) fn accept(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        let is_next_whole = FAST_PATHS
            && arrival.sequence == self.position.plus(1)
            && arrival.fragment.is_none()
            && self.total == 0
            && arrival.payload.len() <= cx.settings.config.max_message;
        if !is_next_whole {
            return self.accept_other(buffer, cx, sink, arrival);
        }
        if !buffer.offer(cx, sink, arrival) {
            buffer.queue_reliable(cx, arrival)?;
        }
        self.position = arrival.sequence;
        Ok(())
    }

    /// Adds a whole command to the message under way, if it is in turn, does not end that, and has room
    /// without a change of reservation. Returns whether it did.
    pub(super) fn append_fragment(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        fragment: &ReliableFragment<'_>,
    ) -> bool {
        let (Some(block), len) = (self.assembly(), fragment.payload.len() as u32) else {
            return false;
        };
        let is_next = fragment.sequence == self.position.plus(1)
            && !self.amid_parts
            && (fragment.place.offset, fragment.place.total) == (self.offset, self.total)
            && len < self.lacking();
        if !is_next {
            return false;
        }
        if cx.arena.pool[block].head::<Stored>().is_reserved() {
            if !buffer
                .account
                .loan_leaves(cx.arena.pool.blocks_for(self.offset + len))
            {
                return false;
            }
            buffer.account.note_progress(cx, fragment.channel, len);
        } else if !self.pay_ordinarily(buffer, cx, fragment.channel, len, self.total) {
            return false;
        }
        record::append(&mut cx.arena.pool, block, fragment.payload);
        (self.offset, self.position) = (self.offset + len, fragment.sequence);
        true
    }

    /// A fragment, a piece of a stream, or a command that is not in turn.
    fn accept_other(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        match self.place_of(arrival.sequence) {
            Place::Ahead => {}
            Place::Here | Place::Behind => return Err(DropCause::Duplicate.into()),
            Place::Unknown => return Err(DropCause::OutOfWindow.into()),
        }
        if arrival.total() > cx.settings.config.max_incoming() {
            return Err(Rejection::Fatal(DisconnectReason::MessageTooLarge));
        }
        if arrival.sequence != self.position.plus(1) {
            return Ok(keep_early(self, buffer, cx, arrival)?);
        }
        let (fragment, rest);
        let arrival = if self.continues_with(arrival.offset(), arrival.total()) {
            arrival
        } else {
            fragment = Fragment {
                start: Sequence(0),
                count: 1,
                number: 0,
                total: self.total,
                offset: self.offset,
            };
            rest = Arrival {
                fragment: Some(&fragment),
                payload: self.new_bytes_of_part(cx, arrival)?,
                ..*arrival
            };
            &rest
        };
        Ok(self.take_in_turn(buffer, cx, sink, arrival)?)
    }

    /// Parts are cut anew for each attempt, so one may overlap what has come, or follow a lost one.
    fn new_bytes_of_part<'a>(
        &self,
        cx: &Context<'_, '_>,
        arrival: &Arrival<'a>,
    ) -> Result<&'a [u8], Rejection> {
        if !(cx.params.has(Extensions::PARTS)
            && (self.amid_parts || arrival.portion != Portion::Whole))
        {
            return Err(VIOLATION);
        }
        let known = self
            .offset
            .checked_sub(arrival.offset())
            .filter(|_| arrival.total() == self.total);
        known
            .and_then(|known| arrival.payload.get(known as usize..))
            .filter(|rest| !rest.is_empty())
            .ok_or(DropCause::Outdated.into())
    }

    /// Whether a command whose bytes start at `offset` of `total` can be the next one.
    fn continues_with(&self, offset: u32, total: u32) -> bool {
        offset == self.offset && (offset == 0 || total == self.total)
    }

    fn take_in_turn(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        let total = arrival.total();
        if arrival.len() == total || cx.settings.config.streams(total) {
            buffer.queue_reliable(cx, arrival)?;
        } else {
            self.assemble(buffer, cx, arrival)?;
        }
        self.step(buffer, cx, sink, arrival.len(), total, arrival.portion);
        Ok(())
    }

    /// Moves past the next `len` bytes of a message of `total`, which have been stored.
    fn step(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        len: u32,
        total: u32,
        portion: Portion,
    ) {
        (self.offset, self.total) = (self.offset + len, total);
        self.amid_parts = portion == Portion::Part;
        self.position = self.position.plus((!self.amid_parts).into());
        if let Some(block) = self.assembly() {
            buffer
                .account
                .note_progress(cx, cx.arena.pool[block].node.key.channel, len);
        }
        if self.offset == total {
            (self.offset, self.total) = (0, 0);
            if let Some(block) = self.assembly.take() {
                buffer.account.unstick(cx.arena, block);
                buffer.finish(cx, sink, block);
            }
        }
    }

    /// Adds a fragment that is in turn to its message.
    fn assemble(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        let is_reserved = self
            .assembly()
            .is_some_and(|block| cx.arena.pool[block].head::<Stored>().is_reserved());
        let flags = if !is_reserved {
            self.pay(buffer, cx, arrival)?
        } else if buffer
            .account
            .loan_leaves(cx.arena.pool.blocks_for(self.offset + arrival.len()))
        {
            Flags::RESERVED
        } else {
            return Err(DropCause::NoRoom);
        };
        match self.assembly() {
            Some(block) => {
                cx.arena.pool[block].head_mut::<Stored>().flags = flags;
                record::append(&mut cx.arena.pool, block, arrival.payload);
            }
            None => self.assembly = arrival.store(cx, flags),
        }
        Ok(())
    }

    /// Finds room for a fragment of a message that has no reservation, and returns the message's flags.
    fn pay(
        &self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<Flags, DropCause> {
        if self.pay_ordinarily(buffer, cx, arrival.channel, arrival.len(), arrival.total()) {
            return Ok(Flags::empty());
        }
        let (held, needed) = self.blocks_for(&cx.arena.pool, arrival.len());
        let whole = cx.arena.pool.blocks_for(arrival.total());
        let reading_would_not_help = buffer.ready.is_empty()
            || whole > cx.settings.budget.stuck_limit && !buffer.ready.is_paused();
        if reading_would_not_help
            && buffer.account.loan_leaves(needed)
            && buffer.account.reserve(
                cx,
                arrival.channel,
                buffer.account.with_room_to_lend(cx, whole),
                held,
            )
        {
            return Ok(Flags::RESERVED);
        }
        buffer
            .account
            .claim_stuck(cx, needed)
            .then_some(Flags::empty())
            .ok_or(DropCause::NoRoom)
    }

    /// Pays for `len` more bytes of a message of `total`, unless that should now ask for a reservation.
    fn pay_ordinarily(
        &self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        channel: u8,
        len: u32,
        total: u32,
    ) -> bool {
        let (pool, budget) = (&cx.arena.pool, &cx.settings.budget);
        let (held, needed) = self.blocks_for(pool, len);
        // A message earns a reservation by its bytes, not by what it announces. It asks before its
        // own room is gone, so that its sender keeps a window.
        (held <= budget.stake() || pool.blocks_for(total) <= budget.stuck_limit)
            && buffer.account.reservation().asker() != Some(channel)
            && buffer.account.claim_stuck(cx, needed)
    }

    /// The blocks that the message under way has.
    pub(super) fn held(&self, pool: &Pool<'_>) -> u32 {
        self.assembly().map_or(0, |_| pool.blocks_for(self.offset))
    }

    /// Those, and the blocks that `len` more bytes would add.
    fn blocks_for(&self, pool: &Pool<'_>, len: u32) -> (u32, u32) {
        let held = self.held(pool);
        (held, pool.blocks_for(self.offset + len) - held)
    }

    /// Gives the next command its turn, if it came early. Returns whether it had.
    pub(super) fn catch_up(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        channel: u8,
    ) -> Result<bool, Rejection> {
        let pool = &mut cx.arena.pool;
        let Some(block) = pool.find(Key::new(
            cx.slot,
            channel,
            Space::Early,
            self.position.plus(1),
        )) else {
            return Ok(false);
        };
        let (stored, Extent { offset, total, .. }): (Stored, _) =
            (*pool[block].head(), *pool[block].tail());
        if !self.continues_with(offset, total) {
            return Err(VIOLATION);
        }
        buffer.unpark(pool, block);
        if stored.flags.contains(Flags::PLACEHOLDER) {
            buffer.account.release_stuck(cx.arena, block);
        } else if stored.len == total || cx.settings.config.streams(total) {
            buffer.account.unstick(cx.arena, block);
            buffer.ready.push(&mut cx.arena.pool, block);
        } else if let Some(assembly) = self.assembly() {
            buffer.account.absorb(cx.arena, assembly, block, true);
        } else {
            self.assembly = block;
        }
        self.step(buffer, cx, sink, stored.len, total, Portion::Whole);
        Ok(true)
    }

    /// Drops a message that will now never be whole.
    pub(super) fn abandon(&mut self, buffer: &mut Buffer, cx: &mut Context<'_, '_>) {
        if let Some(block) = self.assembly.take() {
            buffer.account.release_stuck(cx.arena, block);
            cx.losses.dropped(DropCause::Closed);
        }
    }
}
