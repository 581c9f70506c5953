//! Traffic that takes the echo servers down their deepest paths, with every reply checked.

use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use crate::libenet::{Close, Event, Kind, Options, Peer};
use senet_proto::sim::Rng;

use super::{Board, Relay};

const MAX_MESSAGE: usize = 1024;

/// `len` bytes that differ from seed to seed.
pub fn payload(seed: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::new(seed as u64).fill(&mut bytes);
    bytes
}

/// Everything below, from libenet through 10 % loss each way. The burst is 64 KiB.
pub fn enet_echo(board: &Board) {
    let relay = Relay::start(board.port(), 0.1);
    let mut client = Peer::start(Options::default());
    let peer = client.connect(relay.port(), 0);
    reliable(&mut client, peer, &[0, 1, 547, 548, 549, 1023, MAX_MESSAGE]);
    unreliable(&mut client, peer);
    reliable(&mut client, peer, &[MAX_MESSAGE; 64]);

    // A lost goodbye would have libenet wait out its patience, so the rest has a clean path.
    relay.stop_losing();
    client.disconnect(peer, Close::Gracefully, 0);
    expect_disconnect(&mut client);

    let peer = client.connect(relay.port(), 0);
    client.send(peer, 0, Kind::Reliable, &payload(0, MAX_MESSAGE + 1));
    expect_disconnect(&mut client);
}

/// Sends messages of these sizes at once, on both channels in turn, and expects each back in order.
pub fn reliable(client: &mut Peer, peer: usize, sizes: &[usize]) {
    let mut sent = [Vec::new(), Vec::new()];
    for (index, &size) in sizes.iter().enumerate() {
        let message = payload(index, size);
        client.send(peer, index as u8 % 2, Kind::Reliable, &message);
        sent[index % 2].push(message);
    }
    let mut echoed = [Vec::new(), Vec::new()];
    while echoed.iter().map(Vec::len).sum::<usize>() < sizes.len() {
        match client.next_event() {
            Event::Message {
                channel,
                kind: Kind::Reliable,
                payload,
                ..
            } => {
                echoed[usize::from(channel)].push(payload);
            }
            Event::Message { .. } => {}
            other => panic!("the connection broke: {other:?}"),
        }
    }
    assert!(echoed == sent, "the echoes differ from what was sent");
}

/// Repeats each kind of unreliable message until one comes back.
fn unreliable(client: &mut Peer, peer: usize) {
    let kinds = [
        (Kind::Unreliable, 100),
        (Kind::Unsequenced, 200),
        (Kind::UnreliableFragment, 900),
    ];
    for (kind, size) in kinds {
        let message = payload(size, size);
        let echoed = (0..1000).any(|_| {
            client.send(peer, 1, kind, &message);
            let reply = client.poll_event(Duration::from_millis(100));
            matches!(reply, Some(Event::Message { payload, .. }) if payload == message)
        });
        assert!(echoed, "no {kind:?} message came back");
    }
}

fn expect_disconnect(client: &mut Peer) {
    loop {
        match client.next_event() {
            Event::Disconnected { .. } => return,
            Event::Message { kind, .. } if kind != Kind::Reliable => {}
            other => panic!("expected a disconnect: {other:?}"),
        }
    }
}

/// Datagrams of several sizes, each repeated until it comes back.
pub fn udp_echo(board: &Board) {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
    socket
        .set_read_timeout(Some(Duration::from_millis(200)))
        .expect("the timeout is not zero");
    for size in [1, 100, 576] {
        let datagram = payload(size, size);
        let mut reply = [0; 1024];
        let echoed = (0..500).any(|_| {
            socket
                .send_to(&datagram, (Ipv4Addr::LOCALHOST, board.port()))
                .expect("loopback works");
            socket
                .recv(&mut reply)
                .is_ok_and(|len| reply[..len] == datagram)
        });
        assert!(echoed, "no datagram of {size} bytes came back");
    }
}
