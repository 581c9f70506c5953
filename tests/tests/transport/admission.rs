//! Who gets in, what the others are told, and what a stranger can make a host send.

use std::net::SocketAddr;

use senet_proto::sim::{Conditions, Fate};
use senet_proto::wire::{Body, Command, Sequence};
use senet_proto::{Config, ConnectError, DisconnectReason, Host, Instant, Received};
use senet_tests::{Cast, End, Library, Message, Pair, Puppet, Setup, datagram, ms, secs};

use crate::{Star, chip};

const CLIENTS: [Library; 3] = [Library::Senet, Library::Classic, Library::Stock];

#[test]
fn a_filter_refuses_by_connect_data_or_address_and_says_so() {
    for library in CLIENTS {
        let mut star = Star::new(Config::new());
        let [welcome, wrong_data, banned] =
            [1, 2, 1].map(|data| star.dial(library, Config::new(), data));
        star.server()
            .host_mut()
            .set_filter(move |address, data| match data {
                _ if address == banned.address() => Err(403),
                1 => Ok(()),
                _ => Err(400),
            });
        star.net.run_for(ms(100));

        assert!(star.net[welcome].connections[0].is_open());
        assert_eq!(star.server().connections.len(), 1);
        for (client, data) in [(wrong_data, 400), (banned, 403)] {
            let seen = &star.net[client].connections[0];
            assert_eq!((seen.opening, seen.ending.unwrap().data), (None, data));
            assert_eq!(
                seen.reason(),
                (library != Library::Stock).then_some(DisconnectReason::Refused)
            );
        }
    }
}

#[test]
fn a_full_server_says_so_at_once_and_admits_again_when_it_has_room() {
    for library in CLIENTS {
        let mut star = Star::new(Config::new().with_peers(1));
        star.join(library);
        let late = star.dial(library, Config::new(), 0);
        star.net.run_for(ms(100));

        let ending = star.net[late].connections[0].ending.unwrap();
        assert!(library != Library::Senet || ending.reason == Some(DisconnectReason::ServerFull));
        let now = star.net.now();
        star.server().close(now, 0, senet_tests::Close::Now, 0);
        star.join(library);
    }
}

#[test]
fn clients_that_race_for_the_last_slot_are_all_answered() {
    let mut star = Star::new(Config::new().with_peers(1));
    let clients = CLIENTS.map(|library| star.dial(library, Config::new(), library as u32));
    star.net.run_for(secs(2));

    assert_eq!(star.server().connections.len(), 1);
    assert_eq!(
        clients
            .iter()
            .filter(|&&client| star.net[client].connections[0].ending.is_none())
            .count(),
        1
    );
}

#[test]
fn connections_from_one_address_are_capped() {
    let mut config = Config::new();
    config.peers_per_address = Some(2);
    let mut star = Star::new(config);
    let clients = [1, 2, 3].map(|port| {
        let mut client = End::new(Library::Senet, Config::new(), false, port.into());
        client.dial(star.net.now(), star.server.address(), 0);
        star.net
            .add_at(SocketAddr::from(([192, 0, 2, 1], port)), client)
    });
    star.net.run_for(secs(1));

    let reasons: Vec<_> = clients
        .iter()
        .filter_map(|&client| star.net[client].connections[0].reason())
        .collect();
    assert_eq!(reasons, [DisconnectReason::Refused]);
    star.join(Library::Senet);
}

#[test]
fn one_host_both_accepts_and_dials_until_its_slots_run_out() {
    let mut star = Star::new(Config::new().with_peers(2));
    star.join(Library::Stock);
    let upstream = star
        .net
        .add(End::new(Library::Stock, Config::new(), false, 5));
    let now = star.net.now();
    star.server().dial(now, upstream.address(), 0).unwrap();
    star.net.run_for(secs(1));

    assert!(
        star.server()
            .connections
            .iter()
            .map(|seen| (seen.is_open(), seen.dialled))
            .eq([(true, false), (true, true)])
    );
    assert_eq!(
        star.server().host_mut().connect(now, upstream.address(), 0),
        Err(ConnectError::NoFreeSlot)
    );
}

#[test]
fn a_host_holds_4095_peers() {
    let mut config = Config::new().with_peers(4095).with_channels(1);
    config.peers_per_address = Some(4095);
    let mut star = Star::new(config);
    let mut crowd = End::new(Library::Stock, config, false, 1);
    for _ in 0..4095 {
        crowd.dial(Instant::ZERO, star.server.address(), 0).unwrap();
    }
    // Many connections from one port are distinct clients as long as their slots differ.
    star.net.add(crowd);
    star.net.run_for(ms(200));

    assert_eq!(star.server().host().peers().count(), 4095);
}

#[test]
fn unfinished_handshakes_do_not_lock_a_client_out_of_a_chip() {
    for library in CLIENTS {
        let mut star = Star::new(chip());
        for port in 1..=50 {
            star.net.inject(
                SocketAddr::from(([192, 0, 2, 1], port)),
                star.server.address(),
                &datagram::connect(port.into()),
            );
        }
        star.net.run_for(ms(50));
        star.dial(library, Config::new(), 0);
        star.net.run_for(ms(50));

        assert_eq!(star.server().connections.len(), 1);
    }
}

