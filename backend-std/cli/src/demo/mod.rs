//! `senet demo`: senet at work, with nothing to set up.
//!
//! A further demo is a folder here, a variant of [`Demo`], and an arm in [`run`].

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
}

pub fn run(args: Args) -> Result<()> {
    match args.demo.unwrap_or(Demo::Transport(args.transport)) {
        Demo::Transport(args) => transport::run(&args),
    }
}
