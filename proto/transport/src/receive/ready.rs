//! The messages that the program can take, oldest first.

use super::record::{Extent, Stored, Unread};
use crate::context::Context;
use crate::error::InboxTooSmall;
use crate::event::{Event, Waiting};
use crate::features::{BATCHING, FAST_PATHS, IfStreaming};
use crate::id::PeerId;
use crate::options::Delivery;
use crate::store::{Block, Cursor, Kind, List, Pool};
use crate::time::Instant;
use crate::wire::run;

/// A message that the program may have at once, without its being queued.
#[repr(C)]
pub(crate) struct Offered<'a> {
    pub(crate) payload: &'a [u8],
    pub(crate) arrived: Instant,
    pub(crate) peer: PeerId,
    pub(crate) delivery: Delivery,
    pub(crate) channel: u8,
}

/// The program's side of an offer. It says whether it has taken the message.
pub(crate) type Take<'a> = &'a mut dyn FnMut(&Offered<'_>) -> bool;

/// An event, and its record if that is now spent.
type Taken<'b, A> = (Event<'b, A>, Option<Block>);

/// Where one peer's messages are offered, if anywhere.
pub(crate) struct Sink<'a> {
    pub(crate) peer: PeerId,
    pub(crate) take: Option<Take<'a>>,
}

impl Sink<'_> {
    /// Has everything queued.
    pub(crate) fn none() -> Self {
        Self {
            peer: PeerId {
                slot: 0,
                generation: 0,
            },
            take: None,
        }
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Ready {
    records: List,
    /// Those of paused channels.
    held: IfStreaming<List>,
    bytes: u32,
    paused: bool,
    /// The first message was too long for the last inbox.
    was_too_long: bool,
}

impl Ready {
    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn bytes(&self) -> u32 {
        self.bytes
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub(super) fn last(&self) -> Option<Block> {
        self.records.last()
    }

    pub(super) fn records(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        let held = self.held.get().into_iter().flat_map(|held| held.iter(pool));
        self.records.iter(pool).chain(held)
    }

    /// Sets the records of `channel` aside, or puts them back behind the others.
    pub(super) fn set_held(&mut self, pool: &mut Pool<'_>, channel: u8, held: bool) {
        let (from, to) = match (self.held.get_mut(), held) {
            (Some(aside), true) => (&mut self.records, aside),
            (Some(aside), false) => (aside, &mut self.records),
            (None, _) => return,
        };
        let mut all = core::mem::replace(from, bytemuck::zeroed());
        while let Some(block) = all.pop(pool) {
            match pool[block].node.key.channel == channel {
                true => to.push(pool, block),
                false => from.push(pool, block),
            }
        }
    }

    pub(super) fn was_too_long(&self) -> bool {
        self.was_too_long
    }

    /// Gives up the first record. For emptying the queue, so no bytes count as ready afterwards.
    pub(super) fn discard(&mut self, pool: &mut Pool<'_>) -> Option<Block> {
        self.bytes = 0;
        self.records.pop(pool)
    }

    /// Whether a message that came now would be the next that the program takes.
    pub(super) fn can_offer(&self, sink: &Sink<'_>) -> bool {
        FAST_PATHS && sink.take.is_some() && self.is_empty() && !self.paused
    }

    /// Returns whether the program has taken the message.
    pub(super) fn offer(
        &self,
        sink: &mut Sink<'_>,
        now: Instant,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> bool {
        let offered = Offered {
            peer: sink.peer,
            channel,
            delivery,
            payload,
            arrived: now,
        };
        self.can_offer(sink) && sink.take.as_mut().is_some_and(|take| take(&offered))
    }

    pub(super) fn push(&mut self, pool: &mut Pool<'_>, block: Block) {
        self.bytes += pool[block].head::<Stored>().len;
        self.records.push(pool, block);
    }

    /// The last record has gained messages with `bytes` of payload.
    pub(super) fn note_followers(&mut self, bytes: u32) {
        self.bytes += bytes;
    }

    pub(super) fn peek(&self, pool: &Pool<'_>, peer: PeerId) -> Option<Waiting> {
        let record = &pool[self.records.first()?];
        let stored: &Stored = record.head();
        let len = match record.node.kind {
            Kind::RECEIVED => stored.len,
            _ => record.tail::<Unread>().next_len,
        };
        Some(Waiting {
            peer,
            channel: record.node.key.channel,
            delivery: stored.delivery(),
            len: len as usize,
        })
    }

    /// Copies the next message or piece into `inbox`.
    pub(super) fn take<'b, A>(
        &mut self,
        cx: &mut Context<'_, '_>,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Taken<'b, A>>, InboxTooSmall> {
        let Some(block) = self.records.first() else {
            return Ok(None);
        };
        let pool = &mut cx.arena.pool;
        let record = &pool[block];
        let (channel, stored): (_, Stored) = (record.node.key.channel, *record.head());
        let is_run = BATCHING && record.node.kind == Kind::RECEIVED_RUN;
        let (unread, extent) = match is_run {
            true => (*record.tail(), Extent::new(0, 0)),
            false => (
                Unread::new(Cursor::payload_of(block), stored.len, 1),
                *record.tail(),
            ),
        };
        let needed = unread.next_len as usize;
        self.was_too_long = needed > inbox.len();
        let payload = inbox.get_mut(..needed).ok_or(InboxTooSmall { needed })?;
        let end = pool.read(unread.next, payload);
        self.bytes -= unread.next_len;

        let (delivery, mut spent) = (stored.delivery(), None);
        if unread.count == 1 {
            spent = self.records.pop(pool);
        } else {
            let mut len = [0; 2];
            let next = pool.read(
                pool.skip(end, run::header_len(delivery.is_reliable()) - len.len()),
                &mut len,
            );
            *pool[block].tail_mut() =
                Unread::new(next, u16::from_be_bytes(len).into(), unread.count - 1);
        }
        let (offset, total) = (extent.offset as usize, extent.total as usize);
        cx.counters
            .messages_received((offset + needed >= total).into());
        let event = match cx.settings.config.streams(extent.total) {
            true => Event::Piece {
                peer,
                channel,
                offset,
                total,
                payload,
            },
            false => Event::Message {
                peer,
                channel,
                delivery,
                payload,
                arrived: cx.clock.export(stored.arrived()),
            },
        };
        Ok(Some((event, spent)))
    }
}
