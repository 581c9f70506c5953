//! One member of the room: a server, a player, or both.

use std::mem;
use std::time::Duration;

use senet_proto::replication::{
    Backup, CallQueue, Capacity, Client, ClientConfig, Loopback, Object, ObjectId, Server,
    ServerConfig, ServerEvent, ViewEvent,
};
use senet_proto::room::{MemberId, Room, RoomEvent};
use senet_proto::rpc::{self, Endpoint, Objects, Party, Refusal, Target};
use senet_proto::sim::{Program, Socket};
use senet_proto::{Event, Handled, Host, Input, Instant, Transport};

use super::game::{Controls, Ship, Thing, step};

const RPC_CHANNEL: u8 = 1;
const BACKUP_CHANNEL: u8 = 2;
pub const CAPACITY: Capacity = Capacity::new(1024, 6);

/// When each frame was, and what it showed.
pub type Film = Vec<(Instant, Vec<(ObjectId, Thing)>)>;
pub type World = Server<'static, Thing>;

#[rpc::service(caller = server)]
pub trait Effects {
    fn hit(&mut self, #[rpc(object)] object: ObjectId, number: u32);

    fn announce(&mut self, number: u32);

    #[rpc(immediate)]
    fn alert(&mut self, #[rpc(object)] object: ObjectId, number: u32);
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Hit(ObjectId, u32),
    Announce(u32),
    Alert(ObjectId, u32),
}

/// A call that ran, and what was on the screen then.
#[derive(Clone, Debug)]
pub struct Ran {
    pub number: u32,
    pub shown: Option<Thing>,
    pub clock: Option<f32>,
}

pub struct Screen {
    pub client: Client<'static, Thing>,
    pub ran: Vec<Ran>,
}

impl Screen {
    /// The server's tick that is shown.
    pub fn clock(&self) -> Option<f32> {
        self.client
            .view()
            .find_map(|(_, thing)| matches!(thing, Thing::Clock(_)).then(|| thing.at()))
    }

    fn note(&mut self, object: Option<ObjectId>, number: u32) {
        assert!(object.is_none_or(|id| self.client.get(id).is_some()));
        let (shown, clock) = (object.and_then(|id| self.client.shown(id)), self.clock());
        self.ran.push(Ran {
            number,
            shown,
            clock,
        });
    }
}

impl AsMut<Client<'static, Thing>> for Screen {
    fn as_mut(&mut self) -> &mut Client<'static, Thing> {
        &mut self.client
    }
}

impl Objects<ObjectId, MemberId> for Screen {
    fn owner(&self, id: ObjectId) -> Option<Party<MemberId>> {
        self.client.owner(id)
    }
}

impl Effects for Screen {
    fn hit(&mut self, object: ObjectId, number: u32) {
        self.note(Some(object), number);
    }

    fn announce(&mut self, number: u32) {
        self.note(None, number);
    }

    fn alert(&mut self, object: ObjectId, number: u32) {
        self.note(Some(object), number);
    }
}

/// Runs in each tick, and returns the calls to make to every client.
pub type Script = Box<dyn FnMut(&mut World) -> Vec<Effect>>;

pub struct Authority {
    pub world: World,
    rpc: Endpoint<MemberId, EffectsRpc>,
    pub script: Script,
    pub script_runs_after_end_tick: bool,
    pub allows_bolts: bool,
    /// Pets are in nobody's view while this is set.
    pub hides_pets: bool,
    /// Every real input that had an action.
    pub actions: Vec<(MemberId, Controls)>,
    pub events: Vec<ServerEvent>,
}

impl Authority {
    pub fn new(now: Instant, config: ServerConfig) -> Self {
        let mut rpc = Endpoint::new(EffectsRpc, RPC_CHANNEL).unwrap();
        rpc.set_server(Party::Local);
        Self {
            world: Server::new(now, config, CAPACITY).unwrap(),
            rpc,
            script: Box::new(|_| Vec::new()),
            script_runs_after_end_tick: false,
            allows_bolts: true,
            hides_pets: false,
            actions: Vec::new(),
            events: Vec::new(),
        }
    }

    fn handle(
        &mut self,
        now: Instant,
        transport: &mut impl Transport<Peer = MemberId>,
        input: Input<'_, MemberId>,
    ) {
        let event = self.world.handle(now, transport, input).event();
        let event = event.or_else(|| self.world.poll_event());
        match event {
            Some(ServerEvent::Ready {
                member,
                avatar: None,
                ..
            }) => {
                let ship = Ship {
                    secret: format!("secret {member}").into(),
                    ..Ship::default()
                };
                let ship = self.world.spawn(Thing::Ship(ship), None).unwrap();
                self.world.set_avatar(member, Some(ship)).unwrap();
            }
            Some(ServerEvent::Left {
                avatar: Some(ship), ..
            }) => _ = self.world.despawn(ship),
            Some(ServerEvent::Malformed { .. } | ServerEvent::Refused { .. }) => {
                panic!("{event:?}")
            }
            _ => {}
        }
        self.events.extend(event);
    }

