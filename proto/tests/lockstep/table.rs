//! A match on the simulator.

use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use senet_proto::lockstep::{Missing, Mode, Role, Session, SessionConfig, Tick};
use senet_proto::room::{Relay, RelayConfig, Room, RoomConfig};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Rng, Socket};
use senet_proto::{Config, Event, Host, Instant};

use crate::game::Game;
use crate::machine::{Machine, Script, buttons};

pub const TIMEOUT: Mode = Mode::Timeout {
    missing: Missing::Empty,
};
pub const ROLLBACK: Mode = Mode::Rollback {
    window: 12,
    missing: Missing::Repeat,
};
pub const MODES: [Mode; 4] = [Mode::Strict, Mode::CommitReveal, TIMEOUT, ROLLBACK];

const HOST: Config = Config::new()
    .with_peers(24)
    .with_channels(2)
    .with_handshakes(32)
    .with_memory(Some(4 << 20))
    .with_max_message(128 << 10);

pub type Id = NodeId<HostNode<Machine>>;

pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A link with this delay each way, a tenth of it in jitter, and this loss.
pub fn link(delay: u64, loss: f64) -> Conditions {
    Conditions::new()
        .with_delay(millis(delay))
        .with_jitter(millis(delay / 10))
        .with_loss(loss)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Venue {
    /// A server with this role.
    Dedicated(Role),
    Listen,
    Relay,
    Mesh,
}

struct Rendezvous(Relay<'static>);

impl Program for Rendezvous {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.0.handle_event(socket.now(), host, event);
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        while self.0.poll_event(socket.now(), host).is_some() {}
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.0.poll_timeout()
    }
}

pub struct Table {
    pub net: Network,
    /// What the next machine is given.
    pub config: SessionConfig,
    pub room: RoomConfig,
    pub game: Game,
    pub script: Script,
    /// Where to join.
    pub address: Option<SocketAddr>,
    pub server: Option<Id>,
    venue: Venue,
    seeds: Rng,
}

impl Table {
    pub fn new(venue: Venue, config: SessionConfig, conditions: Conditions, seed: u64) -> Self {
        let mut table = Self {
            net: Network::new(conditions, seed),
            config,
            room: RoomConfig::new().with_mesh(venue == Venue::Mesh),
            game: Game::default(),
            script: buttons,
            address: None,
            server: None,
            venue,
            seeds: Rng::new(seed),
        };
        match venue {
            Venue::Relay | Venue::Mesh => {
                let host = table.host();
                let relay = Rendezvous(Relay::new(&host, RelayConfig::new(), 1));
                table.address = Some(table.net.add(HostNode::new(host, relay)).address());
            }
            Venue::Dedicated(role) => table.server = Some(table.join(role)),
            Venue::Listen => {}
        }
        table
    }

    pub fn host(&mut self) -> Host<'static> {
        Host::new(HOST, self.seeds.next_u64()).unwrap()
    }

    /// Starts a machine on its way into the room.
    pub fn dial(&mut self) -> Id {
        let (mut host, seed) = (self.host(), self.seeds.next_u64());
        let room = match (self.address, self.venue) {
            (Some(address), _) => {
                Room::join(self.net.now(), &mut host, address, self.room, &[], seed)
            }
            (None, Venue::Listen) => Room::host(&mut host, self.room, seed),
            (None, _) => Room::serve(&mut host, self.room, seed),
        };
        let id = self.add(host, room.unwrap());
        self.address.get_or_insert(id.address());
        id
    }

    /// Brings a machine into the room, with its game still loading.
    #[track_caller]
    pub fn enter(&mut self) -> Id {
        let id = self.dial();
        self.until(&[id], |machine| machine.room.me().is_some());
        id
    }

    pub fn add(&mut self, host: Host<'static>, room: Room) -> Id {
        self.net.add(HostNode::new(
            host,
            Machine::new(room, self.game.clone(), self.script),
        ))
    }

    /// Gives a machine a new session.
    pub fn load(&mut self, id: Id, role: Role) -> &mut Session<'static> {
        let session = Session::new(self.config.with_role(role), self.seeds.next_u64());
        self[id].role = role;
        self[id].session.insert(session.unwrap())
    }

    #[track_caller]
    pub fn join(&mut self, role: Role) -> Id {
        let id = self.enter();
        self.load(id, role);
        id
    }

    /// Brings in `N` machines and lets their links settle.
    #[track_caller]
    pub fn gather<const N: usize>(&mut self) -> [Id; N] {
        let ids = [(); N].map(|()| self.enter());
        self.net.run_for(millis(2000));
        ids
    }

    /// Brings in `N` players, who have the seats in this order.
    #[track_caller]
    pub fn seat<const N: usize>(&mut self) -> [Id; N] {
        let ids = self.gather();
        for id in ids {
            self.load(id, Role::Player);
        }
        ids
    }

    /// Runs until `done` holds for each of `ids`.
    #[track_caller]
    pub fn until(&mut self, ids: &[Id], done: impl Fn(&Machine) -> bool) {
        self.within(millis(60_000), ids, done);
    }

    #[track_caller]
    fn within(&mut self, limit: Duration, ids: &[Id], done: impl Fn(&Machine) -> bool) {
        let all = |net: &Network| ids.iter().all(|&id| done(&net[id].program));
        if !self.net.run_until(limit, all) {
            let machines = ids.iter().map(|&id| &self[id]);
            let stories: Vec<_> = machines
                .map(|machine| (machine.confirmed(), &machine.news))
                .collect();
            panic!(
                "{:?} on {:?} timed out: {stories:?}",
                self.config.mode, self.venue
            );
        }
    }

    /// Runs until all have confirmed state `tick`, and checks that they agree on all that they have.
    #[track_caller]
    pub fn play_to(&mut self, ids: &[Id], tick: Tick) {
        let limit = millis(60_000) + millis(1100) * tick / self.config.rate;
        self.within(limit, ids, |machine| machine.confirmed() >= tick);
        for &id in ids {
            let (first, this) = (&self[ids[0]], &self[id]);
            assert!(this.hashes.contains_key(&this.confirmed()));
            let differs = |(state, hash): &(&Tick, &u64)| {
                first.hashes.get(state).is_some_and(|other| other != *hash)
            };
            assert_eq!(
                this.hashes.iter().find(differs),
                None,
                "{:?}",
                self.config.mode
            );
        }
    }

    /// Plays on for `ticks` beyond the furthest of `ids`.
    #[track_caller]
    pub fn play(&mut self, ids: &[Id], ticks: Tick) {
        let furthest = ids.iter().map(|&id| self[id].confirmed()).max().unwrap();
        self.play_to(ids, furthest + ticks);
    }

    /// Loses everything from `from` to `to`, or stops doing so.
    pub fn cut(&mut self, from: Id, to: Id, cut: bool) {
        self.net
            .link(from.address().ip(), to.address().ip())
            .set_down(cut);
    }

    pub fn leave(&mut self, id: Id) {
        let (now, node) = (self.net.now(), &mut self.net[id]);
        node.program.room.leave(now, &mut node.host);
    }

    pub fn stalls(&self, ids: &[Id]) -> u64 {
        ids.iter()
            .map(|&id| self[id].session().stats().stalled_ticks)
            .sum()
    }
}

impl Index<Id> for Table {
    type Output = Machine;

    fn index(&self, id: Id) -> &Machine {
        &self.net[id].program
    }
}

impl IndexMut<Id> for Table {
    fn index_mut(&mut self, id: Id) -> &mut Machine {
        &mut self.net[id].program
    }
}
