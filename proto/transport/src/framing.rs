//! ENet's own frame around a datagram's commands: header, checksum and compression.

use crate::compression::Compression;
use crate::features::{CHECKSUM, FAST_PATHS};
use crate::stats::DropCause;
use crate::wire::{Checksum, Dialect, Header, NO_SLOT, Writer};

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Framing {
    pub(crate) connect_id: u32,
    /// The peer's name for the connection, or [`NO_SLOT`] until it has told us.
    pub(crate) remote_slot: u16,
    pub(crate) incoming_session: u8,
    pub(crate) outgoing_session: u8,
    pub(crate) dialect: Dialect,
    pub(crate) checksum: bool,
    /// The first two bytes of every outgoing datagram, once they are known to be [plain](Self::is_plain)
    /// and in no envelope. Otherwise zeros.
    bare_start: [u8; 2],
}

/// A checksum of the program's own. See `Host::set_checksum_function`.
#[cfg(feature = "alloc")]
pub(crate) type ChecksumFunction = alloc::boxed::Box<dyn Fn([&[u8]; 3]) -> [u8; 4] + Send>;
#[cfg(not(feature = "alloc"))]
pub(crate) type ChecksumFunction = core::convert::Infallible;

/// A datagram that has passed its checks.
pub(crate) struct Opened<'a> {
    pub(crate) header: Header,
    pub(crate) commands: &'a [u8],
}

impl Framing {
    /// For datagrams that have no connection yet.
    pub(crate) const fn new(dialect: Dialect, checksum: bool, connect_id: u32) -> Self {
        Self {
            connect_id,
            remote_slot: NO_SLOT,
            incoming_session: 0,
            outgoing_session: 0,
            dialect,
            checksum,
            bare_start: [0; 2],
        }
    }

    /// The common case, in which a datagram has only ENet's usual four bytes before its commands.
    fn is_plain(&self) -> bool {
        FAST_PATHS
            && self.dialect == Dialect::Stock
            && !self.has_checksum()
            && self.remote_slot != NO_SLOT
    }

    /// The handshake is over, and no layer will put this connection's datagrams in envelopes.
    pub(crate) fn on_bare(&mut self) {
        if self.is_plain() {
            let [high, low, ..] = Header::plain(self.remote_slot, self.outgoing_session, 0);
            self.bare_start = [high, low];
        }
    }

    /// Whether its datagrams are plain and [bare](Self::on_bare).
    pub(crate) fn is_bare(&self) -> bool {
        FAST_PATHS && self.bare_start != [0; 2]
    }

    fn has_checksum(&self) -> bool {
        CHECKSUM && self.checksum
    }

    fn checksum_len(&self) -> usize {
        if self.has_checksum() {
            Checksum::len(self.dialect)
        } else {
            0
        }
    }

    /// The bytes before the commands of an outgoing datagram.
    pub(crate) fn overhead(&self) -> usize {
        Header::MAX_LEN + self.checksum_len()
    }

    fn checksum_of(
        &self,
        function: &Option<ChecksumFunction>,
        slot: u16,
        header: &[u8],
        commands: &[u8],
    ) -> Checksum {
        let connect_id = if slot == NO_SLOT { 0 } else { self.connect_id };
        match function {
            #[cfg(feature = "alloc")]
            Some(function) if self.dialect == Dialect::Stock => {
                Checksum::from_bytes(function([header, &connect_id.to_be_bytes(), commands]))
            }
            _ => Checksum::of(self.dialect, header, connect_id, commands),
        }
    }

    /// All that a [bare](Self::is_bare) datagram has before its commands.
    pub(crate) fn bare_header(&self, sent_time: u16) -> [u8; Header::MAX_LEN] {
        bytemuck::must_cast([self.bare_start, sent_time.to_be_bytes()])
    }

