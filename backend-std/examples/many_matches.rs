//! Measures the CPU and memory of one `GameServer` with many matches of 8 players, on Linux:
//! `many_matches [MATCHES [SECONDS]]`. The players are bots in a second process, on loopback.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use senet_std::codec::{Decode, Delta, Encode};
use senet_std::game::{Game, GameConfig, GameServer, Outcome, PlayerId, Role, Rules, Stack, World};
use senet_std::replication::{Capacity, Object};
use senet_std::secure::{Encryption, SecretKey};
use senet_std::{Config, ConnectOptions, Host, random_key, random_seed};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const PLAYERS: u64 = 8;
const KEY: SecretKey = SecretKey::from_bytes([1; 32]);
const FRAME: Duration = Duration::from_micros(33_333);

static READY: AtomicU64 = AtomicU64::new(0);
static TICKS: AtomicU64 = AtomicU64::new(0);
static INPUTS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Encode, Decode, Delta)]
struct Thing {
    at: [i16; 2],
    drifts: bool,
}

impl Object for Thing {
    type Input = bool;
}

/// 100 objects beside the avatars. Every avatar and a tenth of the rest move in each tick.
#[derive(Encode, Decode)]
struct Drift;

impl Rules for Drift {
    type Object = Thing;
    type ToServer = ();
    type ToClient = ();
    type Local = ();

    fn config(&self) -> GameConfig {
        GameConfig::new().with_capacity(Capacity::new(128, PLAYERS as usize))
    }

    fn step(thing: &mut Thing, &up: &bool) {
        thing.at[usize::from(up)] = thing.at[usize::from(up)].wrapping_add(3);
    }

    fn start(world: &mut World<Self>) -> Outcome {
        for index in 0..100 {
            world.spawn(Thing { at: [index; 2], drifts: index < 10 }, None)?;
        }
        Ok(())
    }

    fn ready(world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.spawn_avatar(player, Thing { at: [0; 2], drifts: false })?;
        READY.fetch_add(1, Relaxed);
        Ok(())
    }

    fn tick(world: &mut World<Self>) -> Outcome {
        let drifting = world.objects().filter(|(_, thing)| thing.drifts);
        for id in drifting.map(|(id, _)| id).collect::<Vec<_>>() {
            Self::step(world.get_mut(id).ok_or("it was just there")?, &true);
        }
        let inputs = world
            .clients()
            .filter(|&player| world.input(player).is_some());
        INPUTS.fetch_add(inputs.count() as u64, Relaxed);
        TICKS.fetch_add(1, Relaxed);
        Ok(())
    }
}

fn main() -> Result {
    let args: Vec<String> = env::args().skip(1).collect();
    let number = |index: usize, default| args.get(index).map_or(Ok(default), |arg| arg.parse());
    match args.first().map(String::as_str) {
        Some("--bots") => bots(args.get(2).ok_or("no address")?.parse()?, number(1, 0)?),
        _ => measure(number(0, 100)?, number(1, 20)?),
    }
}

fn measure(matches: u64, seconds: u64) -> Result {
    let server = GameServer::bind("127.0.0.1:0")?.with_key(KEY)?;
    let (address, handle) = (server.local_addr(), server.handle());
    let serving = thread::Builder::new()
        .name("network".into())
        .spawn(|| server.run(|_| Some(Drift)))?;
    let mut bots = Command::new(env::current_exe()?)
        .args(["--bots", &matches.to_string(), &address.to_string()])
        .spawn()?;
    while READY.load(Relaxed) < matches * PLAYERS {
        if bots.try_wait()?.is_some() {
            return Err("the bots ended before all had joined".into());
        }
        thread::sleep(FRAME);
    }
    // The clocks' first burst of probes is over by then.
    thread::sleep(Duration::from_secs(4));

    let (started, before) = (Instant::now(), cpu_seconds()?);
    let counts = [&TICKS, &INPUTS].map(|count| (count, count.load(Relaxed)));
    thread::sleep(Duration::from_secs(seconds));
    let (elapsed, after) = (started.elapsed().as_secs_f64(), cpu_seconds()?);
    let [ticks, inputs] = counts.map(|(count, before)| (count.load(Relaxed) - before) as f64);
    let [network, rules] = [0, 1].map(|part| (after[part] - before[part]) / elapsed);
    let status = fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));

    println!("{matches} matches of {PLAYERS} players");
    println!("cores               {network:.2} for the network, {rules:.2} for the matches");
    println!("resident            {}", resident.ok_or("no VmRSS")?.trim());
    println!(
        "ticks a second      {:.1} in each match",
        ticks / elapsed / matches as f64
    );
    println!(
        "inputs in time      {:.1} %",
        100.0 * inputs / ticks / PLAYERS as f64
    );
    bots.kill()?;
    bots.wait()?;
    handle.stop();
    Ok(serving.join().or(Err("the server panicked"))??)
}

/// The time on a core of the network's thread, and of all the others.
fn cpu_seconds() -> Result<[f64; 2]> {
    let mut seconds = [0.0; 2];
    for task in fs::read_dir("/proc/self/task")? {
        let task = task?.path();
        let is_rest = fs::read_to_string(task.join("comm"))?.trim() != "network";
        let stats = fs::read_to_string(task.join("schedstat"))?;
        seconds[usize::from(is_rest)] +=
            stats.split(' ').next().unwrap_or("").parse::<f64>()? / 1e9;
    }
    Ok(seconds)
}

/// The bots of each match share a host, and eight matches' worth join in each second.
fn bots(server: SocketAddr, matches: u64) -> Result {
    let mut hosts = Vec::new();
    for frame in 0.. {
        let due = Instant::now() + FRAME;
        if frame % 4 == 0 && (hosts.len() as u64) < matches {
            let mut host = Host::client(Config::new().with_peers(16).with_max_message(1 << 20))?;
            host.set_encryption(Encryption::new(random_key()?))?;
            let (mut config, mut games) = (Drift.config(), HashMap::new());
            config.room.name = hosts.len().to_string().parse()?;
            for _ in 0..PLAYERS {
                let role = Role::Join(
                    server,
                    ConnectOptions::new().with_server_key(KEY.public_key()),
                );
                let game =
                    Game::with_config(host.now(), &mut host, role, Drift, &config, random_seed()?)?;
                games.insert(game.session().room().server().ok_or("no connection")?, game);
            }
            hosts.push((host.inbox(), host, games));
        }
        for (inbox, host, games) in &mut hosts {
            while let Some(event) = host.service(inbox, Duration::ZERO)? {
                games
                    .get_mut(&event.peer())
                    .ok_or("a bot lost its connection")?
                    .handle(host.now(), host, event);
            }
            for game in games.values_mut() {
                game.ended().map_or(Ok(()), Err)?;
                game.update(host.now(), host);
                game.players_mut()[0].frame(host.now(), &(frame / 30 % 2 == 0))?;
                game.update(host.now(), host);
            }
            host.flush();
        }
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    Ok(())
}
