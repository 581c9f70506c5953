//! Frames from a pcap or pcapng file.

use std::error::Error;
use std::io::{self, BufReader, Cursor, Read};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};

use super::pcapng;
use crate::output;

/// The high bits of a pcap file's link type describe the frames' trailers.
const LINK_TYPE_BITS: u32 = 0xFFFF;

/// One captured frame, which the capture's snap length may have cut short.
pub struct Frame<'a> {
    /// From 1, as Wireshark counts.
    pub number: u64,
    /// Since 1970.
    pub time: Duration,
    pub link: DataLink,
    pub bytes: &'a [u8],
}

/// A format of capture files.
pub enum Container {
    Pcap,
    Pcapng,
}

impl Container {
    /// That of a file which starts with these bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xA1, 0xB2, 0xC3, 0xD4, ..]
            | [0xD4, 0xC3, 0xB2, 0xA1, ..]
            | [0xA1, 0xB2, 0x3C, 0x4D, ..]
            | [0x4D, 0x3C, 0xB2, 0xA1, ..] => Some(Self::Pcap),
            [0x0A, 0x0D, 0x0D, 0x0A, ..] => Some(Self::Pcapng),
            _ => None,
        }
    }
}

/// Gives `visit` each frame, up to the end of the file or the damage in it.
pub fn read(
    mut file: impl Read,
    name: &str,
    visit: impl FnMut(Frame<'_>) -> Result<()>,
) -> Result<()> {
    let mut magic = Vec::new();
    let start = file.by_ref().take(4).read_to_end(&mut magic);
    start.map_err(|error| output::read_failure(&error, name))?;

    let whole = Cursor::new(&magic).chain(file);
    let mut reading = Reading {
        name,
        frames: 0,
        visit,
    };
    match (Container::of(&magic), &magic[..]) {
        (Some(Container::Pcap), _) => reading.pcap(whole),
        (Some(Container::Pcapng), _) => reading.pcapng(whole),
        (_, [0x1F, 0x8B, ..]) => {
            bail!("{name} is compressed; unpack it, as in `zcat FILE | senet dump -`")
        }
        _ if encoding_rs::Encoding::for_bom(&magic).is_some() => bail!(
            "{name} was saved as text, as PowerShell's > does, and is no longer a capture; write it with `-w FILE`"
        ),
        (_, []) => bail!("{name} is empty; capture with `tcpdump -w FILE udp`"),
        _ => bail!(
            "{name} is not a pcap or pcapng capture; make one with `tcpdump -w FILE udp`, or convert it with editcap"
        ),
    }
}

struct Reading<'a, F> {
    name: &'a str,
    frames: u64,
    visit: F,
}

impl<F: FnMut(Frame<'_>) -> Result<()>> Reading<'_, F> {
    fn pcap(&mut self, file: impl Read) -> Result<()> {
        let mut reader = PcapReader::new(file).map_err(|error| self.damage(&error))?;
        let header = reader.header();
        let link = DataLink::from(u32::from(header.datalink) & LINK_TYPE_BITS);
        // Raw, because real files hold frames longer than the snap length that they declare.
        while let Some(packet) = reader.next_raw_packet() {
            let packet = packet.map_err(|error| self.damage(&error))?;
            let fraction = match header.ts_resolution {
                PcapTsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
                PcapTsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
            };
            self.frame(
                Duration::from_secs(packet.ts_sec.into()) + fraction,
                link,
                &packet.data,
            )?;
        }
        Ok(())
    }

    fn pcapng(&mut self, file: impl Read) -> Result<()> {
        let mut reader = pcapng::Reader::new(BufReader::new(file));
        while let Some(packet) = reader.next_packet().map_err(|error| self.damage(&error))? {
            self.frame(packet.time, packet.link, packet.bytes)?;
        }
        Ok(())
    }

    fn frame(&mut self, time: Duration, link: DataLink, bytes: &[u8]) -> Result<()> {
        self.frames += 1;
        let number = self.frames;
        (self.visit)(Frame {
            number,
            time,
            link,
            bytes,
        })
    }

    fn damage(&self, error: &(dyn Error + 'static)) -> anyhow::Error {
        let (name, frames) = (self.name, self.frames);
        let cause = anyhow::Chain::new(error).last().unwrap_or(error);
        match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::UnexpectedEof) => anyhow!(
                "{name} is truncated after {frames} whole frames; stop the capture before copying it, or use `tcpdump -U`"
            ),
            _ => anyhow!(
                "{name} is damaged after {frames} frames ({cause}); copy it again, in binary mode"
            ),
        }
    }
}
