//! The commands that are on their way, and deciding that one is lost.

use super::channel::Outbound;
use super::flow_control::Candidate;
use super::record::{Commands, SentFlags, Source, split_run};
use super::split::Split;
use crate::audit::ensure;
use crate::clock::{Clock, Deadline, MILLISECOND};
use crate::context::Context;
use crate::error::InvariantError;
use crate::features::{FAST_PATHS, IfAdaptive};
use crate::params::{ACK_DELAY, Extensions, LONG_ACK_DELAY, Params};
use crate::path::{Path, Rtt};
use crate::store::{Block, Key, Kind, List, Pool, Records, Space};
use crate::time::Instant;
use crate::wakeups::Timer;
use crate::wire::{MIN_WINDOW, Sequence};

/// A command that has gone unacked this often is being refused, or is too long for the path.
const SENDS_WHEN_STALLED: u8 = 4;
/// A peer that grants fewer units than this is short of room.
const SCARCE_CREDIT: u16 = 256;
/// The wait for a straggler grows in eighths of the round trip, up to this many more.
const MOST_REORDER_STEPS: u8 = 7;
/// After this many losses in a row that were real, that wait shrinks a step.
const LOSSES_TO_RELAX: u8 = 64;

/// How long to wait for a command that later ones have overtaken.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Reordering {
    steps: u8,
    real_losses: u8,
}

/// What [`Flight::detect_losses`] found.
#[derive(Clone, Copy, Default)]
pub(super) struct Losses {
    pub(super) records: u32,
    /// Nothing at all was acked in time.
    pub(super) timed_out: bool,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Flight {
    /// Records in the order of their last sending.
    log: List,
    /// Records to send again.
    lost: List,
    /// The last ack of a command, or the last probe.
    quiet_since: Instant,
    /// The weight of each list.
    bytes: u32,
    lost_bytes: u32,
    /// How many datagrams that want an ack have been sent. The next has this order.
    next_order: u32,
    /// The last-sent datagram that is known to have arrived.
    newest_acked: u32,
    /// The weight that may be sent again whatever the window says.
    probe_bytes: u16,
    probes: u8,
    is_stalled: bool,
    /// The peer has said that its acks may wait for its next tick.
    acks_wait_long: bool,
    reordering: IfAdaptive<Reordering>,
    pub(super) split: IfAdaptive<Split>,
}

impl Flight {
    pub(super) fn bytes(&self) -> u32 {
        self.bytes
    }

    pub(super) fn unacked_bytes(&self) -> u32 {
        self.bytes + self.lost_bytes
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub(super) fn is_probing(&self) -> bool {
        self.probe_bytes > 0
    }

    pub(super) fn next_order(&self) -> u32 {
        self.next_order
    }

    pub(super) fn count_datagram(&mut self) {
        self.next_order = self.next_order.wrapping_add(1);
    }

    pub(super) fn first_lost(&self) -> Option<Block> {
        self.lost.first()
    }

    pub(super) fn first_sent(&self) -> Option<Block> {
        self.log.first()
    }

    pub(super) fn last_sent(&self) -> Option<Block> {
        self.log.last()
    }

    pub(super) fn set_acks_wait_long(&mut self, wait_long: bool) {
        self.acks_wait_long = wait_long;
    }

    /// Numbers and logs the record of `next`, which is sent for the first time. Returns its first number.
    // Saves 65 instructions a run.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn launch(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        block: Block,
        next: &Candidate,
    ) -> Sequence {
        let (first, records) = (channel.number_reliable(next.count), &mut *cx.arena.pool);
        let record = &mut records[block];
        record.node.key = Key::new(cx.slot, record.node.key.channel, Space::Unacked, first);
        let commands: &mut Commands = record.tail_mut();
        (commands.time, commands.order) = (cx.clock.stamp(), self.next_order);
        (commands.units, commands.sends) = (next.units, 1);
        self.bytes += next.weight;
        self.log.push(records, block);
        channel.push_sent(records, block);
        first
    }

    /// The run that a fragment of `message` can join if it fills a datagram: one that has just filled
    /// the last datagrams with the fragments before it.
    pub(super) fn open_run(
        &self,
        channel: &Outbound,
        cx: &Context<'_, '_>,
        message: Block,
    ) -> Option<Block> {
        let block = self
            .log
            .last()
            .filter(|&block| FAST_PATHS && channel.can_extend(block))?;
        let run = &cx.arena.pool[block];
        let commands: &Commands = run.tail();
        let is_open = run.node.kind == Kind::SLICE
            && run.head::<Source>().message == message
            && commands.is_sent_once()
            && cx.clock.age(commands.time) == 0
            && commands.last_order().wrapping_add(1) == self.next_order
            && commands.weight() == u32::from(commands.count) * cx.params.room()
            && commands.can_grow();
        is_open.then_some(block)
    }

