//! The usual datagram, which holds one run of messages or one more of a run of fragments.
//!
//! Everything is checked before anything is changed. So whatever is out of the ordinary is simply left
//! to [`Sender::fill`], and none of it is in the way here.

use super::{Filled, Sender};
use crate::context::Context;
use crate::params::{Extensions, Params};
use crate::path::Path;
use crate::send::channel::Outbound;
use crate::send::emit::{copy_run, write_slice, write_unreliable_run};
use crate::send::fill::Outcome;
use crate::send::flow_control::Candidate;
use crate::send::record::{Commands, Queued, QueuedFlags, Remainder, Source};
use crate::store::{Block, Cell, Records};
use crate::wire::{Throttle, Writer, run};

/// The first record of the only channel that has any.
pub(crate) struct Next<'a> {
    channel: &'a mut Outbound,
    block: Block,
}

pub(crate) enum Routine<'a> {
    ReliableRun(Next<'a>),
    UnreliableRun(Next<'a>),
    Fragment(Next<'a>),
}

impl Sender {
    /// What is next, if nothing is lost or to be repeated and no channels compete.
    pub(crate) fn routine<'a>(
        &self,
        channels: &'a mut [Outbound],
        cx: &Context<'_, '_>,
        path: &Path,
    ) -> Option<Routine<'a>> {
        if self.flight.first_lost().is_some()
            || self.is_stalled()
            || self.is_link_slow(cx.clock)
            || path.copies(cx.clock, cx.params.has(Extensions::CREDIT)) > 0
        {
            return None;
        }
        let channel = self.queue.schedule.only(channels)?;
        let block = channel.first_queued()?;
        let (record, next) = (&cx.arena.pool[block], Next { channel, block });
        Some(match record.node.kind.is_run() {
            true if record.head::<Queued>().is_reliable() => Routine::ReliableRun(next),
            true => Routine::UnreliableRun(next),
            false => Routine::Fragment(next),
        })
    }

    pub(crate) fn send_reliable_run(
        &mut self,
        Next { channel, block }: Next<'_>,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        buffer: &mut [u8],
    ) -> Option<Filled> {
        let record = lone_run(&cx.arena.pool, block, buffer.len())?;
        let window = path.allowance(cx.clock, self.next_order()).window;
        let (run, next) = (Candidate::of_run(cx.params, record), record.node.next);
        self.check_room(channel, cx.params, path, window, &run)?;

        let is_full = self
            .queue
            .take_only(channel, &mut cx.arena.pool, next.some());
        let first = self.flight.launch(channel, cx, block, &run);
        self.flow.on_sent(cx.params, &run);
        let writer = &mut Writer::new(buffer);
        let bytes = copy_run(&cx.arena.pool, block, run.weight as u16, writer).ok()?;
        run::number_reliable(bytes, run.count, first);
        Some(self.finish_fill(cx, path, Outcome::of(run.weight, 0, is_full)))
    }

    pub(crate) fn send_unreliable_run(
        &mut self,
        Next { channel, block }: Next<'_>,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        buffer: &mut [u8],
    ) -> Option<Filled> {
        let next = lone_run(&cx.arena.pool, block, buffer.len())?.node.next;
        if path.throttle_value() != Throttle::OPEN
            || !path.allowance(cx.clock, self.next_order()).unreliable
        {
            return None;
        }

        let is_full = self
            .queue
            .take_only(channel, &mut cx.arena.pool, next.some());
        let len = write_unreliable_run(
            &cx.arena.pool,
            block,
            channel,
            &mut self.group,
            &mut Writer::new(buffer),
        );
        self.queue.account.release_sent(cx.arena, cx.clock, block);
        Some(self.finish_fill(cx, path, Outcome::of(0, len.ok()?, is_full)))
    }

    /// Sends a fragment that joins the run of those before it.
    pub(crate) fn send_fragment(
        &mut self,
        Next { channel, block }: Next<'_>,
        cx: &mut Context<'_, '_>,
        path: &mut Path,
        buffer: &mut [u8],
    ) -> Option<Filled> {
        let (pool, last) = (&cx.arena.pool, self.flight.open_run(channel, cx, block)?);
        let (rest, run): (Remainder, _) = (*pool[block].tail(), &pool[last]);
        if buffer.len() < cx.params.room() as usize
            || rest.end - rest.offset <= rest.fragment_len.into()
        {
            return None;
        }
        let window = path.allowance(cx.clock, self.next_order()).window;
        let (number, flags) = (run.node.key.channel, run.tail::<Commands>().flags);
        let source = Source {
            data: rest.data,
            offset: rest.offset,
            ..*run.head()
        };
        let len = rest.fragment_len;
        let fragment = Candidate::of_slice(cx.params, pool[block].head(), &source, len.into());
        self.check_room(channel, cx.params, path, window, &fragment)?;
        self.queue.account.pay_for_slice(cx.arena, block)?;

        let pool = &mut cx.arena.pool;
        self.queue.close_run();
        let sequence = self.flight.extend(channel, pool, last, &fragment);
        self.flow.on_sent(cx.params, &fragment);
        let data = write_slice(
            pool,
            number,
            sequence,
            flags,
            &source,
            len,
            &mut Writer::new(buffer),
        )
        .ok()?;
        let rest: &mut Remainder = pool[block].tail_mut();
        (rest.data, rest.offset) = (data, source.offset + u32::from(len));
        Some(self.finish_fill(cx, path, Outcome::of(fragment.weight, 0, true)))
    }

    /// Gives `None` unless both the peer and the path's `window` plainly have room for `next`.
    fn check_room(
        &self,
        channel: &Outbound,
        params: &Params,
        path: &Path,
        window: u32,
        next: &Candidate,
    ) -> Option<()> {
        let has_room = self.flight.bytes() < window
            && self.flight.bytes() + next.weight <= path.peer_window()
            && self.flow.has_ample_room(params, channel, next);
        has_room.then_some(())
    }
}

/// The run `block`, if it is plain, fits `room`, and leaves too little of that for one behind it.
// Saves 15 instructions a datagram.
#[inline(always)]
fn lone_run(records: &Records, block: Block, room: usize) -> Option<&Cell> {
    let record = &records[block];
    let left = room.checked_sub(len_of_plain_run(record)?)?;
    if let Some(next) = record.node.next.some() {
        len_of_plain_run(&records[next]).filter(|&len| left < len && len <= room)?;
    }
    Some(record)
}

/// The length of `record`, if it is a run that cannot have expired and that no key names.
fn len_of_plain_run(record: &Cell) -> Option<usize> {
    let head: &Queued = record.head();
    let is_plain = !head
        .flags
        .intersects(QueuedFlags::REPLACEABLE | QueuedFlags::WAITED)
        || !head
            .flags
            .intersects(QueuedFlags::REPLACEABLE | QueuedFlags::EXPIRES);
    (record.node.kind.is_run() && is_plain).then(|| record.tail::<Commands>().len.into())
}
