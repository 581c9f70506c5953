//! `senet connect`, against `senet serve` and against hosts inside the test.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use rustix::pty::{self, OpenptFlags};
use senet_std::Delivery::Reliable;
use senet_std::{Config, DisconnectReason};
use serde_json::json;

use crate::player::{Player, noise};
use crate::support::{Senet, Signal, closed_pipe, command, run, socket};

fn echo_server(flags: &str) -> (Senet, SocketAddr) {
    Senet::listening(&format!("serve --echo --quiet {flags}"))
}

/// A host inside the test, and a `connect` to it whose stdin is still open.
fn pair(config: Config, flags: &str) -> (Player, Senet) {
    let server = Player::listen(config);
    let client = Senet::start(&format!("connect {} {flags}", server.host.local_addr()));
    (server, client)
}

/// A terminal, and a thread that returns what was written to it.
fn terminal() -> (File, thread::JoinHandle<Vec<u8>>) {
    let screen =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen)
        .and_then(|()| pty::unlockpt(&screen))
        .unwrap();
    let path = pty::ptsname(&screen, Vec::new())
        .unwrap()
        .into_string()
        .unwrap();
    let terminal = File::options().write(true).open(path).unwrap();
    let shown = thread::spawn(move || {
        let mut shown = Vec::new();
        // A terminal's end is an error, not an end of file.
        let _ = File::from(screen).read_to_end(&mut shown);
        shown
    });
    (terminal, shown)
}

#[test]
fn each_line_without_its_end_is_a_message() {
    let (mut server, client) = pair(Config::new(), "");
    let client = client.feed(b"unix\nwindows\r\n\n\r\nin\rside\ncaf\xe9\0\nunended");
    assert_eq!(server.end(), DisconnectReason::Remote);
    let expected: [&[u8]; 7] = [
        b"unix",
        b"windows",
        b"",
        b"",
        b"in\rside",
        b"caf\xe9\0",
        b"unended",
    ];
    assert_eq!(server.payloads(), expected);
    assert_eq!(client.finish().success().stderr, "");
}

#[test]
fn flags_reach_the_server() {
    let (server, address) = Senet::listening("serve");
    for (channel, delivery) in [(0, "reliable"), (3, "unreliable"), (7, "unsequenced")] {
        let flags = format!("--channel {channel} --delivery {delivery} --data 0x2A");
        run(
            &format!("connect localhost:{} {flags}", address.port()),
            b"hi\n",
        )
        .success();

        assert_eq!(server.event("connected")["data"], 42);
        let message = server.event("message");
        assert_eq!(
            (&message["channel"], &message["delivery"]),
            (&json!(channel), &json!(delivery))
        );
        assert_eq!(server.event("disconnected")["reason"], "remote");
    }
}

#[test]
fn many_lines_come_back_in_order_through_small_pools() {
    let (_server, address) = echo_server("--memory 128KiB --peers 2");
    let lines: String = (0..20_000)
        .map(|number| format!("line {number}\n"))
        .collect();
    let outcome = run(
        &format!("connect {address} --memory 128KiB --expect 20000"),
        lines.as_bytes(),
    );
    assert!(outcome.success().text() == lines);
}

#[test]
fn a_file_comes_back_intact_through_a_bad_link() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name).display().to_string());
    for (len, flags) in [
        (3 << 20, ""),
        (300_000, "--classic"),
        (100_000, "--checksum --compress --mtu 576"),
        (0, ""),
    ] {
        let (_server, address) = echo_server(flags);
        let (_proxy, address) = Senet::listening(&format!(
            "proxy --to {address} --loss 10% --delay 1ms --duplicate 1%"
        ));
        let bytes: Vec<u8> = noise(len, 1).iter().map(|byte| byte & 0x1F).collect();
        fs::write(&input, &bytes).unwrap();

        let args = format!("connect {address} --file {input} --output {output} --expect 1 {flags}");
        assert_eq!(run(&args, b"").success().text(), "");
        assert!(
            fs::read(&output).unwrap() == bytes,
            "{len} bytes with {flags}"
        );
    }
}

