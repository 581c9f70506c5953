//! Machines that play a game on the simulator.

use std::net::SocketAddr;
use std::time::Duration;

use senet_proto::game::{
    Game, GameConfig, GameEvent, Handover, LocalPlayer, Role, Rules, Stack, World,
};
use senet_proto::replication::Object;
use senet_proto::room::{Relay, RelayConfig};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Rng, Socket};
use senet_proto::{Config, Event, Fec, Host, Instant};
use senet_tests::rooms::{RelayId, Security, Server, Topology};

use crate::ms;

const HOST: Config = senet_tests::rooms::HOST.with_channels(8).with_peers(16);
const FRAME: Duration = Duration::from_millis(33);

pub type MachineId<R> = NodeId<HostNode<Machine<R>>>;

pub struct Machine<R: Rules> {
    pub game: Game<R>,
    pub input: <R::Object as Object>::Input,
    pub events: Vec<GameEvent>,
    next_frame: Instant,
}

impl<R: Rules> Machine<R> {
    pub fn player(&self) -> &LocalPlayer<R> {
        &self.game.players()[0]
    }

    pub fn plays(&self) -> bool {
        self.game
            .players()
            .iter()
            .all(|player| player.avatar().is_some())
    }
}

impl<R: Rules> Program for Machine<R> {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.game.handle(socket.now(), host, event);
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        let now = socket.now();
        self.game.update(now, host);
        if self.next_frame <= now {
            self.next_frame = now + FRAME;
            for player in self.game.players_mut() {
                player.frame(now, &self.input).unwrap();
            }
            self.game.update(now, host);
        }
        self.events
            .extend(std::iter::from_fn(|| self.game.poll_event()));
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.game
            .poll_timeout()
            .into_iter()
            .chain([self.next_frame])
            .min()
    }
}

pub struct Table<R: Rules> {
    pub net: Network,
    pub topology: Topology,
    /// What the next machine is given.
    pub config: GameConfig,
    /// Where to join.
    pub address: Option<SocketAddr>,
    pub relay: Option<RelayId>,
    /// The dedicated server.
    pub server: Option<MachineId<R>>,
    security: Security,
    repairs: bool,
    rules: fn() -> R,
    seeds: Rng,
}

impl<R: Rules> Table<R> {
    pub fn new(
        rules: fn() -> R,
        topology: Topology,
        security: Security,
        repairs: bool,
        seed: u64,
    ) -> Self {
        let link = Conditions::new()
            .with_delay(ms(25))
            .with_jitter(ms(5))
            .with_loss(0.05);
        let mut config = rules().config().with_handover(Self::handover());
        // Those of a relay with the defaults.
        config.room.timeout = RelayConfig::new().timeout;
        config.capacity.clients = config.capacity.clients.min(8);
        config.room.mesh = topology == Topology::Mesh;
        let mut table = Self {
            net: Network::new(link, seed),
            topology,
            config,
            address: None,
            relay: None,
            server: None,
            security,
            repairs,
            rules,
            seeds: Rng::new(seed),
        };
        match topology {
            Topology::Dedicated => table.server = Some(table.add(Role::Serve)),
            Topology::Listen => {}
            Topology::Relay | Topology::Mesh => table.relay = Some(table.add_relay()),
        }
        table.address = table
            .server
            .map(NodeId::address)
            .or(table.relay.map(NodeId::address));
        table
    }

    fn handover() -> Handover {
        Handover::new(b"known to every server here")
    }

    fn host(&mut self, serves: bool) -> Host<'static> {
        let mut host = self
            .security
            .host(HOST, serves, self.net.now(), self.seeds.next_u64());
        if self.repairs {
            host.set_fec(Fec::adaptive(8, 2)).unwrap();
        }
        host
    }

    fn add_relay(&mut self) -> RelayId {
        let host = self.host(true);
        let config = RelayConfig::new().with_handover_key(Self::handover().room_key());
        let (relay, changes) = (Relay::new(&host, config, 1), Vec::new());
        self.net.add(HostNode::new(host, Server { relay, changes }))
    }

    fn add(&mut self, role: Role) -> MachineId<R> {
        let (mut host, now) = (self.host(!matches!(role, Role::Join(..))), self.net.now());
        let game = Game::with_config(
            now,
            &mut host,
            role,
            (self.rules)(),
            &self.config,
            self.seeds.next_u64(),
        );
        let machine = Machine {
            game: game.unwrap(),
            input: Default::default(),
            events: Vec::new(),
            next_frame: now,
        };
        self.net.add(HostNode::new(host, machine))
    }

    /// Starts a machine, and runs until it plays or is out.
    #[track_caller]
    pub fn log_in(&mut self, user: u64) -> MachineId<R> {
        let options = self.security.options(user, self.net.now());
        let machine = self.add(
            self.address
                .map_or(Role::Host, |address| Role::Join(address, options)),
        );
        self.address.get_or_insert(machine.address());
        self.until(&[machine], |machine| {
            machine.plays() || machine.game.ended().is_some()
        });
        machine
    }

    /// Moves the game to a new dedicated server or relay, and removes the old once it is done.
    pub fn drain(&mut self, host: MachineId<R>) {
        let now = self.net.now();
        if let Some(old) = self.relay {
            let new = self.add_relay();
            let node = &mut self.net[old];
            node.program.relay.drain(
                now,
                &mut node.host,
                Some((new.address(), Self::handover().room_key())),
            );
            assert!(
                self.net
                    .run_until(ms(60_000), |net| net[old].host.is_idle())
            );
            self.net.remove(old);
            (self.relay, self.address) = (Some(new), Some(new.address()));
        } else {
            let (old, new) = (self.server.unwrap_or(host), self.add(Role::Succeed));
            let node = &mut self.net[old];
            node.program
                .game
                .drain(now, &mut node.host, Some((new.address(), Self::handover())))
                .unwrap();
            self.until(&[new], |machine| machine.game.world().is_some());
            self.net.remove(old);
            (self.server, self.address) = (Some(new), Some(new.address()));
        }
    }

    /// The world of whichever of `machines` is the authority, or of the dedicated server.
    #[track_caller]
    pub fn world(&self, machines: &[MachineId<R>]) -> &World<R> {
        let all = machines.iter().chain(&self.server);
        let worlds: Vec<_> = all
            .filter_map(|&machine| self[machine].game.world())
            .collect();
        assert_eq!(worlds.len(), 1, "{:?}: authorities", self.topology);
        worlds[0]
    }

    #[track_caller]
    pub fn until(&mut self, machines: &[MachineId<R>], done: impl Fn(&Machine<R>) -> bool) {
        let all = |net: &Network| machines.iter().all(|&machine| done(&net[machine].program));
        if !self.net.run_until(ms(60_000), all) {
            let events: Vec<_> = machines
                .iter()
                .map(|&machine| &self[machine].events)
                .collect();
            panic!(
                "{:?}, {:?} timed out: {events:?}",
                self.topology, self.security
            );
        }
    }

    pub fn leave(&mut self, machine: MachineId<R>) {
        let now = self.net.now();
        self[machine].game.leave(now);
        self.until(&[machine], |machine| machine.game.ended().is_some());
    }
}

impl<R: Rules> std::ops::Index<MachineId<R>> for Table<R> {
    type Output = Machine<R>;

    fn index(&self, machine: MachineId<R>) -> &Machine<R> {
        &self.net[machine].program
    }
}

impl<R: Rules> std::ops::IndexMut<MachineId<R>> for Table<R> {
    fn index_mut(&mut self, machine: MachineId<R>) -> &mut Machine<R> {
        &mut self.net[machine].program
    }
}
