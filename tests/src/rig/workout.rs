//! Traffic that takes the echo servers down their deepest paths, with every reply checked.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use crate::libenet::{Close, Event, Kind, Options, PATIENCE, Peer};
use senet_proto::secure::{Encryption, SharedKey};
use senet_proto::sim::Rng;
use senet_proto::{Config, Delivery, Host, Instant};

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

/// A handshake and a 64 KiB burst from senet, through 10 % loss each way.
pub fn encrypted_echo(board: &Board, key: [u8; 32]) {
    let relay = Relay::start(board.port(), 0.1);
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
    socket
        .set_read_timeout(Some(Duration::from_millis(5)))
        .expect("the timeout is not zero");
    let config = Config::new().with_peers(1).with_timeout(Some(PATIENCE));
    let mut host: Host<'_> = Host::new(config, 1).expect("the settings are valid");
    let encryption = Encryption::new([1; 32]).with_shared_key(SharedKey::from_bytes(key));
    host.set_encryption(encryption).expect("the host is new");
    let server = SocketAddr::from((Ipv4Addr::LOCALHOST, relay.port()));
    let peer = host
        .connect(Instant::ZERO, server, 0)
        .expect("the host is new");

    let sent: Vec<_> = (0..64).map(|index| payload(index, MAX_MESSAGE)).collect();
    let (start, mut echoed, mut buffer) = (std::time::Instant::now(), Vec::new(), [0; 1200]);
    while echoed.len() < sent.len() {
        let received = socket.recv_from(&mut buffer);
        let now = Instant::ZERO + start.elapsed();
        if let Ok((len, from)) = received {
            host.handle_datagram(now, from, &buffer[..len]);
        }
        host.handle_timeout(now);
        while let Some(event) = host.poll_event(&mut buffer).expect("an echo fits") {
            match event {
                senet_proto::Event::Connected { .. } => {
                    for message in &sent {
                        host.send(peer, 0, Delivery::Reliable, message)
                            .expect("there is room");
                    }
                }
                senet_proto::Event::Message { payload, .. } => echoed.push(payload.to_vec()),
                other => panic!("the connection broke: {other:?}"),
            }
        }
        while let Some(transmit) = host.poll_transmit(now, &mut buffer) {
            socket
                .send_to(transmit.bytes, server)
                .expect("loopback works");
        }
    }
    assert!(echoed == sent, "the echoes differ from what was sent");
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