    /// As [`launch`](Self::launch), for a fragment that joins the run `block`.
    pub(super) fn extend(
        &mut self,
        channel: &mut Outbound,
        records: &mut Records,
        block: Block,
        next: &Candidate,
    ) -> Sequence {
        records[block]
            .tail_mut::<Commands>()
            .grow(next.weight as u16, next.units);
        self.bytes += next.weight;
        channel.number_reliable(1)
    }

    /// Leaves `block` of `channel` with `count` fragments at most, and logs any others behind it.
    pub(super) fn shorten(
        &mut self,
        channel: &mut Outbound,
        pool: &mut Pool<'_>,
        block: Block,
        count: u8,
    ) {
        if pool[block].tail::<Commands>().further_datagrams() >= count {
            let rest = split_run(pool, block, count);
            self.log.insert_after(pool, block, rest);
            channel.insert_sent(pool, block, rest);
        }
    }

    /// Logs the first lost record, which has been sent again.
    pub(super) fn relaunch(&mut self, cx: &mut Context<'_, '_>, block: Block) {
        self.unlink_lost(&mut cx.arena.pool, block);
        let commands: &mut Commands = cx.arena.pool[block].tail_mut();
        commands.flags -= SentFlags::LOST;
        (commands.time, commands.order) = (cx.clock.stamp(), self.next_order);
        (commands.sends, commands.copies) = (commands.sends.saturating_add(1), 0);
        self.bytes += commands.weight();
        self.probe_bytes = self.probe_bytes.saturating_sub(commands.len);
        self.log.push(&mut cx.arena.pool, block);
    }

    fn unlink_lost(&mut self, pool: &mut Pool<'_>, block: Block) {
        if self.lost.first() == Some(block) {
            self.split = bytemuck::zeroed();
        }
        self.lost_bytes -= pool[block].tail::<Commands>().weight();
        self.lost.remove(pool, block);
    }

    /// Takes out a record that has been acked.
    pub(super) fn land(&mut self, pool: &mut Pool<'_>, block: Block) {
        let commands: &mut Commands = pool[block].tail_mut();
        commands.flags |= SentFlags::ACKED;

        self.is_stalled &= commands.sends < SENDS_WHEN_STALLED;
        if commands.is(SentFlags::LOST) {
            return self.unlink_lost(pool, block);
        }
        self.bytes -= commands.weight();
        self.log.remove(pool, block);
    }

    /// Takes out the records before `first`, which weigh `weight` and were acked at their first sending.
    pub(super) fn land_until(&mut self, records: &mut Records, first: Option<Block>, weight: u32) {
        self.bytes -= weight;
        self.log.remove_until(records, first);
    }

    pub(super) fn on_progress(&mut self, now: Instant) {
        (self.quiet_since, self.probes, self.probe_bytes) = (now, 0, 0);
    }

    /// Whatever kept the oldest command from arriving has changed, so it need not sit out its back-off.
    pub(super) fn retry_soon(&mut self) {
        if self.probes > 0 {
            (self.quiet_since, self.probes) = (Instant::ZERO, 0);
        }
    }

    /// A command that was taken for lost had arrived after all.
    pub(super) fn on_false_alarm(&mut self) {
        if let Some(reordering) = self.reordering.get_mut() {
            *reordering = Reordering {
                steps: (reordering.steps + 1).min(MOST_REORDER_STEPS),
                real_losses: 0,
            };
        }
    }

    pub(super) fn on_arrival(&mut self, order: u32) {
        if is_later(order, self.newest_acked) {
            self.newest_acked = order;
        }
    }

    /// When the oldest record counts as lost, and whether a later one is known to have arrived.
    fn verdict(
        &self,
        pool: &Pool<'_>,
        clock: &Clock,
        params: &Params,
        rtt: &Rtt,
    ) -> Option<(Instant, bool)> {
        let commands: &Commands = pool[self.log.first()?].tail();
        let sent = clock.now.before(clock.age(commands.time));
        // Acks that keep coming for a long flight show a growing queue, not a loss.
        let is_short = self.probes == 0 && self.bytes <= params.room();
        let since = if is_short {
            sent
        } else {
            sent.max(self.quiet_since)
        };
        let ack_delay = match params.has(Extensions::CREDIT) {
            true if self.acks_wait_long => LONG_ACK_DELAY,
            true => ACK_DELAY,
            false => 0,
        };
        let mut wait = rtt.timeout(self.probes, ack_delay);
        if self.probes > 0 {
            wait = params.back_off(wait, self.probes);
        }
        if !is_later(self.newest_acked, commands.order) {
            return Some((since.after(wait), false));
        }
        // A small pool has too few commands in flight to learn from.
        let eighths = self
            .reordering
            .get()
            .map_or(2, |reordering| 1 + reordering.steps);
        let straggling = (rtt.smoothed() / 8).max(MILLISECOND / 4) * u32::from(eighths);
        Some((
            since
                .after(wait)
                .min(sent.after(rtt.smoothed().max(rtt.latest()) + straggling)),
            true,
        ))
    }

