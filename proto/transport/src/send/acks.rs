//! What a sender does with the acks that it gets.

use super::BEGINS_MUCH;
use super::flight::is_later;
use super::record::{Outgoing, flag};
use super::{Outbound, Sender};
use crate::clock::{MILLISECOND, Stamp};
use crate::context::{Agreed, Context};
use crate::path::{Feedback, Path};
use crate::store::SCALE;
use crate::store::{Block, Key, Space};
use crate::wire::Sequence;
use crate::wire::extension::AckSummary;

/// A ranged ack that is more datagrams behind than this could name numbers that have come round.
const MOST_OVERTAKEN: u16 = 32;

/// What the acks of one datagram add up to.
#[derive(Default)]
pub(crate) struct AckBatch {
    feedback: Feedback,
    /// How long ago the millisecond that the present ack echoes began.
    echo_age: u32,
    /// How long the peer says that it held the ack.
    wait: u32,
    /// No sending is answered sooner than this.
    too_soon: u32,
    /// How many datagrams the peer says that it has had.
    datagrams: Option<Sequence>,
    arrived: u32,
    /// Sendings that are known not to have been answered.
    lost: u32,
    false_alarm: bool,
    any: bool,
}

impl AckBatch {
    #[inline]
    pub(crate) fn new(path: &Path) -> Self {
        Self {
            too_soon: path.rtt().smoothed() / 4 * 3,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        !self.any
    }

    /// Whether it acked any message, as opposed to control commands only.
    pub(crate) fn has_data(&self) -> bool {
        self.feedback.bytes > 0
    }

    /// Sets the sent time that the following acks echo.
    #[inline]
    pub(crate) fn echo(&mut self, cx: &Context<'_, '_>, sent_time: u16) {
        (self.echo_age, self.any) = (cx.shared.clock.age_of_echo(sent_time), true);
    }

    /// A control command has been acked, and `skipped` before it never were. `sent` is its time
    /// and its datagram's order, if they are still known.
    pub(crate) fn control(
        &mut self,
        cx: &Context<'_, '_>,
        sent: Option<(Stamp, u32)>,
        skipped: u16,
    ) {
        self.lost += u32::from(skipped);
        self.sample(sent.map_or(self.echo_age, |(time, _)| cx.shared.clock.age(time)));
        if let Some((_, order)) = sent {
            self.note_arrival(order);
        }
    }

    /// An echo has whole milliseconds. Our own record of that sending is finer.
    #[inline]
    fn sample(&mut self, age: u32) {
        let age = if SCALE && self.echo_age.wrapping_sub(age) < MILLISECOND {
            age
        } else {
            self.echo_age
        };
        let sample = age.saturating_sub(if cfg!(feature = "extensions") {
            self.wait
        } else {
            0
        });
        self.feedback.sample = Some(self.feedback.sample.map_or(sample, |best| best.min(sample)));
        self.arrived += 1;
    }

    #[inline]
    fn note_arrival(&mut self, order: u32) {
        if self
            .feedback
            .newest
            .is_none_or(|newest| is_later(order, newest))
        {
            self.feedback.newest = Some(order);
        }
    }

    #[inline]
    fn command(&mut self, record: &Outgoing, age: u32) {
        self.feedback.bytes += record.weight();
        self.sample(age);
        let answers_earlier_sending = record.sends > 1
            && age < self.too_soon
            && self.echo_age.saturating_sub(age) >= MILLISECOND;
        self.false_alarm |= answers_earlier_sending || record.is(flag::LOST);
        if !answers_earlier_sending {
            self.note_arrival(record.order);
        }
        // It took a redundant copy to get this ack.
        self.lost += u32::from(record.copies() > 0 && age > self.echo_age);
    }
}

impl Sender {
    /// Returns whether the ranges that follow can be believed.
    pub(crate) fn on_summary(
        &mut self,
        cx: &Context<'_, '_>,
        summary: &AckSummary,
        batch: &mut AckBatch,
    ) -> bool {
        if self
            .tally
            .reported
            .is_after(summary.datagrams.plus(MOST_OVERTAKEN))
        {
            return false;
        }
        batch.echo(cx, summary.sent_time);
        batch.wait = u32::from(summary.wait) * AckSummary::WAIT_MICROS;
        // A summary that was overtaken holds stale credit.
        if !self.tally.reported.is_after(summary.datagrams) {
            self.credit = summary.credit;
            batch.datagrams = Some(summary.datagrams);
        }
        true
    }

