//! Lets a burst of small messages share one record.
//!
//! While a channel's last message is unsent, more of its kind are appended to its payload as they
//! will travel, with the numbers that they get if nothing goes before them. The bundle is then
//! scheduled, logged, sent again and freed as one, so each further message costs little more than
//! its copy.

use super::account::Account;
use super::record::{Outgoing, flag};
use super::{Message, Outbound, Sender};
use crate::context::{Agreed, Context, Shared};
use crate::store::{Block, Cursor};
use crate::wire::{Carrier, run};
use crate::{Delivery, MessageId};

/// A bundle leaves this much of its datagram for acks.
const ROOM_FOR_ACKS: u32 = 32;
/// A peer with less credit than this could be overrun by one bundle.
const AMPLE_CREDIT: u16 = 512;
/// No more than 255 messages fit in this.
const MOST_FOLLOWING: u32 = u8::MAX as u32 * Carrier::Reliable.overhead() as u32;

/// The end of a channel's last message, while others may follow it.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Bundle {
    end: Cursor,
    /// The bytes that may still be added. Zero once it is closed.
    room: u16,
    /// How many messages follow the first.
    followers: u8,
    is_reliable: bool,
}

impl Outbound {
    #[inline]
    pub(super) fn close_bundle(&mut self) {
        if let Some(bundle) = self.bundle.get_mut() {
            bundle.room = 0;
        }
    }
}

impl Sender {
    /// Lets others follow `message`, which has just been queued with no options and ends at `end`.
    #[inline]
    pub(super) fn open_bundle(
        &self,
        channel: &mut Outbound,
        cx: &Context<'_, '_>,
        message: &Message,
        end: Cursor,
    ) {
        let is_possible = match message.delivery {
            Delivery::Reliable => {
                !cx.terms.has(Agreed::Credit) || self.credit.units >= AMPLE_CREDIT
            }
            // None of them may be the one that has to go reliably.
            Delivery::Unreliable => {
                u32::from(channel.unreliable.0) + self.account.messages
                    < u32::from(u16::MAX - u16::from(u8::MAX))
            }
            _ => false,
        };
        if let Some(bundle) = channel.bundle.get_mut().filter(|_| is_possible) {
            let most = (cx.terms.max_unfragmented() - ROOM_FOR_ACKS)
                .min(Message::limit(cx, message.delivery));
            *bundle = Bundle {
                end,
                room: most.saturating_sub(message.len).min(MOST_FOLLOWING) as u16,
                followers: 0,
                is_reliable: message.delivery.is_reliable(),
            };
        }
    }

    /// Adds a message to the channel's bundle, if it has one with room.
    #[inline]
    pub(crate) fn follow(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        number: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<MessageId> {
        let bundle = channel.bundle.get_mut().filter(|bundle| bundle.room > 0)?;
        let (block, len) = (channel.queue.last()?, payload.len() as u16);
        let ahead = u16::from(bundle.followers) + 2;
        match (delivery, bundle.is_reliable) {
            (Delivery::Reliable, true) => {
                let header = run::reliable_header(number, channel.reliable.plus(ahead), len);
                bundle.append(&mut self.account, cx.shared, block, header, payload)?
            }
            (Delivery::Unreliable, false) => {
                let count = channel.unreliable.plus(ahead);
                let header = run::unreliable_header(number, channel.reliable, count, len);
                bundle.append(&mut self.account, cx.shared, block, header, payload)?
            }
            _ => return None,
        }
        self.account.bytes += payload.len() as u64;
        self.account.messages += 1;
        cx.counters.update(|stats| stats.messages_sent += 1);
        Some(self.new_id())
    }
}

impl Bundle {
    /// Adds a command to the record `block`, if it fits and can be paid for.
    #[inline(always)]
    fn append<const N: usize>(
        &mut self,
        account: &mut Account,
        shared: &mut Shared<'_>,
        block: Block,
        header: [u8; N],
        payload: &[u8],
    ) -> Option<()> {
        let len = N + payload.len();
        let room = usize::from(self.room).checked_sub(len)?;
        if len > shared.pool.room_at(self.end) {
            account.enlarge(shared, block, len as u32)?;
        }
        self.end = shared.pool.append_with(self.end, header, payload);
        (self.room, self.followers) = (room as u16, self.followers + 1);
        let last = shared.pool.block_at(self.end);
        let record: &mut Outgoing = shared.pool.record_mut(block);
        if self.followers == 1 {
            (record.node.flags, record.id) = (record.node.flags | flag::BUNDLE, record.len);
        }
        record.len += len as u32;
        (record.total, record.link, record.spare) = (record.len, last, self.followers);
        Some(())
    }
}
