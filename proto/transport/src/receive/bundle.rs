//! Lets a burst of small messages share one record.
//!
//! The commands that continue a run in order are appended to the first one's payload as they came,
//! in one copy, and are taken apart only as the program reads them.

use super::record::{Incoming, flag};
use super::{Arrival, Inbound, Receiver};
use crate::Instant;
use crate::context::Context;
use crate::store::{Cursor, Pool, Space, copy_short};
use crate::wire::run::{self, Followers};
use crate::wire::{Carrier, MAX_MTU};
use crate::{Delivery, Event, InboxTooSmall, PeerId, Waiting};

/// The next follower in the first ready record, once that record's own message has been taken.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Unpacking {
    arrived: Instant,
    payload: Cursor,
    len: u16,
    /// How many bytes from `payload` on are known to lie side by side.
    contiguous: u16,
    /// How many followers are left, this one included.
    left: u8,
    channel: u8,
    is_reliable: bool,
}

impl Unpacking {
    /// Copies this follower's payload, and moves on to the next if there is one.
    #[inline(always)]
    fn read(&mut self, pool: &Pool<'_>, payload: &mut [u8]) {
        self.left -= 1;
        let step = payload.len() + self.delivery().whole_overhead();
        let Some(contiguous) = usize::from(self.contiguous).checked_sub(step) else {
            return self.read_across_blocks(pool, payload);
        };
        let (bytes, next) = pool.view(self.payload, step);
        copy_short(payload, &bytes[..payload.len()]);
        (self.payload, self.len) = (next, run::len_ending(bytes));
        self.contiguous = contiguous as u16;
    }

    #[inline(never)]
    fn read_across_blocks(&mut self, pool: &Pool<'_>, payload: &mut [u8]) {
        let end = pool.read(self.payload, payload);
        if self.left > 0 {
            self.turn_to(pool, end);
        }
    }

    /// Moves on to the follower whose header is at `header`.
    fn turn_to(&mut self, pool: &Pool<'_>, header: Cursor) {
        let mut bytes = [0; 8];
        let bytes = &mut bytes[..self.delivery().whole_overhead()];
        (self.payload, self.len) = (pool.read(header, bytes), run::len_ending(bytes));
        // This guesses that the rest are as long. A wrong guess only costs another look.
        let rest = usize::from(self.left) * (usize::from(self.len) + bytes.len());
        self.contiguous = pool.contiguous(self.payload, rest.min(MAX_MTU)) as u16;
    }

    #[inline]
    fn delivery(&self) -> Delivery {
        if self.is_reliable {
            Delivery::Reliable
        } else {
            Delivery::Unreliable
        }
    }
}

impl Receiver {
    /// `arrival` has just been stored. Adds to it what follows it in `rest`, and returns that.
    #[inline]
    pub(crate) fn accept_followers<'a>(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        carrier: Carrier,
        rest: &'a [u8],
        sent_time: u16,
    ) -> Option<Followers<'a>> {
        // It was ready at once, and nothing that was waiting has become ready behind it.
        let block = self.ready.last().filter(|_| {
            channel.early == 0
                && channel.partial.some().is_none()
                && arrival.sequence == channel.position
        })?;
        let followers = Some(Followers::find(
            carrier,
            arrival.channel,
            arrival.sequence,
            u8::MAX,
            rest,
        ))
        .filter(|followers| followers.count > 0)?;
        let (pool, len) = (&cx.shared.pool, followers.bytes.len() as u32);
        let record: &Incoming = pool.record(block);
        let is_arrival = record.node.key == arrival.key(cx, Space::Early)
            && record.node.flags & !flag::RESERVE == arrival.delivery.flags()
            && record.unreliable == arrival.unreliable
            && arrival.delivery != Delivery::ReliableUnordered;
        if !is_arrival || len > cx.shared.budget.max_unreliable {
            return None;
        }
        let (before, after) = (
            pool.blocks_for(arrival.len()),
            pool.blocks_for(arrival.len() + len),
        );
        let has_room = match record.is(flag::RESERVE) {
            true => after <= cx.shared.incoming.quota().reserve,
            false => self.account.claim(cx.shared, after - before),
        };
        if !has_room {
            return None;
        }

        super::append(cx, block, followers.bytes);
        let (record, count) = (
            cx.shared.pool.record_mut::<Incoming>(block),
            u16::from(followers.count),
        );
        (record.total, record.followers) = (arrival.len(), count);
        self.ready_bytes += len - u32::from(count) * carrier.overhead() as u32;
        if arrival.delivery.is_reliable() {
            channel.position = channel.position.plus(count);
            self.acks
                .owe_run(cx, channel, arrival.channel, followers.count, sent_time);
        } else {
            channel.unreliable = channel.unreliable.plus(count);
        }
        Some(followers)
    }

    /// Whether the next message is a follower.
    #[inline]
    pub(crate) fn is_unpacking(&self) -> bool {
        self.unpacking
            .get()
            .is_some_and(|unpacking| unpacking.left > 0)
    }

    /// Turns to the followers of `record`, whose own message ends at `end`.
    pub(super) fn begin_unpacking(&mut self, pool: &Pool<'_>, record: &Incoming, end: Cursor) {
        if let Some(unpacking) = self.unpacking.get_mut() {
            (unpacking.arrived, unpacking.left) = (record.arrived(), record.followers as u8);
            (unpacking.channel, unpacking.is_reliable) =
                (record.node.key.channel, record.delivery().is_reliable());
            unpacking.turn_to(pool, end);
        }
    }

    pub(super) fn peek_follower(&self, peer: PeerId) -> Option<Waiting> {
        let unpacking = self
            .unpacking
            .get()
            .filter(|unpacking| unpacking.left > 0)?;
        Some(Waiting {
            peer,
            channel: unpacking.channel,
            delivery: unpacking.delivery(),
            len: unpacking.len.into(),
        })
    }

    /// Copies the next follower into `inbox`. The last one frees their record.
    #[inline(always)]
    pub(crate) fn take_follower<'b, A>(
        &mut self,
        cx: &mut Context<'_, '_>,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        let Some(unpacking) = self.unpacking.get_mut() else {
            return Ok(None);
        };
        let needed = usize::from(unpacking.len);
        let payload = inbox.get_mut(..needed).ok_or(InboxTooSmall { needed })?;
        unpacking.read(&cx.shared.pool, payload);
        let event = Event::Message {
            peer,
            channel: unpacking.channel,
            delivery: unpacking.delivery(),
            payload,
            arrived: unpacking.arrived,
        };
        self.ready_bytes -= needed as u32;
        cx.counters.update(|stats| stats.messages_received += 1);
        if unpacking.left == 0 {
            self.free_first(cx);
        }
        Ok(Some(event))
    }
}
