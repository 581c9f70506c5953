//! Fills a datagram with lost commands, and then with new ones.
//!
//! Fragments are cut and numbers given out only here, since a numbered command can never be withdrawn.

use super::channel::Outbound;
use super::emit::{copy_run, write_command, write_reliable, write_slice, write_unreliable_run};
use super::flight::Flight;
use super::flow_control::{Candidate, FlowControl};
use super::queue::{SendQueue, commit, fragment_len};
use super::record::{Commands, Queued, Remainder, SentFlags, Source};
use super::split::Unfinished;

use crate::context::Context;
use crate::features::{ADAPTIVE, FAST_PATHS, PACING};
use crate::options::Delivery;
use crate::params::Extensions;
use crate::path::{Allowance, Path};
use crate::stats::DropCause;
use crate::store::{Block, Cell, Kind};
use crate::wakeups::Due;
use crate::wire::{BufferFull, Carrier, Sequence, Writer, run};

/// A longer message toward a stock peer waits until the MTU is confirmed, as it cannot be cut anew.
const LONGEST_UNCONFIRMED: u32 = 64 << 10;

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

/// What came of filling a datagram.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) reliable_bytes: u32,
    pub(super) unreliable_bytes: u32,
    /// More would have gone into a longer one.
    pub(super) is_full: bool,
    /// Something has to wait for an ack or for time to pass.
    pub(super) is_waiting: bool,
}

impl Outcome {
    /// That of a datagram for which nothing had to wait.
    pub(super) fn of(reliable_bytes: u32, unreliable_bytes: u32, is_full: bool) -> Self {
        Self {
            reliable_bytes,
            unreliable_bytes,
            is_full,
            is_waiting: false,
        }
    }
}

/// The parts of a sender, borrowed for one datagram.
pub(super) struct Fill<'a, 'c, 'm, 'w> {
    pub(super) cx: &'a mut Context<'c, 'm>,
    pub(super) writer: &'a mut Writer<'w>,
    pub(super) path: &'a mut Path,
    pub(super) queue: &'a mut SendQueue,
    pub(super) flight: &'a mut Flight,
    pub(super) flow: &'a mut FlowControl,
    /// The last number of an unsequenced message.
    pub(super) group: &'a mut Sequence,
    pub(super) allowance: Allowance,
    pub(super) outcome: Outcome,
}

impl Fill<'_, '_, '_, '_> {
    pub(super) fn run(&mut self, channels: &mut [Outbound]) {
        if self.flight.first_lost().is_some()
            && let Err(stop) = self.resend()
        {
            self.note(stop);
        }
        // The channels up to this one have to wait.
        let mut waiting = None;
        while !self.outcome.is_full
            && let Some(number) = self.queue.schedule.after(channels, waiting)
        {
            let channel = &mut channels[usize::from(number)];
            match channel
                .first_queued()
                .map_or(Ok(()), |block| self.send(channel, block))
            {
                Ok(()) => {
                    let front = channel.front(&self.cx.arena.pool);
                    self.queue
                        .schedule
                        .advance(channels, waiting, number, front);
                }
                Err(Stop::DatagramFull) => self.outcome.is_full = true,
                Err(stop) => {
                    self.note(stop);
                    channel.note_waiting(&mut self.cx.arena.pool, self.cx.clock);
                    waiting = Some(number);
                }
            }
        }
    }

    fn note(&mut self, stop: Stop) {
        self.outcome.is_full |= stop == Stop::DatagramFull;
        self.outcome.is_waiting |= stop != Stop::DatagramFull;
        if stop == Stop::Congestion {
            self.path.on_limited();
        }
    }

    fn resend(&mut self) -> Result<(), Stop> {
        while let Some(block) = self.flight.first_lost() {
            // Sent ahead of the pace, a long one would meet the queue that has just dropped it.
            let weight = self.cx.arena.pool[block].tail::<Commands>().weight();
            let window = match PACING && weight > self.cx.params.room() / 2 {
                true => self.allowance.window,
                false => self.allowance.express_window,
            };
            if !(self.flight.is_probing() && window > 0) && self.flight.bytes() >= window {
                return Err(Stop::Congestion);
            }
            match resend(
                self.cx,
                self.flight,
                block,
                self.cx.params.room(),
                self.writer,
            ) {
                Ok(()) => {}
                Err(Unfinished::DatagramFull) => return Err(Stop::DatagramFull),
                Err(Unfinished::Oversize) => {
                    self.cx.wakeups.raise(Due::OVERSIZE);
                    return Err(Stop::DatagramFull);
                }
            }
        }
        Ok(())
    }

    /// Sends, or drops, the run `block` or the next command of the message `block`.
    fn send(&mut self, channel: &mut Outbound, block: Block) -> Result<(), Stop> {
        if FAST_PATHS && self.writer.room() < run::header_len(true) {
            return Err(Stop::DatagramFull);
        }
        let record = &self.cx.arena.pool[block];
        let head: &Queued = record.head();
        match record.node.kind {
            _ if head.has_expired(self.cx.clock) => {
                self.withdraw(channel, block, DropCause::Expired)
            }
            kind if !kind.is_run() => self.cut(channel, block),
            _ if head.is_reliable() => self.send_reliable_run(channel, block),
            _ => self.send_unreliable_run(channel, block),
        }
    }

