//! `serve --godot`, with clients that write Godot's packets by hand.

use std::net::SocketAddr;

use senet_std::Delivery::Reliable;
use senet_std::{Config, DisconnectReason};

use crate::player::{Player, noise};
use crate::support::{Senet, Signal, run};

fn dial(server: &Senet, address: SocketAddr, id: u32) -> Player {
    let small = Config::new()
        .with_max_message(64 << 10)
        .with_peer_memory(64 << 10);
    let mut player = Player::listen(small.with_channels(255));
    player.host.connect(address, id).unwrap();
    player.peer();
    player.host.flush();
    assert_eq!(server.event("connected")["data"], id);
    player
}

#[test]
fn it_announces_and_relays_for_both_versions() {
    let relayed_3 = [2, 0, 0, 0, 0, 0, 0, 0, 4, b'x'];
    for (version, joined, sent, relayed, left) in [
        (
            3,
            &[0, 0, 0, 0, 2, 0, 0, 0][..],
            &relayed_3[..],
            &relayed_3[..],
            &[1, 0, 0, 0, 2, 0, 0, 0][..],
        ),
        (
            4,
            &[7, 1, 2, 0, 0, 0],
            &[7, 3, 0, 0, 0, 0, 3, b'x'],
            &[7, 3, 2, 0, 0, 0, 3, b'x'],
            &[7, 2, 2, 0, 0, 0],
        ),
    ] {
        let (server, address) = Senet::listening(&format!("serve --godot {version} --quiet"));
        let [mut first, mut second] = [2, 3].map(|id| dial(&server, address, id));
        second.receive(1);
        first.send(254, Reliable, sent);
        second.receive(2);
        let peer = first.peer();
        first.host.disconnect(peer, 0).unwrap();
        first.end();
        second.receive(3);
        assert_eq!(second.payloads(), [joined, relayed, left]);
        assert_eq!(second.messages[1].0, 254);
    }
}

#[test]
fn it_says_why_a_client_does_not_fit() {
    let (server, address) = Senet::listening("serve --godot 3");
    assert_eq!(dial(&server, address, 1).end(), DisconnectReason::Remote);
    server.event("disconnected");
    dial(&server, address, 2).send(0, Reliable, &[3, b'x']);
    server.event("message");

    let stderr = server.stop(Signal::TERM).success().stderr;
    assert!(
        stderr.contains("turned away the id 1") && stderr.contains("check that --godot"),
        "{stderr}"
    );
    run("serve --godot 2", b"").wrong_usage("possible values: 3, 4");
}

#[test]
fn a_burst_loses_nothing_and_costs_only_the_client_that_stays_behind() {
    const COUNT: u64 = 300;
    let (server, address) = Senet::listening("serve --godot 4 --quiet --memory 1MiB --peers 4");
    let [mut sender, mut reader, mut sleeper] = [2, 3, 4].map(|id| dial(&server, address, id));
    let peer = sleeper.peer();
    sleeper.host.pause(peer).unwrap();

    let packet = |peer: u8, seed| [&[7, 3, peer, 0, 0, 0, 3], &noise(8192, seed)[..]].concat();
    let is_relayed = |payload: &&[u8]| payload.starts_with(&[7, 3]);
    let mut sent = 0;
    reader.run_until(|reader| {
        while sent < COUNT && sender.try_send(0, Reliable, &packet(0, sent)) {
            sent += 1;
        }
        sender.step();
        sleeper.step();
        reader.payloads().into_iter().filter(is_relayed).count() as u64 == COUNT
    });
    assert!(
        reader
            .payloads()
            .into_iter()
            .filter(is_relayed)
            .eq((0..COUNT).map(|seed| packet(2, seed)))
    );
    assert_eq!(server.event("disconnected")["peer"], 2);
}

#[test]
fn the_relay_turns_away_a_client_whose_host_is_not_there() {
    let (server, address) = Senet::listening("serve --godot-relay");
    assert_eq!(dial(&server, address, 2).end(), DisconnectReason::Remote);
    let stderr = server.stop(Signal::TERM).success().stderr;
    assert!(stderr.contains("the room has no host"), "{stderr}");
}

#[cfg(feature = "godot-project")]
#[test]
fn check_prints_what_a_project_declares() {
    let output = run("godot check ../examples/godot/godot4", b"").success();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(
        stdout.contains("starts with /root/Game: res://game.tscn")
            && stdout.contains("welcome(text: String): authority, reliable"),
        "{stdout}"
    );
}
