//! Lets a burst of small messages share one record.
//!
//! While a channel's last message is unsent, more of its kind are appended to its payload as they
//! will travel, lacking only their numbers. The bundle is then scheduled, logged, sent again and
//! freed as one, so each further message costs little more than its copy.

use super::record::{Outgoing, flag};
use super::{Message, Outbound, Sender};
use crate::transport::context::{Agreed, Context};
use crate::transport::store::Cursor;
use crate::transport::{Delivery, MessageId};
use crate::wire::run;

/// A bundle leaves this much of its datagram for acks.
const ROOM_FOR_ACKS: u32 = 32;
/// A peer with less credit than this could be overrun by one bundle.
const AMPLE_CREDIT: u16 = 512;

/// The end of a channel's last message, while others may follow it.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Bundle {
    end: Cursor,
    /// The bytes that may still be added. Zero once it is closed.
    room: u16,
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
                room: most.saturating_sub(message.len) as u16,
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
        let bundle = channel.bundle.get_mut()?;
        let len = delivery.whole_overhead() + payload.len();
        if len > usize::from(bundle.room)
            || delivery
                != if bundle.is_reliable {
                    Delivery::Reliable
                } else {
                    Delivery::Unreliable
                }
        {
            return None;
        }
        let (block, shared) = (channel.queue.last()?, &mut *cx.shared);
        if len > shared.pool.room_at(bundle.end) {
            self.account.enlarge(shared, block, len as u32)?;
        }
        bundle.end = match bundle.is_reliable {
            true => shared.pool.append_with(
                bundle.end,
                run::reliable_header(number, payload.len() as u16),
                payload,
            ),
            false => shared.pool.append_with(
                bundle.end,
                run::unreliable_header(number, payload.len() as u16),
                payload,
            ),
        };
        let last = shared.pool.block_at(bundle.end);
        let record: &mut Outgoing = shared.pool.record_mut(block);
        if record.spare == 0 {
            (record.node.flags, record.id) = (record.node.flags | flag::BUNDLE, record.len);
        }
        record.len += len as u32;
        (record.total, record.link, record.spare) = (record.len, last, record.spare + 1);
        bundle.room = if record.spare == u8::MAX {
            0
        } else {
            bundle.room - len as u16
        };

        self.account.bytes += payload.len() as u64;
        self.account.messages += 1;
        cx.counters.update(|stats| stats.messages_sent += 1);
        Some(self.new_id())
    }
}
