//! Short datagrams that are ready to go and have a route of their own: the last of a connection, whose
//! slot can then be used again at once, a challenge, or a reset.

use crate::address::PackedRoute;
use crate::features::EXTENSIONS;
use crate::storage::Table;

/// A DISCONNECT with a checksum and, between senet ends, its reason and an envelope.
const LONGEST: usize = if EXTENSIONS { 59 } else { 23 };

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct ShortDatagram {
    route: PackedRoute,
    bytes: [u8; LONGEST],
    len: u8,
}

/// A ring.
pub(super) struct Outbox<'m> {
    datagrams: Table<'m, ShortDatagram>,
    first: u8,
    len: u8,
}

impl<'m> Outbox<'m> {
    /// The most that a host needs.
    pub(super) const CAPACITY: usize = 64;

    pub(super) fn new(datagrams: Table<'m, ShortDatagram>) -> Self {
        Self {
            datagrams,
            first: 0,
            len: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn index(&self, offset: u8) -> usize {
        let index = usize::from(self.first + offset);
        index.checked_sub(self.datagrams.len()).unwrap_or(index)
    }

    /// If there is room, has `write` make a datagram and return its length.
    pub(super) fn push(
        &mut self,
        route: &PackedRoute,
        write: impl FnOnce(&mut [u8]) -> Option<usize>,
    ) {
        let (index, is_full) = (
            self.index(self.len),
            usize::from(self.len) == self.datagrams.len(),
        );
        if let Some(datagram) = self.datagrams.get_mut(index).filter(|_| !is_full)
            && let Some(len) = write(&mut datagram.bytes)
        {
            (datagram.route, datagram.len) = (*route, len as u8);
            self.len += 1;
        }
    }

    /// Moves the next datagram into `buffer`, and returns its route and length.
    pub(super) fn pop(&mut self, buffer: &mut [u8]) -> Option<(&PackedRoute, usize)> {
        let (len, first) = (self.len.checked_sub(1)?, self.first);
        (self.first, self.len) = (self.index(1) as u8, len);
        let datagram = &self.datagrams[usize::from(first)];
        let len = usize::from(datagram.len);
        buffer
            .get_mut(..len)?
            .copy_from_slice(&datagram.bytes[..len]);
        Some((&datagram.route, len))
    }
}
