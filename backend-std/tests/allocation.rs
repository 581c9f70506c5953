//! A binary of its own, because under a counting allocator every host touches its whole pool.

use std::net::UdpSocket;

use senet_std::{Config, Delivery, Event, Host, Socket, SocketOptions, proto};
use senet_test_sockets::*;

#[test]
fn nothing_is_allocated_after_construction() {
    let config = Config::new().with_peers(1);
    let server = EchoServer::start(Host::bind(LOOPBACK, config).unwrap());
    let socket = Socket::bind(LOOPBACK, SocketOptions::new().with_foreign_queue(1)).unwrap();
    let mut host = Host::from_parts(proto::Host::new(config, 1).unwrap(), socket).unwrap();
    let (mut inbox, large) = (host.inbox(), pattern(1 << 20));
    let silent = UdpSocket::bind(LOOPBACK).unwrap();
    let addresses = [silent.local_addr().unwrap(), server.address];

    let counted = allocation_counter::measure(|| {
        let peer = host.connect(&addresses[..], 0).unwrap();
        assert!(matches!(
            host.service(&mut inbox, PATIENCE),
            Ok(Some(Event::Connected { .. }))
        ));
        for message in [&b"small"[..], &large] {
            host.send(peer, 0, Delivery::Reliable, message).unwrap();
            assert!(matches!(
                host.service(&mut inbox, PATIENCE),
                Ok(Some(Event::Message { .. }))
            ));
        }
        host.send_raw(host.local_addr(), b"to myself").unwrap();
        eventually(|| host.wait(PATIENCE).ok().and_then(|_| host.poll_foreign()));
        host.waker().wake();
        assert!(!host.wait(PATIENCE).unwrap());
        host.disconnect(peer, 0).unwrap();
        assert!(matches!(
            host.service(&mut inbox, PATIENCE),
            Ok(Some(Event::Disconnected { .. }))
        ));
        drop(host);
    });

    assert_eq!(counted.count_total, 0);
    server.stop();
}
