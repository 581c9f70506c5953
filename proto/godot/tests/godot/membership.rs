//! Joining, leaving and relaying, with peers that misbehave or fall behind.

use std::time::Duration;

use senet_godot::{
    Admission, Config, EncodeError, Fixed, Id, Script, SendError, Target, Transfer, Version,
};

use crate::VERSIONS;
use crate::game::{A, B, Game, S};

const FORGED: &str = "error: the packet speaks for another peer";

fn send(game: &mut Game, end: usize, target: Target, transfer: Transfer) -> Result<(), SendError> {
    let (session, host) = game.at(end);
    let sent = session.send_bytes(host, target, transfer, b"x");
    game.settle();
    sent
}

#[test]
fn a_random_id_is_always_a_clients() {
    let ids =
        [0, (1 << 31) - 3, (1 << 31) - 2, u64::MAX].map(|random| Id::from_random(random).get());
    assert_eq!(ids, [2, (1 << 31) - 1, 2, 17]);
}

#[test]
fn every_form_of_target_reaches_just_its_peers() {
    for version in VERSIONS {
        let mut game = Game::joined(Config::new(version));
        let targets = game
            .ids
            .into_iter()
            .flat_map(|id| [Target::Peer(id), Target::AllBut(id)]);
        for target in targets.chain([Target::All]) {
            for sender in [S, A, B] {
                let sent = send(&mut game, sender, target, Transfer::RELIABLE);
                assert_eq!(sent.is_err(), target == Target::Peer(game.ids[sender]));
                let expected = [S, A, B].map(|end| end != sender && target.includes(game.ids[end]));
                assert_eq!(
                    game.events().map(|events| events.starts_with("raw 1")),
                    expected,
                    "{target:?} from {sender}"
                );
            }
        }
    }
}

