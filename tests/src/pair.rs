//! A senet host and one other end, on a simulated link.

use std::time::Duration;

use senet_proto::sim::{Conditions, Envelope, Link, Network, NodeId};
use senet_proto::{
    Config, Host, Instant, MessageId, PeerId, PeerInfo, SendError, SendOptions, Stats,
};

use crate::{Close, Connection, End, Library, Message, assert_same_messages, ms, secs};

/// The connect data that a pair dials with.
pub const CONNECT_DATA: u32 = 0xC0FF_EE01;

/// One end of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The senet host under test.
    Ours,
    /// The other end, which may be stock.
    Theirs,
}

impl Side {
    /// Both.
    pub const BOTH: [Self; 2] = [Self::Ours, Self::Theirs];

    /// The opposite end.
    #[must_use]
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// What the other end runs, and which end dials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cast {
    /// The other end's library.
    pub theirs: Library,
    /// The end that dials.
    pub client: Side,
}

impl Cast {
    /// A senet client, with extensions.
    pub const SENET: Self = Self {
        theirs: Library::Senet,
        client: Side::Theirs,
    };
    /// A senet server without extensions.
    pub const CLASSIC: Self = Self {
        theirs: Library::Classic,
        client: Side::Ours,
    };
    /// A stock client.
    pub const STOCK_CLIENT: Self = Self {
        theirs: Library::Stock,
        client: Side::Theirs,
    };
    /// A stock server.
    pub const STOCK_SERVER: Self = Self {
        theirs: Library::Stock,
        client: Side::Ours,
    };

    /// Stock in both roles.
    pub const STOCK: [Self; 2] = [Self::STOCK_CLIENT, Self::STOCK_SERVER];
    /// Every kind of other end.
    pub const ALL: [Self; 4] = [
        Self::SENET,
        Self::CLASSIC,
        Self::STOCK_CLIENT,
        Self::STOCK_SERVER,
    ];

    /// Whether `side` runs stock.
    pub fn is_stock(self, side: Side) -> bool {
        side == Side::Theirs && self.theirs == Library::Stock
    }
}

/// How to make a pair.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Who takes part.
    pub cast: Cast,
    /// Our host's settings.
    pub ours: Config,
    /// The other end's settings.
    pub theirs: Config,
    /// Whether the range coder is on, at our end and at theirs.
    pub compress: [bool; 2],
    /// The link, both ways.
    pub link: Conditions,
    /// The clock at the start.
    pub start: Instant,
    /// Decides everything random.
    pub seed: u64,
}

impl Setup {
    /// A clean link of 10 ms each way.
    pub const LINK: Conditions = Conditions::new().with_delay(ms(10));
    /// The same with every fault that a host without a checksum must survive.
    pub const BAD_LINK: Conditions = Self::LINK
        .with_jitter(ms(4))
        .with_loss(0.1)
        .with_duplicate(0.05)
        .with_reorder(0.05);

    /// Default hosts on [`Self::LINK`].
    pub fn new(cast: Cast) -> Self {
        Self {
            cast,
            ours: Config::new(),
            theirs: Config::new(),
            compress: [false; 2],
            link: Self::LINK,
            start: Instant::ZERO,
            seed: 1,
        }
    }

    /// Gives both ends `config`.
    #[must_use]
    pub fn both(self, config: Config) -> Self {
        Self {
            ours: config,
            theirs: config,
            ..self
        }
    }

    /// The pair, with the client about to send its first datagram.
    pub fn dial(self) -> Pair {
        // Shown only if the test fails, where it names the case.
        println!("{:?}, seed {}", self.cast, self.seed);
        let mut net = Network::new(self.link, self.seed).starting_at(self.start);
        let nodes = [
            net.add(End::new(
                Library::Senet,
                self.ours,
                self.compress[0],
                self.seed,
            )),
            net.add(End::new(
                self.cast.theirs,
                self.theirs,
                self.compress[1],
                !self.seed,
            )),
        ];
        let mut pair = Pair { net, nodes };
        let server = pair.node(self.cast.client.other()).address();
        pair.end_mut(self.cast.client)
            .dial(self.start, server, CONNECT_DATA)
            .expect("a free slot");
        pair
    }

    /// The pair, just connected.
    #[track_caller]
    pub fn connect(self) -> Pair {
        let mut pair = self.dial();
        pair.expect("both connect", secs(20), |pair| pair.is_open());
        pair
    }
}

/// Two ends. Methods that name no side concern ours, and all concern an end's latest connection.
#[derive(Debug)]
pub struct Pair {
    /// The network that they are on.
    pub net: Network,
    /// Our node and theirs.
    pub nodes: [NodeId<End>; 2],
}

impl Pair {
    /// A side's node.
    pub fn node(&self, side: Side) -> NodeId<End> {
        self.nodes[side as usize]
    }

