//! The acks that are owed. They are kept as runs, apart from the pool, so a full pool can ack.

use super::Inbound;
use crate::DropCause;
use crate::clock::{Alarm, Stamp};
use crate::context::{Agreed, Context, Terms};
use crate::store::{Key, Space, Table};
use crate::wire::extension::{AckRange, AckSummary, Credit, Extension};
use crate::wire::{CONTROL_CHANNEL, Command, Sequence, Writer};

/// What a host has for each peer slot. Peers borrow from one another up to the cap.
pub(crate) const RUNS_PER_PEER: usize = 16;
const MOST_RUNS: u16 = 1024;
/// Ranged acks stop waiting for a ride once this much is unacked...
const BYTES_WORTH_AN_ACK: u32 = 1024;
/// ...counting this much for each command besides its payload.
const BYTES_PER_COMMAND: u32 = 6;
/// A ranged ack of early commands repeats this many before them, in case their own ack was lost.
const REPEATED: u8 = 6;

/// Consecutive commands of one channel. Links are one more than an index, or zero.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct AckRun {
    next: u16,
    last: Sequence,
    sent_time: u16,
    channel: u8,
    /// Zero stands for everything up to the channel's position.
    count: u8,
}

/// The runs of all connections.
pub(crate) struct AckRuns<'m> {
    runs: Table<'m, AckRun>,
    free: u16,
    high_water: u16,
}

impl<'m> AckRuns<'m> {
    pub(crate) fn new(runs: Table<'m, AckRun>) -> Self {
        Self {
            runs,
            free: 0,
            high_water: 0,
        }
    }

    #[inline]
    fn get(&mut self, link: u16) -> Option<&mut AckRun> {
        self.runs.get_mut(usize::from(link).wrapping_sub(1))
    }