    /// Finishes `datagram`, whose commands lie after [`overhead`](Self::overhead), and returns its
    /// length.
    pub(crate) fn seal(
        &self,
        datagram: &mut [u8],
        sent_time: u16,
        function: &Option<ChecksumFunction>,
        compression: Option<&mut Compression<'_>>,
    ) -> usize {
        if self.is_plain()
            && !compression
                .as_ref()
                .is_some_and(|compression| compression.is_on())
            && let Some(header) = datagram.first_chunk_mut()
        {
            *header = Header::plain(self.remote_slot, self.outgoing_session, sent_time);
            return datagram.len();
        }
        self.seal_any(datagram, sent_time, function, compression)
    }

    // Out of line, which saves a plain datagram 30 instructions.
    #[inline(never)]
    fn seal_any(
        &self,
        datagram: &mut [u8],
        sent_time: u16,
        function: &Option<ChecksumFunction>,
        compression: Option<&mut Compression<'_>>,
    ) -> usize {
        let (head, commands) = datagram.split_at_mut(self.overhead());
        let (header_bytes, checksum) = head.split_at_mut(Header::MAX_LEN);
        let compression = compression.filter(|_| self.dialect == Dialect::Stock);
        let packed = compression.and_then(|compression| compression.pack(commands));

        let session = if self.remote_slot == NO_SLOT {
            0
        } else {
            self.outgoing_session
        };
        let header = Header {
            slot: self.remote_slot,
            session,
            compressed: packed.is_some(),
            sent_time: Some(sent_time),
        };
        let fits = header.emit(self.dialect, &mut Writer::new(header_bytes));
        debug_assert!(fits.is_ok(), "a header has room for its longest form");
        if self.has_checksum() {
            checksum.copy_from_slice(
                self.checksum_of(function, self.remote_slot, header_bytes, commands)
                    .as_bytes(),
            );
        }
        let Some(packed) = packed else {
            return datagram.len();
        };
        commands[..packed.len()].copy_from_slice(packed);
        self.overhead() + packed.len()
    }

    /// Checks a datagram and finds its commands. Until the peer has told us its slot, any session
    /// will do.
    pub(crate) fn open<'a>(
        &self,
        datagram: &'a [u8],
        function: &Option<ChecksumFunction>,
        compression: &'a mut Compression<'_>,
    ) -> Result<Opened<'a>, DropCause> {
        match self.open_plain(datagram) {
            Some(opened) => Ok(opened),
            None => self.open_any(datagram, function, compression),
        }
    }

    /// As [`open`](Self::open), for a [bare](Self::is_bare) datagram only.
    pub(crate) fn open_bare<'a>(&self, datagram: &'a [u8]) -> Option<Opened<'a>> {
        if !self.is_bare() {
            return None;
        }
        let (header, commands) = Header::parse_plain(datagram, self.incoming_session)?;
        Some(Opened { header, commands })
    }

    fn open_plain<'a>(&self, datagram: &'a [u8]) -> Option<Opened<'a>> {
        let (header, commands) = Header::parse_plain(datagram, self.incoming_session)?;
        self.is_plain().then_some(Opened { header, commands })
    }

    // Out of line, which saves a plain datagram 30 instructions.
    #[inline(never)]
    fn open_any<'a>(
        &self,
        datagram: &'a [u8],
        function: &Option<ChecksumFunction>,
        compression: &'a mut Compression<'_>,
    ) -> Result<Opened<'a>, DropCause> {
        let (header, rest) =
            Header::parse(datagram, self.dialect).map_err(|_| DropCause::Malformed)?;
        if self.remote_slot != NO_SLOT && header.session != self.incoming_session {
            return Err(DropCause::WrongSession);
        }
        let header_bytes = &datagram[..datagram.len() - rest.len()];
        let (checksum, mut commands) = rest
            .split_at_checked(self.checksum_len())
            .ok_or(DropCause::Checksum)?;
        if header.compressed {
            commands = compression.unpack(commands).ok_or(DropCause::Compression)?;
        }
        if self.has_checksum()
            && checksum
                != self
                    .checksum_of(function, header.slot, header_bytes, commands)
                    .as_bytes()
        {
            return Err(DropCause::Checksum);
        }
        Ok(Opened { header, commands })
    }
}
