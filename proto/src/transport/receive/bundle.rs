//! Lets a burst of small messages share one record.
//!
//! The commands that continue a run in order are appended to the first one's payload as they came,
//! in one copy, and are taken apart only as the program reads them.

use super::record::Incoming;
use super::{Arrival, Inbound, Receiver};
use crate::transport::Delivery;
use crate::transport::context::Context;
use crate::transport::store::{Block, Cursor, Pool, Space};
use crate::wire::Carrier;
use crate::wire::run::{self, Followers};

/// How far the program has read into the first ready record.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Unpacking {
    /// The payload of the next follower.
    next: Cursor,
    len: u16,
    /// How many followers are left. Zero while the record's own message is.
    left: u16,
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
            channel.early == 0 && !self.has_partials && arrival.sequence == channel.position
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
            && record.node.flags == arrival.delivery.flags()
            && record.unreliable == arrival.unreliable
            && arrival.delivery != Delivery::ReliableUnordered;
        let blocks = pool.blocks_for(arrival.len() + len) - pool.blocks_for(arrival.len());
        if !is_arrival
            || len > cx.shared.budget.max_unreliable
            || !self.account.claim(cx.shared, blocks)
        {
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

    /// The length of the next message, which lies in `record`.
    #[inline]
    pub(super) fn next_len(&self, record: &Incoming) -> usize {
        match self.unpacking.get() {
            Some(unpacking) if unpacking.left > 0 => unpacking.len.into(),
            Some(_) if record.followers > 0 => record.total as usize,
            _ => record.len as usize,
        }
    }

    /// Copies out the next message, and returns whether that was the last of its record.
    #[inline]
    pub(super) fn unpack(
        &mut self,
        pool: &Pool<'_>,
        block: Block,
        record: &Incoming,
        payload: &mut [u8],
    ) -> bool {
        let (start, left) = match self.unpacking.get() {
            Some(unpacking) if unpacking.left > 0 => (unpacking.next, unpacking.left - 1),
            _ => (pool.payload(block), record.followers),
        };
        let end = pool.read(start, payload);
        let Some(unpacking) = self.unpacking.get_mut() else {
            return true;
        };
        unpacking.left = left;
        if left > 0 {
            (unpacking.next, unpacking.len) =
                match Delivery::from_flags(record.node.flags).is_reliable() {
                    true => read_header::<6>(pool, end),
                    false => read_header::<8>(pool, end),
                };
        }
        left == 0
    }
}

#[inline]
fn read_header<const N: usize>(pool: &Pool<'_>, at: Cursor) -> (Cursor, u16) {
    let mut header = [0; N];
    (pool.read(at, &mut header), run::payload_len(&header) as u16)
}
