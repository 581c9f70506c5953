//! Many peers on one host, each on a link of its own, and the rules that its memory must keep.

use std::time::Duration;

use senet_proto::secure::{Encryption, SharedKey};
use senet_proto::sim::{Conditions, Network, NodeId, Rng};
use senet_proto::wire::RangeCoder;
use senet_proto::{Config, Fec, Host, Instant};

use crate::{Connection, End, KIB, Library, Message, Setup, assert_same_messages, ms, secs};

/// Which way a client's messages go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To the server.
    Up,
    /// From the server.
    Down,
}

/// What every end turns on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// A shared key.
    pub encryption: bool,
    /// Repair datagrams.
    pub repairs: bool,
    /// The range coder.
    pub compression: bool,
    /// ENet's checksum.
    pub checksum: bool,
}

impl Features {
    /// An end with these. Encryption needs [`Library::Senet`].
    pub fn end(self, library: Library, config: Config, seed: u64) -> End {
        let config = config.with_checksum(self.checksum);
        if library != Library::Senet {
            return End::new(library, config, self.compression, seed);
        }
        let mut host = Host::new(config, seed).expect("a valid config");
        if self.compression {
            host.set_compressor(RangeCoder::new());
        }
        if self.encryption {
            let mut random = [0; 32];
            Rng::new(seed).fill(&mut random);
            let key = SharedKey::from_bytes([1; 32]);
            host.set_encryption(Encryption::new(random).with_shared_key(key))
                .expect("the host is new");
        }
        if self.repairs {
            host.set_fec(Fec::fixed(8, 1)).expect("valid settings");
        }
        End::with_host(host)
    }
}

/// A link of `megabits` a second and a round trip of 40 ms, whose queue holds 100 ms.
pub fn line(megabits: u64) -> Conditions {
    let rate = megabits * 125_000;
    Conditions::new()
        .with_delay(ms(20))
        .with_rate(rate * 8)
        .with_queue(rate as usize / 10)
}

/// A senet server and its clients, which are numbered in the order of joining.
#[derive(Debug)]
pub struct Crowd {
    /// Their network.
    pub net: Network,
    /// The server.
    pub server: NodeId<End>,
    /// The clients.
    pub clients: Vec<NodeId<End>>,
    features: Features,
}

impl Crowd {
    /// A server without clients.
    pub fn new(config: Config, features: Features) -> Self {
        let mut net = Network::new(Setup::LINK, 1);
        let server = net.add(features.end(Library::Senet, config, 0));
        Self {
            net,
            server,
            clients: Vec::new(),
            features,
        }
    }

    /// Connects a client with default settings over `link`, and returns its number.
    pub fn join(&mut self, library: Library, link: Conditions) -> usize {
        let (number, server) = (self.clients.len(), self.server);
        let config = Config::new().with_peers(1).with_handshakes(0);
        let mut end = self.features.end(library, config, 1 + number as u64);
        end.dial(self.net.now(), server.address(), 0)
            .expect("a slot is free");
        let client = self.net.add(end);
        self.clients.push(client);
        self.set_link(number, link);
        let is_in = |net: &Network| {
            net[server].connections.len() > number && net[client].connections[0].is_open()
        };
        assert!(self.net.run_until(secs(20), is_in), "{number} is not in");
        number
    }

    /// Changes a client's link, both ways.
    pub fn set_link(&mut self, number: usize, link: Conditions) {
        let (client, server) = (self.clients[number], self.server);
        self.net.link(client, server).set_conditions(link);
        self.net.link(server, client).set_conditions(link);
    }

    /// The server's host.
    pub fn host(&mut self) -> &mut Host<'static> {
        self.net[self.server].host_mut()
    }

    /// The end of a client's connection that takes messages going in `direction`.
    pub fn receiver(&self, number: usize, direction: Direction) -> &Connection {
        match direction {
            Direction::Up => &self.net[self.server].connections[number],
            Direction::Down => &self.net[self.clients[number]].connections[0],
        }
    }

    /// Has `messages` sent as room appears.
    pub fn queue(&mut self, number: usize, direction: Direction, messages: &[Message]) {
        let sender = match direction {
            Direction::Up => &mut self.net[self.clients[number]].connections[0],
            Direction::Down => &mut self.net[self.server].connections[number],
        };
        sender.backlog.extend(messages.iter().cloned());
    }

    /// Stops the receiver of messages going in `direction` from taking them.
    pub fn pause(&mut self, number: usize, direction: Direction) {
        match direction {
            Direction::Up => {
                let peer = self.receiver(number, direction).peer();
                self.host().pause(peer).expect("it is connected");
            }
            Direction::Down => self.net[self.clients[number]].reading = false,
        }
    }

    /// Waits until just `messages` have come on their channel, and returns when the last did.
    #[track_caller]
    pub fn finish(&mut self, number: usize, direction: Direction, messages: &[Message]) -> Instant {
        let deadline = self.net.now() + secs(600);
        loop {
            let receiver = self.receiver(number, direction);
            assert_eq!(receiver.ending, None, "client {number}");
            let arrivals = receiver.messages.iter().zip(&receiver.arrivals);
            let arrivals = arrivals.filter(|(message, _)| message.channel == messages[0].channel);
            if let Some((_, &last)) = arrivals.clone().nth(messages.len() - 1) {
                let received: Vec<_> = arrivals.map(|(message, _)| message.clone()).collect();
                assert_same_messages(&received, messages);
                return last;
            }
            assert!(self.net.now() < deadline, "client {number} never finishes");
            self.net.run_for(ms(50));
        }
    }

    /// Has each of `numbers` transfer `messages` at once, and returns how long the last takes.
    #[track_caller]
    pub fn transfer(
        &mut self,
        numbers: &[usize],
        direction: Direction,
        messages: &[Message],
    ) -> Duration {
        let start = self.net.now();
        for &number in numbers {
            self.queue(number, direction, messages);
        }
        let mut end = start;
        for &number in numbers {
            end = end.max(self.finish(number, direction, messages));
        }
        self.host().check_invariants().expect("the host is sound");
        end - start
    }
}

