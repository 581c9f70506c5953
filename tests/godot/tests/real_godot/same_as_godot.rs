//! Each test plays one script against a Godot server and against a senet server, and compares what
//! the clients report.

use std::time::Duration;

use senet_std::Config;
use senet_std::godot::{self, Id, NodeId, Session, Source, Target, Transfer, Variant};

use crate::stage::{A, B, C, SENET, Stage};

const CHANNEL_3: Transfer = Transfer::RELIABLE.with_channel(3);

/// The clients are `A` and `B`. The server is `C` or `SENET`.
struct Game {
    stage: Stage,
    server: usize,
    port: u16,
    clients: Vec<(usize, Id)>,
    transcript: Vec<String>,
}

fn compare(script: impl Fn(&mut Game)) {
    compare_with(Config::new(), Stage::config(), script);
}

fn compare_with(host: Config, config: godot::Config, script: impl Fn(&mut Game)) {
    let [godot, senet] = [C, SENET].map(|server| {
        let mut stage = Stage::with_host(host, Session::server(config), 0);
        let port = match server {
            SENET => stage.port(),
            _ => stage.serve(C),
        };
        let mut game = Game {
            stage,
            server,
            port,
            clients: Vec::new(),
            transcript: Vec::new(),
        };
        script(&mut game);
        game.transcript
    });
    assert!(!godot.is_empty());
    assert_eq!(senet, godot);
}

impl Game {
    fn dial(&mut self, client: usize) -> Id {
        let id = self.stage.join(client, self.port);
        self.clients.push((client, id));
        id
    }

    fn join(&mut self, client: usize) -> Id {
        let id = self.dial(client);
        self.stage.expect(&[self.server], format!("joined {id}"));
        self.stage.expect(&[client], "joined 1");
        id
    }

    /// Has the server do one thing, which is given in GDScript and in Rust.
    fn serve(&mut self, gdscript: &str, rust: impl FnOnce(&mut Stage)) {
        match self.server {
            SENET => rust(&mut self.stage),
            godot => drop(self.stage.run(godot, gdscript)),
        }
    }

    fn spawn(&mut self, scene: u8, name: &str) {
        self.serve(&format!("add_unit({scene}, '{name}')"), |stage| {
            spawn(stage, scene, name);
        });
    }

    /// `node` is the unit, or one of its children.
    fn set(&mut self, node: &str, property: &str, value: i64) {
        let gdscript = format!("get_node('Units/{node}').set('{property}', {value})");
        self.serve(&gdscript, |stage| {
            let root = unit(stage, node.split('/').next().unwrap());
            stage.session.set_property(root, property, value).unwrap();
        });
    }

    /// Sets an authority on the client `A`, then on the server.
    fn set_authority(&mut self, node: &str, peer: Id) {
        let gdscript = format!("get_node('Units/{node}').set_multiplayer_authority({peer})");
        self.stage.run(A, &gdscript);
        self.serve(&gdscript, |stage| {
            let node = unit(stage, node);
            stage.session.set_authority(node, peer).unwrap();
        });
    }

    /// Adds to the transcript all that `client` reports up to `last`, errors included.
    #[track_caller]
    fn record(&mut self, client: usize, last: &str) {
        for mut line in self.stage.reports_until(client, last) {
            for (end, id) in &self.clients {
                line = line.replace(&id.to_string(), ["<A>", "<B>"][*end]);
            }
            self.transcript.push(line);
        }
    }
}

fn unit(stage: &Stage, path: &str) -> NodeId {
    stage.session.node(&format!("Game/Units/{path}")).unwrap()
}

fn spawn(stage: &mut Stage, scene: u8, name: &str) -> NodeId {
    let spawner = stage.session.node("Game/Spawner").unwrap();
    let values = [("hp", Variant::from(1)), ("pos", [0.0, 0.0].into())];
    let values = &values[..if scene == 0 { 2 } else { 1 }];
    let (host, source) = (&mut stage.host, Source::Listed(scene));
    let spawned = stage
        .session
        .spawn(host, Target::All, spawner, source, name, values);
    spawned.unwrap()
}

mod godot_3 {
    use super::*;

