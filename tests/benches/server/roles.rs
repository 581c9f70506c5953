//! What the server's process and the clients' process do, whatever the library.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use cpu_time::ProcessTime;
use senet_std::SocketStats;
use serde_json::json;

use crate::Outcome;
use crate::library::{Library, Mode, Server};

pub const CLIENTS: usize = 500;
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);

const INPUT: usize = 32;
const SNAPSHOT: usize = 100;

/// Clients that dial in one tick. All at once would overflow some libraries' tables of handshakes.
const DIALS_PER_TICK: usize = 25;
const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// The phases, after warming up. Each line on stdin starts the next.
const COUNTING: u8 = 1;
const DONE: u8 = 3;
static PHASE: AtomicU8 = AtomicU8::new(0);

/// Counts the messages that were sent while counting. Their first byte says so.
#[derive(Default)]
pub struct Meter {
    sent: u64,
    received: u64,
    start: Option<(ProcessTime, Option<SocketStats>)>,
    cpu: Duration,
    /// System calls and datagrams.
    socket: Option<(u64, u64)>,
}

impl Meter {
    fn new() -> Self {
        thread::spawn(|| {
            io::stdin()
                .lines()
                .for_each(|_| _ = PHASE.fetch_add(1, Ordering::Relaxed));
            PHASE.store(DONE, Ordering::Relaxed);
        });
        Self::default()
    }

    /// Tells the parent where the server listens.
    pub fn listening(address: SocketAddr) -> Self {
        println!("{address}");
        Self::new()
    }

    pub fn receive(&mut self, message: &[u8]) {
        self.received += u64::from(message.first() == Some(&COUNTING));
    }

    /// Begins a tick of the server. Returns its snapshot, or reports and returns `None` at the end.
    pub fn tick(&mut self, stats: impl FnOnce() -> Option<SocketStats>) -> Option<[u8; SNAPSHOT]> {
        let phase = PHASE.load(Ordering::Relaxed);
        if phase == COUNTING {
            self.start
                .get_or_insert_with(|| (ProcessTime::now(), stats()));
            self.sent += CLIENTS as u64;
        } else if let Some((start, before)) = self.start.take() {
            self.cpu = start.elapsed();
            self.socket = before.zip(stats()).map(|(before, after)| {
                let datagrams =
                    |stats: SocketStats| stats.datagrams_sent + stats.datagrams_received;
                (
                    after.system_calls() - before.system_calls(),
                    datagrams(after) - datagrams(before),
                )
            });
        }
        if phase >= DONE {
            self.report();
        }
        (phase < DONE).then_some([phase; SNAPSHOT])
    }

    fn report(&self) {
        let (system_calls, datagrams) = self.socket.unzip();
        let report = json!({
            "sent": self.sent,
            "received": self.received,
            "cpu_ms": self.cpu.as_secs_f64() * 1e3,
            "system_calls": system_calls,
            "datagrams": datagrams,
        });
        println!("{report}");
    }
}

/// The loop of a server that has a thread to itself.
pub fn serve(mut server: impl Server, mode: Mode) -> Outcome<()> {
    let mut meter = Meter::listening(server.address()?);
    let mut due = Instant::now();
    loop {
        due += TICK;
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            match mode.waits {
                true => server.receive(left, &mut meter)?,
                false => thread::sleep(left),
            }
        }
        server.receive(Duration::ZERO, &mut meter)?;
        match meter.tick(|| server.stats()) {
            Some(snapshot) => server.send_to_each(&snapshot)?,
            None => return Ok(()),
        }
    }
}

/// Runs all of the clients, each at its own phase of the tick.
pub fn play(library: Library, mode: Mode, server: SocketAddr) -> Outcome<()> {
    let mut meter = Meter::new();
    let mut clients = Vec::new();
    let (start, mut ready) = (Instant::now(), false);
    let mut due = start;
    while PHASE.load(Ordering::Relaxed) < DONE {
        for number in clients.len()..CLIENTS.min(clients.len() + DIALS_PER_TICK) {
            clients.push((library.dial)(server, number)?);
        }
        let mut connected = 0;
        for (number, client) in (0..).zip(&mut clients) {
            let turn = due + TICK * number / CLIENTS as u32;
            thread::sleep(turn.saturating_duration_since(Instant::now()));
            let phase = PHASE.load(Ordering::Relaxed);
            meter.sent += u64::from(phase == COUNTING);
            connected += usize::from(client.tick(&[phase; INPUT], mode, &mut meter)?);
        }
        due += TICK;
        if !ready && connected == CLIENTS {
            ready = true;
            println!("connected");
        } else if !ready && start.elapsed() > DIAL_TIMEOUT {
            return Err(format!("only {connected} clients connected").into());
        }
    }
    meter.report();
    Ok(())
}