#[test]
fn bad_taken_and_surplus_ids_are_rejected() {
    let mut game: Game = Game::new(Config::new(Version::V4).with_max_peers(2), [2, 3]);
    game.join(A);
    game.clear();
    for (link, id) in [(10, 0), (11, 1), (12, 1 << 31), (13, 2)] {
        game.connect(S, link, id);
    }
    game.at(S).0.set_accepting(false);
    game.connect(S, 14, 3);
    game.at(S).0.set_accepting(true);
    game.connect(S, B, 3);
    game.connect(S, 15, 4);

    let expected = "rejected InvalidId; rejected InvalidId; rejected InvalidId; rejected IdTaken; rejected NotAccepting; joined B; rejected Full";
    assert_eq!(game.events()[S], expected);
    let (session, host) = game.at(S);
    assert_eq!(host.closed, [10, 11, 12, 13, 14, 15]);
    assert_eq!(
        session.handle_message(host, 13, 0, senet_transport::Delivery::Reliable, &[3, 1]),
        None
    );
    assert_eq!(session.handle_disconnected(host, 13), None);
    assert_eq!(session.peers().map(Id::get).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn a_newcomer_cannot_take_the_nodes_of_a_peer_that_has_left() {
    for version in VERSIONS {
        let mut game = Game::joined(Config::new(version));
        game.add_everywhere("Player", Script::EMPTY);
        let (player, id) = (game.node(S, "Player"), game.ids[A]);
        game.at(S).0.set_authority(player, id).unwrap();
        game.leave(A);
        game.clear();
        game.connect(S, 10, id.get());
        assert_eq!(game.events()[S], "rejected IdTaken");

        // The program may keep the node for that id.
        game.at(S).0.set_authority(player, id).unwrap();
        game.connect(S, 11, id.get());
        assert_eq!(game.events()[S], "joined A");
    }
}

#[test]
fn a_godot_3_client_cannot_speak_for_another() {
    let mut game = Game::joined(Config::new(Version::V3));
    for (channel, packet) in [
        (1, "01000000 03000000 0478"),
        (1, "03000000 00000000 0478"),
        (0, "00000000 09000000"),
        (0, "01000000 03000000"),
    ] {
        game.inject(A, S, channel, packet);
        assert_eq!(game.events(), [FORGED, "", ""]);
    }
}

#[test]
fn a_godot_4_client_cannot_speak_for_another() {
    let mut game = Game::joined(Config::new(Version::V4));
    for packet in ["0701 09000000", "0702 03000000"] {
        game.inject(A, S, 0, packet);
        assert_eq!(game.events(), [FORGED, "", ""]);
    }
    for smuggled in ["0703 01000000 0378", "0702 01000000", "f701 09000000"] {
        game.inject(A, S, 0, &format!("0703 03000000 {smuggled}"));
        assert_eq!(
            game.events(),
            [
                "error: malformed packet: invalid system command inside a relay",
                "",
                ""
            ]
        );
    }
}

#[test]
fn odd_targets_are_harmless() {
    let mut game = Game::joined(Config::new(Version::V4));
    for to_nobody in ["09000000", "02000000"] {
        game.inject(A, S, 0, &format!("0703 {to_nobody} 0378"));
        assert_eq!(game.events(), ["", "", ""]);
    }
    game.inject(A, S, 0, "0703 00000080 0378");
    assert_eq!(
        game.events(),
        ["raw 1 bytes from A", "", "raw 1 bytes from A"]
    );
}

#[test]
fn a_client_survives_a_server_that_announces_nonsense() {
    let mut game = Game::joined(Config::new(Version::V4));
    for packet in [
        "0701 01000000",
        "0701 02000000",
        "0701 03000000",
        "0702 01000000",
        "0703 02000000 0378",
    ] {
        game.inject(S, A, 0, packet);
        assert!(game.events()[A].starts_with("error"), "{packet}");
    }
    assert_eq!(
        game.at(A).0.peers().map(Id::get).collect::<Vec<_>>(),
        [1, 3]
    );
}

#[test]
fn without_relaying_clients_know_only_the_server() {
    for (version, channel, to_b) in [
        (Version::V3, 1, "02000000 03000000 0478"),
        (Version::V4, 0, "0703 03000000 0378"),
    ] {
        let mut game: Game = Game::new(Config::new(version).with_relay(false), [2, 3]);
        game.join(A);
        game.join(B);
        assert_eq!(
            game.events(),
            ["joined A; joined B", "joined S", "joined S"]
        );

        send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
        game.inject(A, S, channel, to_b);
        game.leave(A);
        assert_eq!(
            game.events(),
            [
                "raw 1 bytes from A; error: relaying is off; left A",
                "left S",
                ""
            ]
        );
    }
}

#[test]
fn a_peer_with_no_room_for_a_reliable_relay_is_closed_once_its_backlog_is_full() {
    let mut game = Game::joined(Config::new(Version::V4).with_max_backlog(1));
    game.at(S).1.fault = Some((B, senet_transport::SendError::Full));
    for transfer in [
        Transfer::UNRELIABLE,
        Transfer::RELIABLE,
        Transfer::UNRELIABLE,
    ] {
        send(&mut game, A, Target::All, transfer).unwrap();
        assert_eq!(game.events(), ["raw 1 bytes from A", "", ""]);
    }
    send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
    assert_eq!(
        game.events(),
        ["raw 1 bytes from A; left B", "left B", "left S"]
    );
}

#[test]
fn a_client_of_another_version_is_named_and_closed() {
    for (version, channel, packet, cause) in [
        (
            Version::V4,
            1,
            "78563412 01000000 0478",
            "Godot 3, and this is a Godot 4 game",
        ),
        (
            Version::V3,
            0,
            "0378",
            "Godot 4, and this is a Godot 3 game",
        ),
        (
            Version::V4,
            0,
            "0201 47616d6500",
            "Godot 4.0, 4.1 or 4.2; 4.3 or later is needed",
        ),
        (
            Version::V4,
            0,
            "0201 2e00",
            "Godot 4.0, 4.1 or 4.2; 4.3 or later is needed",
        ),
    ] {
        let mut game: Game = Game::new(Config::new(version), [0x1234_5678, 3]);
        game.join(A);
        game.clear();
        game.inject(A, S, channel, packet);
        assert_eq!(
            game.events()[S],
            format!("error: the peer runs {cause}; left A")
        );
    }
}

#[test]
fn a_mesh_has_no_server_and_no_relay() {
    let mut game: Game = Game::new(Config::new(Version::V4).with_mesh(), [2, 3]);
    for (end, other) in [(S, A), (A, S), (S, B), (B, S), (A, B), (B, A)] {
        let id = game.ids[other];
        let (session, host) = game.at(end);
        let event = session.add_mesh_peer(senet_transport::Instant::ZERO, host, other, id);
        assert!(matches!(event, Some(senet_godot::Event::Joined { peer, .. }) if peer == id));
        assert_eq!(host.sent, []);
    }
    send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
    assert_eq!(
        game.events(),
        ["raw 1 bytes from A", "", "raw 1 bytes from A"]
    );
    assert!(
        game.traffic
            .iter()
            .all(|sent| sent.from == A && sent.bytes == b"\x03x")
    );
    for packet in ["0703 03000000 0378", "0701 09000000", "0702 03000000"] {
        game.inject(S, A, 0, packet);
        assert_eq!(game.events(), ["", FORGED, ""]);
    }
    game.leave(A);
    send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
    assert_eq!(game.events(), ["left A", "left S", "raw 1 bytes from A"]);
}

#[test]
fn a_channel_that_a_peer_lacks_does_not_get_it_closed() {
    let mut game = Game::joined(Config::new(Version::V4));
    game.at(S).1.fault = Some((B, senet_transport::SendError::NoSuchChannel { channels: 3 }));
    send(
        &mut game,
        A,
        Target::AllBut(Id::SERVER),
        Transfer::RELIABLE.with_channel(9),
    )
    .unwrap();
    assert_eq!(
        game.events(),
        [
            "error: cannot relay to peer 3: no such channel: the connection has 3",
            "",
            ""
        ]
    );
}

#[test]
fn the_programs_own_send_reports_a_full_peer_and_reaches_the_rest() {
    let mut game = Game::joined(Config::new(Version::V3));
    game.at(S).1.fault = Some((A, senet_transport::SendError::Full));
    let sent = send(&mut game, S, Target::All, Transfer::RELIABLE);
    assert_eq!(
        sent,
        Err(SendError::Transport(
            game.ids[A],
            senet_transport::SendError::Full
        ))
    );
    assert_eq!(game.events(), ["", "", "raw 1 bytes from S"]);
}

#[test]
fn a_kicked_peer_is_not_heard_while_it_closes() {
    let mut game = Game::joined(Config::new(Version::V4));
    let a = game.ids[A];
    let (session, host) = game.at(S);
    session.kick(host, a).unwrap();
    assert_eq!(std::mem::take(&mut host.closed), [A]);
    send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
    assert_eq!(game.events(), ["", "", ""]);
}

#[test]
fn a_peer_is_cut_off_until_both_sides_complete_authentication() {
    let mut game =
        Game::joined(Config::new(Version::V4).with_authentication(Duration::from_secs(3)));
    let [_, a, b] = game.ids;
    let complete = |game: &mut Game, end, peer| {
        let (session, host) = game.at(end);
        let admission = session.complete_auth(host, peer);
        game.settle();
        admission
    };
    assert_eq!(complete(&mut game, S, a), Ok(Admission::Waiting));
    assert_eq!(
        complete(&mut game, S, a),
        Err(SendError::NotAuthenticating(a))
    );
    assert_eq!(complete(&mut game, A, Id::SERVER), Ok(Admission::Joined));
    assert_eq!(complete(&mut game, B, Id::SERVER), Ok(Admission::Waiting));
    game.clear();

    game.inject(B, S, 0, "0703 00000000 0378");
    send(&mut game, A, Target::All, Transfer::RELIABLE).unwrap();
    assert_eq!(
        send(&mut game, S, Target::Peer(b), Transfer::RELIABLE),
        Err(SendError::NoSuchPeer(b))
    );
    assert_eq!(
        game.events(),
        [
            "error: only one side expects an authentication step; raw 1 bytes from A",
            "",
            ""
        ]
    );

    assert_eq!(complete(&mut game, S, b), Ok(Admission::Joined));
    assert_eq!(game.events(), ["", "joined B", "joined S; joined A"]);
}

#[test]
fn packets_are_limited_in_both_directions() {
    let mut game = Game::joined(Config::new(Version::V4).with_max_packet(8));
    let (session, host) = game.at(A);
    let sent = session.send_bytes(host, Target::SERVER, Transfer::RELIABLE, &[0; 8]);
    assert_eq!(sent, Err(EncodeError::TooLarge { needed: 9 }.into()));
    assert_eq!(
        session.send_bytes(host, Target::SERVER, Transfer::RELIABLE, &[]),
        Err(SendError::Empty)
    );
    game.inject(A, S, 0, "0703 00000000 03 0102");
    assert_eq!(game.events(), ["error: the packet is too long", "", ""]);
}

#[test]
fn fixed_storage_refuses_what_it_has_no_room_for() {
    let mut game = Game::<Fixed<1, 1, 16>>::new(Config::new(Version::V4), [2, 3]);
    game.join(A);
    game.join(B);
    assert_eq!(
        game.events(),
        ["joined A; rejected Full", "joined S", "joined S; left S"]
    );
    let (session, host) = game.at(A);
    let sent = session.send_bytes(host, Target::SERVER, Transfer::RELIABLE, &[0; 16]);
    assert_eq!(sent, Err(EncodeError::TooLarge { needed: 17 }.into()));
}
