//! The server.

use std::time::Duration;

use anyhow::{Result, bail};
use senet_games::arena::game::Arena;
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{HOST, MAX_PLAYERS};
use senet_std::game::{Game, GameEvent, Role, Stack};
use senet_std::proto::Host;
use senet_std::{Config, Event, Instant};

use super::end::End;

/// With connections to spare, for those who reconnect and those who are told that the arena is full.
pub const SERVER_HOST: Config = HOST.with_peers(2 * MAX_PLAYERS);

pub struct Authority {
    pub game: Game<Arena>,
    /// The time that all ticks so far have taken.
    pub busy: Duration,
}

impl Authority {
    pub fn new(now: Instant, host: &mut Host<'_>, plan: Plan, room_seed: u64) -> Result<Self> {
        Ok(Self {
            game: Game::new(now, host, Role::Serve, Arena::new(plan), room_seed)?,
            busy: Duration::ZERO,
        })
    }
}

impl End for Authority {
    fn poll(&mut self, now: Instant, host: &mut Host<'_>, event: Option<Event<'_>>) -> Result<()> {
        if let Some(event) = event {
            self.game.handle(now, host, event);
            return Ok(());
        }
        let tick = |game: &Game<Arena>| game.world().map(|world| world.tick());
        let (started, before) = (std::time::Instant::now(), tick(&self.game));
        self.game.update(now, host);
        if tick(&self.game) != before {
            self.busy += started.elapsed();
        }
        while let Some(event) = self.game.poll_event() {
            if let GameEvent::Failed(reason) = event {
                bail!(reason);
            }
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.game.poll_timeout()
    }
}
