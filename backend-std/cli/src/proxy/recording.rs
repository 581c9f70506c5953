//! A pcap file of what left the link, written as if clients and server spoke directly.

use std::fs::File;
use std::io::{self, BufWriter};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use etherparse::PacketBuilder;
use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriteError, PcapWriter};

use crate::failure::Usage;
use crate::{dump, files, output};

const HOP_LIMIT: u8 = 64;
/// tcpdump's default, and more than any datagram.
const SNAP_LENGTH: u32 = 1 << 18;

pub struct Recording {
    path: PathBuf,
    writer: PcapWriter<BufWriter<File>>,
}

impl Recording {
    /// Replaces an earlier capture, and refuses any other file.
    pub fn create(path: PathBuf) -> Result<Self> {
        let start = files::existing_start(&path)?;
        ensure!(
            start.is_empty() || dump::Container::of(&start).is_some(),
            Usage(format!(
                "{} exists and is not a capture, so it stays as it is; give --pcap another path",
                path.display()
            ))
        );
        let (file, pending) = files::create(&path)?;
        let header = PcapHeader {
            datalink: DataLink::RAW,
            snaplen: SNAP_LENGTH,
            ..PcapHeader::default()
        };
        let writer = PcapWriter::with_header(BufWriter::new(file), header)
            .map_err(|error| failure(&path, error))?;
        let mut recording = Self { path, writer };
        recording.flush()?;
        pending.commit()?;
        Ok(recording)
    }

    pub fn add(&mut self, from: SocketAddr, to: SocketAddr, payload: &[u8]) -> Result<()> {
        let headers = match (from.ip().to_canonical(), to.ip().to_canonical()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                PacketBuilder::ipv4(from.octets(), to.octets(), HOP_LIMIT)
            }
            (from, to) => PacketBuilder::ipv6(as_v6(from), as_v6(to), HOP_LIMIT),
        };
        let mut bytes = Vec::new();
        headers
            .udp(from.port(), to.port())
            .write(&mut bytes, payload)?;

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let packet = PcapPacket::new(now, bytes.len().try_into()?, bytes)?;
        self.writer
            .write_packet(&packet)
            .map_err(|error| failure(&self.path, error))?;
        Ok(())
    }

    /// Makes the file whole, so that it can be read while the proxy runs, or after it was killed.
    pub fn flush(&mut self) -> Result<()> {
        self.writer
            .flush()
            .map_err(|error| failure(&self.path, error))
    }
}

fn as_v6(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

fn failure(path: &Path, error: PcapWriteError) -> anyhow::Error {
    let cause = match error {
        PcapWriteError::Io(cause) | PcapWriteError::FieldWriteFailed(_, cause) => cause,
        PcapWriteError::Validation(cause) => io::Error::other(cause),
    };
    output::write_failure(&cause, path.display())
}
