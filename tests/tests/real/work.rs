//! Work follows what is active. Callgrind counts instructions, which no load on the machine changes.

use std::{env, fs};

use senet_proto::wire::{Body, Carrier, Command, Compressor, Header, RangeCoder, Sequence};
use senet_proto::{Config, Delivery, Event, Host, Instant, PeerId, SendError};
use senet_tests::{datagram, ms, secs};

use crate::rerun_under;

const CASE: &str = "SENET_CASE";
const ACTIVE: usize = 4;

/// Runs each case in a process of its own, and returns the instructions spent in [`counted`].
/// Inside such a process, returns `None`.
fn instructions<const N: usize>(cases: [(&str, fn()); N]) -> Option<[u64; N]> {
    if let Ok(wanted) = env::var(CASE) {
        cases.iter().find(|(name, _)| *name == wanted).unwrap().1();
        return None;
    }
    Some(cases.map(|(name, _)| {
        let path = format!(
            "{}/callgrind-{}",
            env!("CARGO_TARGET_TMPDIR"),
            name.replace(' ', "-")
        );
        let output = format!("--callgrind-out-file={path}");
        rerun_under(
            &[
                "valgrind",
                "--tool=callgrind",
                "--toggle-collect=*work::counted*",
                &output,
            ],
            CASE,
            name,
        );
        let profile = fs::read_to_string(path).unwrap();
        let count = profile
            .lines()
            .find_map(|line| line.strip_prefix("totals: "))
            .unwrap()
            .parse()
            .unwrap();
        println!("{name}: {count} instructions");
        assert!(count > 0);
        count
    }))
}

#[inline(never)]
fn counted(work: &mut dyn FnMut()) {
    work();
}

/// A server, and one host that plays all its clients. Client `n` has address `n` at both.
struct Rig {
    now: Instant,
    server: Host<'static, u32>,
    clients: Host<'static, u32>,
    /// Each client's id at the clients' host, and at the server.
    peers: Vec<(PeerId, PeerId)>,
    /// The header that the first client sends with.
    header: Option<Header>,
}

impl Rig {
    fn new(slots: usize, connected: usize) -> Self {
        Self::with_config(Config::new().with_peers(slots), connected)
    }

    fn with_config(config: Config, connected: usize) -> Self {
        let config = config.with_keep_alive(secs(600)).with_timeout(None);
        let [server, clients] = [1, 2].map(|seed| Host::new(config, seed).unwrap());
        let mut rig = Self {
            now: Instant::ZERO,
            server,
            clients,
            peers: Vec::new(),
            header: None,
        };
        let dialled: Vec<_> = (0..connected as u32)
            .map(|address| rig.clients.connect(rig.now, address, 0).unwrap())
            .collect();
        (0..5).for_each(|_| rig.exchange(connected));
        let mut accepted: Vec<_> = rig.server.peers().collect();
        accepted.sort_by_key(|&peer| rig.server.peer(peer).unwrap().route.remote);
        assert_eq!(accepted.len(), connected);
        rig.peers = dialled.into_iter().zip(accepted).collect();
        rig
    }

    /// One millisecond, in which only the first `reachable` clients' datagrams get through.
    fn exchange(&mut self, reachable: usize) {
        self.now += ms(1);
        let (mut inbox, mut outbox) = ([0; 128], [0; 4096]);
        for to_server in [true, false] {
            let (from, to) = if to_server {
                (&mut self.clients, &mut self.server)
            } else {
                (&mut self.server, &mut self.clients)
            };
            from.handle_timeout(self.now);
            while let Some(event) = from.poll_event(&mut inbox).unwrap() {
                assert!(!matches!(event, Event::Disconnected { .. }));
            }
            while let Some(transmit) = from.poll_transmit(self.now, &mut outbox) {
                if to_server && transmit.route.remote == 0 {
                    self.header = datagram::header(transmit.bytes);
                }
                for bytes in transmit
                    .datagrams()
                    .filter(|_| (transmit.route.remote as usize) < reachable)
                {
                    to.handle_datagram(self.now, transmit.route, bytes);
                }
            }
            std::hint::black_box(from.poll_timeout());
        }
    }

    fn count_a_game(mut self) {
        (0..3).for_each(|_| self.exchange(ACTIVE));
        let before = self.server.stats().messages_received;
        counted(&mut || {
            for _ in 0..100 {
                for &(client, server) in &self.peers[..ACTIVE] {
                    self.clients
                        .send(client, 0, Delivery::Reliable, &[0; 32])
                        .unwrap();
                    self.server
                        .send(server, 0, Delivery::Reliable, &[0; 100])
                        .unwrap();
                }
                self.exchange(ACTIVE);
            }
        });
        assert_eq!(
            self.server.stats().messages_received - before,
            100 * ACTIVE as u64
        );
    }

    fn forge(&self, commands: impl Iterator<Item = Command<'static>>) -> Vec<u8> {
        let header = Header {
            sent_time: Some(0),
            ..self.header.unwrap()
        };
        datagram::write(header, &commands.collect::<Vec<_>>())
    }

