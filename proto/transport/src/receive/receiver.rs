//! Takes data commands in, gives messages out, and tells the sender what came and what room is left.

mod turns;

use super::acks::Acks;
use super::buffer::Buffer;
use super::channel::Inbound;
use super::groups::Groups;
use super::hold::Hold;
use super::ready::{Offered, Sink};
use super::record::{Arrival, Extent, Fragments, Portion, Rejection};
use super::wrap_guard::{Marks, WrapGuard};
use crate::audit::{Audit, ensure};
use crate::clock::Clock;
use crate::context::Context;
use crate::error::{InboxTooSmall, InvariantError};
use crate::event::{DisconnectReason, Event, Waiting};
use crate::features::{BATCHING, IfBatching, IfHolding, SCALE, STREAMING};
use crate::id::PeerId;
use crate::memory::Arena;
use crate::options::Delivery;
use crate::params::Extensions;
use crate::settings::Settings;
use crate::stats::DropCause;
use crate::store::Pool;
use crate::wakeups::Due;
use crate::wire::extension::Credit;
use crate::wire::run::Followers;
use crate::wire::{MIN_WINDOW, ReliableFragment, Writer};

/// A reservation takes only what comes in turn, so a loss wastes all that was sent on its credit.
const MOST_RESERVED_CREDIT: u32 = 32 << 10;
const NO_ROOM: Result<(), Rejection> = Err(Rejection::Dropped(DropCause::NoRoom));

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Receiver {
    buffer: Buffer,
    acks: Acks,
    /// No channel from this one on has been touched.
    channels_used: u8,
    /// The last reliable command found no room, or its sender is being held.
    refusing: bool,
    /// A channel may have a partial unreliable message.
    has_partials: bool,
    /// A chip takes too few commands at a time to need it.
    guard: IfBatching<WrapGuard>,
}

impl Receiver {
    pub(crate) fn open(&mut self, settings: &Settings) {
        self.acks.open(settings.initial_credit());
    }

    /// Whether the reliable commands of a datagram with `sent_time` may be from an earlier turn of
    /// their numbers.
    pub(crate) fn is_too_late(
        &mut self,
        marks: &IfBatching<Marks>,
        clock: &Clock,
        sent_time: u16,
    ) -> bool {
        self.guard
            .get_mut()
            .zip(marks.get())
            .is_some_and(|(guard, marks)| guard.refuses(marks, clock, sent_time))
    }

