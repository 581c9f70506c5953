//! A reliable message that is written bit by bit, and so can be longer than the pool.

use super::record::{Queued, QueuedFlags, Remainder};
use crate::context::Context;
use crate::features::IfStreaming;
use crate::options::Delivery;
use crate::storage::Table;
use crate::store::{Block, Cursor, Pool};

/// The streams of a connection's channels. They lie apart from those, which seldom have one.
pub(crate) type Streams = [IfStreaming<Stream>];

/// The streams of every slot.
pub(crate) struct StreamTable<'m>(pub(crate) Table<'m, IfStreaming<Stream>>);

impl StreamTable<'_> {
    pub(crate) fn of(&mut self, cx: &Context<'_, '_>) -> &mut Streams {
        let stride = usize::from(cx.settings.config.channels);
        &mut self.0[usize::from(cx.slot) * stride..][..stride]
    }
}

/// The pieces that are being written.
pub(super) fn fillings(streams: &Streams) -> impl Iterator<Item = Block> {
    streams.iter().filter_map(|stream| stream.get()?.filling())
}

/// What a channel itself knows of its stream.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Status {
    pub(super) is_open: bool,
    /// Some of it has been written, and nothing of its next piece.
    pub(super) is_between_pieces: bool,
    /// A piece has found no room, and the program has not been told of room since.
    pub(super) is_refused: bool,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Stream {
    total: u32,
    written: u32,
    id: u32,
    /// The record of the next piece, which joins the queue when it is full.
    filling: Block,
    /// The length of a piece. Zero if the message is a single one.
    fragment_len: u16,
}

impl Stream {
    pub(super) fn new(id: u32, total: u32, fragment_len: u16) -> Self {
        Self {
            total,
            id,
            fragment_len,
            ..bytemuck::zeroed()
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.written < self.total
    }

    pub(super) fn status(&self, is_refused: bool) -> Status {
        Status {
            is_open: self.is_open(),
            is_between_pieces: self.is_open() && self.written > 0 && self.filling().is_none(),
            is_refused,
        }
    }

    pub(super) fn filling(&self) -> Option<Block> {
        self.filling.some()
    }

    pub(super) fn next_piece_len(&self) -> u32 {
        match self.fragment_len {
            0 => self.total,
            len => u32::from(len).min(self.total - self.written),
        }
    }

    /// Makes `block` the next piece, and returns what its record is to say.
    pub(super) fn begin_piece(&mut self, block: Block) -> (Queued, Remainder) {
        let (data, end) = (
            Cursor::payload_of(block),
            self.written + self.next_piece_len(),
        );
        let flags = if end == self.total {
            QueuedFlags::PIECE | QueuedFlags::RECEIPT
        } else {
            QueuedFlags::PIECE
        };
        self.filling = block;
        let remainder = Remainder {
            data,
            offset: self.written,
            end,
            total: self.total,
            shared: Block::NONE,
            fragment_len: self.fragment_len,
            spare: 1,
        };
        (
            Queued::new(self.id, Delivery::Reliable, flags, data, None),
            remainder,
        )
    }

    /// Moves the front of `bytes` into the piece that has been begun. Returns that if it is now full.
    pub(super) fn fill(&mut self, pool: &mut Pool<'_>, bytes: &mut &[u8]) -> Option<Block> {
        let block = self.filling;
        let lacking = (pool[block].tail::<Remainder>().end - self.written) as usize;
        let part = bytes.split_off(..lacking.min(bytes.len()))?;
        pool[block].head_mut::<Queued>().end = pool.append(pool[block].head::<Queued>().end, part);
        self.written += part.len() as u32;
        (part.len() == lacking).then(|| self.filling.take())?
    }
}
