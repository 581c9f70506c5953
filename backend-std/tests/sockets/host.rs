//! What the blocking host promises.

use std::io::ErrorKind;
use std::net::UdpSocket;
use std::thread;
use std::time::{Duration, Instant};

use senet_std::{
    BindError, Config, Delivery, DisconnectReason, Event, Host, ServiceError, SocketOptions,
    Transport,
};

use senet_test_sockets::*;

#[test]
fn messages_from_empty_to_several_mebibytes_come_back_intact() {
    for offload in [true, false] {
        let options = SocketOptions::new().with_offload(offload);
        let server = EchoServer::start(host_with(options));
        let mut client = Client::connect(host_with(options), server.address);

        for len in [0, 1, 1199, 1200, 1201, 65_536, 3 << 20] {
            client.echo(&pattern(len));
        }

        assert!(offload || client.host.socket_stats().offloaded_sent == 0);
        assert_eq!(server.stop().ends, []);
    }
}

#[test]
fn an_idle_host_sleeps_its_whole_timeout_in_one_call() {
    let mut host = loopback_host();
    let started = Instant::now();

    assert!(
        host.service(&mut [], Duration::from_millis(100))
            .unwrap()
            .is_none()
    );

    assert!(started.elapsed() >= Duration::from_millis(99));
    assert_eq!(host.socket_stats().wait_calls, 1);
}

#[test]
fn a_zero_timeout_never_sleeps() {
    let mut host = loopback_host();

    assert!(host.service(&mut [], Duration::ZERO).unwrap().is_none());

    assert_eq!(host.socket_stats().system_calls(), 1);
}

#[test]
fn a_waker_ends_the_current_wait_or_else_the_next_and_only_that() {
    let mut host = loopback_host();
    let waker = host.waker();
    let started = Instant::now();

    waker.wake();
    waker.wake();
    assert!(!host.wait(PATIENCE).unwrap());
    let late = thread::spawn(move || {
        thread::sleep(Duration::from_millis(100));
        waker.wake();
    });
    assert!(!host.wait(PATIENCE).unwrap());

    assert!((Duration::from_millis(100)..PATIENCE).contains(&started.elapsed()));
    late.join().unwrap();
}

#[test]
fn a_dial_that_nobody_answers_times_out_within_one_wait() {
    let silent = UdpSocket::bind(LOOPBACK).unwrap();
    let config = Config::new().with_timeout(Some(Duration::from_millis(300)));
    let mut host = Host::bind(LOOPBACK, config).unwrap();
    host.connect(silent.local_addr().unwrap(), 0).unwrap();

    let event = host.service(&mut [], PATIENCE).unwrap();

    assert!(matches!(
        event,
        Some(Event::Disconnected {
            reason: DisconnectReason::Timeout,
            ..
        })
    ));
    assert!(
        host.socket_stats().system_calls() < 50,
        "it spun: {:?}",
        host.socket_stats()
    );
}

#[test]
fn flush_sends_without_a_service_call_also_through_the_transport_trait() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, _) = join(&mut client, &mut server);

    Transport::send(&mut client, to_server, 3, Delivery::Unreliable, b"now").unwrap();
    client.flush();

    let mut inbox = [0; 3];
    let event = server.service(&mut inbox, PATIENCE).unwrap();
    assert!(matches!(
        event,
        Some(Event::Message {
            channel: 3,
            payload: b"now",
            ..
        })
    ));
}

#[test]
fn a_short_inbox_names_the_size_and_loses_nothing() {
    let server = EchoServer::start(loopback_host());
    let mut client = Client::connect(loopback_host(), server.address);
    client.send(b"too long");

    let error = client.host.service(&mut [0; 4], PATIENCE).unwrap_err();

    assert!(matches!(error, ServiceError::InboxTooSmall(short) if short.needed == 8));
    client.expect(b"too long");
    server.stop();
}

#[test]
fn shutdown_delivers_what_was_queued_before_it_closes() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, _) = join(&mut client, &mut server);
    let message = pattern(1 << 20);
    client
        .send(to_server, 0, Delivery::Reliable, &message)
        .unwrap();

    let closing = thread::spawn(move || client.shutdown(PATIENCE).unwrap());

    let mut inbox = server.inbox();
    let event = server.service(&mut inbox, PATIENCE).unwrap();
    assert!(matches!(event, Some(Event::Message { payload, .. }) if payload == message));
    let event = server.service(&mut inbox, PATIENCE).unwrap();
    assert!(matches!(
        event,
        Some(Event::Disconnected {
            reason: DisconnectReason::Remote,
            ..
        })
    ));
    assert!(closing.join().unwrap());
}

