//! What arrives: once, whole and in order, or refused at `send` with the cause.

use std::collections::{HashMap, HashSet};

use senet_proto::sim::Fate;
use senet_proto::wire::{Body, Carrier, Fragment, Sequence};
use senet_proto::{Config, Delivery, DisconnectReason, SendError, SendOptions, Throttle};
use senet_tests::{
    Cast, Close, Library, Message, Pair, Setup, Side, assert_same_messages, datagram, ms, secs,
};

use crate::{DELIVERIES, KIB, MIB, Star, casts_and_sides, chip};

#[test]
fn reliable_messages_cross_a_bad_link_once_whole_and_in_order() {
    for (cast, from) in casts_and_sides() {
        for armoured in [false, true] {
            let link = Setup::BAD_LINK.with_corrupt(if armoured { 0.05 } else { 0.0 });
            let setup = Setup {
                link,
                compress: [armoured; 2],
                ..Setup::new(cast)
            };
            let mut pair = setup.both(Config::new().with_checksum(armoured)).connect();
            let messages: Vec<_> = (1..120)
                .map(|id| Message::reliable(id, (id * id % 4000) as usize))
                .collect();
            pair.transfer(from, &messages, secs(120));
            pair.run_for(secs(2));

            assert_eq!(pair.at(from.other()).messages.len(), messages.len());
            let faults = pair.link_from(from).stats();
            assert!(faults.lost > 0 && faults.duplicated > 0 && faults.reordered > 0);
            assert_eq!(faults.corrupted > 0, armoured);
        }
    }
}

#[test]
fn bursts_of_small_messages_cross_a_bad_link_whatever_the_pool() {
    for (cast, from) in casts_and_sides() {
        for ours in [Config::new(), chip()] {
            let mut pair = Setup {
                ours,
                link: Setup::BAD_LINK.with_rate(10_000_000),
                ..Setup::new(cast)
            }
            .connect();
            for count in [2, 7, 30, 100] {
                let burst: Vec<_> = (0..count)
                    .map(|id| Message::reliable(id, (id * count % 40) as usize))
                    .collect();
                pair.transfer(from, &burst, secs(60));
            }
            pair.expect("the pool is empty", secs(5), |pair| {
                pair.end(Side::Ours).host().memory().outgoing == 0
            });
        }
    }
}

#[test]
fn a_burst_arrives_in_order_whatever_its_lengths_and_whatever_is_queued_before_it() {
    let lengths: [fn(u64) -> u64; 4] = [|_| 0, |_| 32, |id| id % 70, |id| id * 37 % 300];
    for (cast, from) in casts_and_sides() {
        let mut pair = Setup::new(cast)
            .both(Config::new().with_mtu(4096))
            .connect();
        let mut sent = Vec::new();
        for length in lengths {
            // Runs of 300 are longer than a record counts, and the short ones wait behind them.
            let runs = [
                (Delivery::Unreliable, 300),
                (Delivery::Reliable, 3),
                (Delivery::Unreliable, 3),
                (Delivery::Reliable, 300),
            ];
            let burst: Vec<_> = runs
                .into_iter()
                .flat_map(|(delivery, count)| {
                    (0..count).map(move |id| Message::new(delivery, id, length(id) as usize))
                })
                .collect();
            pair.queue(from, &burst);
            pair.run_for(secs(2));
            sent.extend(burst);
        }
        assert_same_messages(&pair.at(from.other()).messages, &sent);
    }
}

#[test]
fn unreliable_messages_never_repeat_and_sequenced_ones_never_go_back() {
    for (cast, from) in casts_and_sides() {
        for (delivery, len) in [
            (Delivery::Unreliable, 20),
            (Delivery::Unreliable, 2500),
            (Delivery::Unsequenced, 20),
        ] {
            let mut pair = Setup::new(cast).connect();
            pair.link_from(from)
                .set_conditions(Setup::BAD_LINK.with_duplicate(0.3).with_reorder(0.2));
            let sent: Vec<_> = (0..200).map(|id| Message::new(delivery, id, len)).collect();
            for message in &sent {
                pair.send(from, message);
                pair.run_for(ms(5));
            }
            pair.run_for(secs(1));

            let position = |arrived| sent.iter().position(|message| message == arrived).unwrap();
            let order: Vec<_> = pair
                .at(from.other())
                .messages
                .iter()
                .map(position)
                .collect();
            assert!((40..200).contains(&order.len()), "{} arrived", order.len());
            assert_eq!(order.iter().collect::<HashSet<_>>().len(), order.len());
            assert_eq!(order.is_sorted(), delivery == Delivery::Unreliable);
        }
    }
}

