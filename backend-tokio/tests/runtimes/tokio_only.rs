//! tokio's paused clock, and its runtime's end.

use std::net::UdpSocket;
use std::time::Duration;

use senet_tokio::Delivery::Reliable;
use senet_tokio::{BindError, Config, ConnectError, DisconnectReason, Host, Tokio};
use tokio::time::{Instant, sleep};

use crate::connections::{echo, fill};
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn on_the_paused_clock_a_dial_times_out_after_exactly_twenty_seconds() {
    let silent = UdpSocket::bind(LOOPBACK).unwrap();
    let started = Instant::now();

    let error = host::<Tokio>(Config::new())
        .connect(silent.local_addr().unwrap(), 0)
        .await
        .unwrap_err();

    assert!(matches!(error, ConnectError::Failed(end) if end.reason == DisconnectReason::Timeout));
    assert!(
        (20_000..=20_001).contains(&started.elapsed().as_millis()),
        "{:?}",
        started.elapsed()
    );
}

#[tokio::test(start_paused = true)]
async fn on_the_paused_clock_a_connection_outlives_ten_idle_minutes() {
    let server = host::<Tokio>(Config::new());
    let (client, served) = join(&server).await;
    tokio::spawn(echo(served));

    sleep(Duration::from_secs(600)).await;

    client.send(0, Reliable, &pattern(100_000)).await.unwrap();
    assert!(client.recv().await.unwrap().payload == pattern(100_000));
    assert!(server.now().as_millis() >= 600_000);
}

#[tokio::test(start_paused = true)]
async fn on_the_paused_clock_a_reader_can_hold_its_peer_back_for_minutes() {
    let (sender, reader) = join(&host::<Tokio>(small())).await;
    let queued = fill::<Tokio>(&sender).await;

    sleep(Duration::from_secs(120)).await;

    for number in 0..queued {
        assert_eq!(reader.recv().await.unwrap().payload, numbered(number));
    }
}

#[tokio::test]
async fn when_its_runtime_ends_a_host_says_goodbye_and_its_handles_report_the_end() {
    let server = host::<Tokio>(small());
    let address = server.local_addr();
    let (accepted, on_accept) = tokio::sync::oneshot::channel();
    let program = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let connection = host::<Tokio>(small()).connect(address, 0).await.unwrap();
            on_accept.await.unwrap();
            connection.try_send(0, Reliable, b"last words").unwrap();
            connection
        })
    });
    let served = server.accept().await.unwrap();
    accepted.send(()).unwrap();

    let orphan = program.await.unwrap();

    assert_eq!(
        orphan.recv().await.unwrap_err().reason,
        DisconnectReason::Local
    );
    assert_eq!(served.recv().await.unwrap().payload, b"last words");
    assert_eq!(
        served.recv().await.unwrap_err().reason,
        DisconnectReason::Remote
    );
}

#[test]
fn binding_outside_a_runtime_is_an_error() {
    assert!(matches!(
        Host::bind(LOOPBACK, small()),
        Err(BindError::Io(_))
    ));
}

#[test]
fn binding_on_a_runtime_without_timers_or_io_is_an_error() {
    use tokio::runtime::Builder;

    let without_time = Builder::new_current_thread().enable_io().build().unwrap();
    let without_io = Builder::new_current_thread().enable_time().build().unwrap();
    for (runtime, option) in [(without_time, "enable_time"), (without_io, "enable_io")] {
        let error = runtime
            .block_on(async { Host::bind(LOOPBACK, small()) })
            .unwrap_err();

        assert!(error.to_string().contains(option), "{error}");
    }
}

#[tokio::test]
async fn a_task_with_a_backlog_yields_to_the_others() {
    let (sender, reader) = join(&host::<Tokio>(Config::new())).await;

    let other = tokio::spawn(async {});
    for _ in 0..1000 {
        sender.send(0, Reliable, b"!").await.unwrap();
    }
    assert!(other.is_finished(), "sending never yielded");

    while reader.info().unwrap().waiting_bytes < 1000 {
        sleep(Duration::from_millis(1)).await;
    }
    let other = tokio::spawn(async {});
    for _ in 0..1000 {
        reader.recv().await.unwrap();
    }
    assert!(other.is_finished(), "receiving never yielded");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_task_that_works_through_a_backlog_delays_no_other_connection() {
    let server = host::<Tokio>(Config::new());
    let ((sender, reader), (bystander, served)) = (join(&server).await, join(&server).await);
    tokio::spawn(echo(served));
    let (echoed, on_echoed) = std::sync::mpsc::channel();
    let worker = tokio::spawn(async move {
        for _ in 0..3000 {
            reader.recv().await.unwrap();
            reader.send(0, Reliable, b"done").await.unwrap();
            if on_echoed.recv_timeout(Duration::from_millis(2)).is_ok() {
                return;
            }
        }
        panic!("the bystander had to wait for the whole backlog");
    });
    for _ in 0..3000 {
        sender.send(0, Reliable, b"work").await.unwrap();
    }
    sender.recv().await.unwrap();

    for number in 0..3 {
        bystander
            .send(0, Reliable, &numbered(number))
            .await
            .unwrap();
        assert_eq!(bystander.recv().await.unwrap().payload, numbered(number));
    }

    echoed.send(()).unwrap();
    worker.await.unwrap();
}
