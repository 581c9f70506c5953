//! The optional checksum between a datagram's header and its commands.

use crc::{Algorithm, Crc};

use super::Dialect;

// Sliced tables are fifty times faster, and larger than all the rest of a chip's firmware.
#[cfg(not(target_os = "none"))]
type Method = crc::Table<16>;
#[cfg(target_os = "none")]
type Method = crc::NoTable;

/// The CRC of zlib and Ethernet.
pub static CRC_32: Crc<u32, Method> = Crc::<u32, Method>::new(&crc::CRC_32_ISO_HDLC);
static CRC_64: Crc<u64, Method> = Crc::<u64, Method>::new(&Algorithm {
    width: 64,
    poly: 0xAD93_D235_94C9_35A9,
    init: u64::MAX,
    refin: true,
    refout: true,
    xorout: u64::MAX,
    check: 0x3558_E8E9_79F6_0D7E,
    residue: 0,
});

/// The checksum of one datagram: CRC-32, or CRC-64 in ENet-CSharp's dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checksum {
    bytes: [u8; 8],
    dialect: Dialect,
}

impl Checksum {
    /// The length of the checksum field.
    pub const fn len(dialect: Dialect) -> usize {
        match dialect {
            Dialect::Stock => 4,
            Dialect::CSharp => 8,
        }
    }

    /// Covers the header as sent and the commands before compression. `connect_id` is zero while
    /// the header has no slot.
    pub fn of(dialect: Dialect, header: &[u8], connect_id: u32, commands: &[u8]) -> Self {
        let field = (u64::from(connect_id) << 32).to_be_bytes();
        let parts = [header, &field[..Self::len(dialect)], commands];
        let left_aligned = match dialect {
            Dialect::Stock => {
                let mut digest = CRC_32.digest();
                parts.iter().for_each(|part| digest.update(part));
                u64::from(digest.finalize()) << 32
            }
            Dialect::CSharp => {
                let mut digest = CRC_64.digest();
                parts.iter().for_each(|part| digest.update(part));
                digest.finalize()
            }
        };
        Self {
            bytes: left_aligned.to_be_bytes(),
            dialect,
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) const fn from_bytes([a, b, c, d]: [u8; 4]) -> Self {
        Self {
            bytes: [a, b, c, d, 0, 0, 0, 0],
            dialect: Dialect::Stock,
        }
    }

    /// The field as it travels.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..Self::len(self.dialect)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_connect_id_stands_in_for_the_field() {
        let checksum = Checksum::of(Dialect::Stock, b"12", u32::from_be_bytes(*b"3456"), b"789");
        assert_eq!(checksum.as_bytes(), 0xCBF4_3926_u32.to_be_bytes());
    }

    #[test]
    fn the_long_checksum_is_that_of_enet_csharp() {
        assert_eq!(CRC_64.checksum(b"123456789"), 0x3558_E8E9_79F6_0D7E);
        let checksum = Checksum::of(Dialect::CSharp, b"12", u32::from_be_bytes(*b"3456"), b"789");
        assert_eq!(
            checksum.as_bytes(),
            CRC_64.checksum(b"123456\x00\x00\x00\x00789").to_be_bytes()
        );
    }
}
