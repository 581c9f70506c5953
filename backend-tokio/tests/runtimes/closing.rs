//! The ways in which connections and hosts end.

use std::net::UdpSocket;
use std::time::Duration;

use futures_lite::future;
use senet_tokio::Delivery::Reliable;
use senet_tokio::DisconnectReason::{Local, Remote};
use senet_tokio::{ConnectError, Connection, DisconnectReason, SendError};

use crate::connections::fill;
use crate::support::*;

on_every_runtime!(
    dropping_a_handle_delivers_its_queue_and_then_closes,
    close_waits_for_delivery_and_carries_its_data,
    both_ends_can_close_with_full_queues,
    a_waiting_sender_hears_of_the_end_even_behind_unread_messages,
    a_connection_that_ended_before_it_was_accepted_keeps_its_messages,
    connections_that_nobody_accepts_are_bounded,
    an_old_handle_never_reaches_the_next_owner_of_its_slot,
    shutdown_drains_then_ends_every_wait_and_frees_the_port,
    shutdown_cuts_off_a_peer_that_takes_nothing,
    a_dropped_host_closes_the_unaccepted_and_frees_its_port_after_the_rest,
);

/// Expects `count` numbered messages, then the end.
async fn read_to_end(reader: &Connection, count: u32) -> (DisconnectReason, u32) {
    for number in 0..count {
        assert_eq!(reader.recv().await.unwrap().payload, numbered(number));
    }
    let end = reader.recv().await.unwrap_err();
    (end.reason, end.data)
}

async fn dropping_a_handle_delivers_its_queue_and_then_closes<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small())).await;
    let queued = fill::<R>(&sender).await;

    drop(sender);

    assert_eq!(read_to_end(&reader, queued).await, (Remote, 0));
    assert_eq!(reader.try_recv().unwrap_err().reason, Remote);
}

async fn close_waits_for_delivery_and_carries_its_data<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small())).await;
    let queued = fill::<R>(&sender).await;

    let (closed, end) =
        future::zip(sender.disconnect_later(42), read_to_end(&reader, queued)).await;

    assert_eq!((closed.reason, end), (Local, (Remote, 42)));
    assert_eq!(
        sender.try_send(0, Reliable, b""),
        Err(SendError::NoSuchPeer)
    );
}

async fn both_ends_can_close_with_full_queues<R: Runtime>() {
    let (one, other) = join(&host::<R>(small())).await;
    future::zip(fill::<R>(&one), fill::<R>(&other)).await;

    let ends = future::zip(one.disconnect_later(0), other.disconnect_later(0)).await;

    assert!(
        matches!(
            (ends.0.reason, ends.1.reason),
            (Local | Remote, Local | Remote)
        ),
        "{ends:?}"
    );
}

async fn a_waiting_sender_hears_of_the_end_even_behind_unread_messages<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small())).await;
    reader.send(0, Reliable, &numbered(0)).await.unwrap();
    while sender.info().unwrap().waiting_bytes == 0 {
        R::sleep(Duration::from_millis(1)).await;
    }
    fill::<R>(&sender).await;

    let sending = async { while sender.send(0, Reliable, &numbered(0)).await.is_ok() {} };
    future::zip(sending, async { reader.disconnect_now(9) }).await;

    assert_eq!(read_to_end(&sender, 1).await, (Remote, 9));
}

async fn a_connection_that_ended_before_it_was_accepted_keeps_its_messages<R: Runtime>() {
    let server = host::<R>(small());
    for count in [0, 3] {
        let visitor = host::<R>(small())
            .connect(server.local_addr(), 0)
            .await
            .unwrap();
        for number in 0..count {
            visitor.send(0, Reliable, &numbered(number)).await.unwrap();
        }
        // The server may not have heard the handshake's last step yet.
        while server.with_core(|core| core.peers().next().is_none()) {
            R::sleep(Duration::from_millis(1)).await;
        }
        visitor.disconnect_later(5).await;

        assert_eq!(
            read_to_end(&server.accept().await.unwrap(), count).await,
            (Remote, 5)
        );
    }
}

