//! Runs a match of either library in the same way, and counts what happens.

use std::net::IpAddr;
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::sim::{Network, Node, NodeId, Rng, Socket};

use crate::Scenario;
use crate::figures::Figures;
use crate::game::{Counts, Game};

pub const RATE: u32 = 60;
/// Time to connect, and to find a pace.
const WARM_UP: Duration = Duration::from_secs(20);
const MEASURED: Duration = Duration::from_secs(60);
/// The most that a frame starts late.
const FRAME_JITTER: Duration = Duration::from_millis(1);
const IP_AND_UDP_HEADERS: u64 = 28;

/// One library's end of a match.
pub trait Netcode: 'static {
    /// Does one frame's work: receives, runs the ticks that are due, and sends.
    fn frame(&mut self, socket: &mut Socket, game: &mut Game);
}

/// A computer that looks at its socket once a frame.
pub struct Machine<N> {
    netcode: N,
    game: Game,
    first_frame: Instant,
    frames: u32,
    lateness: Duration,
    chance: Rng,
}

impl<N: Netcode> Machine<N> {
    pub fn new(netcode: N, scenario: &Scenario, seat: usize, seed: u64) -> Self {
        let mut chance = Rng::new(seed << 8 | seat as u64);
        Self {
            netcode,
            game: Game::new(scenario.hold, chance.next_u64()),
            // No two screens refresh in step.
            first_frame: Instant::ZERO + chance.duration(Duration::from_secs(1)),
            frames: 0,
            lateness: Duration::ZERO,
            chance,
        }
    }

    fn next_frame(&self) -> Instant {
        self.first_frame + Duration::from_secs(self.frames.into()) / RATE + self.lateness
    }
}

impl<N: Netcode> Node for Machine<N> {
    fn run(&mut self, socket: &mut Socket) {
        if socket.now() >= self.next_frame() {
            self.netcode.frame(socket, &mut self.game);
            self.game.end_frame();
            self.frames += 1;
            self.lateness = self.chance.duration(FRAME_JITTER);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        Some(self.next_frame())
    }
}

/// Plays the match. What `server` sends counts as if the players had sent it.
pub fn measure<N: Netcode>(
    mut net: Network,
    machines: &[NodeId<Machine<N>>],
    server: Option<IpAddr>,
) -> Figures {
    let ends: Vec<_> = machines.iter().map(|&id| id.into()).chain(server).collect();
    net.run_for(WARM_UP);
    for &id in machines {
        let game = &mut net[id].game;
        assert!(game.counts.ticks > 0, "the match has not begun");
        game.counts = Counts::default();
    }
    let before = bytes_sent(&mut net, &ends);
    net.run_for(MEASURED);
    let bytes = bytes_sent(&mut net, &ends) - before;

    let games: Vec<_> = machines.iter().map(|&id| &net[id].game).collect();
    assert_one_world(&games);
    let total = |count: fn(&Counts) -> u64| {
        games.iter().map(|game| count(&game.counts)).sum::<u64>() as f64
    };
    let seconds = MEASURED.as_secs_f64() * machines.len() as f64;
    Figures([
        total(|counts| counts.stalls) / seconds * 60.0,
        total(|counts| counts.lag) / total(|counts| counts.ticks) / 1000.0,
        total(|counts| counts.undone) / total(|counts| counts.rollbacks).max(1.0),
        total(|counts| counts.deepest) / machines.len() as f64,
        total(|counts| counts.undone) / seconds,
        bytes as f64 / seconds,
    ])
}

fn bytes_sent(net: &mut Network, ends: &[IpAddr]) -> u64 {
    let pairs = ends
        .iter()
        .flat_map(|from| ends.iter().map(move |to| (*from, *to)));
    let stats = pairs.map(|(from, to)| net.link(from, to).stats());
    stats
        .map(|stats| stats.sent_bytes + stats.sent * IP_AND_UDP_HEADERS)
        .sum()
}

fn assert_one_world(games: &[&Game]) {
    let reached = games.iter().map(|game| game.hashes.len()).min().unwrap();
    // The last second may still hold guesses.
    let settled = reached - RATE as usize;
    let agree = |game: &&Game| game.hashes[settled] == games[0].hashes[settled];
    assert!(
        games.iter().all(agree),
        "the players computed different worlds"
    );
}
