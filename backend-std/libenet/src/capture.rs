//! A pcap file of one host's datagrams.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::net::SocketAddrV4;
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use etherparse::PacketBuilder;
use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};

use crate::{clock, environment};

const HOP_LIMIT: u8 = 64;

type Writer = PcapWriter<BufWriter<File>>;

/// It is off unless the environment asks for it, and after its first error.
pub struct Capture(Option<Writer>);

impl Capture {
    pub fn from_environment() -> Self {
        static HOSTS: AtomicU32 = AtomicU32::new(1);
        Self(environment::capture_directory().and_then(|directory| {
            let host = HOSTS.fetch_add(1, Ordering::Relaxed);
            let path = directory.join(format!("enet-{}-{host}.pcap", process::id()));
            create(&path)
                .inspect_err(|error| log::error!("cannot capture to {path:?}: {error}"))
                .ok()
        }))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Adds datagrams with their sources and destinations. The file is whole after each call.
    pub fn add<'a>(
        &mut self,
        datagrams: impl Iterator<Item = (SocketAddrV4, SocketAddrV4, &'a [u8])>,
    ) {
        if let Some(Err(error)) = self.0.as_mut().map(|writer| write(writer, datagrams)) {
            log::error!("the capture ends here: {error}");
            self.0 = None;
        }
    }
}

fn create(path: &Path) -> Result<Writer, Box<dyn Error>> {
    let header = PcapHeader {
        datalink: DataLink::RAW,
        ..PcapHeader::default()
    };
    let mut writer = PcapWriter::with_header(BufWriter::new(File::create_new(path)?), header)?;
    writer.flush()?;
    Ok(writer)
}

fn write<'a>(
    writer: &mut Writer,
    datagrams: impl Iterator<Item = (SocketAddrV4, SocketAddrV4, &'a [u8])>,
) -> Result<(), Box<dyn Error>> {
    for (from, to, payload) in datagrams {
        let mut bytes = Vec::new();
        PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), HOP_LIMIT)
            .udp(from.port(), to.port())
            .write(&mut bytes, payload)?;
        let len = bytes.len().try_into()?;
        writer.write_packet(&PcapPacket::new(clock::since_epoch(), len, bytes)?)?;
    }
    Ok(writer.flush()?)
}
