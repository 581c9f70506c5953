//! Connecting, sending and receiving through handles.

use std::net::UdpSocket;
use std::time::Duration;

use futures_lite::future;
use senet_tokio::Delivery::{Reliable, Unreliable, Unsequenced};
use senet_tokio::asynchronous::Host;
use senet_tokio::{Config, ConnectError, Connection, DisconnectReason, SendError};

use crate::support::*;

on_every_runtime!(
    a_connection_echoes_from_a_task_of_its_own,
    a_name_and_a_list_of_addresses_can_be_dialled,
    a_failed_dial_says_why,
    a_cancelled_dial_frees_its_slot,
    cancelled_receives_lose_nothing,
    a_slow_reader_holds_back_only_its_own_peer,
    several_tasks_share_a_connection,
    the_driver_keeps_a_neglected_connection_alive,
    a_message_that_can_never_be_sent_fails_instead_of_waiting,
    a_stream_larger_than_memory_arrives_in_pieces,
);

pub async fn echo(connection: Connection) {
    while let Ok(message) = connection.recv().await {
        connection
            .send(message.channel, message.delivery, &message.payload)
            .await
            .unwrap();
    }
}

/// Sends numbered messages until the reader's cap and the sender's are both reached. Returns how many.
pub async fn fill<R: Runtime>(sender: &Connection) -> u32 {
    let mut sent = 0;
    loop {
        let before = sent;
        while sender.try_send(0, Reliable, &numbered(sent)) != Err(SendError::Full) {
            sent += 1;
            assert!(sent < 1000, "some queue is unbounded");
        }
        if sent == before {
            return sent;
        }
        R::sleep(Duration::from_millis(100)).await;
    }
}

async fn a_connection_echoes_from_a_task_of_its_own<R: Runtime>() {
    let (server, client) = (host::<R>(Config::new()), host::<R>(Config::new()));
    let dialled = client.connect(server.local_addr(), 7).await.unwrap();
    let accepted = server.accept().await.unwrap();
    assert_eq!(
        (accepted.data(), accepted.remote_addr()),
        (7, client.local_addr())
    );
    R::spawn(echo(accepted));

    for (channel, delivery, len) in [
        (0, Reliable, 0),
        (1, Unreliable, 9),
        (2, Unsequenced, 99),
        (7, Reliable, 3 << 20),
    ] {
        dialled
            .send(channel, delivery, &pattern(len))
            .await
            .unwrap();

        let message = dialled.recv().await.unwrap();
        assert_eq!((message.channel, message.delivery), (channel, delivery));
        assert!(message.payload == pattern(len));
    }
    assert_eq!(dialled.try_recv(), Ok(None));
}

async fn a_name_and_a_list_of_addresses_can_be_dialled<R: Runtime>() {
    let (v4, v6) = (
        host::<R>(small()),
        Host::<R>::bind("[::1]:0", small()).unwrap(),
    );
    let silent = UdpSocket::bind(LOOPBACK).unwrap();
    let client = Host::<R>::client(small()).unwrap();

    let named = client
        .connect(format!("localhost:{}", v4.local_addr().port()), 0)
        .await
        .unwrap();
    let listed = client
        .connect(&[silent.local_addr().unwrap(), v6.local_addr()][..], 0)
        .await
        .unwrap();

    assert_eq!(
        (named.remote_addr(), listed.remote_addr()),
        (v4.local_addr(), v6.local_addr())
    );
}

async fn a_failed_dial_says_why<R: Runtime>() {
    let (server, silent) = (host::<R>(small()), UdpSocket::bind(LOOPBACK).unwrap());
    server.with_core(|core| core.set_filter(|_, _| Err(13)));
    let impatient = host::<R>(small().with_timeout(Some(Duration::from_millis(200))));

    let refused = host::<R>(small())
        .connect(server.local_addr(), 0)
        .await
        .unwrap_err();
    let ignored = impatient
        .connect(silent.local_addr().unwrap(), 0)
        .await
        .unwrap_err();
    let portless = impatient.connect("127.0.0.1", 0).await.unwrap_err();

    assert!(
        matches!(refused, ConnectError::Failed(end) if (end.reason, end.data) == (DisconnectReason::Refused, 13))
    );
    assert!(
        matches!(ignored, ConnectError::Failed(end) if end.reason == DisconnectReason::Timeout)
    );
    assert!(matches!(portless, ConnectError::Resolve(_)));
}

