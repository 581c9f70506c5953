//! No datagram exceeds the agreed MTU, and a path that cannot carry it is named as the cause.

use senet_proto::sim::Rng;
use senet_proto::{Config, Delivery, DisconnectReason};
use senet_tests::{Cast, Message, Setup, Side, secs};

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
fn a_path_that_drops_long_datagrams_is_named_as_the_cause() {
    for cast in Cast::ALL {
        for compress in [false, true] {
            let link = Setup::LINK.with_mtu(1000);
            let mut pair = Setup {
                link,
                compress: [compress; 2],
                ..Setup::new(cast)
            }
            .connect();
            pair.transfer(Side::Ours, &Message::series(1, 100), secs(1));
            pair.send(Side::Ours, &noise(Delivery::Reliable, 5 * KIB));

            pair.expect("we give up", secs(45), |pair| {
                pair.at(Side::Ours).ending.is_some()
            });
            assert_eq!(
                pair.at(Side::Ours).reason(),
                Some(DisconnectReason::MtuTooLarge)
            );
        }
    }
}

#[test]
fn small_messages_that_pass_do_not_hide_a_path_that_drops_long_ones() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::LINK.with_mtu(1000),
            ..Setup::new(cast)
        }
        .connect();
        pair.send(Side::Ours, &Message::reliable(0, 1100));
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
