//! The server: a room that accepts players, and the game in it.

use std::time::Duration;

use anyhow::Result;
use senet_games::arena::rules::{Plan, Rules};
use senet_games::arena::things::{HOST, MAX_PLAYERS, ROOM, Room, Thing};
use senet_std::proto::Host;
use senet_std::replication::{Server, ServerEvent};
use senet_std::room::{Label, MemberId, RoomEvent};
use senet_std::{Config, Event, Instant};

use super::end::End;

/// With a connection to spare, over which to tell a newcomer that the arena is full.
pub const SERVER_HOST: Config = HOST.with_peers(MAX_PLAYERS + 1);

pub struct Authority {
    pub room: Box<Room>,
    pub server: Server<'static, Thing>,
    pub rules: Rules<MemberId>,
    /// The time that all ticks so far have taken.
    pub busy: Duration,
}

impl Authority {
    pub fn new(now: Instant, host: &mut Host<'_>, plan: Plan, room_seed: u64) -> Result<Self> {
        let mut server = Server::new(now, plan.config(), plan.capacity())?;
        Ok(Self {
            room: Room::serve(host, ROOM.with_screening(true), room_seed)?.into(),
            rules: Rules::new(&mut server, plan)?,
            server,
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
        let server = &mut self.server;
        match server.handle_event(now, &mut self.room.on(host), event) {
            Some(ServerEvent::Ready { member, .. }) => self.rules.join(member),
            Some(ServerEvent::Left { member, avatar, .. }) => {
                self.rules.leave(server, member, avatar)
            }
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
        while has_caught_up && self.server.poll_tick(now).is_some() {
            let started = std::time::Instant::now();
            self.server.step_avatars(Thing::step);
            self.rules.run_tick(&mut self.server)?;
            self.server.end_tick(&mut self.room.on(host))?;
            self.busy += started.elapsed();
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.poll_timeout();
        room.into_iter().chain(self.server.poll_timeout()).min()
    }
}
