//! What Godot 3 and Godot 4 both do.

use senet_std::compress::{FastLz, Zlib, Zstd};
use senet_std::godot::{Id, Session, Target, Transfer, Variant, Version};
use senet_std::wire::RangeCoder;

use crate::engine::Engine;
use crate::stage::{A, B, SENET, Stage};

/// GDScript's numbers for them.
const MODES: [(u8, Transfer); 3] = [
    (0, Transfer::UNRELIABLE),
    (1, Transfer::UNRELIABLE_ORDERED),
    (2, Transfer::RELIABLE),
];

/// senet is the server, and both Godots have joined.
pub fn as_server() -> (Stage, Id, Id) {
    let mut stage = Stage::new(Session::server(Stage::config()), 2);
    let [a, b] = [A, B].map(|godot| stage.join(godot, stage.port()));
    all_meet(&mut stage, [(SENET, Id::SERVER), (A, a), (B, b)]);
    (stage, a, b)
}

/// `A` is the server, and senet and `B` have joined. Returns their ids.
pub fn as_client() -> (Stage, Id, Id) {
    let mut stage = Stage::new(Session::client(Stage::config(), 1234), 2);
    let port = stage.serve(A);
    let (us, b) = (stage.dial(port), stage.join(B, port));
    all_meet(&mut stage, [(A, Id::SERVER), (SENET, us), (B, b)]);
    (stage, us, b)
}

fn all_meet(stage: &mut Stage, ends: [(usize, Id); 3]) {
    for (end, _) in ends {
        for (_, id) in ends.into_iter().filter(|&(other, _)| other != end) {
            stage.expect(&[end], format!("joined {id}"));
        }
    }
}

/// Every end calls, and sends bytes, with every form of target. `finish` finds what went astray.
pub fn everyone_reaches_everyone(stage: &mut Stage, ends: [(usize, Id); 3]) {
    let targets = ends.iter().flat_map(|&(_, id)| {
        [
            (i64::from(id.get()), Target::Peer(id)),
            (-i64::from(id.get()), Target::AllBut(id)),
        ]
    });
    for (round, (number, target)) in targets.chain([(0, Target::All)]).enumerate() {
        for (sender, from) in ends
            .into_iter()
            .filter(|&(_, id)| target != Target::Peer(id) && target != Target::AllBut(id))
        {
            if sender == SENET {
                stage.call(target, "hello", &[number.into(), "é".into()]);
                stage
                    .session
                    .send_bytes(
                        &mut stage.host,
                        target,
                        Transfer::RELIABLE,
                        &vec![0; round + 1],
                    )
                    .unwrap();
            } else {
                stage.run(sender, &format!("rpc_id({number}, 'hello', {number}, 'é')"));
                stage.run(sender, &format!("send({}, {number}, 2)", round + 1));
            }
            for (receiver, _) in ends
                .into_iter()
                .filter(|&(end, id)| end != sender && target.includes(id))
            {
                stage.expect(&[receiver], format!("hello {number} é from {from}"));
                stage.expect(&[receiver], format!("{} bytes from {from}", round + 1));
            }
        }
    }
}

fn godot_refuses(stage: &mut Stage, godot: usize) {
    stage.wait(godot, "a refusal", |line| {
        line.contains("RPC 'by_authority' is not allowed")
    });
}

const REFUSED: &str = r#"refused: the sender may not use by_authority on "Game""#;

#[test]
fn senet_serves_two_clients() {
    let (mut stage, a, b) = as_server();
    everyone_reaches_everyone(&mut stage, [(SENET, Id::SERVER), (A, a), (B, b)]);

    stage.call(Target::All, "by_authority", &[]);
    stage.expect(&[A, B], "by_authority from 1");
    stage.run(A, "rpc_id(1, 'by_authority')");
    stage.expect(&[SENET], REFUSED);

    stage.run(B, "leave()");
    stage.expect(&[SENET, A], format!("left {b}"));
    stage.session.kick(&mut stage.host, a).unwrap();
    stage.expect(&[SENET], format!("left {a}"));
    stage.expect(&[A], "left 1");
    stage.finish();
}

#[test]
fn senet_joins_a_server_with_another_client() {
    let (mut stage, us, b) = as_client();
    let server = stage.session.link(Id::SERVER).unwrap();
    let port = stage.host.peer(server).unwrap().route.remote.port();
    everyone_reaches_everyone(&mut stage, [(A, Id::SERVER), (SENET, us), (B, b)]);

    stage.run(A, "rpc('by_authority')");
    stage.expect(&[SENET, B], "by_authority from 1");
    stage.run(B, &format!("rpc_id({us}, 'by_authority')"));
    stage.expect(&[SENET], REFUSED);
    stage.call(Target::SERVER, "by_authority", &[]);
    godot_refuses(&mut stage, A);

    stage.run(B, "leave()");
    stage.expect(&[SENET, A], format!("left {b}"));
    stage.session.kick(&mut stage.host, Id::SERVER).unwrap();
    stage.expect(&[A], format!("left {us}"));
    stage.expect(&[SENET], "left 1");

    stage.dial(port);
    stage.expect(&[SENET], "joined 1");
    stage.expect(&[A], format!("joined {us}"));
    stage.run(A, &format!("kick({us})"));
    stage.expect(&[SENET], "left 1");
    stage.expect(&[A], format!("left {us}"));
    stage.finish();
}

