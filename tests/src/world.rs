//! Hosts under any sequence of calls, faults and clock steps, checked against a delivery model.
//!
//! A script is any string of bytes: noise from a seed in the property tests and the soak, and the
//! fuzzer's input in the fuzz targets. A broken promise panics.

mod actions;
mod faults;
mod forgery;
mod talk;

use std::collections::HashMap;
use std::ops::{AddAssign, RangeInclusive};
use std::time::Duration;

use arbitrary::{Result, Unstructured};
use senet_proto::sim::{Conditions, Fate, Network, NodeId, Rng};
use senet_proto::{Config, Dialect, Instant};

use self::forgery::Tap;
use self::talk::Talk;
use crate::{Close, End, Library, datagram, ms, secs};

/// How long a clean network may go without progress. Stock backs off without a limit.
const DRAIN_LIMIT: Duration = secs(1200);
/// The length of a seed's script: about 600 actions.
const NOISE: usize = 4000;
/// A flood takes as long as a hundred runs without one.
const FLOOD_ONE_SEED_IN: u64 = 128;
const CLEAN_LINK: Conditions = Conditions::new().with_delay(ms(5));

/// Who takes part.
#[derive(Clone, Debug)]
pub struct Scope {
    /// How many senet hosts keep the rules.
    pub senet: RangeInclusive<usize>,
    /// How many stock hosts there are.
    pub stock: RangeInclusive<usize>,
    /// How many hosts have datagrams forged in their name. The model ignores their connections.
    pub rogues: RangeInclusive<usize>,
}

impl Scope {
    /// Two senet hosts.
    pub const PAIR: Self = Self {
        senet: 2..=2,
        stock: 0..=0,
        rogues: 0..=0,
    };
    /// A senet host and a stock one.
    pub const DIFFERENTIAL: Self = Self {
        senet: 1..=1,
        stock: 1..=1,
        rogues: 0..=0,
    };
    /// A senet host whose peer sends anything.
    pub const HOSTILE: Self = Self {
        senet: 1..=1,
        stock: 0..=0,
        rogues: 1..=1,
    };
    /// A crowd of every kind.
    pub const CROWD: Self = Self {
        senet: 3..=12,
        stock: 0..=2,
        rogues: 0..=2,
    };

    /// Plays a script of noise made from `seed`.
    pub fn play_seed(&self, seed: u64) -> Tally {
        let mut script = vec![0; NOISE];
        Rng::new(seed).fill(&mut script);
        self.run(&script, seed % FLOOD_ONE_SEED_IN == FLOOD_ONE_SEED_IN - 1)
    }

    /// Plays `script`, ends the faults, and checks that everything drains and is given back.
    ///
    /// Unlike a seed's run, this never floods a channel: a fuzzer would then do little else.
    pub fn play(&self, script: &[u8]) -> Tally {
        self.run(script, false)
    }

    fn run(&self, script: &[u8], may_flood: bool) -> Tally {
        let mut script = Unstructured::new(script);
        let Ok(mut world) = World::new(self, &mut script) else {
            return Tally::default();
        };
        world.may_flood = may_flood;
        while !script.is_empty() && world.act(&mut script).is_ok() {}
        world.drain();
        world.disband();
        world.tally
    }
}

/// What a run exercised, so that a test can check that it was not nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Connections that opened at both ends.
    pub connections: u64,
    /// Arrivals that the model checked.
    pub messages: u64,
    /// Sends refused as full.
    pub refusals: u64,
    /// Datagrams forged.
    pub forgeries: u64,
    /// Commands sent again.
    pub resends: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.connections += other.connections;
        self.messages += other.messages;
        self.refusals += other.refusals;
        self.forgeries += other.forgeries;
        self.resends += other.resends;
    }
}

struct Member {
    node: NodeId<End>,
    library: Library,
    config: Config,
    rogue: bool,
    /// How many of its connections the world has looked at.
    known: usize,
    /// The end of its latest outage or suspension.
    silent_until: Instant,
}

/// A member, and one of its connections.
type Seat = (usize, usize);

struct World {
    net: Network,
    members: Vec<Member>,
    talks: Vec<Talk>,
    /// The talk of each seat that the model follows, and the seat's side in it.
    seats: HashMap<Seat, (usize, usize)>,
    taps: Vec<Tap>,
    checksum: bool,
    compress: bool,
    may_flood: bool,
    has_restarted: bool,
    next_id: u64,
    tally: Tally,
}

