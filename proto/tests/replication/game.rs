//! A game with a little of everything, shared by the tests and the fuzz target.

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::replication::{Object, ObjectId};

/// How far an input moves a unit in a tick.
pub const STRIDE: f32 = 0.25;
/// How far off a prediction may be.
pub const TOLERANCE: f32 = 0.1;

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
pub enum Thing {
    Unit(Unit),
    Board { leader: Option<ObjectId> },
    Blob(Vec<u8>),
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Delta)]
pub struct Unit {
    #[codec(range = -4096.0..=4096.0, precision = 0.0625)]
    pub at: [f32; 2],
    pub score: u32,
    pub priority: u8,
    /// For its owner only.
    pub secret: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode, Delta)]
pub struct Input {
    #[codec(range = -1..=1)]
    pub heading: [i8; 2],
}

impl Object for Thing {
    type Input = Input;

    fn position(&self) -> Option<[f32; 2]> {
        match self {
            Self::Unit(unit) => Some(unit.at),
            _ => None,
        }
    }

    fn priority(&self) -> u8 {
        match self {
            Self::Unit(unit) => unit.priority,
            _ => 1,
        }
    }

    fn conceal(&mut self) {
        if let Self::Unit(unit) = self {
            unit.secret.clear();
        }
    }

    fn interpolate(&self, other: &Self, t: f32) -> Self {
        let mut blend = self.clone();
        if let (Self::Unit(unit), Self::Unit(other)) = (&mut blend, other) {
            unit.at = [0, 1].map(|axis| unit.at[axis] + (other.at[axis] - unit.at[axis]) * t);
        }
        blend
    }

    fn adopt(&mut self, actual: &Self) {
        if let (Self::Unit(unit), Self::Unit(actual)) = (self, actual) {
            unit.score = actual.score;
        }
    }

    fn tolerates(&self, actual: &Self) -> bool {
        let pair = self.position().zip(actual.position());
        pair.is_some_and(|([x, y], [to_x, to_y])| (x - to_x).hypot(y - to_y) <= TOLERANCE)
    }
}

pub fn unit(x: f32, y: f32) -> Thing {
    Thing::Unit(Unit {
        at: [x, y],
        ..Unit::default()
    })
}

pub fn step(thing: &mut Thing, input: &Input) {
    if let Thing::Unit(unit) = thing {
        unit.at = [0, 1].map(|axis| unit.at[axis] + f32::from(input.heading[axis]) * STRIDE);
    }
}
