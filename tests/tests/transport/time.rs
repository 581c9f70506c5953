//! Clocks, deadlines, timeouts and the round trip.

use std::sync::mpsc;
use std::time::Duration;

use senet_proto::sim::Fate;
use senet_proto::{Config, Congestion, Delivery, DisconnectReason, Instant};
use senet_tests::{Cast, Close, Message, Pair, Setup, Side, ms, secs};

use crate::{KIB, casts_and_sides};

/// Traffic both ways and a close. Returns every datagram that we sent, with its time.
fn session(pair: &mut Pair) -> Vec<(Duration, Vec<u8>)> {
    let (start, (tap, sent)) = (pair.net.now(), mpsc::channel());
    pair.link_from(Side::Ours).set_script(move |now, bytes| {
        let _ = tap.send((now - start, bytes.to_vec()));
        Fate::Pass
    });
    pair.run_for(secs(2));
    for id in 0..20 {
        for side in Side::BOTH {
            pair.send(side, &Message::reliable(id, id as usize * 300));
            pair.send(side, &Message::new(Delivery::Unreliable, id, 50));
        }
        pair.run_for(ms(100));
    }
    pair.run_for(secs(10));
    pair.close(Side::Ours, Close::Later, 0);
    pair.run_for(secs(5));
    assert!(pair.at(Side::Ours).messages.len() >= 20 && pair.at(Side::Ours).ending.is_some());
    sent.try_iter().collect()
}

/// What both ends heard and when, from the start.
fn history(pair: &Pair, start: Instant) -> Vec<(Duration, Option<Message>)> {
    let heard = |side| {
        let seen = pair.at(side);
        let messages = seen
            .arrivals
            .iter()
            .copied()
            .zip(seen.messages.iter().cloned().map(Some));
        messages.chain([
            (seen.opening.unwrap().at, None),
            (seen.ending.unwrap().at, None),
        ])
    };
    Side::BOTH
        .into_iter()
        .flat_map(heard)
        .map(|(at, message)| (at - start, message))
        .collect()
}

#[test]
fn the_same_inputs_and_seed_give_the_same_bytes() {
    for cast in Cast::ALL {
        let run = |seed| {
            session(
                &mut Setup {
                    link: Setup::BAD_LINK,
                    seed,
                    ..Setup::new(cast)
                }
                .dial(),
            )
        };
        assert!(run(1) == run(1));
        assert!(run(1) != run(2));
    }
}

#[test]
fn clocks_that_wrap_give_the_same_events() {
    for cast in Cast::ALL {
        let run = |start| {
            let mut pair = Setup {
                link: Setup::BAD_LINK,
                start,
                ..Setup::new(cast)
            }
            .dial();
            session(&mut pair);
            let mut history = history(&pair, start);
            if cast.is_stock(Side::Theirs) {
                // Stock's own timing depends on its clock, and with it which datagrams are lost.
                history.retain(|(_, message)| {
                    message
                        .as_ref()
                        .is_none_or(|message| message.delivery.is_reliable())
                });
                history.iter_mut().for_each(|(at, _)| *at = Duration::ZERO);
            }
            history
        };
        let from_zero = run(Instant::ZERO);
        let wraps = [1 << 16, 1 << 31, 1 << 32]
            .map(Instant::from_millis)
            .into_iter();
        for wrap in
            wraps.chain([1 << 31, 1 << 32].map(|micros| Instant::from_millis(micros / 1000)))
        {
            for before in [ms(15), ms(2900)] {
                assert_eq!(run(wrap - before), from_zero, "{before:?} before {wrap:?}");
            }
        }
    }
}

#[test]
fn driving_on_the_deadline_alone_loses_nothing_against_polling() {
    for cast in Cast::ALL {
        let run = |polled: bool| {
            let mut pair = Setup {
                link: Setup::BAD_LINK.with_rate(2_000_000),
                ..Setup::new(cast)
            }
            .connect();
            let (tap, sent) = mpsc::channel();
            pair.link_from(Side::Ours).set_script(move |now, bytes| {
                let _ = tap.send((now, bytes.len()));
                Fate::Pass
            });
            Side::BOTH
                .into_iter()
                .for_each(|side| pair.queue(side, &Message::series(30, 4 * KIB)));
            for _ in 0..8000 {
                pair.run_for(Duration::from_micros(499));
                if polled {
                    pair.end_mut(Side::Ours);
                }
            }
            assert_eq!(pair.at(Side::Theirs).messages.len(), 30);
            (
                sent.try_iter().collect::<Vec<_>>(),
                pair.end(Side::Ours).runs,
            )
        };
        let ((exact, exact_runs), (polled, polled_runs)) = (run(false), run(true));

        assert!(polled_runs > exact_runs + 7000);
        let first_difference = exact
            .iter()
            .zip(&polled)
            .find(|(exact, polled)| exact != polled);
        assert_eq!((first_difference, exact.len()), (None, polled.len()));
    }
}

#[test]
fn a_host_wakes_only_when_there_is_something_to_do() {
    for cast in Cast::ALL {
        for stalled in [false, true] {
            let mut pair = Setup::new(cast).connect();
            pair.set_down(stalled);
            pair.queue(
                Side::Ours,
                &Message::series(if stalled { 100 } else { 0 }, KIB),
            );
            pair.run_for(secs(15));
            let datagrams: u64 = Side::BOTH
                .iter()
                .map(|&side| pair.link_from(side).stats().sent)
                .sum();
            let runs = pair.end(Side::Ours).runs;
            assert!(
                runs <= 2 * datagrams,
                "{runs} runs for {datagrams} datagrams"
            );

            pair.close(Side::Ours, Close::Now, 0);
            pair.run_for(secs(30));
            assert_eq!(pair.end(Side::Ours).host().poll_timeout(), None);
        }
    }
}

