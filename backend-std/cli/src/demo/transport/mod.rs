//! Clients send every kind of message to an echo server through a lossy link, all on loopback.

mod client;
mod report;
mod traffic;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::panic;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use senet_std::sim::Conditions;
use senet_std::{Config, Host};

use crate::interrupt::Interrupt;
use crate::output::Format;
use crate::proxy::Relay;
use crate::serve::{Echo, serve};
use crate::units;
use report::Report;

const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const NO_LOOPBACK: &str =
    "the demo needs UDP on 127.0.0.1; check that the loopback interface is up";

#[derive(clap::Args)]
#[group(id = "transport")]
pub struct Args {
    /// How many clients
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=32))]
    clients: u8,
    /// Datagrams lost, in each direction
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = units::share)]
    loss: f64,
    /// Time to cross the link, one way
    #[arg(long, value_name = "TIME", default_value = "10ms", value_parser = units::time)]
    delay: Duration,
    /// Decides the payloads and what the link loses
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args) -> Result<()> {
    let conditions = Conditions::new()
        .with_delay(args.delay)
        .with_loss(args.loss)
        .with_duplicate(0.01)
        .with_reorder(0.01)
        .with_reorder_delay(Duration::from_millis(5));
    let mut server = Host::bind(LOOPBACK, Config::new()).context(NO_LOOPBACK)?;
    let mut relay =
        Relay::bind(LOOPBACK, server.local_addr(), conditions, args.seed).context(NO_LOOPBACK)?;
    let (address, wake_server, wake_relay) = (relay.local_addr(), server.waker(), relay.waker());
    let interrupt = &Interrupt::on_signal(|| {})?;
    let (stop_server, stop_relay) = (Interrupt::default(), Interrupt::default());

    let started = Instant::now();
    let (clients, elapsed) = thread::scope(|scope| {
        let serving = scope.spawn(|| serve(&mut server, &mut Echo, &stop_server, None, |_| Ok(())));
        let relaying = scope.spawn(|| relay.run(&stop_relay));
        let spawn_client = |index: u8| {
            let seed = args.seed.wrapping_add(index.into());
            scope.spawn(move || client::run(address, seed, interrupt))
        };
        let clients: Vec<_> = (0..args.clients).map(spawn_client).collect();
        let clients: Vec<_> = clients.into_iter().map(ScopedJoinHandle::join).collect();
        let elapsed = started.elapsed();

        // The link outlives the server, to carry its last words.
        stop_server.request();
        wake_server.wake();
        let served = serving.join();
        stop_relay.request();
        wake_relay();
        [served, relaying.join()]
            .into_iter()
            .try_for_each(rethrow)?;
        anyhow::Ok((
            clients
                .into_iter()
                .map(rethrow)
                .collect::<Result<Vec<_>>>()?,
            elapsed,
        ))
    })?;

    let report = Report {
        args,
        clients: &clients,
        elapsed,
        links: relay.stats(),
        server_resends: server.stats().resends,
        server_socket: server.socket_stats(),
    };
    report.print()
}

fn rethrow<T>(joined: thread::Result<T>) -> T {
    joined.unwrap_or_else(|cause| panic::resume_unwind(cause))
}
