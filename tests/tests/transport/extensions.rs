//! What two senet ends gain, and that nobody else sees any of it.

use std::sync::mpsc;

use senet_proto::sim::Fate;
use senet_proto::sim::{Echo, Network, Recorder};
use senet_proto::wire::{Body, Dialect};
use senet_proto::{
    Config, ConnectOptions, Delivery, DisconnectReason, Host, Instant, SendError, SendOptions,
};
use senet_tests::{Cast, Close, Message, Setup, Side, datagram, ms, secs};

use crate::{DELIVERIES, KIB, chip};

#[test]
fn an_extension_is_never_sent_to_a_peer_that_did_not_agree_to_it() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::BAD_LINK,
            ..Setup::new(cast)
        }
        .dial();
        let (tap, extended) = mpsc::channel();
        pair.link_from(Side::Ours).set_script(move |_, bytes| {
            let is_offer =
                datagram::commands(bytes).any(|command| matches!(command.body, Body::Connect(..)));
            let unordered =
                datagram::data(bytes).any(|command| command.ack_wanted && command.unsequenced);
            let extension =
                datagram::commands(bytes).any(|command| matches!(command.body, Body::Extension(_)));
            tap.send(unordered || extension && !is_offer).unwrap();
            Fate::Pass
        });
        pair.run_for(secs(5));
        assert_eq!(pair.info().extended, cast == Cast::SENET);
        for side in Side::BOTH {
            pair.queue(
                side,
                &DELIVERIES.map(|delivery| Message::new(delivery, 0, 100)),
            );
        }
        pair.run_for(secs(5));
        pair.close(Side::Ours, Close::Gracefully, 0);
        pair.run_for(secs(5));

        assert_eq!(
            extended.try_iter().any(|extended| extended),
            cast == Cast::SENET
        );
    }
}

#[test]
fn a_senet_sender_learns_the_receivers_limit() {
    let mut pair = Setup {
        theirs: chip(),
        ..Setup::new(Cast::SENET)
    }
    .connect();
    let refused = pair.try_send(
        Side::Ours,
        &Message::reliable(0, KIB + 1),
        SendOptions::new(),
    );
    assert_eq!(refused, Err(SendError::TooLarge { limit: KIB }));
}

#[test]
fn both_senet_ends_learn_why_a_connection_ended() {
    let mut pair = Setup::new(Cast::SENET).connect();
    pair.link_from(Side::Ours)
        .set_conditions(Setup::LINK.with_mtu(60));
    pair.send(Side::Ours, &Message::reliable(0, 5 * KIB));
    pair.run_for(secs(60));
    assert_eq!(
        Side::BOTH.map(|side| pair.at(side).reason()),
        [Some(DisconnectReason::MtuTooLarge); 2]
    );
}

#[test]
fn credit_keeps_a_small_slow_receiver_from_being_overrun() {
    let wasted = |cast| {
        let mut pair = Setup {
            theirs: chip(),
            ..Setup::new(cast)
        }
        .connect();
        pair.queue(Side::Ours, &Message::series(200, 400));
        while pair.at(Side::Theirs).messages.len() < 200 {
            for (reading, duration) in [(false, ms(300)), (true, ms(100))] {
                pair.end_mut(Side::Theirs).reading = reading;
                pair.run_for(duration);
            }
            assert!(pair.is_open() && pair.net.now().as_millis() < 120_000);
        }
        pair.stats().resent_bytes
    };
    let (with_credit, without) = (wasted(Cast::SENET), wasted(Cast::CLASSIC));
    assert!(
        with_credit < without / 4,
        "{with_credit} B against {without} B"
    );
}

#[test]
fn ranged_acks_are_a_fraction_of_stocks() {
    let ack_bytes = |cast| {
        let mut pair = Setup::new(cast).connect();
        pair.transfer(Side::Ours, &Message::series(5000, 32), secs(5));
        pair.link_from(Side::Theirs).stats().sent_bytes
    };
    let (ranged, single) = (ack_bytes(Cast::SENET), ack_bytes(Cast::CLASSIC));
    assert!(ranged < single / 5, "{ranged} B against {single} B");
}

