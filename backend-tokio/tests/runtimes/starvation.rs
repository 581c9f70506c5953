//! No task keeps a host from its socket.

use std::sync::mpsc;
use std::thread;

use senet_test_sockets::{Client, eventually, loopback_host};
use senet_tokio::Config;
use senet_tokio::Delivery::Reliable;

use crate::connections::echo;
use crate::support::*;

on_every_runtime!(
    a_host_is_served_while_a_task_computes_after_a_send,
    a_crowd_is_served_while_reads_are_coalesced_and_afterwards,
);

/// The task does not end its computation until another client has been served.
async fn a_host_is_served_while_a_task_computes_after_a_send<R: Runtime>() {
    let server = host::<R>(Config::new());
    let address = server.local_addr();
    let (served, on_served) = mpsc::channel();
    let clients = thread::spawn(move || {
        Client::connect(loopback_host(), address).expect(b"before computing");
        let mut bystander = Client::connect(loopback_host(), address);
        bystander.send(&pattern(200_000));
        eventually(|| {
            bystander.host.wait(PATIENCE / 10_000).unwrap();
            let info = bystander.host.peer(bystander.server).unwrap();
            (info.queued_messages == 0).then_some(())
        });
        served.send(()).unwrap();
    });

    let first = server.accept().await.unwrap();
    R::spawn(async move {
        first.send(0, Reliable, b"before computing").await.unwrap();
        on_served.recv_timeout(PATIENCE).unwrap();
    });

    R::unblock(move || Ok(clients.join()))
        .await
        .unwrap()
        .unwrap();
    let bystander = server.accept().await.unwrap();
    assert!(bystander.recv().await.unwrap().payload == pattern(200_000));
}

async fn a_crowd_is_served_while_reads_are_coalesced_and_afterwards<R: Runtime>() {
    let server = host::<R>(small());
    let (client, served) = join(&server).await;
    R::spawn(echo(served));
    let crowd: Vec<_> = (0..100)
        .map(|_| std::net::UdpSocket::bind(LOOPBACK).unwrap())
        .collect();

    for round in 0..60 {
        for stranger in crowd.iter().filter(|_| round < 30) {
            stranger.send_to(b"?", server.local_addr()).unwrap();
        }
        client.send(0, Reliable, &numbered(round)).await.unwrap();
        assert_eq!(client.recv().await.unwrap().payload, numbered(round));
        R::sleep(std::time::Duration::from_millis(4)).await;
    }

    let before = server.socket_stats().receive_calls;
    R::sleep(std::time::Duration::from_millis(300)).await;
    assert!(
        server.socket_stats().receive_calls - before < 100,
        "it still polls"
    );
}