/// What is wrong with a peer that others must not notice.
#[derive(Clone, Copy, Debug)]
enum Trouble {
    Slow,
    Paused,
    Dead,
}

/// A crowd drawn at random.
#[derive(Debug)]
pub struct Case {
    features: Features,
    library: Library,
    link: Conditions,
    direction: Direction,
    messages: Vec<Message>,
    size: usize,
    troubles: Vec<(Trouble, Direction)>,
    /// Whether the server has only about the least memory that it accepts.
    has_small_pool: bool,
}

impl Case {
    const LONGEST: usize = 600 * KIB;

    /// The case of `seed`.
    pub fn draw(seed: u64) -> Self {
        fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
            choices[rng.below(choices.len() as u64) as usize]
        }
        let rng = &mut Rng::new(seed);
        let directions = [Direction::Up, Direction::Down];
        let library = pick(
            rng,
            &[
                Library::Senet,
                Library::Senet,
                Library::Classic,
                Library::Stock,
            ],
        );
        let has_small_pool = rng.chance(0.25);
        let longest = pick(rng, &[2 * KIB, 40 * KIB, Self::LONGEST]);
        let count = 1 + rng.below((Self::LONGEST / longest).min(60) as u64);
        let troubles = [Trouble::Slow, Trouble::Paused, Trouble::Dead];
        Self {
            features: Features {
                encryption: library == Library::Senet && rng.chance(0.3),
                repairs: rng.chance(0.2),
                compression: rng.chance(0.05),
                checksum: rng.chance(0.2),
            },
            library,
            link: line(pick(rng, &[2, 5, 20, 100])).with_delay(ms(2 + rng.below(50))),
            direction: pick(rng, &directions),
            messages: (0..count)
                .map(|id| Message::reliable(id, rng.below(longest as u64) as usize))
                .collect(),
            size: 2 + rng.below(14) as usize,
            troubles: (0..if has_small_pool { 0 } else { rng.below(4) })
                .map(|_| (pick(rng, &troubles), pick(rng, &directions)))
                .collect(),
            has_small_pool,
        }
    }

    /// Panics unless everyone finishes: within 1.5 times the time of one alone with default memory,
    /// and within that many turns each on a small pool.
    pub fn check(&self) {
        let (alone, times) = (self.times(false)[0], self.times(true));
        // Each stock sender has a pace of its own, by the state of its throttle.
        let is_alike = (self.library, self.direction) != (Library::Stock, Direction::Up);
        let compared = &times[..if is_alike { self.size } else { 1 }];
        let together = *compared.iter().max().expect("a crowd is not empty");
        let limit = match self.has_small_pool {
            // A turn may begin with a wait for a refused command to be sent again.
            true => (alone + secs(2)) * self.size as u32 * 3 / 2,
            false => alone * 3 / 2,
        };
        assert!(
            together <= limit,
            "{together:?} against {alone:?} alone: {self:?}"
        );
    }

    /// How long each takes. Unless the host `is_busy`, only the first has anything to do.
    fn times(&self, is_busy: bool) -> Vec<Duration> {
        let mut config = Config::new();
        if self.has_small_pool {
            config = config.with_peers(16).with_max_message(Self::LONGEST);
            config.memory = Some(config.min_memory() + 512 * KIB);
        }
        let mut crowd = Crowd::new(config, self.features);
        let numbers: Vec<_> = (0..self.size)
            .map(|_| crowd.join(self.library, self.link))
            .collect();
        for &(trouble, direction) in &self.troubles {
            let number = crowd.join(Library::Senet, line(20));
            match trouble {
                Trouble::Slow => crowd.set_link(number, line(1)),
                Trouble::Paused => crowd.pause(number, direction),
                Trouble::Dead => {}
            }
            if is_busy {
                crowd.queue(number, direction, &Message::series(2, 700 * KIB));
            }
            crowd.net.run_for(ms(200));
            if let Trouble::Dead = trouble {
                crowd.set_link(number, line(20).with_loss(1.0));
            }
        }
        crowd.net.run_for(secs(1));
        let (start, numbers) = (
            crowd.net.now(),
            &numbers[..if is_busy { self.size } else { 1 }],
        );
        crowd.transfer(numbers, self.direction, &self.messages);
        numbers
            .iter()
            .map(|&number| crowd.finish(number, self.direction, &self.messages) - start)
            .collect()
    }
}
