//! The pool is charged for what arrives, never deadlocks, and gets everything back.

use senet_proto::sim::{Echo, Network};
use senet_proto::wire::{Carrier, Fragment, Sequence};
use senet_proto::{Config, Delivery, DisconnectReason};
use senet_tests::{Close, End, Library, Message, Setup, assert_same_messages, datagram, ms, secs};

use crate::{DELIVERIES, KIB, MIB, Star, chip};

/// The smallest pool that takes messages of `max_message` from `peers` peers.
fn tight(peers: usize, max_message: usize) -> Config {
    let mut config = Config::new()
        .with_peers(peers)
        .with_channels(4)
        .with_max_message(max_message);
    config.memory = Some(config.min_memory());
    config
}

#[test]
fn no_mix_of_traffic_deadlocks_an_echo_servers_smallest_pool() {
    const LARGEST: usize = 20 * KIB;
    for seed in 0..6 {
        let mut net = Network::new(Setup::BAD_LINK, seed);
        let server = net.add_host(tight(4, LARGEST), Echo);
        let clients = [
            Library::Senet,
            Library::Senet,
            Library::Classic,
            Library::Senet,
        ]
        .map(|library| {
            let mut client = End::new(library, tight(1, LARGEST), false, seed);
            client.dial(net.now(), server.address(), 0);
            net.add(client)
        });
        let lengths = [LARGEST, 0, 1, LARGEST, 700, 5 * KIB, LARGEST - 1];
        let message =
            |id: u64| Message::reliable(id, lengths[((id + seed) % 7) as usize]).on((id % 4) as u8);
        let mut sent: Vec<_> = (0..28).map(message).collect();
        for client in clients {
            net[client].connections[0]
                .backlog
                .extend(sent.iter().cloned());
        }
        net.run_until(secs(600), |net| {
            clients
                .iter()
                .all(|&client| net[client].connections[0].messages.len() == sent.len())
        });

        sent.sort_by_key(|message| message.channel);
        for client in clients {
            let seen = &mut net[client].connections[0];
            assert_eq!(seen.ending, None, "seed {seed}");
            seen.messages.sort_by_key(|message| message.channel);
            assert_same_messages(&seen.messages, &sent);
        }
    }
}

#[test]
fn messages_larger_than_a_peers_cap_take_turns() {
    let mut star = Star::new(tight(3, 256 * KIB).with_peer_memory(16 * KIB));
    let clients = [Library::Senet; 3].map(|library| star.join(library));
    let messages = Message::series(2, 256 * KIB);
    for (number, client) in clients.into_iter().enumerate() {
        star.net[client].connections[0]
            .backlog
            .extend(messages.iter().cloned());
        star.server().connections[number]
            .backlog
            .extend(messages.iter().cloned());
    }
    star.net.run_for(secs(120));

    for (number, client) in clients.into_iter().enumerate() {
        assert_same_messages(&star.net[client].connections[0].messages, &messages);
        assert_same_messages(&star.server().connections[number].messages, &messages);
    }
}

#[test]
fn every_peer_has_a_share_that_others_cannot_take() {
    let config = tight(4, 8 * KIB);
    let mut star = Star::new(config.with_memory(Some(config.min_memory() + 64 * KIB)));
    let hogs = [Library::Senet, Library::Classic, Library::Senet].map(|library| star.join(library));
    let modest = star.join(Library::Senet);
    for (number, hog) in hogs.into_iter().enumerate() {
        let server = star.server();
        let peer = server.connections[number].peer();
        server.host_mut().pause(peer).unwrap();
        server.connections[number]
            .backlog
            .extend(Message::series(500, 300));
        star.net[hog].connections[0]
            .backlog
            .extend(Message::series(500, 300));
        star.net
            .link(star.server, hog)
            .set_conditions(Setup::LINK.with_rate(20_000));
    }
    star.net.run_for(secs(3));

    let messages = Message::series(10, KIB);
    star.net[modest].connections[0]
        .backlog
        .extend(messages.iter().cloned());
    star.server().connections[3]
        .backlog
        .extend(messages.iter().cloned());
    star.net.run_for(secs(1));
    assert_same_messages(&star.net[modest].connections[0].messages, &messages);
    assert_same_messages(&star.server().connections[3].messages, &messages);
}

