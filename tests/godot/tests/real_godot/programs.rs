//! The example and the command, as a reader of the manual would run them.

use std::process::Command;

use senet_std::godot::Session;

use crate::engine::{Engine, Process};
use crate::stage::{A, B, Stage};

/// A program of this workspace, which must have been built.
pub fn program(name: &str) -> Command {
    let test = std::env::current_exe().unwrap();
    Command::new(test.ancestors().nth(2).unwrap().join(name))
}

/// Starts a server, and returns its port.
pub fn start(name: &str, arguments: &[&str]) -> (Process, u16) {
    let server = Process::spawn(program(name).args(arguments));
    let port = server.prints("listening on 127.0.0.1:").parse().unwrap();
    (server, port)
}

#[test]
fn the_example_project_and_the_example_server_call_each_other() {
    let engine = Engine::get();
    let (server, port) = start("examples/godot", &[engine.major(), "127.0.0.1:0"]);
    let game = Process::spawn(
        engine
            .command("../../backend-std/examples/godot")
            .env("PORT", port.to_string()),
    );
    server.prints(r#"is "Godot""#);
    game.prints("The server says: Welcome, Godot!");
}

#[test]
fn the_command_admits_announces_and_relays() {
    let engine = Engine::get();
    let mut arguments = vec!["serve", "--bind", "127.0.0.1:0", "--godot", engine.major()];
    arguments.extend(engine.compresses.then_some("--compress"));
    let (_server, port) = start("senet", &arguments);

    let mut stage = Stage::new(Session::server(Stage::config()), 2);
    let [a, b] = [A, B].map(|godot| stage.join(godot, port));
    stage.expect(&[A, B], "joined 1");
    stage.expect(&[A], format!("joined {b}"));
    stage.expect(&[B], format!("joined {a}"));
    for round in 0..2 {
        stage.run(A, &format!("rpc('hello', {round}, 'x')"));
        stage.expect(&[B], format!("hello {round} x from {a}"));
    }
    stage.run(B, "leave()");
    stage.expect(&[A], format!("left {b}"));
    stage.finish();
}
