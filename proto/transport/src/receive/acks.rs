//! The acks that a connection owes, kept as runs, and the two forms in which they are written.

use super::channel::Inbound;
use super::rhythm::Rhythm;
use super::withheld::Withheld;
use crate::clock::{Clock, Stamp};
use crate::context::Context;
use crate::features::{IfExtensions, IfHolding};
use crate::memory::AckRun;
use crate::params::{ACK_DELAY, Extensions};
use crate::stats::DropCause;
use crate::store::{Key, Space};
use crate::wakeups::{Due, Timer};
use crate::wire::extension::{AckRange, AckSummary, Credit, Extension};
use crate::wire::{CONTROL_CHANNEL, Command, Sequence, Writer};

/// Ranged acks stop waiting for a ride once this many bytes of commands are unacked.
const BYTES_WORTH_AN_ACK: u16 = 1024;
/// More units of credit than can be used up before an ack is due anyway.
const AMPLE_CREDIT: u16 = 200;
/// A ranged ack of early commands repeats this many before them, in case their own ack was lost.
const REPEATED: u8 = 6;

/// What a ranged ack says besides its ranges.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Summary {
    /// The last datagram that wanted an ack: when it came, its sent time, and which it was.
    arrived: Stamp,
    sent_time: u16,
    datagrams: Sequence,
    unacked_bytes: u16,
    /// The credit that the peer last heard of.
    advertised: Credit,
    rhythm: Rhythm,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Acks {
    first: u16,
    last: u16,
    runs: u16,
    pub(super) withheld: IfHolding<Withheld>,
    summary: IfExtensions<Summary>,
}

impl Acks {
    pub(super) fn open(&mut self, credit: Credit) {
        if let Some(summary) = self.summary.get_mut() {
            summary.advertised = credit;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs == 0
    }

    /// Whether the peer's last credit may have left it unable to send a command of `units`.
    pub(super) fn has_denied(&self, units: u32) -> bool {
        let denies = |credit: Credit| !credit.one_more && u32::from(credit.units) < units;
        self.summary
            .get()
            .is_some_and(|summary| denies(summary.advertised))
    }

    pub(super) fn on_data_sent(&mut self, clock: &Clock) {
        if let Some(summary) = self.summary.get_mut() {
            summary.rhythm.on_data_sent(clock);
        }
    }

    /// A datagram of `len` bytes has brought commands that want acks.
    pub(super) fn on_datagram(&mut self, cx: &mut Context<'_, '_>, sent_time: u16, len: u16) {
        let Some(summary) = self
            .summary
            .get_mut()
            .filter(|_| cx.params.has(Extensions::CREDIT))
        else {
            return cx.wakeups.raise(Due::ACK);
        };
        (summary.arrived, summary.sent_time) = (cx.clock.stamp(), sent_time);
        summary.datagrams.advance();
        summary.unacked_bytes = summary.unacked_bytes.saturating_add(len);
        if summary.unacked_bytes >= BYTES_WORTH_AN_ACK || summary.advertised.units < AMPLE_CREDIT {
            cx.wakeups.raise(Due::ACK);
        } else if !cx.wakeups.get(Timer::Ack).is_set() && !cx.wakeups.is_due(Due::ACK | Due::DATA) {
            cx.start(Timer::Ack, summary.rhythm.ack_delay(cx.clock));
        }
    }

    /// Acks that were to ride with data that was due have had no timer. Starts that, if they are still owed.
    pub(super) fn keep_timed(&self, cx: &mut Context<'_, '_>) {
        if let Some(summary) = self
            .summary
            .get()
            .filter(|_| !self.is_empty() && !cx.wakeups.is_due(Due::ACK))
        {
            let delay = summary.rhythm.ack_delay(cx.clock);
            cx.keep_running(
                Timer::Ack,
                delay.saturating_sub(cx.clock.age(summary.arrived)),
            );
        }
    }

    pub(super) fn owe_control(
        &mut self,
        cx: &mut Context<'_, '_>,
        sequence: Sequence,
        sent_time: u16,
        may_wait: bool,
    ) {
        self.push(cx, CONTROL_CHANNEL, sequence, 1, sent_time);
        match may_wait {
            true => cx.keep_running(Timer::Ack, ACK_DELAY),
            false => cx.wakeups.raise(Due::ACK),
        }
    }

    pub(super) fn owe(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: &mut Inbound,
        number: u8,
        sequence: Sequence,
        sent_time: u16,
    ) {
        let ranged = cx.params.has(Extensions::CREDIT);
        if ranged {
            self.owe_cumulative(cx, channel, number);
            if !sequence.is_after(channel.position()) {
                return;
            }
            // A gap means a loss, which the sender must hear of at once.
            cx.wakeups.raise(Due::ACK);
        }
        if let Some(run) = cx.arena.ack_runs.get(channel.owed.open_run)
            && (ranged || run.sent_time == sent_time)
        {
            match sequence.since(run.last) {
                0 => return,
                1 if run.count < u8::MAX - REPEATED => {
                    return (run.last, run.count) = (sequence, run.count + 1);
                }
                _ => {}
            }
        }
        channel.owed.open_run = self.push(cx, number, sequence, 1, sent_time);
    }

    // Saves 10 instructions a datagram under a layer.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn owe_cumulative(&mut self, cx: &mut Context<'_, '_>, channel: &mut Inbound, number: u8) {
        if !channel.owed.cumulative {
            channel.owed.cumulative = self.push(cx, number, Sequence(0), 0, 0) != 0;
        }
    }

