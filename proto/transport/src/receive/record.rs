//! An incoming command or message, as it lies in the pool.

use crate::Delivery;
use crate::Instant;
use crate::context::Context;
use crate::store::{Block, Cursor, Key, List, Node, Record, Space};
use crate::wire::{Fragment, Sequence};

/// The bits of an incoming record's flags, above the delivery's two.
pub(super) mod flag {
    /// It lies in the reserve.
    pub const RESERVE: u16 = 1 << 2;
    /// It is handed to the program as part of a stream.
    pub const PIECE: u16 = 1 << 3;
    /// It only keeps the place of an unordered message that was delivered early.
    pub const DELIVERED: u16 = 1 << 4;
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Incoming {
    /// Its key holds its channel and reliable number.
    pub(super) node: Node,
    pub(super) end: Cursor,
    pub(super) len: u32,
    arrived: [u32; 2],
    /// Its place in its message. A count of zero means that it came whole.
    pub(super) count: u32,
    pub(super) number: u32,
    pub(super) total: u32,
    pub(super) offset: u32,
    /// The unreliable messages held behind it, or the early fragments of its unreliable message.
    pub(super) companions: List,
    pub(super) unreliable: Sequence,
    /// How many more messages follow its own, as the commands that brought them; see `bundle`.
    /// `total` is then the length of its own.
    pub(super) followers: u16,
}

impl Record for Incoming {}

/// A data command on its way into the pool.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub(crate) channel: u8,
    pub(crate) sequence: Sequence,
    pub(crate) unreliable: Sequence,
    pub(crate) delivery: Delivery,
    pub(crate) fragment: Option<Fragment>,
    pub(crate) payload: &'a [u8],
}

impl Arrival<'_> {
    #[inline]
    pub(super) fn len(&self) -> u32 {
        self.payload.len() as u32
    }

    /// The length of its whole message.
    #[inline]
    pub(super) fn total(&self) -> u32 {
        self.fragment.map_or(self.len(), |fragment| fragment.total)
    }

    #[inline]
    pub(super) fn key(&self, cx: &Context<'_, '_>, space: Space) -> Key {
        Key::new(cx.slot, self.channel, space, self.sequence)
    }

    /// Copies it into blocks that have been paid for.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn store(&self, cx: &mut Context<'_, '_>, flags: u16) -> Block {
        let key = self.key(cx, Space::Early);
        let pool = &mut cx.shared.pool;
        let block = pool.allocate();
        let end = pool.append(pool.payload(block), self.payload);
        let record = pool.record_mut(block);
        *record = Incoming {
            end,
            len: self.len(),
            unreliable: self.unreliable,
            ..bytemuck::zeroed()
        };
        (record.node.key, record.node.flags) = (key, flags | self.delivery.flags());
        if let Some(Fragment {
            count,
            number,
            total,
            offset,
            ..
        }) = self.fragment
        {
            (record.count, record.number, record.total, record.offset) =
                (count, number, total, offset);
        }
        record.set_arrived(cx.shared.clock.now);

        block
    }
}

impl Incoming {
    #[inline]
    pub(super) fn is(&self, flag: u16) -> bool {
        self.node.flags & flag != 0
    }

    #[inline]
    pub(super) fn delivery(&self) -> Delivery {
        Delivery::from_flags(self.node.flags)
    }

    #[inline]
    pub(super) fn has_followers(&self) -> bool {
        cfg!(feature = "batching") && self.followers > 0
    }

    /// The length of its own message or piece.
    #[inline]
    pub(super) fn own_len(&self) -> usize {
        (if self.has_followers() {
            self.total
        } else {
            self.len
        }) as usize
    }

    #[inline]
    pub(super) fn arrived(&self) -> Instant {
        Instant::from_micros(bytemuck::must_cast(self.arrived))
    }

    #[inline]
    pub(super) fn set_arrived(&mut self, time: Instant) {
        self.arrived = bytemuck::must_cast(time.as_micros());
    }
}
