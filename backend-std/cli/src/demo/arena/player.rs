//! A client: a member of the room, with a person or a bot at its controls.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use senet_games::arena::things::{Board, Fighter, Input, ROOM, Room, Thing, VIEW};
use senet_std::proto::Host;
use senet_std::replication::{Client, ClientConfig, Handled};
use senet_std::room::{EndReason, MemberId, RoomEvent};
use senet_std::{Event, Instant, Transport};

use super::bot::Bot;
use super::end::End;

pub struct Player {
    pub room: Box<Room>,
    pub client: Client<'static, Thing>,
    /// What sets `input`, unless a person does.
    pub bot: Option<Bot>,
    /// A shot is in it for one update.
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
        Ok(Self {
            room: Room::join(now, host, server, ROOM, b"", room_seed)?.into(),
            client: Client::new(MemberId::FIRST, ClientConfig::new(), VIEW)?,
            bot: None,
            input: Input::default(),
            has_left: false,
        })
    }

    /// Runs the ticks that are due, and moves the view on to `now`.
    pub fn update(&mut self, now: Instant, host: &mut Host<'_>) -> Result<()> {
        (self.client).update(now, &mut self.room.on(host), &self.input, Thing::step)?;
        self.input.fire = false;
        Ok(())
    }

    pub fn board(&self) -> Option<&Board> {
        self.client.objects().find_map(|(_, thing)| match thing {
            Thing::Board(board) => Some(board),
            _ => None,
        })
    }

    /// The avatar as it is shown, unless the player is dead.
    pub fn fighter(&self) -> Option<Fighter> {
        self.client.shown(self.client.avatar()?)?.fighter().cloned()
    }

    pub fn round_trip(&mut self, host: &mut Host<'_>) -> Option<Duration> {
        self.room.on(host).round_trip(MemberId::FIRST)
    }

    fn handle_event(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        event: RoomEvent<'_>,
    ) -> Result<()> {
        if let Handled::Refused(refusal) = self.client.handle_event(now, event) {
            return Err(refusal.into());
        }
        match event {
            RoomEvent::Entered { .. } => self.client.ready(now, &mut self.room.on(host))?,
            RoomEvent::Ended {
                reason: EndReason::Left | EndReason::Closed,
                ..
            } => self.has_left = true,
            RoomEvent::Ended { reason, .. } => return Err(reason.into()),
            _ => {}
        }
        Ok(())
    }
}

impl End for Player {
    fn poll(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        mut event: Option<Event<'_>>,
    ) -> Result<()> {
        while let Some(event) = self.room.poll_event(now, host, &mut event) {
            self.handle_event(now, host, event)?;
        }
        if self.client.poll_timeout().is_some_and(|due| due <= now) {
            let me = self.fighter();
            if let Some(bot) = &mut self.bot {
                self.input = bot.decide(me, self.client.view().map(|(_, thing)| thing));
            }
            self.update(now, host)?;
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.poll_timeout();
        room.into_iter().chain(self.client.poll_timeout()).min()
    }
}
