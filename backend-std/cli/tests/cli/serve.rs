//! `senet serve`, against hosts inside the test.

use std::time::{Duration, Instant};

use senet_std::Delivery::{Reliable, Unreliable, Unsequenced};
use senet_std::{Config, DisconnectReason};
use serde_json::json;

use crate::player::{Player, noise};
use crate::support::{Senet, Signal, closed_pipe, command, run, socket};

/// A client that holds little, so that not reading soon holds the server back.
const SMALL: Config = Config::new()
    .with_max_message(16 << 10)
    .with_peer_memory(64 << 10);
const BLOCK: usize = 4000;

#[test]
fn events_have_the_documented_form() {
    let (server, address) = Senet::listening("serve");
    let mut client = Player::dial(address, Config::new());
    let (peer, from) = (client.peer(), client.host.local_addr());
    client.send(1, Reliable, b"hello");
    client.send(1, Reliable, &[0xAB; 300]);
    client.host.disconnect_later(peer, 42).unwrap();
    client.end();

    assert_eq!(
        server.event("connected"),
        json!({"event": "connected", "peer": 0, "address": from, "data": 7})
    );
    assert_eq!(
        server.event("message"),
        json!({"event": "message", "peer": 0, "channel": 1, "delivery": "reliable", "length": 5, "hex": "68656c6c6f"})
    );
    let long = server.event("message");
    assert_eq!(
        (&long["length"], &long["hex"]),
        (&json!(300), &json!("ab".repeat(256)))
    );
    assert_eq!(
        server.event("disconnected"),
        json!({"event": "disconnected", "peer": 0, "reason": "remote", "data": 42})
    );
    assert!(client.messages.is_empty());
}

#[test]
fn echo_keeps_channel_and_delivery() {
    let (server, address) = Senet::listening("serve --echo --quiet --channels 20");
    let mut client = Player::dial(address, Config::new().with_channels(255));
    let messages = [
        (0, Reliable, vec![]),
        (19, Unreliable, noise(3000, 1)),
        (5, Unsequenced, noise(9, 2)),
    ];
    for (count, (channel, delivery, payload)) in (1..).zip(&messages) {
        client.send(*channel, *delivery, payload);
        client.receive(count);
    }
    assert_eq!(client.messages, messages);

    server.signal(Signal::TERM);
    client.end();
    server.event("connected");
    server.event("disconnected");
}

#[test]
fn echo_holds_back_only_the_sender_that_does_not_read() {
    let (_server, address) = Senet::listening("serve --echo --quiet --memory 512KiB --peers 4");
    let mut greedy = Player::dial(address, SMALL);
    let peer = greedy.peer();
    greedy.host.pause(peer).unwrap();

    let (mut sent, mut progress) = (0, Instant::now());
    greedy.run_until(|greedy| {
        while greedy.try_send(0, Reliable, &noise(BLOCK, sent)) {
            (sent, progress) = (sent + 1, Instant::now());
        }
        assert!(sent < 1000, "the server takes more than it has room for");
        progress.elapsed() > Duration::from_millis(500)
    });

    let mut other = Player::dial(address, SMALL);
    other.send(0, Reliable, b"still served");
    other.receive(1);

    greedy.host.resume(peer).unwrap();
    greedy.receive(sent as usize);
    assert!(
        greedy
            .payloads()
            .into_iter()
            .eq((0..sent).map(|seed| noise(BLOCK, seed)))
    );
}

#[test]
fn a_message_that_cannot_be_taken_back_ends_the_connection() {
    // As a stream, a host can send more than it could receive.
    let (server, address) = Senet::listening("serve --echo --quiet");
    let mut client = Player::dial(address, Config::new().with_max_message(1000));
    let peer = client.peer();
    client.send(0, Reliable, b"before");
    let long = noise(5000, 1);
    client.host.begin_stream(peer, 0, long.len()).unwrap();
    assert_eq!(client.host.write_stream(peer, 0, &long), Ok(long.len()));
    assert_eq!(client.end(), DisconnectReason::MessageTooLarge);

    assert_eq!(client.payloads(), [b"before"]);
    server.event("connected");
    assert_eq!(server.event("disconnected")["reason"], "message-too-large");
}