    fn run_tick(&mut self, transport: &mut impl Transport<Peer = MemberId>) {
        let (tick, mut has_clock) = (self.world.tick() as f32, false);
        self.world.retain(|_, thing| {
            if let Thing::Clock(at) = thing {
                (*at, has_clock) = (tick, true);
            }
            *thing != Thing::Bolt(super::game::WALL)
        });
        if !has_clock {
            self.world.spawn(Thing::Clock(tick), None).unwrap();
        }
        self.world.step_avatars(step);
        self.world.step_predicted(step);
        for member in Vec::from_iter(self.world.clients()) {
            let Some(&input) = self.world.input(member) else {
                continue;
            };
            if input.fire || input.order.is_some() {
                self.actions.push((member, input));
            }
            let ship = self.world.get(self.world.avatar(member).unwrap()).unwrap();
            for bolt in Vec::from_iter(ship.spawns(&input))
                .into_iter()
                .filter(|_| self.allows_bolts)
            {
                self.world.spawn_predicted(bolt, member).unwrap();
            }
        }
        if !self.script_runs_after_end_tick {
            self.run_script(transport);
        }
        (self.world.end_tick_with(transport, |it| {
            !(self.hides_pets && matches!(it.object, Thing::Pet(_)))
        }))
        .unwrap();
        if self.script_runs_after_end_tick {
            self.run_script(transport);
        }
    }

    fn run_script(&mut self, transport: &mut impl Transport<Peer = MemberId>) {
        for effect in (self.script)(&mut self.world) {
            let transport = &mut self.world.timestamp().on(transport);
            for to in self
                .world
                .clients()
                .chain(self.world.loading())
                .map(Target::Peer)
            {
                match effect {
                    Effect::Hit(id, number) => {
                        self.rpc.call(transport, to, EffectsRpc::hit(id, number))
                    }
                    Effect::Announce(number) => {
                        self.rpc.call(transport, to, EffectsRpc::announce(number))
                    }
                    Effect::Alert(id, number) => {
                        self.rpc.call(transport, to, EffectsRpc::alert(id, number))
                    }
                }
                .unwrap();
            }
        }
    }
}

pub struct Player {
    pub screen: Screen,
    rpc: Endpoint<MemberId, EffectsRpc>,
    pub calls: CallQueue<'static>,
    /// Gives each frame's input.
    pub hands: Box<dyn FnMut(&Screen) -> Controls>,
    /// Gives the time to the next frame.
    pub frame_time: Box<dyn FnMut() -> Duration>,
    next_frame: Instant,
    pub load_time: Duration,
    /// When it says that it is ready.
    pub loaded: Option<Instant>,
    pub events: Vec<ViewEvent>,
    pub refused: Vec<Refusal>,
    /// What each frame showed, while this is `Some`.
    pub film: Option<Film>,
}

impl Player {
    pub fn new(now: Instant) -> Self {
        Self {
            screen: Screen {
                client: Client::new(MemberId::FIRST, ClientConfig::new(), CAPACITY.view).unwrap(),
                ran: Vec::new(),
            },
            rpc: Endpoint::new(EffectsRpc, RPC_CHANNEL).unwrap(),
            calls: CallQueue::new(16 << 10),
            hands: Box::new(|_| Controls::default()),
            frame_time: Box::new(|| Duration::from_millis(10)),
            next_frame: now,
            load_time: Duration::ZERO,
            loaded: Some(now),
            events: Vec::new(),
            refused: Vec::new(),
            film: None,
        }
    }

    fn handle_call(
        &mut self,
        transport: &mut impl Transport<Peer = MemberId>,
        input: Input<'_, MemberId>,
    ) {
        self.rpc
            .set_server(Party::Peer(self.screen.client.server()));
        if matches!(input, Input::Connected(_)) {
            return;
        }
        if let Handled::Event(event) =
            self.calls
                .handle(&mut self.rpc, transport, &mut self.screen, input)
        {
            Self::note(&mut self.refused, event);
        }
    }

    fn note(refused: &mut Vec<Refusal>, event: rpc::Event<'_, MemberId>) {
        match event {
            rpc::Event::Refused { reason, .. } => refused.push(reason),
            other => assert!(matches!(other, rpc::Event::Ran { .. }), "{other:?}"),
        }
    }

