//! Accepts a message into its channel's queue, or says why not.
//!
//! A message that fits a datagram is stored as it will travel, but for its numbers. While it is the
//! last that the program gave and is unsent, more of its kind are appended to it. The run is then
//! scheduled, logged, sent again and freed as one, so each further message costs little more than
//! its copy.

mod chain;
mod request;
mod streams;

use self::chain::Chain;
pub(crate) use self::request::Request;
use self::request::{reliable_header, unreliable_header};
use super::account::{Account, Asking, Funds, piece_blocks};
use super::channel::{Outbound, STOCK_FRAGMENTS, front_of};
use super::record::{Commands, Queued, QueuedFlags, Remainder};
use super::schedule::Schedule;
use super::shared::SharedPayload;
use super::stream::Stream;
use crate::context::Context;
use crate::error::SendError;
use crate::features::{FAST_PATHS, IfBatching, IfStreaming, PACING};
use crate::id::MessageId;
use crate::options::{Delivery, SendOptions};
use crate::params::{Extensions, Params};
use crate::stats::DropCause;
use crate::store::{Block, Cell, Cursor, Kind, Pool, Records};
use crate::wakeups::Due;
use crate::wire::Carrier;

/// A run leaves this much of its datagram for acks.
const ROOM_FOR_ACKS: u32 = 32;

/// The length to cut a message of `total` bytes to. A stock peer takes only so many fragments.
pub(super) fn fragment_len(params: &Params, reliable: bool, total: u32) -> u16 {
    let least = if params.has(Extensions::SIZES) {
        0
    } else {
        total.div_ceil(STOCK_FRAGMENTS)
    };
    params.fragment_len(reliable).max(least) as u16
}

/// The run that further messages may join.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct OpenRun {
    block: Block,
    /// The bytes that may still be added. Zero once it is closed.
    room: u16,
    channel: u8,
    delivery: u8,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct SendQueue {
    pub(super) account: Account,
    open: IfBatching<OpenRun>,
    next_id: u32,
    /// The fewest blocks that were refused, or zero, and on which channel.
    wanted: u32,
    wanted_on: u8,
    pub(super) schedule: Schedule,
    /// No channel from this one on has been touched.
    channels_used: u8,
    /// The peer has so little credit that one run could overrun it.
    avoids_runs: bool,
}

impl SendQueue {
    /// The payload and the messages that are unsent or unacked.
    pub(crate) fn depth(&self) -> (u64, u32) {
        (self.account.bytes(), self.account.messages())
    }

    pub(crate) fn blocks_used(&self) -> u32 {
        self.account.used()
    }

    pub(super) fn channels_used(&self) -> usize {
        self.channels_used.into()
    }

    pub(super) fn set_avoids_runs(&mut self, avoids_runs: bool) {
        self.avoids_runs = avoids_runs;
    }

    /// Whether there is an open run with room for a message of `len` bytes, but for its header.
    pub(crate) fn may_join_run(&self, len: usize) -> bool {
        self.open
            .get()
            .is_some_and(|open| usize::from(open.room) > len)
    }

    /// No more messages join the last.
    pub(crate) fn close_run(&mut self) {
        if let Some(open) = self.open.get_mut() {
            open.room = 0;
        }
    }

    /// Takes the record before `next` off the only channel that has any. Returns whether more is left.
    pub(super) fn take_only(
        &mut self,
        channel: &mut Outbound,
        records: &mut Records,
        next: Option<Block>,
    ) -> bool {
        self.close_run();
        channel.dequeue_until(records, next);
        let front = next.map(|next| front_of(&records[next]));
        self.schedule.advance_only(channel, front);
        front.is_some()
    }