#[test]
fn broadcast_reaches_all_but_the_sender() {
    let (server, address) = Senet::listening("serve --broadcast --quiet");
    let mut players = [(); 3].map(|()| {
        let mut player = Player::dial(address, Config::new());
        player.host.flush();
        server.event("connected");
        player
    });
    players[0].send(2, Reliable, b"first");
    players[1].receive(1);
    players[1].send(2, Reliable, b"second");
    players[0].receive(1);
    players[2].receive(2);

    assert_eq!(players[0].messages, [(2, Reliable, b"second".to_vec())]);
    assert_eq!(players[1].payloads(), [b"first"]);
    assert_eq!(players[2].payloads(), [&b"first"[..], b"second"]);
}

#[test]
fn broadcast_drops_the_peer_that_stays_behind_and_no_message() {
    const COUNT: u64 = 600;
    let (server, address) =
        Senet::listening("serve --broadcast --quiet --memory 1MiB --peers 4 --max-lag 2s");
    let [mut sender, mut reader, mut sleeper] = [(); 3].map(|()| {
        let mut player = Player::dial(address, SMALL);
        player.host.flush();
        server.event("connected");
        player
    });
    let peer = sleeper.peer();
    sleeper.host.pause(peer).unwrap();

    let mut sent = 0;
    reader.run_until(|reader| {
        while sent < COUNT && sender.try_send(0, Reliable, &noise(BLOCK, sent)) {
            sent += 1;
        }
        sender.step();
        sleeper.step();
        reader.messages.len() as u64 == COUNT
    });
    assert!(
        reader
            .payloads()
            .into_iter()
            .eq((0..COUNT).map(|seed| noise(BLOCK, seed)))
    );
    let gone = server.event("disconnected");
    assert_eq!(
        (&gone["peer"], &gone["reason"]),
        (&json!(2), &json!("stalled"))
    );
}

#[test]
fn both_signals_disconnect_peers_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let (server, address) = Senet::listening("serve");
        let mut client = Player::dial(address, Config::new());
        client.host.flush();
        server.event("connected");

        server.signal(signal);
        assert_eq!(client.end(), DisconnectReason::Remote);
        assert_eq!(server.event("disconnected")["reason"], "local");
        assert_eq!(server.finish().success().stderr, "");
    }
}

#[test]
fn a_silent_peer_times_out() {
    let (server, address) = Senet::listening("serve --timeout 1s");
    let mut client = Player::dial(address, Config::new());
    client.host.flush();
    server.event("connected");
    assert_eq!(server.event("disconnected")["reason"], "timeout");
}

#[test]
fn text_spells_out_control_codes() {
    let server = Senet::start("serve --bind 127.0.0.1:0");
    let address = server
        .line()
        .strip_prefix("listening on ")
        .unwrap()
        .parse()
        .unwrap();
    Player::dial(address, Config::new()).send(0, Reliable, b"\x1b]0;title\x07\n");
    server.line();
    assert_eq!(
        server.line(),
        r#"peer 0 channel 0 reliable 11 B "\x1b]0;title\x07\n""#
    );
}

#[test]
fn memory_lowers_the_message_limit_unless_that_is_given() {
    let (server, address) = Senet::listening("serve --echo --quiet --memory 1m");
    let mut client = Player::dial(address, Config::new());
    let peer = client.peer();
    let limit = client.host.peer(peer).unwrap().max_message;
    assert!((256 << 10..512 << 10).contains(&limit), "{limit}");
    client.send(0, Reliable, &noise(limit, 1));
    client.receive(1);
    drop(client);
    assert!(
        server
            .stop(Signal::INT)
            .stderr
            .contains(&format!("--max-message to {limit}"))
    );

    run("serve --memory 1m --max-message 1m", b"").wrong_usage("--memory is too small");
}

#[test]
fn a_taken_port_names_the_fix() {
    let (_taken, address) = socket();
    run(&format!("serve --bind {address}"), b"").failure("--bind another");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut command = command("serve --bind 127.0.0.1:0");
    assert_eq!(
        Senet::spawn(command.stdout(closed_pipe()))
            .finish()
            .success()
            .stderr,
        ""
    );
}
