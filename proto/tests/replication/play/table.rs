//! Machines in a room of the simulator.

use std::collections::BTreeMap;
use std::time::Duration;

use senet_proto::Host;
use senet_proto::replication::{Client, Object, ServerConfig};
use senet_proto::room::{MemberId, Room, RoomConfig};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Rng};

use super::game::{Controls, Thing};
use super::machine::{Authority, Effect, Film, Machine, Player, World};
use crate::stage::{HOST, secs};

pub const SIXTY: ServerConfig = ServerConfig::new().with_tick_rate(60);

pub type Id = NodeId<HostNode<Machine>>;

pub struct Table {
    pub net: Network,
    /// The machine that has the world.
    pub server: Id,
    pub config: ServerConfig,
    seeds: Rng,
}

impl Table {
    pub fn dedicated(conditions: Conditions, config: ServerConfig, seed: u64) -> Self {
        Self::new(conditions, config, seed, false)
    }

    /// The server has a player of its own.
    pub fn listen(conditions: Conditions, config: ServerConfig, seed: u64) -> Self {
        Self::new(conditions, config, seed, true)
    }

    fn new(conditions: Conditions, config: ServerConfig, seed: u64, plays: bool) -> Self {
        let (mut net, mut seeds) = (Network::new(conditions, seed), Rng::new(seed));
        let (now, mut host) = (net.now(), Host::new(HOST, seeds.next_u64()).unwrap());
        let room = match plays {
            true => Room::host(&mut host, RoomConfig::new(), seeds.next_u64()),
            false => Room::serve(&mut host, RoomConfig::new(), seeds.next_u64()),
        };
        let machine = Machine::new(
            room.unwrap(),
            config,
            Some(Authority::new(now, config)),
            plays.then(|| Player::new(now)),
        );
        let server = net.add(HostNode::new(host, machine));
        Self {
            net,
            server,
            config,
            seeds,
        }
    }

    /// Brings in a player who has yet to say that it is ready.
    pub fn enter(&mut self) -> Id {
        let (now, mut host) = (
            self.net.now(),
            Host::new(HOST, self.seeds.next_u64()).unwrap(),
        );
        let room = Room::join(
            now,
            &mut host,
            self.server.address(),
            RoomConfig::new(),
            b"",
            self.seeds.next_u64(),
        );
        let mut player = Player::new(now);
        player.loaded = None;
        let id = (self.net).add(HostNode::new(
            host,
            Machine::new(room.unwrap(), self.config, None, Some(player)),
        ));
        assert!(
            self.net
                .run_until(secs(30), |net| net[id].program.room.me().is_some())
        );
        id
    }

    /// Brings in a player, and lets it settle.
    pub fn join(&mut self) -> Id {
        let id = self.enter();
        self.ready(id);
        self.run(secs(3));
        id
    }

    pub fn ready(&mut self, id: Id) {
        self.player(id).loaded = Some(self.net.now());
    }

    pub fn run(&mut self, duration: Duration) {
        self.net.run_for(duration);
    }

    pub fn authority(&mut self) -> &mut Authority {
        self.net[self.server].program.authority.as_mut().unwrap()
    }

    pub fn world(&mut self) -> &mut World {
        &mut self.authority().world
    }

    pub fn script(&mut self, script: impl FnMut(&mut World) -> Vec<Effect> + 'static) {
        self.authority().script = Box::new(script);
    }

    pub fn player(&mut self, id: Id) -> &mut Player {
        self.net[id].program.player.as_mut().unwrap()
    }

    pub fn client(&self, id: Id) -> &Client<'static, Thing> {
        &self.net[id].program.player.as_ref().unwrap().screen.client
    }

    pub fn member(&self, id: Id) -> MemberId {
        self.net[id].program.room.me().unwrap()
    }

    /// Has a player give `controls` in its next frame only.
    pub fn tap(&mut self, id: Id, controls: Controls) {
        let mut once = Some(controls);
        self.player(id).hands = Box::new(move |_| once.take().unwrap_or_default());
    }

    pub fn film(&mut self, id: Id, duration: Duration) -> Film {
        self.net[id].program.take_film();
        self.run(duration);
        self.net[id].program.take_film()
    }

    /// The numbers of the calls that have run on a player.
    pub fn ran(&mut self, id: Id) -> Vec<u32> {
        self.player(id)
            .screen
            .ran
            .iter()
            .map(|ran| ran.number)
            .collect()
    }

    /// The orders of a player that the game on the server has been given.
    pub fn orders(&mut self, id: Id) -> Vec<u32> {
        let member = self.member(id);
        let actions = self
            .authority()
            .actions
            .iter()
            .filter(|(from, _)| *from == member);
        actions.filter_map(|(_, input)| input.order).collect()
    }

    /// Checks that a player shows the server's world at rest and its recent time, and is heard.
    #[track_caller]
    pub fn assert_in_step(&mut self, id: Id) {
        let is_still = |(_, thing): &(_, Thing)| !matches!(thing, Thing::Clock(_));
        let shown: BTreeMap<_, _> = self.client(id).view().filter(is_still).collect();
        let (member, clock, rate) = (
            self.member(id),
            self.player(id).screen.clock(),
            self.config.tick_rate,
        );
        let world = self.world();
        let visible = world.objects().map(|(id, thing)| {
            let mut thing = thing.clone();
            if world.owner(id) != Some(member) {
                thing.conceal();
            }
            (id, thing)
        });
        assert_eq!(shown, visible.filter(is_still).collect());
        let age = world.tick() as f32 - clock.expect("the clock is shown");
        assert!(
            (0.0..f32::from(rate) * 0.6).contains(&age),
            "{age} ticks old"
        );
        assert!(world.avatar(member).is_some());
        let (server, limit) = (self.server, secs(1));
        let is_heard = |net: &Network| {
            net[server]
                .program
                .authority
                .as_ref()
                .unwrap()
                .world
                .input(member)
                .is_some()
        };
        assert!(self.net.run_until(limit, is_heard));
    }
}
