//! Calls, their modes, and the path cache.

use senet_godot::{
    CallError, Config, EncodeError, Id, NodeError, Rpc, Script, SendError, Target, Transfer,
    Variant, Version,
};

use senet_transport::Delivery;

use crate::game::{A, B, Game, S, Sent};
use crate::scenes::{BASE, GAME_3, GAME_4, ORDER};
use crate::{VERSIONS, vectors};

#[test]
fn checksums_and_method_order_are_godots() {
    let vectors = vectors(Version::V4);
    let captured = vectors["rpc_checksums"].as_array().unwrap();
    let scripts = [Script::EMPTY, BASE, GAME_4, ORDER];
    assert_eq!(captured.len(), scripts.len());
    for (vector, script) in captured.iter().zip(scripts) {
        assert_eq!(
            script.methods().collect::<serde_json::Value>(),
            vector["names_in_order"]
        );
        let mut game = Game::joined(Config::new(Version::V4));
        let (session, host) = game.at(A);
        let node = session.add_node("Game", script).unwrap();
        session.announce(host, Target::SERVER, node).unwrap();
        assert_eq!(
            &host.sent[0].bytes[1..33],
            vector["md5"].as_str().unwrap().as_bytes()
        );
    }
}

#[test]
#[should_panic = "listed twice"]
fn a_script_cannot_list_a_method_twice() {
    Script::new([Rpc::any_peer("a"), Rpc::any_peer("b"), Rpc::authority("a")]);
}

/// Who runs a call that `caller` sends to all, when A is the master.
#[test]
fn godot_3_modes() {
    static MODES: &Script = &Script::new([
        Rpc::any_peer("remote"),
        Rpc::any_peer("remotesync").with_call_local(),
        Rpc::master("master"),
        Rpc::master("mastersync").with_call_local(),
        Rpc::authority("puppet"),
        Rpc::authority("puppetsync").with_call_local(),
    ]);
    let mut game = Game::joined(Config::new(Version::V3));
    game.add_everywhere("Game", MODES);
    for end in [S, A, B] {
        let (node, master) = (game.node(end, "Game"), game.ids[A]);
        game.at(end).0.set_authority(node, master).unwrap();
    }
    for (method, caller, expected) in [
        ("remote", B, "SA"),
        ("remotesync", B, "SAB"),
        ("master", B, "A"),
        ("master", A, "A"),
        ("mastersync", B, "AB"),
        ("mastersync", A, "A"),
        ("puppet", A, "SB"),
        ("puppet", B, "B"),
        ("puppetsync", A, "SAB"),
        ("puppetsync", S, "S"),
    ] {
        let called = game.call(caller, Target::All, "Game", method, &[]).unwrap();
        let mut ran = game.events().map(|events| events.starts_with(method));
        ran[caller] = called.run_locally;
        assert_eq!(
            ran,
            ["S", "A", "B"].map(|end| expected.contains(end)),
            "{method} by {caller}"
        );
    }
}

#[test]
fn authority_decides_who_may_call_and_covers_descendants() {
    let mut game = Game::joined(Config::new(Version::V4));
    for path in ["Game", "Game/Child", "Game2"] {
        game.add_everywhere(path, GAME_4);
    }
    let (node, a) = (game.node(S, "Game"), game.ids[A]);
    game.at(S).0.set_authority(node, a).unwrap();
    for (caller, path, expected) in [
        (A, "Game/Child", "by_authority[] from A"),
        (
            B,
            "Game/Child",
            r#"error: the sender may not use by_authority on "Game/Child""#,
        ),
        (
            A,
            "Game2",
            r#"error: the sender may not use by_authority on "Game2""#,
        ),
    ] {
        game.call(caller, Target::SERVER, path, "by_authority", &[])
            .unwrap();
        assert_eq!(game.events()[S], expected);
    }
}

fn mismatched() -> Game {
    let mut game = Game::joined(Config::new(Version::V4));
    for (end, script) in [(S, BASE), (A, GAME_4), (B, BASE)] {
        game.at(end).0.add_node("Game", script).unwrap();
    }
    game
}