fn first_of(total: usize, start: u16) -> Fragment {
    Fragment {
        start: Sequence(start),
        count: total.div_ceil(1000) as u32,
        number: 0,
        total: total as u32,
        offset: 0,
    }
}

#[test]
fn announcing_a_huge_message_costs_the_receiver_nothing() {
    let mut star = Star::new(Config::new());
    let puppet = star.join_puppet();
    for channel in 0..8 {
        star.net[puppet].say(&[datagram::carry(
            channel,
            1,
            Carrier::Fragment(first_of(32 * MIB, 1)),
            &[0; 1000],
        )]);
    }
    star.net.run_for(ms(100));

    assert_eq!(star.net[puppet].acked(0), [1]);
    assert!((1000..16 * KIB).contains(&star.server().host().memory().incoming));
}

#[test]
fn partial_unreliable_messages_are_bounded_and_give_way_to_newer_ones() {
    let mut star = Star::new(Config::new());
    let puppet = star.join_puppet();
    for start in 1..=2000 {
        star.net[puppet].say(&[datagram::carry(
            0,
            0,
            Carrier::UnreliableFragment(first_of(2000, start)),
            &[1; 1000],
        )]);
    }
    star.net.run_for(ms(100));
    assert!(star.server().host().memory().incoming < 64 * KIB);

    let second = Fragment {
        number: 1,
        offset: 1000,
        ..first_of(2000, 2000)
    };
    star.net[puppet].say(&[datagram::carry(
        0,
        0,
        Carrier::UnreliableFragment(second),
        &[1; 1000],
    )]);
    star.net.run_for(ms(100));
    let whole = Message {
        channel: 0,
        delivery: Delivery::Unreliable,
        payload: vec![1; 2000],
    };
    assert_eq!(star.server().connections[0].messages, [whole]);
    assert_eq!(star.server().host().memory().incoming, 0);
}

#[test]
fn early_data_is_acked_only_if_kept_and_leaves_room_for_what_is_due() {
    let mut star = Star::new(chip());
    let puppet = star.join_puppet();
    let messages = Message::series(60, 500);
    let command = |number: u16| {
        datagram::carry(
            0,
            number,
            Carrier::Reliable,
            &messages[usize::from(number) - 1].payload,
        )
    };
    for number in 2..=60 {
        star.net[puppet].say(&[command(number)]);
    }
    star.net.run_for(ms(100));
    star.net[puppet].say(&[command(1)]);
    star.net.run_for(ms(100));
    assert!(!star.server().connections[0].messages.is_empty());
    assert!(
        star.net[puppet].acked(0).len() < 20,
        "more is acked than the pool holds"
    );

    // What was acked is never sent again, so all arrive only if it was kept.
    for number in 1..=60 {
        if !star.net[puppet].acked(0).contains(&number) {
            star.net[puppet].say(&[command(number)]);
            star.net.run_for(ms(25));
        }
    }
    assert_same_messages(&star.server().connections[0].messages, &messages);
}

#[test]
fn early_commands_borrow_from_the_reserve_and_leave_room_for_what_is_missing() {
    let mut star = Star::new(tight(2, 64 * KIB));
    star.server().auditing = true;
    let puppet = star.join_puppet();
    let fresh = star.server().host().memory();
    let messages = Message::series(80, 1000);
    let say = |star: &mut Star, number: u16| {
        let payload = &messages[usize::from(number) - 1].payload;
        star.net[puppet].say(&[datagram::carry(0, number, Carrier::Reliable, payload)]);
        star.net.run_for(ms(50));
    };
    (2..=80).for_each(|number| say(&mut star, number));
    // The peer's own room is one block.
    let acked = star.net[puppet].acked(0);
    assert!(acked.contains(&40) && !acked.contains(&80), "{acked:?}");

    for number in (1..=80).filter(|number| !acked.contains(number)) {
        say(&mut star, number);
    }
    assert_same_messages(&star.server().connections[0].messages, &messages);
    assert_eq!(star.server().host().memory(), fresh);
}