    /// Adds a message without options to the open run, if it can join that. The run is then in every
    /// queue where it belongs already.
    pub(crate) fn join_run(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<MessageId> {
        let len = Carrier::whole_overhead(delivery.is_reliable()) + payload.len();
        let open = self.open.get_mut()?;
        if usize::from(open.room) < len
            || (open.channel, open.delivery) != (channel, delivery as u8)
        {
            return None;
        }
        let (block, pool) = (open.block, &cx.arena.pool);
        let end = pool[block].head::<Queued>().end;
        if len > pool.room_at(end) {
            let before = pool[block].tail::<Commands>().weight();
            let blocks = pool.blocks_for(before + len as u32) - pool.blocks_for(before);
            self.account.enlarge(cx, block, blocks).then_some(())?;
        }
        let (pool, payload_len) = (&mut cx.arena.pool, payload.len() as u32);
        let commands: &mut Commands = pool[block].tail_mut();
        commands.len += len as u16;
        commands.payload_len += payload_len as u16;
        commands.count += 1;
        open.room = if commands.count == u8::MAX {
            0
        } else {
            open.room - len as u16
        };
        self.account.note_queued(payload_len);
        cx.counters.message_sent();
        pool[block].head_mut::<Queued>().end = match delivery.is_reliable() {
            true => pool.append_with(
                end,
                reliable_header(channel, delivery, payload_len),
                payload,
            ),
            false => pool.append_with(
                end,
                unreliable_header(channel, delivery, payload_len),
                payload,
            ),
        };
        Some(self.new_id())
    }

    /// The common case: starts a run with a whole `Reliable` or `Unreliable` message without options, if
    /// no limit comes into it.
    // Inlined, as is its caller.
    #[inline(always)]
    pub(crate) fn start_run<const RELIABLE: bool>(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        channel: u8,
        payload: &[u8],
    ) -> Option<MessageId> {
        let delivery = if RELIABLE {
            Delivery::Reliable
        } else {
            Delivery::Unreliable
        };
        let (options, len) = (SendOptions::new(), payload.len());
        let request = Request::new(channels, cx, channel, delivery, len, options).ok()?;
        let (true, blocks) = self.plan(channels, cx, &request) else {
            return None;
        };
        if !self.account.has_ample_room(cx, blocks) {
            return None;
        }
        let (block, end) = cx
            .arena
            .pool
            .allocate_contiguous(request.header_len() + request.len)?;
        let chain = Chain {
            block,
            end,
            blocks,
            is_run: true,
            is_contiguous: true,
        };
        let id = self.enter(channels, cx, &request, chain, Funds::Ordinary);
        let room = cx.arena.pool.contiguous_mut(block, end);
        request.write_header(room).copy_from_slice(payload);
        Some(id)
    }

    /// Whether `request` is stored in wire form, and the blocks that it needs.
    fn plan(&self, channels: &[Outbound], cx: &Context<'_, '_>, request: &Request) -> (bool, u32) {
        // The message that finds the unreliable numbers used up goes reliably, with another header.
        let left = u32::from(channels[usize::from(request.channel)].unreliable_left());
        let may_change = request.delivery == Delivery::Unreliable
            && left <= self.account.messages() + u32::from(u8::MAX);
        match request.len <= cx.params.max_unfragmented(request.delivery.is_reliable())
            && !may_change
            && FAST_PATHS
        {
            true => (
                true,
                cx.arena.pool.blocks_for(request.header_len() + request.len),
            ),
            false => (
                false,
                cx.arena.pool.blocks_for(request.len) + request.prepaid(),
            ),
        }
    }

    pub(crate) fn check(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        request: &Request,
    ) -> Result<(), SendError> {
        let (_, blocks) = self.plan(channels, cx, request);
        self.admit(channels, cx, request.channel, blocks).map(drop)
    }

    /// `parts` add up to the message's length.
    pub(crate) fn send(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        request: &Request,
        parts: &[&[u8]],
    ) -> Result<MessageId, SendError> {
        let (is_run, blocks) = self.plan(channels, cx, request);
        if PACING && request.options.replaces.is_some() {
            self.withdraw_replaced(channels, cx, request, blocks);
        }
        let funds = match self.account.has_ample_room(cx, blocks) {
            true => Funds::Ordinary,
            false => self.admit(channels, cx, request.channel, blocks)?,
        };
        let chain = Chain::write(&mut cx.arena.pool, request, parts, is_run, blocks);
        Ok(self.enter(channels, cx, request, chain, funds))
    }

    /// Queues the message in `chain`, for which `funds` have room.
    // Inlined, so that the copy in `start_run` has no branch for options.
    #[inline(always)]
    fn enter(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        request: &Request,
        chain: Chain,
        funds: Funds,
    ) -> MessageId {
        let Request {
            channel,
            delivery,
            len,
            options,
        } = *request;
        let Chain {
            block,
            end,
            blocks,
            is_run,
            is_contiguous,
        } = chain;
        let mut head = self.describe(cx, request, end);
        head.flags.set(QueuedFlags::CONTIGUOUS, is_contiguous);
        self.account.pay(cx, &mut head, channel, len, blocks, funds);
        cx.arena.pool[block] = match is_run {
            true => Cell::new(
                Kind::RUN,
                request.key(cx),
                head,
                Commands::one(request.header_len(), len, delivery),
            ),
            false => Cell::new(
                Kind::MESSAGE,
                request.key(cx),
                head,
                request.remainder(Cursor::payload_of(block), Block::NONE, request.prepaid()),
            ),
        };
        if head.is(QueuedFlags::REPLACEABLE) {
            cx.arena.pool.remember(block);
        }
        self.push(channels, cx, channel, block, head.id);
        let may_be_joined = is_run
            && options == SendOptions::new()
            && funds == Funds::Ordinary
            && !(self.avoids_runs && delivery.is_reliable());
        if let Some(open) = self.open.get_mut().filter(|_| may_be_joined) {
            let most = cx
                .params
                .max_unfragmented(delivery.is_reliable())
                .saturating_sub(ROOM_FOR_ACKS);
            let room = most.min(Request::limit(cx, delivery)).saturating_sub(len) as u16;
            *open = OpenRun {
                block,
                room,
                channel,
                delivery: delivery as u8,
            };
        }
        cx.counters.message_sent();
        MessageId(head.id)
    }

    /// Queues a reference to the broadcast's `payload`, if the peer has room for one.
    pub(crate) fn share(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        request: &Request,
        payload: Block,
    ) -> bool {
        let (shared, channel): (SharedPayload, _) =
            (*cx.arena.pool[payload].head(), request.channel);
        let room =
            self.account
                .room_beside(cx, &shared, channels[usize::from(channel)].has_backlog());
        // Every peer pays for its own slices. One is enough to make progress.
        let prepaid = request.prepaid().min(8).min(room.saturating_sub(1)).max(1);
        if prepaid >= room || request.delivery == Delivery::Unsequenced {
            return false;
        }
        SharedPayload::retain(&mut cx.arena.pool, payload);
        let block = cx.arena.pool.allocate();
        let mut head = self.describe(cx, request, Cursor::payload_of(block));
        self.account.pay(
            cx,
            &mut head,
            channel,
            request.len,
            1 + prepaid,
            Funds::Ordinary,
        );
        self.account.pin(cx, &mut head, channel, &shared);
        let remainder = request.remainder(Cursor::payload_of(payload), payload, prepaid);
        cx.arena.pool[block] = Cell::new(Kind::MESSAGE, request.key(cx), head, remainder);
        self.push(channels, cx, channel, block, head.id);
        cx.counters.message_sent();
        true
    }

    fn new_id(&mut self) -> MessageId {
        self.next_id = self.next_id.wrapping_add(1);
        MessageId(self.next_id)
    }

    fn describe(&mut self, cx: &Context<'_, '_>, request: &Request, end: Cursor) -> Queued {
        let (options, is_reliable) = (request.options, request.delivery.is_reliable());
        let mut flags = QueuedFlags::empty();
        flags.set(QueuedFlags::RECEIPT, options.receipt && is_reliable);
        flags.set(
            QueuedFlags::REPLACEABLE,
            PACING && options.replaces.is_some(),
        );
        let lifetime = options
            .lifetime_micros
            .or(cx.settings.unreliable_lifetime.filter(|_| !is_reliable));
        Queued::new(
            self.new_id().0,
            request.delivery,
            flags,
            end,
            lifetime.filter(|_| PACING),
        )
    }

    // Saves 45 instructions a run.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn push(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        channel: u8,
        block: Block,
        id: u32,
    ) {
        self.close_run();
        channels[usize::from(channel)].enqueue(&mut cx.arena.pool, block);
        self.schedule.wake(channels, channel, id);
        self.channels_used = self.channels_used.max(channel + 1);
        cx.wakeups.raise(Due::DATA);
    }

