//! Queues a stream piece by piece.

use super::request::{Request, check};
use super::{SendQueue, fragment_len};
use crate::context::Context;
use crate::error::SendError;
use crate::features::IfStreaming;
use crate::id::MessageId;
use crate::options::{Delivery, SendOptions};
use crate::send::channel::Outbound;
use crate::send::stream::{Stream, Streams};
use crate::store::{Cell, Key, Kind, Space};
use crate::wire::Sequence;

impl SendQueue {
    pub(crate) fn begin_stream(
        &mut self,
        channels: &mut [Outbound],
        streams: &mut Streams,
        cx: &mut Context<'_, '_>,
        channel: u8,
        total: usize,
    ) -> Result<MessageId, SendError> {
        let total = check(channels, channel, total, cx.params.max_reliable)?;
        if total == 0 {
            let request = Request {
                channel,
                delivery: Delivery::Reliable,
                len: 0,
                options: SendOptions::new().with_receipt(),
            };
            return self.send(channels, cx, &request, &[]);
        }
        let id = self.new_id();
        let is_single = total <= cx.params.fragment_len(true);
        let stream = Stream::new(
            id.0,
            total,
            if is_single {
                0
            } else {
                fragment_len(cx.params, true, total)
            },
        );
        channels[usize::from(channel)].stream = IfStreaming::new(stream.status(false));
        streams[usize::from(channel)] = IfStreaming::new(stream);
        self.close_run();
        self.channels_used = self.channels_used.max(channel + 1);
        cx.counters.message_sent();
        Ok(id)
    }

    /// Takes as much of `bytes` as there is room for and the stream lacks.
    pub(crate) fn write_stream(
        &mut self,
        channels: &mut [Outbound],
        streams: &mut Streams,
        cx: &mut Context<'_, '_>,
        channel: u8,
        bytes: &[u8],
    ) -> Result<usize, SendError> {
        let state = channels
            .get(usize::from(channel))
            .ok_or(SendError::NoSuchChannel {
                channels: channels.len() as u8,
            })?;
        let (stream, status) = streams[usize::from(channel)]
            .get_mut()
            .zip(state.stream.get())
            .filter(|(_, status)| status.is_open)
            .ok_or(SendError::NoStream)?;
        let (mut rest, mut is_refused) = (bytes, status.is_refused);
        while stream.is_open() && !rest.is_empty() {
            is_refused = stream.filling().is_none()
                && self.begin_piece(channels, cx, channel, stream).is_err();
            if is_refused {
                break;
            }
            if let Some(block) = stream.fill(&mut cx.arena.pool, &mut rest) {
                self.push(channels, cx, channel, block, self.next_id);
            }
        }
        channels[usize::from(channel)].stream = IfStreaming::new(stream.status(is_refused));
        match bytes.len() - rest.len() {
            0 if !bytes.is_empty() => Err(SendError::Full),
            taken => Ok(taken),
        }
    }

    fn begin_piece(
        &mut self,
        channels: &[Outbound],
        cx: &mut Context<'_, '_>,
        channel: u8,
        stream: &mut Stream,
    ) -> Result<(), SendError> {
        let len = stream.next_piece_len();
        let blocks = cx.arena.pool.blocks_for(len) + 1;
        let funds = self.admit(channels, cx, channel, blocks)?;
        let was_dry = channels[usize::from(channel)].has_dry_stream();
        self.account
            .set_dry_streams(self.account.dry_streams() - u8::from(was_dry));
        let block = cx.arena.pool.allocate();
        let (mut head, remainder) = stream.begin_piece(block);
        self.account.pay(cx, &mut head, channel, len, blocks, funds);
        cx.arena.pool[block] = Cell::new(
            Kind::MESSAGE,
            Key::new(cx.slot, channel, Space::Replaceable, Sequence(0)),
            head,
            remainder,
        );
        Ok(())
    }
}
