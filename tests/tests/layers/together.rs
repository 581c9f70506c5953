//! Each layer and both, with the other options.

use senet_proto::wire::RangeCoder;
use senet_proto::{
    Config, ConnectOptions, Delivery, EncryptionMemory, Event, Fec, FecMemory, Host, Instant,
    Memory,
};
use senet_tests::{Setup, secs};

use crate::fixture::*;

/// Whether each case encrypts, and whether it corrects errors.
const LAYERS: [(bool, bool); 3] = [(true, false), (false, true), (true, true)];

fn hosts((encrypts, repairs): (bool, bool), configs: [Config; 2]) -> [Host<'static>; 2] {
    [CLIENT, SERVER].map(|side| {
        let host = if encrypts {
            encrypting(configs[side], sharing(5, side as u8))
        } else {
            plain(configs[side])
        };
        if repairs {
            repairing(host, Fec::fixed(5, 2))
        } else {
            host
        }
    })
}

#[test]
fn messages_cross_a_bad_link_within_the_mtu_under_every_option() {
    let cases = LAYERS
        .into_iter()
        .flat_map(|layers| (0..4).map(move |options| (layers, options)));
    for ((layers, options), seed) in cases.zip(0..) {
        let (checksum, compress) = (options & 1 == 1, options & 2 == 2);
        let config = Config::new().with_checksum(checksum);
        let mut hosts = hosts(layers, [config.with_mtu(700), config]);
        hosts
            .iter_mut()
            .filter(|_| compress)
            .for_each(|host| host.set_compressor(RangeCoder::new()));
        let mut duo = Duo::on(Setup::BAD_LINK, seed, hosts);
        duo.connect(ConnectOptions::new());
        if checksum || layers.0 {
            duo.net.set_conditions(Setup::BAD_LINK.with_corrupt(0.05));
        }

        duo.exchange(&(640..700).chain([0, 1, 30_000]).collect::<Vec<_>>());

        for side in [CLIENT, SERVER] {
            let longest = duo.link_from(side).stats().longest;
            assert!(
                longest == 700 || longest < 700 && compress,
                "{longest} in case {seed}"
            );
            assert_eq!(duo.stats(side).datagrams_rebuilt > 0, layers.1);
        }
    }
}

#[test]
fn every_byte_on_the_wire_is_counted() {
    for layers in LAYERS {
        let mut duo = Duo::new(hosts(layers, [Config::new(); 2]));
        duo.connect(ConnectOptions::new());
        duo.exchange(&[10, 100_000]);
        assert_eq!(
            duo.stats(CLIENT).bytes_sent,
            duo.link_from(CLIENT).stats().sent_bytes
        );
        assert_eq!(
            duo.stats(SERVER).bytes_received,
            duo.link_from(CLIENT).stats().arrived_bytes
        );
    }
}

#[test]
fn a_path_that_drops_long_envelopes_gets_shorter_ones() {
    for layers in LAYERS {
        let mut duo = Duo::on(
            Setup::LINK.with_mtu(1000),
            1,
            hosts(layers, [Config::new(); 2]),
        );
        duo.connect(ConnectOptions::new());
        duo.exchange(&[5000, 100_000]);
        duo.net.run_for(secs(40));
        assert_eq!(duo.heard(CLIENT).endings(), []);
    }
}

#[test]
fn hosts_in_lent_memory_connect_and_repair() {
    let mut memories = [(); 2].map(|()| {
        (
            Memory::<1, 1, 32_768>::new(),
            EncryptionMemory::<1>::new(),
            FecMemory::<1, 1>::new(),
        )
    });
    let mut received = 0;
    let mut random = 0;
    let mut hosts = memories.each_mut().map(|(memory, keys, sums)| {
        random += 1;
        let mut host: Host<'_, u32> =
            Host::with_memory(memory, Config::new().with_max_message(2048), 1).unwrap();
        host.lend_encryption(sharing(5, random), keys).unwrap();
        host.lend_fec(Fec::fixed(1, 1), sums).unwrap();
        host
    });
    hosts[0].connect(Instant::ZERO, 1, 0).unwrap();
    for turn in [0, 1, 0, 1, 0, 1, 0, 1] {
        while let Some(event) = hosts[turn].poll_event(&mut [0; 2048]).unwrap() {
            received += event.payload().len();
            if let Event::Connected {
                peer,
                dialled: true,
                ..
            } = event
            {
                hosts[turn]
                    .send(peer, 0, Delivery::Unsequenced, &[7; 500])
                    .unwrap();
            }
        }
        let mut lose_one = true;
        while let Some(transmit) = hosts[turn].poll_transmit(Instant::ZERO, &mut [0; 1200]) {
            if !(transmit.bytes.len() > 500 && std::mem::take(&mut lose_one)) {
                hosts[1 - turn].handle_datagram(Instant::ZERO, turn as u32, transmit.bytes);
            }
        }
    }
    assert_eq!(hosts[1].stats().datagrams_rebuilt, 1);
    assert_eq!(received, 500);
}