    /// Sets the timer after a sending, unless an earlier one has.
    // Saves 40 instructions a datagram.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn keep_timed(&self, cx: &mut Context<'_, '_>, rtt: &Rtt) {
        if !cx.wakeups.get(Timer::Loss).is_set()
            && let Some((due, _)) = self.verdict(&cx.arena.pool, cx.clock, cx.params, rtt)
        {
            cx.wakeups.set(Timer::Loss, Deadline::at(due));
        }
    }

    /// Moves what is overdue to the lost list, and sets the timer for the rest. What the peer has
    /// refused for lack of `credit` says nothing about the path.
    ///
    /// When nothing at all is acked, only a datagram's worth is sent again. Its ack then tells
    /// about all the rest.
    pub(super) fn detect_losses(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        credit: u16,
    ) -> Losses {
        let mut losses = Losses::default();
        loop {
            match self.verdict(&cx.arena.pool, cx.clock, cx.params, path.rtt()) {
                Some((due, overtaken)) if due <= cx.clock.now => {
                    losses.timed_out |= !overtaken;
                    losses.records += self.declare_lost(channels, cx, path, credit, overtaken);
                }
                verdict => {
                    cx.wakeups.set(
                        Timer::Loss,
                        verdict.map_or(Deadline::NEVER, |(due, _)| Deadline::at(due)),
                    );
                    return losses;
                }
            }
        }
    }

    /// Gives up on the oldest record if it was `overtaken`, and otherwise on half a datagram's worth.
    #[cold]
    fn declare_lost(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        credit: u16,
        overtaken: bool,
    ) -> u32 {
        let (mut budget, mut count) = (if overtaken { 1 } else { cx.params.room() / 2 }, 0);
        if !overtaken {
            (self.quiet_since, self.probes) = (cx.clock.now, self.probes.saturating_add(1));
            self.probe_bytes = cx.params.room() as u16;
        }
        while budget > 0
            && let Some(block) = self.log.first()
            && cx.clock.age(cx.arena.pool[block].tail::<Commands>().time) >= path.rtt().smoothed()
        {
            let pool = &mut cx.arena.pool;
            if FAST_PATHS {
                let channel = &mut channels[usize::from(pool[block].node.key.channel)];
                self.shorten(channel, pool, block, 1);
            }
            let commands: Commands = *pool[block].tail();
            self.mark_lost(&mut cx.arena.pool, block);
            self.is_stalled |= commands.sends >= SENDS_WHEN_STALLED;
            if !was_refused(&commands, cx.params, path, credit) {
                path.on_lost(commands.weight(), commands.order);
            }
            if let Some(reordering) = self.reordering.get_mut() {
                reordering.real_losses = (reordering.real_losses + 1) % LOSSES_TO_RELAX;
                reordering.steps = reordering
                    .steps
                    .saturating_sub((reordering.real_losses == 0).into());
            }
            (budget, count) = (budget.saturating_sub(commands.weight()), count + 1);
        }
        count
    }

    /// Moves a record from the log to the lost list.
    pub(super) fn mark_lost(&mut self, pool: &mut Pool<'_>, block: Block) {
        let commands: &mut Commands = pool[block].tail_mut();
        commands.flags |= SentFlags::LOST;
        self.bytes -= commands.weight();
        self.lost_bytes += commands.weight();
        self.log.remove(pool, block);
        self.lost.push(pool, block);
    }

    /// Forgets every record. The count of datagrams goes on, since control commands share it.
    pub(super) fn clear(&mut self) {
        *self = Self {
            next_order: self.next_order,
            ..bytemuck::zeroed()
        };
    }

    /// `unacked` is the weight of the channels' records that have no ack.
    pub(super) fn audit(&self, pool: &Pool<'_>, unacked: u32) -> Result<(), InvariantError> {
        let weigh = |list: &List| {
            list.iter(pool)
                .map(|block| pool[block].tail::<Commands>().weight())
                .sum::<u32>()
        };
        ensure(
            (weigh(&self.log), weigh(&self.lost)) == (self.bytes, self.lost_bytes),
            "the flight weighs what its commands do",
        )?;
        ensure(
            self.unacked_bytes() == unacked,
            "every unacked command is in flight or lost",
        )
    }
}

/// Whether the peer, rather than the path, is likely to have dropped `commands`.
fn was_refused(commands: &Commands, params: &Params, path: &Path, credit: u16) -> bool {
    // Credit can shrink while they are on their way. The peer's count of datagrams then misses none.
    let is_short_of_room =
        params.has(Extensions::CREDIT) && credit < SCARCE_CREDIT && path.loss_per_mille() == 0;
    // A receiver with the least window refuses what it has no room for, and while it erases
    // flash, everything. That would look like congestion, of which such a window causes little.
    commands.units > credit || is_short_of_room || path.peer_window() <= MIN_WINDOW
}

pub(super) fn is_later(order: u32, other: u32) -> bool {
    order.wrapping_sub(other).cast_signed() > 0
}
