//! The host with one stream of events, and what lies beside the connections.

use std::net::UdpSocket;
use std::time::Duration;

use senet_tokio::Delivery::Reliable;
use senet_tokio::asynchronous::{EventHost, Host};
use senet_tokio::{
    BindError, ConnectError, DisconnectReason, EnableError, Event, Socket, SocketOptions, proto,
};

use crate::support::*;

on_every_runtime!(
    events_arrive_in_order_and_can_be_answered_in_the_loop,
    the_driver_rests_while_events_wait,
    a_broadcast_wakes_the_driver,
    foreign_datagrams_can_be_awaited_and_answered,
    a_core_that_was_prepared_serves_the_first_dial,
);

async fn events_arrive_in_order_and_can_be_answered_in_the_loop<R: Runtime>() {
    let server = EventHost::<R>::bind(LOOPBACK, small()).unwrap();
    let client = EventHost::<R>::client(small()).unwrap();
    let to_server = client.connect(server.local_addr(), 7).await.unwrap();
    R::spawn(async move {
        let mut inbox = Vec::new();
        while let Some(event) = server.next_event(&mut inbox).await {
            if let Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } = event
            {
                server.send(peer, channel, delivery, payload).unwrap();
                if payload.is_empty() {
                    server.shutdown(PATIENCE).await;
                }
            }
        }
    });
    let mut inbox = Vec::new();
    assert!(matches!(
        client.next_event(&mut inbox).await,
        Some(Event::Connected { .. })
    ));
    assert!(poll_once(client.next_event(&mut inbox)).await.is_none());

    for len in [10, 50_000, 5, 0] {
        client.send(to_server, 0, Reliable, &pattern(len)).unwrap();

        let event = client.next_event(&mut inbox).await;
        assert!(matches!(event, Some(Event::Message { payload, .. }) if payload == pattern(len)));
    }

    let event = client.next_event(&mut inbox).await;
    assert!(matches!(
        event,
        Some(Event::Disconnected {
            reason: DisconnectReason::Remote,
            ..
        })
    ));
    assert!(client.shutdown(PATIENCE).await);
    assert!(client.next_event(&mut inbox).await.is_none());
}

async fn the_driver_rests_while_events_wait<R: Runtime>() {
    let server = EventHost::<R>::bind(LOOPBACK, small()).unwrap();
    let client = host::<R>(small())
        .connect(server.local_addr(), 0)
        .await
        .unwrap();
    client.send(0, Reliable, b"unread").await.unwrap();

    R::sleep(Duration::from_millis(300)).await;

    assert!(
        server.socket_stats().system_calls() < 100,
        "{:?}",
        server.socket_stats()
    );
    assert!(matches!(
        server.next_event(&mut Vec::new()).await,
        Some(Event::Connected { .. })
    ));
}

async fn a_broadcast_wakes_the_driver<R: Runtime>() {
    // No timer comes to the driver's help within the test's limit.
    let server = host::<R>(small().with_keep_alive(2 * PATIENCE).with_timeout(None));
    let pairs = [join(&server).await, join(&server).await];
    R::sleep(Duration::from_millis(100)).await;

    assert_eq!(server.broadcast(0, Reliable, b"all"), 2);

    for (client, _served) in &pairs {
        assert_eq!(client.recv().await.unwrap().payload, b"all");
    }
}

async fn foreign_datagrams_can_be_awaited_and_answered<R: Runtime>() {
    let socket = Socket::bind(LOOPBACK, SocketOptions::new().with_foreign_queue(4)).unwrap();
    let server = EventHost::<R>::from_parts(proto::Host::new(small(), 1).unwrap(), socket).unwrap();
    let browser = UdpSocket::bind(LOOPBACK).unwrap();
    browser.set_read_timeout(Some(PATIENCE)).unwrap();
    browser.send_to(b"who?", server.local_addr()).unwrap();

    let query = server.recv_foreign().await.unwrap();
    server.send_raw(query.route(), b"me").unwrap();

    assert_eq!(query.bytes(), b"who?");
    assert_eq!(
        browser.recv_from(&mut [0; 8]).unwrap(),
        (2, server.local_addr())
    );
    server.shutdown(PATIENCE).await;
    assert_eq!(server.recv_foreign().await, None);
}

async fn a_core_that_was_prepared_serves_the_first_dial<R: Runtime>() {
    let refuse_all = |core: &mut proto::Host<'static>| {
        core.set_filter(|_, data| Err(data + 1));
        Ok(())
    };
    let events = EventHost::<R>::bind_with(LOOPBACK, small(), refuse_all).unwrap();
    let connections = Host::<R>::bind_with(LOOPBACK, small(), refuse_all).unwrap();

    for address in [events.local_addr(), connections.local_addr()] {
        let outcome = host::<R>(small()).connect(address, 7).await;
        let Err(ConnectError::Failed(end)) = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!((end.reason, end.data), (DisconnectReason::Refused, 8));
    }
    assert!(matches!(
        Host::<R>::bind_with(LOOPBACK, small(), |_| Err(EnableError::GroupSize)),
        Err(BindError::Enable(EnableError::GroupSize))
    ));
}
