//! A match or a replay in the terminal, at the pace of the clock.

use std::time::{Duration, Instant};

use anyhow::Result;
use senet_games::sumo::{Command, RATE};
use senet_std::lockstep::{Player, Tick};

use super::report::describe_desync;
use super::rerun::Rerun;
use super::table::Table;
use super::view::Scene;
use crate::demo::terminal::{Key, Screen};

const FRAME: Duration = Duration::from_micros(1_000_000 / RATE as u64);
const JUMP: Tick = 5 * RATE;
const MATCH_KEYS: &str = "arrows or WASD steer, space dashes, X coasts, Q quits";
const REPLAY_KEYS: &str = "left and right jump 5 s, space pauses, Q quits";

/// Lets a person play in seat `you` until the match ends or they quit.
pub fn play(mut screen: Screen, table: &mut Table, you: usize, setting: &str) -> Result<()> {
    let mut frames = Frames::start();
    while !table.is_over() {
        while let Some(key) = screen.poll_key(frames.due)? {
            if key == Key::Quit {
                table.call_time();
                return Ok(());
            }
            if let Some(command) = command_for(key) {
                table.type_command(command);
            }
        }
        frames.advance();
        table.run_for(FRAME)?;
        let Some(machine) = table.on_screen() else {
            continue;
        };
        let (session, stats) = (&machine.session, machine.session.stats());
        let scene = Scene {
            title: setting,
            world: &machine.world,
            fraction: session.fraction(table.now()),
            you: Some(you),
            figures: &[
                ("tick", session.tick().into()),
                ("confirmed", session.confirmed().into()),
                ("input delay", stats.input_delay.into()),
                ("stalled ticks", stats.stalled_ticks),
                ("rollbacks", stats.rollbacks),
                ("deepest", stats.deepest_rollback),
            ],
            alarm: table.sheet().desync.map(|desync| {
                let seats: Vec<_> = desync.players.iter().map(Player::index).collect();
                describe_desync(desync.tick, &seats)
            }),
            keys: MATCH_KEYS,
        };
        screen.draw(|frame| scene.draw(frame))?;
    }
    Ok(())
}

/// Shows a replay up to state `end`, until the viewer quits.
pub fn watch(mut screen: Screen, rerun: &mut Rerun<'_>, end: Tick) -> Result<()> {
    let mut frames = Frames::start();
    let mut paused = false;
    // Ahead of the world while the recording has a gap.
    let mut clock = rerun.tick;
    loop {
        while let Some(key) = screen.poll_key(frames.due)? {
            match key {
                Key::Quit => return Ok(()),
                Key::Char(' ') => paused = !paused,
                Key::Left | Key::Right => {
                    let jumped = match key {
                        Key::Left => clock.saturating_sub(JUMP),
                        _ => clock.saturating_add(JUMP),
                    };
                    clock = jumped.min(end).max(rerun.replay.first_tick());
                    rerun.seek(clock)?;
                }
                _ => {}
            }
        }
        frames.advance();
        if !paused && clock < end {
            clock += 1;
            rerun.play_to(clock)?;
        }
        let scene = Scene {
            title: match (clock >= end, paused) {
                (true, _) => "replay, at its end",
                (false, true) => "replay, paused",
                (false, false) => "replay",
            },
            world: &rerun.world,
            fraction: 1.0,
            you: None,
            figures: &[("tick", rerun.tick.into()), ("of", end.into())],
            alarm: rerun.desync.map(|tick| describe_desync(tick, &[])),
            keys: REPLAY_KEYS,
        };
        screen.draw(|frame| scene.draw(frame))?;
    }
}

fn command_for(key: Key) -> Option<Command> {
    Some(match key {
        Key::Right => Command::Steer(0),
        Key::Up => Command::Steer(64),
        Key::Left => Command::Steer(128),
        Key::Down => Command::Steer(192),
        Key::Char(' ') => Command::Dash,
        Key::Char('x') => Command::Coast,
        _ => return None,
    })
}

/// When the next frame is due.
struct Frames {
    due: Instant,
}

impl Frames {
    fn start() -> Self {
        Self {
            due: Instant::now(),
        }
    }

    /// Time that was lost, as to a suspended terminal, is not made up.
    fn advance(&mut self) {
        self.due = (self.due + FRAME).max(Instant::now());
    }
}
