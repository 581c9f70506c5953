//! `senet demo lockstep`: a game in which only inputs travel.
//!
//! `rules` is the game, and `machine` joins it to a session. The rest runs several such machines on
//! a simulated network, and shows what happens.

mod bot;
mod faults;
mod file;
mod machine;
mod play;
mod report;
mod rerun;
mod scoresheet;
mod table;
mod view;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use senet_std::lockstep::{self, MAX_PLAYERS, Missing};

use super::options::GameOptions;
use super::terminal::Screen;
use crate::{output, units};
use faults::Faults;
use file::Recording;
use rerun::Rerun;
use scoresheet::Scoresheet;
use table::{Plan, Table};

/// The person is not the host, so that they feel the link.
const YOU: usize = 1;
/// Enough to cross the link twice, by way of the host, at 150 ms and with losses.
const ROLLBACK_WINDOW: u32 = 16;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    game: GameOptions,
    /// How the machines deal with inputs that are on their way
    #[arg(long, value_enum, ignore_case = true, default_value_t = Mode::Rollback)]
    mode: Mode,
    #[command(flatten)]
    faults: Faults,
    /// Write a replay. It may replace an earlier replay, and no other file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Play a replay in place of a match, and check its hashes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["record", "faults"])]
    replay: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Mode {
    /// Wait for every input
    Strict,
    /// Wait for every input, each of which is committed to before it is shown
    Fair,
    /// The host closes each tick on time, and a late input moves to a later one
    Timeout,
    /// Guess, and run the ticks again where the guess was wrong
    Rollback,
}

impl From<Mode> for lockstep::Mode {
    fn from(mode: Mode) -> Self {
        // A command holds until the next one, so the best guess is that there is none.
        let missing = Missing::Empty;
        match mode {
            Mode::Strict => Self::Strict,
            Mode::Fair => Self::CommitReveal,
            Mode::Timeout => Self::Timeout { missing },
            Mode::Rollback => Self::Rollback {
                window: ROLLBACK_WINDOW,
                missing,
            },
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    match &args.replay {
        Some(path) => run_replay(&args.game, path),
        None => run_match(args),
    }
}

fn run_match(args: &Args) -> Result<()> {
    let game = &args.game;
    let players = game.players(2..=MAX_PLAYERS)?;
    let plan = Plan {
        mode: args.mode.into(),
        players,
        person: (!game.headless).then_some(YOU),
        conditions: game.conditions(),
        seed: game.seed,
        corrupt_at: args.faults.corrupt_at,
        mishaps: args.faults.schedule(players, game.ticks())?.into(),
    };
    let sheet = Scoresheet {
        end: game.ticks(),
        recording: args.record.as_deref().map(Recording::to).transpose()?,
        desync: None,
    };
    let screen = (!game.headless).then(Screen::open).transpose()?;
    let mut table = Table::gather(plan, sheet)?;
    if let Some(screen) = screen {
        let (delay, loss) = (units::millis(game.delay), game.loss * 100.0);
        let setting = format!("{:?}, {delay} ms, {loss:.1} % loss", args.mode).to_lowercase();
        play::play(screen, &mut table, YOU, &setting)?;
    }

    let report = table.finish()?;
    game.format.print(&report.record(), &report)?;
    let was_asked_for = args.faults.corrupt_at.is_some() && report.desync.is_some();
    ensure!(
        report.all_agree() || was_asked_for,
        "the players did not end in one world; a link that splits the room does that, so lower --loss or --delay"
    );
    Ok(())
}

fn run_replay(game: &GameOptions, path: &Path) -> Result<()> {
    let bytes = file::read(path)?;
    let replay = file::parse(path, &bytes)?;
    let last = replay.last_tick();
    let end = game.ticks.map_or(last, |ticks| ticks.min(last));
    let mut rerun = Rerun::new(replay)?;
    if game.headless {
        rerun.play_to(end)?;
    } else {
        play::watch(Screen::open()?, &mut rerun, end)?;
    }

    if !replay.is_finished() {
        let path = path.display();
        output::note(format_args!(
            "{path} was cut short; its last whole tick is {last}"
        ));
    }
    let report = rerun.report();
    game.format.print(&report.record(), &report)?;
    ensure!(
        report.all_agree(),
        "this program computes another world than the one that was recorded; play it in the version that recorded it"
    );
    Ok(())
}