/// senet is the server, and `A` has joined.
fn with_one_client(mut stage: Stage) -> (Stage, Id) {
    let a = stage.join(A, stage.port());
    stage.expect(&[SENET], format!("joined {a}"));
    stage.expect(&[A], "joined 1");
    (stage, a)
}

fn lone_server() -> Stage {
    Stage::new(Session::server(Stage::config()), 1)
}

#[test]
fn every_transfer_mode_is_relayed_and_fragmented() {
    let (mut stage, a, b) = as_server();
    for (mode, transfer) in MODES {
        // Either side may drop an unreliable packet, so many are sent and one must arrive.
        let len = 3000 + usize::from(mode);
        for _ in 0..10 {
            stage.run(A, &format!("send({len}, 0, {mode})"));
            stage
                .session
                .send_bytes(&mut stage.host, Target::Peer(b), transfer, &vec![0; len])
                .unwrap();
        }
        stage.expect(&[SENET, B], format!("{len} bytes from {a}"));
        stage.expect(&[B], format!("{len} bytes from 1"));
    }
}

#[test]
fn godot_returns_every_value_unchanged() {
    let (mut stage, a) = with_one_client(lone_server());
    let version = Engine::get().version;
    let vectors = match version {
        Version::V3 => include_str!("../../../../proto/godot/tests/godot/vectors/godot3.json"),
        _ => include_str!("../../../../proto/godot/tests/godot/vectors/godot4.json"),
    };
    let vectors: serde_json::Value = serde_json::from_str(vectors).unwrap();
    for vector in vectors["variants"].as_array().unwrap() {
        // An object's id comes back as that of a stand-in, and Godot 4 loses a lone empty byte array.
        if vector["type"] == "Object" || vector["value"] == "PackedByteArray([])" {
            continue;
        }
        let captured = hex::decode(vector["hex"].as_str().unwrap()).unwrap();
        let value = Variant::decode(version, &captured).unwrap();
        stage.call(Target::Peer(a), "echo", &[value]);
        stage.expect(
            &[SENET],
            format!("echoed {}", hex::encode(value.to_bytes(version).unwrap())),
        );
    }
    stage.finish();
}

#[test]
fn every_compression_mode_works_both_ways() {
    for mode in 1..=4 {
        let mut stage = lone_server();
        match mode {
            1 => stage.host.set_compressor(RangeCoder::new()),
            2 => stage.host.set_compressor(FastLz::default()),
            3 => stage.host.set_compressor(Zlib::default()),
            _ => stage.host.set_compressor(Zstd::default()),
        }
        stage.run(A, &format!("compress({mode})"));
        let (mut stage, a) = with_one_client(stage);

        stage.run(A, "send(100000, 1, 2)");
        stage.expect(&[SENET], format!("100000 bytes from {a}"));
        stage
            .session
            .send_bytes(
                &mut stage.host,
                Target::All,
                Transfer::RELIABLE,
                &[7; 100_000],
            )
            .unwrap();
        stage.expect(&[A], "100000 bytes from 1");
        let stats = stage.host.stats();
        assert!(
            stats.bytes_sent.max(stats.bytes_received) < 100_000,
            "mode {mode}: {stats:?}"
        );
        stage.finish();
    }
}

#[test]
fn a_refused_client_is_told() {
    let mut stage = Stage::new(Session::server(Stage::config()), 2);
    stage.host.set_accepting(false);
    stage.join(A, stage.port());
    stage.expect(&[A], "connection failed");

    stage.host.set_accepting(true);
    stage.session.set_accepting(false);
    stage.join(B, stage.port());
    stage.expect(&[SENET], "rejected: new connections are refused");
    stage.expect(&[B], "left 1");
}

#[test]
fn without_relaying_a_client_knows_only_the_server() {
    let (mut stage, a) = with_one_client(Stage::new(
        Session::server(Stage::config().with_relay(false)),
        2,
    ));
    let b = stage.join(B, stage.port());
    stage.expect(&[SENET], format!("joined {b}"));
    stage.expect(&[B], "joined 1");
    stage.run(A, "rpc('hello', 1, 'x')");
    stage.expect(&[SENET], format!("hello 1 x from {a}"));
    stage.call(Target::All, "by_authority", &[]);
    stage.expect(&[A, B], "by_authority from 1");
    stage.finish();
}
