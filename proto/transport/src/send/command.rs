//! Turns a channel's queued messages into commands.
//!
//! Fragments are cut and numbers given out only here, since a numbered command can never be
//! withdrawn.

use super::BEGINS_MUCH;
use super::fill::{Filling, Stop};
use super::record::{Outgoing, flag, weight};
use super::{Outbound, Sender};
use crate::context::{Agreed, Context};
use crate::store::{Block, Cursor, Key, SCALE, Space};
use crate::wire::{Carrier, Fragment, Sequence, Writer};
use crate::{Delivery, DropCause};

/// A stock receiver stops acking when it holds this much, even the command that would free it.
const STOCK_WAITING_BYTES: u64 = 32 << 20;

impl Sender {
    /// Writes commands until the channel's queue is empty, or says what stopped that.
    #[inline]
    pub(super) fn send_channel(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        filling: &mut Filling<'_, '_>,
    ) -> Result<(), Stop> {
        channel.close_bundle();
        while let Some(block) = channel.queue.first() {
            let message: &Outgoing = cx.shared.pool.record(block);
            let (delivery, is_first) = (message.delivery(), message.offset == 0);
            if is_first && has_expired(message, cx) {
                self.withdraw(channel, cx, block, DropCause::Expired);
                continue;
            }
            if delivery == Delivery::Unreliable
                && is_first
                && channel.unreliable == Sequence(u16::MAX)
            {
                // Only a reliable message restarts the unreliable numbers.
                cx.shared.pool.node_mut(block).flags &= !Delivery::FLAGS;
                continue;
            }
            let (len, overhead) = match message.total > cx.terms.max_unfragmented() {
                true => (message.len.min(cx.terms.fragment_len()), Fragment::OVERHEAD),
                false => (message.len, delivery.whole_overhead()),
            };
            if filling.writer.room() < overhead + len as usize {
                return Err(Stop::DatagramFull);
            }

            if delivery.is_reliable() {
                self.may_launch(channel, cx, filling, message, len)?;
                self.launch(channel, cx, filling.writer, block, len)?;
            } else if !filling.allowance.unreliable {
                return Err(Stop::Blocked);
            } else if is_first && !filling.path.admits_unreliable() {
                self.withdraw(channel, cx, block, DropCause::Throttled);
            } else {
                filling.unreliable_bytes += overhead + len as usize;
                self.send_unreliable(channel, cx, filling.writer, block, len)?;
            }
        }
        Ok(())
    }

    /// Whether the next `len` bytes of `message` may go now.
    #[inline]
    fn may_launch(
        &self,
        channel: &Outbound,
        cx: &Context<'_, '_>,
        filling: &Filling<'_, '_>,
        message: &Outgoing,
        len: u32,
    ) -> Result<(), Stop> {
        let (flight, allowance) = (&self.flight, &filling.allowance);
        // Commands that the peer keeps refusing must not use up what another channel needs.
        let sidesteps_stall = || flight.stalled && channel.oldest().is_none();
        let is_express =
            || !message.is(flag::WAITED) && message.total <= u32::from(cx.terms.room) / 2;
        let fits_path = flight.bytes < allowance.window
            || is_express() && flight.bytes < allowance.express_window
            || sidesteps_stall() && allowance.window > 0;
        if !fits_path {
            return Err(Stop::Congestion);
        }

        let fits_window = flight.unacked_bytes + weight(len) <= filling.path.peer_window()
            || flight.unacked_bytes == 0
            || message.offset > 0 && sidesteps_stall();
        let has_credit = !cx.terms.has(Agreed::Credit)
            || flight.unacked_units + message.credit_units(cx.terms, len)
                <= u32::from(self.credit.units)
            || self.credit.one_more && (flight.unacked_units == 0 || sidesteps_stall());
        // The peer has room to put only one long message together. Each further one may take half as
        // much of what is left.
        let would_crowd = cx.terms.has(Agreed::Credit)
            && self.part_sent > 0
            && message.offset == 0
            && message.len > len
            && message.total
                > (u32::from(self.credit.units) << cx.terms.credit_shift >> 1)
                    .unbounded_shr(self.part_sent.into());
        let would_clog = BEGINS_MUCH
            && !cx.terms.has(Agreed::Sizes)
            && self.begun_bytes + u64::from(message.total) >= STOCK_WAITING_BYTES
            && self.begun_bytes > 0
            && message.offset == 0;
        let has_numbers =
            !BEGINS_MUCH || channel.has_numbers(&cx.shared.pool, cx.terms, 1 + message.followers());
        if fits_window && has_credit && !would_crowd && !would_clog && has_numbers {
            Ok(())
        } else {
            Err(Stop::Blocked)
        }
    }