    #[test]
    fn a_call_before_a_kick_arrives_first() {
        compare(|game| {
            let a = game.join(A);
            game.serve(
                &format!("[rpc_id({a}, 'hello', 1, 'bye'), kick({a})]"),
                |stage| {
                    stage.call(Target::Peer(a), "hello", &[1.into(), "bye".into()]);
                    stage.session.kick(&mut stage.host, a).unwrap();
                },
            );
            game.record(A, "left 1");
            assert_eq!(game.transcript, ["hello 1 bye from 1", "left 1"]);
        });
    }
}

mod godot_4 {
    use senet_std::godot::{Rpc, Script};

    use super::*;

    #[test]
    fn a_synchronizer_of_a_child_is_no_part_of_the_spawn() {
        compare(|game| {
            game.join(A);
            game.spawn(1, "H");
            game.record(A, "spawned H at (0.0, 0.0) with 1 hp");
            game.set("H/Inputs", "steer", 4);
            game.record(A, "Inputs.steer = 4");
            game.set("H", "hp", 2);
            game.record(A, "H.hp = 2");
        });
    }

    #[test]
    fn a_synchronizer_that_is_lent_and_taken_back_syncs_again() {
        compare(|game| {
            let a = game.join(A);
            game.spawn(1, "H");
            game.record(A, "spawned H at (0.0, 0.0) with 1 hp");
            for hp in [2, 4] {
                game.set_authority("H/State", a);
                game.stage
                    .run(A, &format!("get_node('Units/H').set('hp', {hp})"));
                game.stage.expect(&[game.server], format!("H.hp = {hp}"));
                game.set_authority("H/State", Id::SERVER);
                game.set("H", "hp", hp + 1);
                game.record(A, &format!("H.hp = {}", hp + 1));
            }
            game.join(B);
            game.stage.expect(&[B], format!("joined {a}"));
            game.record(B, "spawned H at (0.0, 0.0) with 5 hp");
            game.set("H", "hp", 6);
            game.record(B, "H.hp = 6");
        });
    }

    #[test]
    fn a_name_with_digits_among_letters_names_a_peer() {
        compare(|game| {
            let a = game.join(A);
            let name = format!("Player_{a}");
            game.spawn(0, &name);
            game.record(A, &format!("spawned {name} at (0.0, 0.0) with 1 hp"));
            game.stage
                .run(A, &format!("get_node('Units/{name}').set('steer', 3)"));
            game.stage
                .expect(&[game.server], format!("{name}.steer = 3"));
        });
    }

    /// The client completes first, so that the server's completion and `then` leave together.
    fn authenticate(game: &mut Game, gdscript: &str, then: impl FnOnce(&mut Stage)) {
        game.serve("authenticate()", |_| {});
        game.stage.run(A, "authenticate()");
        let a = game.dial(A);
        game.record(A, "authenticating 1");
        game.stage.run(A, "multiplayer.complete_auth(1)");
        game.stage.idle(Duration::from_millis(500));
        game.serve(
            &format!("[multiplayer.complete_auth({a}), {gdscript}]"),
            |stage| {
                let _ = stage.session.complete_auth(&mut stage.host, a).unwrap();
                then(stage);
            },
        );
    }

    #[test]
    fn an_authentication_timeout_of_zero_is_none() {
        let config = Stage::config().with_authentication(Duration::ZERO);
        compare_with(Config::new(), config, |game| {
            authenticate(game, "0", |_| {});
            game.record(A, "joined 1");
        });
    }

    #[test]
    fn another_channel_does_not_overtake_the_end_of_authentication() {
        let config = Stage::config().with_authentication(crate::engine::TIMEOUT);
        compare_with(Config::new(), config, |game| {
            let gdscript =
                "multiplayer.send_bytes('x'.to_ascii_buffer(), 0, 2, 3), rpc('echoed', 0)";
            authenticate(game, gdscript, |stage| {
                let (session, host) = (&mut stage.session, &mut stage.host);
                session
                    .send_bytes(host, Target::All, CHANNEL_3, b"x")
                    .unwrap();
                let arguments = &[0.into()];
                let called = session.call_with(
                    host,
                    Target::All,
                    stage.game,
                    "echoed",
                    arguments,
                    CHANNEL_3,
                );
                called.unwrap();
            });
            game.record(A, "echoed from 1");
        });
    }