#[test]
fn acks_wait_for_outgoing_data_without_inflating_the_round_trip() {
    let datagrams = |cast| {
        let mut pair = Setup::new(cast).connect();
        for message in Message::series(600, 64) {
            Side::BOTH
                .into_iter()
                .for_each(|side| pair.send(side, &message));
            pair.run_for(ms(16));
        }
        assert!(
            (ms(19)..ms(22)).contains(&pair.info().round_trip),
            "{:?}",
            pair.info()
        );
        pair.stats().datagrams_sent
    };
    let (waiting, at_once) = (datagrams(Cast::SENET), datagrams(Cast::CLASSIC));
    assert!(waiting < at_once * 2 / 3, "{waiting} against {at_once}");
}

#[test]
fn an_ack_that_was_to_ride_with_data_leaves_alone_if_that_has_to_wait() {
    fn carry(now: Instant, from: &mut Host<'_, ()>, to: &mut Host<'_, ()>) {
        let mut outbox = [0; 1500];
        while let Some(transmit) = from.poll_transmit(now, &mut outbox) {
            to.handle_datagram(now, (), transmit.bytes);
        }
    }
    let [mut client, mut server] = [1, 2].map(|seed| Host::new(Config::new(), seed).unwrap());
    let to_server = client.connect(Instant::ZERO, (), 0).unwrap();
    let now = Instant::ZERO + ms(100);
    for now in [Instant::ZERO, now] {
        carry(now, &mut client, &mut server);
        carry(now, &mut server, &mut client);
    }
    let to_client = server.peers().next().unwrap();
    // These are lost, so the window stays full.
    server
        .send(to_client, 0, Delivery::Reliable, &[0; 100 * KIB])
        .unwrap();
    while server.poll_transmit(now, &mut [0; 1500]).is_some() {}

    server
        .send(to_client, 0, Delivery::Reliable, &[0; KIB])
        .unwrap();
    client
        .send(to_server, 0, Delivery::Reliable, b"input")
        .unwrap();
    for (wait, unacked) in [(0, 1), (19, 1), (20, 0)] {
        carry(now + ms(wait), &mut client, &mut server);
        server.handle_timeout(now + ms(wait));
        carry(now + ms(wait), &mut server, &mut client);
        assert_eq!(
            client.peer(to_server).unwrap().queued_messages,
            unacked,
            "after {wait} ms"
        );
    }
}

#[test]
fn an_unordered_message_overtakes_a_lost_one_only_between_senet_ends() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            ours: Config::new().with_redundancy(0),
            ..Setup::new(cast)
        }
        .connect();
        pair.run_for(ms(100));
        pair.link_from(Side::Ours).drop_next(1);
        pair.link_from(Side::Ours)
            .set_script(|_, _| Fate::Duplicate);
        let (lost, unordered) = (
            Message::reliable(0, 10),
            Message::new(Delivery::ReliableUnordered, 1, 10),
        );
        for message in [&lost, &unordered] {
            pair.send(Side::Ours, message);
            pair.run_for(ms(1));
        }
        pair.run_for(secs(2));

        let expected = if cast == Cast::SENET {
            [unordered, lost]
        } else {
            [lost, Message::reliable(1, 10)]
        };
        assert_eq!(pair.at(Side::Theirs).messages, expected);
    }
}

#[test]
fn one_server_serves_both_dialects() {
    for checksum in [false, true] {
        let (mut net, config) = (
            Network::new(Setup::BAD_LINK, 1),
            Config::new().with_checksum(checksum),
        );
        let server = net.add_host(config, Echo);
        for dialect in [Dialect::Stock, Dialect::CSharp] {
            let (client, now) = (net.add_host(config, Recorder::new()), net.now());
            let peer = net[client]
                .host
                .connect_with(
                    now,
                    server.address(),
                    ConnectOptions::new().with_dialect(dialect),
                )
                .unwrap();
            net.run_for(secs(3));
            net[client]
                .host
                .send(peer, 0, Delivery::Reliable, &[7; 5000])
                .unwrap();
            net.run_for(secs(3));

            assert_eq!(net[client].host.peer(peer).unwrap().dialect, dialect);
            assert_eq!(net[client].program.messages(0), [[7; 5000]]);
        }
    }
}
