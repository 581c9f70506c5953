//! Turns queued messages into commands, and frees them as acks come.

use super::acks::{AckBatch, Tally};
use super::channel::Outbound;
use super::fill::{self, Fill, Outcome};
use super::flight::Flight;
use super::flow_control::FlowControl;
use super::queue::{SendQueue, unsent};
use super::record::{Commands, Queued, QueuedFlags, SentFlags, Source};
use super::redundancy::Redundancy;
use super::stream::{Streams, fillings};
use crate::audit::{Audit, ensure};
use crate::clock::{Clock, Deadline, MILLISECOND, Stamp};
use crate::context::Context;
use crate::error::InvariantError;
use crate::features::{FAST_PATHS, IfPacing, IfScale};
use crate::id::MessageId;
use crate::memory::Arena;
use crate::params::{Extensions, Params};
use crate::path::{Allowance, Path};
use crate::stats::DropCause;
use crate::store::{Block, Key, Kind, List, Pool, Space};
use crate::wakeups::{Due, Timer};
use crate::wire::extension::{AckSummary, Credit};
use crate::wire::{Sequence, Writer};

/// A peer with less credit than this could be overrun by one run of messages.
const CREDIT_FOR_RUNS: u16 = 512;

/// If the next datagram of a burst is asked for this much later, the link itself keeps data waiting.
const SLOW_LINK: u32 = 4 * MILLISECOND;

/// What went into a datagram.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filled {
    pub(crate) reliable: bool,
    pub(crate) unreliable: bool,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Sender {
    pub(crate) queue: SendQueue,
    flight: Flight,
    flow: FlowControl,
    /// Acked messages whose `Delivered` event has not been taken.
    receipts: List,
    tally: Tally,
    /// The last number of an unsequenced message.
    group: Sequence,
    /// Data had to wait when it was last tried.
    backlogged: bool,
    /// A command is longer than the path seems to carry, and cannot be split.
    has_oversize: bool,
    /// Whether the last datagram left more to send, and when that was.
    overflowed: IfScale<(bool, Stamp)>,
}

impl Sender {
    pub(crate) fn set_credit(&mut self, cx: &Context<'_, '_>, credit: Credit) {
        self.flow.set_credit(credit);
        self.queue
            .set_avoids_runs(cx.params.has(Extensions::CREDIT) && credit.units < CREDIT_FOR_RUNS);
    }

    pub(crate) fn has_unacked(&self) -> bool {
        self.flight.unacked_bytes() > 0
    }

    /// Whether a command has been sent several times in vain.
    pub(crate) fn is_stalled(&self) -> bool {
        self.flight.is_stalled()
    }

    /// Whether it is stalled on a command that no lower MTU can help.
    pub(crate) fn is_stuck_on_oversize(&self) -> bool {
        self.is_stalled() && self.has_oversize
    }

    /// Whether a sender that gets nothing more has delivered all that it can. A stream that will now
    /// never be finished may hold the room that the rest is waiting for.
    pub(crate) fn is_done(&self, channels: &[Outbound]) -> bool {
        self.queue.schedule.is_empty() && !self.has_unacked()
            || self.is_stalled() && channels.iter().any(Outbound::has_open_stream)
    }

    /// The order that the datagram being written has, if it wants an ack.
    pub(crate) fn next_order(&self) -> u32 {
        self.flight.next_order()
    }

    pub(crate) fn count_datagram(&mut self) {
        self.flight.count_datagram();
    }

    /// Something has happened that may let data go.
    pub(crate) fn mark_sendable(&self, cx: &mut Context<'_, '_>) {
        if !self.queue.schedule.is_empty() || self.flight.first_lost().is_some() {
            cx.wakeups.raise(Due::DATA);
        }
    }

    pub(crate) fn on_mtu_changed(&mut self, cx: &mut Context<'_, '_>, path: &mut Path) {
        self.queue.close_run();
        self.has_oversize = false;
        self.flight.split = bytemuck::zeroed();
        self.flight.retry_soon();
        self.on_loss_timer(cx, path);
    }

