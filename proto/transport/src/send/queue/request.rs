//! Checks a message against what its peer takes.

use crate::context::Context;
use crate::error::SendError;
use crate::memory::prepaid_slices;
use crate::options::{Delivery, SendOptions};
use crate::params::Extensions;
use crate::send::channel::Outbound;
use crate::send::record::Remainder;
use crate::store::{Block, Cursor, Key, Space};
use crate::wire::{Carrier, Sequence, run};

/// A message that its peer can take, apart from its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(super) channel: u8,
    pub(super) delivery: Delivery,
    pub(super) len: u32,
    pub(super) options: SendOptions,
}

impl Request {
    /// The longest message that can be queued whole.
    pub(crate) fn limit(cx: &Context<'_, '_>, delivery: Delivery) -> u32 {
        match delivery.is_reliable() {
            true => cx
                .params
                .max_reliable
                .min(cx.settings.config.max_message as u32),
            false => cx.params.max_unreliable,
        }
    }

    pub(crate) fn new(
        channels: &[Outbound],
        cx: &Context<'_, '_>,
        channel: u8,
        delivery: Delivery,
        len: usize,
        options: SendOptions,
    ) -> Result<Self, SendError> {
        let len = check(channels, channel, len, Self::limit(cx, delivery))?;
        let delivery = match delivery {
            Delivery::ReliableUnordered if !cx.params.has(Extensions::UNORDERED) => {
                Delivery::Reliable
            }
            Delivery::Unsequenced if len > cx.params.max_unfragmented(false) => {
                Delivery::Unreliable
            }
            delivery => delivery,
        };
        Ok(Self {
            channel,
            delivery,
            len,
            options,
        })
    }

    pub(super) fn header_len(&self) -> u32 {
        Carrier::whole_overhead(self.delivery.is_reliable()) as u32
    }

    /// Starts its command at the front of `room`, and returns the rest.
    pub(super) fn write_header<'a>(&self, room: &'a mut [u8]) -> &'a mut [u8] {
        let (header, rest) = room.split_at_mut(self.header_len() as usize);
        match self.delivery.is_reliable() {
            true => header.copy_from_slice(&reliable_header(self.channel, self.delivery, self.len)),
            false => {
                header.copy_from_slice(&unreliable_header(self.channel, self.delivery, self.len))
            }
        }
        rest
    }

    /// An unreliable message needs a slice only if it has to go reliably.
    pub(super) fn prepaid(&self) -> u32 {
        if self.delivery.is_reliable() {
            prepaid_slices(self.len)
        } else {
            1
        }
    }

    pub(super) fn key(&self, cx: &Context<'_, '_>) -> Key {
        Key::new(
            cx.slot,
            self.channel,
            Space::Replaceable,
            Sequence(self.options.replaces.unwrap_or(0)),
        )
    }

    /// The tail of a `MESSAGE` record whose payload starts at `data`.
    pub(super) fn remainder(&self, data: Cursor, shared: Block, prepaid: u32) -> Remainder {
        Remainder {
            data,
            offset: 0,
            end: self.len,
            total: self.len,
            shared,
            fragment_len: 0,
            spare: prepaid as u16,
        }
    }
}

pub(super) fn check(
    channels: &[Outbound],
    channel: u8,
    len: usize,
    limit: u32,
) -> Result<u32, SendError> {
    let state = channels
        .get(usize::from(channel))
        .ok_or(SendError::NoSuchChannel {
            channels: channels.len() as u8,
        })?;
    if len > limit as usize {
        return Err(SendError::TooLarge {
            limit: limit as usize,
        });
    }
    if state.has_open_stream() {
        return Err(SendError::StreamOpen);
    }
    Ok(len as u32)
}

pub(super) fn reliable_header(channel: u8, delivery: Delivery, len: u32) -> [u8; 6] {
    run::reliable_header(channel, delivery == Delivery::ReliableUnordered, len as u16)
}

pub(super) fn unreliable_header(channel: u8, delivery: Delivery, len: u32) -> [u8; 8] {
    run::unreliable_header(channel, delivery == Delivery::Unsequenced, len as u16)
}