    #[test]
    fn a_call_on_another_channel_does_not_overtake_its_spawn() {
        compare(|game| {
            game.join(A);
            for name in ('a'..='t').map(|letter| format!("U{letter}")) {
                game.serve(&format!("add_unit(0, '{name}').rpc('prod')"), |stage| {
                    let unit = spawn(stage, 0, &name);
                    let called =
                        stage
                            .session
                            .call(&mut stage.host, Target::All, unit, "prod", &[]);
                    called.unwrap();
                });
                game.record(A, &format!("{name}.prod from 1"));
            }
        });
    }

    fn both_join(game: &mut Game) -> (Id, Id) {
        let (a, b) = (game.join(A), game.join(B));
        game.stage.expect(&[A], format!("joined {b}"));
        game.stage.expect(&[B], format!("joined {a}"));
        (a, b)
    }

    #[test]
    fn the_relay_keeps_the_order_of_two_channels() {
        compare(|game| {
            let (a, b) = both_join(game);
            game.stage
                .run(A, &format!("burst({b}, 1, 100, [3, 0, 0, 3, 5])"));
            game.stage.run(A, &format!("send(1000, {b}, 2)"));
            game.record(B, &format!("1000 bytes from {a}"));
            assert_eq!(game.transcript.len(), 101);
        });
    }

    fn small_queues() -> Config {
        Config::new()
            .with_max_message(32 << 10)
            .with_peer_memory(32 << 10)
    }

    #[test]
    fn a_relayed_burst_waits_for_room() {
        compare_with(small_queues(), Stage::config(), |game| {
            let (a, b) = both_join(game);
            // `B` stands still while the burst comes.
            game.stage.start(B, "stall(700)");
            game.stage.run(A, &format!("burst({b}, 4000, 60, [0])"));
            game.stage.expect(&[B], "= 0");
            game.record(B, &format!("4059 bytes from {a}"));
        });
    }

    #[test]
    fn a_late_joiner_to_a_large_world_gets_in() {
        compare_with(small_queues(), Stage::config(), |game| {
            let name = |number| format!("{}{number}", "U".repeat(400));
            let long = "U".repeat(400);
            game.serve(&format!("add_units('{long}', 300)"), |stage| {
                (0..300).for_each(|number| _ = spawn(stage, 1, &name(number)));
            });
            game.join(A);
            game.record(A, &format!("spawned {} at (0.0, 0.0) with 1 hp", name(299)));
            assert_eq!(game.transcript.len(), 300);
        });
    }

    /// Both servers find the mismatch at the first call. Godot then runs the call, and senet does not.
    #[test]
    fn the_first_call_is_checked_in_both_directions() {
        static OTHER: &Script = &Script::new([
            Rpc::any_peer("a"),
            Rpc::any_peer("b"),
            Rpc::any_peer("c"),
            Rpc::any_peer("d"),
        ]);
        let is_mismatch =
            |line: &str| line.contains("checksum failed") || line.contains("other RPC methods");
        for server_calls in [true, false] {
            compare(|game| {
                game.serve("rpc_config('say', {'rpc_mode': 1})", |stage| {
                    stage
                        .session
                        .remove_node(&mut stage.host, stage.game)
                        .unwrap();
                    stage.game = stage.session.add_node("Game", OTHER).unwrap();
                });
                let a = game.join(A);
                if server_calls {
                    // The number of `a` is that of the client's `by_authority`.
                    game.serve("rpc('by_authority')", |stage| {
                        stage.call(Target::All, "a", &[])
                    });
                } else {
                    game.stage.run(A, "rpc_id(1, 'echoed', 0)");
                }
                game.stage.wait(game.server, "a mismatch", is_mismatch);
                let error = game.stage.wait(A, "a mismatch", is_mismatch);
                game.transcript.push(error);

                game.serve(&format!("send(1, {a}, 2)"), |stage| {
                    let sent =
                        stage
                            .session
                            .send_bytes(&mut stage.host, Target::All, CHANNEL_3, b"x");
                    sent.unwrap();
                });
                game.stage
                    .run(A, "multiplayer.send_bytes('x'.to_ascii_buffer(), 1, 2, 3)");
                let mut reports = game.stage.reports_until(A, "1 bytes from 1");
                reports.extend(
                    game.stage
                        .reports_until(game.server, &format!("1 bytes from {a}")),
                );
                let ran = reports
                    .iter()
                    .any(|line| line.contains(" from ") && !line.contains("bytes"));
                assert_eq!(ran, game.server != SENET, "{reports:#?}");
            });
        }
    }
}
