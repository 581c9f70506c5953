//! `senet serve --room`, with members on real sockets.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use senet_std::room::{EndReason, JoinMode, Room, RoomConfig, RoomEvent, Target};
use senet_std::{Config, Delivery, Host};
use serde_json::{Value, json};

use crate::support::{PATIENCE, Senet, Signal, command, run};

const SERVE: &str = "serve --room --timeout 120s";

struct Member {
    host: Host,
    room: Room,
    inbox: Box<[u8]>,
    heard: Vec<Vec<u8>>,
    moved: Option<SocketAddr>,
    ended: Option<EndReason>,
}

impl Member {
    fn join(server: SocketAddr, seed: u64) -> Self {
        Self::join_as(JoinMode::JoinOrCreate, server, seed)
    }

    fn join_as(mode: JoinMode, server: SocketAddr, seed: u64) -> Self {
        let mut host = Host::bind("127.0.0.1:0", Config::new()).unwrap();
        let config = RoomConfig::new()
            .with_name("pub".parse().unwrap())
            .with_mode(mode)
            .with_timeout(PATIENCE)
            .with_join_timeout(PATIENCE);
        let room = Room::join(host.now(), &mut host, server, config, &[], seed).unwrap();
        Self {
            inbox: host.inbox(),
            host,
            room,
            heard: Vec::new(),
            moved: None,
            ended: None,
        }
    }

    fn run(&mut self) {
        let mut incoming = self
            .host
            .service(&mut self.inbox, Duration::from_millis(1))
            .unwrap();
        while let Some(event) = self
            .room
            .poll_event(self.host.now(), &mut self.host, &mut incoming)
        {
            match event {
                RoomEvent::Message { payload, .. } => self.heard.push(payload.to_vec()),
                RoomEvent::Moved { server, .. } => self.moved = Some(server),
                RoomEvent::Ended { reason, .. } => self.ended = Some(reason),
                _ => {}
            }
        }
    }

    fn say(&mut self, text: &[u8]) {
        self.room
            .send(&mut self.host, Target::All, 0, Delivery::Reliable, text)
            .unwrap();
    }
}

#[track_caller]
fn until(members: &mut [Member], done: impl Fn(&Member) -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !members.iter().all(&done) {
        assert!(Instant::now() < deadline, "the members waited in vain");
        members.iter_mut().for_each(Member::run);
    }
}

fn pair(server: SocketAddr) -> [Member; 2] {
    let mut members = [1, 2].map(|seed| Member::join(server, seed));
    until(&mut members, |member| member.room.members().count() == 2);
    members
}

