//! How much the peer has room for: its credit if it is senet, and what stock ENet is known to take.

use super::channel::Outbound;

use super::record::{Commands, Queued, QueuedFlags, Source};
use crate::features::{SCALE, STREAMING};
use crate::params::{Extensions, Params};
use crate::store::{Cell, RECORD_LEN};
use crate::wire::extension::Credit;

/// Whether enough can be under way to fill a stock receiver, or to outrun its numbers.
const BEGINS_MUCH: bool = SCALE || STREAMING;
/// A stock receiver stops acking when it holds this much, even the command that would free it.
const STOCK_WAITING_BYTES: u32 = 32 << 20;
/// How many short commands a channel may have unacked while a long message has all the credit.
const MOST_BESIDE_LONG: u16 = 32;

/// Reliable commands that are ready to be sent for the first time.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// Their length on the wire, and that of their payloads.
    pub(super) weight: u32,
    pub(super) payload_len: u32,
    pub(super) count: u8,
    /// What they cost of the peer's credit.
    pub(super) units: u16,
    /// Where they start in their message, and its length. A run counts as one message.
    pub(super) offset: u32,
    pub(super) total: u32,
    pub(super) has_waited: bool,
    /// They are part of a stream, which its receiver may not have to hold whole.
    pub(super) is_piece: bool,
}

impl Candidate {
    pub(super) fn of_run(params: &Params, run: &Cell) -> Self {
        let commands: &Commands = run.tail();
        let payload_len = commands.payload_len.into();
        Self {
            weight: commands.weight(),
            payload_len,
            count: commands.count,
            units: Self::units(params, commands.count, payload_len),
            offset: 0,
            total: payload_len,
            has_waited: run.head::<Queued>().is(QueuedFlags::WAITED),
            is_piece: false,
        }
    }

    /// The command with the `len` bytes at `source` of `message`.
    pub(super) fn of_slice(params: &Params, message: &Queued, source: &Source, len: u32) -> Self {
        Self {
            weight: source.overhead(true) + len,
            payload_len: len,
            count: 1,
            units: Self::units(params, 1, len),
            offset: source.offset,
            total: source.total,
            has_waited: message.is(QueuedFlags::WAITED),
            is_piece: message.is(QueuedFlags::PIECE),
        }
    }

    /// The most that `count` commands with `payload_len` in all cost of the peer's credit.
    fn units(params: &Params, count: u8, payload_len: u32) -> u16 {
        let count = u32::from(count);
        match params.has(Extensions::CREDIT) {
            true => {
                (((payload_len + count * RECORD_LEN as u32 - 1) >> params.credit_shift) + count)
                    as u16
            }
            false => 0,
        }
    }

    pub(super) fn is_short(&self, params: &Params) -> bool {
        self.total <= params.room() / 2
    }

    fn ends_message(&self) -> bool {
        self.offset + self.payload_len == self.total
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct FlowControl {
    credit: Credit,
    unacked_units: u32,
    /// Toward a stock peer, the whole length of every message that is begun and not retired.
    begun_bytes: u32,
    /// How many channels have sent some of a fragmented message and not all.
    part_sent: u8,
}

impl FlowControl {
    pub(super) fn credit(&self) -> Credit {
        self.credit
    }

    pub(super) fn set_credit(&mut self, credit: Credit) {
        self.credit = credit;
    }

    /// Whether the peer can take `next` on `channel`. `window` is the one that it has granted.
    // Saves 50 instructions a run.
    #[inline(always)]
    pub(super) fn permits(
        &self,
        params: &Params,
        unacked_bytes: u32,
        is_stalled: bool,
        window: u32,
        channel: &Outbound,
        next: &Candidate,
    ) -> bool {
        // Commands that the peer keeps refusing must not use up what another channel needs.
        let sidesteps_stall = || is_stalled && channel.oldest().is_none();
        let fits_window = unacked_bytes + next.weight <= window
            || unacked_bytes == 0
            || (next.offset > 0 || next.ends_message()) && sidesteps_stall();
        let has_room = match params.has(Extensions::CREDIT) {
            true => {
                let passes_long = || {
                    (self.part_sent > 0 || is_stalled)
                        && next.is_short(params)
                        && channel.outstanding() < MOST_BESIDE_LONG
                };
                let has_credit = self.unacked_units + u32::from(next.units)
                    <= self.credit.units.into()
                    || self.credit.one_more
                        && (self.unacked_units == 0 || sidesteps_stall() || passes_long());
                has_credit && !self.would_crowd(params, next)
            }
            false => {
                !BEGINS_MUCH
                    || next.offset > 0
                    || self.begun_bytes == 0
                    || self.begun_bytes + next.total < STOCK_WAITING_BYTES
            }
        };
        fits_window && has_room && (!BEGINS_MUCH || channel.has_numbers(next.count))
    }

    /// Whether `next`, which begins no fragmented message, is so far within the peer's room that no
    /// exception comes into it.
    pub(super) fn has_ample_room(
        &self,
        params: &Params,
        channel: &Outbound,
        next: &Candidate,
    ) -> bool {
        channel.has_ample_numbers()
            && match params.has(Extensions::CREDIT) {
                true => self.unacked_units + u32::from(next.units) <= self.credit.units.into(),
                false => next.offset > 0 || self.begun_bytes + next.total < STOCK_WAITING_BYTES,
            }
    }

    /// The peer is sure to have room to put only one long message together. Each further one may take
    /// half as much of what is left.
    fn would_crowd(&self, params: &Params, next: &Candidate) -> bool {
        self.part_sent > 0
            && next.offset == 0
            && !next.ends_message()
            && !next.is_piece
            && next.total
                > (u32::from(self.credit.units) << params.credit_shift >> 1)
                    .unbounded_shr(self.part_sent.into())
    }

    pub(super) fn on_sent(&mut self, params: &Params, sent: &Candidate) {
        if !params.has(Extensions::CREDIT) {
            self.begun_bytes += if BEGINS_MUCH && sent.offset == 0 {
                sent.total
            } else {
                0
            };
        } else if !sent.is_piece {
            self.part_sent =
                self.part_sent - u8::from(sent.offset > 0) + u8::from(!sent.ends_message());
        }
        self.unacked_units += u32::from(sent.units);
    }

    pub(super) fn on_acked(&mut self, units: u32) {
        self.unacked_units -= units;
    }

    /// A message of `total` bytes has been acked, and all before it on its channel.
    pub(super) fn on_retired(&mut self, params: &Params, total: u32) {
        if BEGINS_MUCH && !params.has(Extensions::CREDIT) {
            self.begun_bytes -= total;
        }
    }
}