    fn count_a_datagram(mut self, bytes: &[u8]) {
        counted(&mut || {
            self.server.handle_datagram(self.now, 0, bytes);
            while self
                .server
                .poll_transmit(self.now, &mut [0; 4096])
                .is_some()
            {}
        });
    }
}

fn beside_a_backlog(count: usize, len: usize) {
    let mut rig = Rig::new(8, ACTIVE + 1);
    let payload = vec![0; len];
    for _ in 0..count {
        rig.server
            .send(rig.peers[ACTIVE].1, 0, Delivery::Reliable, &payload)
            .unwrap();
    }
    rig.count_a_game();
}

fn beside_a_paused_peer() {
    let mut rig = Rig::new(8, ACTIVE + 1);
    let (client, server) = rig.peers[ACTIVE];
    rig.server.pause(server).unwrap();
    for _ in 0..100 {
        (0..100).for_each(|_| {
            _ = rig
                .clients
                .send(client, 0, Delivery::Reliable, b"x")
                .unwrap()
        });
        rig.exchange(ACTIVE + 1);
    }
    assert!(rig.server.peer(server).unwrap().waiting_bytes > 5000);
    rig.count_a_game();
}

#[test]
fn a_tick_costs_the_same_beside_idle_peers_and_long_queues() {
    let Some([alone, others @ ..]) = instructions([
        ("alone", || Rig::new(8, ACTIVE).count_a_game()),
        ("2000 idle peers in 4095 slots", || {
            Rig::new(4095, 2000).count_a_game()
        }),
        ("32 MiB queued", || beside_a_backlog(1, 32 << 20)),
        ("20000 messages queued", || beside_a_backlog(20_000, 1)),
        ("10000 messages waiting", beside_a_paused_peer),
    ]) else {
        return;
    };
    assert!(
        others.iter().all(|&count| count < alone * 5 / 4),
        "{others:?} against {alone}"
    );
}

/// Peers that wait for `Writable`, first at their own cap and then because the pool is full.
fn beside_waiting_peers(count: usize) {
    let config = Config::new()
        .with_peers(4095)
        .with_max_message(64 << 10)
        .with_peer_memory(256 << 10)
        .with_memory(Some(32 << 20));
    let mut rig = Rig::with_config(config, ACTIVE + count);
    for &(_, peer) in &rig.peers[ACTIVE..] {
        let mut sends = (0..).map(|_| rig.server.send(peer, 0, Delivery::Reliable, &[0; 2000]));
        assert_eq!(sends.find_map(Result::err), Some(SendError::Full));
    }
    rig.count_a_game();
}

#[test]
fn a_tick_costs_the_same_however_many_peers_wait_for_room() {
    let Some([few, many]) = instructions([
        ("40 peers waiting", || beside_waiting_peers(40)),
        ("4000 peers waiting", || beside_waiting_peers(4000)),
    ]) else {
        return;
    };
    assert!(many < few * 5 / 4, "{many} against {few}");
}

fn tiny(number: u16) -> Command<'static> {
    datagram::carry(0, number, Carrier::Reliable, b"")
}

/// The longest datagram, whose commands all belong in the middle of `stored` early ones.
fn among_early_commands(stored: u16) {
    let mut rig = Rig::new(8, 1);
    let numbers: Vec<_> = (1..=stored).map(|index| 2 * index).collect();
    for batch in numbers.chunks(500) {
        let bytes = rig.forge(batch.iter().copied().map(tiny));
        rig.server.handle_datagram(rig.now, 0, &bytes);
        rig.exchange(0);
    }
    let bytes = rig.forge((0..680).map(|index| tiny((stored - 680 + 2 * (index * 37 % 680)) | 1)));
    rig.count_a_datagram(&bytes);
}

fn inflating_to_the_limit() {
    let mut rig = Rig::new(8, 1);
    rig.server.set_compressor(RangeCoder::new());
    rig.header.as_mut().unwrap().compressed = true;
    let mut bytes =
        rig.forge((0..1000).map(|number| Command::control(Sequence(2 * number), Body::Ping)));
    let mut packed = [0; 4096];
    let len = RangeCoder::new()
        .compress(&bytes.split_off(Header::MAX_LEN), &mut packed)
        .unwrap();
    bytes.extend(&packed[..len]);
    rig.count_a_datagram(&bytes);
}

#[test]
fn the_cost_of_one_datagram_is_bounded() {
    let Some([few, many, inflating]) = instructions([
        ("among 1000 early commands", || among_early_commands(1000)),
        ("among 14000 early commands", || {
            among_early_commands(14_000)
        }),
        ("inflating to the limit", inflating_to_the_limit),
    ]) else {
        return;
    };
    assert!(many < 2 * few, "{many} against {few}");
    // A few milliseconds, in a build that is hardly optimised.
    assert!(many.max(inflating) < 20_000_000);
}