/// Writes all at once, so that the server never sees a part.
fn write(path: &Path, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

fn next_named(senet: &Senet, name: &str) -> Value {
    let mut events =
        std::iter::repeat_with(|| serde_json::from_str::<Value>(&senet.line()).unwrap());
    events.find(|event| event["event"] == name).unwrap()
}

#[test]
fn it_relays_reports_its_rooms_and_closes_them_when_stopped() {
    let (senet, address) = Senet::listening(SERVE);
    let mut members = pair(address);

    members.iter_mut().for_each(|member| member.say(b"hello"));
    until(&mut members, |member| member.heard == [b"hello"]);
    senet.signal(Signal::INT);
    until(&mut members, |member| {
        member.ended == Some(EndReason::Closed)
    });

    let events = senet.finish().success().objects();
    let rooms: Vec<_> = events
        .iter()
        .filter(|event| event["event"] == "room")
        .collect();
    let room =
        |members| json!({"event": "room", "name": "pub", "members": members, "capacity": 16});
    assert_eq!(rooms, [&room(1), &room(2)]);
    assert!(events.iter().all(|event| event["event"] != "message"));
}

#[test]
fn it_logs_joins_refusals_and_departures() {
    let (senet, address) = Senet::listening(SERVE);
    let mut members = pair(address);
    let refused = Member::join_as(JoinMode::Create, address, 3);
    until(&mut [refused], |member| member.ended.is_some());
    let Member { room, host, .. } = &mut members[0];
    let leaver = room.me().unwrap();
    room.leave(host.now(), host);
    until(&mut members, |member| member.room.members().count() < 2);
    senet.signal(Signal::INT);
    until(&mut members, |member| member.ended.is_some());

    let log = senet.finish().success().stderr;
    for line in [
        "joined match=pub player=2",
        "refused match=pub reason=a room of that name exists",
        &format!("left match=pub player={leaver} reason=Left"),
    ] {
        assert!(log.contains(line), "{log}");
    }
}

#[test]
fn it_moves_its_rooms_to_a_successor_and_exits() {
    let folder = tempfile::tempdir().unwrap();
    let [key, drain] = ["key", "drain"].map(|name| folder.path().join(name));
    write(&key, "sixteen bytes or more");
    let (old, address) = Senet::listening(&format!("{SERVE} --drain-file {}", drain.display()));
    let (_new, successor) = Senet::listening(&format!("{SERVE} --handover-key {}", key.display()));
    let mut members = pair(address);

    write(&drain, &format!("{successor} {}\n", key.display()));
    assert_eq!(
        next_named(&old, "draining")["successor"],
        successor.to_string()
    );
    until(&mut members, |member| member.moved == Some(successor));
    old.finish().success();

    members
        .iter_mut()
        .for_each(|member| member.say(b"still here"));
    until(&mut members, |member| member.heard == [b"still here"]);
}

#[test]
fn without_a_successor_it_refuses_joins_and_exits_after_its_last_room() {
    let folder = tempfile::tempdir().unwrap();
    let drain = folder.path().join("drain");
    let (senet, address) = Senet::listening(&format!("{SERVE} --drain-file {}", drain.display()));
    let mut members = pair(address);

    write(&drain, "");
    assert_eq!(next_named(&senet, "draining")["successor"], Value::Null);
    let mut late = [Member::join(address, 3)];
    until(&mut late, |member| member.ended.is_some());
    assert_eq!(
        late[0].ended.unwrap().to_string(),
        "refused: the server is draining"
    );
    members
        .iter_mut()
        .for_each(|member| member.say(b"last orders"));
    until(&mut members, |member| member.heard == [b"last orders"]);
    drop((late, members));

    senet.finish().success();
}

#[test]
fn bad_files_and_flags_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("short");
    write(&file, "short");
    let serve = |flags: &str| {
        run(
            &format!("serve --bind 127.0.0.1:0 {flags} {}", file.display()),
            b"",
        )
    };

    serve("--room --handover-key").failure("too short");
    serve("--room --drain-file").failure("would drain at once");
    serve("--drain-file").wrong_usage("--room");
    serve("--room --echo --drain-file").wrong_usage("--echo");
}

#[test]
fn under_agones_it_is_ready_serves_metrics_and_drains_on_sigterm() {
    let agones = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let port = agones.server_addr().to_ip().unwrap().port();
    let calls = std::thread::spawn(move || {
        let mut calls = Vec::new();
        while calls.last().is_none_or(|call| call != "/shutdown") {
            let request = agones.recv_timeout(PATIENCE).unwrap().unwrap();
            calls.push(request.url().to_owned());
            request.respond(tiny_http::Response::empty(200)).unwrap();
        }
        calls
    });
    let mut serve = command(&format!(
        "{SERVE} --json --bind 127.0.0.1:0 --metrics 127.0.0.1:0"
    ));
    let senet = Senet::spawn(serve.env("AGONES_SDK_HTTP_PORT", port.to_string()));
    let [address, metrics] = ["listening", "metrics"].map(|name| {
        senet.event(name)["address"]
            .as_str()
            .unwrap()
            .parse::<SocketAddr>()
            .unwrap()
    });
    let mut members = pair(address);
    let scrape = || {
        let (mut stream, mut text) = (TcpStream::connect(metrics).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut text).unwrap();
        text
    };
    // Each round trip is sampled once a second, and Agones is told as often.
    let samples = |text: &str| {
        text.lines().find_map(|line| {
            line.strip_prefix("senet_round_trip_seconds_count ")?
                .parse::<u32>()
                .ok()
        })
    };
    until(&mut members, |_| samples(&scrape()) >= Some(6));
    assert!(scrape().contains("senet_players 2"));

    senet.signal(Signal::TERM);
    next_named(&senet, "draining");
    members
        .iter_mut()
        .for_each(|member| member.say(b"still here"));
    until(&mut members, |member| member.heard == [b"still here"]);
    for Member { host, room, .. } in &mut members {
        room.leave(host.now(), host);
    }
    until(&mut members, |member| {
        member.ended.is_some() && member.host.is_idle()
    });

    senet.finish().success();
    assert_eq!(calls.join().unwrap()[..2], ["/ready", "/health"]);
}
