//! Tests that need other programs, on real sockets. `.ci/steps/40-real-programs.sh` runs them.
//!
//! A missing program fails its test.

mod command;
mod cube2;
mod libenet;
mod work;

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;
use std::{env, thread};

use senet_std::{Event, Host};
use senet_tests::libenet::PATIENCE;
use senet_tests::ms;

/// A child process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts a `senet` subcommand on a free loopback port, and returns its address and later events.
fn senet(arguments: &[&str]) -> (Running, SocketAddr, Receiver<serde_json::Value>) {
    let program = env::current_exe()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name("senet");
    let child = Command::new(program)
        .args(arguments)
        .args(["--bind", "127.0.0.1:0", "--json"])
        .stdout(Stdio::piped())
        .spawn();
    let mut running = Running(child.expect("`cargo build -p senet-cli` has run"));
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
    let listening: serde_json::Value =
        serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
    let (sender, events) = mpsc::channel();
    thread::spawn(move || {
        for line in lines.map_while(Result::ok) {
            let _ = sender.send(serde_json::from_str(&line).unwrap());
        }
    });
    (
        running,
        listening["address"].as_str().unwrap().parse().unwrap(),
        events,
    )
}

/// A proxy to `server` that loses a tenth of the datagrams each way.
fn lossy_proxy(server: SocketAddr) -> (Running, SocketAddr) {
    let (running, address, _) = senet(&[
        "proxy",
        "--loss",
        "10%",
        "--seed",
        "1",
        "--to",
        &server.to_string(),
    ]);
    (running, address)
}

/// Services `host` until `pick` returns something. It is also called, with `None`, while idle.
fn service_until<T>(host: &mut Host, mut pick: impl FnMut(Option<Event<'_>>) -> Option<T>) -> T {
    let (mut inbox, start) = (host.inbox(), Instant::now());
    loop {
        assert!(
            start.elapsed() < PATIENCE,
            "nothing came of {:?}",
            host.stats()
        );
        if let Some(picked) = pick(host.service(&mut inbox, ms(2)).unwrap()) {
            return picked;
        }
    }
}

/// Runs the calling test again under `wrapper`, with `variable` set to `value`.
fn rerun_under(wrapper: &[&str], variable: &str, value: &str) {
    let output = Command::new(wrapper[0])
        .args(&wrapper[1..])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(variable, value)
        .output()
        .unwrap_or_else(|error| panic!("{} is needed: {error}", wrapper[0]));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "{stdout}{stderr}"
    );
}