const MISMATCH: &str = r#"peer 2 has other RPC methods on "Game"; ours are ["m_base"]"#;

#[test]
fn a_mismatch_names_the_node_and_our_methods_and_stops_calls_both_ways() {
    let mut game = mismatched();
    game.call(A, Target::SERVER, "Game", "by_authority", &[])
        .unwrap();
    assert_eq!(game.events()[S], format!("error: {MISMATCH}"));

    let error = game
        .call(S, Target::All, "Game", "m_base", &[])
        .unwrap_err();
    assert_eq!(error.to_string(), MISMATCH);
    let [_, a, b] = game.events();
    assert!(!a.contains("from S"), "{a}");
    assert_eq!(b, "m_base[] from S");
}

#[test]
fn announcing_first_keeps_even_the_first_call_from_a_mismatched_peer() {
    let mut game = mismatched();
    let (node, a) = (game.node(S, "Game"), Target::Peer(game.ids[A]));
    let (session, host) = game.at(S);
    session.announce(host, a, node).unwrap();
    game.settle();
    assert_eq!(game.events()[S], format!("error: {MISMATCH}"));
    game.clear();
    assert!(matches!(
        game.call(S, a, "Game", "m_base", &[]),
        Err(CallError::Mismatch(_))
    ));
    assert_eq!(game.traffic, []);
}

#[test]
fn a_node_added_after_its_announcement_is_still_compared() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.at(A).0.add_node("Game", GAME_4).unwrap();
    game.call(A, Target::SERVER, "Game", "by_authority", &[])
        .unwrap();
    assert_eq!(game.events()[S], r#"error: there is no node "Game""#);
    game.at(S).0.add_node("Game", BASE).unwrap();
    game.call(A, Target::SERVER, "Game", "by_authority", &[])
        .unwrap();
    assert_eq!(game.events()[S], format!("error: {MISMATCH}"));
}

#[test]
fn a_call_that_overtakes_its_announcement_and_cannot_wait_must_fit_its_channel() {
    const UNVERIFIED: &str = r#"error: the methods of "Game" have not been compared yet"#;
    for (channel, delivery, number, expected) in [
        (4, Delivery::Reliable, 1, "chan3[] from A"),
        (4, Delivery::Reliable, 3, UNVERIFIED),
        (1, Delivery::Unsequenced, 7, UNVERIFIED),
    ] {
        let mut game = Game::joined(Config::new(Version::V4));
        game.add_everywhere("Game", GAME_4);
        let bytes = [&[0xa0, 6, 0, 0, 0x80, number][..], b"Game\0"].concat();
        game.deliver(Sent {
            from: A,
            to: S,
            channel,
            delivery,
            bytes,
        });
        assert_eq!(game.events()[S], expected);
    }
}

#[test]
fn a_lone_empty_byte_array_arrives() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.add_everywhere("Game", GAME_4);
    game.call(A, Target::SERVER, "Game", "one", &[Variant::Bytes(&[])])
        .unwrap();
    assert_eq!(game.events()[S], "one[Bytes([])] from A");
}

#[test]
fn a_node_that_comes_back_is_reached_from_both_sides() {
    for version in VERSIONS {
        let mut game = Game::joined(Config::new(version).with_max_paths(1));
        game.add_everywhere("Game", BASE);
        for end in [S, A, S, A] {
            game.call(A, Target::SERVER, "Game", "m_base", &[]).unwrap();
            assert_eq!(game.events()[S], "m_base[] from A");
            let old = game.node(end, "Game");
            let (session, host) = game.at(end);
            session.remove_node(host, old).unwrap();
            session.add_node("Game", BASE).unwrap();
            assert_eq!(
                session.call(host, Target::All, old, "m_base", &[]),
                Err(CallError::NoSuchNode)
            );
        }
    }
}

