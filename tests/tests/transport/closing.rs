//! Connections begin once and end once, whatever happens to the datagrams that say so.

use senet_proto::sim::Fate;
use senet_proto::{Config, Delivery, DisconnectReason, DropCause, NoSuchPeer, SendError};
use senet_tests::{
    CONNECT_DATA, Cast, Close, End, Library, Message, Pair, Setup, Side, assert_same_messages, ms,
    secs,
};

use crate::{KIB, Star, casts_and_sides};

const FATES: [Fate; 3] = [Fate::Drop, Fate::Duplicate, Fate::Delay(ms(700))];

/// Gives `fate` to the datagram that `from` sends after `skipped` others.
fn strike(pair: &mut Pair, from: Side, skipped: usize, fate: Fate) {
    let mut fates = std::iter::repeat_n(Fate::Pass, skipped).chain([fate]);
    pair.link_from(from)
        .set_script(move |_, _| fates.next().unwrap_or(Fate::Pass));
}

/// An `End` itself panics at a second opening or ending.
#[track_caller]
fn expect_all_over(pair: &mut Pair) {
    let over = |pair: &Pair| {
        Side::BOTH
            .iter()
            .flat_map(|&side| &pair.end(side).connections)
            .all(|seen| seen.ending.is_some())
    };
    pair.run_for(secs(2));
    pair.expect("every connection ends", secs(60), over);
    pair.run_for(secs(1));
    assert!(
        over(pair)
            && Side::BOTH
                .iter()
                .all(|&side| pair.end(side).connections.len() <= 1)
    );
}

#[test]
fn each_handshake_datagram_may_be_lost_repeated_or_late() {
    for (cast, from) in casts_and_sides() {
        for (skipped, fate) in [0, 1]
            .into_iter()
            .flat_map(|skipped| FATES.map(|fate| (skipped, fate)))
        {
            let mut pair = Setup::new(cast).dial();
            strike(&mut pair, from, skipped, fate);
            pair.expect("both connect", secs(3), Pair::is_open);
            for side in Side::BOTH {
                pair.transfer(side, &Message::series(2, 10), secs(3));
            }
            pair.run_for(secs(2));

            assert!(
                pair.is_open()
                    && Side::BOTH
                        .iter()
                        .all(|&side| pair.end(side).connections.len() == 1)
            );
            assert_eq!(
                pair.at(cast.client.other()).opening.unwrap().data,
                CONNECT_DATA
            );
            let struck = pair.link_from(from).stats();
            assert_eq!(struck.scripted + struck.duplicated + struck.reordered, 1);
        }
    }
}

#[test]
fn a_close_carries_its_data_and_tells_each_end_who_closed() {
    for (cast, closer) in casts_and_sides() {
        for how in Close::ALL {
            let mut pair = Setup::new(cast).connect();
            pair.run_for(ms(100));
            pair.close(closer, how, 42);
            pair.run_for(ms(60));

            let reason = |side, reason| (!cast.is_stock(side)).then_some(reason);
            let [closed, told] = [closer, closer.other()].map(|side| pair.at(side).ending.unwrap());
            assert_eq!(closed.reason, reason(closer, DisconnectReason::Local));
            assert_eq!(
                (told.reason, told.data),
                (reason(closer.other(), DisconnectReason::Remote), 42)
            );
        }
    }
}

#[test]
fn each_close_datagram_may_be_lost_repeated_or_late() {
    for (cast, closer) in casts_and_sides() {
        for (from, fate) in Side::BOTH
            .into_iter()
            .flat_map(|from| FATES.map(|fate| (from, fate)))
        {
            for how in Close::ALL {
                let mut pair = Setup::new(cast).connect();
                pair.run_for(ms(100));
                strike(&mut pair, from, 0, fate);
                pair.close(closer, how, 42);
                expect_all_over(&mut pair);

                let news_is_lost = how == Close::Now && from == closer && fate == Fate::Drop;
                let expected = match closer {
                    Side::Ours => DisconnectReason::Local,
                    Side::Theirs if news_is_lost => DisconnectReason::Timeout,
                    Side::Theirs => DisconnectReason::Remote,
                };
                assert_eq!(
                    pair.at(Side::Ours).reason(),
                    Some(expected),
                    "{how:?}, {fate:?} from {from:?}"
                );
                assert_eq!(
                    pair.at(closer.other()).ending.unwrap().data,
                    if news_is_lost { 0 } else { 42 }
                );
            }
        }
    }
}

