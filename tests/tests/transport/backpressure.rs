//! A sender hears "full" and then "writable"; a receiver can hold one peer back.

use senet_proto::{Config, DisconnectReason, SendError, SendOptions};
use senet_tests::{Cast, Library, Message, Setup, Side, assert_same_messages, ms, secs};

use crate::{KIB, MIB, Star, chip};

#[test]
fn ten_times_what_the_link_carries_gives_full_then_writable_and_flat_memory() {
    const CAP: usize = 256 * KIB;
    for cast in Cast::ALL {
        let link = Setup::LINK.with_rate(1_000_000);
        let mut pair = Setup {
            link,
            ours: Config::new().with_peer_memory(CAP),
            ..Setup::new(cast)
        }
        .connect();
        let (mut accepted, mut refusals) = (Vec::new(), 0);
        for id in 0..30_000 {
            let message = Message::reliable(id, 1250);
            match pair.try_send(Side::Ours, &message, SendOptions::new()) {
                Ok(_) => accepted.push(message),
                Err(SendError::Full) => refusals += 1,
                Err(error) => panic!("{error}"),
            }
            assert!(pair.end(Side::Ours).host().memory().outgoing <= CAP + 4 * KIB);
            pair.run_for(ms(1));
        }
        pair.expect_messages(Side::Theirs, accepted.len(), secs(5));

        assert!(
            refusals > 25_000 && accepted.len() > 2400,
            "{refusals} refused"
        );
        assert!(pair.at(Side::Ours).writables > 0 && !pair.at(Side::Ours).awaits_room());
        assert_same_messages(&pair.at(Side::Theirs).messages, &accepted);
        assert!(pair.is_open());
    }
}

#[test]
fn a_million_tiny_messages_to_a_receiver_that_takes_none_stay_within_its_cap() {
    const CAP: usize = MIB;
    for cast in [Cast::SENET, Cast::CLASSIC] {
        let mut pair = Setup {
            ours: Config::new().with_peer_memory(CAP),
            ..Setup::new(cast)
        }
        .connect();
        pair.end_mut(Side::Ours).reading = false;
        let messages = Message::series(1_000_000, 1);
        pair.queue(Side::Theirs, &messages);
        for _ in 0..30 {
            pair.run_for(secs(1));
            assert!(pair.end(Side::Ours).host().memory().incoming <= CAP + 4 * KIB);
        }
        assert!(pair.end(Side::Ours).host().memory().incoming > CAP / 2);

        pair.end_mut(Side::Ours).reading = true;
        pair.expect_messages(Side::Ours, messages.len(), secs(120));
        assert_same_messages(&pair.at(Side::Ours).messages, &messages);
    }
}

#[test]
fn a_stock_sender_that_is_held_back_too_long_ends_with_a_reason_and_loses_nothing_acked() {
    const CAP: usize = 64 * KIB;
    for cast in Cast::STOCK {
        let mut pair = Setup {
            ours: Config::new().with_peer_memory(CAP),
            ..Setup::new(cast)
        }
        .connect();
        pair.end_mut(Side::Ours).reading = false;
        let messages = Message::series(20_000, 1);
        pair.queue(Side::Theirs, &messages);
        for _ in 0..60 {
            pair.run_for(secs(1));
            assert!(pair.end(Side::Ours).host().memory().incoming <= CAP + 4 * KIB);
        }
        pair.end_mut(Side::Ours).reading = true;
        pair.expect("the connection ends", secs(120), |pair| {
            pair.at(Side::Ours).ending.is_some()
                || pair.at(Side::Ours).messages.len() == messages.len()
        });

        let seen = pair.at(Side::Ours);
        assert!(seen.messages.len() > 100);
        assert_same_messages(&seen.messages, &messages[..seen.messages.len()]);
        assert!(
            seen.messages.len() == messages.len()
                || seen.reason() == Some(DisconnectReason::Overrun),
            "{:?}",
            seen.ending
        );
    }
}

#[test]
fn a_peer_that_we_hold_back_is_not_timed_out_and_still_gets_our_messages() {
    for cast in [Cast::SENET, Cast::CLASSIC] {
        let mut pair = Setup {
            ours: chip(),
            ..Setup::new(cast)
        }
        .connect();
        let (host, peer) = pair.host();
        host.pause(peer).unwrap();
        let messages = Message::series(100, 700);
        pair.queue(Side::Theirs, &messages);
        for id in 0..10 {
            pair.run_for(secs(10));
            pair.transfer(Side::Ours, &[Message::reliable(id, KIB)], ms(100));
        }
        assert!(pair.at(Side::Ours).messages.is_empty() && pair.info().waiting_bytes > 0);

        pair.host().0.resume(peer).unwrap();
        pair.expect_messages(Side::Ours, 100, secs(30));
        assert_same_messages(&pair.at(Side::Ours).messages, &messages);
    }
}