    /// The command `sequence` has arrived.
    #[inline]
    pub(crate) fn on_ack(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        number: u8,
        sequence: Sequence,
        batch: &mut AckBatch,
    ) {
        let key = Key::new(cx.slot, number, Space::Unacked, sequence);
        let Some(block) = channel.find_command(&mut cx.shared.pool, key) else {
            return;
        };
        let record: &Outgoing = cx.shared.pool.record(block);
        if record.followers() > sequence.since(record.start) {
            return channel.renumber(&mut cx.shared.pool, block);
        }
        self.land(cx, block, batch);
        self.retire(channel, cx, None, batch);
    }

    /// Every command up to `last` has arrived.
    #[inline]
    pub(crate) fn on_ack_through(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        last: Sequence,
        batch: &mut AckBatch,
    ) {
        if !last.is_after(channel.reliable) {
            self.retire(channel, cx, Some(last), batch);
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn land(&mut self, cx: &mut Context<'_, '_>, block: Block, batch: &mut AckBatch) {
        let record: &Outgoing = cx.shared.pool.record(block);
        if !record.is(flag::ACKED) {
            batch.command(record, cx.shared.clock.age(record.time));
            self.flight.land(cx, block);
        }
    }

    /// Frees the channel's oldest commands as far as they are acked, now or before.
    #[inline]
    fn retire(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        through: Option<Sequence>,
        batch: &mut AckBatch,
    ) {
        while let Some(block) = channel.oldest() {
            let record: &Outgoing = cx.shared.pool.record(block);
            let last = if record.followers() > 0 {
                record.start.plus(record.followers())
            } else {
                record.sequence()
            };
            if !record.is(flag::ACKED) && through.is_none_or(|through| last.is_after(through)) {
                return;
            }
            self.account
                .progress
                .advance(&cx.shared.clock, record.node.key.channel, record.len);
            if BEGINS_MUCH && record.offset + record.len == record.total {
                self.begun_bytes -= u64::from(record.total);
            }
            let flags = record.node.flags;
            self.land(cx, block, batch);
            channel.pop_command(&mut cx.shared.pool, block);
            if flags & flag::PIECE != 0 && channel.has_dry_stream() {
                self.account.dry_streams += 1;
            }
            if flags & flag::RECEIPT != 0 {
                if flags & flag::RESERVE != 0 {
                    self.account.progress.finish();
                }
                self.receipts.push(&mut cx.shared.pool, block);
            } else {
                self.account.release(cx.shared, block);
            }
        }
    }

    /// Draws the conclusions from one datagram's acks.
    #[inline]
    pub(crate) fn finish_acks(
        &mut self,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        batch: &AckBatch,
    ) {
        path.on_feedback(&cx.shared.clock, batch.feedback, self.flight.next_order);
        if batch.has_data() {
            self.flight.on_progress(cx.shared.clock.now);
        }
        if batch.false_alarm {
            self.flight.on_false_alarm();
        }
        if let Some(order) = batch.feedback.newest {
            self.flight.on_arrival(order);
        }
        let overdue = self.flight.detect_losses(cx, path);
        let (arrived, lost) = match (cx.terms.has(Agreed::Credit), batch.datagrams) {
            (true, Some(reported)) => self.tally.update(reported, batch.feedback.newest),
            (true, None) => (0, 0),
            (false, _) => (batch.arrived, batch.lost + overdue),
        };
        path.on_datagrams(&cx.shared.clock, arrived, lost);
        self.stirred = true;
    }
}

/// Counts lost datagrams from a senet peer's count of those that arrived. Its acks are cumulative,
/// so they would hide every loss that redundancy has covered.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Tally {
    reported: Sequence,
    missing: Sequence,
}

impl Tally {
    /// Returns how many more have arrived, and how many more are missing.
    #[inline]
    fn update(&mut self, reported: Sequence, newest_order: Option<u32>) -> (u32, u32) {
        let arrived = reported.since(core::mem::replace(&mut self.reported, reported));
        let missing = newest_order.map(|order| Sequence(order as u16).plus(1).minus(reported.0));
        let lost = match missing {
            Some(missing) if missing.is_after(self.missing) => {
                missing.since(core::mem::replace(&mut self.missing, missing))
            }
            _ => 0,
        };
        (arrived.into(), lost.into())
    }
}
