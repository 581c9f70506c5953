//! Sumo: pucks on ice collect gems and push one another out of the ring.
//!
//! This is all of the game that must be the same everywhere. It needs no allocator, and the
//! firmware runs it too.

pub mod replay;

use senet_proto::codec::{self, Decode, DecodeError, Encode};
use senet_proto::lockstep::math::{self, Fixed, Hasher, Rng, Vec2};
use senet_proto::lockstep::replay::Cue;
use senet_proto::lockstep::{Inputs, MAX_PLAYERS, combine_hashes};

/// What a replay calls the game. Any change to the rules needs a new number.
pub const GAME: &str = "senet sumo 1";
/// Ticks in a second.
pub const RATE: u32 = 30;
/// The most bytes in a saved world.
pub const MAX_STATE: usize = codec::max_size::<World>();

pub const RING_RADIUS: Fixed = Fixed::from_int(20);
pub const PUCK_RADIUS: Fixed = Fixed::ratio(3, 2);
const GEM_REACH: Fixed = Fixed::from_int(2);
const THRUST: Fixed = Fixed::ratio(1, 45);
const DASH: Fixed = Fixed::ratio(3, 4);
/// The share of its speed that a puck keeps from one tick to the next.
const GLIDE: Fixed = Fixed::ratio(19, 20);
const DASH_REST: u8 = 45;
const FALL_REST: u8 = 45;
const GEM_POINTS: u32 = 1;
const PUSH_POINTS: u32 = 3;

