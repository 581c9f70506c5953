//! Rooms on the simulator, in every topology.

mod player;
mod script;
mod security;

use std::net::SocketAddr;
use std::time::Duration;

pub use player::{Player, Seen};
pub use script::play_script;
pub use security::Security;
use senet_proto::room::{
    HandoverKey, Listing, MemberId, OpenError, Profile, Relay, RelayConfig, RelayEvent, Room,
    RoomConfig, Target,
};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Rng, Socket};
use senet_proto::{Config, Delivery, Event, Host, Instant, SendError};

/// A host that is quick to make.
pub const HOST: Config = Config::new()
    .with_peers(40)
    .with_channels(3)
    .with_handshakes(64)
    .with_memory(Some(1 << 20))
    .with_max_message(128 << 10);

/// Names a member's node.
pub type PlayerId = NodeId<HostNode<Player>>;

/// Names a relay's node.
pub type RelayId = NodeId<HostNode<Server>>;

/// A relay, as a program.
#[derive(Debug)]
pub struct Server {
    /// The relay.
    pub relay: Relay<'static>,
    /// Each change of occupancy so far.
    pub changes: Vec<Listing>,
}

impl Server {
    fn note(&mut self, event: RelayEvent) {
        if let RelayEvent::Occupancy(listing) = event {
            self.changes.push(listing);
        }
    }
}

impl Program for Server {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        if let Some(event) = self.relay.handle_event(socket.now(), host, event) {
            self.note(event);
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        while let Some(event) = self.relay.poll_event(socket.now(), host) {
            self.note(event);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.relay.poll_timeout()
    }
}

/// How a room's members are connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// To a server that does not play.
    Dedicated,
    /// To the first of them.
    Listen,
    /// To a relay.
    Relay,
    /// To one another, and to a relay.
    Mesh,
}

impl Topology {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Dedicated, Self::Listen, Self::Relay, Self::Mesh];
    /// Those in which the authority is succeeded.
    pub const MIGRATING: [Self; 3] = [Self::Listen, Self::Relay, Self::Mesh];
}

/// One room's network.
#[derive(Debug)]
pub struct Party {
    /// The network.
    pub net: Network,
    /// How the room is made.
    pub topology: Topology,
    /// What the next player's room is given.
    pub config: RoomConfig,
    /// What the next node's host is given.
    pub host: Config,
    /// Where to join.
    pub server: Option<SocketAddr>,
    /// The relay, in the topologies that have one.
    pub relay: Option<RelayId>,
    security: Security,
    users: u64,
    seeds: Rng,
}

impl Party {
    /// The server at `address` as a successor, with the key that the next player would be given.
    pub fn successor(&self, address: SocketAddr) -> Option<(SocketAddr, HandoverKey)> {
        Some(address).zip(self.config.handover_key)
    }

    /// A network with no players yet.
    pub fn new(topology: Topology, conditions: Conditions, seed: u64) -> Self {
        Self::secured(topology, Security::Plain, conditions, seed)
    }

    /// Like [`new`](Self::new), with every host set up for `security`.
    pub fn secured(
        topology: Topology,
        security: Security,
        conditions: Conditions,
        seed: u64,
    ) -> Self {
        let key = HandoverKey::new(b"known to every server here");
        let mut party = Self {
            net: Network::new(conditions, seed),
            topology,
            config: RoomConfig::new()
                .with_mesh(topology == Topology::Mesh)
                .with_forwarding(true)
                .with_handover_key(key),
            host: HOST,
            server: None,
            relay: None,
            security,
            users: 0,
            seeds: Rng::new(seed),
        };
        if matches!(topology, Topology::Relay | Topology::Mesh) {
            party.relay = Some(party.add_relay(RelayConfig::new().with_handover_key(key), 4));
            party.server = party.relay.map(NodeId::address);
        }
        party
    }

