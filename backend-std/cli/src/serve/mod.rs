//! `senet serve`: a server that reports what happens to it.
//!
//! What it does with messages is its [`Mode`]. A new mode is a file here, a flag in the group
//! `mode`, and a branch in [`Args::mode`].

mod broadcast;
mod echo;
mod godot;
mod godot_relay;
mod room;
mod server;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use senet_std::operations::{Agones, serve_metrics};
use senet_std::{Config, Event, Host};

use crate::address::Address;
use crate::interrupt::Interrupt;
use crate::options::HostOptions;
use crate::{keys, output, units};
use broadcast::Broadcast;
pub use echo::Echo;
use godot::{Generation, Godot};
use room::Rooms;
pub use server::{Mode, serve};

#[derive(clap::Args)]
#[command(after_help = units::HELP)]
pub struct Args {
    /// Where to listen: 0.0.0.0 or [::] for other machines too; port 0 picks one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7777")]
    bind: Address,
    /// The most clients at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=4095))]
    peers: u16,
    /// Take only encrypted connections, with this secret key from `senet keygen`
    #[arg(long, value_name = "FILE", conflicts_with = "classic")]
    key: Option<PathBuf>,
    #[cfg(feature = "dtls")]
    #[command(flatten)]
    dtls: crate::dtls::DtlsServer,
    /// Serve metrics for Prometheus over HTTP here; port 0 picks one
    #[arg(long, value_name = "ADDR")]
    metrics: Option<Address>,
    /// Print no message events
    #[arg(long, short)]
    quiet: bool,

    /// Return each message on its channel, with its delivery
    #[arg(long, group = "mode")]
    echo: bool,
    /// Send each message to all other peers
    #[arg(long, groups = ["mode", "relay"])]
    broadcast: bool,
    /// With --broadcast or --godot: how long a peer without room may keep the others waiting
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = units::time, requires = "relay")]
    max_lag: Duration,
    /// Admit, announce and relay for clients of this version of Godot; 3.4 to 3.6 need --compress
    #[arg(long, value_name = "VERSION", groups = ["mode", "relay"])]
    godot: Option<Generation>,
    /// Carry games of Godot 4.3 or later whose host dials out too, with `senet godot relay-script`
    #[arg(long, group = "mode")]
    godot_relay: bool,
    /// Carry rooms, and introduce the members of meshes; --timeout defaults to 5s, --max-message to 1MiB
    #[arg(long, group = "mode")]
    room: bool,

    #[command(flatten)]
    rooms: room::Args,
    #[command(flatten)]
    host: HostOptions,
}

impl Args {
    fn mode(&self) -> Result<Box<dyn Mode>> {
        Ok(if self.echo {
            Box::new(Echo)
        } else if self.broadcast {
            Box::new(Broadcast::new(self.max_lag))
        } else if let Some(generation) = self.godot {
            Box::new(Godot::new(generation, self.max_lag))
        } else if self.godot_relay {
            Box::new(senet_std::godot::Relay::new())
        } else if self.room {
            Box::new(Rooms::new(&self.rooms, self.host.format)?)
        } else {
            Box::new(Listen)
        })
    }
}

/// Takes every message and answers none.
struct Listen;

impl Mode for Listen {
    fn handle_event(&mut self, _: &mut Host, _: Event<'_>) -> Result<()> {
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    if args.room {
        let log = tracing_subscriber::fmt().with_target(false);
        // A log that nobody reads any more must not end the games.
        log.with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
    }
    let mut mode = args.mode()?;
    let defaults = mode.defaults(Config::new().with_peers(args.peers.into()));
    let mut host = args.host.listen(&args.bind, defaults)?;
    if let Some(path) = &args.key {
        host.set_encryption(keys::encryption()?.with_secret_key(keys::read(path)?))?;
    }
    #[cfg(feature = "dtls")]
    args.dtls.apply(&mut host)?;
    let waker = host.waker();
    let interrupt = Interrupt::on_signal_with(args.room, move || waker.wake())?;

    let format = args.host.format;
    let metrics = args.metrics.as_ref().map(|address| {
        serve_metrics(address.resolve_one()?).map_err(|error| address.bind_failure(&error))
    });
    let metrics = metrics.transpose()?;
    let agones = Agones::from_env().context("cannot report to Agones")?;
    format.listening(host.local_addr())?;
    if let Some(address) = metrics {
        let record = output::Record::event("metrics").with("address", address.to_string());
        format.print(&record, format_args!("metrics at http://{address}/metrics"))?;
    }
    serve(
        &mut host,
        &mut *mode,
        &interrupt,
        agones.as_ref(),
        |event| match event {
            Event::Message { .. } if args.quiet || args.room || args.godot_relay => Ok(()),
            _ => format.event(event).map_or(Ok(()), output::print),
        },
    )
}
