//! The send that waits for room.

use std::thread;
use std::time::Duration;

use senet_std::Delivery::Reliable;
use senet_std::{BlockingSendError, Config, DisconnectReason, Event, Host, SendError};
use senet_test_sockets::*;

fn small() -> Config {
    Config::new()
        .with_max_message(64 << 10)
        .with_peer_memory(128 << 10)
}

/// The server is the README's. The client reads only once it can send no more.
#[test]
fn an_echo_server_returns_a_hundred_messages_of_a_mebibyte() {
    let server = EchoServer::start(loopback_host());
    let mut client = Client::connect(loopback_host(), server.address);
    let mut message = pattern(1 << 20);
    let (mut sent, mut echoed) = (0, 0);

    client.host.pause(client.server).unwrap();
    while echoed < 100 {
        message[0] = sent;
        if sent < 100
            && client
                .host
                .send(client.server, 0, Reliable, &message)
                .is_ok()
        {
            sent += 1;
            continue;
        }
        match client
            .host
            .service(&mut client.inbox, Duration::from_millis(200))
            .unwrap()
        {
            Some(Event::Message { payload, .. }) => {
                message[0] = echoed;
                assert!(payload == message, "echo {echoed} differs");
                echoed += 1;
            }
            Some(Event::Disconnected { reason, .. }) => panic!("{reason}"),
            Some(_) => {}
            None => client.host.resume(client.server).unwrap(),
        }
        assert!(
            client.host.now().as_millis() < 120_000,
            "{echoed} came back"
        );
    }

    assert_eq!(server.stop().ends, []);
}

#[test]
fn the_wait_serves_others_without_spinning_and_ends_a_peer_that_takes_nothing() {
    let config = small().with_timeout(Some(Duration::from_secs(2)));
    let mut server = Host::bind(LOOPBACK, config).unwrap();
    let mut reader = Host::bind(LOOPBACK, small()).unwrap();
    let (to_server, to_reader) = join(&mut reader, &mut server);
    reader.pause(to_server).unwrap();
    let reader = thread::spawn(move || {
        let mut inbox = reader.inbox();
        loop {
            if let Event::Disconnected { reason, .. } = reader.next_event(&mut inbox).unwrap() {
                return reason;
            }
        }
    });
    let address = server.local_addr();
    let bystander = thread::spawn(move || Client::connect(loopback_host(), address));

    let error = eventually(|| {
        server
            .send_blocking(to_reader, 0, Reliable, &[7; 60_000])
            .err()
    });

    assert!(matches!(error, BlockingSendError::Stalled), "{error}");
    assert!(bystander.is_finished(), "nobody answered the other dial");
    let stats = server.socket_stats();
    assert!(stats.receive_calls < 2000, "it spun: {stats:?}");
    eventually(|| {
        server.service(&mut [], Duration::from_millis(10)).unwrap();
        reader.is_finished().then_some(())
    });
    assert_eq!(reader.join().unwrap(), DisconnectReason::Stalled);
}

#[test]
fn the_wait_ends_when_the_peer_leaves() {
    let mut server = Host::bind(LOOPBACK, small()).unwrap();
    let mut client = loopback_host();
    let (_, to_client) = join(&mut client, &mut server);
    while server.send(to_client, 0, Reliable, &[7; 60_000]).is_ok() {}
    drop(client);

    let outcome = server.send_blocking(to_client, 0, Reliable, &[7; 60_000]);

    assert!(matches!(
        outcome,
        Err(BlockingSendError::Refused(SendError::NotConnected))
    ));
}