async fn connections_that_nobody_accepts_are_bounded<R: Runtime>() {
    let server = host::<R>(small().with_peers(2));
    for visit in 0..10 {
        let visitor = host::<R>(small())
            .connect(server.local_addr(), visit)
            .await
            .unwrap();
        while server.with_core(|core| core.peers().next().is_none()) {
            R::sleep(Duration::from_millis(1)).await;
        }
        visitor.disconnect_later(0).await;
    }

    let mut visits = Vec::new();
    while let Some(visitor) = poll_once(server.accept()).await {
        visits.push(visitor.unwrap().data());
    }

    assert_eq!(visits, [6, 7, 8, 9]);
}

async fn an_old_handle_never_reaches_the_next_owner_of_its_slot<R: Runtime>() {
    let server = host::<R>(small().with_peers(1));
    let (first, old) = join(&server).await;
    first.disconnect_later(0).await;
    assert_eq!(read_to_end(&old, 0).await, (Remote, 0));
    let (second, new) = join(&server).await;
    second.send(0, Reliable, b"mine").await.unwrap();

    assert!(old.try_send(0, Reliable, b"stale").is_err() && old.try_recv().is_err());
    old.disconnect_now(0);
    drop(old);

    assert_eq!(new.recv().await.unwrap().payload, b"mine");
    new.send(0, Reliable, b"fresh").await.unwrap();
    assert_eq!(second.recv().await.unwrap().payload, b"fresh");
}

async fn shutdown_drains_then_ends_every_wait_and_frees_the_port<R: Runtime>() {
    let server = host::<R>(small());
    let (client, served) = join(&server).await;
    client.send(0, Reliable, &numbered(0)).await.unwrap();
    let queued = fill::<R>(&served).await;
    while served.info().unwrap().waiting_bytes == 0 {
        R::sleep(Duration::from_millis(1)).await;
    }

    let ending = future::zip(server.shutdown(PATIENCE), read_to_end(&client, queued));
    let (accepted, (drained, end)) = future::zip(server.accept(), ending).await;

    assert!(accepted.is_none() && drained);
    assert_eq!(end, (Remote, 0));
    assert_eq!(read_to_end(&served, 1).await, (Local, 0));
    assert!(matches!(
        server.connect(served.remote_addr(), 0).await,
        Err(ConnectError::ShutDown)
    ));
    UdpSocket::bind(server.local_addr()).unwrap();
}

async fn shutdown_cuts_off_a_peer_that_takes_nothing<R: Runtime>() {
    let (server, silent) = (host::<R>(small()), UdpSocket::bind(LOOPBACK).unwrap());
    let (client, served) = join(&server).await;
    fill::<R>(&served).await;

    let dialling = server.connect(silent.local_addr().unwrap(), 0);
    let (dialled, drained) =
        future::zip(dialling, server.shutdown(Duration::from_millis(100))).await;

    assert!(dialled.is_err() && !drained);
    assert_eq!(read_to_end(&served, 0).await.0, Local);
    while client.recv().await.is_ok() {}
    assert_eq!(client.recv().await.unwrap_err().reason, Remote);
}

async fn a_dropped_host_closes_the_unaccepted_and_frees_its_port_after_the_rest<R: Runtime>() {
    let server = host::<R>(small());
    let address = server.local_addr();
    let (client, served) = join(&server).await;
    let unaccepted = host::<R>(small()).connect(address, 0).await.unwrap();
    while server.with_core(|core| core.peers().count() < 2) {
        R::sleep(Duration::from_millis(1)).await;
    }

    drop(server);

    assert_eq!(read_to_end(&unaccepted, 0).await, (Remote, 0));
    served.send(0, Reliable, &numbered(0)).await.unwrap();
    drop(served);
    assert_eq!(read_to_end(&client, 1).await, (Remote, 0));
    while UdpSocket::bind(address).is_err() {
        R::sleep(Duration::from_millis(1)).await;
    }
}
