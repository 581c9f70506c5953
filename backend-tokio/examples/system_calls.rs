//! Counts an echo server's system calls: `system_calls std|tokio CLIENTS MESSAGES BYTES ROUNDS`.
//!
//! In each round every client sends its reliable messages and waits for their echoes. The server has
//! the main thread to itself, so `strace -c` without `-f` counts its calls alone, tokio's included.

use std::error::Error;
use std::net::SocketAddr;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use senet_std::{Config, Delivery, Event, Host, SocketStats};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: system_calls std|tokio CLIENTS MESSAGES BYTES ROUNDS";
const LOOPBACK: &str = "127.0.0.1:0";

#[derive(Clone, Copy)]
struct Workload {
    clients: usize,
    messages: usize,
    bytes: usize,
    rounds: usize,
}

fn main() -> Outcome {
    let backend = std::env::args().nth(1).ok_or(USAGE)?;
    let numbers: Result<Vec<usize>, _> =
        std::env::args().skip(2).map(|text| text.parse()).collect();
    let Ok(&[clients @ (1..), messages @ (1..), bytes, rounds @ (1..)]) = numbers.as_deref() else {
        return Err(USAGE.into());
    };
    let workload = Workload {
        clients,
        messages,
        bytes,
        rounds,
    };
    let config = Config::new().with_peers(clients);
    let (stats, clients) = match backend.as_str() {
        "std" => serve_blocking(config, workload)?,
        "tokio" => serve_on_tokio(config, workload)?,
        _ => return Err(USAGE.into()),
    };
    let elapsed = clients.join().map_err(|_| "the clients panicked")??;

    let echoes = (workload.clients * messages * rounds) as f64;
    let each = |count: u64| count as f64 / echoes;
    println!(
        "per echo: {:.3} sends, {:.3} receives, {:.3} waits, {:.3} datagrams, {:.2} us",
        each(stats.send_calls),
        each(stats.receive_calls),
        each(stats.wait_calls),
        each(stats.datagrams_sent + stats.datagrams_received),
        elapsed.as_secs_f64() * 1e6 / echoes,
    );
    Ok(())
}

type Clients = JoinHandle<Outcome<Duration>>;

fn serve_blocking(config: Config, workload: Workload) -> Outcome<(SocketStats, Clients)> {
    let mut host = Host::bind(LOOPBACK, config)?;
    let address = host.local_addr();
    let clients = thread::spawn(move || run_clients(address, workload));
    let (mut inbox, mut left) = (host.inbox(), workload.clients);
    while left > 0 {
        match host.service(&mut inbox, Duration::MAX)? {
            Some(Event::Message { peer, payload, .. }) => {
                _ = host.send(peer, 0, Delivery::Reliable, payload)?
            }
            Some(Event::Disconnected { .. }) => left -= 1,
            _ => {}
        }
    }
    Ok((host.socket_stats(), clients))
}

#[tokio::main(flavor = "current_thread")]
async fn serve_on_tokio(config: Config, workload: Workload) -> Outcome<(SocketStats, Clients)> {
    let host = senet_tokio::Host::bind(LOOPBACK, config)?;
    let address = host.local_addr();
    let clients = thread::spawn(move || run_clients(address, workload));
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..workload.clients {
        let client = host.accept().await.ok_or("the host stopped")?;
        tasks.spawn(async move {
            while let Ok(message) = client.recv().await {
                client.send(0, Delivery::Reliable, &message.payload).await?;
            }
            Outcome::Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Outcome>()?;
    Ok((host.socket_stats(), clients))
}

fn run_clients(server: SocketAddr, workload: Workload) -> Outcome<Duration> {
    let mut clients = Vec::new();
    for _ in 0..workload.clients {
        let mut host = Host::bind(LOOPBACK, Config::new().with_peers(1))?;
        let peer = host.connect(server, 0)?;
        host.service(&mut [], Duration::MAX)?;
        clients.push((host, peer));
    }
    let (message, mut inbox) = (vec![7; workload.bytes], vec![0; workload.bytes]);
    let started = Instant::now();
    for _ in 0..workload.rounds {
        for (host, peer) in &mut clients {
            for _ in 0..workload.messages {
                host.send(*peer, 0, Delivery::Reliable, &message)?;
            }
            host.flush();
        }
        for (host, _) in &mut clients {
            for _ in 0..workload.messages {
                let Some(Event::Message { .. }) = host.service(&mut inbox, Duration::MAX)? else {
                    return Err("a connection ended".into());
                };
            }
        }
    }
    Ok(started.elapsed())
}
