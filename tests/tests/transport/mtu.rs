//! No datagram exceeds the agreed MTU, and a path that cannot carry it gets shorter ones.

use senet_proto::sim::Rng;
use senet_proto::{Config, Delivery, DisconnectReason};
use senet_tests::{Cast, Library, Message, Setup, Side, assert_same_messages, ms, secs};

use crate::{DELIVERIES, KIB};

/// A message that the range coder makes longer.
fn noise(delivery: Delivery, len: usize) -> Message {
    let mut message = Message::new(delivery, 0, len);
    Rng::new(len as u64).fill(&mut message.payload);
    message
}

#[test]
fn the_smaller_mtu_is_used_and_never_exceeded() {
    for cast in Cast::ALL {
        for (ours, theirs) in [(576, 1400), (4096, 700)] {
            for (checksum, compress) in [(false, false), (false, true), (true, false), (true, true)]
            {
                let config = Config::new().with_checksum(checksum);
                let link = Setup::LINK.with_loss(0.05);
                let (agreed, compress) = (usize::min(ours, theirs), [compress; 2]);
                let (ours, theirs) = (config.with_mtu(ours), config.with_mtu(theirs));
                let mut pair = Setup {
                    ours,
                    theirs,
                    compress,
                    link,
                    ..Setup::new(cast)
                }
                .connect();
                assert_eq!(pair.info().mtu, agreed);

                let lengths = (agreed - 40..agreed).step_by(3).chain([1, 9, 5 * KIB]);
                let messages: Vec<_> = lengths
                    .clone()
                    .map(|len| noise(Delivery::Reliable, len))
                    .collect();
                // Our datagrams then carry acks beside data.
                pair.queue(Side::Theirs, &messages);
                pair.transfer(Side::Ours, &messages, secs(20));
                pair.expect_messages(Side::Ours, messages.len(), secs(60));
                for delivery in DELIVERIES {
                    lengths
                        .clone()
                        .for_each(|len| pair.send(Side::Ours, &noise(delivery, len)));
                }
                pair.run_for(secs(1));

                for side in Side::BOTH.into_iter().filter(|&side| !cast.is_stock(side)) {
                    let longest = pair.link_from(side).stats().longest;
                    assert!(
                        (agreed - 32..=agreed).contains(&longest),
                        "{longest} B at MTU {agreed}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_default_mtu_survives_tunnels() {
    for cast in Cast::ALL {
        let theirs = Config::new().with_mtu(1400);
        let mut pair = Setup {
            theirs,
            link: Setup::LINK.with_mtu(1200),
            ..Setup::new(cast)
        }
        .connect();
        for side in Side::BOTH {
            pair.transfer(side, &Message::series(3, 20 * KIB), secs(5));
            assert_eq!(pair.link_from(side).stats().oversized, 0);
        }
    }
}

#[test]
fn a_path_that_drops_long_datagrams_gets_shorter_ones() {
    for cast in Cast::ALL {
        for (mtu, compress) in [(1000, false), (1000, true), (600, false)] {
            let mut pair = Setup {
                link: Setup::LINK.with_mtu(mtu),
                compress: [compress; 2],
                ..Setup::new(cast)
            }
            .connect();
            let messages =
                [100, 1100, 5 * KIB, 200 * KIB].map(|len| noise(Delivery::Reliable, len));
            pair.transfer(Side::Ours, &messages, secs(10));
            pair.run_for(secs(5));
            assert!(
                (mtu - 32..=mtu).contains(&pair.info().mtu),
                "{:?}",
                pair.info()
            );
        }
    }
}

#[test]
fn senet_ends_follow_a_path_that_narrows_and_widens_in_mid_message() {
    for (seed, mtu) in (0..).zip([300, 577, 900, 1150]) {
        let link = Setup::LINK.with_loss(0.02).with_rate(4_000_000);
        let mut pair = Setup {
            link,
            seed,
            ..Setup::new(Cast::SENET)
        }
        .connect();
        let messages = Message::series(6, 100 * KIB);
        pair.queue(Side::Ours, &messages);
        pair.run_for(ms(300));
        pair.link_from(Side::Ours)
            .set_conditions(link.with_mtu(mtu));
        pair.expect_messages(Side::Theirs, messages.len(), secs(20));
        assert_same_messages(&pair.at(Side::Theirs).messages, &messages);
        assert!(pair.info().mtu <= mtu);

        pair.link_from(Side::Ours).set_conditions(link);
        pair.run_for(secs(15));
        pair.transfer(Side::Ours, &messages, secs(20));
        assert_eq!(pair.info().mtu, 1200);
    }
}

#[test]
fn unreliable_messages_alone_find_a_narrow_path() {
    for cast in Cast::ALL {
        let link = Setup::LINK.with_mtu(800);
        let mut pair = Setup {
            link,
            ..Setup::new(cast)
        }
        .connect();
        for id in 0..200 {
            pair.send(Side::Ours, &Message::new(Delivery::Unreliable, id, 1000));
            pair.run_for(ms(50));
        }
        assert!(pair.at(Side::Theirs).messages.len() > 170);
    }
}

#[test]
fn a_command_that_a_stock_peer_cannot_take_in_parts_is_named_as_the_cause() {
    for cast in Cast::ALL
        .into_iter()
        .filter(|&cast| cast.theirs != Library::Senet)
    {
        let mut pair = Setup::new(cast).connect();
        pair.transfer(Side::Ours, &Message::series(1, 100 * KIB), secs(5));
        pair.link_from(Side::Ours)
            .set_conditions(Setup::LINK.with_mtu(1000));
        pair.send(Side::Ours, &Message::reliable(0, 1100));
        // Small messages that pass must not hide it.
        for id in 0..60 {
            pair.run_for(secs(1));
            pair.queue(Side::Ours, &[Message::reliable(id, 20).on(1)]);
        }
        assert_eq!(
            pair.at(Side::Ours).reason(),
            Some(DisconnectReason::MtuTooLarge)
        );
    }
}
