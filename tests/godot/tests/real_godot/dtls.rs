//! Debian's Godot has no DTLS in its ENet. `dtls.gd` puts Godot's own DTLS, the same code that
//! official builds use there, around its ENet's datagrams.

use std::path::Path;

use senet_std::dtls::Dtls;
use senet_std::godot::{Id, Session, Target, Transfer};

use crate::engine::{Engine, Process};
use crate::programs::program;
use crate::stage::{A, SENET, Stage};

/// Has `A` make an RSA key and a certificate, and returns their files.
fn identity(stage: &mut Stage, name: &str) -> [String; 2] {
    let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    stage.run(A, &format!("dtls().make_identity('{}')", stem.display()));
    ["crt", "key"].map(|extension| format!("{}.{extension}", stem.display()))
}

fn exchange(stage: &mut Stage, godot: Id) {
    let us = stage.session.id();
    stage.expect(&[SENET], format!("joined {godot}"));
    stage.expect(&[A], format!("joined {us}"));
    stage.run(A, &format!("send(20000, {us}, 2)"));
    stage.expect(&[SENET], format!("20000 bytes from {godot}"));
    stage
        .session
        .send_bytes(
            &mut stage.host,
            Target::All,
            Transfer::RELIABLE,
            &[7; 20_000],
        )
        .unwrap();
    stage.call(Target::All, "hello", &[1.into(), "x".into()]);
    stage.expect(&[A], format!("20000 bytes from {us}"));
    stage.expect(&[A], format!("hello 1 x from {us}"));
}

#[test]
fn godot_verifies_a_senet_server() {
    let mut stage = Stage::new(Session::server(Stage::config()), 1);
    let [certificate, key] =
        identity(&mut stage, "server").map(|file| std::fs::read(file).unwrap());
    stage
        .host
        .set_dtls(Dtls::server(&certificate, &key).unwrap());
    let port = stage.run(A, &format!("dtls().dial({})", stage.port()));
    let a = stage.join(A, port.parse().unwrap());
    exchange(&mut stage, a);
}

#[test]
fn senet_pins_a_godot_server() {
    let mut stage = Stage::new(Session::client(Stage::config(), 1234), 1);
    let [certificate, _] = identity(&mut stage, "client");
    stage
        .host
        .set_dtls(Dtls::pinned(&std::fs::read(certificate).unwrap()).unwrap());
    let port = stage.serve(A);
    let port = stage.run(A, &format!("dtls().listen({port})"));
    stage.dial(port.parse().unwrap());
    exchange(&mut stage, Id::SERVER);
}

#[test]
fn the_command_has_it_in_both_roles() {
    let (engine, mut stage) = (
        Engine::get(),
        Stage::new(Session::server(Stage::config()), 1),
    );
    let [certificate, key] = identity(&mut stage, "command");
    let compress = Vec::from_iter(engine.compresses.then_some("--compress"));
    let serve = [
        "serve",
        "--bind",
        "127.0.0.1:0",
        "--godot",
        engine.major(),
        "--dtls-cert",
        &certificate,
        "--dtls-key",
        &key,
    ];
    let (_server, port) = crate::programs::start("senet", &[&serve[..], &compress].concat());
    let inner = stage.run(A, &format!("dtls().dial({port})"));
    stage.join(A, inner.parse().unwrap());
    stage.expect(&[A], "joined 1");

    let connect = [
        "connect",
        &format!("127.0.0.1:{port}"),
        "--data",
        "77",
        "--dtls-pin",
        &certificate,
    ];
    let _client = Process::spawn(program("senet").args(connect).args(&compress));
    stage.expect(&[A], "joined 77");
}
