//! `senet demo`: senet at work, with nothing to set up.

mod arena;
mod lockstep;
mod options;
mod terminal;
mod transport;

use anyhow::Result;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    demo: Option<Demo>,
    #[command(flatten)]
    transport: transport::Args,
}

/// The demos that are asked for by name.
#[derive(clap::Subcommand)]
enum Demo {
    /// Every kind of message through a lossy link; the default
    Transport(transport::Args),
    /// A game in which only inputs travel, against bots
    Lockstep(lockstep::Args),
    /// A top-down shooter whose server owns the world
    Arena(arena::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.demo.unwrap_or(Demo::Transport(args.transport)) {
        Demo::Transport(args) => transport::run(&args),
        Demo::Lockstep(args) => lockstep::run(&args),
        Demo::Arena(args) => arena::run(&args),
    }
}