async fn a_cancelled_dial_frees_its_slot<R: Runtime>() {
    let (server, silent) = (host::<R>(small()), UdpSocket::bind(LOOPBACK).unwrap());
    let client = host::<R>(small().with_peers(1));

    assert!(
        poll_once(client.connect(silent.local_addr().unwrap(), 0))
            .await
            .is_none()
    );
    while !client.with_core(|core| core.is_idle()) {
        R::sleep(Duration::from_millis(1)).await;
    }

    client.connect(server.local_addr(), 0).await.unwrap();
}

async fn cancelled_receives_lose_nothing<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small())).await;

    for number in 0..200 {
        // A task that never yields uses up tokio's budget, and then even a ready receive is pending.
        future::yield_now().await;
        // One receive is cancelled after it was woken, and the others before that.
        let mut woken = Box::pin(reader.recv());
        assert!(future::poll_once(&mut woken).await.is_none());
        sender.send(0, Reliable, &numbered(number)).await.unwrap();
        while reader.info().unwrap().waiting_bytes == 0 {
            R::sleep(Duration::from_micros(100)).await;
        }
        drop(woken);

        assert_eq!(
            poll_once(reader.recv()).await.unwrap().unwrap().payload,
            numbered(number)
        );
        assert!(poll_once(reader.recv()).await.is_none());
    }
}

async fn a_slow_reader_holds_back_only_its_own_peer<R: Runtime>() {
    let server = host::<R>(small());
    let (held_back, slow_reader) = join(&server).await;
    let (other, served) = join(&server).await;
    R::spawn(echo(served));

    let queued = fill::<R>(&held_back).await;
    for number in 0..500 {
        other.send(0, Reliable, &numbered(number)).await.unwrap();
        assert_eq!(other.recv().await.unwrap().payload, numbered(number));
    }

    let total = queued + 1000;
    let sending = async {
        for number in queued..total {
            held_back
                .send(0, Reliable, &numbered(number))
                .await
                .unwrap();
        }
    };
    let reading = async {
        for number in 0..total {
            assert_eq!(slow_reader.recv().await.unwrap().payload, numbered(number));
        }
    };
    future::zip(sending, reading).await;
}

async fn several_tasks_share_a_connection<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small())).await;
    for channel in 0..4 {
        let sender = sender.clone();
        R::spawn(async move {
            for number in 0..500 {
                sender
                    .send(channel, Reliable, &numbered(number))
                    .await
                    .unwrap();
            }
        });
    }
    drop(sender);

    let mut received = [0; 4];
    while let Ok(message) = reader.recv().await {
        let count = &mut received[usize::from(message.channel)];
        assert_eq!(message.payload, numbered(*count));
        *count += 1;
    }

    assert_eq!(received, [500; 4]);
}

async fn the_driver_keeps_a_neglected_connection_alive<R: Runtime>() {
    let timeout = Duration::from_secs(2);
    let config = small()
        .with_timeout(Some(timeout))
        .with_keep_alive(timeout / 20);
    let (sender, reader) = join(&host::<R>(config)).await;

    R::sleep(timeout + timeout / 4).await;

    sender.send(0, Reliable, b"still there").await.unwrap();
    assert_eq!(reader.recv().await.unwrap().payload, b"still there");
}

async fn a_message_that_can_never_be_sent_fails_instead_of_waiting<R: Runtime>() {
    let (sender, _reader) = join(&host::<R>(small())).await;

    let too_large = sender.send(0, Reliable, &pattern(1 << 20)).await;
    let no_channel = sender.send(200, Reliable, b"").await;

    assert!(matches!(too_large, Err(SendError::TooLarge { .. })));
    assert!(matches!(no_channel, Err(SendError::NoSuchChannel { .. })));
}

async fn a_stream_larger_than_memory_arrives_in_pieces<R: Runtime>() {
    let (sender, reader) = join(&host::<R>(small().with_max_stream(1 << 20))).await;
    let whole = pattern(1 << 20);

    let writing = async {
        sender.begin_stream(0, whole.len()).await.unwrap();
        let mut rest = &whole[..];
        while !rest.is_empty() {
            rest = &rest[sender.write_stream(0, rest).await.unwrap()..];
        }
    };
    let reading = async {
        let mut received = Vec::new();
        while received.len() < whole.len() {
            let piece = reader.recv().await.unwrap();
            assert_eq!((piece.offset, piece.total), (received.len(), whole.len()));
            received.extend(piece.payload);
        }
        received
    };

    assert!(future::zip(writing, reading).await.1 == whole);
}
