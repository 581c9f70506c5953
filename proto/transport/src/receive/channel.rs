//! The receiving side of one channel: its two orders, and how they bear on each other.

use super::buffer::Buffer;
use super::ready::Sink;
use super::record::{Arrival, Rejection};
use super::reliable::ReliableOrder;
use super::unreliable::UnreliableOrder;
use crate::context::Context;
use crate::features::IfStreaming;
use crate::stats::DropCause;
use crate::store::Block;
use crate::wire::{ReliableFragment, Sequence, run};

/// Which of its connection's owed acks are a channel's.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Owed {
    /// The run that the next ack may extend.
    pub(super) open_run: u16,
    /// An ack of everything up to the channel's position is among them.
    pub(super) cumulative: bool,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Inbound {
    reliable: ReliableOrder,
    unreliable: UnreliableOrder,
    pub(super) owed: Owed,
    /// It takes nothing in, and so leaves the peer's room to the other channels.
    paused: IfStreaming<bool>,
}

impl Inbound {
    pub(super) fn is_paused(&self) -> bool {
        self.paused.get() == Some(&true)
    }

    /// Returns whether that is a change.
    pub(super) fn set_paused(&mut self, paused: bool) -> bool {
        core::mem::replace(&mut self.paused, IfStreaming::new(paused)).get() == Some(&!paused)
    }

    /// Whether it is in the middle of a message that the program takes in pieces.
    pub(super) fn is_streaming(&self) -> bool {
        self.lacking() > 0 && self.reliable.assembly().is_none() && !self.is_paused()
    }

    /// The last reliable command that has had its turn.
    pub(super) fn position(&self) -> Sequence {
        self.reliable.position()
    }

    /// The bytes that the reliable message under way still lacks.
    pub(super) fn lacking(&self) -> u32 {
        self.reliable.lacking()
    }

    /// The reliable and the unreliable message that are being put together.
    pub(super) fn unfinished(&self) -> (Option<Block>, Option<Block>) {
        (self.reliable.assembly(), self.unreliable.partial())
    }

    pub(super) fn accept_reliable(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        if self.is_paused() {
            return Err(DropCause::NoRoom.into());
        }
        self.reliable.accept(buffer, cx, sink, arrival)?;
        if self.position() == arrival.sequence {
            self.unreliable.restart();
            if buffer.has_parked() || self.unreliable.partial().is_some() {
                return self.catch_up(buffer, cx, sink, arrival.channel);
            }
        }
        Ok(())
    }

    /// See [`ReliableOrder::append_fragment`].
    pub(super) fn append_fragment(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        fragment: &ReliableFragment<'_>,
    ) -> bool {
        let is_appended = !self.is_paused()
            && self.unreliable.partial().is_none()
            && self.reliable.append_fragment(buffer, cx, fragment);
        if is_appended {
            self.unreliable.restart();
        }
        is_appended
    }

    /// Gives their turn to the records that were waiting for the channel to come this far, and drops
    /// a partial message that it has moved past.
    #[cold]
    fn catch_up(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        number: u8,
    ) -> Result<(), Rejection> {
        loop {
            self.unreliable
                .release_held(buffer, cx, number, self.position());
            if !self.reliable.catch_up(buffer, cx, sink, number)? {
                break;
            }
            self.unreliable.restart();
        }
        let follows = self
            .unreliable
            .partial()
            .map(|partial| cx.arena.pool[partial].node.key.number);
        if follows.is_some_and(|follows| self.position().is_after(follows)) {
            self.unreliable.drop_partial(buffer, cx);
        }
        Ok(())
    }

    pub(super) fn accept_unreliable(
        &mut self,
        buffer: &mut Buffer,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        let place = self.reliable.place_of(arrival.sequence);
        self.unreliable.accept(buffer, cx, sink, arrival, place)
    }

    /// Offers `take` the whole messages at the front of `bytes` for as long as they are in turn and it
    /// takes them. Returns how many it took, and what is left.
    pub(super) fn deliver_run<'a>(
        &mut self,
        (reliable, number): (bool, u8),
        mut bytes: &'a [u8],
        mut take: impl FnMut(&'a [u8]) -> bool,
    ) -> (u8, &'a [u8]) {
        let mut count = 0;
        if self.is_paused()
            || !self.reliable.is_between_messages()
            || self.unreliable.partial().is_some()
        {
            return (count, bytes);
        }
        while reliable
            && count < u8::MAX
            && let Some((payload, rest)) =
                run::split_reliable(bytes, number, self.position().plus(1))
            && take(payload)
        {
            self.reliable.skip(1);
            self.unreliable.restart();
            (count, bytes) = (count + 1, rest);
        }
        while !reliable
            && count < u8::MAX
            && let Some((next, payload, rest)) =
                run::split_unreliable(bytes, number, self.position())
            && let Some(ahead @ 1..) = next.0.checked_sub(self.unreliable.last().0)
            && take(payload)
        {
            self.unreliable.skip(ahead);
            (count, bytes) = (count + 1, rest);
        }
        (count, bytes)
    }

    /// Moves past `count` whole messages that have been queued behind the last.
    pub(super) fn skip(&mut self, reliable: bool, count: u16) {
        match reliable {
            true => self.reliable.skip(count),
            false => self.unreliable.skip(count),
        }
    }

    /// Returns whether it had a partial unreliable message to drop.
    pub(super) fn drop_partial(&mut self, buffer: &mut Buffer, cx: &mut Context<'_, '_>) -> bool {
        let had_one = self.unreliable.partial().is_some();
        self.unreliable.drop_partial(buffer, cx);
        had_one
    }

    pub(super) fn abandon(&mut self, buffer: &mut Buffer, cx: &mut Context<'_, '_>) {
        self.unreliable.drop_partial(buffer, cx);
        self.reliable.abandon(buffer, cx);
        bytemuck::write_zeroes(self);
    }
}
