//! What only Godot 4 does.

use senet_std::godot::{Admission, CallError, Id, Rpc, Script, Session, Source, Target, Variant};

use crate::any_version::{as_client, as_server, everyone_reaches_everyone};
use crate::engine::TIMEOUT;
use crate::stage::{A, B, SENET, Stage};

#[test]
fn senet_drives_a_scene_for_a_client_and_a_late_joiner() {
    let mut stage = Stage::new(Session::server(Stage::config()), 2);
    let a = stage.join(A, stage.port());
    stage.expect(&[SENET], format!("joined {a}"));

    let spawner = stage.session.node("Game/Spawner").unwrap();
    let values = [("pos", Variant::from([1.0, 2.0])), ("hp", 300.into())];
    let unit = stage
        .session
        .spawn(
            &mut stage.host,
            Target::All,
            spawner,
            Source::Listed(0),
            "U",
            &values,
        )
        .unwrap();
    stage
        .session
        .call(&mut stage.host, Target::All, unit, "poke", &[])
        .unwrap();
    stage.expect(&[A], "spawned U at (1.0, 2.0) with 300 hp");
    stage.expect(&[A], "U.poke from 1");
    for (property, value, text) in [
        ("pos", Variant::from([3.0, 4.0]), "(3.0, 4.0)"),
        ("label", "ace".into(), "ace"),
        ("hp", 5.into(), "5"),
    ] {
        stage.session.set_property(unit, property, value).unwrap();
        stage.expect(&[A], format!("U.{property} = {text}"));
    }

    let b = stage.join(B, stage.port());
    stage.expect(&[B], "spawned U at (3.0, 4.0) with 5 hp");
    stage.expect(&[B], "U.label = ace");
    stage
        .session
        .set_visibility(&mut stage.host, unit, Target::Peer(b), false)
        .unwrap();
    stage.expect(&[B], "despawned U");
    stage.session.remove_node(&mut stage.host, unit).unwrap();
    stage.expect(&[A], "despawned U");

    let name = a.to_string();
    let argument = [Variant::from(name.as_str()), 9.into()];
    let source = Source::Custom(argument[..].into());
    stage
        .session
        .spawn(
            &mut stage.host,
            Target::All,
            spawner,
            source,
            &name,
            &values,
        )
        .unwrap();
    stage.expect(&[A, B], format!("spawned {a} at (1.0, 2.0) with 300 hp"));
    stage.run(A, &format!("get_node('Units/{a}').set('steer', -1)"));
    stage.expect(&[SENET, B], format!("{a}.steer = -1"));
    stage.run(A, &format!("get_node('Units/{a}').rpc_id(1, 'poke')"));
    stage.expect(&[SENET], format!("{a}.poke from {a}"));
}

#[test]
fn senet_follows_a_scene_and_steers_its_own_unit() {
    let mut stage = Stage::new(Session::client(Stage::config(), 1234), 2);
    let port = stage.serve(A);
    stage.run(A, "get_node('Units').add_child(make_unit('U', 300))");
    let us = stage.dial(port);
    stage.expect(&[SENET], "spawned U at (0.0, 0.0) with 300 hp");
    for (property, value, text) in [
        ("pos", "Vector2(3, 4)", "(3.0, 4.0)"),
        ("label", "'ace'", "ace"),
        ("hp", "5", "5"),
    ] {
        stage.run(
            A,
            &format!("get_node('Units/U').set('{property}', {value})"),
        );
        stage.expect(&[SENET], format!("U.{property} = {text}"));
    }
    stage.run(A, "get_node('Units/U').queue_free()");
    stage.expect(&[SENET], "despawned");
    assert_eq!(stage.session.node("Game/Units/U"), None);

    stage.run(A, &format!("get_node('Spawner').spawn(['{us}', 9])"));
    stage.expect(&[SENET], format!("spawned {us} at (0.0, 0.0) with 9 hp"));
    let own = stage.session.node(&format!("Game/Units/{us}")).unwrap();
    stage.session.set_property(own, "steer", -1).unwrap();
    stage.join(B, port);
    stage.expect(&[A, B], format!("{us}.steer = -1"));
}

#[test]
fn differing_scripts_stop_calls_in_both_roles() {
    static OTHER: &Script = &Script::new([
        Rpc::any_peer("hello"),
        Rpc::any_peer("wave"),
        Rpc::any_peer("x"),
        Rpc::any_peer("y"),
    ]);
    for (mut stage, _, b) in [as_server, as_client].into_iter().map(|start| start()) {
        stage
            .session
            .remove_node(&mut stage.host, stage.game)
            .unwrap();
        let game = stage.session.add_node("Game", OTHER).unwrap();
        stage.run(
            B,
            &format!("rpc_id({}, 'hello', 1, 'x')", stage.session.id()),
        );

        let mismatch = format!(
            r#"peer {b} has other RPC methods on "Game"; ours are ["hello", "wave", "x", "y"]"#
        );
        stage.expect(&[SENET], format!("refused: {mismatch}"));
        stage.wait(B, "a mismatch", |line| {
            line.contains("rpc node checksum failed")
        });
        let called = stage
            .session
            .call(&mut stage.host, Target::Peer(b), game, "wave", &[]);
        assert!(matches!(called, Err(CallError::Mismatch(found)) if found.to_string() == mismatch));
    }
}