#[test]
fn every_size_is_delivered_or_refused_with_the_limit() {
    const LIMIT: usize = 1200;
    for cast in Cast::ALL {
        let config = Config::new().with_mtu(576).with_max_message(LIMIT);
        let mut pair = Setup::new(cast).both(config).connect();
        for delivery in DELIVERIES {
            for len in 0..=LIMIT {
                let message = Message::new(delivery, len as u64, len);
                for from in Side::BOTH {
                    pair.send(from, &message);
                    pair.expect_messages(from.other(), 1, secs(1));
                    let arrived = pair.end_mut(from.other()).connections[0].messages.remove(0);
                    assert_eq!(arrived.payload, message.payload);
                    assert_eq!(arrived.delivery.is_reliable(), delivery.is_reliable());
                }
            }
            let refused = pair.try_send(
                Side::Ours,
                &Message::new(delivery, 0, LIMIT + 1),
                SendOptions::new(),
            );
            assert_eq!(refused, Err(SendError::TooLarge { limit: LIMIT }));
        }
    }
}

#[test]
fn senet_ends_exchange_32_mib_at_the_smallest_mtu() {
    let mut pair = Setup::new(Cast::SENET)
        .both(Config::new().with_mtu(576))
        .connect();
    pair.transfer(Side::Ours, &Message::series(1, 32 * MIB), secs(60));
}

#[test]
fn a_stock_peer_gets_the_longest_message_that_it_can_take_and_no_longer() {
    let mut pair = Setup::new(Cast::STOCK_CLIENT).connect();
    let limit = pair.info().max_message;
    assert_eq!(limit / MIB, 27);

    let refused = pair.try_send(
        Side::Ours,
        &Message::reliable(0, limit + 1),
        SendOptions::new(),
    );
    assert_eq!(refused, Err(SendError::TooLarge { limit }));
    // The worst start for stock is the last number of a window.
    pair.transfer(Side::Ours, &Message::series(4094, 1), secs(10));
    pair.transfer(Side::Ours, &Message::series(1, limit), secs(120));
}

#[test]
fn a_stock_peer_can_send_32_mib() {
    let mut pair = Setup {
        link: Setup::LINK.with_delay(ms(1)),
        ..Setup::new(Cast::STOCK_SERVER)
    }
    .connect();
    pair.transfer(Side::Theirs, &Message::series(1, 32 * MIB), secs(120));
}

#[test]
fn a_message_too_long_for_us_ends_a_stock_connection_with_that_reason() {
    for cast in Cast::STOCK {
        let mut pair = Setup {
            ours: Config::new().with_max_message(4 * KIB),
            ..Setup::new(cast)
        }
        .connect();
        pair.send(Side::Theirs, &Message::reliable(0, 4 * KIB + 1));
        pair.run_for(secs(3));

        assert_eq!(
            pair.at(Side::Ours).reason(),
            Some(DisconnectReason::MessageTooLarge)
        );
        assert!(pair.at(Side::Theirs).ending.is_some());
    }
}

