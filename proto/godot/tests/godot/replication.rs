//! Spawners and synchronizers, beyond what the transcript holds.

use senet_godot::{
    CallError, Config, Node, NodeError, NodeId, Owner, Property, ReplicationError, Scene, Source,
    Spawner, Synchronizer, Target, Version,
};
use senet_transport::Delivery;

use crate::game::{A, B, Game, S, Sent};
use crate::scenes::{UNITS, unit_values};

fn with_spawner(config: Config, spawner: &'static Spawner) -> Game {
    let mut game = Game::joined(config);
    for end in [S, A, B] {
        game.at(end)
            .0
            .add_spawner("Spawner", "Units", spawner)
            .unwrap();
    }
    game
}

fn spawn(
    game: &mut Game,
    end: usize,
    visible_to: Target,
    name: &str,
) -> Result<NodeId, ReplicationError> {
    let spawner = game.node(end, "Spawner");
    let (session, host) = game.at(end);
    let root = session.spawn(
        host,
        visible_to,
        spawner,
        Source::Listed(0),
        name,
        &unit_values(1),
    );
    game.settle();
    root
}

fn tick(game: &mut Game, end: usize) {
    let (session, host) = game.at(end);
    session.synchronize(host).unwrap();
    game.settle();
}

/// The server has spawned `Units/U`, and both clients are up to date.
fn with_unit() -> (Game, NodeId) {
    let mut game = with_spawner(Config::new(Version::V4), &UNITS);
    let unit = spawn(&mut game, S, Target::All, "U").unwrap();
    tick(&mut game, S);
    game.clear();
    (game, unit)
}

#[test]
fn a_client_drives_its_own_synchronizer_in_the_servers_scene() {
    static PLAYER: Scene = Scene::new(&[
        Synchronizer::new("State", &[Property::spawn_only("team")]),
        Synchronizer::new("Input", &[Property::always("steer")]).with_owner(Owner::NamedPeer),
    ]);
    static PLAYERS: Spawner = Spawner::new(&[&PLAYER]);
    let mut game = with_spawner(Config::new(Version::V4), &PLAYERS);
    let spawner = game.node(S, "Spawner");
    let (session, host) = game.at(S);
    let player = session
        .spawn(
            host,
            Target::All,
            spawner,
            Source::Listed(0),
            "2",
            &[("team", 4.into())],
        )
        .unwrap();
    assert_eq!(
        session.set_property(player, "steer", 1),
        Err(ReplicationError::NotAuthority)
    );
    game.settle();
    game.clear();

    let own = game.node(A, "Units/2");
    assert_eq!(game.at(A).0.property(own, "team"), Some(4.into()));
    game.at(A).0.set_property(own, "steer", -1).unwrap();
    tick(&mut game, A);
    assert_eq!(game.events(), ["", "", ""], "its path is not confirmed yet");
    tick(&mut game, A);
    assert_eq!(
        game.events(),
        ["Units/2.steer=Int(-1)", "", "Units/2.steer=Int(-1)"]
    );
}

