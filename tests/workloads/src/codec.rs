//! A shooter's snapshot, with the ranges that such a game would declare.

use senet_proto::codec::{Decode, Encode};
use senet_proto::sim::Rng;
use serde::{Deserialize, Serialize};

const PLAYERS: u16 = 64;

#[derive(Encode, Decode, Serialize, Deserialize, bitcode::Encode, bitcode::Decode)]
pub struct Snapshot {
    tick: u32,
    pub players: Vec<Player>,
}

#[derive(Encode, Decode, Serialize, Deserialize, bitcode::Encode, bitcode::Decode)]
pub struct Player {
    #[codec(range = 0..1024)]
    id: u16,
    #[codec(range = -1000.0..=1000.0, precision = 0.01)]
    position: [f32; 3],
    #[codec(range = -20.0..=20.0, precision = 0.01)]
    velocity: [f32; 3],
    #[codec(quaternion)]
    rotation: [f32; 4],
    #[codec(range = 0..=100)]
    health: u8,
    #[codec(range = 0..=500)]
    ammo: u16,
    score: i32,
    weapon: Weapon,
    crouching: bool,
    firing: bool,
    #[codec(range = 0..1024)]
    target: Option<u16>,
}

#[derive(Clone, Copy, Encode, Decode, Serialize, Deserialize, bitcode::Encode, bitcode::Decode)]
enum Weapon {
    Knife,
    Pistol,
    Rifle,
    Launcher,
}

pub fn snapshot(seed: u64) -> Snapshot {
    let mut rng = Rng::new(seed);
    Snapshot {
        tick: rng.below(100_000) as u32,
        players: (0..PLAYERS).map(|_| player(&mut rng)).collect(),
    }
}

fn player(rng: &mut Rng) -> Player {
    let direction: [f32; 4] = within(rng, 1.0);
    let length = direction.iter().map(|part| part * part).sum::<f32>().sqrt();
    Player {
        id: rng.below(1024) as u16,
        position: within(rng, 1000.0),
        velocity: within(rng, 20.0),
        rotation: direction.map(|part| part / length),
        health: rng.below(101) as u8,
        ammo: rng.below(501) as u16,
        score: rng.below(200) as i32 - 20,
        weapon: [
            Weapon::Knife,
            Weapon::Pistol,
            Weapon::Rifle,
            Weapon::Launcher,
        ][rng.below(4) as usize],
        crouching: rng.chance(0.2),
        firing: rng.chance(0.3),
        target: rng.chance(0.3).then(|| rng.below(1024) as u16),
    }
}

fn within<const N: usize>(rng: &mut Rng, bound: f32) -> [f32; N] {
    [(); N].map(|()| (rng.below(2_000_001) as f32 / 1e6 - 1.0) * bound)
}