    fn withdraw(
        &mut self,
        channel: &mut Outbound,
        block: Block,
        cause: DropCause,
    ) -> Result<(), Stop> {
        self.queue.withdraw(channel, self.cx, block, cause);
        Ok(())
    }

    /// Whether `len` bytes fit the datagram. They may never, if the MTU has fallen since they were cut.
    fn fits(&self, len: u32) -> Result<bool, Stop> {
        match len as usize <= self.writer.room() {
            true => Ok(true),
            false if ADAPTIVE && len > self.cx.params.room() => Ok(false),
            false => Err(Stop::DatagramFull),
        }
    }

    fn send_reliable_run(&mut self, channel: &mut Outbound, block: Block) -> Result<(), Stop> {
        let next = Candidate::of_run(self.cx.params, &self.cx.arena.pool[block]);
        let fits = self.fits(next.weight)?;
        self.may_launch(channel, &next)?;
        commit(&mut self.cx.arena.pool, block);
        channel.dequeue_first(&mut self.cx.arena.pool);
        self.flow.on_sent(self.cx.params, &next);
        let first = self.flight.launch(channel, self.cx, block, &next);
        if !fits {
            return self.send_in_parts(block);
        }
        let bytes = copy_run(&self.cx.arena.pool, block, next.weight as u16, self.writer)?;
        run::number_reliable(bytes, next.count, first);
        Ok(())
    }

    /// Why the message of an unreliable command of `len` bytes is to be dropped, if it is.
    fn vet_unreliable(&mut self, len: u32, is_first: bool) -> Result<Option<DropCause>, Stop> {
        if !self.fits(len)? {
            Ok(Some(DropCause::TooLarge))
        } else if !self.allowance.unreliable {
            Err(Stop::Blocked)
        } else {
            Ok((is_first && !self.path.admits_unreliable()).then_some(DropCause::Throttled))
        }
    }

    /// Leaves a record that has just been launched to [`resend`], which can split it.
    fn send_in_parts(&mut self, block: Block) -> Result<(), Stop> {
        self.flight.mark_lost(&mut self.cx.arena.pool, block);
        self.outcome.is_full = true;
        Ok(())
    }

    fn send_unreliable_run(&mut self, channel: &mut Outbound, block: Block) -> Result<(), Stop> {
        let len = self.cx.arena.pool[block].tail::<Commands>().weight();
        if let Some(cause) = self.vet_unreliable(len, true)? {
            return self.withdraw(channel, block, cause);
        }
        commit(&mut self.cx.arena.pool, block);
        channel.dequeue_first(&mut self.cx.arena.pool);
        let pool = &self.cx.arena.pool;
        self.outcome.unreliable_bytes +=
            write_unreliable_run(pool, block, channel, self.group, self.writer)?;
        self.queue
            .account
            .release_sent(self.cx.arena, self.cx.clock, block);
        Ok(())
    }

    /// Sends the next command of the message `block`.
    fn cut(&mut self, channel: &mut Outbound, block: Block) -> Result<(), Stop> {
        let record = &mut self.cx.arena.pool[block];
        let Remainder {
            data,
            offset,
            end,
            total,
            fragment_len: settled,
            ..
        } = *record.tail();
        if offset == 0 && channel.unreliable_left() == 0 && !record.head::<Queued>().is_reliable() {
            record.head_mut::<Queued>().make_reliable();
        }
        let (params, is_reliable) = (&*self.cx.params, record.head::<Queued>().is_reliable());
        if is_reliable
            && settled == 0
            && total > LONGEST_UNCONFIRMED
            && params.awaits_confirmation()
        {
            self.cx.wakeups.raise(Due::PROBE);
            return Err(Stop::Blocked);
        }
        // Only a senet peer takes reliable fragments whose length changes within a message.
        let fragment_len = match settled {
            0 if total <= params.max_unfragmented(is_reliable) => 0,
            1.. if !(is_reliable && params.has(Extensions::PARTS)) => settled,
            _ => fragment_len(params, is_reliable, total),
        };
        let len = if fragment_len == 0 {
            total
        } else {
            (end - offset).min(fragment_len.into())
        };
        let source = Source {
            message: block,
            data,
            offset,
            total,
            start: Sequence(0),
            fragment_len,
        };
        let rest = match is_reliable {
            true => self.cut_reliable(channel, source, len, offset + len == end)?,
            false => match self.cut_unreliable(channel, source, len)? {
                Ok(rest) => rest,
                Err(cause) => return self.withdraw(channel, block, cause),
            },
        };
        if offset == 0 {
            commit(&mut self.cx.arena.pool, block);
        }
        let remainder: &mut Remainder = self.cx.arena.pool[block].tail_mut();
        (remainder.data, remainder.offset, remainder.fragment_len) =
            (rest, offset + len, fragment_len);
        if offset + len == end {
            channel.dequeue_first(&mut self.cx.arena.pool);
            if !is_reliable {
                self.queue.account.release(self.cx.arena, block);
            }
        }
        Ok(())
    }

