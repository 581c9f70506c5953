//! Three sessions do what three Godot processes did, and must send the same packets.

use std::time::Duration;

use senet_godot::{
    Admission, CallError, Config, Fixed, Heap, Id, Source, Storage, Target, Transfer, Variant,
    Version,
};
use senet_transport::{Delivery, Instant};
use serde_json::Value as Json;

use crate::game::{A, B, Game, NAMES, S, Sent};
use crate::scenes::*;
use crate::{unhex, vectors};

struct Replay<T: Storage> {
    game: Game<T>,
    steps: std::vec::IntoIter<Json>,
}

impl<T: Storage> Replay<T> {
    fn new(config: Config, name: &str) -> Self {
        let transcript = vectors(config.version)[name].take();
        let ids = ["A", "B"].map(|end| transcript["ids"][end].as_u64().unwrap() as u32);
        let steps = transcript["steps"].as_array().unwrap().clone().into_iter();
        Self {
            game: Game::new(config, ids),
            steps,
        }
    }

    fn to(&self, end: usize) -> Target {
        Target::Peer(self.game.ids[end])
    }

    fn all_but(&self, end: usize) -> Target {
        Target::AllBut(self.game.ids[end])
    }

    /// Compares the traffic with the next step's, in each direction. Returns that step, and our events.
    fn check(&mut self) -> (Json, [String; 3]) {
        self.game.settle();
        let step = self.steps.next().unwrap();
        let mut theirs: Vec<_> = step["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(captured)
            .collect();
        let mut ours: Vec<_> = self
            .game
            .traffic
            .drain(..)
            .filter(|sent| !is_probe(&sent.bytes))
            .map(|sent| outline(&sent))
            .collect();
        for traffic in [&mut theirs, &mut ours] {
            traffic.sort_by_key(|line| line[..3].to_owned());
        }
        assert_eq!(ours, theirs, "in {}", step["action"]);
        (step, self.game.events())
    }

    /// As [`Self::check`], for a call by `caller`: the same peers must run it, and refuse it.
    fn check_call(&mut self, caller: usize, run_locally: bool) {
        let (step, events) = self.check();
        for (end, events) in events.iter().enumerate() {
            let observed = step["observed"][NAMES[end]]
                .as_array()
                .into_iter()
                .flatten();
            let theirs: Vec<_> = observed.map(|line| gist(line.as_str().unwrap())).collect();
            let ours: Vec<_> = events.split_terminator("; ").map(gist).collect();
            if end == caller {
                assert_eq!(run_locally, !theirs.is_empty(), "in {}", step["action"]);
            } else {
                assert_eq!(ours, theirs, "in {}", step["action"]);
            }
        }
    }

    fn call(
        &mut self,
        end: usize,
        target: Target,
        path: &str,
        method: &str,
        arguments: &[Variant<'_>],
    ) {
        let called = self
            .game
            .call(end, target, path, method, arguments)
            .unwrap();
        self.check_call(end, called.run_locally);
    }

    fn bytes(&mut self, end: usize, target: Target, transfer: Transfer, bytes: &[u8]) {
        let (session, host) = self.game.at(end);
        session.send_bytes(host, target, transfer, bytes).unwrap();
        self.check_call(end, false);
    }

    fn join(&mut self, client: usize) -> [String; 3] {
        self.game.join(client);
        self.check().1
    }

    /// Passes over a step in which we mean to differ.
    fn skip(&mut self, note: &str) {
        assert_eq!(self.steps.next().unwrap()["note"], note);
        self.game.clear();
    }

    fn both_join(&mut self) {
        assert_eq!(self.join(A), ["joined A", "joined S", ""]);
        assert_eq!(self.join(B), ["joined B", "joined B", "joined S; joined A"]);
    }

    fn both_go(mut self) {
        self.game.leave(B);
        assert_eq!(self.check().1, ["left B", "left B", "left S"]);
        let a = self.game.ids[A];
        let (session, host) = self.game.at(S);
        session.kick(host, a).unwrap();
        assert_eq!(self.check().1, ["left A", "left S", ""]);
        assert_eq!(self.steps.len(), 0);
    }
}

/// Whether it is an announcement of the multiplayer root, or its answer. Godot sends none.
fn is_probe(packet: &[u8]) -> bool {
    match packet {
        [7, 3, _, _, _, _, message @ ..] => is_probe(message),
        _ => matches!(packet, [1, .., 0x80, b'.', 0] | [2, 1, _, _, _, 0x80]),
    }
}

/// The method, property or outcome that a line of a log is about.
fn gist(line: &str) -> &str {
    let line = line.trim_start_matches('(').trim_start_matches("Leaf.");
    line.split(['(', '[', '=', ' ', ':']).next().unwrap()
}

fn outline(sent: &Sent) -> String {
    let direction = format!("{}>{} {}", NAMES[sent.from], NAMES[sent.to], sent.channel);
    let mut bytes = sent.bytes.clone();
    if bytes.len() > 1400 {
        return format!("{direction} {} bytes", bytes.len());
    }
    // A sync's counter follows Godot's frame rate.
    if let [6, low, high, ..] | [7, 3, _, _, _, _, 6, low, high, ..] = &mut bytes[..] {
        (*low, *high) = (0, 0);
    }
    format!("{direction} {:?} {}", sent.delivery, hex::encode(bytes))
}

fn captured(message: &Json) -> Option<String> {
    let (from, to) = message["dir"].as_str()?.split_once('>')?;
    let [from, to] = [from, to].map(|name| NAMES.iter().position(|&known| known == name).unwrap());
    let delivery = match message["flags"].as_str()? {
        "reliable" => Delivery::Reliable,
        "unsequenced" => Delivery::Unsequenced,
        _ => Delivery::Unreliable,
    };
    let bytes = match message["fragment"].as_str() {
        None => unhex(&message["hex"]),
        Some("1/2") => vec![0; message["total"].as_u64()? as usize],
        Some(_) => return None,
    };
    Some(outline(&Sent {
        from,
        to,
        channel: message["channel"].as_u64()? as u8,
        delivery,
        bytes,
    }))
}

fn greetings<T: Storage>(replay: &mut Replay<T>) {
    replay.both_join();
    for _ in 0..2 {
        replay.call(A, Target::SERVER, "Game", "hello", &[7.into(), "hi".into()]);
    }
    for _ in 0..2 {
        replay.call(
            A,
            Target::All,
            "Game",
            "hello",
            &[(-1).into(), "all".into()],
        );
    }
}

fn godot_3<T: Storage>() {
    let mut replay = Replay::<T>::new(Config::new(Version::V3), "transcript");
    replay.game.add_everywhere("Game", GAME_3);
    replay.game.add_everywhere("Game/Sub/Leaf", LEAF);
    greetings(&mut replay);
    replay.call(
        A,
        replay.to(B),
        "Game",
        "hello",
        &[1.5.into(), Variant::Nil],
    );
    replay.call(
        A,
        replay.all_but(S),
        "Game",
        "hello",
        &[true.into(), "".into()],
    );
    replay.call(
        A,
        replay.all_but(B),
        "Game",
        "hello",
        &[0.into(), "".into()],
    );

    let node = replay.game.node(A, "Game");
    let (session, host) = replay.game.at(A);
    session
        .call_with(
            host,
            Target::All,
            node,
            "pos",
            &[[1.0, 2.0].into()],
            Transfer::UNRELIABLE,
        )
        .unwrap();
    replay.check_call(A, false);
    let rset = |replay: &mut Replay<T>, end, target, hp: i32, transfer| {
        let node = replay.game.node(end, "Game");
        let (session, host) = replay.game.at(end);
        let called = session
            .rset(host, target, node, "hp", hp.into(), transfer)
            .unwrap();
        replay.check_call(end, called.run_locally);
    };
    rset(&mut replay, A, Target::All, 42, Transfer::RELIABLE);
    rset(&mut replay, A, Target::SERVER, 43, Transfer::UNRELIABLE);

    replay.call(S, Target::All, "Game", "on_puppet", &[1.into()]);
    replay.call(S, Target::All, "Game", "on_puppet", &[2.into()]);
    replay.call(S, replay.all_but(A), "Game", "on_puppet", &[3.into()]);
    let b = replay.to(B);
    rset(&mut replay, S, b, 5, Transfer::RELIABLE);
    replay.call(A, Target::All, "Game", "on_master", &[4.into()]);
    replay.call(A, Target::All, "Game", "on_puppet", &[5.into()]);
    replay.call(A, Target::All, "Game", "everyone", &[]);
    replay.call(A, Target::SERVER, "Game", "not_rpc", &[]);
    replay.call(B, replay.to(A), "Game/Sub/Leaf", "ping", &[]);

    replay.bytes(A, Target::All, Transfer::RELIABLE, &[1, 2, 3]);
    replay.bytes(A, replay.to(B), Transfer::UNRELIABLE, &[4]);
    replay.bytes(S, replay.to(A), Transfer::UNRELIABLE_ORDERED, &[5]);
    replay.bytes(A, Target::SERVER, Transfer::RELIABLE, &[0; 2000]);
    replay.bytes(A, Target::SERVER, Transfer::UNRELIABLE, &[0; 2000]);
    replay.both_go();
}

fn godot_4<T: Storage>() {
    let mut replay = Replay::<T>::new(Config::new(Version::V4), "transcript_rpc");
    replay.game.add_everywhere("Game", GAME_4);
    greetings(&mut replay);
    replay.call(
        A,
        replay.all_but(S),
        "Game",
        "hello",
        &[true.into(), "".into()],
    );
    replay.call(
        A,
        replay.all_but(B),
        "Game",
        "hello",
        &[false.into(), Variant::Nil],
    );
    replay.call(A, replay.to(B), "Game", "pos", &[[1.0, 2.0].into()]);
    replay.call(A, replay.to(B), "Game", "ordered", &[1.into()]);
    replay.call(A, replay.to(B), "Game", "chan3", &[1.into()]);

    let mut many = [127, -128, 128, -32768, 32768, -1 << 31, 1 << 31]
        .map(Variant::Int)
        .to_vec();
    many.push(0.1.into());
    replay.call(A, Target::SERVER, "Game", "many", &many);
    replay.call(
        A,
        Target::SERVER,
        "Game",
        "one",
        &[Variant::Bytes(&[1, 2, 3])],
    );
    replay.skip("empty byte array: looks like no arguments");
    replay.call(
        A,
        Target::SERVER,
        "Game",
        "hello",
        &[Variant::Bytes(&[1, 2, 3]), 1.into()],
    );
    replay.call(
        A,
        Target::SERVER,
        "Game",
        "one",
        &[[Variant::Int(1), true.into()][..].into()],
    );
    let typed = hex::decode("1c00010002000000010000000200000001000000").unwrap();
    replay.call(
        A,
        Target::SERVER,
        "Game",
        "one",
        &[Variant::decode(Version::V4, &typed).unwrap()],
    );
    replay.call(A, Target::All, "Game", "everyone", &[]);
    replay.call(S, Target::All, "Game", "by_authority", &[1.into()]);
    replay.call(S, replay.all_but(A), "Game", "by_authority", &[2.into()]);
    replay.call(A, Target::All, "Game", "by_authority", &[3.into()]);

    replay.bytes(A, Target::All, Transfer::RELIABLE, &[1, 2, 3]);
    replay.bytes(A, replay.all_but(S), Transfer::UNRELIABLE, &[4]);
    replay.bytes(A, replay.all_but(B), Transfer::RELIABLE, &[5]);
    replay.bytes(
        S,
        replay.to(A),
        Transfer::UNRELIABLE_ORDERED.with_channel(1),
        &[6],
    );
    replay.bytes(A, Target::SERVER, Transfer::RELIABLE, &[0; 2000]);
    replay.bytes(A, Target::SERVER, Transfer::UNRELIABLE, &[0; 2000]);
    numbering(&mut replay);
    replay.both_go();
}

/// How Godot 4 numbers methods and nodes, and what happens when the two sides' lists differ.
fn numbering<T: Storage>(replay: &mut Replay<T>) {
    replay.game.add_everywhere("Game/Order", ORDER);
    replay.call(A, Target::SERVER, "Game/Order", "zeta", &[]);
    for method in ["Upper", "_under", "a10", "a2", "m_base", "native_cfg"] {
        replay
            .game
            .call(A, Target::SERVER, "Game/Order", method, &[])
            .unwrap();
    }
    replay.check_call(A, false);

    // Godot ran `Upper` here, both times.
    replay.game.at(S).0.add_node("Game/Odd", ORDER).unwrap();
    replay.game.at(A).0.add_node("Game/Odd", BASE).unwrap();
    replay
        .game
        .call(A, Target::SERVER, "Game/Odd", "m_base", &[])
        .unwrap();
    let [server, ..] = replay.game.events();
    replay.steps.next().unwrap();
    assert!(
        server.starts_with("error") && !server.contains("Upper[]"),
        "{server}"
    );
    let again = replay
        .game
        .call(A, Target::SERVER, "Game/Odd", "m_base", &[]);
    assert!(matches!(again, Err(CallError::Mismatch(_))));
    replay.skip("after the mismatch");

    replay.game.at(A).0.add_node("Game/Lonely", BASE).unwrap();
    replay.call(A, Target::SERVER, "Game/Lonely", "m_base", &[]);
    for number in 0..260 {
        let path = format!("Game/N{number}");
        replay.game.clear();
        replay.game.add_everywhere(&path, BASE);
        replay
            .game
            .call(A, Target::SERVER, &path, "m_base", &[])
            .unwrap();
    }
    replay.check_call(A, false);
    replay.call(A, Target::SERVER, "Game/N259", "m_base", &[]);
}

#[test]
fn godot_3_calls() {
    godot_3::<Heap>();
}

#[test]
fn godot_3_calls_without_an_allocator() {
    godot_3::<Fixed<2, 2, 2048>>();
}

#[test]
fn godot_4_calls() {
    godot_4::<Heap>();
}

#[test]
fn godot_4_calls_without_an_allocator() {
    // Unoptimised code copies the three sessions about.
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    thread
        .spawn(godot_4::<Fixed<2, 264, 2048, 16>>)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn godot_4_authentication() {
    let config = Config::new(Version::V4).with_authentication(Duration::from_secs(3));
    let mut replay = Replay::<Heap>::new(config, "transcript_auth");
    replay.skip("sets auth_callback");
    replay.skip("max_channels = 4");
    assert_eq!(replay.join(A), ["authenticating A", "authenticating S", ""]);

    let a = replay.game.ids[A];
    let (session, host) = replay.game.at(A);
    session.send_auth(host, Id::SERVER, b"pw").unwrap();
    assert_eq!(replay.check().1, ["auth [112, 119] from A", "", ""]);
    let (session, host) = replay.game.at(S);
    session.send_auth(host, a, b"ok").unwrap();
    assert_eq!(replay.check().1, ["", "auth [111, 107] from S", ""]);
    let (session, host) = replay.game.at(S);
    assert_eq!(session.complete_auth(host, a), Ok(Admission::Waiting));
    assert_eq!(replay.check().1, ["", "", ""]);
    let (session, host) = replay.game.at(A);
    assert_eq!(
        session.complete_auth(host, Id::SERVER),
        Ok(Admission::Joined)
    );
    assert_eq!(replay.check().1, ["joined A", "", ""]);

    replay.game.join(B);
    let (session, host) = replay.game.at(S);
    assert_eq!(session.poll_timeout(), Some(Instant::from_millis(3000)));
    session.handle_timeout(Instant::from_millis(2999), host);
    assert!(host.closed.is_empty());
    session.handle_timeout(Instant::from_millis(3000), host);
    assert_eq!(session.poll_timeout(), None);
    assert_eq!(
        replay.check().1,
        [
            "authenticating B; auth failed B",
            "",
            "authenticating S; auth failed S"
        ]
    );
    assert_eq!(replay.steps.len(), 0);
}

/// The capture leaves out a sync that repeats an earlier one, so this does too.
fn tick(replay: &mut Replay<Heap>, end: usize, seen: &mut Vec<String>) {
    let (session, host) = replay.game.at(end);
    session.synchronize(host).unwrap();
    host.sent.retain(|sent| {
        let is_repeat = sent.delivery == Delivery::Unsequenced && seen.contains(&outline(sent));
        seen.push(outline(sent));
        !is_repeat
    });
    replay.game.settle();
}

#[test]
fn godot_4_replication() {
    let mut replay = Replay::<Heap>::new(Config::new(Version::V4), "transcript_replication");
    let seen = &mut Vec::new();
    let [spawner, ..] = [S, A, B].map(|end| {
        replay
            .game
            .at(end)
            .0
            .add_spawner("Game/Spawner", "Game/Units", &UNITS)
            .unwrap()
    });
    replay.join(A);

    let (session, host) = replay.game.at(S);
    let u1 = session
        .spawn(
            host,
            Target::All,
            spawner,
            Source::Listed(0),
            "U1",
            &unit_values(300),
        )
        .unwrap();
    tick(&mut replay, S, seen);
    assert_eq!(
        replay.check().1[A],
        r#"spawned Game/Units/U1; Game/Units/U1.label=String("a")"#
    );
    for (property, value) in [
        ("pos", Variant::from([3.0, 4.0])),
        ("label", "bc".into()),
        ("hp", 5.into()),
    ] {
        replay
            .game
            .at(S)
            .0
            .set_property(u1, property, value)
            .unwrap();
        tick(&mut replay, S, seen);
        assert_eq!(
            replay.check().1[A],
            format!("Game/Units/U1.{property}={value:?}")
        );
    }

    let argument = [Variant::from("U2"), 9.into()];
    let (session, host) = replay.game.at(S);
    let u2 = session
        .spawn(
            host,
            Target::All,
            spawner,
            Source::Custom(argument[..].into()),
            "U2",
            &unit_values(100),
        )
        .unwrap();
    tick(&mut replay, S, seen);
    replay.check();

    replay.game.join(B);
    tick(&mut replay, S, seen);
    replay.check();
    let (theirs, late_joiner) = (
        replay.game.node(B, "Game/Units/U1"),
        &replay.game.ends[B].session,
    );
    assert_eq!(late_joiner.property(theirs, "pos"), Some([3.0, 4.0].into()));
    assert_eq!(late_joiner.property(theirs, "label"), Some("bc".into()));

    let a = replay.to(A);
    let (session, host) = replay.game.at(S);
    session
        .set_visibility(host, u2, Target::All, false)
        .unwrap();
    session.set_visibility(host, u2, a, true).unwrap();
    tick(&mut replay, S, seen);
    replay.check();

    let (session, host) = replay.game.at(S);
    session.remove_node(host, u1).unwrap();
    session.remove_node(host, u2).unwrap();
    assert_eq!(replay.check().1, ["", "despawned; despawned", "despawned"]);

    let a = replay.game.ids[A];
    let [_, fixed, _] = [S, A, B].map(|end| {
        let (session, _) = replay.game.at(end);
        let root = session.add_scene("Game/Fixed", &UNIT).unwrap();
        session.set_authority(root, a).unwrap();
        root
    });
    replay.check();
    for (property, value) in unit_values(100) {
        replay
            .game
            .at(A)
            .0
            .set_property(fixed, property, value)
            .unwrap();
    }
    tick(&mut replay, A, seen);
    tick(&mut replay, A, seen);
    let values = r#"Game/Fixed.pos=Vector2([1.0, 2.0]); Game/Fixed.hp=Int(100); Game/Fixed.label=String("a")"#;
    assert_eq!(replay.check().1, [values, "", values]);
    assert_eq!(replay.steps.len(), 0);
}