impl World {
    fn new(scope: &Scope, script: &mut Unstructured<'_>) -> Result<Self> {
        let seed = script.arbitrary::<u16>()?.into();
        let wrap = *script.choose(&[0_u64, 1 << 16, 1 << 31, 1 << 32, (1 << 32) / 1000])?;
        let start = Instant::from_millis(wrap.saturating_sub(script.int_in_range(0..=4000)?));
        let senet = script.int_in_range(scope.senet.clone())?;
        let stock = script.int_in_range(scope.stock.clone())?;
        let rogues = script.int_in_range(scope.rogues.clone())?;
        let mut world = Self {
            net: Network::new(CLEAN_LINK, seed).starting_at(start),
            members: Vec::new(),
            talks: Vec::new(),
            seats: HashMap::new(),
            taps: Vec::new(),
            // A checksum would turn every forgery away at the door.
            checksum: script.arbitrary::<bool>()? && rogues == 0,
            compress: script.int_in_range(0..=7)? == 7,
            may_flood: false,
            has_restarted: false,
            next_id: seed << 32,
            tally: Tally::default(),
        };
        for index in 0..senet + stock + rogues {
            let is_stock = (senet..senet + stock).contains(&index);
            world.add_member(script.arbitrary()?, is_stock, index >= senet + stock);
        }
        world.lay_links(std::env::var_os("SENET_TRACE").is_some());
        world.taps = Tap::on_every_rogue(&mut world.net, &world.members);
        for index in 1..world.members.len() {
            let (client, server) = if script.arbitrary()? {
                (0, index)
            } else {
                (index, 0)
            };
            world.dial(client, server, Dialect::Stock);
        }
        world.advance(ms(script.int_in_range(0..=255)? ^ 32));
        Ok(world)
    }

    /// Makes every link, so that tracing changes no link's losses. A traced one prints what it is sent.
    fn lay_links(&mut self, traced: bool) {
        let checksum = if self.checksum { 4 } else { 0 };
        for (from, sender) in self.members.iter().enumerate() {
            for (to, receiver) in self.members.iter().enumerate() {
                let link = self.net.link(sender.node, receiver.node);
                if !traced {
                    continue;
                }
                link.set_script(move |now, bytes| {
                    let header = if bytes[0] & 0x80 == 0 { 2 } else { 4 };
                    let unsealed = [&bytes[..header], &bytes[header + checksum..]].concat();
                    println!(
                        "{} {from} > {to}: {}",
                        now.as_micros(),
                        datagram::describe(&unsealed)
                    );
                    Fate::Pass
                });
            }
        }
    }

    fn add_member(&mut self, mut config: Config, is_stock: bool, rogue: bool) {
        config.checksum = self.checksum;
        config.timeout = Some(secs(if is_stock { 60 } else { 20 }));
        let library = if is_stock {
            Library::Stock
        } else {
            Library::Senet
        };
        let node = self.new_end(library, config);
        let node = self.net.add(node);
        self.members.push(Member {
            node,
            library,
            config,
            rogue,
            known: 0,
            silent_until: Instant::ZERO,
        });
    }

    fn new_end(&mut self, library: Library, config: Config) -> End {
        let mut end = End::new(library, config, self.compress, self.fresh_id());
        end.auditing = true;
        end
    }

    fn fresh_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    fn end(&mut self, member: usize) -> &mut End {
        &mut self.net[self.members[member].node]
    }

    /// The connections and dials that have not ended.
    fn live_seats(&self) -> Vec<Seat> {
        let of_member = |(index, member): (usize, &Member)| {
            let connections = self.net[member.node].connections.iter().enumerate();
            connections
                .filter(|(_, seen)| seen.ending.is_none())
                .map(move |(number, _)| (index, number))
        };
        self.members
            .iter()
            .enumerate()
            .flat_map(of_member)
            .collect()
    }

