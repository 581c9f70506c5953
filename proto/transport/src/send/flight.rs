//! The commands that are on their way, and deciding that one is lost.

use super::record::{Outgoing, flag};
use crate::Instant;
use crate::clock::{Alarm, MILLISECOND};
use crate::context::{Agreed, Context};
use crate::path::{Path, Rtt};
use crate::store::SCALE;
use crate::store::{Block, List};

/// A command that has gone unacked this often is being refused, or is too long for the path.
const SENDS_WHEN_STALLED: u8 = 4;
/// The wait for a straggler grows in eighths of the round trip, up to this many more.
const MOST_REORDER_STEPS: u8 = 7;
/// After this many losses in a row that were real, that wait shrinks a step.
const LOSSES_TO_RELAX: u8 = 64;
/// A small pool has too few commands in flight to learn that wait from.
const ADAPTS: bool = SCALE;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Flight {
    /// Commands in the order of their last sending.
    pub(super) log: List,
    /// Commands to send again.
    pub(super) lost: List,
    /// The last ack of a command, or the last probe.
    quiet_since: Instant,
    /// The weight of the log.
    pub(super) bytes: u32,
    /// The weight and the credit of both lists.
    pub(super) unacked_bytes: u32,
    pub(super) unacked_units: u32,
    /// How many datagrams that want an ack have been sent. The next has this order.
    pub(crate) next_order: u32,
    /// The last-sent datagram that is known to have arrived.
    newest_acked: u32,
    /// The weight that may be sent again whatever the window says.
    pub(super) probe_bytes: u32,
    probes: u8,
    reorder_steps: u8,
    real_losses: u8,
    pub(crate) stalled: bool,
}

impl Flight {
    #[inline]
    pub(crate) fn has_unacked(&self) -> bool {
        self.unacked_bytes > 0
    }

    /// Logs a command that is sent for the first time.
    #[inline]
    pub(super) fn launch(&mut self, cx: &mut Context<'_, '_>, block: Block) {
        let record: &Outgoing = cx.shared.pool.record(block);
        self.bytes += record.weight();
        self.unacked_bytes += record.weight();
        if cx.terms.has(Agreed::Credit) {
            self.unacked_units += record.credit_units(cx.terms, record.len);
        }
        self.log.push(&mut cx.shared.pool, block);
    }

    /// Logs a lost command that has been sent again.
    pub(super) fn relaunch(&mut self, cx: &mut Context<'_, '_>, block: Block) {
        let record: &mut Outgoing = cx.shared.pool.record_mut(block);
        record.node.flags = (record.node.flags & !flag::LOST) % flag::ONE_COPY;
        (record.time, record.order) = (cx.shared.clock.stamp(), self.next_order);
        record.sends = record.sends.saturating_add(1);
        self.bytes += record.weight();
        self.probe_bytes = self.probe_bytes.saturating_sub(record.weight());
        self.lost.remove(&mut cx.shared.pool, block);
        self.log.push(&mut cx.shared.pool, block);
    }

