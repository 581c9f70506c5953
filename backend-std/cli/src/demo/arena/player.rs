//! A player's machine, with a person or a bot at its controls.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use senet_games::arena::game::Arena;
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{Board, Fighter, Input, TICK_RATE, Thing};
use senet_std::game::{Game, LocalPlayer, Role, Stack};
use senet_std::proto::Host;
use senet_std::room::EndReason;
use senet_std::{ConnectOptions, Event, Instant, Transport};

use super::bot::Bot;
use super::end::End;

/// The world is the server's, so a guest's plan only has to give it a whole view.
const GUEST_PLAN: Plan = Plan {
    objects: 1000,
    send_rate: TICK_RATE,
    seed: 0,
};

pub struct Player {
    pub game: Game<Arena>,
    /// What sets `input`, unless a person does.
    pub bot: Option<Bot>,
    /// A shot is in it for one frame.
    pub input: Input,
    pub has_left: bool,
}

impl Player {
    pub fn join(
        now: Instant,
        host: &mut Host<'_>,
        server: SocketAddr,
        room_seed: u64,
    ) -> Result<Self> {
        let role = Role::Join(server, ConnectOptions::new());
        Ok(Self {
            game: Game::new(now, host, role, Arena::new(GUEST_PLAN), room_seed)?,
            bot: None,
            input: Input::default(),
            has_left: false,
        })
    }

    pub fn client(&self) -> &LocalPlayer<Arena> {
        &self.game.players()[0]
    }

    pub fn client_mut(&mut self) -> &mut LocalPlayer<Arena> {
        &mut self.game.players_mut()[0]
    }

    /// Runs the ticks that are due, and moves the view on to `now`.
    pub fn update(&mut self, now: Instant, host: &mut Host<'_>) -> Result<()> {
        let input = self.input;
        self.client_mut().frame(now, &input)?;
        self.input.fire = false;
        self.game.update(now, host);
        Ok(())
    }

    pub fn board(&self) -> Option<&Board> {
        self.client().objects().find_map(|(_, thing)| match thing {
            Thing::Board(board) => Some(board),
            _ => None,
        })
    }

    /// The avatar as it is shown, unless the player is dead.
    pub fn fighter(&self) -> Option<Fighter> {
        self.client()
            .shown(self.client().avatar()?)?
            .fighter()
            .cloned()
    }

    pub fn round_trip(&self, host: &Host<'_>) -> Option<Duration> {
        host.round_trip(self.game.session().room().server()?)
    }
}

impl End for Player {
    fn poll(&mut self, now: Instant, host: &mut Host<'_>, event: Option<Event<'_>>) -> Result<()> {
        if let Some(event) = event {
            self.game.handle(now, host, event);
            return Ok(());
        }
        self.game.update(now, host);
        match self.game.ended() {
            Some(EndReason::Left | EndReason::Closed) => self.has_left = true,
            Some(reason) => return Err(reason.into()),
            None => {}
        }
        if self.client().poll_timeout().is_some_and(|due| due <= now) {
            let me = self.fighter();
            if let Some(bot) = &mut self.bot {
                self.input = bot.decide(me, self.game.players()[0].view().map(|(_, thing)| thing));
            }
            self.update(now, host)?;
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let game = self.game.poll_timeout();
        game.into_iter().chain(self.client().poll_timeout()).min()
    }
}