    /// Writes redundant copies, lost commands and new ones, as far as they may go now.
    pub(crate) fn fill(
        &mut self,
        channels: &mut [Outbound],
        redundancy: &mut IfPacing<Redundancy>,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        writer: &mut Writer<'_>,
    ) -> Filled {
        self.queue.close_run();
        if self.is_link_slow(cx.clock) {
            self.note_waiting(channels, cx);
        }
        let start = writer.position();
        let allowance = path.allowance(cx.clock, self.flight.next_order());
        let mut copies = 0;
        if let Some(redundancy) = redundancy.get_mut() {
            copies = path.copies(cx.clock, cx.params.has(Extensions::CREDIT));
            if copies > 0
                && !self.backlogged
                && allowance.window > 0
                && cx.settings.config.redundancy > 0
            {
                redundancy.repeat(&self.flight, cx, copies, writer);
            } else {
                copies = 0;
            }
        }
        let mut fill = self.begin_fill(cx, path, writer, allowance);
        fill.run(channels);
        let outcome = fill.outcome;
        let filled = self.finish_fill(cx, path, outcome, allowance, writer.position() - start);
        if let Some(redundancy) = redundancy.get().filter(|_| filled.reliable && copies > 0) {
            redundancy.rearm(&self.flight, cx, copies);
        }
        filled
    }

    /// The common case of [`fill`](Self::fill): nothing is lost or to be repeated, and one run is all
    /// that the datagram could hold. Otherwise it changes nothing.
    pub(crate) fn fill_with_run(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        writer: &mut Writer<'_>,
    ) -> Option<Filled> {
        let number = self.queue.schedule.only(channels)?;
        let block = channels[usize::from(number)].lone_run(&cx.arena.pool, writer.room())?;
        if self.flight.first_lost().is_some()
            || self.is_link_slow(cx.clock)
            || path.copies(cx.clock, cx.params.has(Extensions::CREDIT)) > 0
        {
            return None;
        }
        self.queue.close_run();
        let start = writer.position();
        let allowance = path.allowance(cx.clock, self.flight.next_order());
        let mut fill = self.begin_fill(cx, path, writer, allowance);
        fill.run_once(channels, number, block);
        let outcome = fill.outcome;
        Some(self.finish_fill(cx, path, outcome, allowance, writer.position() - start))
    }

    fn is_link_slow(&self, clock: &Clock) -> bool {
        self.overflowed
            .get()
            .is_some_and(|&(has_overflowed, time)| has_overflowed && clock.age(time) >= SLOW_LINK)
    }

    fn begin_fill<'a, 'c, 'm, 'w>(
        &'a mut self,
        cx: &'a mut Context<'c, 'm>,
        path: &'a mut Path,
        writer: &'a mut Writer<'w>,
        allowance: Allowance,
    ) -> Fill<'a, 'c, 'm, 'w> {
        Fill {
            cx,
            writer,
            path,
            queue: &mut self.queue,
            flight: &mut self.flight,
            flow: &mut self.flow,
            group: &mut self.group,
            allowance,
            outcome: Outcome::default(),
        }
    }