    /// Takes out a command that has been acked.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn land(&mut self, cx: &mut Context<'_, '_>, block: Block) {
        let record: &mut Outgoing = cx.shared.pool.record_mut(block);
        record.node.flags |= flag::ACKED;
        self.unacked_bytes -= record.weight();
        if cx.terms.has(Agreed::Credit) {
            self.unacked_units -= record.credit_units(cx.terms, record.len);
        }
        self.stalled &= record.sends < SENDS_WHEN_STALLED;
        let list = match record.is(flag::LOST) {
            true => &mut self.lost,
            false => {
                self.bytes -= record.weight();
                &mut self.log
            }
        };
        list.remove(&mut cx.shared.pool, block);
    }

    pub(super) fn on_progress(&mut self, now: Instant) {
        (self.quiet_since, self.probes, self.probe_bytes) = (now, 0, 0);
    }

    /// A command that was taken for lost had arrived after all.
    pub(super) fn on_false_alarm(&mut self) {
        if ADAPTS {
            self.reorder_steps = (self.reorder_steps + 1).min(MOST_REORDER_STEPS);
            self.real_losses = 0;
        }
    }

    #[inline]
    pub(super) fn on_arrival(&mut self, order: u32) {
        if is_later(order, self.newest_acked) {
            self.newest_acked = order;
        }
    }

    /// When the oldest command counts as lost, and whether a later one is known to have arrived.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn verdict(&self, cx: &Context<'_, '_>, rtt: &Rtt) -> Option<(Instant, bool)> {
        let record: &Outgoing = cx.shared.pool.record(self.log.first()?);
        let sent = cx.shared.clock.now.before(cx.shared.clock.age(record.time));
        // Acks that keep coming for a long flight show a growing queue, not a loss.
        let is_short = self.probes == 0 && self.bytes <= u32::from(cx.terms.room);
        let since = if is_short {
            sent
        } else {
            sent.max(self.quiet_since)
        };
        let timeout = since.after(rtt.timeout(self.probes, cx.terms.ack_delay()));
        if !is_later(self.newest_acked, record.order) {
            return Some((timeout, false));
        }
        let eighths = if ADAPTS { 1 + self.reorder_steps } else { 2 };
        let straggling = (rtt.smoothed() / 8).max(MILLISECOND / 4) * u32::from(eighths);
        Some((
            timeout.min(sent.after(rtt.smoothed().max(rtt.latest()) + straggling)),
            true,
        ))
    }

    #[inline]
    pub(super) fn deadline(&self, cx: &Context<'_, '_>, rtt: &Rtt) -> Alarm {
        self.verdict(cx, rtt)
            .map_or(Alarm::NEVER, |(due, _)| Alarm::at(due))
    }

    /// Moves what is overdue to the lost list, and returns how many commands that was.
    ///
    /// When nothing at all is acked, only a datagram's worth is sent again. Its ack then tells
    /// about all the rest.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn detect_losses(&mut self, cx: &mut Context<'_, '_>, path: &mut Path) -> u32 {
        let mut count = 0;
        while let Some((due, overtaken)) = self.verdict(cx, path.rtt())
            && due <= cx.shared.clock.now
        {
            let mut budget = if overtaken {
                1
            } else {
                u32::from(cx.terms.room) / 2
            };
            if !overtaken {
                (self.quiet_since, self.probes) =
                    (cx.shared.clock.now, self.probes.saturating_add(1));
                self.probe_bytes = cx.terms.room.into();
            }
            while budget > 0
                && let Some(block) = self.log.first()
                && cx
                    .shared
                    .clock
                    .age(cx.shared.pool.record::<Outgoing>(block).time)
                    >= path.rtt().smoothed()
            {
                let order = cx.shared.pool.record::<Outgoing>(block).order;
                let weight = self.give_up_on(cx, block);
                path.on_lost(weight, order);
                budget = budget.saturating_sub(weight);
                count += 1;
            }
        }
        count
    }

    fn give_up_on(&mut self, cx: &mut Context<'_, '_>, block: Block) -> u32 {
        let record: &mut Outgoing = cx.shared.pool.record_mut(block);
        let weight = record.weight();
        record.node.flags |= flag::LOST;
        self.stalled |= record.sends >= SENDS_WHEN_STALLED;
        self.bytes -= weight;
        self.log.remove(&mut cx.shared.pool, block);
        self.lost.push(&mut cx.shared.pool, block);
        if ADAPTS {
            self.real_losses = (self.real_losses + 1) % LOSSES_TO_RELAX;
            if self.real_losses == 0 {
                self.reorder_steps = self.reorder_steps.saturating_sub(1);
            }
        }
        weight
    }
}

#[inline]
pub(super) fn is_later(order: u32, other: u32) -> bool {
    order.wrapping_sub(other).cast_signed() > 0
}
