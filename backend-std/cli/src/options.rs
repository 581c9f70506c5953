//! The flags that `serve`, `connect` and `ping` share, and the host that they describe.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use senet_std::wire::{MAX_MTU, MIN_SENET_MTU, RangeCoder};
use senet_std::{BindError, Config, ConfigError, Dialect, Host};

use crate::address::Address;
use crate::failure::Usage;
use crate::output::{self, Format};
use crate::units::{self, show_size};

/// A lowered message limit leaves this part of the pool, an eighth, to the peers' queues.
const SPARE_PART: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct HostOptions {
    /// Channels to ask for, or the most to grant [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    pub channels: Option<u8>,
    /// The longest datagram, from 100 to 4096 bytes; under 576 the peer must be senet [default: 1200]
    #[arg(long, value_name = "N", value_parser = mtu)]
    mtu: Option<usize>,
    /// Put a CRC-32 in every datagram; both ends must
    #[arg(long)]
    checksum: bool,
    /// Compress datagrams with ENet's range coder; both ends must
    #[arg(long)]
    compress: bool,
    /// Give up on a peer after this long without an answer; 0 never does [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    timeout: Option<Duration>,
    /// Ping after this long without an ack, up to 600s. A sleeping device needs it long at both ends [default: 500ms]
    #[arg(long, value_name = "TIME", value_parser = keep_alive)]
    keep_alive: Option<Duration>,
    /// The longest message [default: 32MiB, or what fits --memory]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    max_message: Option<usize>,
    /// The whole pool for messages in both directions [default: sized from the other flags]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<usize>,
    /// Offer no extension, as stock ENet
    #[arg(long)]
    classic: bool,
    /// The dialect to dial in [default: stock]. `serve` takes both, unless this is stock
    #[arg(long, value_enum, ignore_case = true)]
    dialect: Option<DialectFlag>,
    #[command(flatten, next_help_heading = "Output")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DialectFlag {
    /// ENet 1.3, Godot and senet
    Stock,
    /// ENet-CSharp, as in many Unity games
    Csharp,
}

fn mtu(text: &str) -> Result<usize, String> {
    Some(units::size(text)?)
        .filter(|mtu| (MIN_SENET_MTU..=MAX_MTU).contains(mtu))
        .ok_or_else(|| {
            format!("give {MIN_SENET_MTU} to {MAX_MTU}, and at least 576 for a stock peer")
        })
}

fn keep_alive(text: &str) -> Result<Duration, String> {
    Some(units::time(text)?)
        .filter(|time| (Duration::from_millis(1)..=Duration::from_secs(600)).contains(time))
        .ok_or_else(|| "give 1ms to 600s".into())
}

impl HostOptions {
    /// The dialect to dial in.
    pub fn dialect(&self) -> Dialect {
        match self.dialect {
            Some(DialectFlag::Csharp) => Dialect::CSharp,
            _ => Dialect::Stock,
        }
    }

    /// A host that accepts connections. Flags that were given override `defaults`.
    pub fn listen(&self, address: &Address, defaults: Config) -> Result<Host> {
        let host = Host::bind(address.resolve_one()?, self.config(defaults)?);
        self.equip(host, |error| address.bind_failure(&error))
    }

    /// A host that only dials.
    pub fn client(&self, defaults: Config) -> Result<Host> {
        self.equip(Host::client(self.config(defaults)?), |error| {
            anyhow!("cannot open a UDP socket: {error}; check the limit on open files")
        })
    }

    fn equip(
        &self,
        host: Result<Host, BindError>,
        explain: impl FnOnce(std::io::Error) -> anyhow::Error,
    ) -> Result<Host> {
        let mut host = host.map_err(|error| match error {
            BindError::Io(error) => explain(error),
            BindError::Config(ConfigError::OutOfRange { setting, min, max }) => {
                let flag = setting.replace('_', "-");
                Usage(format!("--{flag} is out of range; give {min} to {max}")).into()
            }
            error => anyhow!("{error}; lower --memory, --max-message or --peers"),
        })?;
        if self.compress {
            host.set_compressor(RangeCoder::new());
        }
        Ok(host)
    }

    fn config(&self, mut config: Config) -> Result<Config> {
        ensure!(
            !self.compress || self.dialect() == Dialect::Stock,
            Usage("ENet-CSharp has no compression; leave out --compress".into())
        );
        config.accept_csharp &= self.dialect != Some(DialectFlag::Stock);
        config.channels = self.channels.unwrap_or(config.channels);
        config.mtu = self.mtu.unwrap_or(config.mtu);
        config.max_message = self.max_message.unwrap_or(config.max_message);
        config.keep_alive = self.keep_alive.unwrap_or(config.keep_alive);
        config.checksum |= self.checksum;
        config.extensions &= !self.classic;
        if let Some(timeout) = self.timeout {
            config.timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
        }
        match self.memory {
            Some(memory) => self.fit(config, memory),
            None => Ok(config),
        }
    }

    /// Gives `config` a pool of `memory` bytes, with shorter messages if need be and if allowed.
    fn fit(&self, mut config: Config, memory: usize) -> Result<Config> {
        config.memory = Some(memory);
        let needs = |max_message| config.with_max_message(max_message).min_memory();
        if needs(config.max_message) <= memory {
            return Ok(config);
        }
        let least = self.max_message.unwrap_or(config.mtu);
        if needs(least) > memory {
            let kib = needs(least).div_ceil(1024);
            bail!(Usage(format!(
                "--memory is too small for {} peers and messages of {}; give at least {kib}KiB, or lower those",
                config.peers,
                show_size(least),
            )));
        }

        // With nothing to spare, all messages would have to take turns.
        let room = memory - memory / SPARE_PART;
        let (mut fits, mut too_long) = (least, config.max_message);
        while too_long - fits > 1 {
            let middle = fits.midpoint(too_long);
            if needs(middle) <= room {
                fits = middle;
            } else {
                too_long = middle;
            }
        }
        output::note(format_args!(
            "note: --memory lowers --max-message to {fits} bytes"
        ));
        Ok(config.with_max_message(fits))
    }
}