    /// A side's program.
    pub fn end(&self, side: Side) -> &End {
        &self.net[self.node(side)]
    }

    /// A side's program.
    pub fn end_mut(&mut self, side: Side) -> &mut End {
        &mut self.net[self.nodes[side as usize]]
    }

    /// What a side has heard.
    #[track_caller]
    pub fn at(&self, side: Side) -> &Connection {
        self.end(side)
            .connections
            .last()
            .expect("that side has a connection")
    }

    /// Whether both sides hold the connection open.
    pub fn is_open(&self) -> bool {
        Side::BOTH.iter().all(|&side| {
            self.end(side)
                .connections
                .last()
                .is_some_and(Connection::is_open)
        })
    }

    /// Our host, and its id for the other end.
    pub fn host(&mut self) -> (&mut Host<'static>, PeerId) {
        let peer = self.at(Side::Ours).peer();
        (self.end_mut(Side::Ours).host_mut(), peer)
    }

    /// What our host knows of the other end.
    #[track_caller]
    pub fn info(&self) -> PeerInfo {
        let ours = self.at(Side::Ours);
        let info = self.end(Side::Ours).host().peer(ours.peer());
        info.unwrap_or_else(|| panic!("the connection is over: {:?}", ours.ending))
    }

    /// Our host's counters.
    pub fn stats(&self) -> Stats {
        self.end(Side::Ours).host().stats()
    }

    /// The link that carries what `side` sends.
    pub fn link_from(&mut self, side: Side) -> &mut Link<Envelope> {
        self.net.link(self.node(side), self.node(side.other()))
    }

    /// Cuts or restores both directions.
    pub fn set_down(&mut self, down: bool) {
        for side in Side::BOTH {
            self.link_from(side).set_down(down);
        }
    }

    /// Sends at once, with options.
    pub fn try_send(
        &mut self,
        from: Side,
        message: &Message,
        options: SendOptions,
    ) -> Result<Option<MessageId>, SendError> {
        let end = self.end_mut(from);
        end.send(end.connections.len() - 1, message, options)
    }

    /// Sends at once, which must succeed.
    #[track_caller]
    pub fn send(&mut self, from: Side, message: &Message) {
        self.try_send(from, message, SendOptions::new())
            .expect("the message is accepted");
    }

    /// Sends as room appears.
    pub fn queue(&mut self, from: Side, messages: &[Message]) {
        let connection = self
            .end_mut(from)
            .connections
            .last_mut()
            .expect("a connection");
        connection.backlog.extend(messages.iter().cloned());
    }

    /// Ends the connection from one side.
    pub fn close(&mut self, side: Side, how: Close, data: u32) {
        let now = self.net.now();
        let end = self.end_mut(side);
        end.close(now, end.connections.len() - 1, how, data);
    }

    /// Lets time pass.
    pub fn run_for(&mut self, duration: Duration) {
        self.net.run_for(duration);
    }

    /// Runs until `done`, which must hold within `limit`, and returns the time that it took.
    #[track_caller]
    pub fn expect(
        &mut self,
        what: &str,
        limit: Duration,
        mut done: impl FnMut(&Self) -> bool,
    ) -> Duration {
        let start = self.net.now();
        while !done(self) {
            assert!(
                self.net.step(start + limit),
                "not within {limit:?}: {what}\n{}",
                self.summary()
            );
        }
        self.net.now() - start
    }

    /// Runs until `to` has `count` messages in all, and returns the time that it took.
    #[track_caller]
    pub fn expect_messages(&mut self, to: Side, count: usize, limit: Duration) -> Duration {
        self.expect("the messages arrive", limit, |pair| {
            pair.at(to).messages.len() >= count
        })
    }

    /// Sends `messages` and checks that just those arrive, in order. Returns the time that it took.
    #[track_caller]
    pub fn transfer(&mut self, from: Side, messages: &[Message], limit: Duration) -> Duration {
        let before = self.at(from.other()).messages.len();
        self.queue(from, messages);
        let took = self.expect_messages(from.other(), before + messages.len(), limit);
        assert_same_messages(&self.at(from.other()).messages[before..], messages);
        took
    }

    fn summary(&self) -> String {
        let describe = |side| {
            let end = self.end(side);
            let Some(seen) = end.connections.last() else {
                return format!("{side:?}: no connection");
            };
            let state =
                (!end.is_stock()).then(|| (end.host().peer(seen.peer()), end.host().stats()));
            format!(
                "{side:?}: {:?}, {} received, {} to send, {:?}, {state:?}",
                seen.opening,
                seen.messages.len(),
                seen.backlog.len(),
                seen.ending
            )
        };
        Side::BOTH.map(describe).join("\n")
    }
}
