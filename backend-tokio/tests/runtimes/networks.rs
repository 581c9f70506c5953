//! The driver on a socket that really blocks. `.ci/run sockets` runs this.

use senet_tokio::Delivery::Reliable;
use senet_tokio::asynchronous::Host;
use senet_tokio::{Config, Socket, SocketOptions, proto};

use crate::support::*;
use senet_test_sockets::namespace;

on_every_runtime!(
    #[ignore = "needs a network namespace and iproute2"]
    a_full_send_buffer_is_waited_for_without_loss_or_spinning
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
