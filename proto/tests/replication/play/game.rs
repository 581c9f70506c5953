//! Ships that shoot bolts at a wall.

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::replication::{Action, Object, ObjectId};

/// Where bolts end.
pub const WALL: f32 = 40.0;

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
pub enum Thing {
    Ship(Ship),
    /// Flies 1 a tick. Its owner predicts it.
    Bolt(f32),
    /// Goes as its owner's ship does.
    Pet(f32),
    /// Is always at the server's tick.
    Clock(f32),
    Link(Option<ObjectId>),
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Delta)]
pub struct Ship {
    pub at: f32,
    /// How often `step` has seen `fire`.
    pub shots: u32,
    /// For its owner only.
    pub secret: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode, Delta)]
pub struct Controls {
    pub thrust: i8,
    pub fire: bool,
    pub order: Option<u32>,
}

pub const FIRE: Controls = Controls {
    thrust: 0,
    fire: true,
    order: None,
};

impl Thing {
    pub fn at(&self) -> f32 {
        match *self {
            Self::Ship(Ship { at, .. }) | Self::Bolt(at) | Self::Pet(at) | Self::Clock(at) => at,
            Self::Link(_) => 0.0,
        }
    }
}

impl Object for Thing {
    type Input = Controls;

    const ACTIONS: &[Action<Controls>] = &[|input| &mut input.fire, |input| &mut input.order];

    fn conceal(&mut self) {
        if let Self::Ship(ship) = self {
            ship.secret.clear();
        }
    }

    fn interpolate(&self, other: &Self, t: f32) -> Self {
        let mut blend = self.clone();
        if let Self::Ship(Ship { at, .. }) | Self::Bolt(at) | Self::Pet(at) | Self::Clock(at) =
            &mut blend
        {
            *at += (other.at() - *at) * t;
        }
        blend
    }

    fn is_predicted(&self) -> bool {
        matches!(self, Self::Bolt(_) | Self::Pet(_))
    }

    fn spawns(&self, input: &Controls) -> impl IntoIterator<Item = Self> {
        input.fire.then_some(Self::Bolt(0.0))
    }
}

pub fn step(thing: &mut Thing, input: &Controls) {
    match thing {
        Thing::Ship(ship) => {
            ship.at += f32::from(input.thrust);
            ship.shots += u32::from(input.fire);
        }
        Thing::Pet(at) => *at += f32::from(input.thrust),
        Thing::Bolt(at) => *at = WALL.min(*at + 1.0),
        Thing::Clock(_) | Thing::Link(_) => {}
    }
}