    fn dial(&mut self, client: usize, server: usize, dialect: Dialect) {
        let pair = [&self.members[client], &self.members[server]];
        let (honest, to) = (
            pair.iter().all(|member| !member.rogue),
            pair[1].node.address(),
        );
        let connections = &self.net[pair[0].node].connections;
        // To the server, a second dial from one port is a restart.
        let busy = connections
            .iter()
            .any(|seen| seen.dialled && seen.address == Some(to) && seen.ending.is_none());
        if busy || client == server || pair.iter().all(|member| member.library == Library::Stock) {
            return;
        }
        let understood = pair[1].library != Library::Stock;
        let dialect = if understood { dialect } else { Dialect::Stock };
        let (now, talk) = (self.net.now(), self.talks.len());
        let silence = pair.iter().map(|member| member.silent_until - now).sum();
        let data = if honest { talk as u32 } else { u32::MAX };
        if let Some(number) = self
            .end(client)
            .dial_in(dialect, now, to, data)
            .filter(|_| honest)
        {
            self.talks.push(Talk::new(client, number, server, silence));
            self.seats.insert((client, number), (talk, 0));
        }
    }

    fn close(&mut self, seat @ (member, number): Seat, how: Close, data: u32) {
        if let Some(&(talk, side)) = self.seats.get(&seat) {
            self.talks[talk].sides[side].closes.push(how);
        }
        let now = self.net.now();
        self.end(member).close(now, number, how, data);
    }

    /// Lets time pass, and shows the model what happened.
    fn advance(&mut self, duration: Duration) {
        self.net.run_for(duration);
        for member in 0..self.members.len() {
            self.seat_newcomers(member);
        }
        for talk in &mut self.talks {
            talk.observe(&mut self.net, &self.members, &mut self.tally);
        }
    }

    /// Finds the talk of each newly accepted connection by its connect data.
    fn seat_newcomers(&mut self, index: usize) {
        let member = &self.members[index];
        let connections = &self.net[member.node].connections;
        for (number, seen) in connections.iter().enumerate().skip(member.known) {
            let from_rogue = self
                .members
                .iter()
                .any(|other| other.rogue && Some(other.node.address()) == seen.address);
            let Some(opening) = seen
                .opening
                .filter(|_| !seen.dialled && !member.rogue && !from_rogue)
            else {
                continue;
            };
            if opening.data != u32::MAX {
                self.talks[opening.data as usize].accept(index, number);
                self.seats
                    .insert((index, number), (opening.data as usize, 1));
            }
        }
        self.members[index].known = connections.len();
    }

    /// Runs until `complaint` has none, which must be within [`DRAIN_LIMIT`] of the last arrival.
    fn settle(&mut self, complaint: impl Fn(&Self) -> Option<String>) {
        let mut last_arrival = self.net.now();
        while let Some(complaint) = complaint(self) {
            assert!(self.net.now() - last_arrival < DRAIN_LIMIT, "{complaint}");
            let arrived = self.tally.messages;
            self.advance(ms(250));
            if self.tally.messages > arrived {
                last_arrival = self.net.now();
            }
        }
    }

    /// With the faults over and every reader reading, all that is owed arrives.
    fn drain(&mut self) {
        self.net.set_conditions(CLEAN_LINK);
        for seat @ (member, _) in self.live_seats() {
            self.set_paused(seat, false);
            if self.members[member].library != Library::Stock {
                self.end(member).host_mut().set_bandwidth(0, 0);
            }
        }
        self.settle(|world| {
            world
                .talks
                .iter()
                .find_map(|talk| talk.unfinished(&world.net, &world.members))
        });
    }

    /// When all have left, every connection has had its one ending and all memory is back.
    fn disband(&mut self) {
        let deadline = self.net.now() + DRAIN_LIMIT;
        // A handshake that was under way can still add a connection.
        while let seats = self.live_seats()
            && !seats.is_empty()
        {
            assert!(self.net.now() < deadline, "{seats:?} never end");
            seats
                .into_iter()
                .for_each(|seat| self.close(seat, Close::Gracefully, 0));
            self.advance(secs(2));
        }
        for member in self
            .members
            .iter()
            .filter(|member| member.library != Library::Stock)
        {
            let host = self.net[member.node].host();
            assert_eq!(
                (host.memory().incoming, host.memory().outgoing),
                (0, 0),
                "memory is left over"
            );
            assert_eq!(host.peers().count(), 0);
            self.tally.resends += host.stats().resends;
        }
    }
}
