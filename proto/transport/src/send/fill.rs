//! Fills a datagram with lost commands, redundant copies, and then new messages.

use super::record::Outgoing;

use super::{Outbound, Sender};
use crate::clock::Alarm;
use crate::context::{Agreed, Context};
use crate::path::{Allowance, Path};
use crate::wire::{BufferFull, Writer};

/// Why nothing more of a channel went into a datagram.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    DatagramFull,
    /// The congestion window or the pace.
    Congestion,
    /// The peer's window, credit or numbers, or the rate of unreliable data.
    Blocked,
}

impl From<BufferFull> for Stop {
    fn from(_: BufferFull) -> Self {
        Self::DatagramFull
    }
}

/// The state of filling one datagram.
pub(super) struct Filling<'a, 'w> {
    pub(super) writer: &'a mut Writer<'w>,
    pub(super) path: &'a mut Path,
    pub(super) allowance: Allowance,
    pub(super) unreliable_bytes: usize,
    full: bool,
    waiting: bool,
}

impl Filling<'_, '_> {
    fn note(&mut self, stop: Stop) {
        self.full |= stop == Stop::DatagramFull;
        self.waiting |= stop != Stop::DatagramFull;
        if stop == Stop::Congestion {
            self.path.on_limited();
        }
    }
}

impl Sender {
    /// Returns whether anything that was written wants an ack.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        writer: &mut Writer<'_>,
    ) -> bool {
        let (start, allowance) = (writer.position(), path.allowance(&cx.shared.clock));
        let copies = match self.redundancy.get() {
            Some(_)
                if !self.backlogged && allowance.window > 0 && cx.shared.config.redundancy > 0 =>
            {
                path.copies(&cx.shared.clock, cx.terms.has(Agreed::Credit))
            }
            _ => 0,
        };
        if let Some(redundancy) = self.redundancy.get_mut() {
            if copies > 0 {
                redundancy.repeat(&self.flight, cx, copies, writer);
            }
            redundancy.due = false;
        }

        let mut filling = Filling {
            writer,
            path,
            allowance,
            unreliable_bytes: 0,
            full: false,
            waiting: false,
        };
        if let Err(stop) = self.resend(cx, &mut filling) {
            filling.note(stop);
        }
        self.send_channels(channels, cx, &mut filling);

        let Filling {
            unreliable_bytes,
            full,
            waiting,
            ..
        } = filling;
        (self.stirred, self.backlogged) = (full, waiting || full && self.backlogged);
        self.more_at = if waiting {
            allowance.more_at
        } else {
            Alarm::NEVER
        };
        let reliable_bytes = writer.position() - start - unreliable_bytes;
        if writer.position() > start {
            path.on_sent(
                &cx.shared.clock,
                reliable_bytes as u32,
                unreliable_bytes as u32,
            );
        }
        if let Some(redundancy) = self.redundancy.get_mut().filter(|_| reliable_bytes > 0) {
            redundancy.rearm(&self.flight, cx, copies);
        }
        reliable_bytes > 0
    }

    /// The host's own bandwidth limit leaves nothing for this peer now.
    pub(crate) fn defer(&mut self, channels: &mut [Outbound], cx: &mut Context<'_, '_>) {
        let mut next = self.schedule.first().filter(|_| cfg!(feature = "pacing"));
        while let Some(number) = next {
            let channel = &mut channels[usize::from(number)];
            channel.close_bundle();
            channel.note_waiting(&mut cx.shared.pool, &cx.shared.clock);
            next = self.schedule.after(channels, number);
        }
        self.stirred = false;
    }

    #[inline]
    fn resend(
        &mut self,
        cx: &mut Context<'_, '_>,
        filling: &mut Filling<'_, '_>,
    ) -> Result<(), Stop> {
        while let Some(block) = self.flight.lost.first() {
            let is_probe = self.flight.probe_bytes > 0 && filling.allowance.express_window > 0;
            if !is_probe && self.flight.bytes >= filling.allowance.express_window {
                return Err(Stop::Congestion);
            }
            let record: &Outgoing = cx.shared.pool.record(block);
            record.emit(&cx.shared.pool, cx.terms, filling.writer)?;
            cx.counters.update(|stats| {
                stats.resends += u64::from(record.messages());
                stats.resent_bytes += u64::from(record.payload_len());
            });
            self.flight.relaunch(cx, block);
        }
        Ok(())
    }

    #[inline]
    fn send_channels(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        filling: &mut Filling<'_, '_>,
    ) {
        let (mut next, mut had_turn) = (self.schedule.first(), None);
        while let Some(number) = next
            && !filling.full
        {
            next = self.schedule.after(channels, number);
            let (channel, before) = (
                &mut channels[usize::from(number)],
                filling.writer.position(),
            );
            let Err(stop) = self.send_channel(channel, cx, filling) else {
                self.schedule.remove(channels, number);
                continue;
            };
            filling.note(stop);
            if cfg!(feature = "pacing") && stop != Stop::DatagramFull {
                channel.note_waiting(&mut cx.shared.pool, &cx.shared.clock);
            }
            if next.is_some() && filling.writer.position() > before {
                had_turn = had_turn.or(Some(number));
            }
        }
        if let Some(number) = had_turn {
            self.schedule.requeue(channels, number);
        }
    }
}
