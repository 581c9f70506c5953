//! Takes in acks, and frees what they cover.

use super::Sender;
use crate::clock::Clock;
use crate::context::Context;
use crate::features::FAST_PATHS;
use crate::memory::Arena;
use crate::params::{Extensions, Params};
use crate::path::Path;
use crate::send::account::Freed;
use crate::send::acks::AckBatch;
use crate::send::channel::Outbound;
use crate::send::record::{Commands, Queued, QueuedFlags, SentFlags, Source};
use crate::store::{Block, Cell, Key, Pool, Space};
use crate::wakeups::Timer;
use crate::wire::Sequence;
use crate::wire::extension::AckSummary;

impl Sender {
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
            |channel, pool, block| self.flight.shorten(channel, pool, block, 1),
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
        if last.is_after(channel.reliable()) {
            return;
        }
        if FAST_PATHS {
            self.retire_runs(channel, cx.arena, cx.clock, last, batch);
        }
        if channel.oldest().is_some() {
            self.retire(channel, cx.arena, cx.clock, cx.params, Some(last), batch);
        }
    }

    /// The common case of [`retire`](Self::retire): frees runs that were sent once, are the oldest in
    /// flight and leave nothing behind, and settles for all of them at once.
    fn retire_runs(
        &mut self,
        channel: &mut Outbound,
        arena: &mut Arena<'_>,
        clock: &Clock,
        through: Sequence,
        batch: &mut AckBatch,
    ) {
        let (mut oldest, mut logged) = (channel.oldest_unindexed(), self.flight.first_sent());
        let (mut freed, mut weight, mut units, mut newest) = (Freed::default(), 0, 0, None);
        while let Some(block) = oldest.filter(|_| oldest == logged) {
            let record = &arena.pool[block];
            let commands: &Commands = record.tail();
            if !(record.node.kind.is_run() && commands.is_sent_once())
                || record
                    .head::<Queued>()
                    .flags
                    .intersects(QueuedFlags::RECEIPT | QueuedFlags::RESERVED)
                || last_number(record).is_after(through)
            {
                break;
            }
            (weight, units) = (
                weight + commands.weight(),
                units + u32::from(commands.units),
            );
            (oldest, logged) = (commands.following.some(), record.node.next.some());
            freed.add_run(&mut arena.pool, block);
            newest = Some(block);
        }
        // A block keeps its record until it is taken again.
        let Some(record) = newest.map(|block| &arena.pool[block]) else {
            return;
        };
        let commands: &Commands = record.tail();
        batch.on_runs(weight, commands.order, clock.age(commands.time));
        channel.set_position(last_number(record));
        channel.pop_unindexed_until(oldest);
        self.flow.on_acked(units);
        self.queue
            .account
            .settle(&mut arena.outgoing, clock, record.node.key.channel, &freed);
        self.flight.land_until(&mut arena.pool, logged, weight);
    }

    fn land(&mut self, pool: &mut Pool<'_>, clock: &Clock, block: Block, batch: &mut AckBatch) {
        let commands: &Commands = pool[block].tail();
        if !commands.is(SentFlags::ACKED) {
            batch.on_commands(commands, clock.age(commands.time));
            self.flow.on_acked(commands.units.into());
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
            let mut last = last_number(record);
            if !commands.is(SentFlags::ACKED) {
                match through {
                    Some(through) if !last.is_after(through) => {}
                    Some(through)
                        if FAST_PATHS
                            && last.since(through) <= commands.further_datagrams().into() =>
                    {
                        let count = commands.count - last.since(through) as u8;
                        self.flight.shorten(channel, &mut arena.pool, block, count);
                        last = through;
                    }
                    _ => return,
                }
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
    pub(super) fn pop_sent(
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
        self.queue.account.release_slice(arena, block);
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
        channels: &mut [Outbound],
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
            .detect_losses(channels, cx, path, self.flow.credit().units)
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
}

/// The number of the last command of a record that has been sent.
fn last_number(record: &Cell) -> Sequence {
    let commands: &Commands = record.tail();
    record
        .node
        .key
        .number
        .plus((commands.count - 1 - commands.acked).into())
}
