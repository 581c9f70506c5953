//! Incoming data on its way into the pool, and as it lies there.
//!
//! | kind | head | tail |
//! |---|---|---|
//! | `RECEIVED` | [`Stored`] | [`Extent`] |
//! | `RECEIVED_RUN` | [`Stored`] | [`Unread`] |
//! | `PARTIAL` | [`Stored`] | [`Fragments`] |
//!
//! A record's key holds its channel and reliable number.

use bytemuck::{Pod, Zeroable};

use crate::context::Context;
use crate::event::DisconnectReason;
use crate::options::Delivery;
use crate::stats::DropCause;
use crate::store::{Block, Cell, Cursor, Head, Key, Kind, List, Pool, Space, Tail};
use crate::time::Instant;
use crate::wire::{Carrier, Fragment, Sequence};

/// How much of its command an arrival is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Portion {
    Whole,
    Part,
    LastPart,
}

/// A data command that has been parsed.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    pub(crate) channel: u8,
    pub(crate) sequence: Sequence,
    /// Its unreliable number, or its group.
    pub(crate) unreliable: Sequence,
    pub(crate) delivery: Delivery,
    pub(crate) portion: Portion,
    pub(crate) fragment: Option<&'a Fragment>,
    pub(crate) payload: &'a [u8],
}

/// Why a command was not stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rejection {
    Dropped(DropCause),
    Fatal(DisconnectReason),
}

impl From<DropCause> for Rejection {
    fn from(cause: DropCause) -> Self {
        Self::Dropped(cause)
    }
}

impl Arrival<'_> {
    pub(super) fn len(&self) -> u32 {
        self.payload.len() as u32
    }

    /// What it counts toward an early ack.
    pub(crate) fn weight(&self) -> u16 {
        (Carrier::whole_overhead(true) + self.payload.len()) as u16
    }

    /// The length of its whole message.
    pub(super) fn total(&self) -> u32 {
        self.fragment.map_or(self.len(), |fragment| fragment.total)
    }

    pub(super) fn offset(&self) -> u32 {
        self.fragment.map_or(0, |fragment| fragment.offset)
    }

    pub(super) fn key(&self, cx: &Context<'_, '_>, space: Space) -> Key {
        Key::new(cx.slot, self.channel, space, self.sequence)
    }

    /// Copies it into blocks that have been paid for, as a `RECEIVED` record.
    pub(super) fn store(&self, cx: &mut Context<'_, '_>, flags: Flags) -> Block {
        let key = self.key(cx, Space::Early);
        let pool = &mut cx.arena.pool;
        let block = pool.allocate();
        let stored = Stored {
            end: pool.append(Cursor::payload_of(block), self.payload),
            len: self.len(),
            arrived: bytemuck::must_cast(cx.clock.now.as_micros()),
            unreliable: self.unreliable,
            delivery: self.delivery as u8,
            flags,
        };
        pool[block] = Cell::new(
            Kind::RECEIVED,
            key,
            stored,
            Extent::new(self.offset(), self.total()),
        );
        block
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Flags(u8);

bitflags::bitflags! {
    impl Flags: u8 {
        /// It lies in its peer's reservation.
        const RESERVED = 1;
        /// It only keeps the place of an unordered message that was delivered early.
        const PLACEHOLDER = 1 << 1;
    }
}

/// The bytes that a chain holds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stored {
    pub(super) end: Cursor,
    pub(super) len: u32,
    arrived: [u32; 2],
    pub(super) unreliable: Sequence,
    delivery: u8,
    pub(super) flags: Flags,
}

impl Head for Stored {
    const KINDS: Kind = Kind::RECEIVED
        .union(Kind::RECEIVED_RUN)
        .union(Kind::PARTIAL);
}

impl Stored {
    pub(super) fn delivery(&self) -> Delivery {
        Delivery::from_byte(self.delivery)
    }

    pub(super) fn arrived(&self) -> Instant {
        Instant::from_micros(bytemuck::must_cast(self.arrived))
    }

    pub(super) fn set_arrived(&mut self, time: Instant) {
        self.arrived = bytemuck::must_cast(time.as_micros());
    }

    pub(super) fn is_reserved(&self) -> bool {
        self.flags.contains(Flags::RESERVED)
    }
}

/// Where a record's bytes lie in their message.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    pub(super) offset: u32,
    pub(super) total: u32,
    /// The later unreliable messages that are held for the same reliable command.
    pub(super) held: List,
    unused: [u32; 2],
}

impl Tail for Extent {
    const KINDS: Kind = Kind::RECEIVED;
}

impl Extent {
    pub(super) fn new(offset: u32, total: u32) -> Self {
        Self {
            offset,
            total,
            ..Self::zeroed()
        }
    }
}

/// The messages of a run that the program has yet to take. A header lies between each two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Unread {
    pub(super) next: Cursor,
    pub(super) next_len: u32,
    pub(super) count: u32,
    unused: [u32; 3],
}

impl Tail for Unread {
    const KINDS: Kind = Kind::RECEIVED_RUN;
}

impl Unread {
    pub(super) fn new(next: Cursor, next_len: u32, count: u32) -> Self {
        Self {
            next,
            next_len,
            count,
            unused: [0; _],
        }
    }
}

/// Consecutive fragments of an unreliable message.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fragments {
    pub(super) offset: u32,
    pub(super) total: u32,
    pub(super) count: u32,
    /// The number of the fragment after these.
    pub(super) next: u32,
    /// Single fragments from further on, in order.
    pub(super) ahead: List,
}

impl Tail for Fragments {
    const KINDS: Kind = Kind::PARTIAL;
}

/// Adds bytes that have been paid for to the record `block`.
pub(super) fn append(pool: &mut Pool<'_>, block: Block, bytes: &[u8]) {
    let end = pool.append(pool[block].head::<Stored>().end, bytes);
    let stored: &mut Stored = pool[block].head_mut();
    (stored.end, stored.len) = (end, stored.len + bytes.len() as u32);
}