#[test]
fn a_small_host_cuts_a_stock_senders_window_to_4_kib() {
    for cast in Cast::STOCK {
        let mut pair = Setup {
            ours: chip(),
            ..Setup::new(cast)
        }
        .connect();
        // Long enough for stock to have announced, and recomputed, its limits.
        pair.run_for(secs(3));
        pair.link_from(Side::Ours).set_down(true);
        let before = pair.link_from(Side::Theirs).stats().sent_bytes;
        let messages = Message::series(100, 500);
        pair.queue(Side::Theirs, &messages);
        pair.run_for(ms(15));
        let burst = pair.link_from(Side::Theirs).stats().sent_bytes - before;
        assert!((2000..4400).contains(&burst), "{burst} B");

        pair.set_down(false);
        pair.expect_messages(Side::Ours, 100, secs(60));
        assert_same_messages(&pair.at(Side::Ours).messages, &messages);
    }
}

#[test]
fn pausing_one_peer_holds_up_no_other() {
    let mut star = Star::new(Config::new().with_peer_memory(64 * KIB));
    let clients =
        [Library::Senet, Library::Senet, Library::Stock].map(|library| star.join(library));
    let paused = star.server().connections[0].peer();
    star.server().host_mut().pause(paused).unwrap();
    let messages = Message::series(300, KIB);
    for client in clients {
        star.net[client].connections[0]
            .backlog
            .extend(messages.iter().cloned());
    }
    star.net.run_for(secs(3));
    let counts = |star: &mut Star| {
        star.server()
            .connections
            .iter()
            .map(|seen| seen.messages.len())
            .collect::<Vec<_>>()
    };
    assert_eq!(counts(&mut star), [0, 300, 300]);

    star.server().host_mut().resume(paused).unwrap();
    star.net.run_for(secs(3));
    assert_eq!(counts(&mut star), [300; 3]);
}

#[test]
fn a_message_can_be_measured_without_taking_it_and_a_short_inbox_loses_nothing() {
    let mut pair = Setup::new(Cast::STOCK_CLIENT).connect();
    pair.end_mut(Side::Ours).reading = false;
    let message = Message::reliable(1, 5000).on(2);
    pair.send(Side::Theirs, &message);
    pair.run_for(secs(1));

    let (host, peer) = pair.host();
    let waiting = host.peek_next().unwrap();
    assert_eq!(
        (waiting.peer, waiting.channel, waiting.len),
        (peer, 2, 5000)
    );
    assert_eq!(host.poll_event(&mut [0; 4999]).unwrap_err().needed, 5000);
    host.pause(peer).unwrap();
    assert_eq!((host.peek_next(), host.peek(peer)), (None, Some(waiting)));
    assert_eq!(
        host.receive(peer, &mut [0; 5000])
            .unwrap()
            .unwrap()
            .payload(),
        message.payload
    );
    assert_eq!(host.peek(peer), None);
}

#[test]
fn a_lost_update_of_credit_is_made_up_for() {
    for side in Side::BOTH {
        let small = Config::new().with_peer_memory(16 * KIB);
        let mut pair = Setup::new(Cast::SENET).both(small).connect();
        let messages = Message::series(100, 500);
        pair.end_mut(side.other()).reading = false;
        pair.queue(side, &messages);
        pair.run_for(secs(10));
        pair.link_from(side.other()).set_down(true);
        pair.end_mut(side.other()).reading = true;
        pair.run_for(ms(50));
        pair.link_from(side.other()).set_down(false);

        pair.expect_messages(side.other(), messages.len(), secs(3));
        assert_same_messages(&pair.at(side.other()).messages, &messages);
    }
}

#[test]
fn a_paused_channel_that_has_filled_a_small_window_holds_up_no_other() {
    let mut ours = chip();
    ours.memory = Some(16 * KIB);
    for cast in [Cast::SENET, Cast::CLASSIC] {
        let mut pair = Setup {
            ours,
            ..Setup::new(cast)
        }
        .connect();
        let (host, peer) = pair.host();
        host.pause_channel(peer, 0).unwrap();
        pair.queue(Side::Theirs, &Message::series(20, 500));
        pair.run_for(secs(2));
        let command = Message::reliable(0, 200).on(1);
        pair.send(Side::Theirs, &command);
        pair.run_for(secs(1));
        assert_eq!(pair.at(Side::Ours).messages, [command]);
    }
}
