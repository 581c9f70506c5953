//! `senet proxy`: a bad link for any UDP program.

mod clients;
mod recording;
mod relay;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use senet_std::sim::{Conditions, LinkStats};

use crate::address::Address;
use crate::failure::Usage;
use crate::interrupt::Interrupt;
use crate::output::{Format, Record};
use crate::units;
use recording::Recording;
pub use relay::Relay;

#[derive(clap::Args)]
#[command(after_help = units::HELP)]
pub struct Args {
    /// Where clients connect; port 0 picks one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7778")]
    bind: Address,
    /// The server behind the link
    #[arg(long, value_name = "ADDR", value_parser = Address::remote)]
    to: Address,
    /// Record what comes out of the link, for `senet dump` or Wireshark
    #[arg(long, value_name = "PATH")]
    pcap: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    faults: Faults,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Faults, in each direction")]
struct Faults {
    /// Time to cross, one way
    #[arg(long, value_name = "TIME", default_value = "0ms", value_parser = units::time)]
    delay: Duration,
    /// The most that a crossing differs from --delay; it keeps the order
    #[arg(long, value_name = "TIME", default_value = "0ms", value_parser = units::time)]
    jitter: Duration,
    /// Datagrams lost
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = units::share)]
    loss: f64,
    /// Mean length of a run of losses, or the chance (50%) that a run goes on
    #[arg(long, value_name = "N", default_value = "1", value_parser = run_length)]
    burst: f64,
    /// Datagrams that arrive twice
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = units::share)]
    duplicate: f64,
    /// Datagrams held back for up to 30 ms, so that others overtake them
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = units::share)]
    reorder: f64,
    /// Datagrams that arrive with one bit flipped
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = units::share)]
    corrupt: f64,
    /// The bottleneck, which all clients share [default: none]
    #[arg(long, value_parser = units::rate)]
    rate: Option<u64>,
    /// What may wait at the bottleneck; more is dropped
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = units::size)]
    queue: usize,
    /// Drop longer UDP payloads
    #[arg(long, value_name = "N", value_parser = units::size)]
    mtu: Option<usize>,
    /// The same seed gives the same datagrams the same fates
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Faults {
    fn conditions(&self) -> Conditions {
        let mut conditions = Conditions::new()
            .with_delay(self.delay)
            .with_jitter(self.jitter)
            .with_loss(self.loss)
            .with_burst(self.burst)
            .with_duplicate(self.duplicate)
            .with_reorder(self.reorder)
            .with_corrupt(self.corrupt)
            .with_queue(self.queue);
        conditions.rate = self.rate;
        conditions.mtu = self.mtu;
        conditions
    }
}

fn run_length(text: &str) -> Result<f64, String> {
    let length = match text.trim().parse() {
        Ok(length) => Ok(length),
        Err(_) => units::share(text).map(|chance| 1.0 / (1.0 - chance)),
    };
    length
        .ok()
        .filter(|length: &f64| length.is_finite() && *length >= 1.0)
        .ok_or_else(|| "give a length of 1 or more, or a chance below 100%".into())
}

pub fn run(args: Args) -> Result<()> {
    let (bind, server) = (args.bind.resolve_one()?, args.to.resolve_one()?);
    let same_host =
        bind.ip() == server.ip() || bind.ip().is_unspecified() && server.ip().is_loopback();
    ensure!(
        !(same_host && bind.port() == server.port()),
        Usage("--to is the proxy itself; give --bind another port".into())
    );

    let mut relay = Relay::bind(bind, server, args.faults.conditions(), args.faults.seed)
        .map_err(|error| args.bind.bind_failure(&error))?;
    let interrupt = Interrupt::on_signal(relay.waker())?;
    if let Some(path) = args.pcap {
        relay.record(Recording::create(path)?);
    }
    args.format.listening(relay.local_addr())?;
    relay.run(&interrupt)?;

    let [to_server, to_clients] = relay.stats();
    summarise(args.format, "to-server", to_server)?;
    summarise(args.format, "to-clients", to_clients)
}

fn summarise(format: Format, direction: &str, stats: LinkStats) -> Result<()> {
    let counts = Record::default()
        .with("received", stats.sent)
        .with("forwarded", stats.arrived)
        .with("lost", stats.lost)
        .with("overflowed", stats.overflowed)
        .with("oversized", stats.oversized)
        .with("duplicated", stats.duplicated)
        .with("reordered", stats.reordered)
        .with("corrupted", stats.corrupted);
    let text: Vec<_> = counts
        .fields()
        .map(|(name, count)| format!("{count} {name}"))
        .collect();
    let record = Record::event("summary").with("direction", direction);
    format.print(
        &record.and(counts),
        format_args!("{direction}: {}", text.join(", ")),
    )
}