/// What a player can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Command {
    /// Keep pushing this way, in 256ths of a turn counterclockwise from east.
    Steer(u8),
    /// Stop pushing.
    Coast,
    /// Leap ahead.
    Dash,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Puck {
    pub position: Vec2,
    pub velocity: Vec2,
    /// Of length 1, or 0 while it coasts.
    pub heading: Vec2,
    pub score: u32,
    /// Whether its player is in the match. It keeps its score while they are not.
    pub seated: bool,
    /// Ticks until it can dash again.
    pub dash_rest: u8,
    /// Ticks until it is back in the ring.
    pub fall_rest: u8,
    /// The seat that scores if it falls.
    pushed_by: Option<u8>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Ring {
    pub gems: [Vec2; 3],
    rng: Rng,
    /// A hash of all inputs so far. Friction would otherwise erase a wrong one in time.
    history: u64,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct World {
    pub ring: Ring,
    /// By seat.
    pub pucks: [Option<Puck>; MAX_PLAYERS],
}

impl Puck {
    pub fn is_in_play(&self) -> bool {
        self.seated && self.fall_rest == 0
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Steer(turn) => {
                self.heading = Vec2::from_angle(Fixed::TAU * Fixed::ratio(turn.into(), 256));
            }
            Command::Coast => self.heading = Vec2::ZERO,
            Command::Dash if self.dash_rest == 0 && self.heading != Vec2::ZERO => {
                self.velocity += self.heading * DASH;
                self.dash_rest = DASH_REST;
            }
            Command::Dash => {}
        }
    }

    fn slide(&mut self) {
        self.velocity = self.velocity * GLIDE + self.heading * THRUST;
        self.position += self.velocity;
        self.dash_rest = self.dash_rest.saturating_sub(1);
    }

    /// Lets two pucks rebound, if they touch.
    fn bump(&mut self, other: &mut Self) -> bool {
        let width = PUCK_RADIUS + PUCK_RADIUS;
        if !is_within(self.position, other.position, width) {
            return false;
        }
        let apart = other.position - self.position;
        let normal = apart.normalize();
        let overlap = normal * ((width - apart.length()) * Fixed::ratio(1, 2));
        self.position -= overlap;
        other.position += overlap;
        let closing = (self.velocity - other.velocity).dot(normal);
        let impulse = normal * closing.max(Fixed::ZERO);
        self.velocity -= impulse;
        other.velocity += impulse;
        true
    }
}

impl Ring {
    /// A place well inside the ring. The root spreads places evenly over its area.
    fn any_place(&mut self) -> Vec2 {
        let direction = Vec2::from_angle(self.rng.fraction() * Fixed::TAU);
        direction * (self.rng.fraction().sqrt() * RING_RADIUS * Fixed::ratio(3, 4))
    }

    fn remember(&mut self, inputs: &Inputs<'_>) {
        let mut hasher = Hasher::new();
        hasher.write(&self.history.to_le_bytes());
        for (player, commands) in inputs.iter() {
            hasher.write(&[player.index() as u8, commands.as_bytes().len() as u8]);
            hasher.write(commands.as_bytes());
        }
        self.history = hasher.finish();
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// State 0, which does not depend on the seed.
    pub fn new() -> Self {
        Self {
            ring: Ring {
                gems: [Vec2::ZERO; 3],
                rng: Rng::new(0),
                history: 0,
            },
            pucks: [None; MAX_PLAYERS],
        }
    }

    /// Runs one tick.
    pub fn advance(&mut self, inputs: &Inputs<'_>) {
        if inputs.tick() == 0 {
            self.ring.rng = Rng::new(inputs.seed());
            self.ring.gems = self.ring.gems.map(|_| self.ring.any_place());
        }
        self.ring.remember(inputs);
        self.move_pucks(inputs);
        self.bump_pucks();
        self.score();
    }

    pub fn load(&mut self, state: &[u8]) -> Result<(), DecodeError> {
        *self = codec::decode(state)?;
        Ok(())
    }

    /// The hashes of the ring and of the pucks.
    pub fn hash_parts(&self) -> [u64; 2] {
        [hash_of(&self.ring), hash_of(&self.pucks)]
    }

    pub fn hash(&self) -> u64 {
        combine_hashes(&self.hash_parts())
    }

    /// Does what a replay says. A keyframe that does not decode changes nothing.
    pub fn follow(&mut self, cue: &Cue<'_>) -> Result<(), DecodeError> {
        match cue {
            Cue::Load { state, .. } => self.load(state)?,
            Cue::Advance { inputs, .. } => self.advance(inputs),
            _ => {}
        }
        Ok(())
    }

    fn move_pucks(&mut self, inputs: &Inputs<'_>) {
        for puck in self.pucks.iter_mut().flatten() {
            puck.seated = false;
        }
        for (player, commands) in inputs.iter() {
            let puck = self.pucks[player.index()].get_or_insert_with(|| Puck {
                fall_rest: 1,
                ..Puck::default()
            });
            puck.seated = true;
            if puck.is_in_play() {
                // Every machine ignores the same nonsense.
                let commands = commands
                    .iter()
                    .filter_map(|bytes| codec::decode(bytes).ok());
                commands.for_each(|command| puck.obey(command));
                puck.slide();
                continue;
            }
            puck.fall_rest -= 1;
            if puck.is_in_play() {
                *puck = Puck {
                    position: self.ring.any_place(),
                    score: puck.score,
                    seated: true,
                    ..Puck::default()
                };
            }
        }
    }

    fn bump_pucks(&mut self) {
        let mut rest = &mut self.pucks[..];
        for seat in 0.. {
            let Some(first) = rest.split_off_first_mut() else {
                return;
            };
            let Some(puck) = first.as_mut().filter(|puck| puck.is_in_play()) else {
                continue;
            };
            for (other, other_seat) in rest.iter_mut().zip(seat + 1..) {
                if let Some(other) = other
                    && other.is_in_play()
                    && puck.bump(other)
                {
                    (puck.pushed_by, other.pushed_by) = (Some(other_seat), Some(seat));
                }
            }
        }
    }

    fn score(&mut self) {
        for seat in 0..MAX_PLAYERS {
            let Some(puck) = self.pucks[seat].as_mut().filter(|puck| puck.is_in_play()) else {
                continue;
            };
            for gem in 0..self.ring.gems.len() {
                if is_within(puck.position, self.ring.gems[gem], GEM_REACH) {
                    puck.score = puck.score.saturating_add(GEM_POINTS);
                    self.ring.gems[gem] = self.ring.any_place();
                }
            }
            if !is_within(puck.position, Vec2::ZERO, RING_RADIUS) {
                puck.fall_rest = FALL_REST;
                if let Some(pusher) = puck.pushed_by
                    && let Some(Some(pusher)) = self.pucks.get_mut(usize::from(pusher))
                {
                    pusher.score = pusher.score.saturating_add(PUSH_POINTS);
                }
            }
        }
    }
}

pub fn is_within(a: Vec2, b: Vec2, reach: Fixed) -> bool {
    // Most pairs fail the first test, which needs no product.
    (a.x - b.x).abs() < reach && (a - b).length_squared() < reach * reach
}

fn hash_of(part: &impl Encode) -> u64 {
    let mut buffer = [0; MAX_STATE];
    math::hash(codec::encode(part, &mut buffer).expect("a part is no larger than the world"))
}
