//! An endpoint and a clock sharing real hosts' connection, on a bad network.

use std::time::Duration;

use senet_proto::clock::Clock;
use senet_proto::rpc::{self, Endpoint, RequestError};
use senet_proto::sim::{Conditions, Network, Program, Socket};
use senet_proto::{Config, Event, Host, Instant, PeerId, codec};

const CLOCK_CHANNEL: u8 = 1;

#[rpc::service]
trait Maths {
    fn double(&self, number: u32) -> u32;
}

struct Calculator;

impl Maths for Calculator {
    fn double(&self, number: u32) -> u32 {
        2 * number
    }
}

struct Game {
    rpc: Endpoint<PeerId, MathsRpc>,
    clock: Clock<PeerId>,
    compatible: Option<PeerId>,
    results: Vec<Result<u32, RequestError>>,
}

impl Game {
    fn new() -> Self {
        Self {
            rpc: Endpoint::new(MathsRpc, 0).unwrap(),
            clock: Clock::leader(CLOCK_CHANNEL),
            compatible: None,
            results: Vec::new(),
        }
    }

    fn note(&mut self, event: rpc::Event<'_, PeerId>) {
        match event {
            rpc::Event::Compatible { peer } => self.compatible = Some(peer),
            rpc::Event::Reply(reply) => self
                .results
                .push(reply.outcome.map(|bytes| codec::decode(bytes).unwrap())),
            other => assert!(matches!(other, rpc::Event::Ran { .. }), "{other:?}"),
        }
    }
}

impl Program for Game {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        match (self.rpc.handle_event(host, &mut Calculator, event), event) {
            (Some(event), _) => self.note(event),
            (
                None,
                Event::Connected {
                    peer,
                    dialled: true,
                    ..
                },
            ) => {
                self.clock = Clock::follower(socket.now(), CLOCK_CHANNEL, peer);
            }
            (None, event) => _ = self.clock.handle_event(socket.now(), host, event),
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.clock.handle_timeout(socket.now(), host);
        self.rpc.handle_timeout(socket.now());
        while let Some(event) = self.rpc.poll_event() {
            self.note(event);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.clock
            .poll_timeout()
            .into_iter()
            .chain(self.rpc.poll_timeout())
            .min()
    }
}

#[test]
fn requests_and_the_clock_work_over_hosts_until_the_server_vanishes() {
    let conditions = Conditions::new()
        .with_delay(Duration::from_millis(50))
        .with_jitter(Duration::from_millis(20))
        .with_loss(0.1);
    let mut network = Network::new(conditions, 1);
    let server = network.add_host(Config::new(), Game::new());
    let client = network.add_host(Config::new(), Game::new());
    let now = network.now();
    network[client]
        .host
        .connect(now, server.address(), 0)
        .unwrap();
    network.run_for(Duration::from_secs(4));

    let now = network.now();
    let shared = network[client].program.clock.time(now).unwrap();
    assert!(network[client].program.clock.source().is_some());
    assert!(
        shared.as_micros().abs_diff(now.as_micros()) <= 2000,
        "{shared:?} at {now:?}"
    );

    let ask = |network: &mut Network, number, seconds| {
        let (now, node) = (network.now(), &mut network[client]);
        let (peer, timeout) = (
            node.program.compatible.unwrap(),
            Duration::from_secs(seconds),
        );
        node.program
            .rpc
            .request(now, &mut node.host, peer, timeout, MathsRpc::double(number))
            .unwrap();
    };
    (0..30).for_each(|number| ask(&mut network, number, 10));
    network.run_for(Duration::from_secs(5));
    assert!(network.link(client, server).stats().lost > 0);

    network.remove(server);
    ask(&mut network, 0, 1);
    ask(&mut network, 0, 600);
    network.run_for(Duration::from_secs(30));
    let failures = [Err(RequestError::TimedOut), Err(RequestError::Disconnected)];
    let expected: Vec<_> = (0..30)
        .map(|number| Ok(2 * number))
        .chain(failures)
        .collect();
    assert_eq!(network[client].program.results, expected);
}
