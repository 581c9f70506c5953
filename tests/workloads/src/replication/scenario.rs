//! Sets the world up on a simulated network, and measures it there.

use std::collections::HashMap;
use std::time::Duration;

use senet_proto::replication::{Capacity, Interest, Object, ObjectId, Server, ServerConfig};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Rng};
use senet_proto::{Config, Instant};

use super::ends::{Authority, Player, VIEW};
use super::world::{Body, HALF_SIDE, PLAYERS_HALF_SIDE};

pub const MAX_BYTES_A_SECOND: f64 = 8000.0;
pub const MAX_P99_TICKS: f64 = 3.0;

pub const STILL: usize = 9000;
const MOVING: usize = 1000;
const TICK_RATE: u64 = 30;
const DELAY: Duration = Duration::from_millis(50);
/// With the margin, it holds 200 objects.
const RADIUS: f32 = 78.0;
const MARGIN: f32 = 4.0;
/// IPv4 and UDP.
const HEADERS: u64 = 28;
const WARM_UP: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub struct Setup {
    pub clients: usize,
    pub loss: f64,
    /// Further still objects, which no player comes near.
    pub out_of_view: usize,
}

/// Bytes a second are on the wire, and count what the link then loses.
#[derive(Debug)]
pub struct Figures {
    pub in_view: f64,
    pub mean_down: f64,
    pub most_down: f64,
    pub mean_up: f64,
    /// How far a moving object in view is behind the link's delay, at the 99th percentile.
    pub p99_ticks: f64,
    pub lost: u64,
    /// Since the clients joined.
    pub corrections: u64,
}

pub struct Scenario {
    net: Network,
    server: NodeId<HostNode<Authority>>,
    players: Vec<NodeId<HostNode<Player>>>,
}

impl Scenario {
    /// Runs until every player has joined and holds its view.
    pub fn new(setup: Setup) -> Self {
        let mut net = Network::new(Conditions::new().with_delay(DELAY).with_loss(setup.loss), 1);
        let host = Config::new().with_max_message(64 << 10);
        let server = net.add_host(host.with_peers(setup.clients), populate(setup));
        let mut join = |seed| {
            // Their ticks are then out of phase, as real players' are.
            net.run_for(Duration::from_millis(7));
            net.add_host(host.with_peers(1), Player::new(server.address(), seed))
        };
        let players = (0..setup.clients as u64).map(&mut join).collect();
        net.run_for(WARM_UP);
        Self {
            net,
            server,
            players,
        }
    }

    /// Runs on, and returns how long the server's ticks took meanwhile.
    pub fn time(&mut self, duration: Duration) -> Vec<Duration> {
        self.net[self.server].program.times.clear();
        self.net.run_for(duration);
        self.net[self.server].program.times.clone()
    }

    pub fn measure(&mut self, seconds: u64) -> Figures {
        let before = self.traffic();
        let (mut ages, mut unheard, mut in_view) = (Vec::new(), HashMap::new(), 0);
        let first = self.net[self.server].program.server.tick();
        for tick in first..first + seconds * TICK_RATE {
            // Just before this tick's snapshot arrives, the clients are at their most out of date.
            let arrival = Instant::from_micros(tick * 1_000_000 / TICK_RATE) + DELAY;
            self.net
                .run_for(arrival - self.net.now() - Duration::from_micros(1));
            unheard = self.sample_ages(tick, &unheard, &mut ages);
            in_view += self
                .players()
                .map(|player| player.newest.len())
                .sum::<usize>();
        }
        ages.sort_unstable();

        let clients = self.players.len() as f64;
        let rate = |(after, before): ([u64; 3], [u64; 3])| {
            [0, 1].map(|way| (after[way] - before[way]) as f64 / seconds as f64)
        };
        let after = self.traffic();
        let rates: Vec<_> = after.iter().copied().zip(before).map(rate).collect();
        Figures {
            in_view: in_view as f64 / clients / (seconds * TICK_RATE) as f64,
            mean_down: rates.iter().map(|rate| rate[0]).sum::<f64>() / clients,
            most_down: rates.iter().map(|rate| rate[0]).fold(0.0, f64::max),
            mean_up: rates.iter().map(|rate| rate[1]).sum::<f64>() / clients,
            p99_ticks: ages[ages.len() * 99 / 100] as f64,
            lost: after.iter().map(|traffic| traffic[2]).sum(),
            corrections: self
                .players()
                .map(|player| player.client.stats().corrections)
                .sum(),
        }
    }

