//! Address families, names, and hosts with several addresses.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use senet_std::{Config, ConnectError, Host};

use senet_test_sockets::*;

fn dual_stack_client() -> Host {
    Host::client(Config::new().with_peers(1)).unwrap()
}

#[test]
fn one_socket_serves_ipv4_and_ipv6_clients_under_their_own_addresses() {
    let server = EchoServer::start(Host::bind("[::]:0", Config::new()).unwrap());
    let port = server.address.port();
    let mut v4 = Client::connect(loopback_host(), ("127.0.0.1", port));
    let mut v6 = Client::connect(Host::bind("[::1]:0", Config::new()).unwrap(), ("::1", port));

    v4.echo(&pattern(100_000));
    v6.echo(&pattern(100_000));

    assert_eq!(
        server.stop().clients,
        [v4.host.local_addr(), v6.host.local_addr()]
    );
}

#[test]
fn a_name_with_both_families_connects_to_whichever_answers() {
    for (live, dead) in [("127.0.0.1:0", "[::1]:0"), ("[::1]:0", "127.0.0.1:0")] {
        let server = EchoServer::start(Host::bind(live, Config::new()).unwrap());
        let silent = UdpSocket::bind(dead).unwrap();
        let resolved = [silent.local_addr().unwrap(), server.address];

        let mut client = Client::connect(dual_stack_client(), &resolved[..]);

        client.echo(b"found");
        assert_eq!(client.address, server.address);
        server.stop();
    }
}

#[test]
fn a_server_that_answers_on_both_families_sees_one_connection() {
    let mut server = Host::bind("[::]:0", Config::new()).unwrap();
    let port = server.local_addr().port();
    let resolved: [SocketAddr; 2] = [
        (Ipv6Addr::LOCALHOST, port).into(),
        (Ipv4Addr::LOCALHOST, port).into(),
    ];
    let mut host = dual_stack_client();
    let peer = host.connect(&resolved[..], 0).unwrap();
    // The server starts late, so that it finds a request at each address.
    eventually(|| {
        host.wait(PATIENCE / 1000).unwrap();
        (host.socket_stats().datagrams_sent >= 3).then_some(())
    });
    server.wait(PATIENCE / 1000).unwrap();
    let server = EchoServer::start(server);

    let address = host
        .service(&mut [], PATIENCE)
        .unwrap()
        .and(host.peer(peer))
        .unwrap()
        .route
        .remote;
    let mut client = Client {
        inbox: host.inbox(),
        host,
        server: peer,
        address,
    };

    client.echo(b"once");
    assert_eq!(server.stop().clients.len(), 1);
}

#[test]
fn localhost_a_wildcard_and_a_mapped_address_all_mean_this_machine() {
    let server = EchoServer::start(loopback_host());

    for name in ["localhost", "0.0.0.0", "::ffff:127.0.0.1"] {
        let mut client = Client::connect(dual_stack_client(), (name, server.address.port()));

        client.echo(b"here");
        assert_eq!(client.address, server.address);
    }
    server.stop();
}

#[test]
fn an_address_that_cannot_work_is_refused_at_once() {
    let mut host = loopback_host();

    assert!(matches!(
        host.connect("127.0.0.1", 0),
        Err(ConnectError::Resolve(_))
    ));
    assert!(matches!(
        host.connect("127.0.0.1:0", 0),
        Err(ConnectError::NoAddress)
    ));
    assert!(matches!(
        host.connect("[::1]:1", 0),
        Err(ConnectError::NoAddress)
    ));
}

/// All of 127.0.0.0/8 is local on Linux, which left alone would answer from 127.0.0.1.
#[cfg(target_os = "linux")]
#[test]
fn a_wildcard_host_answers_from_the_address_that_was_dialled() {
    use senet_std::{Socket, SocketOptions};

    for wildcard in ["0.0.0.0:0", "[::]:0"] {
        let server = EchoServer::start(Host::bind(wildcard, Config::new()).unwrap());
        for ip in ["127.0.0.2", "127.0.0.3"] {
            // A connected socket hears only that address, as if behind a NAT.
            let socket = UdpSocket::bind(LOOPBACK).unwrap();
            socket.connect((ip, server.address.port())).unwrap();
            let host = host_on(Socket::from_std(socket, SocketOptions::new()).unwrap());

            Client::connect(host, (ip, server.address.port())).echo(&pattern(100_000));
        }
        assert_eq!(server.stop().clients.len(), 2);
    }
}
