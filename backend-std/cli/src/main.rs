//! The `senet` command. `docs/cli.md` is its manual.

mod address;
mod failure;
mod interrupt;
mod output;
mod units;

mod bridge;
mod dump;
mod proxy;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Serve, dial, measure, impair and decode ENet traffic.
#[derive(Parser)]
#[command(name = "senet", version, after_help = units::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Put a bad link in front of any UDP program
    Proxy(proxy::Args),
    /// Decode the ENet traffic in a pcap or pcapng file
    Dump(dump::Args),
    /// Join a serial line to UDP
    Bridge(bridge::Args),
}

fn main() -> ExitCode {
    failure::report(match Cli::parse().command {
        Command::Proxy(args) => proxy::run(args),
        Command::Dump(args) => dump::run(args),
        Command::Bridge(args) => bridge::run(args),
    })
}
