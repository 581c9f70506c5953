//! The game: a square kilometre of objects, of which a tenth wander over hills.

use std::f32::consts::TAU;

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::replication::Object;
use senet_proto::sim::Rng;

/// Half the side of the square that the players are in, in metres.
pub const HALF_SIDE: f32 = 500.0;
/// Players keep this far inside, so that their views are full.
pub const PLAYERS_HALF_SIDE: f32 = HALF_SIDE - 90.0;
/// A run of 5 m/s, at 30 Hz.
const STRIDE: f32 = 5.0 / 30.0;
/// Above the codec's rounding of a position, which is where a prediction starts from.
const TOLERANCE: f32 = 0.02;

#[derive(Clone, Debug, Encode, Decode, Delta)]
pub struct Body {
    #[codec(range = -2048.0..=2048.0, precision = 0.01)]
    pub position: [f32; 3],
    /// In degrees.
    #[codec(range = 0..360)]
    pub yaw: u16,
    #[codec(range = 0..=100)]
    pub health: u8,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode, Delta)]
pub struct Heading(#[codec(range = 0..360)] pub u16);

impl Object for Body {
    type Input = Heading;

    const NAMES_ALL_ACTIONS: bool = true;

    fn position(&self) -> Option<[f32; 2]> {
        Some([self.position[0], self.position[1]])
    }

    fn interpolate(&self, other: &Self, t: f32) -> Self {
        let blend = |axis: usize| self.position[axis] * (1.0 - t) + other.position[axis] * t;
        Self {
            position: [0, 1, 2].map(blend),
            ..*self
        }
    }

    fn tolerates(&self, actual: &Self) -> bool {
        (0..3).all(|axis| (self.position[axis] - actual.position[axis]).abs() <= TOLERANCE)
    }
}

impl Body {
    /// One anywhere in the square of this size.
    pub fn anywhere(rng: &mut Rng, half_side: f32) -> Self {
        let mut along = || (rng.below(1 << 20) as f32 / (1 << 19) as f32 - 1.0) * half_side;
        let (x, y) = (along(), along());
        Self {
            position: [x, y, height(x, y)],
            yaw: rng.below(360) as u16,
            health: 100,
        }
    }

    /// All three coordinates change with nearly every step.
    pub fn step(&mut self, &Heading(yaw): &Heading) {
        let (sin, cos) = (f32::from(yaw) * TAU / 360.0).sin_cos();
        let (x, y) = (
            self.position[0] + cos * STRIDE,
            self.position[1] + sin * STRIDE,
        );
        (self.position, self.yaw) = ([x, y, height(x, y)], yaw);
    }

    /// A slightly different heading in every tick, and toward the middle at the edge.
    pub fn wander(&self, rng: &mut Rng, half_side: f32) -> Heading {
        let [x, y, _] = self.position;
        if x.abs().max(y.abs()) > half_side {
            return Heading((y.atan2(x) * 360.0 / TAU + 180.0) as u16 % 360);
        }
        let turn = [358, 359, 1, 2][rng.below(4) as usize];
        Heading((self.yaw + turn) % 360)
    }
}

fn height(x: f32, y: f32) -> f32 {
    10.0 * ((x / 40.0).sin() + (y / 40.0).cos())
}