#[test]
fn an_unconfirmed_address_gets_at_most_three_bytes_for_each_of_its_own() {
    let mut star = Star::new(Config::new());
    let puppet = star.net.add(Puppet::new(star.server.address()));
    star.net[puppet].acking = false;
    let mut answers = Vec::new();
    for _ in 0..4 {
        for _ in 0..300 {
            star.net.run_for(ms(10));
            let (got, gave) = (
                star.net.link(star.server, puppet).stats(),
                star.net.link(puppet, star.server).stats(),
            );
            assert!(got.sent_bytes <= 3 * gave.arrived_bytes);
        }
        answers.push(star.net[puppet].heard.len());
        (0..2).for_each(|_| star.net[puppet].say(&[Command::control(Sequence(2), Body::Ping)]));
    }

    assert!(
        answers.is_sorted_by(|earlier, later| earlier < later),
        "any datagram prompts a repeat: {answers:?}"
    );
    assert!(star.server().connections.is_empty());
}

#[test]
fn an_ack_confirms_an_address_only_if_it_echoes_the_time() {
    let mut times = Vec::new();
    for seed in 0..4 {
        let mut star = Star::new(Config::new());
        *star.server() = End::new(Library::Senet, Config::new(), false, seed);
        let puppet = star.net.add(Puppet::new(star.server.address()));
        star.net[puppet].acking = false;
        star.net.run_for(ms(25));
        let time = datagram::header(&star.net[puppet].heard[0])
            .unwrap()
            .sent_time
            .unwrap();
        for (echo, connections) in [(time ^ 0x4000, 0), (10, 0), (time, 1)] {
            star.net[puppet].say(&[Command::ack(0xFF, Sequence(1), echo)]);
            star.net.run_for(ms(25));
            assert_eq!(star.server().connections.len(), connections);
        }
        times.push(time);
    }
    times.dedup();
    assert_eq!(times.len(), 4, "the time is random");
}

#[test]
fn handshakes_succeed_at_30_percent_loss() {
    for cast in Cast::ALL {
        for seed in 0..60 {
            let link = Conditions::new().with_delay(ms(25)).with_loss(0.3);
            let config = Config::new()
                .with_peers(1)
                .with_max_message(1024)
                .with_memory(Some(1 << 16))
                .with_handshakes(2)
                .with_timeout(Some(secs(120)));
            let mut pair = Setup {
                link,
                seed,
                ..Setup::new(cast)
            }
            .both(config)
            .dial();
            pair.expect("both connect", secs(70), Pair::is_open);
        }
    }
}

#[test]
fn data_that_overtakes_the_handshakes_ack_still_arrives() {
    for cast in Cast::ALL {
        let mut pair = Setup::new(cast).dial();
        let mut losses = 0..2;
        pair.link_from(cast.client).set_script(move |_, bytes| {
            let acks =
                datagram::commands(bytes).any(|command| matches!(command.body, Body::Ack { .. }));
            if acks && losses.next().is_some() {
                Fate::Drop
            } else {
                Fate::Pass
            }
        });
        pair.queue(cast.client, &Message::series(3, 2000));
        pair.expect("both connect", secs(5), Pair::is_open);
        pair.expect_messages(cast.client.other(), 3, secs(10));

        assert_eq!(pair.link_from(cast.client).stats().scripted, 2);
    }
}

#[test]
fn a_datagram_is_foreign_when_it_matches_no_peer_and_is_no_connect() {
    let mut host: Host<'_, u32> = Host::new(Config::new(), 0).unwrap();
    for foreign in [
        &b""[..],
        b"\xFF",
        b"\xFF\xFF\xFF\xFFgetinfo",
        b"\x00\x01\x00\x00\x21\x12\xA4\x42 a STUN request",
    ] {
        assert_eq!(
            host.handle_datagram(Instant::ZERO, 1, foreign),
            Received::Foreign
        );
    }
    assert_eq!(host.poll_timeout(), None);
    assert_eq!(
        host.handle_datagram(Instant::ZERO, 1, &datagram::connect(1)),
        Received::Enet
    );
}

#[test]
fn a_datagram_counts_only_with_the_right_address_slot_and_session() {
    let mut star = Star::new(Config::new());
    let puppet = star.join_puppet();
    let (right, address) = (star.net[puppet].header(), puppet.address());
    let (mut other_slot, mut other_session) = (right, right);
    other_slot.slot ^= 1;
    other_session.session ^= 1;
    let other_port = SocketAddr::new(address.ip(), address.port() + 1);
    for (from, header, ends) in [
        (other_port, right, false),
        (address, other_slot, false),
        (address, other_session, false),
        (address, right, true),
    ] {
        star.net.inject(
            from,
            star.server.address(),
            &datagram::write(header, &[Command::disconnect_now(0)]),
        );
        star.net.run_for(ms(50));
        assert_eq!(star.server().connections[0].ending.is_some(), ends);
    }
}
