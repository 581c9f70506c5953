//! A dedicated server and its players, in a room of the simulator.

use std::collections::BTreeMap;
use std::time::Duration;

use senet_proto::clock::TickTimer;
use senet_proto::replication::{
    Candidate, Capacity, Client, ClientConfig, Handled, Object, ObjectId, Server, ServerConfig,
    ServerEvent, ViewEvent,
};
use senet_proto::room::{MemberId, Room, RoomConfig, RoomEvent};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Socket};
use senet_proto::{Config, Event, Host, Instant};

use crate::game::{Input, Thing, Unit, step, unit};

pub const HOST: Config = Config::new().with_peers(8).with_max_message(64 << 10);
const ROOM: RoomConfig = RoomConfig::new().with_timeout(secs(60));
const CAPACITY: Capacity = Capacity::new(1024, 4);
pub const EAST: Input = Input { heading: [1, 0] };

pub type World = Server<'static, Thing>;
pub type View = BTreeMap<ObjectId, Thing>;
type Hands = dyn FnMut(&Client<'static, Thing>) -> Input;
type Rule = dyn FnMut(&Candidate<'_, Thing, MemberId>) -> bool;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A round trip of 100 ms.
pub const fn link() -> Conditions {
    Conditions::new().with_delay(ms(50))
}

pub fn edit(world: &mut World, id: ObjectId) -> &mut Unit {
    match world.get_mut(id) {
        Some(Thing::Unit(unit)) => unit,
        other => panic!("{other:?} is no unit"),
    }
}

pub fn x_of(thing: &Thing) -> f32 {
    thing.position().unwrap()[0]
}

pub struct Authority {
    room: Option<Room>,
    pub world: World,
    /// Runs in each tick, after the avatars have moved.
    pub script: Box<dyn FnMut(&mut World)>,
    pub rule: Box<Rule>,
    pub events: Vec<ServerEvent>,
    pub expects_malformed: bool,
}

impl Authority {
    fn poll(&mut self, host: &mut Host<'static>, now: Instant, mut event: Option<Event<'_>>) {
        let room = (self.room).get_or_insert_with(|| Room::serve(host, ROOM, 1).unwrap());
        while let Some(event) = room.poll_event(now, host, &mut event) {
            let event = self.world.handle_event(now, &mut room.on(host), event);
            if let Some(ServerEvent::Left {
                avatar: Some(avatar),
                ..
            }) = event
            {
                self.world.despawn(avatar);
            }
            let is_malformed = matches!(event, Some(ServerEvent::Malformed { .. }));
            assert!(!is_malformed || self.expects_malformed);
            self.events.extend(event);
        }
        while self.world.poll_tick(now).is_some() {
            self.world.step_avatars(step);
            (self.script)(&mut self.world);
            (self.world.end_tick_with(&mut room.on(host), &mut self.rule)).unwrap();
        }
    }
}

impl Program for Authority {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(host, socket.now(), None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.as_ref().and_then(Room::poll_timeout);
        room.into_iter().chain(self.world.poll_timeout()).min()
    }
}

pub struct Player {
    pub room: Option<Room>,
    pub client: Client<'static, Thing>,
    pub frames: TickTimer,
    /// Runs at the start of each frame, and gives its input.
    pub hands: Box<Hands>,
    /// How often prediction has applied an input.
    pub steps: u64,
    pub events: Vec<ViewEvent>,
    /// All that the server has sent, and when it came.
    pub messages: Vec<(Instant, Vec<u8>)>,
}

impl Player {
    fn poll(&mut self, host: &mut Host<'static>, now: Instant, mut event: Option<Event<'_>>) {
        let Some(room) = &mut self.room else { return };
        while let Some(event) = room.poll_event(now, host, &mut event) {
            assert_ne!(self.client.handle_event(now, event), Handled::Malformed);
            if let RoomEvent::Message { payload, .. } = event {
                self.messages.push((now, payload.to_vec()));
            }
        }
        if !self.frames.poll_ticks(now).is_empty() {
            let input = (self.hands)(&self.client);
            let counted = |thing: &mut Thing, input: &Input| {
                self.steps += 1;
                step(thing, input);
            };
            (self.client.update(now, &mut room.on(host), &input, counted)).unwrap();
            (self.events).extend(std::iter::from_fn(|| self.client.poll_event()));
        }
    }
}

impl Program for Player {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(host, socket.now(), None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let room = self.room.as_ref().and_then(Room::poll_timeout);
        room.into_iter().chain(self.frames.poll_timeout()).min()
    }
}

pub type Seat = NodeId<HostNode<Player>>;

pub struct Stage {
    pub net: Network,
    pub server: NodeId<HostNode<Authority>>,
}

impl Stage {
    pub fn new(conditions: Conditions, config: ServerConfig) -> Self {
        Self::with(conditions, config, CAPACITY, 1)
    }

    pub fn with(
        conditions: Conditions,
        config: ServerConfig,
        capacity: Capacity,
        seed: u64,
    ) -> Self {
        let mut net = Network::new(conditions, seed);
        let authority = Authority {
            room: None,
            world: Server::new(net.now(), config, capacity).unwrap(),
            script: Box::new(|_| {}),
            rule: Box::new(|_| true),
            events: Vec::new(),
            expects_malformed: false,
        };
        let server = net.add_host(HOST, authority);
        Self { net, server }
    }

    /// Adds a member of the room that has not said that it is ready.
    pub fn enter(&mut self, config: ClientConfig, view: usize) -> Seat {
        let now = self.net.now();
        let player = Player {
            room: None,
            client: Client::new(MemberId::FIRST, config, view).unwrap(),
            frames: TickTimer::new(100, now),
            hands: Box::new(|_| Input::default()),
            steps: 0,
            events: Vec::new(),
            messages: Vec::new(),
        };
        let seat = self.net.add_host(HOST, player);
        let (address, node) = (self.server.address(), &mut self.net[seat]);
        node.program.room = Some(Room::join(now, &mut node.host, address, ROOM, b"", 2).unwrap());
        let me = |net: &Network| net[seat].program.room.as_ref().unwrap().me();
        assert!(self.net.run_until(secs(30), |net| me(net).is_some()));
        seat
    }

    /// Has the player say that it is ready, and runs until the server knows.
    pub fn ready(&mut self, seat: Seat) {
        let (now, member, server) = (self.net.now(), self.member(seat), self.server);
        let HostNode { host, program, .. } = &mut self.net[seat];
        let transport = &mut program.room.as_mut().unwrap().on(host);
        program.client.ready(now, transport).unwrap();
        let is_known = |net: &Network| net[server].program.world.stats(member).is_some();
        assert!(self.net.run_until(secs(30), is_known));
    }

    /// Adds a client without an avatar.
    pub fn watch(&mut self, config: ClientConfig) -> Seat {
        let seat = self.enter(config, CAPACITY.view);
        self.ready(seat);
        seat
    }

    /// Adds a client with an avatar at the origin.
    pub fn play(&mut self, config: ClientConfig) -> (Seat, ObjectId) {
        let seat = self.watch(config);
        let (member, avatar) = (self.member(seat), self.spawn(unit(0.0, 0.0)));
        self.world().set_avatar(member, Some(avatar)).unwrap();
        (seat, avatar)
    }

    pub fn world(&mut self) -> &mut World {
        &mut self.net[self.server].program.world
    }

    pub fn spawn(&mut self, thing: Thing) -> ObjectId {
        self.world().spawn(thing, None).unwrap()
    }

    pub fn script(&mut self, script: impl FnMut(&mut World) + 'static) {
        self.net[self.server].program.script = Box::new(script);
    }

    pub fn player(&mut self, seat: Seat) -> &mut Player {
        &mut self.net[seat].program
    }

    pub fn client(&self, seat: Seat) -> &Client<'static, Thing> {
        &self.net[seat].program.client
    }

    pub fn member(&self, seat: Seat) -> MemberId {
        self.net[seat].program.room.as_ref().unwrap().me().unwrap()
    }

    pub fn run(&mut self, duration: Duration) {
        self.net.run_for(duration);
    }

    /// The events since the last call.
    pub fn events(&mut self, seat: Seat) -> Vec<ViewEvent> {
        std::mem::take(&mut self.player(seat).events)
    }

    /// Where the player shows `id` from west to east in each of its next frames, 10 ms apart.
    pub fn film(&mut self, seat: Seat, id: ObjectId, frames: usize) -> Vec<f32> {
        let frame = |_| {
            self.run(ms(10));
            x_of(&self.client(seat).shown(id).unwrap())
        };
        (0..frames).map(frame).collect()
    }

    /// Whether any message to the player holds `bytes`.
    pub fn was_sent(&self, seat: Seat, bytes: &[u8]) -> bool {
        let mut messages = self.net[seat].program.messages.iter();
        messages.any(|(_, message)| message.windows(bytes.len()).any(|part| part == bytes))
    }

    /// Checks that the player holds, and shows, exactly the server's world.
    #[track_caller]
    pub fn assert_converged(&self, seat: Seat) {
        let owned = |(id, thing): (ObjectId, &Thing)| (id, thing.clone());
        let world: View = self.net[self.server]
            .program
            .world
            .objects()
            .map(owned)
            .collect();
        assert_eq!(
            self.client(seat).objects().map(owned).collect::<View>(),
            world
        );
        assert_eq!(self.client(seat).view().collect::<View>(), world);
    }
}

/// How far each frame of a film is from the one before.
pub fn strides(film: &[f32]) -> impl Iterator<Item = f32> {
    film.windows(2).map(|pair| pair[1] - pair[0])
}
