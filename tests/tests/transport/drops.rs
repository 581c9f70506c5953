//! Every drop has a counter that names its cause.

use std::net::SocketAddr;

use senet_proto::wire::{Carrier, Command, Dialect, Fragment, Header, Sequence};
use senet_proto::{Config, Congestion, ConnectOptions, Delivery, DropCause, SendOptions, Stats};
use senet_tests::datagram::{self, carry};
use senet_tests::{Cast, Close, End, Library, Message, Setup, Side, ms, secs};

use crate::{KIB, Star, chip};

fn causes(stats: Stats) -> Vec<DropCause> {
    stats.drops.iter().map(|(cause, _)| cause).collect()
}

/// The causes that a chip counts when a connected peer sends these datagrams and no event is taken.
fn causes_after(datagrams: impl FnOnce(Header) -> Vec<Vec<u8>>) -> Vec<DropCause> {
    let mut star = Star::new(chip());
    let puppet = star.join_puppet();
    star.server().reading = false;
    for bytes in datagrams(star.net[puppet].header()) {
        star.net
            .inject(puppet.address(), star.server.address(), &bytes);
    }
    star.net.run_for(ms(100));
    causes(star.server().host().stats())
}

fn causes_after_commands(commands: &[Command<'_>]) -> Vec<DropCause> {
    causes_after(|header| {
        commands
            .iter()
            .map(|&command| datagram::write(header, &[command]))
            .collect()
    })
}

#[test]
fn bad_datagrams_are_counted_by_cause() {
    let good = |header| datagram::write(header, &[carry(0, 1, Carrier::Reliable, b"hello")]);

    assert_eq!(causes_after(|header| vec![good(header)]), []);
    assert_eq!(
        causes_after(|_| vec![b"\x01\x23 something else".to_vec()]),
        [DropCause::Foreign]
    );
    assert_eq!(
        causes_after(|header| vec![good(header)[..12].to_vec()]),
        [DropCause::Malformed]
    );
    assert_eq!(
        causes_after(|header| vec![good(Header {
            session: header.session ^ 1,
            ..header
        })]),
        [DropCause::WrongSession]
    );
    assert_eq!(
        causes_after(|header| vec![good(Header {
            compressed: true,
            ..header
        })]),
        [DropCause::Compression]
    );
}

#[test]
fn unwanted_commands_are_counted_by_cause() {
    let reliable = |number| carry(0, number, Carrier::Reliable, &[0; 500]);
    let unreliable = |number| carry(0, 0, Carrier::Unreliable(Sequence(number)), b"");
    let unsequenced = carry(0, 0, Carrier::Unsequenced(Sequence(1)), b"");
    let part = |start, total| {
        let fragment = Fragment {
            start: Sequence(start),
            count: 2,
            number: 0,
            total,
            offset: 0,
        };
        carry(0, 0, Carrier::UnreliableFragment(fragment), &[0; 10])
    };
    let cases = [
        (vec![reliable(1), reliable(1)], DropCause::Duplicate),
        (vec![reliable(3), reliable(3)], DropCause::Duplicate),
        (vec![unsequenced, unsequenced], DropCause::Duplicate),
        (vec![reliable(7 * 4096 + 1)], DropCause::OutOfWindow),
        (vec![unreliable(2), unreliable(1)], DropCause::Outdated),
        (vec![reliable(1), unreliable(1)], DropCause::Outdated),
        ((1..20).map(reliable).collect(), DropCause::NoRoom),
        (vec![part(1, 1 << 20)], DropCause::TooLarge),
        (
            (1..20).map(|start| part(start, 20)).collect(),
            DropCause::Incomplete,
        ),
        (
            vec![carry(2, 1, Carrier::Reliable, b"no such channel")],
            DropCause::Malformed,
        ),
    ];
    for (commands, cause) in cases {
        assert_eq!(causes_after_commands(&commands), [cause]);
    }
}

#[test]
fn a_command_that_is_not_acked_for_lack_of_room_is_counted() {
    let mut star = Star::new(chip());
    let puppet = star.join_puppet();
    let pings: Vec<_> = (0..120)
        .map(|number| Command::control(Sequence(2 * number), senet_proto::wire::Body::Ping))
        .collect();
    for _ in 0..4 {
        star.net[puppet].say(&pings);
    }
    star.net.run_for(ms(100));

    let (acked, drops) = (
        star.net[puppet].acked(0xFF).len(),
        star.server().host().stats().drops,
    );
    assert!(
        acked + drops.get(DropCause::AckOverflow) as usize >= pings.len(),
        "{acked} acked, {drops:?}"
    );
}

#[test]
fn clients_that_are_turned_away_are_counted_by_cause() {
    let counted = |prepare: fn(&mut Star)| {
        let mut star = Star::new(chip());
        prepare(&mut star);
        star.dial(Library::Stock, Config::new(), 0);
        star.net.run_for(ms(100));
        causes(star.server().host().stats())
    };
    assert_eq!(
        counted(|star| star.server().host_mut().set_accepting(false)),
        [DropCause::Refused]
    );
    assert_eq!(
        counted(|star| _ = star.join(Library::Senet)),
        [DropCause::ServerFull]
    );
    let crowd = |star: &mut Star| {
        for port in 1..4 {
            star.net.inject(
                SocketAddr::from(([192, 0, 2, 1], port)),
                star.server.address(),
                &datagram::connect(1),
            );
        }
    };
    assert_eq!(counted(crowd), [DropCause::HandshakeEvicted]);
}

#[test]
fn messages_that_are_never_sent_are_counted_by_cause() {
    let mut pair = Setup {
        link: Setup::LINK.with_rate(1_000_000),
        ..Setup::new(Cast::SENET)
    }
    .connect();
    pair.send(Side::Ours, &Message::reliable(0, 1000 * KIB));
    let options = [
        SendOptions::new().with_lifetime(ms(1)),
        SendOptions::new().replacing(1),
        SendOptions::new().replacing(1),
    ];
    for options in options {
        pair.try_send(Side::Ours, &Message::reliable(0, 10), options)
            .unwrap();
    }
    pair.expect_messages(Side::Theirs, 2, secs(20));
    pair.run_for(secs(1));
    (0..3).for_each(|id| pair.send(Side::Ours, &Message::reliable(id, 10)));
    pair.close(Side::Ours, Close::Gracefully, 0);
    pair.run_for(secs(1));

    let drops = pair.stats().drops;
    assert_eq!(
        [DropCause::Expired, DropCause::Replaced, DropCause::Closed].map(|cause| drops.get(cause)),
        [1, 1, 3]
    );
}

#[test]
fn every_unreliable_message_on_a_lossless_link_arrives_or_is_counted() {
    for congestion in [Congestion::Paced, Congestion::Throttle] {
        let link = Setup::LINK.with_rate(400_000).with_queue(usize::MAX);
        let mut pair = Setup {
            link,
            ours: Config::new().with_congestion(congestion),
            ..Setup::new(Cast::SENET)
        }
        .connect();
        for id in 0..1000 {
            pair.send(Side::Ours, &Message::new(Delivery::Unreliable, id, 900));
            pair.send(Side::Ours, &Message::reliable(id, 8).on(1));
            pair.run_for(ms(10));
        }
        pair.run_for(secs(15));

        let drops = pair.stats().drops;
        let dropped = drops.get(DropCause::Throttled) + drops.get(DropCause::Expired);
        assert_eq!(
            pair.at(Side::Theirs).messages.len() as u64 + dropped,
            2000,
            "{congestion:?}"
        );
    }
}

#[test]
fn a_checksum_at_one_end_only_is_named_by_the_server() {
    for cast in [Cast::SENET, Cast::STOCK_CLIENT] {
        for ours in [false, true] {
            let config = |checksum| Config::new().with_checksum(checksum);
            let mut pair = Setup {
                ours: config(ours),
                theirs: config(!ours),
                ..Setup::new(cast)
            }
            .dial();
            pair.run_for(secs(3));

            assert!(pair.end(Side::Ours).connections.is_empty());
            assert_eq!(causes(pair.stats()), [DropCause::Checksum], "ours {ours}");
        }
    }
}

#[test]
fn compression_at_the_other_end_only_is_named() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            compress: [false, true],
            ..Setup::new(cast)
        }
        .dial();
        pair.run_for(ms(100));
        if pair.is_open() {
            pair.send(Side::Theirs, &Message::reliable(0, 1000));
        }
        pair.run_for(secs(3));

        assert!(
            causes(pair.stats()).contains(&DropCause::Compression),
            "{:?}",
            pair.stats()
        );
    }
}

#[test]
fn a_dialect_that_is_not_accepted_is_named() {
    let mut star = Star::new(Config::new().with_accept_csharp(false));
    let mut client = End::new(Library::Senet, Config::new(), false, 1);
    let options = ConnectOptions::new().with_dialect(Dialect::CSharp);
    client
        .host_mut()
        .connect_with(star.net.now(), star.server.address(), options)
        .unwrap();
    star.net.add(client);
    star.net.run_for(secs(3));

    assert_eq!(causes(star.server().host().stats()), [DropCause::Dialect]);
}