#[test]
fn the_timeout_is_one_duration_since_the_last_ack_whatever_the_round_trip() {
    for cast in Cast::ALL {
        for (delay, own_timeout) in [
            (ms(1), None),
            (ms(700), None),
            (ms(10), Some(secs(3))),
            (ms(10), Some(secs(45))),
        ] {
            let mut pair = Setup {
                link: Setup::LINK.with_delay(delay),
                ..Setup::new(cast)
            }
            .connect();
            if let (Some(_), (host, peer)) = (own_timeout, pair.host()) {
                host.set_timeout(peer, own_timeout).unwrap();
            }
            pair.transfer(Side::Ours, &Message::series(1, 10), secs(3));
            pair.expect("the ack comes", secs(3), |pair| {
                pair.info().queued_messages == 0
            });
            pair.set_down(true);
            let took = pair.expect("we give up", secs(60), |pair| {
                pair.at(Side::Ours).ending.is_some()
            });

            let timeout = own_timeout.unwrap_or(secs(20));
            assert!(
                (timeout - ms(50)..=timeout + delay + ms(600)).contains(&took),
                "{took:?}"
            );
            assert_eq!(
                pair.at(Side::Ours).reason(),
                Some(DisconnectReason::Timeout)
            );
        }
    }
}

#[test]
fn a_program_that_stops_for_a_while_resumes_with_a_sane_round_trip() {
    for (cast, stopped) in casts_and_sides() {
        for (pause, timeout) in [(secs(15), Some(secs(20))), (secs(600), None)] {
            let mut config = Config::new();
            config.timeout = timeout;
            let mut pair = Setup::new(cast).both(config).connect();
            pair.run_for(secs(2));
            Side::BOTH
                .into_iter()
                .for_each(|side| pair.send(side, &Message::reliable(9, 100)));
            pair.run_for(ms(5));
            pair.net.suspend(pair.node(stopped), pause);
            pair.run_for(pause + secs(2));

            assert!(pair.is_open());
            assert!(
                pair.info().round_trip < ms(200),
                "{:?} after {pause:?}",
                pair.info().round_trip
            );
            pair.link_from(Side::Ours).drop_next(1);
            pair.transfer(Side::Ours, &Message::series(1, 100), ms(600));
        }
    }
}

#[test]
fn waiting_datagrams_are_read_before_anyone_is_timed_out() {
    for cast in Cast::ALL {
        let mut theirs = Config::new();
        theirs.timeout = None;
        let mut pair = Setup {
            theirs,
            ..Setup::new(cast)
        }
        .connect();
        pair.send(Side::Ours, &Message::reliable(0, 10));
        pair.run_for(ms(1));
        let ours = pair.node(Side::Ours);
        pair.net.suspend(ours, secs(60));
        pair.run_for(secs(59));
        // The careless order: the clock first, and only then the socket.
        let wake = pair.net.now() + secs(1);
        pair.net[ours].host_mut().handle_timeout(wake);
        pair.run_for(secs(5));

        assert!(pair.is_open());
    }
}

#[test]
fn the_estimate_follows_a_round_trip_that_falls() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::LINK.with_delay(ms(25)),
            ..Setup::new(cast)
        }
        .connect();
        pair.run_for(secs(10));
        assert!(
            (ms(49)..ms(52)).contains(&pair.info().round_trip),
            "{:?}",
            pair.info().round_trip
        );

        pair.net
            .set_conditions(Setup::LINK.with_delay(Duration::from_micros(500)));
        pair.expect("the estimate follows", secs(30), |pair| {
            pair.info().round_trip < ms(2)
        });
    }
}

#[test]
fn frame_jitter_is_not_taken_for_congestion() {
    for cast in Cast::ALL {
        for congestion in [Congestion::Paced, Congestion::Throttle] {
            let link = Setup::LINK.with_delay(Duration::from_micros(100));
            let mut pair = Setup {
                link,
                ..Setup::new(cast)
            }
            .both(Config::new().with_congestion(congestion))
            .connect();
            for side in Side::BOTH {
                pair.end_mut(side).set_frames(ms(8)..=ms(33), side as u64);
            }
            for id in 0..3600 {
                pair.send(Side::Ours, &Message::new(Delivery::Unreliable, id, 100));
                pair.run_for(secs(1) / 60);
            }
            pair.run_for(ms(100));

            assert_eq!(pair.at(Side::Theirs).messages.len(), 3600, "{congestion:?}");
        }
    }
}

#[test]
fn an_event_that_a_timer_raises_shows_in_the_next_deadline() {
    let mut host = senet_proto::Host::new(Config::new(), 1).unwrap();
    let nobody: std::net::SocketAddr = "192.0.2.1:1".parse().unwrap();
    host.connect(Instant::ZERO, nobody, 0).unwrap();
    let mut buffer = [0; 1500];
    // This loop takes its events first, so it sees a timer's event only if it is woken again.
    let (mut now, mut event) = (Instant::ZERO, None);
    while event.is_none() {
        now = host
            .poll_timeout()
            .expect("the dial's end has not been taken");
        event = host
            .poll_event(&mut [])
            .unwrap()
            .map(|event| matches!(event, senet_proto::Event::Disconnected { .. }));
        host.handle_timeout(now);
        while host.poll_transmit(now, &mut buffer).is_some() {}
    }
    assert_eq!(
        (event, host.poll_timeout()),
        (Some(true), None),
        "at {now:?}"
    );
}
