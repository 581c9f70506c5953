//! A person at the terminal, on real sockets.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant as WallTime};

use anyhow::{Result, anyhow};
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{Fighter, HOST};
use senet_std::Instant;
use senet_std::game::Stack;
use senet_std::room::{EndReason, Refusal};

use super::Seating;
use super::controls::Switches;
use super::endpoint::Endpoint;
use super::local_match::{LocalMatch, dial};
use super::meter::Meter;
use super::player::Player;
use super::screen::{Scene, draw};
use crate::address::Address;
use crate::demo::options::GameOptions;
use crate::demo::terminal::{Key, Screen};
use crate::interrupt::GRACE_PERIOD;
use crate::output::Record;

const FRAME: Duration = Duration::from_millis(25);
/// How often the sockets are read.
const TURN: Duration = Duration::from_millis(3);
/// Only pings measure the round trip, and the plot should follow the keys.
const PING_INTERVAL: Duration = Duration::from_millis(100);

/// Runs a server at `bind` with bots, and plays on it.
pub fn host(seating: &Seating<'_>, bind: &Address, plan: Plan) -> Result<()> {
    let local_match = LocalMatch::open(Instant::ZERO, bind, plan, seating.players - 1)?;
    Session::new(seating.game, local_match.address, Some(local_match))?.run(seating.game)
}

/// Plays on another process's server.
pub fn join(game: &GameOptions, server: &Address) -> Result<()> {
    Session::new(game, server.resolve_one()?, None)?.run(game)
}

struct Session {
    started: WallTime,
    server: SocketAddr,
    local_match: Option<LocalMatch>,
    you: Endpoint<Player>,
    switches: Switches,
    meter: Meter,
    /// The avatar as it was last shown. It is what the camera follows.
    fighter: Option<Fighter>,
}

impl Session {
    fn new(
        game: &GameOptions,
        server: SocketAddr,
        local_match: Option<LocalMatch>,
    ) -> Result<Self> {
        Ok(Self {
            started: WallTime::now(),
            server,
            local_match,
            you: dial(
                Instant::ZERO,
                server,
                HOST.with_keep_alive(PING_INTERVAL),
                game.seed,
            )?,
            switches: Switches {
                link: game.conditions(),
                prediction: true,
                interpolation: true,
            },
            meter: Meter::default(),
            fighter: None,
        })
    }

    fn run(mut self, game: &GameOptions) -> Result<()> {
        self.play(Screen::open()?, game.ticks())?;
        let was_closed = self.you.end.has_left;
        self.leave()?;

        let score = self.fighter.map_or(0, |fighter| fighter.score);
        let corrections = self.you.end.client().stats().corrections;
        let record = Record::default()
            .with("score", score)
            .with("corrections", corrections);
        let ending = if was_closed {
            "the host ended the game; "
        } else {
            ""
        };
        let text = format_args!("{ending}you scored {score}, with {corrections} corrections");
        game.format.print(&record, text)
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed()
    }

    fn play(&mut self, mut screen: Screen, ticks: Option<u32>) -> Result<()> {
        let (mut next_frame, mut last_tick) = (Instant::ZERO, None);
        while !self.you.end.has_left {
            match screen.poll_key(WallTime::now() + TURN)? {
                Some(Key::Quit) => break,
                Some(key) => self.switches.press(key, &mut self.you.end.input),
                None => {}
            }
            let now = self.now();
            self.you.set_conditions(self.switches.link);
            self.service(now)?;
            if now >= next_frame {
                next_frame = now + FRAME;
                self.draw(now, &mut screen)?;
            }
            if let Some((tick, ticks)) = self.you.end.client().tick().zip(ticks)
                && tick >= *last_tick.get_or_insert(tick + u64::from(ticks))
            {
                break;
            }
        }
        Ok(())
    }

    fn service(&mut self, now: Instant) -> Result<()> {
        (self.you.service(now)).map_err(|error| explain(error, self.server))?;
        self.local_match
            .as_mut()
            .map_or(Ok(()), |local_match| local_match.service(now))
    }

    fn draw(&mut self, now: Instant, screen: &mut Screen) -> Result<()> {
        let Endpoint {
            host, end: player, ..
        } = &mut self.you;
        player.client_mut().set_prediction(self.switches.prediction);
        player
            .client_mut()
            .set_interpolation(self.switches.interpolation);
        player.update(now, host)?;
        self.meter
            .observe(now, player.round_trip(host), &host.stats());
        self.fighter = player.fighter().or(self.fighter.take());
        let scene = Scene {
            server: self.server,
            player,
            fighter: self.fighter.as_ref(),
            switches: self.switches,
            meter: &self.meter,
        };
        screen.draw(|frame| draw(frame, &scene))
    }

    /// Says goodbye over a clean link, and waits a moment to be heard.
    fn leave(&mut self) -> Result<()> {
        let now = self.now();
        self.you.set_conditions(Default::default());
        match &mut self.local_match {
            Some(local_match) => local_match.close(),
            None => self.you.end.game.leave(now),
        }
        while self.now() < now + GRACE_PERIOD {
            self.service(self.now())?;
            if self.you.host.is_idle() && self.local_match.as_ref().is_none_or(LocalMatch::is_empty)
            {
                break;
            }
            thread::sleep(TURN);
        }
        Ok(())
    }
}

/// Adds the likely fix to a reason for being out of the game.
fn explain(error: anyhow::Error, server: SocketAddr) -> anyhow::Error {
    let fix = match error.downcast_ref() {
        Some(EndReason::Refused(Refusal::Full)) => "try again when someone has left",
        Some(EndReason::Refused(Refusal::OtherGame)) => {
            "check that the same version of `senet demo arena` runs there"
        }
        Some(EndReason::Lost | EndReason::TooSlow) => "check that it still runs, or lower --loss",
        Some(_) => "check that `senet demo arena` runs there, or lower --loss",
        None => return error,
    };
    anyhow!("cannot play at {server}: {error}; {fix}")
}
