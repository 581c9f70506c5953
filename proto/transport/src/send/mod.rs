//! The sending half of a connection.

mod account;
mod acks;
mod audit;
mod broadcast;
mod bundle;
mod channel;
mod command;
mod fill;
mod flight;
mod queue;
mod record;
mod redundancy;
#[cfg_attr(not(feature = "scale"), path = "rotation.rs")]
mod schedule;
mod stream;

pub(super) use account::PREPAID_FRAGMENTS;
pub(super) use acks::AckBatch;
pub(super) use broadcast::SharedPayload;
pub(super) use channel::{Outbound, STOCK_FRAGMENTS};
pub(super) use queue::Message;

use self::account::{Account, Need};
use self::acks::Tally;
use self::flight::Flight;
use self::record::{Outgoing, flag};
use self::redundancy::Redundancy;
use self::schedule::Schedule;
use super::clock::Alarm;
use super::context::{Agreed, Context};
use super::path::Path;
use super::store::{Gated, List};
use super::{DropCause, MessageId};
use crate::wire::Sequence;
use crate::wire::extension::Credit;

/// Whether enough can be under way to fill a stock receiver, or to outrun its numbers.
const BEGINS_MUCH: bool = super::store::SCALE || cfg!(feature = "streaming");

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Sender {
    pub(super) account: Account,
    pub(super) flight: Flight,
    pub(super) credit: Credit,
    /// Acked messages whose `Delivered` event has not been taken.
    receipts: List,
    /// The whole length of every reliable message that is begun and not retired.
    begun_bytes: u64,
    /// When time alone lets waiting data go.
    more_at: Alarm,
    /// The smallest need that was refused, or zero blocks.
    wanted: Need,
    next_id: u32,
    tally: Tally,
    /// The last number of an unsequenced message.
    group: Sequence,
    schedule: Schedule,
    /// No channel from this one on has been touched.
    channels_used: u8,
    /// How many channels have sent some of a fragmented reliable message and not all.
    part_sent: u8,
    /// Something has happened that may let data go.
    stirred: bool,
    /// Data had to wait when it was last tried.
    backlogged: bool,
    redundancy: Gated<Redundancy, { cfg!(feature = "pacing") as usize }>,
}

impl Sender {
    #[inline]
    pub(super) fn wants_to_send(&self) -> bool {
        self.stirred
            && (!self.schedule.is_empty()
                || !self.flight.lost.is_empty()
                || self
                    .redundancy
                    .get()
                    .is_some_and(|redundancy| redundancy.due))
    }

    /// Whether a sender that gets nothing more has delivered all that it can. A stream that will now
    /// never be finished may hold the room that the rest is waiting for.
    pub(super) fn is_done(&self, channels: &[Outbound]) -> bool {
        let has_open_stream =
            |channel: &Outbound| channel.stream.get().is_some_and(stream::Stream::is_open);
        self.is_drained()
            || cfg!(feature = "streaming")
                && self.flight.stalled
                && channels.iter().any(has_open_stream)
    }

    /// Whether all that was queued has been sent and, if reliable, acked.
    fn is_drained(&self) -> bool {
        self.schedule.is_empty() && self.flight.unacked_bytes == 0
    }

    pub(super) fn stir(&mut self) {
        self.stirred = true;
    }

    pub(super) fn set_priority(&mut self, channels: &mut [Outbound], channel: u8, priority: u8) {
        channels[usize::from(channel)].priority = priority;
        self.channels_used = self.channels_used.max(channel + 1);
        self.schedule.requeue(channels, channel);
    }

    #[inline]
    pub(super) fn deadline(&self, cx: &Context<'_, '_>, path: &Path) -> Alarm {
        let copies = self
            .redundancy
            .get()
            .map_or(Alarm::NEVER, |redundancy| redundancy.alarm);
        self.flight
            .deadline(cx, path.rtt())
            .or_sooner(if cfg!(feature = "adaptive") {
                self.more_at
            } else {
                Alarm::NEVER
            })
            .or_sooner(copies)
    }

    pub(super) fn on_timer(&mut self, cx: &mut Context<'_, '_>, path: &mut Path) {
        let overdue = self.flight.detect_losses(cx, path);
        if overdue > 0 && !cx.terms.has(Agreed::Credit) {
            path.on_datagrams(&cx.shared.clock, 0, overdue);
        }
        self.stirred |=
            cfg!(feature = "adaptive") && self.more_at.fire(cx.shared.clock.now) || overdue > 0;
        if let Some(redundancy) = self.redundancy.get_mut()
            && redundancy.alarm.fire(cx.shared.clock.now)
        {
            (redundancy.due, self.stirred) = (true, true);
        }
    }

    #[inline]
    pub(super) fn has_receipt(&self) -> bool {
        !self.receipts.is_empty()
    }

    pub(super) fn take_receipt(&mut self, cx: &mut Context<'_, '_>) -> Option<MessageId> {
        let block = self.receipts.pop(&mut cx.shared.pool)?;
        let id = cx.shared.pool.record::<Outgoing>(block).id;
        self.account.release(cx.shared, block);
        Some(MessageId(id))
    }

    /// Drops all that is unsent or unacked. Receipts stay, for they are events.
    pub(super) fn abandon(&mut self, channels: &mut [Outbound], cx: &mut Context<'_, '_>) {
        for channel in channels.iter_mut().take(self.channels_used.into()) {
            while let Some(block) = channel.oldest() {
                channel.pop_command(&mut cx.shared.pool, block);
                let record: &Outgoing = cx.shared.pool.record(block);
                if !record.is(flag::BORROWED | flag::ACKED) {
                    cx.counters
                        .dropped_many(DropCause::Closed, record.messages());
                }
                self.account.release(cx.shared, block);
            }
            while let Some(block) = channel.queue.first() {
                self.withdraw(channel, cx, block, DropCause::Closed);
            }
            if let Some(block) = channel
                .stream
                .get()
                .and_then(|stream| stream.filling.some())
            {
                self.account.release(cx.shared, block);
            }
            bytemuck::write_zeroes(channel);
        }
        if cfg!(feature = "streaming") {
            self.account.dry_streams = 0;
        }
        let (account, receipts, next_order) = (self.account, self.receipts, self.flight.next_order);
        bytemuck::write_zeroes(self);
        (self.account, self.receipts, self.flight.next_order) = (account, receipts, next_order);
    }
}
