//! Packets that wait: for room, or for a comparison of methods.

use proptest::prelude::*;
use senet_godot::{Config, Event, Source, Target, Transfer, Version};
use senet_transport::{Delivery, SendError};

use crate::game::{A, B, Game, S};
use crate::scenes::{BASE, GAME_4, UNITS, unit_values};

fn relay_to_b(game: &mut Game, len: usize) {
    let b = Target::Peer(game.ids[B]);
    let (session, host) = game.at(A);
    session
        .send_bytes(host, b, Transfer::RELIABLE, &vec![0; len])
        .unwrap();
    game.settle();
}

fn make_room(game: &mut Game, link: usize) {
    let (session, host) = game.at(S);
    host.fault = None;
    assert_eq!(session.handle_writable(host, link), None);
    game.settle();
}

#[test]
fn a_kick_follows_what_waits_for_room() {
    let mut game = Game::joined(Config::new(Version::V3));
    game.at(S).1.fault = Some((B, SendError::Full));
    relay_to_b(&mut game, 1);
    let b = game.ids[B];
    let (session, host) = game.at(S);
    session.kick(host, b).unwrap();
    assert!(host.closed.is_empty());
    make_room(&mut game, B);
    assert_eq!(game.events()[B], "raw 1 bytes from A; left S");
}

#[test]
fn the_world_does_not_count_against_a_newcomers_backlog() {
    let mut game: Game = Game::new(Config::new(Version::V4).with_max_backlog(100), [2, 3]);
    let [spawner, _] = [S, A].map(|end| {
        game.at(end)
            .0
            .add_spawner("Spawner", "Units", &UNITS)
            .unwrap()
    });
    let (session, host) = game.at(S);
    for name in (0..500).map(|number| number.to_string()) {
        session
            .spawn(
                host,
                Target::All,
                spawner,
                Source::Listed(0),
                &name,
                &unit_values(1),
            )
            .unwrap();
    }
    host.fault = Some((A, SendError::Full));
    game.join(A);
    make_room(&mut game, A);
    assert_eq!(game.events()[A].matches("spawned").count(), 500);
}

#[test]
fn a_first_call_never_reaches_a_peer_with_other_methods() {
    let mut game = Game::joined(Config::new(Version::V4));
    for (end, script) in [(S, BASE), (A, GAME_4), (B, BASE)] {
        game.at(end).0.add_node("Game", script).unwrap();
    }
    for caller in [S, B] {
        game.call(caller, Target::All, "Game", "m_base", &[])
            .unwrap();
    }
    let is_call = |bytes: &[u8]| matches!(bytes, [0xa0, ..] | [7, 3, _, _, _, _, 0xa0, ..]);
    let called: Vec<_> = game
        .traffic
        .iter()
        .filter(|sent| is_call(&sent.bytes))
        .map(|sent| sent.to)
        .collect();
    assert_eq!(called, [B, S]);
}

#[test]
fn a_peer_that_lacks_the_node_holds_nothing_up() {
    let mut game = Game::joined(Config::new(Version::V4));
    let (a, node) = (
        Target::Peer(game.ids[A]),
        game.at(S).0.add_node("Game", BASE).unwrap(),
    );
    let (session, host) = game.at(S);
    session.call(host, a, node, "m_base", &[]).unwrap();
    session
        .send_bytes(host, a, Transfer::RELIABLE, b"x")
        .unwrap();
    game.settle();
    assert_eq!(
        game.events()[A],
        r#"error: there is no node "Game"; raw 1 bytes from S"#
    );
    game.at(A).0.add_node("Game", BASE).unwrap();
    game.call(S, a, "Game", "m_base", &[]).unwrap();
    assert_eq!(game.events()[A], "m_base[] from S");
}

#[test]
fn nodes_that_share_a_script_share_one_round_trip() {
    let mut game = Game::joined(Config::new(Version::V4));
    for path in (0..50).map(|number| format!("N{number}")) {
        game.add_everywhere(&path, BASE);
        let node = game.node(A, &path);
        let (session, host) = game.at(A);
        session
            .call(host, Target::SERVER, node, "m_base", &[])
            .unwrap();
    }
    for end in [A, S, A] {
        for sent in std::mem::take(&mut game.at(end).1.sent) {
            game.deliver(sent);
        }
    }
    assert_eq!(game.events()[S].matches("m_base[]").count(), 50);
}

#[test]
fn a_call_that_overtakes_its_announcement_waits_for_it() {
    for (script, expected) in [(GAME_4, "chan3"), (crate::scenes::ORDER, "mismatch")] {
        let mut game = Game::joined(Config::new(Version::V4));
        game.at(S).0.add_node("Game", script).unwrap();
        let (session, host) = game.at(A);
        let node = session.add_node("Game", GAME_4).unwrap();
        session.announce(host, Target::SERVER, node).unwrap();
        let announcement = host.sent.pop().unwrap();

        let (mut inbox, mut seen) = (Vec::new(), Vec::new());
        let mut poll = |game: &mut Game| {
            let (session, host) = game.at(S);
            while let Some(event) = session.poll_event(host, &mut inbox) {
                seen.push(match event {
                    Event::Call { method, .. } => method,
                    Event::Bytes { .. } => "bytes",
                    Event::Refused {
                        reason: senet_godot::Refusal::Mismatch(_),
                        ..
                    } => "mismatch",
                    other => panic!("{other:?}"),
                });
            }
        };
        poll(&mut game);
        for packet in ["a0 06000080 01 47616d6500", "0378"] {
            game.inject(A, S, 4, packet);
            poll(&mut game);
        }
        assert_eq!(game.events()[S], "");
        game.deliver(announcement);
        poll(&mut game);
        assert_eq!(seen, [expected, "bytes"]);
    }
}

proptest! {
    /// Whatever is sent while queues fill and drain arrives once and in order, and nobody is dropped.
    #[test]
    fn order_survives_queues_that_fill_at_random(steps in prop::collection::vec(0..6u8, 1..60)) {
        let mut game = Game::joined(Config::new(Version::V4));
        let [spawner, ..] = [S, A, B].map(|end| game.at(end).0.add_spawner("Spawner", "Units", &UNITS).unwrap());
        let (b, mut units, mut expected) = (Target::Peer(game.ids[B]), Vec::new(), Vec::new());
        for (number, step) in steps.into_iter().enumerate() {
            let (session, host) = game.at(S);
            match (step, units.last().copied()) {
                (0, _) => host.fault = Some((B, SendError::Full)),
                (1, _) => make_room(&mut game, B),
                (2, _) => {
                    relay_to_b(&mut game, number + 1);
                    expected.push(format!("raw {} bytes from A", number + 1));
                }
                (3, Some(unit)) => {
                    let called = session.call(host, b, unit, "m_base", &[]);
                    expected.extend(called.ok().map(|_| "m_base[] from S".into()));
                }
                (4, Some(unit)) => {
                    session.remove_node(host, unit).unwrap();
                    units.pop();
                    expected.push("despawned".into());
                }
                _ => {
                    let name = number.to_string();
                    units.push(session.spawn(host, b, spawner, Source::Listed(0), &name, &unit_values(1)).unwrap());
                    expected.push(format!("spawned Units/{name}"));
                }
            }
        }
        make_room(&mut game, B);
        prop_assert!(game.traffic.iter().all(|sent| sent.delivery == Delivery::Reliable));
        prop_assert_eq!(&game.events()[B], &expected.join("; "));
    }
}
