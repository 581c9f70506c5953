//! The game in `game/` is played to the same end against Godot, against a senet server with no
//! declaration written by hand, and through the relay.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use senet_godot_project::Project;
use senet_std::godot::{self, Event, Id, NodeId, Session, Source, Target, Value, Variant};
use senet_std::{Config, Host};

use crate::engine::{Engine, Process};

mod game {
    include!(concat!(env!("OUT_DIR"), "/game.rs"));
}

use game::scenes::{main, player, shot};
use game::scripts;

/// The rules that a Godot host has in GDScript.
struct Server {
    host: Host,
    session: Session,
    nicknames: BTreeMap<Id, String>,
    players: BTreeMap<Id, NodeId>,
    shots: Vec<(NodeId, f32)>,
}

impl Server {
    fn run(&mut self, is_over: &AtomicBool) {
        let mut inbox = self.host.inbox();
        while !is_over.load(Ordering::Relaxed) {
            let tick = self.host.now() + Duration::from_millis(30);
            while let Some(event) = {
                let left = tick - self.host.now();
                self.host.service(&mut inbox, left).unwrap()
            } {
                let event = self
                    .session
                    .handle_event(self.host.now(), &mut self.host, event);
                event.into_iter().for_each(|event| self.handle(event));
            }
            self.step();
        }
    }

    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Call {
                from,
                node,
                method,
                arguments,
                ..
            } => {
                if let Some(scripts::lobby::Call::Register { nickname }) =
                    scripts::lobby::Call::parse(method, arguments).unwrap()
                {
                    self.register(from, nickname);
                } else if let Some(scripts::player::Call::Fire { speed }) =
                    scripts::player::Call::parse(method, arguments).unwrap()
                {
                    self.fire(node, speed as f32);
                }
            }
            Event::Left { peer, .. } => {
                self.nicknames.remove(&peer);
                self.session
                    .remove_node(&mut self.host, self.players.remove(&peer).unwrap())
                    .unwrap();
                self.send_roster();
            }
            Event::Refused { .. } | Event::Mismatch(_) => panic!("{event:?}"),
            _ => {}
        }
    }

    fn register(&mut self, peer: Id, nickname: &str) {
        self.nicknames.insert(peer, nickname.into());
        self.send_roster();
        let spawner = self.node(main::player_spawner::PATH);
        for (&id, nickname) in self.nicknames.iter().filter(|_| self.nicknames.len() >= 2) {
            self.players.entry(id).or_insert_with(|| {
                let values = [
                    (player::POSITION, [0.0, 0.0].into()),
                    (player::NICKNAME, nickname.as_str().into()),
                    (player::SHOTS, 0.into()),
                ];
                self.session
                    .spawn(
                        &mut self.host,
                        Target::All,
                        spawner,
                        main::player_spawner::PLAYER,
                        &format!("Player_{id}"),
                        &values,
                    )
                    .unwrap()
            });
        }
    }

    fn send_roster(&mut self) {
        let (names, lobby) = (
            Value::from(Vec::from_iter(self.nicknames.values().cloned())),
            self.session.node("Lobby").unwrap(),
        );
        scripts::lobby::Call::SetRoster {
            names: (&names).into(),
        }
        .send(&mut self.session, &mut self.host, Target::All, lobby)
        .unwrap();
    }

    fn fire(&mut self, shooter: NodeId, speed: f32) {
        let (nickname, shots) = (
            player::nickname(&self.session, shooter).unwrap().to_owned(),
            player::shots(&self.session, shooter).unwrap(),
        );
        player::set_shots(&mut self.session, shooter, shots + 1).unwrap();
        let (spawner, name) = (
            self.node(main::shot_spawner::PATH),
            format!("Shot{}", self.shots.len()),
        );
        let (source, values) = (
            Source::Custom(nickname.as_str().into()),
            [(shot::POSITION, Variant::from([0.0, 0.0]))],
        );
        self.shots.push((
            self.session
                .spawn(&mut self.host, Target::All, spawner, source, &name, &values)
                .unwrap(),
            speed,
        ));
        scripts::player::Call::Cheer { times: None }
            .send(&mut self.session, &mut self.host, Target::All, shooter)
            .unwrap();
    }

    fn step(&mut self) {
        let session = &mut self.session;
        for &node in self.players.values() {
            let ([x, y], [steer, _]) = (
                player::position(session, node).unwrap(),
                player::input_direction(session, node).unwrap_or_default(),
            );
            player::set_position(session, node, [(x + steer).min(10.0), y]).unwrap();
        }
        for &(node, speed) in &self.shots {
            let [x, y] = shot::position(session, node).unwrap();
            shot::set_position(session, node, [x, (y + speed).min(6.0)]).unwrap();
        }
        session.synchronize(&mut self.host).unwrap();
    }

    fn node(&self, path: &str) -> NodeId {
        self.session
            .node(&format!("{}/{path}", main::NAME))
            .unwrap()
    }
}

