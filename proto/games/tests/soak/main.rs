//! Both games, with frame rates, hitches, delays, levels and departures drawn at random.

mod arena;
mod sumo;

use std::time::Duration;

use senet_proto::room::Room;
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Rng};
use senet_proto::{Config, Instant};

const HOST: Config = Config::new().with_peers(8).with_max_message(128 << 10);
const SEEDS: u64 = 6;
const LEVELS: u32 = 3;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn any_link(rng: &mut Rng) -> Conditions {
    let delay = Conditions::new().with_delay(ms(rng.below(150)));
    delay
        .with_jitter(ms(rng.below(20)))
        .with_loss(rng.below(3) as f64 * 0.03)
}

/// A person at a machine with a frame rate of its own.
struct Person {
    rng: Rng,
    rate: u64,
    next_frame: Instant,
    is_playing: bool,
    taps: u32,
}

impl Person {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let rate = [10, 24, 60, 144, 240][rng.below(5) as usize];
        Self {
            rng,
            rate,
            next_frame: Instant::ZERO,
            is_playing: false,
            taps: 0,
        }
    }

    /// If a frame is due, returns whether the person taps in it.
    fn poll_frame(&mut self, now: Instant) -> Option<bool> {
        (self.next_frame <= now).then(|| {
            self.next_frame =
                now + Duration::from_micros((700_000 + self.rng.below(600_000)) / self.rate);
            let taps = self.is_playing && self.rng.chance(3.0 / self.rate as f64);
            self.taps += u32::from(taps);
            taps
        })
    }
}

trait Member: Program + 'static {
    fn room(&mut self) -> &mut Room;
    fn person(&mut self) -> &mut Person;
}

/// Has `players` play for ten troubled seconds, and then rest. The first two never leave.
fn play<M: Member>(net: &mut Network, rng: &mut Rng, players: &mut Vec<NodeId<HostNode<M>>>) {
    for &id in players.iter() {
        net[id].program.person().is_playing = true;
    }
    for _ in 0..12 {
        match rng.below(10) {
            0..=3 => net.suspend(
                players[rng.below(players.len() as u64) as usize],
                ms(rng.below(700)),
            ),
            4..=6 => net.set_conditions(any_link(rng)),
            7 if players.len() > 2 => {
                let (id, now) = (players.pop().unwrap(), net.now());
                let HostNode { host, program, .. } = &mut net[id];
                match rng.chance(0.5) {
                    true => program.room().leave(now, host),
                    false => _ = net.remove(id),
                }
            }
            _ => {}
        }
        net.run_for(ms(700 + rng.below(300)));
    }
    for &id in players.iter() {
        net[id].program.person().is_playing = false;
    }
    net.run_for(ms(8000));
}
