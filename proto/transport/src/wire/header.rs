//! The first two or four bytes of a datagram.

use super::{BufferFull, NO_SLOT, ParseError, Reader, Writer};

const SESSION_SHIFT: u16 = 12;

/// A family of ENet implementations that read one another's datagrams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u8)]
pub enum Dialect {
    /// C ENet 1.3, and what follows it: Godot, rusty_enet, zpl-c/enet.
    #[default]
    Stock = 0,
    /// ENet-CSharp, common in Unity games. It has no compression and a longer checksum.
    CSharp,
}

impl Dialect {
    /// The dialect of a client whose first datagram this is, or `None` if no CONNECT starts so.
    pub fn of_connect(datagram: &[u8]) -> Option<Self> {
        match datagram.first_chunk()? {
            [0x8F | 0xCF, 0xFF] => Some(Self::Stock),
            [0x4F, 0xFF] => Some(Self::CSharp),
            _ => None,
        }
    }

    const fn sent_time_flag(self) -> u16 {
        match self {
            Self::Stock => 1 << 15,
            Self::CSharp => 1 << 14,
        }
    }

    const fn compressed_flag(self) -> u16 {
        match self {
            Self::Stock => 1 << 14,
            Self::CSharp => 0,
        }
    }
}

/// What a datagram says of itself, before its checksum and commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Header {
    /// The receiver's 12-bit name for the connection, or [`NO_SLOT`].
    pub slot: u16,
    /// Two bits that tell a slot's connection from the one before.
    pub session: u8,
    /// Whether the commands are compressed.
    pub compressed: bool,
    /// The low bits of the sender's millisecond clock, which acks echo.
    pub sent_time: Option<u16>,
}

impl Header {
    /// The length of a header that has a sent time.
    pub const MAX_LEN: usize = 4;

    /// The slot that `datagram` names, which every dialect keeps in the same place.
    pub fn slot_of(datagram: &[u8]) -> Option<u16> {
        Some(u16::from_be_bytes(*datagram.first_chunk()?) & NO_SLOT)
    }

    /// The stock dialect's header for an uncompressed datagram with a sent time.
    pub(crate) fn plain(slot: u16, session: u8, sent_time: u16) -> [u8; Self::MAX_LEN] {
        let word = slot & NO_SLOT
            | u16::from(session & 3) << SESSION_SHIFT
            | Dialect::Stock.sent_time_flag();
        (u32::from(word) << 16 | u32::from(sent_time)).to_be_bytes()
    }

    /// As [`parse`](Self::parse), if the header is a [plain](Self::plain) one of `session`.
    pub(crate) fn parse_plain(datagram: &[u8], session: u8) -> Option<(Self, &[u8])> {
        let (&[a, b, c, d], rest) = datagram.split_first_chunk()?;
        let word = u16::from_be_bytes([a, b]);
        let header = Self {
            slot: word & NO_SLOT,
            session,
            compressed: false,
            sent_time: Some(u16::from_be_bytes([c, d])),
        };
        let flags = Dialect::Stock.sent_time_flag() >> SESSION_SHIFT | u16::from(session);
        (word >> SESSION_SHIFT == flags).then_some((header, rest))
    }

    /// Reads a header and returns it with the rest of the datagram.
    pub fn parse(datagram: &[u8], dialect: Dialect) -> Result<(Self, &[u8]), ParseError> {
        let mut reader = Reader::new(datagram);
        let word = reader.u16()?;
        let has_sent_time = word & dialect.sent_time_flag() != 0;
        let header = Self {
            slot: word & NO_SLOT,
            session: (word >> SESSION_SHIFT) as u8 & 3,
            compressed: word & dialect.compressed_flag() != 0,
            sent_time: has_sent_time.then(|| reader.u16()).transpose()?,
        };
        Ok((header, reader.rest()))
    }

    /// Appends this header.
    pub fn emit(&self, dialect: Dialect, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let mut word = self.slot & NO_SLOT | u16::from(self.session & 3) << SESSION_SHIFT;
        if self.compressed {
            word |= dialect.compressed_flag();
        }
        match self.sent_time {
            Some(time) => writer
                .fields(4)?
                .u16(word | dialect.sent_time_flag())
                .u16(time),
            None => writer.fields(2)?.u16(word),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_headers_are_read_and_written_as_all_others_are() {
        for word in 0..=u16::MAX {
            let [high, low] = word.to_be_bytes();
            let datagram = [high, low, 0x12, 0x34, 0x56];
            let parsed = Header::parse(&datagram, Dialect::Stock).ok();
            let plain =
                parsed.filter(|(header, _)| header.sent_time.is_some() && !header.compressed);
            for session in 0..4 {
                let expected = plain.filter(|(header, _)| header.session == session);
                assert_eq!(Header::parse_plain(&datagram, session), expected);
            }
            if let Some((Header { slot, session, .. }, _)) = plain {
                assert_eq!(Header::plain(slot, session, 0x1234), datagram[..4]);
            }
        }
    }
}