#[test]
fn json_has_the_events_of_serve() {
    let (_server, address) = echo_server("");
    let events = run(&format!("connect {address} --json --expect 1"), b"hello\n")
        .success()
        .objects();
    let expected = [
        json!({"event": "connected", "peer": 0, "address": address, "data": 0}),
        json!({"event": "message", "peer": 0, "channel": 0, "delivery": "reliable", "length": 5, "hex": "68656c6c6f"}),
        json!({"event": "disconnected", "peer": 0, "reason": "local", "data": 0}),
    ];
    assert_eq!(events, expected);
}

#[test]
fn a_message_is_one_line_without_control_codes() {
    let (_server, address) = echo_server("");
    let args = format!("connect {address} --file - --expect 1");
    let hostile = b"a\nb\x1b[2J\xe9";
    assert_eq!(run(&args, hostile).success().stdout, b"a\\nb\\x1b[2J\xe9\n");
    assert_eq!(
        run(&format!("{args} --output -"), hostile).success().stdout,
        hostile
    );

    let (terminal, shown) = terminal();
    let on_terminal = |args: &str| {
        Senet::spawn(command(args).stdout(terminal.try_clone().unwrap()))
            .feed(hostile)
            .finish()
    };
    on_terminal(&args).success();
    on_terminal(&format!("{args} --output /dev/stdout")).wrong_usage("terminal");
    drop(terminal);
    assert_eq!(shown.join().unwrap(), b"a\\nb\\x1b[2J\\xe9\r\n");
}

#[test]
fn a_long_transfer_shows_progress_on_a_terminal_only() {
    let (_server, address) = echo_server("");
    let (_proxy, address) = Senet::listening(&format!("proxy --to {address} --rate 2mbit"));
    let (args, bytes) = (
        format!("connect {address} --file - --json"),
        noise(300_000, 1),
    );
    assert_eq!(run(&args, &bytes).success().stderr, "");

    let (terminal, shown) = terminal();
    let client = Senet::spawn(
        command(&args)
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .stderr(terminal),
    );
    client.feed(&bytes).finish().success();
    assert!(
        String::from_utf8(shown.join().unwrap())
            .unwrap()
            .contains("/292.97 KiB")
    );
}

#[test]
fn a_reader_that_stalls_holds_the_server_back_and_loses_nothing() {
    let mut server = Player::listen(
        Config::new()
            .with_peer_memory(64 << 10)
            .with_max_message(64 << 10),
    );
    let (mut reader, writer) = io::pipe().unwrap();
    let args = format!(
        "connect {} --output - --memory 256KiB",
        server.host.local_addr()
    );
    let client = Senet::spawn(command(&args).stdout(writer));

    let (mut sent, mut progress) = (Vec::new(), Instant::now());
    server.run_until(|server| {
        let block = noise(20_000, sent.len() as u64);
        if server.try_send(0, Reliable, &block) {
            sent.extend(block);
            progress = Instant::now();
        }
        assert!(
            sent.len() < 4 << 20,
            "the client takes more than it has room for"
        );
        progress.elapsed() > Duration::from_millis(500)
    });

    let reading = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    let peer = server.peer();
    server.host.disconnect_later(peer, 0).unwrap();
    server.end();
    client.finish().success();
    assert!(reading.join().unwrap().unwrap() == sent);
}

#[test]
fn a_line_that_is_too_long_fails_after_those_before_it() {
    let (mut server, client) = pair(Config::new().with_max_message(2000), "");
    let input = format!("{}\r\n{}\nnever\n", "a".repeat(2000), "b".repeat(2001));
    let client = client.feed(input.as_bytes());
    server.end();
    assert_eq!(server.payloads(), [[b'a'; 2000]]);
    client
        .finish()
        .failure("line 2 is too large: this connection's limit for such a message is 2000 bytes");
}

#[test]
fn a_channel_that_was_not_granted_is_named() {
    let (_server, address) = echo_server("--channels 2");
    run(&format!("connect {address} --channel 2"), b"hi\n").failure("granted 2 channels");
}