    #[inline]
    fn allocate(&mut self, run: AckRun) -> Option<u16> {
        let link = if self.free == 0 {
            self.high_water.checked_add(1)?
        } else {
            self.free
        };
        self.free = core::mem::replace(self.get(link)?, run).next;
        self.high_water = self.high_water.max(link);
        Some(link)
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Acks {
    /// When ranged acks stop waiting for data to ride with.
    pub(crate) alarm: Alarm,
    /// The last datagram that wanted an ack: when it came, its sent time, and which it was.
    arrived: Stamp,
    sent_time: u16,
    datagrams: Sequence,
    unacked_bytes: u32,
    first: u16,
    last: u16,
    runs: u16,
    /// The credit that the peer last heard of.
    pub(super) advertised: Credit,
    /// They must go with the next datagram, even one of their own.
    pub(crate) due: bool,
}

impl Acks {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.runs == 0 && !self.due
    }

    /// A datagram has brought commands that want acks, with `bytes` of payload in all.
    #[inline]
    pub(crate) fn on_datagram(
        &mut self,
        cx: &Context<'_, '_>,
        sent_time: u16,
        commands: u32,
        bytes: u32,
    ) {
        if !cx.terms.has(Agreed::Credit) {
            self.due = self.runs > 0;
            return;
        }
        (self.arrived, self.sent_time) = (cx.shared.clock.stamp(), sent_time);
        self.datagrams.advance();
        self.unacked_bytes = self
            .unacked_bytes
            .saturating_add(bytes + commands * BYTES_PER_COMMAND);
        self.due |= self.unacked_bytes >= BYTES_WORTH_AN_ACK;
        if !self.alarm.is_set() {
            self.alarm = cx.shared.clock.alarm_in(Terms::ACK_DELAY);
        }
    }

    pub(crate) fn owe_control(
        &mut self,
        cx: &mut Context<'_, '_>,
        sequence: Sequence,
        sent_time: u16,
    ) {
        self.push(
            cx,
            AckRun {
                next: 0,
                last: sequence,
                sent_time,
                channel: CONTROL_CHANNEL,
                count: 1,
            },
        );
        self.due = true;
    }

    #[inline]
    pub(super) fn owe(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: &mut Inbound,
        number: u8,
        sequence: Sequence,
        sent_time: u16,
    ) {
        let ranged = cx.terms.has(Agreed::Credit);
        if ranged {
            if !channel.owes_cumulative {
                channel.owes_cumulative = self.push(
                    cx,
                    AckRun {
                        channel: number,
                        ..bytemuck::zeroed()
                    },
                ) != 0;
            }
            if !sequence.is_after(channel.position) {
                return;
            }
            // A gap means a loss, which the sender must hear of at once.
            self.due = true;
        }
        if let Some(run) = cx.shared.ack_runs.get(channel.open_run)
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
        channel.open_run = self.push(
            cx,
            AckRun {
                next: 0,
                last: sequence,
                sent_time,
                channel: number,
                count: 1,
            },
        );
    }

    /// The last `count` commands up to the channel's position have come as a run, after one that
    /// is owed already.
    #[inline]
    pub(super) fn owe_run(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: &mut Inbound,
        number: u8,
        count: u8,
        sent_time: u16,
    ) {
        if !cx.terms.has(Agreed::Credit) {
            channel.open_run = self.push(
                cx,
                AckRun {
                    next: 0,
                    last: channel.position,
                    sent_time,
                    channel: number,
                    count,
                },
            );
        }
    }

    fn push(&mut self, cx: &mut Context<'_, '_>, run: AckRun) -> u16 {
        let runs = &mut cx.shared.ack_runs;
        let most = (runs.runs.len() / 4).clamp(RUNS_PER_PEER, MOST_RUNS.into());
        let Some(link) = (usize::from(self.runs) < most)
            .then(|| runs.allocate(run))
            .flatten()
        else {
            cx.counters.dropped(DropCause::AckOverflow);
            return 0;
        };
        match runs.get(self.last) {
            Some(last) => last.next = link,
            None => self.first = link,
        }
        (self.last, self.runs) = (link, self.runs + 1);
        link
    }

    #[inline]
    fn pop(&mut self, channels: &mut [Inbound], runs: &mut AckRuns<'_>) -> Option<AckRun> {
        let (link, free) = (self.first, runs.free);
        let stored = runs.get(link)?;
        let run = core::mem::replace(
            stored,
            AckRun {
                next: free,
                ..*stored
            },
        );
        (runs.free, self.first, self.runs) = (link, run.next, self.runs - 1);
        if self.runs == 0 {
            self.last = 0;
        }
        if let Some(channel) = channels.get_mut(usize::from(run.channel)) {
            channel.owes_cumulative &= run.count != 0;
            if channel.open_run == link {
                channel.open_run = 0;
            }
        }
        Some(run)
    }

    pub(super) fn clear(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) {
        while self.pop(channels, &mut cx.shared.ack_runs).is_some() {}
        (self.due, self.alarm) = (false, Alarm::NEVER);
    }

    /// Writes as many of ENet's own acks as fit.
    pub(super) fn write_stock(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
    ) {
        while let Some(run) = cx.shared.ack_runs.get(self.first) {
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
            self.pop(channels, &mut cx.shared.ack_runs);
        }
        self.due = false;
    }

    /// Writes one ranged ack with as many runs as fit.
    #[inline]
    pub(super) fn write_ranged(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        credit: Credit,
        writer: &mut Writer<'_>,
    ) {
        let Some(room) = writer
            .room()
            .checked_sub(Extension::OVERHEAD + AckSummary::LEN + AckRange::LEN)
        else {
            return;
        };
        let count = usize::from(self.runs).min(1 + room / AckRange::LEN);
        let wait = (cx.shared.clock.age(self.arrived) / AckSummary::WAIT_MICROS)
            .try_into()
            .unwrap_or(u16::MAX);
        let summary = AckSummary {
            sent_time: self.sent_time,
            wait,
            datagrams: self.datagrams,
            credit,
        };
        let ranges = core::iter::from_fn(|| {
            let run = self.pop(channels, &mut cx.shared.ack_runs)?;
            Some(range_of(run, channels, cx))
        });
        if summary.emit(count, ranges, writer).is_ok() {
            (self.advertised, self.due) = (credit, self.runs > 0);
            (self.unacked_bytes, self.alarm) = (0, Alarm::NEVER);
        }
    }
}

#[inline]
fn range_of(run: AckRun, channels: &[Inbound], cx: &Context<'_, '_>) -> AckRange {
    let mut range = AckRange {
        channel: run.channel,
        count: run.count,
        last: run.last,
    };
    match channels.get(usize::from(run.channel)) {
        Some(channel) if run.count == 0 => range.last = channel.position,
        Some(_) => {
            let is_stored = |count: u8| {
                cx.shared
                    .pool
                    .find(Key::new(
                        cx.slot,
                        run.channel,
                        Space::Early,
                        run.last.minus(count.into()),
                    ))
                    .is_some()
            };
            while range.count < run.count + REPEATED && is_stored(range.count) {
                range.count += 1;
            }
        }
        None => {}
    }
    range
}
