//! The packets of a pcapng file (draft-ietf-opsawg-pcapng).
//!
//! Only the fields that a packet needs are read. pcap-file refuses a whole capture over a comment
//! that is not UTF-8 or a clock finer than nanoseconds, and pcap-parser misreads binary resolutions.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use pcap_file::DataLink;

const SECTION_HEADER: u32 = 0x0A0D_0D0A;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;

const END_OF_OPTIONS: u16 = 0;
const TIME_RESOLUTION: u16 = 9;
const TIME_OFFSET: u16 = 14;

/// The type and the length before a block's body, and the length again after it.
const BLOCK_OVERHEAD: usize = 12;
/// Far above any packet, and what Wireshark reads.
const LONGEST_BLOCK: usize = 128 << 20;

pub struct Packet<'a> {
    /// Since 1970.
    pub time: Duration,
    pub link: DataLink,
    pub bytes: &'a [u8],
}

struct Interface {
    link: DataLink,
    ticks_per_second: u128,
    offset_seconds: i64,
}

pub struct Reader<R> {
    file: R,
    block: Vec<u8>,
    big_endian: bool,
    interfaces: Vec<Interface>,
}

impl<R: Read> Reader<R> {
    pub fn new(file: R) -> Self {
        Self {
            file,
            block: Vec::new(),
            big_endian: false,
            interfaces: Vec::new(),
        }
    }

    pub fn next_packet(&mut self) -> io::Result<Option<Packet<'_>>> {
        while let Some(kind) = self.read_block()? {
            match kind {
                SECTION_HEADER => self.interfaces.clear(),
                INTERFACE => self.interfaces.push(Interface::parse(self.body())?),
                OBSOLETE_PACKET | SIMPLE_PACKET | ENHANCED_PACKET => {
                    return self.packet(kind).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Returns the block's type, or `None` at the end of the file.
    fn read_block(&mut self) -> io::Result<Option<u32>> {
        self.block.clear();
        match self.fill_to(BLOCK_OVERHEAD) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && self.block.is_empty() => {
                return Ok(None);
            }
            outcome => outcome?,
        }
        // This type reads the same in both byte orders, and the body says which one holds.
        if self.block.starts_with(&SECTION_HEADER.to_be_bytes()) {
            self.big_endian = match self.block[8..] {
                [0x1A, 0x2B, 0x3C, 0x4D] => true,
                [0x4D, 0x3C, 0x2B, 0x1A] => false,
                _ => return Err(damaged("a section has no byte order")),
            };
        }
        let mut header = self.fields(&self.block);
        let (kind, len) = (header.u32()?, header.u32()? as usize);
        if !(BLOCK_OVERHEAD..=LONGEST_BLOCK).contains(&len) {
            return Err(damaged("a block has an impossible length"));
        }
        self.fill_to(len)?;
        if self.block[4..8] != self.block[len - 4..] {
            return Err(damaged("a block's two lengths differ"));
        }
        Ok(Some(kind))
    }

    fn fill_to(&mut self, len: usize) -> io::Result<()> {
        let missing = len - self.block.len();
        match self
            .file
            .by_ref()
            .take(missing as u64)
            .read_to_end(&mut self.block)?
            == missing
        {
            true => Ok(()),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    fn packet(&self, kind: u32) -> io::Result<Packet<'_>> {
        let mut body = self.body();
        let interface = match kind {
            SIMPLE_PACKET => 0,
            ENHANCED_PACKET => body.u32()? as usize,
            // A count of drops follows it.
            _ => (body.u16()?, body.u16()?).0.into(),
        };
        let interface = self.interfaces.get(interface);
        let interface = interface.ok_or_else(|| damaged("a frame has no interface"))?;
        let (time, captured) = if kind == SIMPLE_PACKET {
            (Duration::ZERO, (body.u32()? as usize).min(body.rest.len()))
        } else {
            let ticks = u64::from(body.u32()?) << 32 | u64::from(body.u32()?);
            let (captured, _original) = (body.u32()?, body.u32()?);
            (interface.time(ticks), captured as usize)
        };
        Ok(Packet {
            time,
            link: interface.link,
            bytes: body.bytes(captured)?,
        })
    }

    fn body(&self) -> Fields<'_> {
        self.fields(&self.block[8..self.block.len() - 4])
    }

    fn fields<'a>(&self, rest: &'a [u8]) -> Fields<'a> {
        let big_endian = self.big_endian;
        Fields { rest, big_endian }
    }
}

impl Interface {
    fn parse(mut body: Fields<'_>) -> io::Result<Self> {
        let (link, _reserved, _snap_length) = (body.u16()?, body.u16()?, body.u32()?);
        let mut interface = Self {
            link: u32::from(link).into(),
            ticks_per_second: 1_000_000,
            offset_seconds: 0,
        };
        while !body.rest.is_empty() {
            let (code, len) = (body.u16()?, usize::from(body.u16()?));
            let rest = body.bytes(len.next_multiple_of(4))?;
            let mut value = Fields { rest, ..body };
            match code {
                END_OF_OPTIONS => break,
                TIME_RESOLUTION => {
                    let [resolution] = value.number()?;
                    let base: u128 = if resolution & 0x80 == 0 { 10 } else { 2 };
                    interface.ticks_per_second = base.saturating_pow(u32::from(resolution & 0x7F));
                }
                TIME_OFFSET => interface.offset_seconds = i64::from_be_bytes(value.number()?),
                _ => {}
            }
        }
        Ok(interface)
    }

    fn time(&self, ticks: u64) -> Duration {
        let nanos = u128::from(ticks) * 1_000_000_000 / self.ticks_per_second;
        let seconds = ((nanos / 1_000_000_000) as u64).saturating_add_signed(self.offset_seconds);
        Duration::new(seconds, (nanos % 1_000_000_000) as u32)
    }
}

#[derive(Clone, Copy)]
struct Fields<'a> {
    rest: &'a [u8],
    big_endian: bool,
}

impl<'a> Fields<'a> {
    fn bytes(&mut self, len: usize) -> io::Result<&'a [u8]> {
        let bytes = self.rest.split_off(..len);
        bytes.ok_or_else(|| damaged("a block is shorter than its fields"))
    }

    /// A number's bytes, the most significant first.
    fn number<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut number = [0; N];
        number.copy_from_slice(self.bytes(N)?);
        if !self.big_endian {
            number.reverse();
        }
        Ok(number)
    }

    fn u16(&mut self) -> io::Result<u16> {
        self.number().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.number().map(u32::from_be_bytes)
    }
}

fn damaged(cause: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}