#[test]
fn a_full_path_table_gives_up_only_paths_without_a_node() {
    let mut game = Game::joined(Config::new(Version::V3).with_max_paths(1));
    game.at(A).0.add_node("Absent", BASE).unwrap();
    game.add_everywhere("First", BASE);
    game.add_everywhere("Second", BASE);
    for (path, expected) in [
        ("Absent", r#"error: there is no node "Absent""#),
        ("First", "m_base[] from A"),
        (
            "Second",
            "error: no room for another peer or path; m_base[] from A",
        ),
        ("First", "m_base[] from A"),
    ] {
        game.call(A, Target::SERVER, path, "m_base", &[]).unwrap();
        assert_eq!(game.events()[S], expected);
    }
}

#[test]
fn an_announcement_that_found_no_room_is_sent_again() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.add_everywhere("Game", BASE);
    game.at(S).1.fault = Some((A, senet_transport::SendError::Full));
    let full = SendError::Transport(game.ids[A], senet_transport::SendError::Full);
    assert_eq!(
        game.call(S, Target::All, "Game", "m_base", &[]),
        Err(full.into())
    );
    game.at(S).1.fault = None;
    for _ in 0..2 {
        game.call(S, Target::All, "Game", "m_base", &[]).unwrap();
    }
    assert_eq!(
        game.events().map(|events| events.matches("m_base").count()),
        [0, 2, 3]
    );
}

#[test]
fn a_peers_path_is_escaped_in_errors() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.inject(A, S, 0, "a0 06000080 00 1b5b324a00");
    assert_eq!(game.events()[S], r#"error: there is no node "\u{1b}[2J""#);
}

#[test]
fn a_full_object_in_a_call_is_refused() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.inject(A, S, 0, "00 01 00 01 18000000 04000000 4e6f6465 00000000");
    assert_eq!(
        game.events()[S],
        "error: malformed packet: full objects are refused"
    );
}

#[test]
fn calls_that_make_no_sense_say_why() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.add_everywhere("Game", GAME_3);
    let (a, stranger) = (Target::Peer(game.ids[A]), Id::new(9).unwrap());
    assert_eq!(
        game.call(A, Target::All, "Game", "helo", &[]),
        Err(CallError::NoSuchRpc)
    );
    assert_eq!(
        game.call(A, a, "Game", "hello", &[]),
        Err(CallError::NotLocal)
    );
    assert!(
        game.call(A, a, "Game", "everyone", &[])
            .unwrap()
            .run_locally
    );
    assert_eq!(
        game.call(A, Target::Peer(stranger), "Game", "hello", &[]),
        Err(SendError::NoSuchPeer(stranger).into())
    );
    let too_many = game.call(A, Target::All, "Game", "hello", &[Variant::Nil; 256]);
    assert_eq!(
        too_many,
        Err(SendError::from(EncodeError::TooManyArguments).into())
    );

    let node = game.node(A, "Game");
    let (session, host) = game.at(A);
    assert_eq!(
        session.rset(host, Target::All, node, "hp", 1.into(), Transfer::RELIABLE),
        Err(CallError::NoSuchRpc)
    );
    game.leave(A);
    assert_eq!(
        game.call(A, Target::All, "Game", "hello", &[]),
        Err(SendError::NoSuchPeer(Id::SERVER).into())
    );
}

#[test]
fn paths_are_checked_and_a_subtree_goes_with_its_root() {
    let mut game = Game::joined(Config::new(Version::V4).with_max_nodes(5));
    let (session, host) = game.at(S);
    for path in ["", "/root/Game", "Game/", "../Game", "Game:x"] {
        assert_eq!(
            session.add_node(path, BASE),
            Err(NodeError::InvalidPath),
            "{path}"
        );
    }
    assert_eq!(
        session.add_node(&"x".repeat(513), BASE),
        Err(NodeError::PathTooLong)
    );

    let paths = ["Game", "Game/A/B", "Game 2", "Game0", "Game/A"];
    let nodes = paths.map(|path| session.add_node(path, BASE).unwrap());
    assert_eq!(session.add_node("Game", BASE), Err(NodeError::Taken));
    assert_eq!(session.add_node("More", BASE), Err(NodeError::Full));
    session.remove_node(host, nodes[0]).unwrap();
    assert_eq!(
        nodes.map(|node| session.path(node)),
        [None, None, Some("Game 2"), Some("Game0"), None]
    );
}
