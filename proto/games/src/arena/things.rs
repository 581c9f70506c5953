//! What both ends know: the classes of object, the input, and how a fighter moves.
//!
//! A unit of length is one pixel on the screen, and y grows downward.

use core::time::Duration;

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::replication::{Action, Object};
use senet_proto::room::RoomConfig;
use senet_proto::{Config, Throttle};
use serde::Serialize;

pub const TICK_RATE: u16 = 30;
pub const MAX_PLAYERS: usize = 64;
pub const VIEW_RADIUS: f32 = 46.0;
pub const VIEW_MARGIN: f32 = 4.0;
/// The most objects in a view: every player with a shot, and the scenery between them.
pub const VIEW: usize = 512;
pub const FULL_HEALTH: u8 = 3;
pub const FULL_AMMO: u8 = 30;
pub const SHOT_RANGE: f32 = 40.0;
/// How far to the side of a shot something is still hit.
pub const HIT_RADIUS: f32 = 2.5;
/// How many players the scoreboard lists.
pub const LEADERS: usize = 5;
/// A multiple of the precision, so that the codec rounds nothing and prediction is exact.
const STRIDE: f32 = 0.625;
const RELOAD_TICKS: u8 = 8;
pub const TRACE_TICKS: u8 = 6;

pub type Room = senet_proto::room::Room<{ MAX_PLAYERS + 1 }, 0>;

pub const ROOM: RoomConfig = RoomConfig::new()
    .with_game(u32::from_be_bytes(*b"ARNA"))
    .with_channels(0, 1)
    .with_max_message(2048)
    .with_timeout(Duration::from_secs(15));

/// The throttle would take a key that adds delay for congestion, and shed snapshots.
pub const HOST: Config = Config::new()
    .with_peers(2)
    .with_max_message(64 << 10)
    .with_throttle(Throttle::new(Duration::from_secs(5), 2, 0));

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, Delta, Serialize)]
pub struct Point(#[codec(range = 0.0..=8191.0, precision = 0.125, clamp)] pub [f32; 2]);

impl Point {
    pub fn distance(self, Self([x, y]): Self) -> f32 {
        libm::hypotf(self.0[0] - x, self.0[1] - y)
    }

    /// The point `length` further in `direction`, or at the wall of an arena with this `side`.
    pub fn moved(self, direction: Direction, length: f32, side: f32) -> Self {
        let along = |axis: usize| self.0[axis] + direction.vector()[axis] * length;
        Self([0, 1].map(|axis| along(axis).clamp(0.0, side)))
    }

    /// How far ahead `other` is when looking in `direction`, and how far to either side.
    pub fn sight(self, direction: Direction, other: Self) -> (f32, f32) {
        let ([x, y], [ahead_x, ahead_y]) =
            ([0, 1].map(|i| other.0[i] - self.0[i]), direction.vector());
        (x * ahead_x + y * ahead_y, (x * ahead_y - y * ahead_x).abs())
    }

    /// Moves the share `t` of the way to `other`.
    pub fn blend(&mut self, other: Self, t: f32) {
        self.0 = [0, 1].map(|axis| self.0[axis] + (other.0[axis] - self.0[axis]) * t);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Delta, Serialize)]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::Up, Self::Down, Self::Left, Self::Right];

    pub fn vector(self) -> [f32; 2] {
        match self {
            Self::Up => [0.0, -1.0],
            Self::Down => [0.0, 1.0],
            Self::Left => [-1.0, 0.0],
            Self::Right => [1.0, 0.0],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode, Delta)]
pub struct Input {
    pub walk: Option<Direction>,
    pub fire: bool,
}

/// The classes. They are `Serialize` only to be measured against postcard.
#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta, Serialize)]
pub enum Thing {
    Fighter(Fighter),
    /// A moving target.
    Drone(Point),
    /// Ammunition, for whoever walks over it.
    Crate(Point),
    /// The trace that a shot leaves for a moment.
    Shot {
        player: u32,
        from: Point,
        to: Point,
        hit: bool,
        /// Ticks until it has faded.
        #[codec(range = 0..=TRACE_TICKS)]
        glow: u8,
    },
    Board(Board),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta, Serialize)]
