//! Settings that change while a host runs.

use std::time::Duration;

use senet_transport::{Config, ConnectOptions, Host, Instant, PeerId, PeerInfo, PeerState};

/// A client at address 0 and a server at address 1.
struct Pair {
    hosts: [Host<'static, u32>; 2],
    now: Instant,
    datagrams: usize,
}

impl Pair {
    fn new() -> Self {
        let config = Config::new().with_peers(2).with_max_message(1 << 16);
        Self {
            hosts: [1, 2].map(|seed| Host::new(config, seed).unwrap()),
            now: Instant::ZERO,
            datagrams: 0,
        }
    }

    fn run_for(&mut self, millis: u32) {
        for from in [0, 1].repeat(millis as usize / 10) {
            self.now += Duration::from_millis(5);
            self.hosts[from].handle_timeout(self.now);
            while let Some(transmit) = self.hosts[from].poll_transmit(self.now, &mut [0; 1200]) {
                self.hosts[1 - from].handle_datagram(self.now, from as u32, transmit.bytes);
                self.datagrams += 1;
            }
        }
    }

    fn dial(&mut self, options: ConnectOptions) -> PeerId {
        let peer = self.hosts[0].connect_with(self.now, 1, options).unwrap();
        self.run_for(200);
        peer
    }

    fn info(&self, peer: PeerId) -> PeerInfo<u32> {
        self.hosts[0].peer(peer).unwrap()
    }
}

#[test]
fn limits_apply_to_later_connections_only() {
    let mut pair = Pair::new();
    let earlier = pair.dial(ConnectOptions::new());
    pair.hosts[1].set_channel_limit(3);
    pair.hosts[1].set_mtu_limit(0);
    let later = pair.dial(ConnectOptions::new());

    let terms = [earlier, later].map(|peer| (pair.info(peer).channels, pair.info(peer).mtu));
    assert_eq!(terms, [(8, 1200), (3, 576)]);
}

#[test]
fn both_ends_see_the_chosen_connect_id() {
    let mut pair = Pair::new();
    pair.dial(ConnectOptions::new().with_connect_id(77));
    for host in &pair.hosts {
        assert_eq!(
            host.peer(host.peers().next().unwrap()).unwrap().connect_id,
            77
        );
    }
}

#[test]
fn a_checksum_function_must_be_at_both_ends() {
    let lengths =
        |[header, id, commands]: [&[u8]; 3]| [header.len() as u8, id[0], commands.len() as u8, 9];
    for (ends, state) in [(1, PeerState::Connecting), (2, PeerState::Connected)] {
        let mut pair = Pair::new();
        pair.hosts
            .iter_mut()
            .for_each(|host| host.set_checksum(true));
        pair.hosts[..ends]
            .iter_mut()
            .for_each(|host| host.set_checksum_function(lengths));
        let peer = pair.dial(ConnectOptions::new());
        assert_eq!(pair.info(peer).state, state);
    }
}

#[test]
fn a_reset_tells_nobody() {
    let mut pair = Pair::new();
    let peer = pair.dial(ConnectOptions::new());
    pair.hosts[0].reset(peer).unwrap();
    pair.run_for(1000);
    assert_eq!(
        (pair.info(peer).state, pair.hosts[1].peers().count()),
        (PeerState::Closed, 1)
    );
}

#[test]
fn a_short_timeout_does_not_count_the_wait_for_a_ping() {
    let mut pair = Pair::new();
    let peer = pair.dial(ConnectOptions::new());
    for host in &mut pair.hosts {
        let peer = host.peers().next().unwrap();
        host.set_liveness(peer, Some(Duration::from_secs(20)), Duration::from_secs(1))
            .unwrap();
    }
    pair.run_for(1000);
    for _ in 0..20 {
        let before = pair.datagrams;
        pair.run_for(500);
        if pair.datagrams == before {
            pair.hosts[0]
                .set_liveness(
                    peer,
                    Some(Duration::from_millis(100)),
                    Duration::from_secs(1),
                )
                .unwrap();
            pair.run_for(1000);
            return assert_eq!(pair.info(peer).state, PeerState::Connected);
        }
    }
    panic!("the connection was never quiet");
}
