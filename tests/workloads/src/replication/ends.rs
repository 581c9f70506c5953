//! The server and a player, as programs of the simulator in one room.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use cpu_time::ThreadTime;
use senet_proto::replication::{Client, ClientConfig, ObjectId, Server, ViewEvent};
use senet_proto::room::{MemberId, Room, RoomConfig, RoomEvent};
use senet_proto::sim::{Program, Rng, Socket};
use senet_proto::{Event, Host, Instant};

use super::world::{Body, HALF_SIDE, Heading, PLAYERS_HALF_SIDE};

pub const VIEW: usize = 320;
const MEMBERS: usize = 65;
const ROOM: RoomConfig = RoomConfig::new().with_channels(0, 1);

pub struct Authority {
    room: Option<Box<Room<MEMBERS>>>,
    pub server: Server<'static, Body>,
    rng: Rng,
    pub wanderers: Vec<ObjectId>,
    /// The avatars that have no player yet.
    avatars: Vec<ObjectId>,
    /// The CPU time that each tick took to publish, survey, encode and queue.
    pub times: Vec<Duration>,
}

impl Authority {
    pub fn new(
        server: Server<'static, Body>,
        wanderers: Vec<ObjectId>,
        avatars: Vec<ObjectId>,
    ) -> Self {
        Self {
            room: None,
            server,
            rng: Rng::new(1),
            wanderers,
            avatars,
            times: Vec::new(),
        }
    }

    fn poll(&mut self, now: Instant, host: &mut Host<'static>, mut event: Option<Event<'_>>) {
        let room = (self.room).get_or_insert_with(|| Room::serve(host, ROOM, 1).unwrap().into());
        let server = &mut self.server;
        while let Some(event) = room.poll_event(now, host, &mut event) {
            if let RoomEvent::Message {
                from,
                channel,
                payload,
                ..
            } = event
            {
                server.handle_message(now, &mut room.on(host), from, channel, payload);
                if server.avatar(from).is_none() {
                    server.set_avatar(from, self.avatars.pop()).unwrap();
                }
            }
        }
        while server.poll_tick(now).is_some() {
            server.step_avatars(Body::step);
            for &id in &self.wanderers {
                let body = server.get_mut(id).unwrap();
                body.step(&body.wander(&mut self.rng, HALF_SIDE));
                if self.rng.below(30) == 0 {
                    body.health = self.rng.below(101) as u8;
                }
            }
            let started = ThreadTime::now();
            server.end_tick(&mut room.on(host)).unwrap();
            self.times.push(started.elapsed());
        }
    }
}

impl Program for Authority {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(socket.now(), host, Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(socket.now(), host, None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.as_ref().and_then(|room| room.poll_timeout());
        room.into_iter().chain(self.server.poll_timeout()).min()
    }
}

pub struct Player {
    address: SocketAddr,
    room: Option<Box<Room<MEMBERS>>>,
    pub client: Client<'static, Body>,
    rng: Rng,
    /// For each object in view, the tick of the last change that has come.
    pub newest: HashMap<ObjectId, u64>,
}

impl Player {
    pub fn new(address: SocketAddr, seed: u64) -> Self {
        Self {
            address,
            room: None,
            client: Client::new(MemberId::FIRST, ClientConfig::new(), VIEW).unwrap(),
            rng: Rng::new(seed),
            newest: HashMap::new(),
        }
    }

    pub fn member(&self) -> Option<MemberId> {
        self.room.as_ref()?.me()
    }

    fn poll(&mut self, now: Instant, host: &mut Host<'static>, mut event: Option<Event<'_>>) {
        let join = || {
            Room::join(now, host, self.address, ROOM, b"", self.rng.next_u64())
                .unwrap()
                .into()
        };
        let (room, client) = (self.room.get_or_insert_with(join), &mut self.client);
        while let Some(event) = room.poll_event(now, host, &mut event) {
            match event {
                RoomEvent::Entered { .. } => client.ready(now, &mut room.on(host)).unwrap(),
                RoomEvent::Message {
                    from,
                    channel,
                    payload,
                    ..
                } => {
                    client.handle_message(now, from, channel, payload);
                }
                RoomEvent::Ended { reason, .. } => panic!("a player is out: {reason}"),
                _ => {}
            }
        }
        while let Some(event) = client.poll_event() {
            match event {
                ViewEvent::Entered { id, tick } | ViewEvent::Updated { id, tick } => {
                    self.newest.insert(id, tick);
                }
                ViewEvent::Left { id, .. } => _ = self.newest.remove(&id),
                _ => {}
            }
        }
        if client.poll_timeout().is_some_and(|due| due <= now) {
            let avatar = client.avatar().and_then(|id| client.shown(id));
            let wander = |body: Body| body.wander(&mut self.rng, PLAYERS_HALF_SIDE);
            let heading = avatar.map_or(Heading::default(), wander);
            client
                .update(now, &mut room.on(host), &heading, Body::step)
                .unwrap();
        }
    }
}

impl Program for Player {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(socket.now(), host, Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(socket.now(), host, None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.as_ref().and_then(|room| room.poll_timeout());
        room.into_iter().chain(self.client.poll_timeout()).min()
    }
}