#[test]
fn senet_authenticates_one_client_and_turns_another_down() {
    let mut stage = Stage::new(
        Session::server(Stage::config().with_authentication(TIMEOUT)),
        2,
    );
    let [a, b] = [(A, "sesame"), (B, "barley")].map(|(godot, password)| {
        stage.run(godot, "authenticate()");
        let id = stage.join(godot, stage.port());
        stage.expect(&[godot], "authenticating 1");
        stage.run(
            godot,
            &format!("multiplayer.send_auth(1, '{password}'.to_utf8_buffer())"),
        );
        stage.expect(&[SENET], format!("authenticating {id}"));
        stage.expect(&[SENET], format!("auth {password} from {id}"));
        id
    });
    stage.session.send_auth(&mut stage.host, a, b"ok").unwrap();
    assert_eq!(
        stage.session.complete_auth(&mut stage.host, a),
        Ok(Admission::Waiting)
    );
    stage.expect(&[A], "auth ok from 1");
    stage.run(A, "multiplayer.complete_auth(1)");
    stage.expect(&[SENET], format!("joined {a}"));
    stage.expect(&[A], "joined 1");

    stage.session.kick(&mut stage.host, b).unwrap();
    stage.expect(&[SENET], format!("auth failed {b}"));
    stage.expect(&[B], "auth failed 1");
    stage.finish();
}

#[test]
fn senet_authenticates_to_a_server() {
    let mut stage = Stage::new(
        Session::client(Stage::config().with_authentication(TIMEOUT), 1234),
        1,
    );
    stage.run(A, "authenticate()");
    let port = stage.serve(A);
    let us = stage.dial(port);
    stage.expect(&[SENET], "authenticating 1");
    stage
        .session
        .send_auth(&mut stage.host, Id::SERVER, b"sesame")
        .unwrap();
    assert_eq!(
        stage.session.complete_auth(&mut stage.host, Id::SERVER),
        Ok(Admission::Waiting)
    );
    stage.expect(&[A], format!("authenticating {us}"));
    stage.expect(&[A], format!("auth sesame from {us}"));
    stage.run(A, &format!("multiplayer.complete_auth({us})"));
    stage.expect(&[SENET], "joined 1");
    stage.expect(&[A], format!("joined {us}"));
    stage.finish();
}

#[test]
fn senet_is_one_peer_of_a_mesh() {
    for numbers in [[1, 20, 30], [30, 1, 20]] {
        let [us, a, b] = numbers.map(|number| Id::new(number).unwrap());
        let mut stage = Stage::new(Session::new(Stage::config().with_mesh(), us), 2);
        stage.run(A, &format!("create_mesh({a})"));
        stage.run(B, &format!("create_mesh({b})"));

        stage.mesh_peer = Some(a);
        stage.run(A, &format!("dial_mesh_peer({us}, {})", stage.port()));
        stage.expect(&[SENET], format!("joined {a}"));
        stage.mesh_peer = Some(b);
        let port: u16 = stage
            .run(B, &format!("accept_mesh_peer({us})"))
            .parse()
            .unwrap();
        stage.host.connect(("127.0.0.1", port), 0).unwrap();

        stage.expect(&[SENET], format!("joined {b}"));
        stage.expect(&[A, B], format!("joined {us}"));
        // Godot reads its links in the order of adding, and must read a spawn before a sync of it.
        let port = stage.run(A, &format!("accept_mesh_peer({b})"));
        stage.run(B, &format!("dial_mesh_peer({a}, {port})"));
        stage.expect(&[A], format!("joined {b}"));
        stage.expect(&[B], format!("joined {a}"));
        everyone_reaches_everyone(&mut stage, [(SENET, us), (A, a), (B, b)]);

        if us == Id::SERVER {
            let spawner = stage.session.node("Game/Spawner").unwrap();
            let values = [("pos", Variant::from([1.0, 2.0])), ("hp", 3.into())];
            let name = a.to_string();
            stage
                .session
                .spawn(
                    &mut stage.host,
                    Target::All,
                    spawner,
                    Source::Listed(0),
                    &name,
                    &values,
                )
                .unwrap();
            stage.expect(&[A, B], format!("spawned {a} at (1.0, 2.0) with 3 hp"));
            stage.run(A, &format!("get_node('Units/{a}').set('steer', -1)"));
            stage.expect(&[SENET, B], format!("{a}.steer = -1"));
        }
        stage.run(A, "leave()");
        stage.expect(&[SENET, B], format!("left {a}"));
        stage.call(Target::All, "hello", &[1.into(), "still".into()]);
        stage.expect(&[B], format!("hello 1 still from {us}"));
    }
}

#[test]
fn a_call_on_a_node_that_godot_lacks_holds_nothing_up() {
    static LONELY: &Script = &Script::new([Rpc::any_peer("wave")]);
    let (mut stage, a, _) = as_server();
    let node = stage.session.add_node("Game/Lonely", LONELY).unwrap();
    stage
        .session
        .call(&mut stage.host, Target::Peer(a), node, "wave", &[])
        .unwrap();
    stage.call(Target::Peer(a), "by_authority", &[]);
    stage.expect(&[A], "by_authority from 1");
}
