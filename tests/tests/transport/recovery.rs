//! Losses are found and mended soon, and limits on the rate are kept.

use std::sync::mpsc;
use std::time::Duration;

use senet_proto::sim::Fate;
use senet_proto::wire::{Body, Carrier};
use senet_proto::{Config, Congestion, Delivery, Throttle};
use senet_tests::{Cast, Message, Pair, Setup, Side, assert_same_messages, datagram, ms, secs};

use crate::{KIB, MIB, Star, casts_and_sides};

#[test]
fn the_last_message_to_a_silent_peer_may_be_lost_twice() {
    for (cast, from) in casts_and_sides() {
        let mut pair = Setup::new(cast).connect();
        pair.transfer(from, &Message::series(9, 100), secs(1));
        let mut losses = 0..2;
        pair.link_from(from).set_script(move |_, bytes| {
            let is_last = datagram::data(bytes).any(|command| command.sequence.0 == 10);
            if is_last && losses.next().is_some() {
                Fate::Drop
            } else {
                Fate::Pass
            }
        });
        pair.transfer(
            from,
            &[Message::reliable(9, 100)],
            if from == Side::Ours { ms(500) } else { secs(3) },
        );

        assert_eq!(pair.link_from(from).stats().scripted, 2);
        pair.expect("the queue empties", ms(100), |pair| {
            pair.end(Side::Ours).host().memory().outgoing == 0
        });
        assert_eq!(
            (pair.info().queued_bytes, pair.info().queued_messages),
            (0, 0)
        );
    }
}

#[test]
fn a_lost_ack_causes_a_resend_but_no_second_delivery() {
    for cast in Cast::ALL {
        let mut pair = Setup::new(cast).connect();
        pair.run_for(ms(100));
        pair.link_from(Side::Theirs).drop_next(1);
        pair.send(Side::Ours, &Message::reliable(0, 2));
        pair.run_for(secs(2));

        assert_eq!(pair.stats().resends, 1);
        assert_eq!(pair.at(Side::Theirs).messages, [Message::reliable(0, 2)]);
    }
}

#[test]
fn later_acks_expose_a_loss_within_about_a_round_trip() {
    for cast in Cast::ALL {
        let link = Setup::LINK.with_delay(ms(50));
        let mut pair = Setup {
            link,
            ours: Config::new().with_redundancy(0),
            ..Setup::new(cast)
        }
        .connect();
        pair.run_for(ms(1250));
        let start = pair.net.now();
        pair.link_from(Side::Ours).drop_next(1);
        for message in Message::series(40, 64) {
            pair.send(Side::Ours, &message);
            pair.run_for(ms(5));
        }
        pair.expect_messages(Side::Theirs, 1, secs(1));

        let took = pair.at(Side::Theirs).arrivals[0] - start;
        assert!((ms(150)..ms(200)).contains(&took), "{took:?}");
        assert_eq!(pair.stats().resends, 1);
    }
}

#[test]
fn of_fragments_that_left_together_only_the_lost_are_sent_again() {
    let losses: [&[u32]; 5] = [&[0], &[1], &[2, 3], &[5, 9, 10, 20], &[37]];
    for (cast, lost) in Cast::ALL
        .into_iter()
        .flat_map(|cast| losses.map(|lost| (cast, lost)))
    {
        let ours = Config::new().with_redundancy(0);
        let mut pair = Setup {
            ours,
            ..Setup::new(cast)
        }
        .connect();
        // This confirms the MTU, and opens the window.
        pair.transfer(Side::Ours, &[Message::reliable(0, 300 * KIB)], secs(10));
        pair.run_for(secs(1));
        let (before, mut pending) = (pair.stats().resends, lost.to_vec());
        pair.link_from(Side::Ours).set_script(move |_, bytes| {
            let is_lost = |number: &mut u32| {
                datagram::data(bytes).any(|command| {
                    matches!(command.body, Body::Data(Carrier::Fragment(fragment), _) if fragment.number == *number)
                })
            };
            match pending.extract_if(.., is_lost).count() {
                0 => Fate::Pass,
                _ => Fate::Drop,
            }
        });
        pair.transfer(Side::Ours, &[Message::reliable(1, 60 * KIB)], secs(5));
        pair.run_for(secs(1));

        assert_eq!(
            pair.link_from(Side::Ours).stats().scripted,
            lost.len() as u64
        );
        assert_eq!(
            pair.stats().resends - before,
            lost.len() as u64,
            "{cast:?} {lost:?}"
        );
        assert_eq!(pair.end(Side::Ours).host().memory().outgoing, 0);
    }
}