#[test]
fn only_the_authority_is_followed() {
    let (mut game, _) = with_unit();
    assert_eq!(
        spawn(&mut game, A, Target::All, "Mine"),
        Err(ReplicationError::NotAuthority)
    );

    let a = game.ids[A];
    for path in ["Spawner", "Units/U"] {
        let node = game.node(A, path);
        game.at(A).0.set_authority(node, a).unwrap();
    }
    tick(&mut game, A);
    tick(&mut game, A);
    let [server, _, b] = game.events();
    assert_eq!(
        [server, b],
        [r#"error: the sender is not the authority of "Units/U/Sync""#; 2]
            .map(|line| format!("{line}; {line}"))
    );

    let spawner = game.node(A, "Spawner");
    let (session, host) = game.at(A);
    session
        .spawn(
            host,
            Target::SERVER,
            spawner,
            Source::Listed(0),
            "Mine",
            &[],
        )
        .unwrap();
    game.settle();
    assert_eq!(
        game.events()[S],
        r#"error: the sender is not the authority of "Spawner""#
    );
    game.inject(A, S, 0, "0703 00000000 05 01000000");
    assert_eq!(game.events(), ["", "", ""]);
    assert!(
        game.ends
            .iter()
            .all(|end| end.session.node("Units/U").is_some())
    );
}

#[test]
fn a_peers_nodes_leave_with_it() {
    static EMPTY: Spawner = Spawner::new(&[&Scene::new(&[])]);
    let mut game = with_spawner(Config::new(Version::V4), &EMPTY);
    for end in [S, A, B] {
        let (spawner, a) = (game.node(end, "Spawner"), game.ids[A]);
        game.at(end).0.set_authority(spawner, a).unwrap();
    }
    let spawner = game.node(A, "Spawner");
    let (session, host) = game.at(A);
    session
        .spawn(host, Target::All, spawner, Source::Listed(0), "U", &[])
        .unwrap();
    game.settle();
    assert_eq!(game.events(), ["spawned Units/U", "", "spawned Units/U"]);

    game.leave(A);
    assert_eq!(
        game.events(),
        ["left A with 1 nodes", "left S", "left A with 1 nodes"]
    );
    assert_eq!(game.at(B).0.node("Units/U"), None);
    let (spawner, a) = (game.node(S, "Spawner"), game.ids[A]);
    game.at(S).0.set_authority(spawner, a).unwrap();
    game.join(A);
    assert_eq!(game.events()[S], "joined A; spawned Units/U");
}

#[test]
fn a_client_that_rejoins_is_sent_everything_again() {
    let (mut game, _) = with_unit();
    game.leave(A);
    assert_eq!(game.events()[A], "left S with 1 nodes");
    game.join(A);
    tick(&mut game, S);
    assert_eq!(
        game.events()[A],
        r#"joined S; joined B; spawned Units/U; Units/U.label=String("a")"#
    );
}

#[test]
fn late_syncs_are_ignored_across_the_counters_wrap() {
    let (mut game, _) = with_unit();
    let mut applied = Vec::new();
    for (x, counter) in [30_000u16, 65_535, 65_534, 1, 65_535, 1, 2]
        .into_iter()
        .enumerate()
    {
        let mut bytes = hex::decode("060000020000000c000000050000000000000000000000").unwrap();
        bytes[1..3].copy_from_slice(&counter.to_le_bytes());
        bytes[15..19].copy_from_slice(&(x as f32).to_le_bytes());
        game.deliver(Sent {
            from: S,
            to: A,
            channel: 1,
            delivery: Delivery::Unsequenced,
            bytes,
        });
        applied.push(!game.events()[A].is_empty());
    }
    assert_eq!(applied, [true, true, false, true, false, false, true]);
}

#[test]
fn a_change_waits_for_room_and_is_sent_once() {
    let (mut game, unit) = with_unit();
    game.at(S).0.set_property(unit, "hp", 9).unwrap();
    game.at(S).1.fault = Some((A, senet_transport::SendError::Full));
    tick(&mut game, S);
    assert_eq!(game.events(), ["", "", "Units/U.hp=Int(9)"]);
    game.at(S).1.fault = None;
    tick(&mut game, S);
    assert_eq!(game.events(), ["", "Units/U.hp=Int(9)", ""]);

    game.clear();
    game.at(S).0.set_property(unit, "hp", 9).unwrap();
    tick(&mut game, S);
    assert!(
        game.traffic
            .iter()
            .all(|sent| sent.delivery == Delivery::Unsequenced)
    );
}

#[test]
fn many_syncs_are_split_to_fit_datagrams() {
    let mut game = with_spawner(Config::new(Version::V4), &UNITS);
    let a = Target::Peer(game.ids[A]);
    for number in 0..200 {
        let unit = spawn(&mut game, S, a, &number.to_string()).unwrap();
        game.at(S).0.set_property(unit, "pos", [5.0, 5.0]).unwrap();
    }
    game.clear();
    tick(&mut game, S);
    let syncs = game
        .traffic
        .iter()
        .filter(|sent| sent.delivery == Delivery::Unsequenced);
    assert_eq!(
        syncs.map(|sent| sent.bytes.len()).collect::<Vec<_>>(),
        [1163, 1163, 1163, 523]
    );
    assert_eq!(
        game.events().map(|events| events.matches(".pos=").count()),
        [0, 200, 0]
    );
}

#[test]
fn a_hidden_scene_gets_no_calls_and_hides_what_is_spawned_in_it() {
    let mut game = with_spawner(Config::new(Version::V4), &UNITS);
    let b = game.ids[B];
    let outer = spawn(&mut game, S, Target::AllBut(b), "U").unwrap();
    let [inner_spawner, ..] = [S, A, B].map(|end| {
        game.at(end)
            .0
            .add_spawner("Units/U/Spawner", "Units/U", &UNITS)
            .unwrap()
    });
    let (session, host) = game.at(S);
    session
        .spawn(
            host,
            Target::All,
            inner_spawner,
            Source::Listed(0),
            "V",
            &unit_values(1),
        )
        .unwrap();
    game.call(S, Target::All, "Units/U/V", "m_base", &[])
        .unwrap();
    assert_eq!(
        game.call(S, Target::Peer(b), "Units/U", "m_base", &[]),
        Err(CallError::Hidden(b))
    );
    assert_eq!(
        game.events(),
        [
            "",
            "spawned Units/U; spawned Units/U/V; m_base[] from S",
            ""
        ]
    );

    let (session, host) = game.at(S);
    session
        .set_visibility(host, outer, Target::Peer(b), true)
        .unwrap();
    session
        .set_visibility(host, outer, Target::AllBut(b), false)
        .unwrap();
    game.settle();
    assert_eq!(
        game.events(),
        [
            "",
            "despawned; despawned",
            "spawned Units/U; spawned Units/U/V"
        ]
    );
}

#[test]
fn removing_a_spawner_despawns_its_nodes() {
    let (mut game, unit) = with_unit();
    let spawner = game.node(S, "Spawner");
    let (session, host) = game.at(S);
    session.remove_node(host, spawner).unwrap();
    assert_eq!(session.path(unit), None);
    game.settle();
    assert_eq!(game.events(), ["", "despawned", "despawned"]);
}

#[test]
fn a_failed_spawn_leaves_nothing_behind() {
    let mut game = with_spawner(Config::new(Version::V4).with_max_nodes(4), &UNITS);
    let spawner = game.node(S, "Spawner");
    let (session, host) = game.at(S);
    let values = unit_values(1);
    for (index, name, values, expected) in [
        (1, "U", &values[..], ReplicationError::NoSuchScene),
        (0, "a/b", &values, NodeError::InvalidPath.into()),
        (0, "U", &values[..1], ReplicationError::MissingValue("hp")),
        (
            0,
            "U",
            &[("mana", 1.into())],
            ReplicationError::NoSuchProperty,
        ),
    ] {
        assert_eq!(
            session.spawn(
                host,
                Target::All,
                spawner,
                Source::Listed(index),
                name,
                values
            ),
            Err(expected)
        );
    }
    assert_eq!(host.sent, []);
    spawn(&mut game, S, Target::All, "U").unwrap();
    assert_eq!(
        spawn(&mut game, S, Target::All, "U"),
        Err(NodeError::Taken.into())
    );
    assert_eq!(
        spawn(&mut game, S, Target::All, "V"),
        Err(NodeError::Full.into())
    );
    assert_eq!(game.at(S).0.node("Units/V"), None);
}

#[test]
fn a_scene_that_is_declared_differently_is_refused() {
    static SHORT: Spawner = Spawner::new(&[&Scene::new(&[Synchronizer::new(
        "Sync",
        &[Property::always("pos")],
    )])]);
    let mut game = Game::joined(Config::new(Version::V4));
    for (end, spawner) in [(S, &UNITS), (A, &SHORT)] {
        game.at(end)
            .0
            .add_spawner("Spawner", "Units", spawner)
            .unwrap();
    }
    spawn(&mut game, S, Target::All, "U").unwrap();
    let [_, a, b] = game.events();
    assert_eq!(
        a,
        r#"error: the sender replicates "Units/U" differently than is declared here"#
    );
    assert_eq!(b, r#"error: there is no node "Spawner""#);
    assert_eq!(game.at(A).0.node("Units/U"), None);
}

#[test]
fn godot_3_has_no_spawners() {
    let mut game = Game::joined(Config::new(Version::V3));
    assert_eq!(
        game.at(S).0.add_spawner("Spawner", "Units", &UNITS),
        Err(ReplicationError::NeedsGodot4)
    );
}

#[test]
fn a_name_is_read_as_godots_to_int_reads_it() {
    static SCENES: [Scene; 2] = [
        Scene::new(&[]).with_owner(Owner::NamedPeer),
        Scene::new(&[]).with_owner(Owner::NumericName),
    ];
    for (name, expected) in [
        ("42", [42, 42]),
        ("Player_42", [42, 1]),
        ("P4x2", [42, 1]),
        ("4-2", [42, 1]),
        ("Player-42", [1, 1]),
        ("A--042", [42, 1]),
        ("Player", [1, 1]),
        ("4294967338", [42, 42]),
        ("99999999999999999999", [1, 1]),
    ] {
        let authorities = SCENES.each_ref().map(|scene| {
            let mut session = senet_godot::Session::server(Config::new(Version::V4));
            let root = session.add_scene(name, scene).unwrap();
            session.authority(root).unwrap().get()
        });
        assert_eq!(authorities, expected, "{name}");
    }
}

#[test]
fn a_synchronizer_follows_its_authority_there_and_back() {
    let (mut game, _) = with_unit();
    for (hp, owner) in [(2, A), (3, S), (4, B), (5, S)] {
        for end in [S, A, B] {
            let (node, id) = (game.node(end, "Units/U/Sync"), game.ids[owner]);
            game.at(end).0.set_authority(node, id).unwrap();
        }
        let unit = game.node(owner, "Units/U");
        game.at(owner).0.set_property(unit, "hp", hp).unwrap();
        if hp == 5 {
            game.leave(B);
            game.join(B);
        }
        tick(&mut game, owner);
        tick(&mut game, owner);
        for end in [S, A, B] {
            let unit = game.node(end, "Units/U");
            assert_eq!(game.at(end).0.property(unit, "hp"), Some(hp.into()));
        }
    }
}

#[test]
fn a_scene_brings_its_nodes_and_spawners_and_a_spawner_keeps_its_limit() {
    static TOWER: Scene = Scene::new(&[]).with_nodes(&[
        Node::new("Gun", crate::scenes::BASE).with_owner(Owner::NamedPeer),
        Node::spawner(
            "Gun/Spawner",
            "../../Shots",
            &Spawner::new(&[&Scene::new(&[])]).with_limit(1),
        ),
    ]);
    static TOWERS: Spawner = Spawner::new(&[&TOWER]);
    let mut game = with_spawner(Config::new(Version::V4), &TOWERS);
    let spawner = game.node(S, "Spawner");
    let (session, host) = game.at(S);
    let tower = session
        .spawn(host, Target::All, spawner, Source::Listed(0), "2", &[])
        .unwrap();
    let [gun, inner] =
        ["Units/2/Gun", "Units/2/Gun/Spawner"].map(|path| session.node(path).unwrap());
    assert_eq!(session.authority(gun).unwrap().get(), 2);
    for name in ["X", "Y"] {
        let shot = session
            .spawn(host, Target::All, inner, Source::Listed(0), name, &[])
            .unwrap();
        let surplus = session.spawn(host, Target::All, inner, Source::Listed(0), "Z", &[]);
        assert_eq!(surplus, Err(NodeError::SpawnLimit.into()));
        session.remove_node(host, shot).unwrap();
    }
    session.remove_node(host, tower).unwrap();
    game.settle();
    assert_eq!(
        game.events()[A],
        "spawned Units/2; spawned Shots/X; despawned; spawned Shots/Y; despawned; despawned"
    );
}

#[test]
fn an_authority_can_follow_a_property() {
    static PLAYERS: Spawner = Spawner::new(&[&Scene::new(&[
        Synchronizer::new("State", &[Property::on_change("player")]),
        Synchronizer::new("Input", &[Property::always("steer")])
            .with_owner(Owner::Property("player")),
    ])]);
    let mut game = with_spawner(Config::new(Version::V4), &PLAYERS);
    let ([_, a, b], spawner) = (game.ids, game.node(S, "Spawner"));
    let (session, host) = game.at(S);
    let root = session
        .spawn(
            host,
            Target::All,
            spawner,
            Source::Listed(0),
            "P",
            &[("player", a.into())],
        )
        .unwrap();
    game.settle();
    for (owner, next) in [(a, b), (b, a)] {
        for end in [S, A, B] {
            let input = game.node(end, "Units/P/Input");
            assert_eq!(game.at(end).0.authority(input), Some(owner));
        }
        game.at(S).0.set_property(root, "player", next).unwrap();
        tick(&mut game, S);
    }
}
