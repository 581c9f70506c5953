//! The transport through its public API, on virtual time, against itself and against stock ENet.

mod admission;
mod backpressure;
mod closing;
mod crowds;
mod delivery;
mod drops;
mod extensions;
mod extremes;
mod memory;
mod mtu;
mod overload;
mod properties;
mod recovery;
mod restarts;
mod scheduling;
mod streaming;
mod time;

use senet_proto::Config;
use senet_proto::sim::{Network, NodeId};
use senet_tests::{Cast, DELIVERIES, End, KIB, Library, MIB, Puppet, Setup, Side, secs};

/// The settings of a microcontroller.
fn chip() -> Config {
    let mut config = Config::new()
        .with_peers(1)
        .with_channels(2)
        .with_mtu(576)
        .with_max_message(KIB)
        .with_handshakes(2);
    config.memory = Some(config.min_memory().max(4 * KIB));
    config
}

/// Every kind of other end, with each side as the one that acts.
fn casts_and_sides() -> impl Iterator<Item = (Cast, Side)> {
    Cast::ALL
        .into_iter()
        .flat_map(|cast| Side::BOTH.map(|side| (cast, side)))
        .inspect(|(_, side)| println!("{side:?} acts"))
}

/// A senet server and any number of clients. A client's connection has its number at the server.
struct Star {
    net: Network,
    server: NodeId<End>,
}

impl Star {
    fn new(config: Config) -> Self {
        let mut net = Network::new(Setup::LINK, 1);
        let server = net.add(End::new(Library::Senet, config, false, 0));
        Self { net, server }
    }

    fn server(&mut self) -> &mut End {
        &mut self.net[self.server]
    }

    fn dial(&mut self, library: Library, config: Config, data: u32) -> NodeId<End> {
        let now = self.net.now();
        let mut client = End::new(library, config, false, now.as_micros() + u64::from(data));
        client.dial(now, self.server.address(), data).unwrap();
        self.net.add(client)
    }

    #[track_caller]
    fn join(&mut self, library: Library) -> NodeId<End> {
        let client = self.dial(library, Config::new().with_peers(1).with_handshakes(0), 0);
        self.await_newcomer();
        client
    }

    #[track_caller]
    fn join_puppet(&mut self) -> NodeId<Puppet> {
        let puppet = self.net.add(Puppet::new(self.server.address()));
        self.await_newcomer();
        puppet
    }

    #[track_caller]
    fn await_newcomer(&mut self) {
        let (server, before) = (self.server, self.net[self.server].connections.len());
        assert!(
            self.net
                .run_until(secs(10), |net| net[server].connections.len() > before),
            "nobody connected"
        );
    }
}
