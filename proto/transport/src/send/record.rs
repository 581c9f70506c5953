//! Outgoing messages and commands, as they lie in the pool.
//!
//! | kind | head | tail | is |
//! |---|---|---|---|
//! | `RUN` | [`Queued`] | [`Commands`] | whole messages in wire form. Queued, sent and acked as one |
//! | `MESSAGE` | [`Queued`] | [`Remainder`] | a long or shared message, or a piece of a stream |
//! | `SLICE` | [`Source`] | [`Commands`] | one reliable command that was cut from such a message, or a run of its fragments |
//!
//! A run of fragments left at one moment and filled consecutive datagrams. It is cut in two where its
//! fragments first fare differently, so one that is lost, repeated or looked up is always alone.
//!
//! A channel's commands are freed in order, so a message outlives all its slices. A record's key holds
//! its channel, and the program's key or else the number of its first unacked command.

use bytemuck::{Pod, Zeroable};

use crate::clock::{Clock, Stamp};
use crate::features::FAST_PATHS;
use crate::options::Delivery;
use crate::store::{Block, Cell, Cursor, Head, Kind, Pool, Tail};
use crate::wire::{Carrier, Fragment, Sequence};

/// A run of fragments ends at this weight or cost in credit, which leaves its counts room for the last.
const LONGEST_RUN: u16 = 56 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct QueuedFlags(u8);

bitflags::bitflags! {
    impl QueuedFlags: u8 {
        /// The program wants `Delivered`.
        const RECEIPT = 1;
        /// It can be found by the program's key.
        const REPLACEABLE = 1 << 1;
        const EXPIRES = 1 << 2;
        /// It has missed a chance to be sent.
        const WAITED = 1 << 3;
        /// It has its peer's reservation.
        const RESERVED = 1 << 4;
        /// It is one of a stream's.
        const PIECE = 1 << 5;
        /// Its blocks lie side by side, so its payload is copied without following them.
        const CONTIGUOUS = 1 << 6;
    }
}

/// What the program queued, and what it costs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Queued {
    /// The id of its first message. Ids count up, so they also give the order across channels.
    pub(super) id: u32,
    /// The end of its lifetime, on a clock that starts when it first has to wait.
    expiry: Stamp,
    /// The end of its own chain.
    pub(super) end: Cursor,
    /// The blocks that its peer is charged for it.
    pub(super) charge: u32,
    delivery: u8,
    pub(super) flags: QueuedFlags,
    unused: u16,
}

impl Head for Queued {
    const KINDS: Kind = Kind::RUN.union(Kind::MESSAGE);
}

impl Queued {
    pub(super) fn new(
        id: u32,
        delivery: Delivery,
        flags: QueuedFlags,
        end: Cursor,
        lifetime: Option<u32>,
    ) -> Self {
        let flags = if lifetime.is_some() {
            flags | QueuedFlags::EXPIRES
        } else {
            flags
        };
        Self {
            id,
            expiry: Stamp(lifetime.unwrap_or(0)),
            end,
            charge: 0,
            delivery: delivery as u8,
            flags,
            unused: 0,
        }
    }

    pub(super) fn is(&self, flags: QueuedFlags) -> bool {
        self.flags.contains(flags)
    }

    pub(super) fn delivery(&self) -> Delivery {
        Delivery::from_byte(self.delivery)
    }

    pub(super) fn is_reliable(&self) -> bool {
        self.delivery().is_reliable()
    }

    pub(super) fn make_reliable(&mut self) {
        self.delivery = Delivery::Reliable as u8;
    }

    /// Starts its lifetime. Counting from `send` would need a time, and the host's may be long past.
    pub(super) fn start_waiting(&mut self, clock: &Clock) {
        self.flags |= QueuedFlags::WAITED;
        self.expiry = Stamp(clock.stamp().0.wrapping_add(self.expiry.0));
    }

    pub(super) fn has_expired(&self, clock: &Clock) -> bool {
        self.is(QueuedFlags::EXPIRES | QueuedFlags::WAITED)
            && clock.age(self.expiry).cast_signed() > 0
    }
}

/// What has not been cut from a message yet: its bytes from `offset` to `end`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Remainder {
    pub(super) data: Cursor,
    pub(super) offset: u32,
    pub(super) end: u32,
    pub(super) total: u32,
    /// The broadcast whose payload it is, if it is one's.
    pub(super) shared: Block,
    /// The length of its fragments, once that is settled.
    pub(super) fragment_len: u16,
    /// Blocks that are paid for and that its slices are not using.
    pub(super) spare: u16,
}

impl Tail for Remainder {
    const KINDS: Kind = Kind::MESSAGE;
}

/// Where the payload of a command lies, and its place in its message.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Source {
    pub(super) message: Block,
    pub(super) data: Cursor,
    pub(super) offset: u32,
    pub(super) total: u32,
    /// The number of its message's first command.
    pub(super) start: Sequence,
    /// The length of that message's fragments. Zero if it has none.
    pub(super) fragment_len: u16,
}