    /// The last `count` commands up to the channel's position have come as a run.
    // Saves 25 instructions a datagram.
    #[inline(always)]
    pub(super) fn owe_latest(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: &mut Inbound,
        number: u8,
        count: u8,
        sent_time: u16,
    ) {
        if cx.params.has(Extensions::CREDIT) {
            return self.owe_cumulative(cx, channel, number);
        }
        let last = channel.position();
        if let Some(run) = cx.arena.ack_runs.get(channel.owed.open_run)
            && (run.sent_time, last.since(run.last)) == (sent_time, count.into())
            && let Some(count) = run.count.checked_add(count)
        {
            return (run.last, run.count) = (last, count);
        }
        channel.owed.open_run = self.push(cx, number, last, count, sent_time);
    }

    /// The last `count` commands up to the channel's position have come as a run, after one that
    /// is owed already.
    pub(super) fn owe_run(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: &mut Inbound,
        number: u8,
        count: u8,
        sent_time: u16,
    ) {
        if !cx.params.has(Extensions::CREDIT) {
            channel.owed.open_run = self.push(cx, number, channel.position(), count, sent_time);
        }
    }

    /// Returns the link to the new run, or zero if there is no room for one.
    fn push(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        last: Sequence,
        count: u8,
        sent_time: u16,
    ) -> u16 {
        let (runs, run) = (
            &mut cx.arena.ack_runs,
            AckRun {
                next: 0,
                last,
                sent_time,
                channel,
                count,
            },
        );
        let Some(link) = (usize::from(self.runs) < runs.cap())
            .then(|| runs.allocate(run))
            .flatten()
        else {
            cx.losses.dropped(DropCause::AckOverflow);
            return 0;
        };
        match runs.get(self.last) {
            Some(last) => last.next = link,
            None => self.first = link,
        }
        (self.last, self.runs) = (link, self.runs + 1);
        link
    }

    fn pop(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) -> Option<AckRun> {
        let (link, run) = (self.first, cx.arena.ack_runs.release(self.first)?);
        (self.first, self.runs) = (run.next, self.runs - 1);
        if self.runs == 0 {
            self.last = 0;
        }
        if let Some(channel) = channels.get_mut(usize::from(run.channel)) {
            channel.owed.cumulative &= run.count != 0;
            if channel.owed.open_run == link {
                channel.owed.open_run = 0;
            }
        }
        Some(run)
    }

    pub(super) fn clear(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) {
        while self.pop(channels, cx).is_some() {}
        while self.pop_withheld(cx).is_some() {}
    }

    fn pop_withheld(&mut self, cx: &mut Context<'_, '_>) -> Option<AckRun> {
        self.withheld.get_mut()?.pop(cx)
    }

    /// Owes the acks that were withheld, at once.
    pub(super) fn release(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) {
        while let Some(run) = self.pop_withheld(cx) {
            let channel = &mut channels[usize::from(run.channel)];
            self.owe(cx, channel, run.channel, run.last, run.sent_time);
            cx.wakeups.raise(Due::ACK);
        }
    }

    /// Writes as many of ENet's own acks as fit.
    pub(super) fn write_stock(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
    ) {
        while let Some(run) = cx.arena.ack_runs.get(self.first) {
            while run.count > 0 {
                let sequence = run.last.minus(u16::from(run.count) - 1);
                if Command::ack(run.channel, sequence, run.sent_time)
                    .emit_control(writer)
                    .is_err()
                {
                    return;
                }
                run.count -= 1;
            }
            self.pop(channels, cx);
        }
        cx.wakeups.clear(Due::ACK);
    }

    /// Writes one ranged ack with as many runs as fit.
    pub(super) fn write_ranged(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        credit: Credit,
        writer: &mut Writer<'_>,
    ) {
        let room = writer
            .room()
            .checked_sub(Extension::OVERHEAD + AckSummary::LEN + AckRange::LEN);
        let (Some(room), Some(state)) = (room, self.summary.get_mut()) else {
            return;
        };
        let wait = cx.clock.age(state.arrived) / AckSummary::WAIT_MICROS;
        let wait = match cx.params.has(Extensions::TICK_ACKS) {
            true if state.rhythm.announce(cx.clock) => {
                wait.min(u32::from(!AckSummary::WAITS_LONG)) as u16 | AckSummary::WAITS_LONG
            }
            true => wait.min(u32::from(!AckSummary::WAITS_LONG)) as u16,
            false => wait.min(u16::MAX.into()) as u16,
        };
        let summary = AckSummary {
            sent_time: state.sent_time,
            wait,
            datagrams: state.datagrams,
            credit,
        };
        (state.advertised, state.unacked_bytes) = (credit, 0);

        let count = usize::from(self.runs).min(1 + room / AckRange::LEN);
        let ranges = core::iter::from_fn(|| {
            self.pop(channels, cx)
                .map(|run| range_of(run, channels, cx))
        });
        let fits = summary.emit(count, ranges, writer);
        debug_assert!(fits.is_ok(), "the ranges were counted to fit");
        cx.wakeups.stop(Timer::Ack);
        match self.is_empty() {
            true => cx.wakeups.clear(Due::ACK),
            false => cx.wakeups.raise(Due::ACK),
        }
    }
}

fn range_of(run: AckRun, channels: &[Inbound], cx: &Context<'_, '_>) -> AckRange {
    let mut range = AckRange {
        channel: run.channel,
        count: run.count,
        last: run.last,
    };
    match channels.get(usize::from(run.channel)) {
        Some(channel) if run.count == 0 => range.last = channel.position(),
        Some(_) => {
            let key = |count: u8| {
                Key::new(
                    cx.slot,
                    run.channel,
                    Space::Early,
                    run.last.minus(count.into()),
                )
            };
            while range.count < run.count + REPEATED
                && cx.arena.pool.find(key(range.count)).is_some()
            {
                range.count += 1;
            }
        }
        None => {}
    }
    range
}
