//! Fills a datagram with lost commands, redundant copies, and then new messages.
//!
//! Fragments are cut and numbers given out only here, since a numbered command can never be
//! withdrawn.

use super::record::{Outgoing, credit_units, flag, weight};
use super::schedule::Schedule;
use super::{Outbound, Sender};
use crate::transport::clock::Alarm;
use crate::transport::context::{Agreed, Context};
use crate::transport::path::{Allowance, Path};
use crate::transport::store::{Block, Cursor, Key, Space};
use crate::transport::{Delivery, DropCause};
use crate::wire::{BufferFull, Carrier, Fragment, Sequence, Writer};

/// A stock receiver stops acking when it holds this much, even the command that would free it.
const STOCK_WAITING_BYTES: u64 = 32 << 20;

/// Why nothing more of a channel went into a datagram.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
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
struct Filling<'a, 'w> {
    writer: &'a mut Writer<'w>,
    path: &'a mut Path,
    allowance: Allowance,
    unreliable_bytes: usize,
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
            Some(redundancy) if !self.backlogged && allowance.window > 0 => {
                redundancy.copies(cx, path)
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
            channels[usize::from(number)].note_waiting(&mut cx.shared.pool, &cx.shared.clock);
            next = Schedule::after(channels, number);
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
                stats.resends += 1;
                stats.resent_bytes += u64::from(record.len);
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
            next = Schedule::after(channels, number);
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

    #[inline]
    fn send_channel(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        filling: &mut Filling<'_, '_>,
    ) -> Result<(), Stop> {
        while let Some(block) = channel.queue.first() {
            // The next command: all of the message, or its next fragment.
            let mut command: Outgoing = *cx.shared.pool.record(block);
            let (left, is_first) = (command.len, command.offset == 0);
            let mut overhead = if command.delivery().is_reliable() {
                6
            } else {
                8
            };
            if command.total > cx.terms.max_unfragmented() {
                (command.len, overhead) = (left.min(cx.terms.fragment_len()), Fragment::OVERHEAD);
            }
            if is_first && has_expired(&command, cx) {
                self.withdraw(channel, cx, block, DropCause::Expired);
                continue;
            }
            if is_first
                && command.delivery() == Delivery::Unreliable
                && channel.unreliable == Sequence(u16::MAX)
            {
                // Only a reliable message restarts the unreliable numbers.
                cx.shared.pool.node_mut(block).flags &= !Delivery::FLAGS;
                continue;
            }

            match command.delivery().is_reliable() {
                true => self.may_launch(channel, cx, filling, &command)?,
                false if filling.allowance.unreliable => {}
                false => return Err(Stop::Blocked),
            }
            if filling.writer.room() < overhead + command.len as usize {
                return Err(Stop::DatagramFull);
            }
            if command.delivery().is_reliable() {
                self.launch(
                    channel,
                    cx,
                    filling.writer,
                    block,
                    command,
                    command.len == left,
                )?;
            } else if is_first && !filling.path.throttle.passes() {
                self.withdraw(channel, cx, block, DropCause::Throttled);
            } else {
                filling.unreliable_bytes += overhead + command.len as usize;
                self.send_unreliable(
                    channel,
                    cx,
                    filling.writer,
                    block,
                    command,
                    command.len == left,
                )?;
            }
        }
        Ok(())
    }

    #[inline]
    fn may_launch(
        &self,
        channel: &Outbound,
        cx: &Context<'_, '_>,
        filling: &Filling<'_, '_>,
        command: &Outgoing,
    ) -> Result<(), Stop> {
        let flight = &self.flight;
        // Commands that the peer keeps refusing must not use up what another channel needs.
        let sidesteps_stall = || flight.stalled && channel.oldest().is_none();

        let is_express =
            || !command.is(flag::WAITED) && command.total <= u32::from(cx.terms.room) / 2;
        if flight.bytes >= filling.allowance.window
            && !(is_express() && flight.bytes < filling.allowance.express_window)
            && !(sidesteps_stall() && filling.allowance.window > 0)
        {
            return Err(Stop::Congestion);
        }
        let in_window = flight.unacked_bytes == 0
            || flight.unacked_bytes + weight(command.len) <= filling.path.peer_window
            || command.offset > 0 && sidesteps_stall();
        let has_credit = !cx.terms.has(Agreed::Credit)
            || flight.unacked_units + credit_units(cx.terms, command.len)
                <= self.credit.units.into()
            || self.credit.one_more && (flight.unacked_units == 0 || sidesteps_stall());
        let would_clog = !cx.terms.has(Agreed::Sizes)
            && command.offset == 0
            && self.begun_bytes + u64::from(command.total) >= STOCK_WAITING_BYTES
            && self.begun_bytes > 0;
        match in_window
            && has_credit
            && !would_clog
            && channel.has_number(&cx.shared.pool, cx.terms)
        {
            true => Ok(()),
            false => Err(Stop::Blocked),
        }
    }

    #[inline]
    fn launch(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
        message: Block,
        mut command: Outgoing,
        is_last: bool,
    ) -> Result<(), Stop> {
        let block = if is_last {
            message
        } else {
            self.account
                .borrow_block(cx.shared, message)
                .ok_or(Stop::Blocked)?
        };
        let sequence = channel.reliable.advance();
        channel.unreliable = Sequence(0);
        if command.offset == 0 {
            channel.start = sequence;
            self.begun_bytes += u64::from(command.total);
            commit(cx, message, &mut command);
        }
        command.node.key = Key::new(cx.slot, command.node.key.channel, Space::Unacked, sequence);
        (command.start, command.sends) = (channel.start, 1);
        (command.time, command.order) = (cx.shared.clock.stamp(), self.flight.next_order);
        let rest = command.emit(&cx.shared.pool, cx.terms, writer)?;

        if is_last {
            channel.queue.pop(&mut cx.shared.pool);
        } else {
            cut(cx, message, command.len, rest);
            command.node.flags = command.node.flags & Delivery::FLAGS | flag::BORROWED;
            command.link = message;
        }
        *cx.shared.pool.record_mut(block) = command;
        channel.push_command(&mut cx.shared.pool, block);
        self.flight.launch(cx, block, &command);
        Ok(())
    }

    #[inline]
    fn send_unreliable(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
        message: Block,
        mut command: Outgoing,
        is_last: bool,
    ) -> Result<(), Stop> {
        if command.offset == 0 {
            commit(cx, message, &mut command);
        }
        let carrier = if command.delivery() == Delivery::Unsequenced {
            command.node.key.number = Sequence(0);
            Carrier::Unsequenced(self.group.advance())
        } else {
            command.node.key.number = channel.reliable;
            command.start = if command.offset == 0 {
                channel.unreliable.advance()
            } else {
                channel.unreliable
            };
            command.fragment(cx.terms).map_or(
                Carrier::Unreliable(command.start),
                Carrier::UnreliableFragment,
            )
        };
        let rest = command.emit_as(carrier, &cx.shared.pool, writer)?;
        if is_last {
            channel.queue.pop(&mut cx.shared.pool);
            self.account.release(cx.shared, message);
        } else {
            cut(cx, message, command.len, rest);
        }
        Ok(())
    }
}

#[inline]
fn has_expired(message: &Outgoing, cx: &Context<'_, '_>) -> bool {
    const TIMED: u16 = flag::EXPIRES | flag::WAITED;
    cfg!(feature = "pacing")
        && message.node.flags & TIMED == TIMED
        && cx.shared.clock.age(message.time).cast_signed() > 0
}

/// Once a message has begun to leave, nothing can replace it.
#[inline]
fn commit(cx: &mut Context<'_, '_>, message: Block, command: &mut Outgoing) {
    if cfg!(feature = "pacing") && command.is(flag::REPLACEABLE) {
        cx.shared.pool.forget(message);
        command.node.flags &= !flag::REPLACEABLE;
        cx.shared.pool.node_mut(message).flags = command.node.flags;
    }
}

/// Shortens `message` by the `len` bytes before `rest`.
#[inline]
fn cut(cx: &mut Context<'_, '_>, message: Block, len: u32, rest: Cursor) {
    let record: &mut Outgoing = cx.shared.pool.record_mut(message);
    (record.data, record.offset, record.len) = (rest, record.offset + len, record.len - len);
}
