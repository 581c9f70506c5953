//! An outgoing message or command, as it lies in the pool.

use crate::transport::Delivery;
use crate::transport::clock::Stamp;
use crate::transport::context::Terms;
use crate::transport::store::{Block, Cursor, Node, Pool, RECORD_LEN, Record};
use crate::wire::{BufferFull, Carrier, Fragment, Sequence, Writer};

/// The bits of an outgoing record's flags, above the delivery's two.
pub(super) mod flag {
    /// The program wants `Delivered`.
    pub const RECEIPT: u16 = 1 << 2;
    /// Its payload lies in the reserve.
    pub const RESERVE: u16 = 1 << 3;
    /// Its payload belongs to a broadcast.
    pub const SHARED: u16 = 1 << 4;
    /// It is a fragment whose payload belongs to its message's record.
    pub const BORROWED: u16 = 1 << 5;
    /// It is one command's worth of a stream.
    pub const PIECE: u16 = 1 << 6;
    /// It can be found by the program's key.
    pub const REPLACEABLE: u16 = 1 << 7;
    pub const EXPIRES: u16 = 1 << 8;
    /// It has missed a chance to be sent.
    pub const WAITED: u16 = 1 << 9;
    /// It is to be sent again.
    pub const LOST: u16 = 1 << 10;
    pub const ACKED: u16 = 1 << 11;
    /// The top bits count the redundant copies since it was last sent.
    pub const ONE_COPY: u16 = 1 << 12;
}

/// A record starts as a queued message. Each fragment but the last is cut off into a record of its
/// own, and then the message's record becomes its last command. Commands are freed in order, so
/// the payload outlives all that borrow it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Outgoing {
    /// Links it into its channel's queue, then into the flight.
    pub(super) node: Node,
    /// The channel's next command.
    pub(super) following: Block,
    /// The `len` bytes that it stands for, which start at `offset` in a message of `total`.
    pub(super) data: Cursor,
    pub(super) len: u32,
    pub(super) offset: u32,
    pub(super) total: u32,
    /// Its chain's last block, or if it is shared or borrowed, the record that owns the payload.
    pub(super) link: Block,
    /// The blocks that its peer is charged for it.
    pub(super) charge: u32,
    /// Its lifetime until it has waited, then its expiry, then when it was last sent.
    pub(super) time: Stamp,
    /// The order of the datagram that last carried it.
    pub(super) order: u32,
    pub(super) id: u32,
    /// The number of its message's first command.
    pub(super) start: Sequence,
    /// Blocks that are paid for and that its fragments are not using.
    pub(super) spare: u8,
    pub(super) sends: u8,
}

impl Record for Outgoing {}

impl Outgoing {
    #[inline]
    pub(super) fn is(&self, flag: u16) -> bool {
        self.node.flags & flag != 0
    }

    #[inline]
    pub(super) fn delivery(&self) -> Delivery {
        Delivery::from_flags(self.node.flags)
    }

    #[inline]
    pub(super) fn sequence(&self) -> Sequence {
        self.node.key.number
    }

    #[inline]
    pub(super) fn copies(&self) -> u16 {
        self.node.flags / flag::ONE_COPY
    }

    /// The bytes that the program gave for this record.
    #[inline]
    pub(super) fn queued_len(&self) -> u32 {
        if cfg!(feature = "streaming") && self.is(flag::PIECE) {
            self.len
        } else {
            self.total
        }
    }

    /// What this command counts against a window. The header counts too, so empty ones are not free.
    #[inline]
    pub(super) fn weight(&self) -> u32 {
        weight(self.len)
    }

    #[inline]
    pub(super) fn fragment(&self, terms: &Terms) -> Option<Fragment> {
        (self.total > terms.max_unfragmented()).then(|| Fragment {
            start: self.start,
            count: self.total.div_ceil(terms.fragment_len()),
            number: self.offset / terms.fragment_len(),
            total: self.total,
            offset: self.offset,
        })
    }

    /// Writes this reliable command, and returns the position after its payload.
    #[inline]
    pub(super) fn emit(
        &self,
        pool: &Pool<'_>,
        terms: &Terms,
        writer: &mut Writer<'_>,
    ) -> Result<Cursor, BufferFull> {
        let carrier = self
            .fragment(terms)
            .map_or(Carrier::Reliable, Carrier::Fragment);
        self.emit_as(carrier, pool, writer)
    }

    #[inline]
    pub(super) fn emit_as(
        &self,
        carrier: Carrier,
        pool: &Pool<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<Cursor, BufferFull> {
        let unordered = self.delivery() == Delivery::ReliableUnordered;
        let payload = carrier.emit(
            self.node.key.channel,
            self.sequence(),
            unordered,
            self.len as u16,
            writer,
        )?;
        Ok(pool.read(self.data, payload))
    }
}

#[inline]
pub(super) const fn weight(len: u32) -> u32 {
    len + Carrier::Reliable.overhead() as u32
}

/// What a command of `len` bytes costs of the peer's credit.
#[inline]
pub(super) fn credit_units(terms: &Terms, len: u32) -> u32 {
    ((len + RECORD_LEN as u32 - 1) >> terms.credit_shift) + 1
}