    /// Tells the path of the `len` bytes that were written, and sets the timers.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn finish_fill(
        &mut self,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        outcome: Outcome,
        allowance: Allowance,
        len: usize,
    ) -> Filled {
        self.overflowed = IfScale::new((outcome.is_full, cx.clock.stamp()));
        if !outcome.is_full {
            cx.wakeups.clear(Due::DATA);
        }
        if outcome.is_waiting || self.backlogged {
            cx.wakeups.set(
                Timer::Pace,
                if outcome.is_waiting {
                    allowance.more_at
                } else {
                    Deadline::NEVER
                },
            );
            self.backlogged = outcome.is_waiting || outcome.is_full;
        }
        let reliable_bytes = len as u32 - outcome.unreliable_bytes;
        if len > 0 {
            path.on_sent(cx.clock, reliable_bytes, outcome.unreliable_bytes);
        }
        if reliable_bytes > 0 {
            self.flight.keep_timed(cx, path.rtt());
        }
        Filled {
            reliable: reliable_bytes > 0,
            unreliable: outcome.unreliable_bytes > 0,
        }
    }

    /// Sends the command that raised [`Due::OVERSIZE`] again, in a datagram of the agreed MTU.
    #[cold]
    pub(crate) fn write_oversize(
        &mut self,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        writer: &mut Writer<'_>,
    ) {
        let Some(block) = self.flight.first_lost() else {
            return;
        };
        self.has_oversize = true;
        let is_whole =
            fill::resend(cx, &mut self.flight, block, cx.params.agreed_room(), writer).is_ok();
        debug_assert!(is_whole, "a record fits the agreed MTU");
        path.on_sent(cx.clock, writer.position() as u32, 0);
        self.flight.keep_timed(cx, path.rtt());
    }

    /// The host's own bandwidth limit leaves nothing for this peer now.
    pub(crate) fn defer(&mut self, channels: &mut [Outbound], cx: &mut Context<'_, '_>) {
        self.queue.close_run();
        self.note_waiting(channels, cx);
        cx.wakeups.clear(Due::DATA);
    }

    /// Every channel has missed a chance to send, so they take turns from now on.
    #[cold]
    fn note_waiting(&mut self, channels: &mut [Outbound], cx: &mut Context<'_, '_>) {
        let mut previous = None;
        while let Some(number) = self.queue.schedule.after(channels, previous) {
            channels[usize::from(number)].note_waiting(&mut cx.arena.pool, cx.clock);
            previous = Some(number);
        }
    }

    /// Returns whether nothing at all was acked in time.
    pub(crate) fn on_loss_timer(&mut self, cx: &mut Context<'_, '_>, path: &mut Path) -> bool {
        let losses = self
            .flight
            .detect_losses(cx, path, self.flow.credit().units);
        if losses.records > 0 && !cx.params.has(Extensions::CREDIT) {
            path.on_datagrams(cx.clock, 0, losses.records);
        }
        self.mark_sendable(cx);
        losses.timed_out
    }

    /// Takes in what precedes the ranges of a ranged ack. Returns whether those can be believed.
    pub(crate) fn on_summary(
        &mut self,
        cx: &Context<'_, '_>,
        path: &Path,
        summary: &AckSummary,
        batch: &mut AckBatch,
    ) -> bool {
        if self.tally.has_outrun(summary.datagrams) {
            return false;
        }
        let flag = if cx.params.has(Extensions::TICK_ACKS) {
            AckSummary::WAITS_LONG
        } else {
            0
        };
        batch.echo(
            cx.clock,
            path.rtt(),
            summary.sent_time,
            u32::from(summary.wait & !flag) * AckSummary::WAIT_MICROS,
        );
        // A summary that was overtaken holds stale credit.
        if self.tally.note(batch, summary.datagrams) {
            if summary.credit.units > self.flow.credit().units {
                self.flight.retry_soon();
            }
            self.set_credit(cx, summary.credit);
            self.flight.set_acks_wait_long(summary.wait & flag != 0);
        }
        true
    }

    /// The command `sequence` of channel `number` has arrived.
    pub(crate) fn on_ack(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        number: u8,
        sequence: Sequence,
        batch: &mut AckBatch,
    ) {
        let Some(block) = channel.find_sent(
            &mut cx.arena.pool,
            Key::new(cx.slot, number, Space::Unacked, sequence),
        ) else {
            return;
        };
        let commands: &Commands = cx.arena.pool[block].tail();
        if FAST_PATHS && commands.acked + 1 < commands.count {
            return channel.ack_one(&mut cx.arena.pool, block);
        }
        self.land(&mut cx.arena.pool, cx.clock, block, batch);
        self.retire(channel, cx.arena, cx.clock, cx.params, None, batch);
    }

    /// Every command up to `last` has arrived.
    pub(crate) fn on_ack_through(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        last: Sequence,
        batch: &mut AckBatch,
    ) {
        if !last.is_after(channel.reliable()) {
            self.retire(channel, cx.arena, cx.clock, cx.params, Some(last), batch);
        }
    }

    // Saves 30 instructions a record.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn land(&mut self, pool: &mut Pool<'_>, clock: &Clock, block: Block, batch: &mut AckBatch) {
        let commands: &Commands = pool[block].tail();
        if !commands.is(SentFlags::ACKED) {
            batch.on_commands(commands, clock.age(commands.time));
            self.flow.on_acked(commands.units);
            self.flight.land(pool, block);
        }
    }

    /// Frees the channel's oldest records as far as they are acked, before or `through` now.
    fn retire(
        &mut self,
        channel: &mut Outbound,
        arena: &mut Arena<'_>,
        clock: &Clock,
        params: &Params,
        through: Option<Sequence>,
        batch: &mut AckBatch,
    ) {
        while let Some(block) = channel.oldest() {
            let record = &arena.pool[block];
            let commands: &Commands = record.tail();
            let last = record
                .node
                .key
                .number
                .plus((commands.count - 1 - commands.acked).into());
            if !commands.is(SentFlags::ACKED)
                && through.is_none_or(|through| last.is_after(through))
            {
                return;
            }
            self.land(&mut arena.pool, clock, block, batch);
            let (total, finished) = self.pop_sent(channel, arena, clock, block);
            // A stock receiver's position waits for a whole message.
            if total.is_some() || params.has(Extensions::SIZES) {
                channel.set_position(last);
            }
            if let Some(total) = total {
                self.flow.on_retired(params, total);
            }
            if let Some(finished) = finished {
                self.finish(channel, arena, finished);
            }
        }
    }

    /// Takes the oldest record off `channel`, and frees it if it is a slice. Returns the length of the
    /// message that it ends, and the run or `MESSAGE` record that is now done with.
    fn pop_sent(
        &mut self,
        channel: &mut Outbound,
        arena: &mut Arena<'_>,
        clock: &Clock,
        block: Block,
    ) -> (Option<u32>, Option<Block>) {
        channel.pop_sent(&mut arena.pool, block);
        let record = &arena.pool[block];
        let commands: Commands = *record.tail();
        let len = u32::from(commands.payload_len);
        self.queue
            .account
            .note_gone(clock, record.node.key.channel, len);
        if record.node.kind.is_run() {
            return (Some(len), Some(block));
        }
        let Source {
            message,
            offset,
            total,
            ..
        } = *record.head();
        self.queue.account.return_block(arena, block, message);
        (
            (offset + len == total).then_some(total),
            commands.is(SentFlags::LAST).then_some(message),
        )
    }

    /// The peer has all of the run or message `block`.
    fn finish(&mut self, channel: &Outbound, arena: &mut Arena<'_>, block: Block) {
        let (account, flags) = (
            &mut self.queue.account,
            arena.pool[block].head::<Queued>().flags,
        );
        if flags.contains(QueuedFlags::PIECE) && channel.has_dry_stream() {
            account.set_dry_streams(account.dry_streams() + 1);
        }
        if !flags.contains(QueuedFlags::RECEIPT) {
            return account.release(arena, block);
        }
        if flags.contains(QueuedFlags::RESERVED) {
            account.complete_reservation();
        }
        self.receipts.push(&mut arena.pool, block);
    }

    /// Draws the conclusions from one datagram's acks.
    pub(crate) fn finish_acks(
        &mut self,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        batch: &AckBatch,
    ) {
        path.on_feedback(cx.clock, batch.feedback(), self.flight.next_order());
        if batch.has_data() {
            self.flight.on_progress(cx.clock.now);
            self.has_oversize &= self.flight.is_stalled();
        }
        if batch.is_false_alarm() {
            self.flight.on_false_alarm();
        }
        if let Some(order) = batch.feedback().newest {
            self.flight.on_arrival(order);
        }
        let overdue = self
            .flight
            .detect_losses(cx, path, self.flow.credit().units)
            .records;
        let (arrived, lost) = match cx.params.has(Extensions::CREDIT) {
            true => self.tally.update(batch),
            false => (batch.stock_counts().0, batch.stock_counts().1 + overdue),
        };
        path.on_datagrams(cx.clock, arrived, lost);
        if !self.has_unacked() {
            cx.wakeups.stop(Timer::Redundancy);
        }
        self.mark_sendable(cx);
    }

    pub(crate) fn has_receipt(&self) -> bool {
        !self.receipts.is_empty()
    }

    pub(crate) fn take_receipt(&mut self, cx: &mut Context<'_, '_>) -> Option<MessageId> {
        let block = self.receipts.pop(&mut cx.arena.pool)?;
        let id = cx.arena.pool[block].head::<Queued>().id;
        self.queue.account.release(cx.arena, block);
        Some(MessageId(id))
    }

    /// Drops all that is unsent or unacked. Receipts stay, for they are events.
    pub(crate) fn abandon(
        &mut self,
        channels: &mut [Outbound],
        streams: &mut Streams,
        cx: &mut Context<'_, '_>,
    ) {
        for (channel, stream) in channels
            .iter_mut()
            .zip(streams)
            .take(self.queue.channels_used())
        {
            while let Some(block) = channel.oldest() {
                let commands: Commands = *cx.arena.pool[block].tail();
                if let (_, Some(finished)) = self.pop_sent(channel, cx.arena, cx.clock, block) {
                    let unacked = if commands.is(SentFlags::ACKED) {
                        0
                    } else {
                        commands.count
                    };
                    cx.losses.dropped_many(DropCause::Closed, unacked.into());
                    self.queue.account.release(cx.arena, finished);
                }
            }
            self.queue.abandon_channel(channel, stream, cx);
        }
        self.queue.abandon(cx);
        self.flight.clear();
        (self.flow, self.has_oversize) = (bytemuck::zeroed(), false);
        cx.wakeups.clear(Due::DATA | Due::OVERSIZE);
        [Timer::Loss, Timer::Pace, Timer::Redundancy]
            .into_iter()
            .for_each(|timer| cx.wakeups.stop(timer));
    }

    pub(crate) fn audit(
        &self,
        channels: &[Outbound],
        streams: &Streams,
        arena: &Arena<'_>,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let (pool, channels) = (&arena.pool, &channels[..self.queue.channels_used()]);
        let commands = |block: Block| pool[block].tail::<Commands>();
        let sent = || channels.iter().flat_map(|channel| channel.sent(pool));
        let queued = || {
            let queued = channels.iter().flat_map(|channel| channel.queued(pool));
            queued.chain(fillings(&streams[..channels.len()]))
        };
        audit.hold(
            sent()
                .filter(|&block| pool[block].node.kind == Kind::SLICE)
                .count() as u32,
        );

        let wholly_sent = sent().filter_map(|block| match pool[block].node.kind {
            Kind::RUN => Some(block),
            _ => commands(block)
                .is(SentFlags::LAST)
                .then(|| pool[block].head::<Source>().message),
        });
        let bytes = sent()
            .map(|block| commands(block).payload_len.into())
            .chain(queued().map(|block| unsent(&pool[block]).1));
        let records = queued().chain(wholly_sent).chain(self.receipts.iter(pool));
        self.queue
            .account
            .audit(records, bytes.map(u64::from).sum(), arena, audit)?;

        let unacked = sent()
            .map(commands)
            .filter(|commands| !commands.is(SentFlags::ACKED));
        self.flight
            .audit(pool, unacked.map(Commands::weight).sum())?;
        let dry = channels.iter().filter(|channel| channel.has_dry_stream());
        ensure(
            dry.count() == usize::from(self.queue.account.dry_streams()),
            "room is kept for each dry stream",
        )?;
        ensure(
            channels
                .iter()
                .all(|channel| channel.is_scheduled() || !channel.has_backlog()),
            "every channel with a backlog is scheduled",
        )
    }
}