#[test]
fn a_link_that_returns_is_used_at_once() {
    for cast in Cast::ALL {
        for outage in [ms(1300), ms(7700), ms(15_100)] {
            let mut pair = Setup::new(cast).connect();
            pair.set_down(true);
            pair.queue(Side::Ours, &Message::series(20, KIB));
            pair.run_for(outage);
            pair.set_down(false);

            pair.expect_messages(Side::Theirs, 1, ms(650));
            pair.expect_messages(Side::Theirs, 20, ms(500));
        }
    }
}

/// Sends 60 small messages a second for half a minute, and returns the 99th percentile of their delay.
fn tail_delay(pair: &mut Pair) -> Duration {
    let (messages, start, gap) = (Message::series(1800, 64), pair.net.now(), ms(17));
    for message in &messages {
        pair.send(Side::Ours, message);
        pair.run_for(gap);
    }
    pair.run_for(secs(2));
    let seen = pair.at(Side::Theirs);
    assert_same_messages(&seen.messages, &messages);
    let mut delays: Vec<_> = seen
        .arrivals
        .iter()
        .zip(0..)
        .map(|(&at, index)| at - (start + gap * index))
        .collect();
    delays.sort();
    delays[delays.len() * 99 / 100]
}

#[test]
fn redundancy_shortens_the_tail_under_loss_even_toward_stock() {
    for cast in Cast::ALL {
        let setup = Setup {
            link: Setup::LINK.with_delay(ms(50)).with_loss(0.1),
            ..Setup::new(cast)
        };
        let mut with = setup.connect();
        let mut without = Setup {
            ours: Config::new().with_redundancy(0),
            ..setup
        }
        .connect();
        let (short, long) = (tail_delay(&mut with), tail_delay(&mut without));

        assert!(short < long * 2 / 3, "{short:?} against {long:?}");
        assert!(with.stats().repeated_bytes > 0);
        assert_eq!(without.stats().repeated_bytes, 0);
    }
}

#[test]
fn redundancy_stays_off_without_loss_and_within_its_budget_with_it() {
    const BUDGET: u32 = 1000;
    for (loss, allowed) in [(0.0, 0..=0), (0.2, 1..=35 * u64::from(BUDGET))] {
        let link = Setup::LINK
            .with_delay(ms(50))
            .with_jitter(ms(5))
            .with_loss(loss);
        let mut pair = Setup {
            link,
            ours: Config::new().with_redundancy(BUDGET),
            ..Setup::new(Cast::STOCK_CLIENT)
        }
        .connect();
        tail_delay(&mut pair);
        assert!(
            allowed.contains(&pair.stats().repeated_bytes),
            "{:?}",
            pair.stats()
        );
    }
}

#[test]
fn more_than_64_kib_are_in_flight_on_a_long_link() {
    for cast in Cast::ALL {
        let link = Setup::LINK
            .with_delay(ms(50))
            .with_rate(50_000_000)
            .with_queue(625_000);
        let mut pair = Setup {
            link,
            ..Setup::new(cast)
        }
        .connect();
        // 64 KiB a round trip would need 6.4 s.
        pair.transfer(Side::Ours, &Message::series(64, 64 * KIB), secs(2));
    }
}

#[test]
fn a_peer_that_advertises_a_few_bytes_a_second_still_gets_traffic() {
    for cast in Cast::ALL {
        for congestion in [Congestion::Paced, Congestion::Throttle] {
            let ours = Config::new().with_congestion(congestion);
            let mut pair = Setup {
                ours,
                theirs: Config::new().with_incoming_bandwidth(5),
                ..Setup::new(cast)
            }
            .dial();
            pair.expect("we connect", secs(1), |pair| {
                !pair.end(Side::Ours).connections.is_empty() && pair.at(Side::Ours).is_open()
            });
            assert_eq!(pair.info().remote_incoming_bandwidth, 5);

            pair.expect("they connect", secs(1), Pair::is_open);
            // A window of 4 KiB, as ENet derives from such a limit, would need 25 round trips.
            pair.transfer(Side::Ours, &Message::series(100, KIB), 10 * ms(20));

            for id in 0..300 {
                pair.send(Side::Ours, &Message::new(Delivery::Unsequenced, id, 300));
                pair.run_for(ms(1));
            }
            pair.run_for(ms(20));
            assert_eq!(pair.at(Side::Theirs).messages.len(), 100 + 300);
        }
    }
}

