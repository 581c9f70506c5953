//! Accepting a message into its channel's queue, or saying why not.

use super::account::{Asking, Need, Source, piece_blocks};
use super::record::{Outgoing, flag};
use super::stream::Stream;
use super::{Outbound, Sender};
use crate::clock::Stamp;
use crate::context::{Agreed, Context};
use crate::store::{Block, Cursor, Key, Space};
use crate::wire::Sequence;
use crate::{Delivery, DropCause, MessageId, SendError, SendOptions};

/// A message that its peer can take, apart from its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub(super) channel: u8,
    pub(super) delivery: Delivery,
    pub(super) len: u32,
    options: SendOptions,
}

impl Message {
    /// The longest message that can be queued whole.
    #[inline]
    pub(crate) fn limit(cx: &Context<'_, '_>, delivery: Delivery) -> u32 {
        match delivery.is_reliable() {
            true => cx
                .terms
                .max_reliable
                .min(cx.shared.config.max_message as u32),
            false => cx.terms.max_unreliable,
        }
    }

    #[inline]
    pub(crate) fn new(
        channels: &[Outbound],
        cx: &Context<'_, '_>,
        channel: u8,
        delivery: Delivery,
        len: usize,
        limit: u32,
        options: SendOptions,
    ) -> Result<Self, SendError> {
        let state = channels
            .get(usize::from(channel))
            .ok_or(SendError::NoSuchChannel {
                channels: cx.terms.channels,
            })?;
        if len > limit as usize {
            return Err(SendError::TooLarge {
                limit: limit as usize,
            });
        }
        if state.stream.get().is_some_and(Stream::is_open) {
            return Err(SendError::StreamOpen);
        }
        let delivery = match delivery {
            Delivery::ReliableUnordered if !cx.terms.has(Agreed::Unordered) => Delivery::Reliable,
            Delivery::Unsequenced if len as u32 > cx.terms.max_unfragmented() => {
                Delivery::Unreliable
            }
            delivery => delivery,
        };
        Ok(Self {
            channel,
            delivery,
            len: len as u32,
            options,
        })
    }

    #[inline]
    fn need(&self, cx: &Context<'_, '_>) -> Need {
        Need::new(
            cx.shared.pool.blocks_for(self.len),
            cx.terms,
            self.channel,
            self.delivery.is_reliable(),
            self.len,
        )
    }
}

impl Sender {
    pub(crate) fn check(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        message: &Message,
    ) -> Result<(), SendError> {
        self.admit(channels, cx, message.need(cx)).map(drop)
    }

