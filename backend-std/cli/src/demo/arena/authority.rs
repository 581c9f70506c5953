//! The server: a room that accepts players, and the game in it.

use std::time::Duration;

use anyhow::Result;
use senet_games::arena::rules::{Game, Plan};
use senet_games::arena::things::{HOST, MAX_PLAYERS, ROOM, Room};
use senet_std::proto::Host;
use senet_std::replication::ServerEvent;
use senet_std::room::{Label, RoomEvent};
use senet_std::{Config, Event, Instant};

use super::end::End;

/// With a connection to spare, over which to tell a newcomer that the arena is full.
pub const SERVER_HOST: Config = HOST.with_peers(MAX_PLAYERS + 1);

pub struct Authority {
    pub room: Box<Room>,
    pub game: Game,
    /// The time that all ticks so far have taken.
    pub busy: Duration,
}

impl Authority {
    pub fn new(now: Instant, host: &mut Host<'_>, plan: Plan, room_seed: u64) -> Result<Self> {
        Ok(Self {
            room: Room::serve(host, ROOM.with_screening(true), room_seed)?.into(),
            game: Game::new(now, plan)?,
            busy: Duration::ZERO,
        })
    }

    fn handle_event(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        event: RoomEvent<'_>,
    ) -> Result<()> {
        if let RoomEvent::JoinRequested { request, .. } = event {
            self.room.accept(host, request)?;
        }
        let server = &mut self.game.server;
        match server.handle_event(now, &mut self.room.on(host), event) {
            Some(ServerEvent::Ready { member, .. }) => self.game.join(member),
            Some(ServerEvent::Left { member, avatar, .. }) => self.game.leave(member, avatar),
            Some(ServerEvent::Malformed { member, .. }) => {
                let reason = Label::new("not an arena's message")?;
                self.room.kick(host, member, reason)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl End for Authority {
    fn poll(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        mut event: Option<Event<'_>>,
    ) -> Result<()> {
        // Inputs that have arrived are all taken before the tick that they are for.
        let has_caught_up = event.is_none();
        while let Some(event) = self.room.poll_event(now, host, &mut event) {
            self.handle_event(now, host, event)?;
        }
        while has_caught_up && let Some(tick) = self.game.server.poll_tick(now) {
            let started = std::time::Instant::now();
            self.game.run_tick(tick)?;
            self.game.server.end_tick(&mut self.room.on(host))?;
            self.busy += started.elapsed();
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.poll_timeout();
        room.into_iter()
            .chain(self.game.server.poll_timeout())
            .min()
    }
}
