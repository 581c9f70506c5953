//! Priorities, expiry, replacement and receipts, which need nothing from the other end.

use std::time::Duration;

use senet_proto::{Config, Delivery, SendOptions};
use senet_tests::{Cast, Library, Message, Pair, Setup, Side, ms, secs};

use crate::{KIB, MIB, Star};

/// A 1 Mbit/s link that channel 0 is going to keep busy for about three seconds.
fn congested(cast: Cast) -> Pair {
    let mut pair = Setup {
        link: Setup::LINK.with_rate(1_000_000),
        ..Setup::new(cast)
    }
    .connect();
    pair.send(Side::Ours, &Message::reliable(0, 350 * KIB));
    pair.run_for(ms(100));
    pair
}

fn send(pair: &mut Pair, message: &Message, options: SendOptions) {
    pair.try_send(Side::Ours, message, options).unwrap();
}

#[test]
fn a_download_does_not_delay_a_channel_of_higher_priority() {
    for cast in Cast::ALL {
        let mut pair = congested(cast);
        let (host, peer) = pair.host();
        host.set_priority(peer, 1, 1).unwrap();
        pair.run_for(secs(1));
        for id in 0..20 {
            pair.transfer(Side::Ours, &[Message::reliable(id, 64).on(1)], ms(100));
        }
        assert!(
            pair.info().queued_bytes > 0,
            "the download is still under way"
        );
    }
}

#[test]
fn channels_share_a_link_unless_one_has_priority() {
    for (priority, share) in [(0, 0.9..1.0), (1, 0.4..0.6)] {
        let mut pair = Setup {
            link: Setup::LINK.with_rate(4_000_000),
            ..Setup::new(Cast::STOCK_CLIENT)
        }
        .connect();
        let (host, peer) = pair.host();
        host.set_priority(peer, 1, priority).unwrap();
        for channel in [0, 1] {
            pair.send(Side::Ours, &Message::reliable(0, MIB).on(channel));
        }
        let first = pair.expect_messages(Side::Theirs, 1, secs(10));
        let second = first + pair.expect_messages(Side::Theirs, 2, secs(10));

        assert!(
            share.contains(&first.div_duration_f64(second)),
            "{first:?} and {second:?}"
        );
        assert!(priority == 0 || pair.at(Side::Theirs).messages[0].channel == 1);
    }
}

#[test]
fn peers_share_a_hosts_outgoing_bandwidth() {
    let mut star = Star::new(Config::new().with_outgoing_bandwidth(300_000));
    let clients =
        [Library::Senet, Library::Classic, Library::Stock].map(|library| star.join(library));
    for seen in &mut star.server().connections {
        seen.backlog.extend(Message::series(2000, KIB));
    }
    star.net.run_for(secs(5));

    let counts = clients.map(|client| star.net[client].connections[0].messages.len());
    assert!(
        counts.iter().all(|count| (350..600).contains(count)),
        "{counts:?}"
    );
}

#[test]
fn stale_unreliable_messages_expire_rather_than_queue() {
    for cast in Cast::ALL {
        let mut pair = congested(cast);
        let (stale, patient) = (
            Message::new(Delivery::Unreliable, 1, 100),
            Message::new(Delivery::Unreliable, 2, 100),
        );
        send(&mut pair, &stale, SendOptions::new());
        send(
            &mut pair,
            &patient,
            SendOptions::new().with_lifetime(secs(30)),
        );
        pair.run_for(secs(6));

        assert_eq!(pair.at(Side::Theirs).messages[1..], [patient]);
    }
}

#[test]
fn a_reliable_message_expires_only_if_given_a_lifetime_and_not_yet_begun() {
    for cast in Cast::ALL {
        let mut pair = congested(cast);
        let brief = SendOptions::new().with_lifetime(ms(500));
        let [expired, kept] = [1, 2].map(|id| Message::reliable(id, 100));
        let begun = Message::reliable(3, 100 * KIB).on(1);
        send(&mut pair, &expired, brief);
        send(&mut pair, &kept, SendOptions::new());
        send(&mut pair, &begun, brief);
        pair.run_for(secs(8));

        let seen = &pair.at(Side::Theirs).messages;
        assert!(
            seen.contains(&kept) && seen.contains(&begun) && seen.len() == 3,
            "{seen:?}"
        );
    }
}