    fn find_funds(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        channel: u8,
        blocks: u32,
    ) -> Option<Funds> {
        let state = match &channels[usize::from(channel)] {
            channel if channel.has_backlog() => Asking::Backlogged,
            channel if channel.has_dry_stream() => Asking::DryStream,
            _ => Asking::Idle,
        };
        self.account.funds(cx, channel, blocks, state)
    }

    /// Finds room, or remembers what is wanted so that `Writable` can follow.
    fn admit(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        channel: u8,
        blocks: u32,
    ) -> Result<Funds, SendError> {
        self.find_funds(channels, cx, channel, blocks)
            .ok_or_else(|| {
                if !self.is_waiting_for_room() || blocks < self.wanted {
                    (self.wanted, self.wanted_on) = (blocks, channel);
                }
                SendError::Full
            })
    }

    pub(crate) fn is_waiting_for_room(&self) -> bool {
        self.wanted != 0
    }

    /// Whether what was refused would fit now. It says so once.
    pub(crate) fn found_room(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
    ) -> bool {
        match self.find_funds(channels, cx, self.wanted_on, self.wanted) {
            Some(Funds::Ordinary) => self.account.forgo_reservation(cx),
            Some(Funds::Reservation) => {}
            None if self.can_resume_stream(channels, cx) => {}
            None => return false,
        }
        self.wanted = 0;
        true
    }