impl Head for Source {
    const KINDS: Kind = Kind::SLICE;
}

impl Source {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn fragment(&self) -> Option<Fragment> {
        let len = u32::from(self.fragment_len);
        let number = self.offset.checked_div(len)?;
        Some(Fragment {
            start: self.start,
            count: self.total.div_ceil(len),
            number,
            total: self.total,
            offset: self.offset,
        })
    }

    /// The length of its command's header.
    pub(super) fn overhead(&self, reliable: bool) -> u32 {
        (if self.fragment_len > 0 {
            Fragment::OVERHEAD
        } else {
            Carrier::whole_overhead(reliable)
        }) as u32
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct SentFlags(u8);

bitflags::bitflags! {
    impl SentFlags: u8 {
        /// It is to be sent again.
        const LOST = 1;
        const ACKED = 1 << 1;
        /// It is the last slice of its `MESSAGE` record.
        const LAST = 1 << 2;
        const UNORDERED = 1 << 3;
    }
}

/// Consecutive commands of one channel, and how they have fared if they are reliable.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Commands {
    /// The channel's next record that has been sent.
    pub(super) following: Block,
    /// When they were last sent, and the order of that datagram.
    pub(super) time: Stamp,
    pub(super) order: u32,
    /// Their length on the wire, and that of their payloads.
    pub(super) len: u16,
    pub(super) payload_len: u16,
    /// What they cost of the peer's credit.
    pub(super) units: u16,
    pub(super) count: u8,
    /// How many of the first have been acked one by one.
    pub(super) acked: u8,
    pub(super) sends: u8,
    /// The redundant copies since the last sending.
    pub(super) copies: u8,
    pub(super) flags: SentFlags,
    /// The datagrams that they took after that of `order`. Only a run of fragments has any.
    further: u8,
}

impl Tail for Commands {
    const KINDS: Kind = Kind::RUN.union(Kind::SLICE);
}

impl Commands {
    /// One command that has not been sent.
    pub(super) fn one(overhead: u32, payload_len: u32, delivery: Delivery) -> Self {
        let flags = if delivery == Delivery::ReliableUnordered {
            SentFlags::UNORDERED
        } else {
            SentFlags::empty()
        };
        Self {
            len: (overhead + payload_len) as u16,
            payload_len: payload_len as u16,
            count: 1,
            flags,
            ..Self::zeroed()
        }
    }

    pub(super) fn is(&self, flag: SentFlags) -> bool {
        self.flags.contains(flag)
    }

    pub(super) fn is_sent_once(&self) -> bool {
        [self.sends, self.copies] == [1, 0]
    }

    /// The order of the last datagram that they took.
    pub(super) fn last_order(&self) -> u32 {
        self.order.wrapping_add(self.further_datagrams().into())
    }

    pub(super) fn further_datagrams(&self) -> u8 {
        if FAST_PATHS { self.further } else { 0 }
    }

    /// Whether a run of fragments can count one more.
    pub(super) fn can_grow(&self) -> bool {
        self.count < u8::MAX && self.len.max(self.units) < LONGEST_RUN
    }

    /// Adds a fragment of `weight` that has left in the next datagram.
    pub(super) fn grow(&mut self, weight: u16, units: u16) {
        self.len += weight;
        self.payload_len += weight - Fragment::OVERHEAD as u16;
        self.units += units;
        (self.count, self.further) = (self.count + 1, self.count);
    }

    /// The `count` fragments of a run that follow the first `skipped`.
    fn part(&self, skipped: u8, count: u8) -> Self {
        let share = |all: u16| all / u16::from(self.count) * u16::from(count);
        Self {
            order: self.order.wrapping_add(skipped.into()),
            len: share(self.len),
            payload_len: share(self.payload_len),
            units: share(self.units),
            count,
            further: count - 1,
            ..*self
        }
    }

    /// What they count against a window. Headers count too, so empty messages are not free.
    pub(super) fn weight(&self) -> u32 {
        self.len.into()
    }
}

/// Cuts the run of fragments `block` after `count` of them. Returns the record of the rest, which is on
/// no list. Its message has paid for that.
pub(super) fn split_run(pool: &mut Pool<'_>, block: Block, count: u8) -> Block {
    let record = pool[block];
    let (all, mut source, mut key): (&Commands, Source, _) =
        (record.tail(), *record.head(), record.node.key);
    let (front, back) = (all.part(0, count), all.part(count, all.count - count));
    source.data = pool.skip(source.data, front.payload_len.into());
    source.offset += u32::from(front.payload_len);
    key.number = key.number.plus(count.into());
    let rest = pool.allocate_lone();
    pool[rest] = Cell::new(Kind::SLICE, key, source, back);
    *pool[block].tail_mut() = front;
    rest
}