    /// Makes a slice of the `len` bytes at `source` and writes it. Returns the position after them.
    fn cut_reliable(
        &mut self,
        channel: &mut Outbound,
        source: Source,
        len: u32,
        is_last: bool,
    ) -> Result<crate::store::Cursor, Stop> {
        let message = &self.cx.arena.pool[source.message];
        let (key, head): (_, Queued) = (message.node.key, *message.head());
        let mut commands = Commands::one(source.overhead(true), len, head.delivery());
        commands.flags.set(SentFlags::LAST, is_last);
        let next = Candidate::of_slice(self.cx.params, &head, &source, len);
        let fits = self.fits(next.weight)?;
        self.may_launch(channel, &next)?;
        let account = &mut self.queue.account;
        account
            .pay_for_slice(self.cx.arena, source.message)
            .ok_or(Stop::Blocked)?;
        let source = Source {
            start: channel.start_of_message(source.offset),
            ..source
        };
        let fills_datagram = !is_last && next.weight == self.cx.params.room();
        self.flow.on_sent(self.cx.params, &next);
        let sequence = match self.flight.open_run(channel, self.cx, source.message) {
            Some(run) if fills_datagram => {
                self.flight
                    .extend(channel, &mut self.cx.arena.pool, run, &next)
            }
            _ => {
                let block = self.cx.arena.pool.allocate_lone();
                self.cx.arena.pool[block] = Cell::new(Kind::SLICE, key, source, commands);
                let sequence = self.flight.launch(channel, self.cx, block, &next);
                if !fits {
                    self.send_in_parts(block)?;
                    return Ok(self.cx.arena.pool.skip(source.data, len as usize));
                }
                sequence
            }
        };
        let (pool, flags) = (&self.cx.arena.pool, commands.flags);
        Ok(write_slice(
            pool,
            key.channel,
            sequence,
            flags,
            &source,
            len as u16,
            self.writer,
        )?)
    }

    /// Writes the `len` bytes at `source`, and returns the position after them or why the message is
    /// to be dropped.
    fn cut_unreliable(
        &mut self,
        channel: &mut Outbound,
        source: Source,
        len: u32,
    ) -> Result<Result<crate::store::Cursor, DropCause>, Stop> {
        let (weight, is_first) = (source.overhead(false) + len, source.offset == 0);
        if let Some(cause) = self.vet_unreliable(weight, is_first)? {
            return Ok(Err(cause));
        }
        let message = &self.cx.arena.pool[source.message];
        let number = message.node.key.channel;
        let (carrier, follows) = match message.head::<Queued>().delivery() {
            // Otherwise such a message is always a run.
            Delivery::Unsequenced if !FAST_PATHS && source.fragment_len == 0 => {
                (Carrier::Unsequenced(self.group.advance()), Sequence(0))
            }
            _ => {
                let start = channel.number_unreliable(is_first.into());
                let fragment = Source { start, ..source }.fragment();
                (
                    fragment.map_or(Carrier::Unreliable(start), Carrier::UnreliableFragment),
                    channel.reliable(),
                )
            }
        };
        let header = carrier.header(number, follows, false, len as u16);
        let rest = write_command(&self.cx.arena.pool, header, source.data, self.writer)?;
        self.outcome.unreliable_bytes += weight;
        self.queue.account.note_gone(self.cx.clock, number, len);
        Ok(Ok(rest))
    }

    fn may_launch(&self, channel: &Outbound, next: &Candidate) -> Result<(), Stop> {
        let (flight, allowance, params) = (&*self.flight, &self.allowance, &*self.cx.params);
        let fits_path = flight.bytes() < allowance.window
            || !next.has_waited
                && next.is_short(params)
                && flight.bytes() < allowance.express_window
            || flight.is_stalled() && channel.oldest().is_none() && allowance.window > 0;
        if !fits_path {
            return Err(Stop::Congestion);
        }
        self.flow
            .permits(
                params,
                flight.unacked_bytes(),
                flight.is_stalled(),
                self.path.peer_window(),
                channel,
                next,
            )
            .then_some(())
            .ok_or(Stop::Blocked)
    }
}

/// Writes the first lost record, or more of it. `room` is that of an empty datagram.
pub(super) fn resend(
    cx: &mut Context<'_, '_>,
    flight: &mut Flight,
    block: Block,
    room: u32,
    writer: &mut Writer<'_>,
) -> Result<(), Unfinished> {
    let pool = &cx.arena.pool;
    let commands: Commands = *pool[block].tail();
    match flight
        .split
        .get_mut()
        .filter(|_| commands.weight() > cx.params.room())
    {
        Some(split) => split.write(pool, block, room, cx.params.has(Extensions::PARTS), writer)?,
        None => write_reliable(pool, block, writer)?,
    }
    cx.losses.resent(commands.count, commands.payload_len);
    flight.relaunch(cx, block);
    Ok(())
}