#[test]
fn a_holder_of_the_reserve_that_stops_advancing_is_dropped() {
    let mut star = Star::new(tight(2, 256 * KIB));
    let puppet = star.join_puppet();
    let honest = star.join(Library::Senet);
    for number in 0..200 {
        let fragment = Fragment {
            number,
            offset: number * 1000,
            ..first_of(256 * KIB, 1)
        };
        star.net[puppet].say(&[datagram::carry(
            0,
            1 + number as u16,
            Carrier::Fragment(fragment),
            &[0; 1000],
        )]);
    }
    star.net.run_for(ms(100));
    assert!(star.server().host().memory().incoming >= 200_000);

    let message = Message::reliable(1, 256 * KIB);
    star.net[honest].connections[0]
        .backlog
        .push_back(message.clone());
    star.net.run_for(secs(60));
    assert_eq!(
        star.server().connections[0].reason(),
        Some(DisconnectReason::Stalled)
    );
    assert_eq!(star.server().connections[1].messages, [message]);
}

#[test]
fn reservations_leave_a_default_host_room_for_messages_that_need_none() {
    let [alone, beside] = [0, 32].map(|holders| {
        let mut star = Star::new(Config::new());
        let honest = star.join(Library::Senet);
        let puppets: Vec<_> = (0..holders).map(|_| star.join_puppet()).collect();
        for puppet in puppets {
            for number in 0..400 {
                let fragment = Fragment {
                    number,
                    offset: number * 1000,
                    // Together they announce all that is not in shares.
                    ..first_of(19 * MIB - 128 * KIB, 1)
                };
                let carrier = Carrier::Fragment(fragment);
                star.net[puppet].say(&[datagram::carry(0, 1 + number as u16, carrier, &[0; 1000])]);
            }
            star.net.run_for(ms(10));
        }
        star.net.run_for(ms(100));
        let (start, server) = (star.net.now(), star.server);
        let message = Message::reliable(1, 6 * MIB);
        star.net[honest].connections[0].backlog.push_back(message);
        let has_come = |net: &Network| !net[server].connections[0].messages.is_empty();
        assert!(star.net.run_until(secs(60), has_come));
        star.net.now() - start
    });
    assert!(beside <= alone * 3 / 2, "{beside:?} against {alone:?}");
}

#[test]
fn after_a_lossy_run_everything_is_back_where_it_began() {
    let mut star = Star::new(Config::new().with_peers(9));
    let fresh = star.server().host().memory();
    for round in 0..2 {
        star.net.set_conditions(Setup::LINK);
        let clients = [[Library::Senet, Library::Classic, Library::Stock]; 3].concat();
        let clients: Vec<_> = clients
            .into_iter()
            .map(|library| star.join(library))
            .collect();
        star.net.set_conditions(Setup::BAD_LINK.with_loss(0.25));
        let traffic = (0..60)
            .map(|id| Message::new(DELIVERIES[id % 4], id as u64, id * 150).on(id as u8 % 3));
        for (index, &client) in clients.iter().enumerate() {
            star.net[client].connections[0]
                .backlog
                .extend(traffic.clone());
            star.server().connections[9 * round + index]
                .backlog
                .extend(traffic.clone());
        }
        star.net.run_for(ms(300));
        let busy = star.server().host().memory();
        assert!(busy.incoming > 0 && busy.outgoing > 0);

        let now = star.net.now();
        for (index, &client) in clients.iter().enumerate() {
            match index / 3 {
                0 => star.net[client].close(now, 0, Close::ALL[index % 3], 0),
                1 => star
                    .server()
                    .close(now, 9 * round + index, Close::ALL[index % 3], 0),
                _ => drop(star.net.remove(client)),
            }
        }
        star.net.run_for(secs(90));

        let host = star.server().host();
        assert_eq!(
            (host.memory(), host.peers().count(), host.poll_timeout()),
            (fresh, 0, None)
        );
        host.check_invariants().unwrap();
    }
}