    fn run_frame(&mut self, now: Instant, transport: &mut impl Transport<Peer = MemberId>) {
        self.next_frame = now + (self.frame_time)();
        if self.loaded.take_if(|loaded| *loaded <= now).is_some() {
            self.screen.client.ready(now, transport).unwrap();
        }
        let controls = (self.hands)(&self.screen);
        self.screen
            .client
            .update(now, transport, &controls, step)
            .unwrap();
        while let Some(event) = self.screen.client.poll_event() {
            if let ViewEvent::Level { .. } = event {
                self.loaded = Some(now + self.load_time);
            }
            if !matches!(event, ViewEvent::Updated { .. }) {
                self.events.push(event);
            }
        }
        while let Some(event) = self.calls.poll(&mut self.rpc, transport, &mut self.screen) {
            Self::note(&mut self.refused, event);
        }
        if let Some(film) = &mut self.film {
            film.push((now, self.screen.client.view().collect()));
        }
    }
}

pub struct Machine {
    pub room: Room,
    config: ServerConfig,
    pub authority: Option<Authority>,
    pub player: Option<Player>,
    /// To the server and to the player here, once this member has an id.
    loopbacks: Option<[Loopback<'static>; 2]>,
    pub backup: Backup<'static>,
    /// Every message that has come.
    pub heard: Vec<u8>,
    /// Messages of replication are lost, reliable ones too, while this is set.
    pub is_deaf: bool,
}

impl Machine {
    pub fn new(
        room: Room,
        config: ServerConfig,
        authority: Option<Authority>,
        player: Option<Player>,
    ) -> Self {
        Self {
            room,
            config,
            authority,
            player,
            loopbacks: None,
            backup: Backup::new(BACKUP_CHANNEL, 64 << 10),
            heard: Vec::new(),
            is_deaf: false,
        }
    }

    fn drain_room(
        &mut self,
        host: &mut Host<'static>,
        now: Instant,
        mut incoming: Option<Event<'_>>,
    ) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            match event {
                RoomEvent::Entered { you, .. } => {
                    self.loopbacks = Some([(); 2].map(|()| Loopback::new(you, 64 << 10)))
                }
                RoomEvent::Message { channel: 0, .. } if self.is_deaf => continue,
                RoomEvent::Message { payload, .. } => self.heard.extend(payload),
                RoomEvent::AuthorityChanged { .. } if self.room.is_authority() => {
                    self.take_over(now)
                }
                _ => {}
            }
            let (Some(authority), Some([to_server, to_player])) =
                (self.room.authority(), &mut self.loopbacks)
            else {
                continue;
            };
            assert_ne!(self.backup.handle(authority, event), Handled::Malformed);
            let transport = &mut self.room.on(host);
            if let Some(authority) = &mut self.authority {
                authority.handle(now, &mut to_player.on(transport), event.into());
            }
            if let Some(player) = &mut self.player {
                assert_ne!(
                    player.screen.client.handle_event(now, event),
                    Handled::Malformed
                );
                player.handle_call(&mut to_server.on(transport), event.into());
            }
        }
    }

    fn take_over(&mut self, now: Instant) {
        let world = &mut self
            .authority
            .insert(Authority::new(now, self.config))
            .world;
        if let Some(saved) = self.backup.get() {
            world.restore(now, saved).unwrap();
        }
        for gone in Vec::from_iter(
            world
                .loading()
                .filter(|&member| self.room.profile(member).is_none()),
        ) {
            let ship = world.remove_client(gone).unwrap();
            world.despawn(ship);
        }
    }

    pub fn take_film(&mut self) -> Film {
        mem::take(self.player.as_mut().unwrap().film.get_or_insert_default())
    }
}

impl Program for Machine {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.drain_room(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        let (now, successor) = (socket.now(), self.room.successor());
        self.drain_room(host, now, None);
        let (Some(_), Some([to_server, to_player])) = (self.room.me(), &mut self.loopbacks) else {
            return;
        };
        let transport = &mut self.room.on(host);
        if let Some(authority) = &mut self.authority {
            while let Some(tick) = authority.world.poll_tick(now) {
                authority.run_tick(&mut to_player.on(transport));
                if tick % 15 == 0 && successor.is_some() {
                    self.backup
                        .set(&authority.world.save_to_vec().unwrap())
                        .unwrap();
                }
                self.backup.send(transport, successor);
            }
        }
        if let Some(player) = &mut self.player {
            while let Some(input) = to_player.poll(now) {
                assert_ne!(player.screen.client.handle(now, input), Handled::Malformed);
                player.handle_call(&mut to_server.on(transport), input);
            }
            if player.next_frame <= now {
                player.run_frame(now, &mut to_server.on(transport));
            }
        }
        while let (Some(authority), Some(input)) = (&mut self.authority, to_server.poll(now)) {
            authority.handle(now, &mut to_player.on(transport), input);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let tick = self
            .authority
            .as_ref()
            .and_then(|it| it.world.poll_timeout());
        let frame = self.player.as_ref().map(|it| it.next_frame);
        let own = tick
            .into_iter()
            .chain(frame)
            .filter(|_| self.room.me().is_some());
        own.chain(self.room.poll_timeout()).min()
    }
}
