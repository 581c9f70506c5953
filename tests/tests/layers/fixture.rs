//! A client and a server whose hosts a test builds itself.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use senet_proto::secure::{Encryption, SecretKey, SharedKey};
use senet_proto::sim::{Conditions, Envelope, Fate, HostNode, Link, Network, NodeId, Recorder};
use senet_proto::{
    Config, ConnectOptions, Delivery, DisconnectReason, DropCause, Event, Fec, Host, PeerId, Stats,
};
use senet_tests::{Setup, payload, secs};

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;
pub const SERVER_KEY: SecretKey = SecretKey::from_bytes([1; 32]);

pub type Node = NodeId<HostNode<Recorder>>;

pub fn plain(config: Config) -> Host<'static> {
    Host::new(config, 7).unwrap()
}

pub fn encrypting(config: Config, encryption: Encryption) -> Host<'static> {
    let mut host = plain(config);
    host.set_encryption(encryption).unwrap();
    host
}

pub fn repairing(mut host: Host<'static>, fec: Fec) -> Host<'static> {
    host.set_fec(fec).unwrap();
    host
}

pub fn server_side() -> Encryption {
    Encryption::new([2; 32]).with_secret_key(SERVER_KEY)
}

pub fn client_side() -> Encryption {
    Encryption::new([3; 32])
}

pub fn sharing(key: u8, random: u8) -> Encryption {
    Encryption::new([random; 32]).with_shared_key(SharedKey::from_bytes([key; 32]))
}

pub fn to_server() -> ConnectOptions {
    ConnectOptions::new().with_server_key(SERVER_KEY.public_key())
}

/// The datagrams that were put on a link.
#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<Vec<Vec<u8>>>>);

impl Tape {
    pub fn take(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub struct Duo {
    pub net: Network,
    pub nodes: [Node; 2],
}

impl Duo {
    pub fn new(hosts: [Host<'static>; 2]) -> Self {
        Self::on(Setup::LINK, 1, hosts)
    }

    pub fn on(link: Conditions, seed: u64, hosts: [Host<'static>; 2]) -> Self {
        let mut net = Network::new(link, seed);
        let nodes = hosts.map(|host| net.add(HostNode::new(host, Recorder::new())));
        Self { net, nodes }
    }

    /// Default hosts with a server key, connected.
    pub fn encrypted() -> Self {
        let mut duo =
            Self::new([client_side(), server_side()].map(|side| encrypting(Config::new(), side)));
        duo.connect(to_server());
        duo
    }

    pub fn host(&mut self, side: usize) -> &mut Host<'static> {
        &mut self.net[self.nodes[side]].host
    }

    pub fn heard(&self, side: usize) -> &Recorder {
        &self.net[self.nodes[side]].program
    }

    /// A side's id for its latest connection.
    pub fn peer(&self, side: usize) -> PeerId {
        *self.heard(side).peers().last().expect("a connection")
    }

    pub fn address(&self, side: usize) -> SocketAddr {
        self.nodes[side].address()
    }

    pub fn stats(&self, side: usize) -> Stats {
        self.net[self.nodes[side]].host.stats()
    }

    pub fn drops(&self, side: usize, cause: DropCause) -> u64 {
        self.stats(side).drops.get(cause)
    }

    pub fn link_from(&mut self, side: usize) -> &mut Link<Envelope> {
        self.net.link(self.nodes[side], self.nodes[1 - side])
    }

    /// Records what `side` sends, and deals each datagram `fate`.
    pub fn tape(&mut self, side: usize, fate: Fate) -> Tape {
        let tape = Tape::default();
        let recording = tape.clone();
        self.link_from(side).set_script(move |_, datagram| {
            recording.0.lock().unwrap().push(datagram.to_vec());
            fate
        });
        tape
    }

    pub fn dial(&mut self, options: ConnectOptions) -> PeerId {
        let (now, server) = (self.net.now(), self.address(SERVER));
        self.host(CLIENT)
            .connect_with(now, server, options)
            .unwrap()
    }

    /// Dials, and returns the reason and data if that fails.
    pub fn try_connect(&mut self, options: ConnectOptions) -> Result<(), (DisconnectReason, u32)> {
        let (before, dialled) = (self.heard(SERVER).peers().len(), self.dial(options));
        let outcome = |duo: &Self| {
            duo.heard(CLIENT)
                .records()
                .iter()
                .find_map(|record| match record.event() {
                    Event::Connected { peer, .. } if peer == dialled => {
                        (duo.heard(SERVER).peers().len() > before).then_some(Ok(()))
                    }
                    Event::Disconnected {
                        peer, reason, data, ..
                    } if peer == dialled => Some(Err((reason, data))),
                    _ => None,
                })
        };
        self.expect("the dial ends one way or the other", |duo| {
            outcome(duo).is_some()
        });
        outcome(self).unwrap()
    }

    #[track_caller]
    pub fn connect(&mut self, options: ConnectOptions) {
        assert_eq!(self.try_connect(options), Ok(()));
    }

    #[track_caller]
    pub fn send(&mut self, side: usize, delivery: Delivery, payload: &[u8]) {
        let peer = self.peer(side);
        self.host(side).send(peer, 0, delivery, payload).unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let deadline = self.net.now() + secs(60);
        while !done(self) {
            assert!(self.net.step(deadline), "never: {what}");
        }
        for side in [CLIENT, SERVER] {
            self.host(side).check_invariants().unwrap();
        }
    }

    /// Sends reliable messages of these lengths both ways, and checks that just they arrive.
    #[track_caller]
    pub fn exchange(&mut self, lengths: &[usize]) {
        let sent: Vec<_> = lengths
            .iter()
            .zip(0..)
            .map(|(&len, id)| payload(id, len))
            .collect();
        let before = [CLIENT, SERVER].map(|side| self.heard(side).messages(0).len());
        for side in [CLIENT, SERVER] {
            sent.iter()
                .for_each(|message| self.send(side, Delivery::Reliable, message));
        }
        for side in [CLIENT, SERVER] {
            self.expect("the messages arrive", |duo| {
                duo.heard(side).messages(0).len() >= before[side] + sent.len()
            });
            assert!(
                self.heard(side).messages(0)[before[side]..] == sent,
                "other messages arrived"
            );
        }
    }
}