    /// A host for a server or for a player.
    pub fn new_host(&mut self, serves: bool) -> Host<'static> {
        let seed = self.seeds.next_u64();
        self.security.host(self.host, serves, self.net.now(), seed)
    }

    /// Starts a player that joins as `user`.
    pub fn log_in(&mut self, user: u64) -> PlayerId {
        let (now, server) = (self.net.now(), self.server.unwrap());
        let options = self.security.options(user, now);
        self.add_host(None, false, |host, config, seed| {
            Room::join_with(now, host, server, options, config, &[], seed)
        })
    }

    /// Adds a relay for this many rooms.
    pub fn add_relay(&mut self, config: RelayConfig, rooms: usize) -> RelayId {
        let host = self.new_host(true);
        let relay = Relay::new(&host, config, rooms);
        self.net.add(HostNode::new(
            host,
            Server {
                relay,
                changes: Vec::new(),
            },
        ))
    }

    /// Adds a player with the room that `open` makes from a host, the config and a seed.
    pub fn add(
        &mut self,
        address: Option<SocketAddr>,
        open: impl FnOnce(&mut Host<'static>, RoomConfig, u64) -> Result<Room, OpenError>,
    ) -> PlayerId {
        self.add_host(address, true, open)
    }

    fn add_host(
        &mut self,
        address: Option<SocketAddr>,
        serves: bool,
        open: impl FnOnce(&mut Host<'static>, RoomConfig, u64) -> Result<Room, OpenError>,
    ) -> PlayerId {
        let mut host = self.new_host(serves);
        let room = open(&mut host, self.config, self.seeds.next_u64()).unwrap();
        let node = HostNode::new(host, Player::new(room));
        match address {
            Some(address) => self.net.add_at(address, node),
            None => self.net.add(node),
        }
    }

    /// Starts a player, at `address` if given, which founds the room or joins it with `data`.
    pub fn start_at(&mut self, address: Option<SocketAddr>, data: &[u8]) -> PlayerId {
        let (now, server, topology) = (self.net.now(), self.server, self.topology);
        self.users += 1;
        let options = self.security.options(self.users, now);
        let player = self.add_host(address, server.is_none(), |host, config, seed| {
            match (server, topology) {
                (Some(server), _) => {
                    Room::join_with(now, host, server, options, config, data, seed)
                }
                (None, Topology::Dedicated) => Room::serve(host, config, seed),
                (None, _) => Room::host(host, config, seed),
            }
        });
        self.server.get_or_insert(player.address());
        player
    }

    /// Starts a player.
    pub fn start(&mut self) -> PlayerId {
        self.start_at(None, &[])
    }

    /// Runs until `player` is in or out.
    #[track_caller]
    pub fn await_outcome(&mut self, player: PlayerId) -> PlayerId {
        self.until(&[player], |player| !player.seen.is_empty());
        player
    }

    /// Brings in `N` players one by one, and gives them time to know each other.
    #[track_caller]
    pub fn gather<const N: usize>(&mut self) -> [PlayerId; N] {
        let players = std::array::from_fn(|index| {
            self.config.profile = Profile::new(&[b'a' + index as u8]).unwrap();
            let player = self.start();
            self.await_outcome(player)
        });
        let last = self[players[N - 1]].me();
        self.until(&players, |player| player.room.profile(last).is_some());
        self.net.run_for(Duration::from_secs(1));
        players
    }

    /// Runs until `done` holds for each of `players`, which must be within a minute.
    #[track_caller]
    pub fn until(&mut self, players: &[PlayerId], done: impl Fn(&Player) -> bool) {
        let all = |net: &Network| players.iter().all(|&player| done(&net[player].program));
        if !self.net.run_until(Duration::from_secs(60), all) {
            let stories: Vec<_> = players.iter().map(|&player| self[player].story()).collect();
            panic!(
                "{:?} timed out at {:?}: {stories:#?}",
                self.topology,
                self.net.now()
            );
        }
    }

    /// Lets `player` act on its room.
    pub fn act<T>(
        &mut self,
        player: PlayerId,
        act: impl FnOnce(&mut Room, &mut Host<'static>, Instant) -> T,
    ) -> T {
        let now = self.net.now();
        let node = &mut self.net[player];
        act(&mut node.program.room, &mut node.host, now)
    }

    /// Sends reliably on channel 0.
    pub fn send(
        &mut self,
        player: PlayerId,
        to: impl Into<Target>,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.act(player, |room, host, _| {
            room.send(host, to, 0, Delivery::Reliable, payload)
        })
    }

    /// Shares a state.
    #[track_caller]
    pub fn share(&mut self, player: PlayerId, state: &[u8]) {
        self.act(player, |room, host, _| room.share(host, state))
            .unwrap();
    }

    /// Has `player` leave.
    pub fn leave(&mut self, player: PlayerId) {
        self.act(player, |room, host, now| room.leave(now, host));
    }

    /// Cuts or mends the links between two nodes, both ways.
    pub fn set_cut(&mut self, a: SocketAddr, b: SocketAddr, cut: bool) {
        self.net.link(a.ip(), b.ip()).set_down(cut);
        self.net.link(b.ip(), a.ip()).set_down(cut);
    }

    /// Checks that `players` are one whole room under `authority`, in which each reaches the rest.
    #[track_caller]
    pub fn assert_room(&mut self, players: &[PlayerId], authority: u32) {
        let mut ids: Vec<_> = players.iter().map(|&player| self[player].me()).collect();
        ids.sort();
        self.until(players, |player| {
            player.room.members().eq(ids.iter().copied())
                && player.room.authority() == Some(MemberId::new(authority))
        });
        let word = self.seeds.next_u64().to_le_bytes();
        for &player in players {
            while let Err(error) = self.send(player, Target::All, &word) {
                assert_eq!(error, SendError::Full, "{:?}", self.topology);
                let known = self[player].seen.len();
                self.until(&[player], |player| {
                    player.seen[known..].contains(&Seen::Writable)
                });
            }
        }
        self.until(players, |player| {
            player
                .heard()
                .filter(|(_, payload)| *payload == word)
                .count()
                == ids.len() - 1
        });
    }
}

impl std::ops::Index<PlayerId> for Party {
    type Output = Player;

    fn index(&self, player: PlayerId) -> &Player {
        &self.net[player].program
    }
}

impl std::ops::IndexMut<PlayerId> for Party {
    fn index_mut(&mut self, player: PlayerId) -> &mut Player {
        &mut self.net[player].program
    }
}