#[test]
fn both_ends_may_close_at_once() {
    for cast in Cast::ALL {
        for (ours, theirs) in Close::ALL
            .into_iter()
            .flat_map(|ours| Close::ALL.map(|theirs| (ours, theirs)))
        {
            let mut pair = Setup::new(cast).connect();
            for (side, how) in [(Side::Ours, ours), (Side::Theirs, theirs)] {
                pair.send(side, &Message::reliable(0, 3 * KIB));
                pair.close(side, how, 1);
            }
            pair.expect("our end is over", secs(2), |pair| {
                pair.at(Side::Ours).ending.is_some()
            });
            expect_all_over(&mut pair);
        }
    }
}

#[test]
fn a_dial_may_be_closed_in_every_state_and_closed_again() {
    for cast in Cast::ALL {
        for (first, second) in Close::ALL
            .into_iter()
            .flat_map(|first| Close::ALL.map(|second| (first, second)))
        {
            for millis in [None, Some(5), Some(15), Some(25), Some(35)] {
                let mut pair = Setup::new(cast).dial();
                millis
                    .into_iter()
                    .for_each(|millis| pair.run_for(ms(millis)));
                pair.close(cast.client, first, 1);
                pair.run_for(ms(1));
                pair.close(cast.client, second, 2);
                expect_all_over(&mut pair);

                assert!(
                    cast.is_stock(cast.client)
                        || pair.at(cast.client).reason() == Some(DisconnectReason::Local)
                );
            }
        }
    }
}

#[test]
fn a_dial_that_nobody_answers_fails_once_at_the_timeout() {
    let mut pair = Setup::new(Cast::STOCK_SERVER).dial();
    pair.set_down(true);
    pair.run_for(secs(60));

    let seen = pair.at(Side::Ours);
    assert_eq!(
        (seen.opening, seen.reason()),
        (None, Some(DisconnectReason::Timeout))
    );
    assert_eq!(seen.ending.unwrap().at.as_millis() / 1000, 20);
}

#[test]
fn closing_later_delivers_the_whole_queue_first() {
    for (cast, closer) in casts_and_sides() {
        let mut pair = Setup {
            link: Setup::BAD_LINK,
            ..Setup::new(cast)
        }
        .connect();
        let messages = Message::series(40, 3 * KIB);
        messages
            .iter()
            .for_each(|message| pair.send(closer, message));
        pair.close(closer, Close::Later, 9);
        pair.expect("the other end is told", secs(60), |pair| {
            pair.at(closer.other()).ending.is_some()
        });

        assert_same_messages(&pair.at(closer.other()).messages, &messages);
        assert_eq!(pair.at(closer.other()).ending.unwrap().data, 9);
    }
}

#[test]
fn messages_received_before_a_disconnect_come_before_it() {
    for cast in Cast::ALL {
        for paused in [false, true] {
            let mut pair = Setup::new(cast).connect();
            pair.end_mut(Side::Ours).reading = paused;
            if let (true, (host, peer)) = (paused, pair.host()) {
                host.pause(peer).unwrap();
            }
            let messages = Message::series(20, 2 * KIB);
            pair.queue(Side::Theirs, &messages);
            pair.run_for(secs(1));
            assert_eq!(pair.at(Side::Ours).messages, []);
            pair.close(Side::Theirs, Close::Now, 0);
            pair.run_for(secs(1));
            pair.end_mut(Side::Ours).reading = true;
            pair.run_for(ms(1));

            assert_same_messages(&pair.at(Side::Ours).messages, &messages);
            assert_eq!(pair.at(Side::Ours).reason(), Some(DisconnectReason::Remote));
        }
    }
}