#[test]
fn silence_lists_the_usual_causes() {
    let (_silent, silent) = socket();
    let (_server, mismatched) = echo_server("--checksum");
    for args in [
        format!("connect {silent}"),
        format!("connect {mismatched}"),
        format!("ping {silent}"),
    ] {
        let outcome = run(&format!("{args} --timeout 300ms --json"), b"").failure("no answer");
        assert!(outcome.stderr.contains("checksum") && outcome.stderr.contains("compression"));
        assert_eq!(outcome.objects()[0]["reason"], "timeout");
    }
}

#[test]
fn a_full_server_refuses() {
    let (server, address) = echo_server("--peers 1");
    let _first = Senet::start(&format!("connect {address}"));
    server.event("connected");

    let events = run(&format!("connect {address} --json"), b"")
        .failure("full")
        .objects();
    let last = events.last().unwrap();
    assert_eq!(
        (&last["reason"], &last["detail"]),
        (&json!("refused"), &json!("server-full"))
    );
}

#[test]
fn a_server_that_leaves_is_a_failure_only_if_more_was_expected() {
    let goodbye = |flags| {
        let (mut server, client) = pair(Config::new(), flags);
        server.send(0, Reliable, b"bye");
        let peer = server.peer();
        server.host.disconnect_later(peer, 9).unwrap();
        server.end();
        client.finish()
    };
    assert_eq!(goodbye("").success().text(), "bye\n");
    assert_eq!(
        goodbye("--expect 2").failure("1 of 2 expected").text(),
        "bye\n"
    );
}

#[test]
fn both_signals_disconnect_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let (server, address) = echo_server("");
        let client = Senet::start(&format!("connect {address} --json"));
        client.event("connected");
        server.event("connected");
        client.stop(signal).success();
        assert_eq!(server.event("disconnected")["reason"], "remote");
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_cleanly() {
    let (server, address) = echo_server("");
    let client =
        Senet::spawn(command(&format!("connect {address} --expect 2")).stdout(closed_pipe()));
    assert_eq!(client.feed(b"hi\n").finish().success().stderr, "");
    server.event("connected");
    assert_eq!(server.event("disconnected")["reason"], "remote");
}

#[test]
fn files_survive_a_run_that_fails() {
    let (_silent, address) = socket();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    let (connect, path) = (
        format!("connect {address} --timeout 100ms"),
        file.path().display(),
    );

    run(&format!("{connect} --output {path}"), b"").failure("no answer");
    run(&format!("{connect} --output {path} --file {path}"), b"").wrong_usage("overwrite");
    run(
        &format!("{connect} --output {path} --file {path}.missing"),
        b"",
    )
    .failure("cannot read");
    assert_eq!(fs::read(&file).unwrap(), b"precious");
}

#[test]
fn every_command_speaks_the_dialect_of_enet_csharp() {
    let folder = tempfile::tempdir().unwrap();
    let capture = folder.path().join("link.pcap").display().to_string();
    for flags in ["--dialect csharp", "--dialect csharp --checksum"] {
        let (_server, address) = echo_server(flags);
        let (proxy, address) = Senet::listening(&format!("proxy --to {address} --pcap {capture}"));

        let echoed = run(&format!("connect {address} {flags} --expect 1"), b"hello\n");
        assert_eq!(echoed.success().text(), "hello\n");
        run(&format!("ping {address} {flags} --count 1"), b"").success();

        proxy.stop(Signal::INT).success();
        let dumped = run(&format!("dump {capture}"), b"").success();
        let mut headers = dumped.text().lines().filter(|line| line.starts_with('#'));
        assert!(
            headers.all(|line| line.contains("dialect=csharp")),
            "{}",
            dumped.text()
        );
    }

    let (_server, address) = echo_server("--dialect stock");
    let connect = format!("connect {address} --dialect csharp");
    run(&format!("{connect} --timeout 500ms"), b"").failure("--dialect");
    run(&format!("{connect} --compress"), b"").wrong_usage("no compression");
    run(&format!("{connect} --server-key key"), b"").wrong_usage("no encryption");
}