    fn players(&self) -> impl Iterator<Item = &Player> {
        self.players.iter().map(|&player| &self.net[player].program)
    }

    /// For each player so far: bytes down, bytes up, and datagrams lost.
    fn traffic(&mut self) -> Vec<[u64; 3]> {
        let traffic = |&player| {
            let down = self.net.link(self.server, player).stats();
            let up = self.net.link(player, self.server).stats();
            let [to, from] = [down, up].map(|link| link.sent_bytes + HEADERS * link.sent);
            [to, from, down.lost + up.lost]
        };
        self.players.iter().map(traffic).collect()
    }

    /// Adds, for each player and each moving object within its radius on the server, how many ticks
    /// before `tick` the player's state of it is. One that it has yet to hear of counts from when it
    /// was last outside: `unheard` has those ticks, and the new list is returned.
    fn sample_ages(
        &self,
        tick: u64,
        unheard: &HashMap<(usize, ObjectId), u64>,
        ages: &mut Vec<u64>,
    ) -> HashMap<(usize, ObjectId), u64> {
        let Authority {
            server, wanderers, ..
        } = &self.net[self.server].program;
        let position = |id| server.get(id).unwrap().position().unwrap();
        let avatars: Vec<_> = (self.players())
            .map(|player| server.avatar(player.member().unwrap()).unwrap())
            .collect();
        let moving: Vec<_> = wanderers
            .iter()
            .chain(&avatars)
            .map(|&id| (id, position(id)))
            .collect();

        let mut still_unheard = HashMap::new();
        for (index, (player, &avatar)) in self.players().zip(&avatars).enumerate() {
            let [x, y] = position(avatar);
            for &(id, _) in moving
                .iter()
                .filter(|(_, [a, b])| (a - x).hypot(b - y) <= RADIUS)
            {
                let known = player.newest.get(&id).copied().unwrap_or_else(|| {
                    let outside = unheard
                        .get(&(index, id))
                        .map_or(server.tick() - 1, |&tick| tick);
                    still_unheard.insert((index, id), outside);
                    outside
                });
                ages.push(tick.saturating_sub(known));
            }
        }
        still_unheard
    }
}

fn populate(setup: Setup) -> Authority {
    let (radius, margin) = (RADIUS, MARGIN);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    let objects = STILL + MOVING + setup.out_of_view;
    let capacity = Capacity::new(objects + objects / 4, setup.clients)
        .with_view(VIEW)
        .with_history(MOVING * 16);
    let mut server = Server::new(Instant::ZERO, config, capacity).unwrap();
    let (mut near, mut far) = (Rng::new(2), Rng::new(3));
    let (mut wanderers, mut avatars) = (Vec::new(), Vec::new());

    // The kinds are dealt out in turn, so that none has the advantage of lying together in memory.
    for round in 0..MOVING {
        let mut spawn = |body| server.spawn(body, None).unwrap();
        match round < setup.clients {
            true => avatars.push(spawn(Body::anywhere(&mut near, PLAYERS_HALF_SIDE))),
            false => wanderers.push(spawn(Body::anywhere(&mut near, HALF_SIDE))),
        }
        for _ in 0..STILL / MOVING {
            spawn(Body::anywhere(&mut near, HALF_SIDE));
            // As dense as the rest, all round it.
            let around = std::iter::repeat_with(|| Body::anywhere(&mut far, HALF_SIDE * 3.3))
                .filter(|body| body.position[0].abs().max(body.position[1].abs()) > HALF_SIDE);
            around
                .take(setup.out_of_view / STILL)
                .for_each(|body| _ = spawn(body));
        }
    }
    Authority::new(server, wanderers, avatars)
}
