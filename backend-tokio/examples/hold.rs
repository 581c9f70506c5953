//! Holds many loopback connections and checks that memory stays flat. Linux only.
//!
//! `hold SECONDS [CONNECTIONS]`, 4000 by default. Each client has a host and a socket of its own, and
//! has one message echoed every second. They run in a second process, so each side is measured alone.

use std::error::Error;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use senet_tokio::{Config, Connection, Delivery, DisconnectReason, Host};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: hold SECONDS [CONNECTIONS], for at least 10 seconds";
/// A shorter run would count the first touch of each buffer as growth.
const SHORTEST_RUN: u32 = 10;
const PERIOD: Duration = Duration::from_secs(1);
const SAMPLES: u32 = 10;
const DIALS_AT_ONCE: u32 = 200;

/// The messages keep the connections alive, so pings would only add to the machine's load.
const CONFIG: Config = Config::new().with_keep_alive(Duration::from_secs(5));

/// Growth is counted from this sample on, when buffers have been touched.
const WARM: usize = 2;

/// What still counts as flat: a share of the warm size, and pages of a socket's receive buffers, which
/// become resident when a burst first reaches them.
const SLACK_PERCENT: u64 = 5;
const SLACK_KIB: u64 = 1024;
const SLACK_KIB_PER_SOCKET: u64 = 12;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let mut arguments = env::args().skip(1);
    let seconds: u32 = arguments
        .next()
        .and_then(|text| text.parse().ok())
        .filter(|&seconds| seconds >= SHORTEST_RUN)
        .ok_or(USAGE)?;
    let count: u32 = arguments
        .next()
        .map_or(Ok(4000), |text| text.parse())
        .map_err(|_| USAGE)?;
    match arguments.next() {
        None => run_server(seconds, count).await,
        Some(server) => run_clients(seconds, count, server.parse()?).await,
    }
}

async fn run_server(seconds: u32, count: u32) -> Outcome {
    let host = Host::bind("127.0.0.1:0", CONFIG.with_peers(count as usize))?;
    let mut clients = Command::new(env::current_exe()?);
    clients.args([
        seconds.to_string(),
        count.to_string(),
        host.local_addr().to_string(),
    ]);
    let mut clients = tokio::task::spawn_blocking(move || clients.status());

    let (mut served, started) = (JoinSet::new(), Instant::now());
    while served.len() < count as usize {
        tokio::select! {
            Some(client) = host.accept() => served.spawn(echo(client)),
            _ = &mut clients => return Err("the clients stopped before all had connected".into()),
        };
    }
    println!("{count} clients connected in {:.1?}", started.elapsed());
    let flat = watch_memory("server", seconds, 1).await;
    let echoed: Outcome<u64> = served.join_all().await.into_iter().sum();
    if !clients.await??.success() {
        return Err("the clients failed".into());
    }
    println!(
        "{count} connections held for {seconds} s; {} messages echoed",
        echoed?
    );
    flat
}

async fn echo(client: Connection) -> Outcome<u64> {
    let mut echoed = 0;
    loop {
        match client.recv().await {
            Ok(message) => client.send(0, Delivery::Reliable, &message.payload).await?,
            Err(end) if end.reason == DisconnectReason::Remote => return Ok(echoed),
            Err(end) => return Err(end.into()),
        }
        echoed += 1;
    }
}

async fn run_clients(seconds: u32, count: u32, server: SocketAddr) -> Outcome {
    allow_all_files()?;
    let config = CONFIG
        .with_peers(1)
        .with_handshakes(0)
        .with_max_message(4096)
        .with_peer_memory(16 << 10);
    let (finish, finished) = tokio::sync::watch::channel(false);
    let mut clients = JoinSet::new();
    let connections = connect_all(config, count, server).await?;
    let origin = Instant::now();
    for (number, connection) in (0..count).zip(connections) {
        let finished = finished.clone();
        clients.spawn(async move {
            // Each client has its own moment in the period.
            let phase = origin + PERIOD * number / count;
            while !*finished.borrow() {
                let round = phase.elapsed().as_secs() as u32 + 1;
                sleep_until(phase + PERIOD * round).await;
                exchange(
                    &connection,
                    &[number.to_be_bytes(), round.to_be_bytes()]
                        .concat()
                        .repeat(8),
                )
                .await?;
            }
            match connection.disconnect_later(0).await {
                end if end.reason == DisconnectReason::Local => Outcome::Ok(()),
                end => Err(end.into()),
            }
        });
    }
    let flat = watch_memory("clients", seconds, count).await;
    finish.send(true)?;
    clients.join_all().await.into_iter().collect::<Outcome>()?;
    flat
}

async fn connect_all(config: Config, count: u32, server: SocketAddr) -> Outcome<Vec<Connection>> {
    let (mut dials, mut connections) = (JoinSet::new(), Vec::new());
    for number in 1..=count {
        let host = Host::bind("127.0.0.1:0", config)?;
        dials.spawn(async move { host.connect(server, 0).await });
        if number % DIALS_AT_ONCE == 0 || number == count {
            while let Some(dialled) = dials.join_next().await {
                connections.push(dialled??);
            }
        }
    }
    Ok(connections)
}

async fn exchange(connection: &Connection, message: &[u8]) -> Outcome {
    connection.send(0, Delivery::Reliable, message).await?;
    if connection.recv().await?.payload != message {
        return Err("an echo differs from its message".into());
    }
    Ok(())
}

async fn watch_memory(side: &str, seconds: u32, sockets: u32) -> Outcome {
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        sleep(PERIOD * seconds / SAMPLES).await;
        samples.push(resident_kib()?);
    }
    println!("{side}: KiB resident at each tenth of the run: {samples:?}");
    let slack = SLACK_KIB + SLACK_KIB_PER_SOCKET * u64::from(sockets);
    let limit = samples[WARM] * (100 + SLACK_PERCENT) / 100 + slack;
    if samples.iter().any(|&sample| sample > limit) {
        return Err(format!("{side}: memory grew past {limit} KiB").into());
    }
    Ok(())
}

fn resident_kib() -> Outcome<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .ok_or("no VmRSS line")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn allow_all_files() -> Outcome {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        )?;
    }
    Ok(())
}