#[test]
fn a_lifetime_does_not_count_the_time_that_a_host_slept_before_the_send() {
    let ours = Config::new().with_keep_alive(secs(5));
    let mut pair = Setup::new(Cast::SENET).both(ours).connect();
    pair.run_for(secs(3));
    send(
        &mut pair,
        &Message::new(Delivery::Unreliable, 0, 10),
        SendOptions::new().with_lifetime(Duration::from_millis(1)),
    );
    pair.expect_messages(Side::Theirs, 1, ms(10));
}

#[test]
fn a_newer_message_replaces_an_unsent_one_with_its_key_and_channel() {
    for cast in Cast::ALL {
        let mut pair = congested(cast);
        let [old, other_key, new] = [1, 2, 3].map(|id| Message::reliable(id, 100));
        let other_channel = Message::reliable(4, 100).on(1);
        for (message, key) in [(&old, 7), (&other_key, 8), (&other_channel, 7), (&new, 7)] {
            send(&mut pair, message, SendOptions::new().replacing(key));
        }
        pair.run_for(secs(6));

        let seen = &pair.at(Side::Theirs).messages;
        assert_eq!(
            (&seen[0], &seen[2..]),
            (&other_channel, &[other_key, new][..])
        );
    }
}

#[test]
fn a_message_already_sent_is_not_replaced() {
    let mut pair = Setup::new(Cast::STOCK_SERVER).connect();
    pair.link_from(Side::Ours).drop_next(1);
    let messages = Message::series(2, 100);
    for message in &messages {
        send(&mut pair, message, SendOptions::new().replacing(7));
        pair.run_for(ms(1));
    }
    pair.run_for(secs(1));
    assert_eq!(pair.at(Side::Theirs).messages, messages);
}

#[test]
fn a_receipt_comes_once_for_each_message_that_asked_and_never_early() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::BAD_LINK,
            ..Setup::new(cast)
        }
        .connect();
        let mut asked = Vec::new();
        for (index, message) in Message::series(60, 2500).iter().enumerate() {
            let options = if index % 3 == 0 {
                SendOptions::new().with_receipt()
            } else {
                SendOptions::new()
            };
            let id = pair
                .try_send(Side::Ours, message, options)
                .unwrap()
                .unwrap();
            asked.extend((index % 3 == 0).then_some(id));
        }
        pair.expect("all receipts come", secs(30), |pair| {
            let (receipts, arrived) = (
                pair.at(Side::Ours).receipts.len(),
                pair.at(Side::Theirs).messages.len(),
            );
            assert!(receipts <= arrived.div_ceil(3));
            receipts == asked.len()
        });
        pair.run_for(secs(2));

        assert_eq!(pair.at(Side::Ours).receipts, asked);
    }
}

#[test]
fn small_messages_keep_their_order_across_channels() {
    for (cast, side) in crate::casts_and_sides() {
        let mut pair = Setup::new(cast).connect();
        let mut rng = senet_proto::sim::Rng::new(1);
        for _ in 0..50 {
            let messages: Vec<_> = (0..1 + rng.below(12))
                .map(|id| {
                    let delivery = crate::DELIVERIES[rng.below(4) as usize];
                    let delivery = if cast.theirs == senet_tests::Library::Senet {
                        delivery
                    } else {
                        Delivery::Reliable
                    };
                    Message::new(delivery, id, rng.below(150) as usize).on(rng.below(4) as u8)
                })
                .collect();
            // Its events then wait in the pool, and not only in the datagram.
            pair.end_mut(side.other()).reading = rng.chance(0.5);
            let before = pair.at(side.other()).messages.len();
            messages.iter().for_each(|message| pair.send(side, message));
            pair.run_for(ms(100));
            pair.end_mut(side.other()).reading = true;
            pair.run_for(ms(100));
            senet_tests::assert_same_messages(&pair.at(side.other()).messages[before..], &messages);
        }
    }
}