#[test]
fn bandwidth_limits_are_obeyed() {
    const LIMIT: u32 = 200_000;
    for congestion in [Congestion::Paced, Congestion::Throttle] {
        let open = Config::new().with_congestion(congestion);
        // Stock announces its incoming limit only to a peer that has declared an outgoing one.
        let receiver_limited = (
            open.with_outgoing_bandwidth(100 * LIMIT),
            open.with_incoming_bandwidth(LIMIT),
        );
        for (ours, theirs) in [
            (open.with_outgoing_bandwidth(LIMIT), open),
            receiver_limited,
        ] {
            for cast in Cast::ALL {
                let mut pair = Setup {
                    ours,
                    theirs,
                    ..Setup::new(cast)
                }
                .connect();
                let took = pair.transfer(Side::Ours, &Message::series(64, MIB / 64), secs(12));
                assert!(took > ms(4500), "{took:?} with {congestion:?}");
            }
        }
    }
}

#[test]
fn new_bandwidths_and_throttle_settings_are_sent_and_heard() {
    let mut pair = Setup::new(Cast::STOCK_CLIENT).connect();
    let (tap, throttles) = mpsc::channel();
    pair.link_from(Side::Ours).set_script(move |_, bytes| {
        for command in datagram::commands(bytes) {
            if let Body::ThrottleConfigure(throttle) = command.body {
                tap.send(throttle).unwrap();
            }
        }
        Fate::Pass
    });
    let throttle = Throttle::new(secs(3), 4, 1);
    let (host, peer) = pair.host();
    host.set_bandwidth(300_000, 400_000);
    host.set_throttle(peer, throttle).unwrap();
    pair.end_mut(Side::Theirs)
        .stock_mut()
        .set_bandwidth_limit(Some(500_000), Some(600_000))
        .unwrap();
    pair.run_for(secs(3));

    assert_eq!(throttles.try_iter().collect::<Vec<_>>(), [throttle]);
    let seen = pair
        .end_mut(Side::Theirs)
        .stock_mut()
        .connected_peers()
        .next()
        .unwrap();
    assert_eq!(
        (seen.incoming_bandwidth(), seen.outgoing_bandwidth()),
        (300_000, 400_000)
    );
    assert_eq!(pair.info().remote_outgoing_bandwidth, 600_000);
    assert_ne!(pair.info().remote_incoming_bandwidth, 0);
}

#[test]
fn the_throttle_sheds_unreliable_messages_when_a_queue_builds() {
    let ours = Config::new().with_congestion(Congestion::Throttle);
    let link = Setup::LINK.with_rate(400_000).with_queue(MIB);
    let mut pair = Setup {
        ours,
        link,
        ..Setup::new(Cast::STOCK_CLIENT)
    }
    .connect();
    let mut lowest = Throttle::OPEN;
    for id in 0..1500 {
        pair.send(Side::Ours, &Message::new(Delivery::Unreliable, id, 900));
        pair.send(Side::Ours, &Message::reliable(id, 8).on(1));
        pair.run_for(ms(10));
        lowest = lowest.min(pair.info().throttle);
    }
    assert!(lowest < Throttle::OPEN * 2 / 3, "{lowest}");
    pair.expect("the throttle opens again", secs(60), |pair| {
        pair.info().throttle == Throttle::OPEN
    });
}

#[test]
fn statistics_match_what_the_link_saw() {
    let link = Setup::LINK.with_delay(ms(40)).with_jitter(ms(10));
    let mut pair = Setup {
        link,
        ours: Config::new().with_redundancy(0),
        ..Setup::new(Cast::STOCK_CLIENT)
    }
    .connect();
    pair.link_from(Side::Ours)
        .set_conditions(link.with_loss(0.2));
    tail_delay(&mut pair);

    let (stats, info) = (pair.stats(), pair.info());
    let [out, back] = Side::BOTH.map(|side| pair.link_from(side).stats());
    assert_eq!(
        (stats.datagrams_sent, stats.bytes_sent),
        (out.sent, out.sent_bytes)
    );
    assert_eq!(
        (stats.datagrams_received, stats.bytes_received),
        (back.arrived, back.arrived_bytes)
    );
    assert_eq!((stats.messages_sent, stats.messages_received), (1800, 0));
    assert!((ms(70)..ms(95)).contains(&info.round_trip), "{info:?}");
    assert!((ms(2)..ms(20)).contains(&info.jitter), "{info:?}");
    assert!((0.08..0.35).contains(&info.loss()), "{info:?}");
}

#[test]
fn a_stock_peer_is_acked_at_once_with_its_own_time() {
    let mut star = Star::new(Config::new());
    let puppet = star.join_puppet();
    let mut header = star.net[puppet].header();
    header.sent_time = Some(0xBEEF);
    let message = datagram::carry(0, 1, senet_proto::wire::Carrier::Reliable, b"now");
    star.net.inject(
        puppet.address(),
        star.server.address(),
        &datagram::write(header, &[message]),
    );
    star.net.run_for(ms(20));

    let ack = senet_proto::wire::Command::ack(0, message.sequence, 0xBEEF);
    assert!(star.net[puppet].commands().any(|command| command == ack));
}
