//! `senet connect`: netcat for ENet.
//!
//! Input and output each have a thread, so that neither can keep the host from its acks.

mod input;
mod progress;
mod session;
mod sink;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use senet_std::{Config, Delivery};

use crate::address::Address;
use crate::client::{self, Client};
use crate::failure::Usage;
use crate::files::Pending;
use crate::keys::ServerKey;
use crate::options::HostOptions;
use crate::units;
use input::Source;
use session::Session;
use sink::RawFile;

#[derive(clap::Args)]
#[command(after_help = units::HELP)]
pub struct Args {
    /// The server: host:port, [v6]:port, or a name for port 7777
    #[arg(value_name = "ADDR", value_parser = Address::remote)]
    address: Address,
    /// Send this file as one message, in place of the lines of stdin; - is all of stdin
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Write received payloads here, raw and back to back; - is stdout
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The channel to send on
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..255))]
    channel: u8,
    /// How messages travel
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    delivery: DeliveryFlag,
    /// The number that the server sees with the connection
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = client::parse_data)]
    data: u32,
    /// When input ends, stay until this many messages have come
    #[arg(long, value_name = "N", default_value_t = 0)]
    expect: u64,
    #[command(flatten)]
    server_key: ServerKey,
    #[command(flatten)]
    host: HostOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DeliveryFlag {
    /// Once, whole and in order
    #[default]
    Reliable,
    /// Perhaps not at all, but never after a later one
    Unreliable,
    /// Perhaps not at all, and in any order
    Unsequenced,
}

impl From<DeliveryFlag> for Delivery {
    fn from(flag: DeliveryFlag) -> Self {
        match flag {
            DeliveryFlag::Reliable => Self::Reliable,
            DeliveryFlag::Unreliable => Self::Unreliable,
            DeliveryFlag::Unsequenced => Self::Unsequenced,
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let (channel, config) = (args.channel, Config::new());
    ensure!(
        channel < args.host.channels.unwrap_or(config.channels),
        Usage(format!(
            "channels count from 0, so --channel {channel} needs more of them; give --channels {}",
            channel + 1
        ))
    );
    let source = Source::open(args.file.as_deref())?;
    let (raw, pending) = args
        .output
        .as_deref()
        .map(|path| RawFile::open(path, &args))
        .transpose()?
        .unzip();
    let client = Client::dial(
        &args.address,
        &args.server_key,
        &args.host,
        config,
        args.data,
    )?;
    Session::new(&args, client, source, raw)?.run()?;
    pending.flatten().map_or(Ok(()), Pending::commit)
}
