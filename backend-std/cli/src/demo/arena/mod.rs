//! `senet demo arena`: a top-down shooter whose server owns the world.
//!
//! `senet-games` has the game, and `authority` and `player` each hold a `Game` of it. `headless` runs
//! those in the simulator, and `play` on sockets. The rest is the terminal.

mod authority;
mod bot;
mod controls;
mod end;
mod endpoint;
mod field;
mod headless;
mod local_match;
mod meter;
mod play;
mod player;
mod screen;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{MAX_PLAYERS, TICK_RATE};

use super::options::GameOptions;
use crate::address::Address;
use crate::failure::Usage;

/// With more, a join would not be answered in time.
const MAX_DELAY: Duration = Duration::from_secs(2);
/// Low, so that it shows when interpolation is switched off.
const PLAYED_SEND_RATE: u16 = 10;
/// The bytes of IPv4 and UDP in each datagram.
const HEADERS: u64 = 28;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    game: GameOptions,
    /// How many crates and drones. The arena grows with them
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(..=200_000))]
    objects: u32,
    /// Snapshots a second [default: 10, or 30 with --headless]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(TICK_RATE)))]
    send_rate: Option<u16>,
    /// Where others can join this game
    #[arg(
        long,
        value_name = "ADDR",
        default_value = "127.0.0.1:0",
        conflicts_with = "headless"
    )]
    bind: Address,
    /// Play in another process's game
    #[arg(
        long,
        value_name = "ADDR",
        value_parser = Address::remote,
        conflicts_with_all = ["headless", "bind", "objects", "players", "send_rate"],
    )]
    join: Option<Address>,
}

/// Who plays, and over what link.
struct Seating<'a> {
    game: &'a GameOptions,
    players: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let game = &args.game;
    let players = game.players(1..=MAX_PLAYERS)?;
    let too_slow =
        format!("the arena cannot be played that far away; give a --delay up to {MAX_DELAY:?}");
    ensure!(game.delay <= MAX_DELAY, Usage(too_slow));
    ensure!(
        game.ticks() != Some(0),
        Usage("a game takes a tick at least; raise --ticks".into())
    );

    let usual_rate = if game.headless {
        TICK_RATE
    } else {
        PLAYED_SEND_RATE
    };
    let plan = Plan {
        objects: args.objects as usize,
        send_rate: args.send_rate.unwrap_or(usual_rate),
        seed: game.seed,
    };
    let seating = Seating { game, players };
    match (&args.join, game.ticks()) {
        (Some(server), _) => play::join(game, server),
        (None, Some(ticks)) if game.headless => headless::run(&seating, plan, ticks),
        (None, _) => play::host(&seating, &args.bind, plan),
    }
}
