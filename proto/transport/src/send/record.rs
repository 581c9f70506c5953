//! An outgoing message or command, as it lies in the pool.

use crate::Delivery;
use crate::clock::Stamp;
use crate::context::Terms;
use crate::store::{Block, Cursor, Node, Pool, RECORD_LEN, Record};
use crate::wire::{BufferFull, Carrier, Fragment, Sequence, Writer, run};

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
    /// More messages follow its own; see `bundle`.
    pub const BUNDLE: u16 = 1 << 12;
    /// The top bits count the redundant copies since it was last sent.
    pub const ONE_COPY: u16 = 1 << 13;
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
    /// Its message's id. In a bundle, which needs none, the length of the first message.
    pub(super) id: u32,
    /// The number of its message's first command.
    pub(super) start: Sequence,
    /// Blocks that are paid for and that its fragments are not using. In a bundle, which has no
    /// fragments, how many messages follow the first.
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

    /// How many messages follow its own.
    #[inline]
    pub(super) fn followers(&self) -> u16 {
        if cfg!(feature = "batching") && self.is(flag::BUNDLE) {
            self.spare.into()
        } else {
            0
        }
    }

    #[inline]
    pub(super) fn messages(&self) -> u32 {
        1 + u32::from(self.followers())
    }

    /// The bytes that its chain holds.
    #[inline]
    pub(super) fn stored_len(&self) -> u32 {
        if cfg!(feature = "streaming") && self.is(flag::PIECE) {
            self.len
        } else {
            self.total
        }
    }

    /// The bytes that the program gave for this record.
    #[inline]
    pub(super) fn queued_len(&self) -> u32 {
        self.stored_len() - self.follower_headers()
    }

    /// The payload of this command, or of this bundle's commands.
    pub(super) fn payload_len(&self) -> u32 {
        self.len - self.follower_headers()
    }

    #[inline]
    fn follower_headers(&self) -> u32 {
        u32::from(self.followers()) * self.delivery().whole_overhead() as u32
    }

    /// What this command counts against a window. The header counts too, so empty ones are not free.
    #[inline]
    pub(super) fn weight(&self) -> u32 {
        weight(self.len)
    }

    /// The most that `len` bytes of it cost of the peer's credit.
    #[inline]
    pub(super) fn credit_units(&self, terms: &Terms, len: u32) -> u32 {
        ((len + self.messages() * RECORD_LEN as u32 - 1) >> terms.credit_shift) + self.messages()
    }

    #[inline]
    pub(super) fn fragment(&self, terms: &Terms, start: Sequence) -> Option<Fragment> {
        (self.total > terms.max_unfragmented()).then(|| Fragment {
            start,
            count: self.total.div_ceil(terms.fragment_len()),
            number: self.offset / terms.fragment_len(),
            total: self.total,
            offset: self.offset,
        })
    }

    /// Writes this reliable command, and returns the position after its payload.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn emit(
        &self,
        pool: &Pool<'_>,
        terms: &Terms,
        writer: &mut Writer<'_>,
    ) -> Result<Cursor, BufferFull> {
        match self.fragment(terms, self.start) {
            Some(fragment) => self.emit_as(
                Carrier::Fragment(fragment),
                self.sequence(),
                self.len,
                pool,
                writer,
            ),
            None => self.emit_as(Carrier::Reliable, self.start, self.len, pool, writer),
        }
    }

    /// Writes its first `len` bytes as a command, and returns the position after them.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn emit_as(
        &self,
        carrier: Carrier,
        sequence: Sequence,
        len: u32,
        pool: &Pool<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<Cursor, BufferFull> {
        let first_len = if self.followers() > 0 { self.id } else { len };
        let header = carrier.header(
            self.node.key.channel,
            sequence,
            self.delivery() == Delivery::ReliableUnordered,
            first_len as u16,
        );
        let command = writer.claim(carrier.overhead() + len as usize)?;
        let payload = header.write(command);
        let rest = pool.read(self.data, payload);
        if self.followers() > 0 {
            run::renumber(carrier, sequence, &mut payload[first_len as usize..]);
        }
        Ok(rest)
    }
}

#[inline]
pub(super) const fn weight(len: u32) -> u32 {
    len + Carrier::Reliable.overhead() as u32
}
