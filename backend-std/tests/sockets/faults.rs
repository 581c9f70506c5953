//! Errors and abuse that a real socket meets.

use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use senet_std::{
    Config, Datagram, Delivery, Event, Progress, ServiceError, Socket, SocketOptions, proto,
};

use senet_test_sockets::*;

#[allow(unsafe_code)]
fn socket_with_flag(level: libc::c_int, name: libc::c_int) -> Socket {
    let socket = UdpSocket::bind(LOOPBACK).unwrap();
    let on: libc::c_int = 1;
    // SAFETY: the pointer and the length describe `on`.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            name,
            (&raw const on).cast(),
            size_of_val(&on) as _,
        )
    };
    assert_eq!(result, 0);
    Socket::from_std(socket, SocketOptions::new()).unwrap()
}

/// With `IP_RECVERR`, Linux reports ICMP errors through the next read, as Windows always does.
#[test]
fn an_icmp_error_is_skipped_and_the_datagrams_behind_it_are_handled() {
    let mut server = host_on(socket_with_flag(libc::IPPROTO_IP, libc::IP_RECVERR));
    let mut client = loopback_host();
    let (to_server, _) = join(&mut client, &mut server);
    // Connected elsewhere, it keeps its port and refuses datagrams as a closed port does.
    let dead = UdpSocket::bind(LOOPBACK).unwrap();
    dead.connect(client.local_addr()).unwrap();

    eventually(|| {
        client
            .send(to_server, 0, Delivery::Unreliable, b"")
            .unwrap();
        client.flush();
        let _ = server.send_raw(dead.local_addr().unwrap(), b"anybody?");

        let event = server.service(&mut [], PATIENCE).unwrap();

        assert!(matches!(event, Some(Event::Message { .. })));
        (server.socket_stats().receive_errors > 0).then_some(())
    });
}

/// Linux refuses segmentation on a socket without checksums, as on a device that cannot do them.
#[test]
fn offload_that_fails_in_use_is_turned_off_and_nothing_is_lost() {
    let server = EchoServer::start(loopback_host());
    let host = host_on(socket_with_flag(libc::SOL_SOCKET, libc::SO_NO_CHECK));
    let mut client = Client::connect(host, server.address);
    assert!(client.host.socket_stats().send_offload);

    client.echo(&pattern(200_000));

    let stats = client.host.socket_stats();
    assert_eq!(
        (stats.send_offload, stats.offloaded_sent, stats.send_errors),
        (false, 0, 0)
    );
    server.stop();
}

#[test]
#[allow(unsafe_code)]
fn signals_neither_end_a_wait_early_nor_fail_it() {
    let caught = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(libc::SIGUSR1, Arc::clone(&caught)).unwrap();
    let waiting = thread::spawn(|| {
        let mut host = loopback_host();
        eventually(|| {
            let (started, calls) = (Instant::now(), host.socket_stats().wait_calls);
            assert!(!host.wait(Duration::from_millis(100)).unwrap());
            assert!(started.elapsed() >= Duration::from_millis(99));
            (host.socket_stats().wait_calls > calls + 1).then_some(())
        });
    });

    while !waiting.is_finished() {
        // SAFETY: the thread is ours and has not been joined, so its id is valid.
        unsafe { libc::pthread_kill(waiting.as_pthread_t(), libc::SIGUSR1) };
        thread::sleep(Duration::from_millis(5));
    }

    waiting.join().unwrap();
    assert!(caught.load(Ordering::Acquire));
}

#[test]
fn overlong_datagrams_are_dropped_whole_and_counted() {
    let mut host = host_with(SocketOptions::new().with_foreign_queue(4));
    let stranger = UdpSocket::bind(LOOPBACK).unwrap();

    for len in [Datagram::MAX_LEN + 1, 65_507, Datagram::MAX_LEN] {
        stranger.send_to(&pattern(len), host.local_addr()).unwrap();
    }

    let kept = eventually(|| host.wait(PATIENCE).ok().and_then(|_| host.poll_foreign()));
    assert_eq!(kept.bytes(), pattern(Datagram::MAX_LEN));
    assert_eq!(host.socket_stats().oversized, 2);
}

#[test]
fn one_receive_call_reads_a_bounded_batch() {
    let mut socket = Socket::bind(LOOPBACK, SocketOptions::new()).unwrap();
    let mut core = proto::Host::new(Config::new(), 1).unwrap();
    let stranger = UdpSocket::bind(LOOPBACK).unwrap();
    for _ in 0..100 {
        stranger.send_to(b"?", socket.local_addr()).unwrap();
    }

    assert_eq!(
        socket.receive(senet_std::Instant::ZERO, &mut core),
        Progress::More
    );
    assert_eq!(socket.stats().datagrams_received, 64);
    assert_eq!(
        socket.receive(senet_std::Instant::ZERO, &mut core),
        Progress::Done
    );
    assert_eq!(socket.stats().foreign_dropped, 100);
}

/// Each request that the host reads makes its filter send two more, so the socket never runs dry.
#[test]
fn a_poll_returns_under_a_flood_that_never_ends() {
    let mut host = loopback_host();
    let (address, flood) = (host.local_addr(), UdpSocket::bind(LOOPBACK).unwrap());
    let request = crate::overload::connection_request();
    for _ in 0..200 {
        flood.send_to(&request, address).unwrap();
    }
    let started = Instant::now();
    host.set_filter(move |_, _| {
        assert!(started.elapsed() < PATIENCE, "the poll never returned");
        flood.send_to(&request, address).unwrap();
        flood.send_to(&request, address).unwrap();
        Err(0)
    });

    assert!(host.service(&mut [], Duration::ZERO).unwrap().is_none());

    let read = host.socket_stats().datagrams_received;
    assert!((1000..1200).contains(&read), "read {read}");
}

#[test]
fn a_socket_that_fails_for_good_is_reported_and_the_connection_goes_on_after_a_rebind() {
    let server = EchoServer::start(loopback_host());
    let mut client = Client::connect(loopback_host(), server.address);
    let address = client.host.local_addr();

    reclaim(address);
    client.send(b"meanwhile");
    let error = client.host.service(&mut [], PATIENCE).unwrap_err();

    assert!(
        matches!(error, ServiceError::Io(error) if error.raw_os_error() == Some(libc::ENOTSOCK))
    );
    assert!(client.host.socket_stats().receive_errors < 200, "it spun");
    client.host.rebind().unwrap();
    client.expect(b"meanwhile");
    assert_eq!(client.host.local_addr(), address);
    assert_eq!(server.stop().clients.len(), 1);
}

#[test]
fn when_its_port_was_taken_meanwhile_a_client_moves_and_a_server_says_so() {
    let mut client = loopback_host();
    let socket = Socket::from_std(UdpSocket::bind(LOOPBACK).unwrap(), SocketOptions::new());
    let mut server = host_on(socket.unwrap());
    let addresses = [client.local_addr(), server.local_addr()];
    let takers = addresses.map(|address| {
        reclaim(address);
        UdpSocket::bind(address).unwrap()
    });

    client.rebind().unwrap();
    assert_ne!(client.local_addr(), addresses[0]);
    assert_eq!(
        server.rebind().unwrap_err().kind(),
        std::io::ErrorKind::AddrInUse
    );
    assert!(server.wait(Duration::ZERO).is_err());

    drop(takers);
    server.rebind().unwrap();
    assert_eq!(server.local_addr(), addresses[1]);
    join(&mut client, &mut server);
}