    /// A dry stream's piece can fit where a smaller message does not.
    fn can_resume_stream(&mut self, channels: &mut [Outbound], cx: &mut Context<'_, '_>) -> bool {
        let is_waiting = |channel: &Outbound| {
            channel.has_dry_stream() && channel.stream.get().is_some_and(|stream| stream.is_refused)
        };
        let Some(number) = (self.account.dry_streams() > 0)
            .then(|| channels.iter().position(is_waiting))
            .flatten()
        else {
            return false;
        };
        let fits = self
            .find_funds(channels, cx, number as u8, piece_blocks(cx))
            .is_some();
        if let Some(stream) = channels[number].stream.get_mut() {
            stream.is_refused = !fits;
        }
        fits
    }

    /// The old message goes only if the new one is sure to be queued.
    #[cold]
    fn withdraw_replaced(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        request: &Request,
        blocks: u32,
    ) {
        let Some(old) = cx.arena.pool.find(request.key(cx)) else {
            return;
        };
        if self.account.fits_in_place_of(cx, old, blocks)
            || self
                .find_funds(channels, cx, request.channel, blocks)
                .is_some()
        {
            self.withdraw(
                &mut channels[usize::from(request.channel)],
                cx,
                old,
                DropCause::Replaced,
            );
        }
    }

    /// Drops a queued run or message that has no slices.
    #[cold]
    pub(super) fn withdraw(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        block: Block,
        cause: DropCause,
    ) {
        commit(&mut cx.arena.pool, block);
        channel.dequeue(&mut cx.arena.pool, block);
        self.discard(cx, block, cause);
    }

    fn discard(&mut self, cx: &mut Context<'_, '_>, block: Block, cause: DropCause) {
        let record = &cx.arena.pool[block];
        let (count, len) = unsent(record);
        cx.losses.dropped_many(cause, count);
        self.account
            .note_gone(cx.clock, record.node.key.channel, len);
        self.account.release(cx.arena, block);
    }

    /// Drops all that `channel` has queued.
    pub(super) fn abandon_channel(
        &mut self,
        channel: &mut Outbound,
        stream: &mut IfStreaming<Stream>,
        cx: &mut Context<'_, '_>,
    ) {
        while let Some(block) = channel.first_queued() {
            self.withdraw(channel, cx, block, DropCause::Closed);
        }
        if channel.has_open_stream() {
            let stream = core::mem::replace(stream, bytemuck::zeroed());
            if let Some(block) = stream.get().and_then(Stream::filling) {
                self.discard(cx, block, DropCause::Closed);
            }
        }
        bytemuck::write_zeroes(channel);
    }

    /// Every channel has been abandoned.
    pub(super) fn abandon(&mut self, cx: &mut Context<'_, '_>) {
        self.account.set_dry_streams(0);
        self.account.forgo_reservation(cx);
        *self = Self {
            account: self.account,
            ..bytemuck::zeroed()
        };
    }

    pub(crate) fn set_priority(
        &mut self,
        channels: &mut [Outbound],
        channel: u8,
        priority: u8,
    ) -> Result<(), SendError> {
        channels
            .get(usize::from(channel))
            .ok_or(SendError::NoSuchChannel {
                channels: channels.len() as u8,
            })?;
        self.channels_used = self.channels_used.max(channel + 1);
        self.schedule.set_priority(channels, channel, priority);
        Ok(())
    }

    /// Serves this peer, which is first in line for a reservation. Returns whether it has left the line.
    pub(crate) fn grant(&mut self, cx: &mut Context<'_, '_>) -> bool {
        self.account.grant(cx)
    }

    /// Returns whether this peer holds memory that others wait for, and has stopped moving.
    pub(crate) fn check_reservation(&mut self, cx: &mut Context<'_, '_>) -> bool {
        self.account.on_timer(cx)
    }
}

/// Once a message has begun to leave, it can neither expire nor be replaced.
pub(super) fn commit(pool: &mut Pool<'_>, block: Block) {
    let head: &mut Queued = pool[block].head_mut();
    let is_replaceable = PACING && head.is(QueuedFlags::REPLACEABLE);
    head.flags -= QueuedFlags::REPLACEABLE | QueuedFlags::EXPIRES;
    if is_replaceable {
        pool.forget(block);
    }
}

/// The messages of a queued record, and their bytes that have not been sent.
pub(super) fn unsent(record: &Cell) -> (u32, u32) {
    match record.node.kind.is_run() {
        true => (
            record.tail::<Commands>().count.into(),
            record.tail::<Commands>().payload_len.into(),
        ),
        false => (
            1,
            record.tail::<Remainder>().end - record.tail::<Remainder>().offset,
        ),
    }
}