#[test]
fn an_old_id_never_reaches_the_slots_next_owner() {
    let mut star = Star::new(Config::new().with_peers(1));
    let mut old_ids = Vec::new();
    for number in 0..300 {
        let client = star.join([Library::Senet, Library::Stock][number % 2]);
        let peer = star.server().connections[number].peer();
        let host = star.server().host_mut();
        for &old in &old_ids {
            assert_eq!(
                host.send(old, 0, Delivery::Reliable, b"stale"),
                Err(SendError::NoSuchPeer)
            );
            assert_eq!(host.disconnect_now(old, 0), Err(NoSuchPeer));
            assert_eq!(host.pause(old), Err(NoSuchPeer));
            assert!(host.peer(old).is_none());
        }
        assert_eq!(peer.index(), 0);
        host.disconnect(peer, 0).unwrap();
        star.net.run_for(ms(50));
        assert_eq!(star.net.remove(client).connections[0].messages, []);
        old_ids.push(peer);
    }
}

#[test]
fn a_client_that_restarts_on_the_same_port_connects() {
    for (cast, server_slots) in [
        (Cast::SENET, 1),
        (Cast::STOCK_CLIENT, 1),
        (Cast::STOCK_CLIENT, 8),
        (Cast::CLASSIC, 1),
        (Cast::STOCK_SERVER, 8),
    ] {
        let (client, server) = (cast.client, cast.client.other());
        let mut pair = Setup::new(cast)
            .both(Config::new().with_peers(server_slots))
            .connect();
        pair.transfer(client, &Message::series(3, 10), secs(1));
        pair.send(server, &Message::reliable(99, 10));

        let library = if client == Side::Ours {
            Library::Senet
        } else {
            cast.theirs
        };
        let mut restarted = End::new(library, Config::new(), false, 77);
        restarted.dial(pair.net.now(), pair.node(server).address(), 5);
        *pair.end_mut(client) = restarted;
        pair.expect("it connects again", secs(1), |pair| {
            pair.end(server).connections.len() == 2 && pair.is_open()
        });
        for side in Side::BOTH {
            pair.transfer(side, &Message::series(2, 20), secs(1));
        }

        assert_eq!(
            pair.at(client).messages.len(),
            2,
            "nothing of the old connection reaches the new"
        );
        let old = &pair.end(server).connections[0];
        assert!(cast.is_stock(server) || old.reason() == Some(DisconnectReason::Replaced));
    }
}

#[test]
fn a_late_datagram_does_not_reach_a_client_that_has_closed_and_restarted() {
    for seed in 0..20 {
        let setup = Setup::new(Cast::SENET);
        let mut pair = Setup { seed, ..setup }.connect();
        let (client, server) = (Cast::SENET.client, Cast::SENET.client.other());
        pair.link_from(server)
            .set_script(|_, _| Fate::Delay(ms(700)));
        pair.send(server, &Message::new(Delivery::Unreliable, 1, 10));
        pair.close(client, Close::Now, 0);
        pair.run_for(ms(50));
        pair.link_from(server).clear_script();
        assert_eq!(pair.at(server).reason(), Some(DisconnectReason::Remote));

        let mut restarted = End::new(Library::Senet, Config::new(), false, 77 + seed);
        restarted.dial(pair.net.now(), pair.node(server).address(), 5);
        *pair.end_mut(client) = restarted;
        pair.run_for(secs(1));

        assert!(pair.is_open());
        assert_eq!(pair.at(client).messages, []);
        let drops = pair.end(client).host().stats().drops;
        assert_eq!(drops.get(DropCause::WrongSession), 1);
    }
}
