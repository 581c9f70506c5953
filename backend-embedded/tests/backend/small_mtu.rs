//! Radios whose frames are shorter than ENet's least MTU.

use senet_embedded::{ConfigError, Delivery, DisconnectReason, Fec, Host};
use senet_proto::sim::{Echo, Network, Recorder, Rng};

use crate::simulated::{Pair, host, round_trip};
use crate::{CONFIG, SECOND, payload};

#[test]
fn any_mtu_from_100_carries_everything_with_any_layers() {
    for seed in 0..64 {
        let mut rng = Rng::new(seed);
        let mtu = [100, 222, 250, 100 + rng.below(476) as usize][seed as usize % 4];
        let [encrypted, checksum, repairs, server_is_larger] =
            [2, 3, 4, 5].map(|bit| seed >> bit & 1 == 1);
        let extensions = encrypted || repairs || rng.chance(0.5);
        let config = CONFIG.with_checksum(checksum).with_extensions(extensions);
        let mut hosts = [mtu, if server_is_larger { 1200 } else { mtu }]
            .map(|mtu| host(config.with_mtu(mtu), rng.next_u64(), encrypted));
        for host in hosts.iter_mut().filter(|_| repairs) {
            host.set_fec(Fec::fixed(4, 1)).unwrap();
        }
        let mut conditions = round_trip(60).with_loss(0.05);
        conditions.mtu = Some(mtu);
        let mut pair = Pair::connect(Network::new(conditions, seed), hosts, Echo);

        let messages: Vec<_> = (0..40)
            .map(|index| payload(index, rng.below(1 << (index % 13)) as usize))
            .collect();
        for message in &messages {
            let server = &mut pair.net[pair.server].host;
            server
                .send(pair.to_device, 0, Delivery::Reliable, message)
                .unwrap();
            server
                .send(pair.to_device, 1, Delivery::Unreliable, message)
                .unwrap();
        }
        pair.net.run_for(60 * SECOND);
        let heard = &pair.net[pair.server].program;
        assert!(
            heard.messages(0) == messages && !heard.messages(1).is_empty(),
            "seed {seed}"
        );
        assert_eq!(heard.endings(), []);
        assert_eq!(pair.net.link(pair.device, pair.server).stats().oversized, 0);
        assert_eq!(pair.net.link(pair.server, pair.device).stats().oversized, 0);
    }
}

#[test]
fn a_small_server_takes_a_client_with_a_larger_mtu_only_if_that_is_known_to_be_senet() {
    for extensions in [true, false] {
        let mut net = Network::new(round_trip(60), 0);
        let server = net.add_host(CONFIG.with_mtu(250), Echo);
        let client = net.add_host(CONFIG.with_extensions(extensions), Recorder::new());
        assert_eq!(net.connect(client, server).is_some(), extensions);
    }
}

#[test]
fn a_dial_ends_at_once_if_the_server_insists_on_enets_least_mtu() {
    /// Where the MTU lies in a datagram that starts with CONNECT.
    const FIELD: std::ops::Range<usize> = 12..16;
    let [mut client, mut server] =
        [250, 576].map(|mtu| Host::<u32>::new(CONFIG.with_mtu(mtu), 0).unwrap());
    let (now, mut buffer) = (Default::default(), [0; 576]);
    client.connect(now, 1, 0).unwrap();
    let mut connect = client
        .poll_transmit(now, &mut buffer)
        .unwrap()
        .bytes
        .to_vec();
    assert_eq!(connect[FIELD], 250_u32.to_be_bytes());
    // As stock ENet reads it.
    connect[FIELD].copy_from_slice(&576_u32.to_be_bytes());
    server.handle_datagram(now, 0, &connect);
    client.handle_datagram(
        now,
        1,
        server.poll_transmit(now, &mut buffer).unwrap().bytes,
    );
    assert!(matches!(
        client.poll_event(&mut []),
        Ok(Some(senet_embedded::Event::Disconnected {
            reason: DisconnectReason::MtuTooLarge,
            ..
        }))
    ));
}

#[test]
fn less_than_100_is_refused() {
    let error = Host::<u32>::new(CONFIG.with_mtu(99), 0).unwrap_err();
    assert!(matches!(
        error,
        ConfigError::OutOfRange {
            setting: "mtu",
            min: 100,
            ..
        }
    ));
}