    /// `parts` add up to the message's length.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn send(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        message: &Message,
        parts: &[&[u8]],
    ) -> Result<MessageId, SendError> {
        let need = message.need(cx);
        if cfg!(feature = "pacing")
            && let Some(key) = message.options.replaces
        {
            self.withdraw_replaced(channels, cx, key, need);
        }
        let source = self.admit(channels, cx, need)?;

        let pool = &mut cx.shared.pool;
        let block = pool.allocate();
        let data = pool.payload(block);
        let end = parts.iter().fold(data, |end, part| pool.append(end, part));
        let last = pool.block_at(end);
        let id = self.describe(cx, block, message, data, last);
        self.account.pay(cx, block, need, source);
        self.enqueue(channels, cx, block, message);
        if message.options == SendOptions::new() && source == Source::Ordinary {
            self.open_bundle(
                &mut channels[usize::from(message.channel)],
                cx,
                message,
                end,
            );
        }
        Ok(id)
    }

    /// Finds room, or remembers what is wanted so that `Writable` can follow.
    #[inline]
    pub(super) fn admit(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        need: Need,
    ) -> Result<Source, SendError> {
        let state = match &channels[usize::from(need.channel)] {
            channel if channel.has_backlog() => Asking::Backlogged,
            channel if self.account.has_dry_stream() && channel.has_dry_stream() => {
                Asking::DryStream
            }
            _ => Asking::Idle,
        };
        self.account.source(cx, need.blocks, state).ok_or_else(|| {
            if self.wanted.blocks == 0 || need.blocks < self.wanted.blocks {
                self.wanted = need;
            }
            SendError::Full
        })
    }

    pub(crate) fn is_waiting_for_room(&self) -> bool {
        self.wanted.blocks != 0
    }

    /// Whether what was refused would fit now. It says so once.
    pub(crate) fn found_room(&mut self, channels: &[Outbound], cx: &mut Context<'_, '_>) -> bool {
        let found = self.is_waiting_for_room()
            && (self.admit(channels, cx, self.wanted).is_ok() || self.can_resume_stream(cx));
        if found {
            self.wanted.blocks = 0;
        }
        found
    }

    /// A dry stream's piece can fit where a smaller message does not.
    fn can_resume_stream(&self, cx: &mut Context<'_, '_>) -> bool {
        let piece = piece_blocks(cx);
        self.account.has_dry_stream() && self.account.source(cx, piece, Asking::DryStream).is_some()
    }

    /// The old message goes only if the new one is sure to be queued.
    #[cold]
    fn withdraw_replaced(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        key: u16,
        need: Need,
    ) {
        let key = Key::new(cx.slot, need.channel, Space::Replaceable, Sequence(key));
        let Some(block) = cx.shared.pool.find(key) else {
            return;
        };
        let channel = &mut channels[usize::from(need.channel)];
        let freed = cx.shared.pool.record::<Outgoing>(block).charge;
        let mut without = self.account;
        cx.shared.outgoing.refund(&mut without.used, freed);
        let fits = without
            .source(cx, need.blocks, Asking::Backlogged)
            .is_some();
        cx.shared.outgoing.charge(&mut without.used, freed);
        if fits {
            self.withdraw(channel, cx, block, DropCause::Replaced);
        }
    }

    /// Drops a queued message of which nothing is in flight.
    pub(super) fn withdraw(
        &mut self,
        channel: &mut Outbound,
        cx: &mut Context<'_, '_>,
        block: Block,
        cause: DropCause,
    ) {
        if cfg!(feature = "pacing")
            && cx
                .shared
                .pool
                .record::<Outgoing>(block)
                .is(flag::REPLACEABLE)
        {
            cx.shared.pool.forget(block);
        }
        cx.counters
            .dropped_many(cause, cx.shared.pool.record::<Outgoing>(block).messages());
        channel.queue.remove(&mut cx.shared.pool, block);
        self.account.release(cx.shared, block);
    }

    /// Writes the record of a message.
    #[inline]
    pub(super) fn describe(
        &mut self,
        cx: &mut Context<'_, '_>,
        block: Block,
        message: &Message,
        data: Cursor,
        link: Block,
    ) -> MessageId {
        let Message {
            channel,
            delivery,
            len,
            options,
        } = *message;
        let (id, record) = (self.new_id(), cx.shared.pool.record_mut(block));
        *record = Outgoing {
            data,
            len,
            total: len,
            link,
            id: id.0,
            ..bytemuck::zeroed()
        };
        record.node.key = Key::new(
            cx.slot,
            channel,
            Space::Replaceable,
            Sequence(options.replaces.unwrap_or(0)),
        );
        record.node.flags = delivery.flags();
        if options.receipt && delivery.is_reliable() {
            record.node.flags |= flag::RECEIPT;
        }
        if cfg!(feature = "pacing") {
            let usual = cx
                .shared
                .unreliable_lifetime
                .filter(|_| !delivery.is_reliable());
            if let Some(lifetime) = options.lifetime_micros.or(usual) {
                record.node.flags |= flag::EXPIRES;
                record.time = Stamp(lifetime);
            }
            if options.replaces.is_some() {
                record.node.flags |= flag::REPLACEABLE;
            }
        }
        id
    }

    #[inline]
    pub(super) fn new_id(&mut self) -> MessageId {
        self.next_id = self.next_id.wrapping_add(1);
        MessageId(self.next_id)
    }

    #[inline]
    pub(super) fn enqueue(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        block: Block,
        message: &Message,
    ) {
        self.push(channels, cx, block, message.channel);
        if cfg!(feature = "pacing") && message.options.replaces.is_some() {
            cx.shared.pool.remember(block);
        }
        cx.counters.update(|stats| stats.messages_sent += 1);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn push(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        block: Block,
        number: u8,
    ) {
        let channel = &mut channels[usize::from(number)];
        channel.close_bundle();
        channel.queue.push(&mut cx.shared.pool, block);
        self.schedule.wake(channels, number);
        self.channels_used = self.channels_used.max(number + 1);
        self.stirred = true;
    }
}