pub struct Fighter {
    pub player: u32,
    pub at: Point,
    pub facing: Direction,
    /// Of the arena that it walks in.
    pub side: u16,
    #[codec(range = 0..=FULL_HEALTH)]
    pub health: u8,
    /// For its owner only.
    #[codec(range = 0..=FULL_AMMO)]
    pub ammo: u8,
    /// For its owner only.
    pub score: u32,
    /// Ticks until it can shoot again. For its owner only.
    #[codec(range = 0..=RELOAD_TICKS)]
    pub reload: u8,
}

/// What everyone sees, wherever they are.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Delta, Serialize)]
pub struct Board {
    pub side: u16,
    pub players: u8,
    /// Players and their scores.
    pub leaders: [Option<(u32, u32)>; LEADERS],
}

impl Thing {
    pub fn at(&self) -> Option<Point> {
        match *self {
            Self::Fighter(Fighter { at, .. }) | Self::Drone(at) | Self::Crate(at) => Some(at),
            Self::Shot { from, .. } => Some(from),
            Self::Board(_) => None,
        }
    }

    pub fn fighter(&self) -> Option<&Fighter> {
        match self {
            Self::Fighter(fighter) => Some(fighter),
            _ => None,
        }
    }

    /// One tick of an avatar or its shot, on the server and in prediction alike.
    pub fn step(&mut self, input: &Input) {
        match self {
            Self::Fighter(fighter) => {
                if let Some(direction) = input.walk {
                    fighter.at = fighter.at.moved(direction, STRIDE, fighter.side.into());
                    fighter.facing = direction;
                }
                fighter.reload = match fighter.reload {
                    ..=1 if input.fire => RELOAD_TICKS,
                    left => left.saturating_sub(1),
                };
            }
            Self::Shot { glow, .. } => *glow = glow.saturating_sub(1),
            _ => {}
        }
    }
}

impl Fighter {
    /// Whether its last step fired a shot.
    pub fn has_fired(&self) -> bool {
        self.reload == RELOAD_TICKS && self.ammo > 0
    }

    /// The trace of its shot, which hit something this far `ahead` or else missed.
    pub fn trace(&self, ahead: Option<f32>) -> Thing {
        Thing::Shot {
            player: self.player,
            from: self.at,
            to: self
                .at
                .moved(self.facing, ahead.unwrap_or(SHOT_RANGE), self.side.into()),
            hit: ahead.is_some(),
            glow: TRACE_TICKS,
        }
    }
}

impl Object for Thing {
    type Input = Input;

    const ACTIONS: &[Action<Input>] = &[|input| &mut input.fire];

    fn position(&self) -> Option<[f32; 2]> {
        Some(self.at()?.0)
    }

    fn priority(&self) -> u8 {
        match self {
            Self::Fighter(_) | Self::Shot { .. } => 4,
            Self::Drone(_) | Self::Board(_) => 2,
            Self::Crate(_) => 1,
        }
    }

    fn conceal(&mut self) {
        if let Self::Fighter(fighter) = self {
            (fighter.ammo, fighter.score, fighter.reload) = (0, 0, 0);
        }
    }

    fn interpolate(&self, other: &Self, t: f32) -> Self {
        let mut blend = self.clone();
        if let Self::Fighter(Fighter { at, .. }) | Self::Drone(at) = &mut blend
            && let Some(other) = other.at()
        {
            at.blend(other, t);
        }
        blend
    }

    fn adopt(&mut self, actual: &Self) {
        match (self, actual) {
            (Self::Fighter(fighter), Self::Fighter(actual)) => {
                (fighter.health, fighter.ammo, fighter.score) =
                    (actual.health, actual.ammo, actual.score);
            }
            (
                Self::Shot { to, hit, .. },
                &Self::Shot {
                    to: end,
                    hit: has_hit,
                    ..
                },
            ) => (*to, *hit) = (end, has_hit),
            _ => {}
        }
    }

    /// The shooter sees a miss at once, and hears from the server what it hit.
    fn spawns(&self, _: &Input) -> impl IntoIterator<Item = Self> {
        let shooter = self.fighter().filter(|fighter| fighter.has_fired());
        shooter.map(|fighter| fighter.trace(None))
    }
}