#[test]
fn shutdown_gives_up_on_a_silent_peer_and_still_tells_it() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, _) = join(&mut client, &mut server);
    client.send(to_server, 0, Delivery::Reliable, b"").unwrap();

    assert!(!client.shutdown(Duration::from_millis(50)).unwrap());

    let reason = eventually(|| match server.service(&mut [], PATIENCE).unwrap() {
        Some(Event::Disconnected { reason, .. }) => Some(reason),
        _ => None,
    });
    assert_eq!(reason, DisconnectReason::Remote);
}

#[test]
fn a_dropped_host_sends_its_queue_and_says_goodbye() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, _) = join(&mut client, &mut server);
    client
        .send(to_server, 0, Delivery::Reliable, b"bye")
        .unwrap();

    drop(client);

    let mut inbox = [0; 3];
    let event = server.service(&mut inbox, PATIENCE).unwrap();
    assert!(matches!(
        event,
        Some(Event::Message {
            payload: b"bye",
            ..
        })
    ));
    let event = server.service(&mut inbox, PATIENCE).unwrap();
    assert!(matches!(
        event,
        Some(Event::Disconnected {
            reason: DisconnectReason::Remote,
            ..
        })
    ));
}

#[test]
fn an_answer_behind_a_backlog_is_read_before_its_peer_is_timed_out() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, _) = join(&mut client, &mut server);
    client.send(to_server, 0, Delivery::Reliable, b"").unwrap();
    client.flush();
    let stranger = UdpSocket::bind(LOOPBACK).unwrap();
    for _ in 0..200 {
        stranger.send_to(b"?", client.local_addr()).unwrap();
    }
    assert!(server.service(&mut [], PATIENCE).unwrap().is_some());
    server.service(&mut [], Duration::from_millis(100)).unwrap();
    client
        .set_timeout(to_server, Some(Duration::from_millis(400)))
        .unwrap();

    thread::sleep(Duration::from_millis(500));

    assert_eq!(client.service(&mut [], Duration::ZERO).unwrap(), None);
    assert_eq!(client.peer(to_server).unwrap().queued_messages, 0);
}

#[test]
fn foreign_datagrams_reach_the_program_up_to_a_bound_and_can_be_answered() {
    let mut host = host_with(SocketOptions::new().with_foreign_queue(2));
    let browser = UdpSocket::bind(LOOPBACK).unwrap();
    browser.set_read_timeout(Some(PATIENCE)).unwrap();
    for query in ["who?", "", "one too many"] {
        browser
            .send_to(query.as_bytes(), host.local_addr())
            .unwrap();
    }

    eventually(|| {
        assert!(host.service(&mut [], PATIENCE).unwrap().is_none());
        (host.socket_stats().foreign_dropped == 1).then_some(())
    });
    let query = host.poll_foreign().unwrap();
    host.send_raw(query.route(), b"me").unwrap();

    assert_eq!(query.bytes(), b"who?");
    assert_eq!(host.poll_foreign().unwrap().bytes(), b"");
    assert_eq!(host.poll_foreign(), None);
    let mut answer = [0; 8];
    assert_eq!(
        browser.recv_from(&mut answer).unwrap(),
        (2, host.local_addr())
    );
}

#[test]
fn a_taken_port_and_a_bad_setting_are_told_apart() {
    let owner = loopback_host();

    let taken = Host::bind(owner.local_addr(), Config::new()).unwrap_err();
    let unset = Host::bind(LOOPBACK, Config::new().with_peers(0)).unwrap_err();

    assert!(matches!(taken, BindError::Io(error) if error.kind() == ErrorKind::AddrInUse));
    assert!(matches!(unset, BindError::Config(_)));
}

#[test]
fn next_event_sleeps_through_a_wake_and_a_foreign_datagram() {
    let mut server = host_with(SocketOptions::new().with_foreign_queue(1));
    let address = server.local_addr();
    let browser = UdpSocket::bind(LOOPBACK).unwrap();
    browser.send_to(b"who?", address).unwrap();
    server.waker().wake();
    let client = thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        Client::connect(loopback_host(), address)
    });

    let event = server.next_event(&mut []).unwrap();

    assert!(matches!(event, Event::Connected { .. }));
    let stats = server.socket_stats();
    assert!(stats.receive_calls < 30, "it spun: {stats:?}");
    assert_eq!(server.poll_foreign().unwrap().bytes(), b"who?");
    client.join().unwrap();
}

#[test]
fn a_message_that_has_just_come_does_not_pass_one_that_waits() {
    let (mut first, mut second, mut server) = (loopback_host(), loopback_host(), loopback_host());
    let ids = [
        join(&mut first, &mut server).0,
        join(&mut second, &mut server).0,
    ];
    first.send(ids[0], 0, Delivery::Reliable, b"1").unwrap();
    first.flush();
    assert!(server.wait(PATIENCE).unwrap());
    second.send(ids[1], 0, Delivery::Reliable, b"2").unwrap();
    second.flush();
    thread::sleep(Duration::from_millis(5));

    for expected in [b"1", b"2"] {
        assert_eq!(server.next_event(&mut [0]).unwrap().payload(), expected);
    }
}
