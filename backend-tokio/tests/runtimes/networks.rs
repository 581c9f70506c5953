//! The driver on a socket that really blocks or fails. `.ci/run sockets` runs what is ignored.

use senet_tokio::Delivery::Reliable;
use senet_tokio::asynchronous::Host;
use senet_tokio::{Config, Socket, SocketOptions, proto};

use crate::support::*;
use senet_test_sockets::namespace;

on_every_runtime!(
    #[ignore = "needs a network namespace and iproute2"]
    a_full_send_buffer_is_waited_for_without_loss_or_spinning,
    #[ignore = "needs a network namespace and iproute2"]
    a_dial_without_a_route_names_the_cause,
    a_socket_that_fails_for_good_is_bound_anew,
);

async fn a_full_send_buffer_is_waited_for_without_loss_or_spinning<R: Runtime>() {
    namespace::enter();
    namespace::throttle();
    let server = host::<R>(Config::new());
    let socket = Socket::bind(
        LOOPBACK,
        SocketOptions::new()
            .with_buffer_size(4096)
            .with_offload(false),
    )
    .unwrap();
    let client =
        Host::<R>::from_parts(proto::Host::new(Config::new(), 1).unwrap(), socket).unwrap();
    let sender = client.connect(server.local_addr(), 0).await.unwrap();

    sender.send(0, Reliable, &pattern(500_000)).await.unwrap();

    assert!(server.accept().await.unwrap().recv().await.unwrap().payload == pattern(500_000));
    let stats = client.socket_stats();
    assert!(
        stats.send_blocked > 0 && stats.send_errors == 0,
        "{stats:?}"
    );
    assert!(
        stats.system_calls() < 10 * stats.datagrams_sent,
        "{stats:?}"
    );
}

async fn a_dial_without_a_route_names_the_cause<R: Runtime>() {
    namespace::enter();
    let client = Host::<R>::client(Config::new()).unwrap();

    let error = client.connect("10.0.0.1:7777", 0).await.unwrap_err();

    assert!(
        error.to_string().contains("Network is unreachable"),
        "{error}"
    );
}

async fn a_socket_that_fails_for_good_is_bound_anew<R: Runtime>() {
    let (server, client) = (host::<R>(Config::new()), host::<R>(Config::new()));
    let dialled = client.connect(server.local_addr(), 0).await.unwrap();
    let accepted = server.accept().await.unwrap();

    client.with_core(|_| senet_test_sockets::reclaim(client.local_addr()));
    dialled.send(0, Reliable, b"there").await.unwrap();

    assert_eq!(accepted.recv().await.unwrap().payload, b"there");
    accepted.send(0, Reliable, b"back").await.unwrap();
    assert_eq!(dialled.recv().await.unwrap().payload, b"back");
    assert_eq!(client.socket_stats().rebinds, 1);
    assert!(client.socket_error().is_none());
}
