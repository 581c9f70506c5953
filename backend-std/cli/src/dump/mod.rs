//! `senet dump`: the ENet commands in a capture.
//!
//! A file gives frames, frames give UDP datagrams, and the detector finds the ENet in those.

mod capture;
mod describe;
mod detect;
mod framing;
mod pcapng;
mod udp;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use pcap_file::DataLink;

use crate::output::{self, Format};
pub use capture::Container;
use capture::Frame;
use describe::Decoded;
use detect::Detector;
use framing::ParseStatus;
use udp::{Decapsulator, UnknownLink};

#[derive(clap::Args)]
pub struct Args {
    /// A pcap or pcapng file, or - for stdin
    file: PathBuf,
    /// Only datagrams from or to this UDP port; may be repeated
    #[arg(long, value_name = "N")]
    port: Vec<u16>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<()> {
    let mut dump = Dump {
        args: &args,
        decapsulator: Decapsulator::default(),
        detector: Detector::default(),
        origin: None,
        tally: Tally::default(),
    };
    let visit = |frame: Frame<'_>| dump.handle_frame(&frame);
    if args.file.as_os_str() == "-" {
        capture::read(io::stdin().lock(), "stdin", visit)?;
    } else {
        let name = args.file.display().to_string();
        let file = File::open(&args.file).map_err(|error| output::read_failure(&error, &name))?;
        capture::read(file, &name, visit)?;
    }
    dump.tally.report(&args)
}

struct Dump<'a> {
    args: &'a Args,
    decapsulator: Decapsulator,
    detector: Detector,
    /// The time of the first frame.
    origin: Option<Duration>,
    tally: Tally,
}

impl Dump<'_> {
    fn handle_frame(&mut self, frame: &Frame<'_>) -> Result<()> {
        self.tally.frames += 1;
        let origin = *self.origin.get_or_insert(frame.time);
        let datagram = match self.decapsulator.datagram(frame.link, frame.bytes) {
            Ok(Some(datagram)) => datagram,
            Ok(None) => return Ok(()),
            Err(UnknownLink) => {
                self.tally.unknown_link = Some(frame.link);
                return Ok(());
            }
        };
        let ports = [datagram.from.port(), datagram.to.port()];
        if !self.args.port.is_empty() && !self.args.port.iter().any(|port| ports.contains(port)) {
            self.tally.other_ports += 1;
            return Ok(());
        }

        let found = self.detector.find(&datagram);
        self.tally.cut += u64::from(datagram.payload.len() < datagram.len);
        self.tally.foreign += u64::from(found.is_empty());
        for enet in &found {
            self.tally.enet += 1;
            let elapsed = frame.time.saturating_sub(origin);
            let decoded = Decoded {
                frame,
                elapsed,
                datagram: &datagram,
                enet,
            };
            let lines = if self.args.format.json {
                decoded.json()
            } else {
                decoded.text()
            };
            if !lines.is_empty() {
                output::print(lines.join("\n"))?;
            }
            if let ParseStatus::Unreadable(cause) = enet.status {
                output::note(format_args!(
                    "warning: frame {}: {cause}; skipped the rest of it",
                    frame.number
                ));
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    frames: u64,
    enet: u64,
    foreign: u64,
    other_ports: u64,
    cut: u64,
    unknown_link: Option<DataLink>,
}

impl Tally {
    fn report(&self, args: &Args) -> Result<()> {
        let &Self {
            frames,
            enet,
            foreign,
            other_ports,
            cut,
            unknown_link,
        } = self;
        let cut = (cut > 0).then(|| {
            format!("the snap length truncated {cut} datagrams; capture with `tcpdump -s 0`")
        });
        let link = unknown_link.map(|link| {
            format!("frames of link type {link:?} are not read; capture on an Ethernet, loopback or `any` interface")
        });
        let mut obstacles = link.into_iter().chain(cut);

        if enet == 0 {
            let cause = obstacles.next().unwrap_or_else(|| match (foreign, other_ports) {
                (0, 0) => "there is no UDP in them; check the capture's interface and filter".into(),
                (0, _) => format!("all {other_ports} UDP datagrams have other ports; check --port"),
                _ => format!("{foreign} UDP datagrams are another protocol, encrypted, or compressed by other than the range coder; check the capture's filter"),
            });
            bail!(
                "no ENet traffic in the {frames} frames of {}: {cause}",
                args.file.display()
            );
        }
        obstacles.for_each(|obstacle| output::note(format_args!("warning: {obstacle}")));
        if !args.format.json {
            output::note(format_args!(
                "{frames} frames: {enet} ENet datagrams, {foreign} other UDP datagrams"
            ));
        }
        Ok(())
    }
}
