//! Turns queued messages into commands, and frees them as acks come.

mod retire;
mod routine;

pub(crate) use self::routine::Routine;
use super::acks::Tally;
use super::channel::Outbound;
use super::fill::{self, Fill, Outcome};
use super::flight::Flight;
use super::flow_control::FlowControl;
use super::queue::{SendQueue, unsent};
use super::record::{Commands, Queued, SentFlags, Source};
use super::redundancy::Redundancy;
use super::stream::{Streams, fillings};
use crate::audit::{Audit, ensure};
use crate::clock::{Clock, MILLISECOND, Stamp};
use crate::context::Context;
use crate::error::InvariantError;
use crate::features::{IfPacing, IfScale};
use crate::id::MessageId;
use crate::memory::Arena;
use crate::params::Extensions;
use crate::path::Path;
use crate::stats::DropCause;
use crate::store::{Block, Kind, List};
use crate::wakeups::{Due, Timer};
use crate::wire::extension::Credit;
use crate::wire::{Sequence, Writer};

/// A peer with less credit than this could be overrun by one run of messages.
const CREDIT_FOR_RUNS: u16 = 512;

/// If the next datagram of a burst is asked for this much later, the link itself keeps data waiting.
const SLOW_LINK: u32 = 4 * MILLISECOND;

/// What went into a datagram.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filled {
    pub(crate) len: usize,
    pub(crate) reliable: bool,
    pub(crate) unreliable: bool,
}

impl Filled {
    pub(crate) fn has_data(self) -> bool {
        self.reliable || self.unreliable
    }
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

    pub(crate) fn on_mtu_changed(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
    ) {
        self.queue.close_run();
        self.has_oversize = false;
        self.flight.split = bytemuck::zeroed();
        self.flight.retry_soon();
        self.on_loss_timer(channels, cx, path);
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
        let mut fill = Fill {
            cx,
            writer,
            path,
            queue: &mut self.queue,
            flight: &mut self.flight,
            flow: &mut self.flow,
            group: &mut self.group,
            allowance,
            outcome: Outcome::of(0, 0, false),
        };
        fill.run(channels);
        let mut outcome = fill.outcome;
        outcome.reliable_bytes = (writer.position() - start) as u32 - outcome.unreliable_bytes;
        if outcome.is_waiting {
            cx.wakeups.set(Timer::Pace, allowance.more_at);
            self.backlogged = true;
        }
        let filled = self.finish_fill(cx, path, outcome);
        if let Some(redundancy) = redundancy.get().filter(|_| filled.reliable && copies > 0) {
            redundancy.rearm(&self.flight, cx, copies);
        }
        filled
    }

    fn is_link_slow(&self, clock: &Clock) -> bool {
        self.overflowed
            .get()
            .is_some_and(|&(has_overflowed, time)| has_overflowed && clock.age(time) >= SLOW_LINK)
    }

    /// Tells the path of what was written, and sets the timers.
    // Saves 75 instructions a datagram.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn finish_fill(
        &mut self,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        outcome: Outcome,
    ) -> Filled {
        let Outcome {
            reliable_bytes,
            unreliable_bytes,
            is_full,
            is_waiting,
        } = outcome;
        self.overflowed = IfScale::new((is_full, cx.clock.stamp()));
        if !is_full {
            cx.wakeups.clear(Due::DATA);
        }
        if self.backlogged && !is_waiting {
            cx.wakeups.stop(Timer::Pace);
            self.backlogged = is_full;
        }
        if reliable_bytes > 0 || unreliable_bytes > 0 {
            path.on_sent(cx.clock, reliable_bytes, unreliable_bytes);
        }
        if reliable_bytes > 0 {
            self.flight.keep_timed(cx, path.rtt());
        }
        Filled {
            len: (reliable_bytes + unreliable_bytes) as usize,
            reliable: reliable_bytes > 0,
            unreliable: unreliable_bytes > 0,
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
    pub(crate) fn on_loss_timer(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
    ) -> bool {
        let losses = self
            .flight
            .detect_losses(channels, cx, path, self.flow.credit().units);
        if losses.records > 0 && !cx.params.has(Extensions::CREDIT) {
            path.on_datagrams(cx.clock, 0, losses.records);
        }
        self.mark_sendable(cx);
        losses.timed_out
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