    /// Makes a command of the next `len` bytes of `message`, and writes it.
    #[inline]
    fn launch(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
        message: Block,
        len: u32,
    ) -> Result<(), Stop> {
        let is_last = cx.shared.pool.record::<Outgoing>(message).len == len;
        let block = if is_last {
            message
        } else {
            self.account
                .borrow_block(cx.shared, message)
                .ok_or(Stop::Blocked)?
        };
        commit(cx, message);
        if is_last {
            channel.queue.pop(&mut cx.shared.pool);
        } else {
            let whole: Outgoing = *cx.shared.pool.record(message);
            let fragment = cx.shared.pool.record_mut(block);
            *fragment = Outgoing {
                len,
                link: message,
                ..whole
            };
            fragment.node.flags = whole.node.flags & Delivery::FLAGS | flag::BORROWED;
        }

        let command: &mut Outgoing = cx.shared.pool.record_mut(block);
        if cx.terms.has(Agreed::Credit) && !command.is(flag::PIECE) {
            self.part_sent = self.part_sent - u8::from(command.offset > 0) + u8::from(!is_last);
        }
        let sequence = channel.reliable.plus(1);
        (channel.reliable, channel.unreliable) = (sequence.plus(command.followers()), Sequence(0));
        if command.offset == 0 {
            channel.start = sequence;
            if BEGINS_MUCH {
                self.begun_bytes += u64::from(command.total);
            }
        }
        command.node.key = Key::new(cx.slot, command.node.key.channel, Space::Unacked, sequence);
        (command.start, command.sends) = (channel.start, 1);
        (command.time, command.order) = (cx.shared.clock.stamp(), self.flight.next_order);
        channel.push_command(&mut cx.shared.pool, block);
        self.flight.launch(cx, block);

        let rest =
            cx.shared
                .pool
                .record::<Outgoing>(block)
                .emit(&cx.shared.pool, cx.terms, writer)?;
        if !is_last {
            cut(cx, message, len, rest);
        }
        Ok(())
    }

    #[inline]
    fn send_unreliable(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
        block: Block,
        len: u32,
    ) -> Result<(), Stop> {
        commit(cx, block);
        let message: &Outgoing = cx.shared.pool.record(block);
        let (carrier, sequence) = if message.delivery() == Delivery::Unsequenced {
            (Carrier::Unsequenced(self.group.advance()), Sequence(0))
        } else {
            let number = channel.unreliable.plus((message.offset == 0).into());
            channel.unreliable = number.plus(message.followers());
            (
                message
                    .fragment(cx.terms, number)
                    .map_or(Carrier::Unreliable(number), Carrier::UnreliableFragment),
                channel.reliable,
            )
        };
        let rest = message.emit_as(carrier, sequence, len, &cx.shared.pool, writer)?;
        if SCALE && message.is(flag::RESERVE) {
            self.account
                .progress
                .advance(&cx.shared.clock, message.node.key.channel, len);
        }
        if message.len == len {
            channel.queue.pop(&mut cx.shared.pool);
            self.account.release(cx.shared, block);
        } else {
            cut(cx, block, len, rest);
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
fn commit(cx: &mut Context<'_, '_>, message: Block) {
    if cfg!(feature = "pacing") && cx.shared.pool.node(message).flags & flag::REPLACEABLE != 0 {
        cx.shared.pool.forget(message);
        cx.shared.pool.node_mut(message).flags &= !flag::REPLACEABLE;
    }
}

/// Shortens `message` by the `len` bytes before `rest`.
#[inline]
fn cut(cx: &mut Context<'_, '_>, message: Block, len: u32, rest: Cursor) {
    let record: &mut Outgoing = cx.shared.pool.record_mut(message);
    (record.data, record.offset, record.len) = (rest, record.offset + len, record.len - len);
}
