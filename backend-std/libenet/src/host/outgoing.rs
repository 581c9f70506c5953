//! The packets that a program has sent to one peer, for as long as C ENet would hold them: an
//! unreliable one until it has left, and a reliable one until it is acked.
//!
//! senet's pool is bounded and C ENet's queue is not, so what finds no room waits here.

use std::collections::VecDeque;
use std::mem;

use senet_transport::{Delivery, MessageId, PeerId, SendError, SendOptions};

use super::engine::Core;
use crate::ffi::Reference;

/// A receipt covers all before it on its channel, so a run of small packets shares one. The run
/// ends once it has this many bytes, each packet counting [`LEAST_WEIGHT`] or more.
const BYTES_PER_RECEIPT: usize = 1024;
const LEAST_WEIGHT: usize = 16;

/// References whose work is done. Dropping one can run the program's free callback.
pub type Released = VecDeque<Reference>;

pub struct Message {
    pub packet: Reference,
    pub channel: u8,
    pub delivery: Delivery,
}

#[derive(Default)]
struct Channel {
    /// The first of these found no room.
    backlog: VecDeque<Message>,
    /// With their lengths.
    unacked: VecDeque<(Reference, usize)>,
    /// How many have left `unacked`.
    acked: u64,
    /// The weight of the packets since the last receipt.
    uncovered: usize,
}

struct Receipt {
    message: MessageId,
    channel: u8,
    /// What the channel's `acked` becomes.
    acked: u64,
}

#[derive(Default)]
pub struct Outgoing {
    /// In the order sent, since the last service or flush. Until then a program may change a packet.
    queued: VecDeque<Message>,
    channels: Vec<Channel>,
    receipts: VecDeque<Receipt>,
    backlog_len: usize,
    unacked_bytes: usize,
}

impl Outgoing {
    pub fn push(&mut self, message: Message) {
        if self.channels.len() <= message.channel.into() {
            self.channels
                .resize_with(usize::from(message.channel) + 1, Channel::default);
        }
        self.queued.push_back(message);
    }

    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty() || self.backlog_len > 0
    }

    pub fn has_unacked(&self) -> bool {
        !self.receipts.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_queued() && !self.has_unacked()
    }

    pub fn unacked_bytes(&self) -> usize {
        self.unacked_bytes
    }

    /// Hands `core` all that it has room for. A full channel holds up no other.
    pub fn submit(&mut self, core: &mut Core, peer: PeerId, released: &mut Released) {
        if self.backlog_len > 0 {
            for channel in 0..self.channels.len() {
                self.submit_backlog(channel, core, peer, released);
            }
        }
        while let Some(message) = self.queued.pop_front() {
            let channel = usize::from(message.channel);
            let is_followed = is_followed(&message, self.queued.front());
            let refused = match self.channels[channel].backlog.is_empty() {
                true => self.offer(message, is_followed, core, peer, released),
                false => Some(message),
            };
            self.backlog_len += usize::from(refused.is_some());
            self.channels[channel].backlog.extend(refused);
        }
    }

    fn submit_backlog(
        &mut self,
        channel: usize,
        core: &mut Core,
        peer: PeerId,
        released: &mut Released,
    ) {
        while let Some(message) = self.channels[channel].backlog.pop_front() {
            let is_followed = is_followed(&message, self.channels[channel].backlog.front());
            if let Some(refused) = self.offer(message, is_followed, core, peer, released) {
                return self.channels[channel].backlog.push_front(refused);
            }
            self.backlog_len -= 1;
        }
    }

    /// Gives the message back if there is no room for it.
    fn offer(
        &mut self,
        message: Message,
        is_followed: bool,
        core: &mut Core,
        peer: PeerId,
        released: &mut Released,
    ) -> Option<Message> {
        let Message {
            channel: number,
            delivery,
            ..
        } = message;
        let (bytes, channel) = (
            message.packet.bytes(),
            &mut self.channels[usize::from(number)],
        );
        let uncovered = channel.uncovered + bytes.len().max(LEAST_WEIGHT);
        let shares_receipt = is_followed
            && uncovered < BYTES_PER_RECEIPT
            && message.packet.free_callback.get().is_none();
        let has_receipt = delivery.is_reliable() && !shares_receipt;
        let (len, outcome) = match has_receipt {
            true => (
                bytes.len(),
                core.send_with(
                    peer,
                    number,
                    delivery,
                    bytes,
                    SendOptions::new().with_receipt(),
                ),
            ),
            false => (bytes.len(), core.send(peer, number, delivery, bytes)),
        };
        match outcome {
            Ok(id) if delivery.is_reliable() => {
                channel.unacked.push_back((message.packet, len));
                channel.uncovered = if has_receipt { 0 } else { uncovered };
                self.unacked_bytes += len;
                self.receipts.extend(has_receipt.then(|| Receipt {
                    message: id,
                    channel: number,
                    acked: channel.acked + channel.unacked.len() as u64,
                }));
            }
            Ok(_) => released.push_back(message.packet.sent()),
            Err(SendError::Full) => return Some(message),
            Err(error) => {
                log::warn!("a packet for peer {peer} was dropped: {error}");
                released.push_back(message.packet);
            }
        }
        None
    }

    pub fn on_delivered(&mut self, message: MessageId, released: &mut Released) {
        let position = self
            .receipts
            .iter()
            .position(|receipt| receipt.message == message);
        let Some(receipt) = position.and_then(|position| self.receipts.remove(position)) else {
            return;
        };
        let channel = &mut self.channels[usize::from(receipt.channel)];
        while channel.acked < receipt.acked
            && let Some((packet, len)) = channel.unacked.pop_front()
        {
            channel.acked += 1;
            self.unacked_bytes -= len;
            released.push_back(packet.sent());
        }
    }

    pub fn abandon(&mut self, released: &mut Released) {
        let Self {
            queued,
            mut channels,
            ..
        } = mem::take(self);
        let unacked = channels
            .iter_mut()
            .flat_map(|channel| channel.unacked.drain(..));
        released.extend(unacked.map(|(packet, _)| packet));
        let backlogs = channels.into_iter().flat_map(|channel| channel.backlog);
        released.extend(backlogs.chain(queued).map(|message| message.packet));
    }
}

/// Whether `next` can carry the receipt for `message`.
fn is_followed(message: &Message, next: Option<&Message>) -> bool {
    next.is_some_and(|next| next.channel == message.channel && next.delivery.is_reliable())
}
