//! The `senet` command. `docs/cli.md` is its manual.

mod address;
mod client;
#[cfg(feature = "dtls")]
mod dtls;
mod failure;
mod files;
mod interrupt;
mod keys;
mod options;
mod output;
mod shutdown;
mod units;

mod bridge;
mod connect;
mod demo;
mod dump;
mod godot;
mod keygen;
mod ping;
mod proxy;
mod serve;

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
    /// See senet at work, with nothing to set up
    Demo(demo::Args),
    /// Run a server that prints, echoes or broadcasts what it gets
    Serve(serve::Args),
    /// Send lines or a file to a server, and print what it sends
    Connect(connect::Args),
    /// Measure round trip, jitter and loss to any ENet server
    Ping(ping::Args),
    /// Make a server's secret key, and print its public key
    Keygen(keygen::Args),
    /// Put a bad link in front of any UDP program
    Proxy(proxy::Args),
    /// Decode the ENet traffic in a pcap or pcapng file
    Dump(dump::Args),
    /// Join a serial line to UDP
    Bridge(bridge::Args),
    /// Read a Godot project, or print the script for the Godot relay
    #[command(subcommand)]
    Godot(godot::Command),
}

fn main() -> ExitCode {
    failure::report(match Cli::parse().command {
        Command::Demo(args) => demo::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Connect(args) => connect::run(args),
        Command::Ping(args) => ping::run(args),
        Command::Keygen(args) => keygen::run(&args),
        Command::Proxy(args) => proxy::run(args),
        Command::Dump(args) => dump::run(args),
        Command::Bridge(args) => bridge::run(args),
        Command::Godot(command) => godot::run(command),
    })
}
