//! Networks that misbehave for real. `.ci/run sockets` runs these.

use std::time::{Duration, Instant};

use senet_std::{Config, DisconnectReason, Event, Host, ServerAddress, SocketOptions};

use senet_test_sockets::namespace::{self, run};
use senet_test_sockets::*;

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_peer_that_is_unreachable_for_three_seconds_costs_nobody_anything() {
    namespace::enter();
    run("ip address add 10.0.0.2/32 dev lo");
    let mut host = loopback_host();
    let far = EchoServer::start(Host::bind("10.0.0.2:0", Config::new()).unwrap());
    let near = EchoServer::start(loopback_host());
    let to_far = host.connect(far.address, 0).unwrap();
    assert!(host.service(&mut [], PATIENCE).unwrap().is_some());
    let mut client = Client::connect(host, near.address);

    run("ip address delete 10.0.0.2/32 dev lo");
    let (started, mut rounds) = (Instant::now(), 0u32);
    while started.elapsed() < Duration::from_secs(3) {
        client
            .host
            .send(
                to_far,
                0,
                senet_std::Delivery::Reliable,
                &rounds.to_be_bytes(),
            )
            .unwrap();
        // The near peer's datagram shares its batch with the one that fails, and leaves at once.
        client.send(b"near");
        let before = client.host.socket_stats();
        client.host.flush();
        assert!(client.host.socket_stats().datagrams_sent > before.datagrams_sent);
        client.expect(b"near");
        assert!(!client.host.wait(Duration::from_millis(20)).unwrap());
        rounds += 1;
    }
    run("ip address add 10.0.0.2/32 dev lo");

    for round in 0..rounds {
        client.expect(&round.to_be_bytes());
    }
    assert!(client.host.socket_stats().send_errors > 0);
    assert_eq!([far.stop().ends, near.stop().ends], [[], []]);
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_full_send_buffer_is_waited_for_without_loss_or_spinning() {
    namespace::enter();
    namespace::throttle();
    let server = EchoServer::start(loopback_host());
    let options = SocketOptions::new()
        .with_buffer_size(4096)
        .with_offload(false);
    // A paced sender may never fill the buffer.
    let config = Config::new().with_congestion(senet_std::proto::Congestion::Throttle);
    let core = senet_std::proto::Host::new(config, 1).unwrap();
    let socket = senet_std::Socket::bind(LOOPBACK, options).unwrap();
    let mut client = Client::connect(Host::from_parts(core, socket).unwrap(), server.address);

    client.send(&pattern(500_000));
    eventually(|| {
        client.host.wait(Duration::from_millis(10)).unwrap();
        (client.host.peer(client.server).unwrap().queued_messages == 0).then_some(())
    });

    let stats = client.host.socket_stats();
    assert!(
        stats.send_blocked > 0 && stats.send_errors == 0,
        "{stats:?}"
    );
    assert!(stats.send_calls < 5 * stats.datagrams_sent, "{stats:?}");
    assert_eq!(server.stop().ends, []);
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn with_ipv6_turned_off_the_wildcard_and_a_name_with_both_families_still_connect() {
    namespace::enter();
    std::fs::write("/proc/sys/net/ipv6/conf/all/disable_ipv6", "1").unwrap();
    assert!(std::net::UdpSocket::bind("[::1]:0").is_err());
    let server = EchoServer::start(Host::bind("[::]:7777", Config::new()).unwrap());
    let resolved = [
        "[::1]:7777".parse().unwrap(),
        "127.0.0.1:7777".parse().unwrap(),
    ];

    let mut client = Client::connect(Host::client(Config::new()).unwrap(), &resolved[..]);

    client.echo(b"still here");
    assert_eq!(server.stop().clients.len(), 1);
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_query_to_a_broadcast_address_can_be_answered() {
    namespace::enter();
    let options = SocketOptions::new()
        .with_foreign_queue(1)
        .with_broadcast(true);
    for wildcard in ["0.0.0.0:0", "[::]:0"] {
        let mut server = host_on(senet_std::Socket::bind(wildcard, options).unwrap());
        let mut browser = host_with(options);
        let next = |host: &mut Host| {
            eventually(|| host.wait(PATIENCE).ok().and_then(|_| host.poll_foreign()))
        };

        let everybody =
            std::net::SocketAddr::from(([127, 255, 255, 255], server.local_addr().port()));
        browser.send_raw(everybody, b"who?").unwrap();
        let query = next(&mut server);
        server.send_raw(query.route(), b"me").unwrap();

        assert_eq!(next(&mut browser).bytes(), b"me");
    }
}

/// The next event, which must be the end of a connection.
fn end(host: &mut Host) -> (DisconnectReason, i32) {
    match host.service(&mut [], PATIENCE).unwrap() {
        Some(Event::Disconnected { reason, data, .. }) => (reason, data.cast_signed()),
        other => panic!("expected the end, got {other:?}"),
    }
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_dial_that_cannot_be_sent_ends_early_with_the_cause() {
    namespace::enter();
    run("ip route add prohibit 10.0.1.0/24");
    for (address, code) in [
        ("10.0.0.1:7777", libc::ENETUNREACH),
        ("10.0.1.1:7777", libc::EACCES),
    ] {
        let mut host = Host::client(Config::new()).unwrap();

        host.connect(address, 0).unwrap();

        assert_eq!(end(&mut host), (DisconnectReason::Unreachable, code));
        assert!(host.now().as_millis() < 10_000);
    }
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_dial_goes_on_while_one_of_its_addresses_can_be_sent_to() {
    namespace::enter();
    let silent = std::net::UdpSocket::bind("[::1]:0").unwrap();
    let resolved = [
        "10.0.0.1:7777".parse().unwrap(),
        silent.local_addr().unwrap(),
    ];
    let mut host = Host::client(Config::new()).unwrap();

    host.connect(&resolved[..], 0).unwrap();

    assert!(!host.wait(Duration::from_secs(4)).unwrap());
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_connection_that_loses_its_route_times_out_with_the_cause() {
    namespace::enter();
    run("ip address add 10.0.0.2/32 dev lo");
    let server = EchoServer::start(Host::bind("10.0.0.2:0", Config::new()).unwrap());
    let config = Config::new().with_timeout(Some(Duration::from_secs(4)));
    let mut client = Client::connect(Host::bind(LOOPBACK, config).unwrap(), server.address);

    run("ip address delete 10.0.0.2/32 dev lo");
    client.send(b"anybody?");

    assert_eq!(
        end(&mut client.host),
        (DisconnectReason::Unreachable, libc::ENETUNREACH)
    );
    server.stop();
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn a_zone_may_be_named_left_out_or_needless() {
    namespace::enter();
    namespace::add_link();
    let server = EchoServer::start(Host::bind("[::]:7777", Config::new()).unwrap());

    for address in ["[fe80::1%near]:7777", "[fe80::1]:7777", "[::1%1]:7777"] {
        let host = Host::client(Config::new()).unwrap();

        Client::connect(host, ServerAddress::from(address)).echo(&pattern(100_000));
    }
    assert_eq!(server.stop().clients.len(), 3);
}

#[test]
#[ignore = "needs a network namespace and iproute2"]
fn twelve_uploads_share_the_kernels_token_bucket() {
    const UPLOADS: usize = 12;
    namespace::enter();
    run("tc qdisc add dev lo root tbf rate 20mbit burst 4kb limit 60kb");
    let mut server = loopback_host();
    let address = server.local_addr();
    let upload = move || {
        let mut client = Client::connect(loopback_host(), address);
        client.send(&pattern(1 << 20));
        client.expect(b"done");
        client.host.stats().datagrams_sent
    };
    let clients = [(); UPLOADS].map(|()| std::thread::spawn(upload));

    let mut inbox = server.inbox();
    while !clients.iter().all(|client| client.is_finished()) {
        let event = server.service(&mut inbox, Duration::from_millis(10));
        if let Some(Event::Message { peer, payload, .. }) = event.unwrap() {
            assert!(payload == pattern(1 << 20));
            server
                .send(peer, 0, senet_std::Delivery::Reliable, b"done")
                .unwrap();
        }
    }

    let sent: u64 = clients.map(|client| client.join().unwrap()).iter().sum();
    let lost = sent - server.stats().datagrams_received;
    println!("{lost} of {sent} datagrams were lost");
    assert!(lost * 100 <= sent * 8);
}