#[test]
fn send_says_why_it_refuses() {
    let theirs = Config::new().with_channels(3);
    let mut pair = Setup {
        theirs,
        ..Setup::new(Cast::STOCK_SERVER)
    }
    .dial();
    let send = |pair: &mut Pair, channel| {
        pair.try_send(
            Side::Ours,
            &Message::reliable(0, 1).on(channel),
            SendOptions::new(),
        )
        .err()
    };

    assert_eq!(send(&mut pair, 0), Some(SendError::NotConnected));
    pair.run_for(secs(1));
    assert_eq!(send(&mut pair, 2), None);
    assert_eq!(
        send(&mut pair, 3),
        Some(SendError::NoSuchChannel { channels: 3 })
    );
    pair.close(Side::Ours, Close::Later, 0);
    assert_eq!(send(&mut pair, 0), Some(SendError::NotConnected));
    pair.run_for(secs(1));
    assert_eq!(send(&mut pair, 0), Some(SendError::NoSuchPeer));
}

#[test]
fn all_255_channels_carry_messages() {
    for (cast, from) in casts_and_sides() {
        let mut pair = Setup::new(cast)
            .both(Config::new().with_channels(255))
            .connect();
        let sent: Vec<_> = (0..255)
            .map(|channel| Message::reliable(channel.into(), 30).on(channel))
            .collect();
        pair.queue(from, &sent);
        pair.expect_messages(from.other(), 255, secs(2));

        let mut received = pair.at(from.other()).messages.clone();
        received.sort_by_key(|message| message.channel);
        assert_same_messages(&received, &sent);
    }
}

/// Withholds, for a while each, the datagrams that hold or ack the numbers around a window's edge.
fn withhold_at_window_edges(pair: &mut Pair, from: Side) {
    let mut held_since = HashMap::new();
    pair.link_from(from).set_script(move |now, bytes| {
        let mut numbers = datagram::commands(bytes)
            .filter(|command| command.channel == 0)
            .map(|command| command.sequence.0);
        let Some(edge) = numbers.find(|number| number % 4096 == 0) else {
            return Fate::Pass;
        };
        let since = held_since.entry(edge).or_insert(now);
        if now - *since < ms(150) {
            return Fate::Drop;
        }
        held_since.remove(&edge);
        Fate::Pass
    });
}

fn cross_the_wrap(cast: Cast, from: Side, withholder: Side) {
    let mut pair = Setup {
        link: Setup::LINK.with_delay(ms(1)),
        ..Setup::new(cast)
    }
    .connect();
    withhold_at_window_edges(&mut pair, withholder);
    let messages = Message::series(300_000, 1);
    // Stock walks all that it has queued, so after the first wrap it gets less at a time.
    let (first, rest) = messages.split_at(if cast.is_stock(Side::Theirs) {
        70_000
    } else {
        messages.len()
    });
    for batch in [first].into_iter().chain(rest.chunks(3000)) {
        pair.transfer(from, batch, secs(120));
    }
    assert!(pair.link_from(withholder).stats().scripted >= 300_000 / 4096);
}

#[test]
fn numbers_wrap_between_senet_ends_with_data_or_acks_withheld_at_each_window_edge() {
    cross_the_wrap(Cast::SENET, Side::Ours, Side::Ours);
    cross_the_wrap(Cast::CLASSIC, Side::Ours, Side::Theirs);
}

#[test]
fn numbers_wrap_toward_stock_with_data_or_acks_withheld_at_each_window_edge() {
    cross_the_wrap(Cast::STOCK_CLIENT, Side::Ours, Side::Ours);
    cross_the_wrap(Cast::STOCK_SERVER, Side::Ours, Side::Theirs);
}

#[test]
fn numbers_wrap_from_stock_with_data_or_acks_withheld_at_each_window_edge() {
    cross_the_wrap(Cast::STOCK_CLIENT, Side::Theirs, Side::Theirs);
    cross_the_wrap(Cast::STOCK_SERVER, Side::Theirs, Side::Ours);
}

