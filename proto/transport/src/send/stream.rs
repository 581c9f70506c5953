//! Sends a reliable message that is written bit by bit, and so can be longer than the pool.

use super::account::Need;
use super::record::{Outgoing, flag};
use super::{Message, Outbound, Sender};
use crate::context::Context;
use crate::store::{Block, Cursor};
use crate::{Delivery, MessageId, SendError, SendOptions};

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Stream {
    total: u32,
    written: u32,
    id: u32,
    /// The record of the next command, which joins the queue when it is full.
    pub(super) filling: Block,
    end: Cursor,
}

impl Stream {
    /// The bytes of the command being filled that have not been written yet.
    pub(super) fn lacking(&self, filling: &Outgoing) -> u32 {
        filling.offset + filling.len - self.written
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.written < self.total
    }
}

impl Outbound {
    /// Whether part of a stream has been acked, and nothing of the rest has been written.
    #[inline]
    pub(super) fn has_dry_stream(&self) -> bool {
        self.stream.get().is_some_and(|stream| {
            stream.is_open() && stream.written > 0 && stream.filling.some().is_none()
        }) && !self.has_backlog()
            && self.oldest().is_none()
    }
}

#[cfg_attr(
    not(feature = "streaming"),
    expect(dead_code, reason = "only that feature's calls lead here")
)]
impl Sender {
    pub(crate) fn begin_stream(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        number: u8,
        total: usize,
    ) -> Result<MessageId, SendError> {
        let options = SendOptions::new().with_receipt();
        let message = Message::new(
            channels,
            cx,
            number,
            Delivery::Reliable,
            total,
            cx.terms.max_reliable,
            options,
        )?;
        if total == 0 {
            return self.send(channels, cx, &message, &[]);
        }
        let MessageId(id) = self.new_id();
        self.channels_used = self.channels_used.max(number + 1);
        channels[usize::from(number)].close_bundle();
        if let Some(stream) = channels[usize::from(number)].stream.get_mut() {
            *stream = Stream {
                total: message.len,
                id,
                ..bytemuck::zeroed()
            };
        }
        cx.counters.update(|stats| stats.messages_sent += 1);
        Ok(MessageId(id))
    }

    /// Takes as much of `bytes` as there is room for and the stream lacks.
    pub(crate) fn write_stream(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        number: u8,
        bytes: &[u8],
    ) -> Result<usize, SendError> {
        let channel = channels
            .get(usize::from(number))
            .ok_or(SendError::NoSuchChannel {
                channels: cx.terms.channels,
            })?;
        let mut stream = *channel
            .stream
            .get()
            .filter(|stream| stream.is_open())
            .ok_or(SendError::NoStream)?;
        let mut rest = bytes;
        while stream.is_open() && !rest.is_empty() {
            let block = match stream.filling.some() {
                Some(block) => block,
                None => match self.begin_piece(channels, cx, number, &mut stream) {
                    Ok(block) => block,
                    Err(full) if rest.len() == bytes.len() => return Err(full),
                    Err(_) => break,
                },
            };
            let mut record: Outgoing = *cx.shared.pool.record(block);
            let lacking = stream.lacking(&record) as usize;
            let (part, after) = rest.split_at(lacking.min(rest.len()));
            stream.end = cx.shared.pool.append(stream.end, part);
            record.link = cx.shared.pool.block_at(stream.end);
            *cx.shared.pool.record_mut(block) = record;
            stream.written += part.len() as u32;
            rest = after;
            if part.len() == lacking {
                stream.filling = Block::NONE;
                self.push(channels, cx, block, number);
            }
        }
        if let Some(stored) = channels[usize::from(number)].stream.get_mut() {
            *stored = stream;
        }
        Ok(bytes.len() - rest.len())
    }

    fn begin_piece(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        number: u8,
        stream: &mut Stream,
    ) -> Result<Block, SendError> {
        let left = stream.total - stream.written;
        let len = if stream.total > cx.terms.max_unfragmented() {
            left.min(cx.terms.fragment_len())
        } else {
            left
        };
        let need = Need {
            blocks: cx.shared.pool.blocks_for(len),
            prepaid: 0,
            channel: number,
        };
        let source = self.admit(channels, cx, need)?;
        self.account.dry_streams -= u8::from(channels[usize::from(number)].has_dry_stream());

        let block = cx.shared.pool.allocate();
        (stream.filling, stream.end) = (block, cx.shared.pool.payload(block));

        let record = cx.shared.pool.record_mut(block);
        *record = Outgoing {
            data: stream.end,
            len,
            offset: stream.written,
            total: stream.total,
            link: block,
            id: stream.id,
            ..bytemuck::zeroed()
        };
        record.node.key.channel = number;
        record.node.flags = flag::PIECE | if len == left { flag::RECEIPT } else { 0 };
        self.account.pay(cx, block, need, source);
        Ok(block)
    }
}