fn start(role: &str, nickname: &str, port: u16, room: &str) -> Process {
    let script =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../proto/godot/src/relay/relay_peer.gd");
    let settings = [
        ("ROLE", role),
        ("NICKNAME", nickname),
        ("PORT", &port.to_string()),
        ("ROOM", room),
    ];
    Process::spawn(
        Engine::get()
            .command_in("game")
            .envs(settings)
            .env("RELAY_SCRIPT", script.canonicalize().unwrap()),
    )
}

/// What the game prints once `players` have walked and `shooters` have fired.
fn state(players: &[&str], shooters: &[&str]) -> String {
    let walked = players
        .iter()
        .map(|name| format!("{name} at 10 with 1 shots, steering 0"));
    let things = walked.chain(shooters.iter().map(|name| format!("shot of {name} at 6")));
    format!(
        "| state: {}; {}",
        players.join(" "),
        Vec::from_iter(things).join("; ")
    )
}

/// `ada` is in the lobby. `bo` starts the game, `cy` joins late, and `bo` leaves. Returns `cy`.
fn play(ada: &Process, join: impl Fn(&str) -> Process) -> Process {
    let bo = join("bo");
    for player in [ada, &bo] {
        player.prints_without_errors(&[
            &state(&["ada", "bo"], &["ada", "bo"]),
            "| ada cheers 1",
            "| bo cheers 1",
        ]);
    }
    let cy = join("cy");
    for player in [ada, &bo, &cy] {
        player.prints_without_errors(&[
            &state(&["ada", "bo", "cy"], &["ada", "bo", "cy"]),
            "| cy cheers 1",
        ]);
    }
    bo.quit();
    for player in [ada, &cy] {
        player.prints_without_errors(&[&state(&["ada", "cy"], &["ada", "bo", "cy"])]);
    }
    cy
}

mod godot_4 {
    use super::*;

    #[test]
    fn with_a_godot_host() {
        let ada = start("host", "ada", 0, "");
        let port = ada.prints("hosting on ").parse().unwrap();
        play(&ada, |name| start("client", name, port, ""));
    }

    struct StopOnDrop<'a>(&'a AtomicBool);

    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    fn with_a_senet_server(declare: impl FnOnce(&mut Session)) {
        let host = Host::bind("127.0.0.1:0", Config::new().with_channels(255)).unwrap();
        let (port, mut session) = (
            host.local_addr().port(),
            Session::server(godot::Config::new(game::VERSION)),
        );
        declare(&mut session);
        let mut server = Server {
            host,
            session,
            nicknames: BTreeMap::new(),
            players: BTreeMap::new(),
            shots: Vec::new(),
        };
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| server.run(&is_over));
            let _stop = StopOnDrop(&is_over);
            play(&start("client", "ada", port, ""), |name| {
                start("client", name, port, "")
            });
        });
    }

    #[test]
    fn with_a_senet_server_from_a_build_script() {
        with_a_senet_server(|session| game::start(session).unwrap());
    }

    #[test]
    fn with_a_senet_server_that_reads_the_project() {
        let project = Project::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("game")).unwrap();
        assert_eq!(project.unknowns().len(), 0);
        with_a_senet_server(|session| project.declare().start(session).unwrap());
    }

    #[test]
    fn through_the_commands_relay() {
        let (_relay, port) = crate::programs::start(
            "senet",
            &["serve", "--bind", "127.0.0.1:0", "--godot-relay", "--quiet"],
        );
        for (role, room) in [("client", ""), ("relay client", "a room")] {
            let ada = start("relay host", "ada", port, room);
            ada.prints("hosting on ");
            let cy = play(&ada, |name| start(role, name, port, room));
            ada.quit();
            cy.prints("the host has left");
        }
    }
}