    /// The common case: hands `sink` the run of whole messages at the front of `bytes`, as far as it is in
    /// turn and nothing waits. Returns how many of them want acks, and what is left.
    ///
    /// Reliable ones need a `sent_time`.
    // Saves 100 instructions a datagram.
    #[inline(always)]
    pub(crate) fn deliver_run<'a>(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        (reliable, number): (bool, u8),
        bytes: &'a [u8],
        sent_time: Option<u16>,
    ) -> Option<(u8, &'a [u8])> {
        let channel = channels.get_mut(usize::from(number))?;
        if !self.buffer.ready.can_offer(sink) || self.refusing || self.buffer.has_parked() {
            return None;
        }
        let (delivery, longest, sent_time) = match reliable {
            true => (
                Delivery::Reliable,
                cx.settings.config.max_message,
                sent_time?,
            ),
            false => (
                Delivery::Unreliable,
                cx.settings.budget.max_unreliable as usize,
                0,
            ),
        };
        let (take, mut is_wanted) = (sink.take.as_deref_mut()?, true);
        let mut offered = Offered {
            peer: sink.peer,
            channel: number,
            delivery,
            payload: &[],
            arrived: cx.clock.given(),
        };
        let (count, rest) = channel.deliver_run((reliable, number), bytes, |payload| {
            if payload.len() > longest {
                return false;
            }
            offered.payload = payload;
            is_wanted = take(&offered);
            is_wanted
        });
        // A message is offered only once.
        sink.take.take_if(|_| !is_wanted);
        if count == 0 {
            return None;
        }
        self.channels_used = self.channels_used.max(number + 1);
        cx.counters.messages_received(count);
        if !reliable {
            return Some((0, rest));
        }
        self.acks.owe_latest(cx, channel, number, count, sent_time);
        Some((count, rest))
    }

    /// The common case for a long message: takes the command at the front of `bytes` if it is a reliable
    /// fragment in turn, neither the first nor the last, and nothing waits. Returns what is left.
    pub(crate) fn append_fragment<'a>(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        bytes: &'a [u8],
        sent_time: u16,
    ) -> Option<&'a [u8]> {
        let (fragment, rest) = ReliableFragment::split(bytes)?;
        let channel = channels.get_mut(usize::from(fragment.channel))?;
        if self.refusing
            || self.buffer.has_parked()
            || !channel.append_fragment(&mut self.buffer, &mut cx.reborrow(), &fragment)
        {
            return None;
        }
        self.acks
            .owe_latest(cx, channel, fragment.channel, 1, sent_time);
        Some(rest)
    }

    /// Delivers, stores or drops a reliable command of a valid channel, and owes the ack that it has
    /// earned.
    pub(crate) fn accept_reliable(
        &mut self,
        channels: &mut [Inbound],
        hold: &mut IfHolding<Hold>,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
        sent_time: u16,
    ) -> Result<bool, DisconnectReason> {
        let (number, mut acked) = (arrival.channel, arrival.sequence);
        self.channels_used = self.channels_used.max(number + 1);
        let outcome = loop {
            if self.refusing && hold.get().is_some_and(|hold| hold.refuses(arrival)) {
                break NO_ROOM;
            }
            let channel = &mut channels[usize::from(number)];
            let outcome = channel.accept_reliable(&mut self.buffer, cx, sink, arrival);
            if outcome != NO_ROOM || !self.drop_partials(channels, cx) {
                break outcome;
            }
        };
        let is_taken = outcome.is_ok();
        let has_asked = self.buffer.account.reservation().asker().is_some();
        if !is_taken || self.refusing || has_asked || arrival.portion == Portion::Part {
            let channel = &channels[usize::from(number)];
            // An ack would let the sender discard its only copy. One of an old command tells a stock
            // sender that we are alive, and makes it wait twice as long.
            if !self.review(channel, cx, arrival, outcome)? {
                acked = channel.position();
            }
            if let Some((hold, withheld)) = hold.get_mut().zip(self.acks.withheld.get_mut()) {
                if is_taken && hold.withholds(arrival) {
                    withheld.push(cx, arrival, sent_time);
                }
                acked = withheld.answer(cx, number, acked, channel.position());
                self.follow_line(hold, cx, arrival);
            }
        }
        self.acks.owe(
            cx,
            &mut channels[usize::from(number)],
            number,
            acked,
            sent_time,
        );
        Ok(is_taken)
    }

    /// Follows up a reliable command that was not simply taken. Returns whether it is to be acked.
    #[cold]
    fn review(
        &mut self,
        channel: &Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        outcome: Result<(), Rejection>,
    ) -> Result<bool, DisconnectReason> {
        self.refusing = outcome == NO_ROOM;
        match outcome {
            Ok(()) if channel.lacking() == 0 && !arrival.sequence.is_after(channel.position()) => {
                self.buffer.account.forgo_reservation(cx, arrival.channel)
            }
            Ok(()) => {}
            Err(Rejection::Dropped(cause)) => cx.losses.dropped(cause),
            Err(Rejection::Fatal(reason)) => return Err(reason),
        }
        Ok(outcome.map_or_else(
            |rejection| rejection == DropCause::Duplicate.into(),
            |()| arrival.portion != Portion::Part,
        ))
    }

    /// As [`accept_reliable`](Self::accept_reliable), for a command that wants no ack.
    pub(crate) fn accept_unreliable(
        &mut self,
        channels: &mut [Inbound],
        groups: &mut Groups,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> bool {
        self.channels_used = self.channels_used.max(arrival.channel + 1);
        if channels[usize::from(arrival.channel)].is_paused() {
            cx.losses.dropped(DropCause::NoRoom);
            return false;
        }
        self.has_partials |= arrival.fragment.is_some();
        loop {
            let outcome = match arrival.delivery {
                Delivery::Unsequenced => self.accept_unsequenced(groups, cx, sink, arrival),
                _ => channels[usize::from(arrival.channel)].accept_unreliable(
                    &mut self.buffer,
                    cx,
                    sink,
                    arrival,
                ),
            };
            let Err(cause) = outcome else { return true };
            // A fragment has just lost its own message, and a group number is spent.
            let can_retry = arrival.delivery == Delivery::Unreliable && arrival.fragment.is_none();
            if !(cause == DropCause::NoRoom && self.drop_partials(channels, cx) && can_retry) {
                cx.losses.dropped(cause);
                return false;
            }
        }
    }

    fn accept_unsequenced(
        &mut self,
        groups: &mut Groups,
        cx: &mut Context<'_, '_>,
        sink: &mut Sink<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        groups.admit(arrival.unreliable)?;
        if arrival.len() > cx.settings.budget.max_unreliable {
            return Err(DropCause::TooLarge);
        }
        if !self.buffer.offer(cx, sink, arrival) {
            let block = self.buffer.store(cx, arrival)?;
            self.buffer.ready.push(&mut cx.arena.pool, block);
        }
        Ok(())
    }

    /// Partial unreliable messages give way to anything else. Returns whether there were any.
    #[cold]
    fn drop_partials(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) -> bool {
        let used = if core::mem::take(&mut self.has_partials) {
            self.channels_used
        } else {
            0
        };
        let channels = channels.iter_mut().take(used.into());
        channels.fold(false, |any, channel| {
            channel.drop_partial(&mut self.buffer, cx) | any
        })
    }

    /// `arrival` has just been taken. If it was queued, queues with it the whole messages at the front
    /// of `rest` that continue its run, and returns them.
    pub(crate) fn accept_followers<'a>(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        rest: &'a [u8],
        sent_time: u16,
    ) -> Option<Followers<'a>> {
        let is_possible = BATCHING && self.has_ready() && !rest.is_empty();
        is_possible.then(|| self.extend_run(channel, cx, arrival, rest, sent_time))?
    }

    fn extend_run<'a>(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        rest: &'a [u8],
        sent_time: u16,
    ) -> Option<Followers<'a>> {
        // Nothing that waits can come between them.
        let is_plain = arrival.fragment.is_none()
            && arrival.sequence == channel.position()
            && channel.unfinished() == (None, None)
            && !self.buffer.has_parked();
        let followers = match arrival.delivery {
            Delivery::Reliable if is_plain => {
                Followers::reliable(arrival.channel, arrival.sequence, rest)
            }
            Delivery::Unreliable if is_plain => {
                Followers::unreliable(arrival.channel, arrival.sequence, arrival.unreliable, rest)
            }
            _ => None,
        }?;
        let block = self.buffer.record_of(cx, arrival)?;
        if !self.buffer.extend(cx, block, &followers) {
            return None;
        }
        channel.skip(arrival.delivery.is_reliable(), followers.count.into());
        if arrival.delivery.is_reliable() {
            self.acks
                .owe_run(cx, channel, arrival.channel, followers.count, sent_time);
        }
        Some(followers)
    }

    pub(crate) fn owe_control_ack(
        &mut self,
        cx: &mut Context<'_, '_>,
        sequence: crate::wire::Sequence,
        sent_time: u16,
        may_wait: bool,
    ) {
        self.acks.owe_control(cx, sequence, sent_time, may_wait);
    }

    /// A datagram's `commands` that want acks, `len` bytes in all, have been dealt with.
    // Saves 50 instructions a datagram.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn finish_datagram(
        &mut self,
        marks: &mut IfBatching<Marks>,
        cx: &mut Context<'_, '_>,
        sent_time: u16,
        commands: u16,
        len: u16,
    ) {
        self.acks.on_datagram(cx, sent_time, len);
        if let Some((guard, marks)) = self.guard.get_mut().zip(marks.get_mut()) {
            guard.advance(marks, cx.clock, sent_time, commands);
        }
    }

    pub(crate) fn owes_acks(&self) -> bool {
        !self.acks.is_empty()
    }

    /// Data has had its turn, or been put off. Acks that did not ride with it wait for their timer.
    pub(crate) fn time_acks(&self, cx: &mut Context<'_, '_>) {
        self.acks.keep_timed(cx);
    }

    pub(crate) fn on_data_sent(&mut self, clock: &Clock) {
        self.acks.on_data_sent(clock);
    }

    pub(crate) fn write_acks(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
    ) {
        match cx.params.has(Extensions::CREDIT) {
            true => self
                .acks
                .write_ranged(channels, cx, self.credit(channels, cx), writer),
            false => self.acks.write_stock(channels, cx, writer),
        }
    }

    /// The room that the peer can count on.
    fn credit(&self, channels: &[Inbound], cx: &Context<'_, '_>) -> Credit {
        let account = &self.buffer.account;
        let reserved = account.reservation().channel().map_or(0, |number| {
            // A message that has yet to begin lacks all of its reservation.
            let lacking = channels
                .get(usize::from(number))
                .map(Inbound::lacking)
                .filter(|&lacking| lacking > 0);
            let blocks = cx
                .arena
                .pool
                .blocks_for(lacking.unwrap_or(u32::MAX).min(MOST_RESERVED_CREDIT));
            blocks.min(account.reservation().blocks())
        });
        let units = (account.stuck_room(cx) + reserved)
            .max(self.stream_credit(channels, cx))
            .min(Credit::MAX_UNITS.into()) as u16;
        Credit {
            units,
            one_more: reserved > 0 || self.takes_one_more(cx),
        }
    }

    /// Pieces that the program takes as they come need no room together. So a stream into a small pool
    /// has the window that a stock sender would use, at the same risk of having to repeat some. On the
    /// smallest hosts, whose room would allow one command a round trip, all messages have.
    fn stream_credit(&self, channels: &[Inbound], cx: &Context<'_, '_>) -> u32 {
        let mut channels = channels.iter().take(self.channels_used.into());
        let is_wanted = match SCALE {
            true => {
                STREAMING
                    && cx.settings.config.max_stream > 0
                    && channels.any(Inbound::is_streaming)
            }
            false => !channels.any(Inbound::is_paused),
        };
        let keeps_up =
            is_wanted && !self.is_paused() && self.ready_bytes() <= cx.params.agreed_room();
        match keeps_up {
            true => (MIN_WINDOW / cx.params.agreed_room() + 1) * (largest_command(cx) + 1),
            false => 0,
        }
    }

    fn takes_one_more(&self, cx: &Context<'_, '_>) -> bool {
        !self.has_ready() || self.buffer.account.room(cx) >= largest_command(cx)
    }

    pub(crate) fn has_ready(&self) -> bool {
        !self.buffer.ready.is_empty()
    }

    /// The payload that the program has not taken.
    pub(crate) fn ready_bytes(&self) -> u32 {
        self.buffer.ready.bytes()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.buffer.ready.is_paused()
    }

    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.buffer.ready.set_paused(paused);
    }

    pub(crate) fn set_channel_paused(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        number: u8,
        paused: bool,
    ) {
        self.channels_used = self.channels_used.max(number + 1);
        if channels[usize::from(number)].set_paused(paused) {
            self.buffer
                .ready
                .set_held(&mut cx.arena.pool, number, paused);
            // The sender hears of it by its credit.
            if cx.params.has(Extensions::CREDIT) {
                cx.wakeups.raise(Due::ACK);
            }
        }
    }

    /// Whether the last reliable command found no room, or its sender is being held.
    pub(crate) fn is_refusing(&self) -> bool {
        self.refusing
    }

    pub(crate) fn blocks_used(&self) -> u32 {
        self.buffer.account.used()
    }

    pub(crate) fn peek(&self, pool: &Pool<'_>, peer: PeerId) -> Option<Waiting> {
        self.buffer.ready.peek(pool, peer)
    }

    /// Copies the next message or piece into `inbox`.
    pub(crate) fn take<'b, A>(
        &mut self,
        cx: &mut Context<'_, '_>,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        let Some((event, spent)) = self.buffer.ready.take(cx, peer, inbox)? else {
            return Ok(None);
        };
        if let Some(block) = spent {
            self.buffer.account.release(cx.arena, block);
            if self.acks.has_denied(largest_command(cx))
                && cx.params.has(Extensions::CREDIT)
                && self.takes_one_more(cx)
            {
                cx.wakeups.raise(Due::ACK);
            }
        }
        Ok(Some(event))
    }

    /// Drops all that is ready if the next message is again too long for the inbox.
    pub(crate) fn shed_unreadable(
        &mut self,
        cx: &mut Context<'_, '_>,
        peer: PeerId,
        inbox_len: usize,
    ) {
        let next = self.peek(&cx.arena.pool, peer);
        if self.buffer.ready.was_too_long() && next.is_some_and(|next| next.len > inbox_len) {
            while let Some(block) = self.buffer.ready.discard(&mut cx.arena.pool) {
                self.buffer.account.release(cx.arena, block);
                cx.losses.dropped(DropCause::TooLarge);
            }
        }
    }

    /// Drops what will now never be whole or in turn, and the acks. What is ready stays.
    pub(crate) fn abandon(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) {
        self.acks.clear(channels, cx);
        // Reading what is left must raise no more acks.
        self.open(cx.settings);
        for (number, channel) in (0..self.channels_used).zip(channels) {
            if channel.is_paused() {
                self.buffer
                    .ready
                    .set_held(&mut cx.arena.pool, number, false);
            }
            channel.abandon(&mut self.buffer, cx);
        }
        self.buffer.abandon(cx);
        self.set_paused(false);
    }

    pub(crate) fn audit(
        &self,
        channels: &[Inbound],
        arena: &Arena<'_>,
        settings: &Settings,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let pool = &arena.pool;
        let unfinished = || {
            channels[..usize::from(self.channels_used)]
                .iter()
                .map(Inbound::unfinished)
        };
        let parked = self
            .buffer
            .parked(pool)
            .flat_map(|block| pool[block].tail::<Extent>().held.iter(pool).chain([block]));
        let stuck = parked.chain(unfinished().filter_map(|(assembly, _)| assembly));
        let partials = unfinished().filter_map(|(_, partial)| partial);
        let partials = partials.flat_map(|block| {
            pool[block]
                .tail::<Fragments>()
                .ahead
                .iter(pool)
                .chain([block])
        });
        let others = self.buffer.ready.records(pool).chain(partials);
        let records = stuck
            .map(|block| (block, true))
            .chain(others.map(|block| (block, false)));
        self.buffer.account.audit(records, arena, settings, audit)?;
        ensure(
            self.buffer
                .parked(pool)
                .all(|block| pool.find(pool[block].node.key) == Some(block)),
            "every early record can be found",
        )
    }
}

fn largest_command(cx: &Context<'_, '_>) -> u32 {
    cx.arena.pool.blocks_for(cx.params.agreed_room())
}