#[test]
fn unreliable_numbers_and_unsequenced_groups_wrap() {
    for (cast, from) in [
        (Cast::SENET, Side::Ours),
        (Cast::STOCK_CLIENT, Side::Ours),
        (Cast::STOCK_SERVER, Side::Theirs),
    ] {
        for delivery in [Delivery::Unreliable, Delivery::Unsequenced] {
            // Stock's throttle would drop a few, unless the client turns it off.
            let ours = Config::new().with_throttle(Throttle::new(secs(5), 2, 0));
            let mut pair = Setup {
                ours,
                ..Setup::new(cast)
            }
            .connect();
            let sent: Vec<_> = (0..67_000)
                .map(|id| Message::new(delivery, id, 4))
                .collect();
            for batch in sent.chunks(100) {
                pair.queue(from, batch);
                pair.run_for(ms(10));
            }
            let payloads = |messages: &[Message]| {
                messages
                    .iter()
                    .map(|message| message.payload.clone())
                    .collect::<Vec<_>>()
            };
            let received = &pair.at(from.other()).messages;
            assert_eq!(received.len(), sent.len(), "{:?}", pair.stats());
            assert!(payloads(received) == payloads(&sent));
        }
    }
}

#[test]
fn a_stalled_channel_holds_up_no_other() {
    for (cast, from) in casts_and_sides() {
        let mut pair = Setup::new(cast).connect();
        pair.link_from(from).set_script(|_, bytes| {
            let stalled = datagram::data(bytes)
                .any(|command| command.channel == 0 && command.sequence.0 == 1);
            if stalled { Fate::Drop } else { Fate::Pass }
        });
        let stuck = Message::series(5, 900);
        pair.queue(from, &stuck);
        pair.run_for(ms(200));
        for id in 0..10 {
            pair.transfer(from, &[Message::reliable(id, 900).on(1)], ms(50));
        }

        pair.link_from(from).clear_script();
        pair.expect_messages(from.other(), 15, secs(5));
        assert_same_messages(&pair.at(from.other()).messages[10..], &stuck);
    }
}

#[test]
fn a_broadcast_reaches_every_peer_with_room_and_reports_the_others() {
    let mut star = Star::new(Config::new().with_peer_memory(64 * KIB));
    let [senet, stock, excepted, full] = [
        Library::Senet,
        Library::Stock,
        Library::Senet,
        Library::Stock,
    ]
    .map(|library| star.join(library));
    let [except, crowded] = [2, 3].map(|number| star.server().connections[number].peer());
    star.net.link(star.server, full).set_down(true);
    let host = star.server().host_mut();
    while host
        .send(crowded, 0, Delivery::Reliable, &[0; 1000])
        .is_ok()
    {}

    let (message, mut refused) = (Message::reliable(1, 10 * KIB), Vec::new());
    let before = host.memory().outgoing;
    let queued = host.broadcast_with(
        0,
        message.delivery,
        &message.payload,
        Some(except),
        |peer, error| refused.push((peer, error)),
    );
    assert_eq!((queued, refused), (2, vec![(crowded, SendError::Full)]));
    assert!(
        host.memory().outgoing - before < 15 * KIB,
        "it is stored once"
    );

    star.net.run_for(secs(1));
    for client in [senet, stock] {
        assert_same_messages(
            &star.net[client].connections[0].messages,
            std::slice::from_ref(&message),
        );
    }
    assert_eq!(star.net[excepted].connections[0].messages, []);
}

#[test]
fn fragments_that_overlap_or_leave_a_gap_end_the_connection() {
    for (second_offset, delivered) in [(9, false), (10, true), (11, false)] {
        let mut star = Star::new(Config::new());
        let puppet = star.join_puppet();
        let part = |number: u32, offset| {
            let fragment = Fragment {
                start: Sequence(1),
                count: 3,
                number,
                total: 30,
                offset,
            };
            datagram::carry(0, 1 + number as u16, Carrier::Fragment(fragment), &[7; 10])
        };
        star.net[puppet].say(&[part(2, 20), part(1, second_offset), part(0, 0)]);
        star.net.run_for(secs(3));

        let seen = &star.net[star.server].connections[0];
        assert_eq!(seen.messages.len(), usize::from(delivered));
        assert_eq!(
            seen.reason(),
            (!delivered).then_some(DisconnectReason::ProtocolViolation)
        );
        assert_eq!(
            star.net[puppet]
                .commands()
                .any(|command| matches!(command.body, Body::Disconnect(_))),
            !delivered
        );
    }
}
