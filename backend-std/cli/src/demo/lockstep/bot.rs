//! A player that needs nobody at the keys.

use senet_games::sumo::{Command, Puck, RING_RADIUS, World, is_within};
use senet_std::lockstep::Player;
use senet_std::lockstep::math::{Fixed, Rng, Vec2};

/// The chance that it acts on any one tick.
const ALERTNESS: Fixed = Fixed::ratio(1, 8);
/// How many ticks of gliding it allows for.
const FORESIGHT: Fixed = Fixed::from_int(14);
const DASH_REACH: Fixed = Fixed::from_int(6);

/// Its choices are inputs, so they need not be the same on any other machine.
pub struct Bot(Rng);

impl Bot {
    pub fn new(seed: u64) -> Self {
        Self(Rng::new(seed))
    }

    /// Goes for the nearest gem, and dashes at a rival that is in the way.
    pub fn decide(&mut self, world: &World, player: Player) -> Option<Command> {
        let me = world.pucks[player.index()].filter(Puck::is_in_play)?;
        if !self.0.chance(ALERTNESS) {
            return None;
        }
        let ahead = me.position + me.velocity * FORESIGHT;
        if !is_within(ahead, Vec2::ZERO, RING_RADIUS * Fixed::ratio(4, 5)) {
            return Some(steer(-ahead));
        }
        let in_the_way = |rival: &Puck| {
            let direction = (rival.position - me.position).normalize();
            rival.is_in_play()
                && is_within(me.position, rival.position, DASH_REACH)
                && direction.dot(me.heading) > Fixed::ratio(4, 5)
        };
        if me.dash_rest == 0 && world.pucks.iter().flatten().any(in_the_way) {
            return Some(Command::Dash);
        }
        let ways = world.ring.gems.map(|gem| gem - ahead);
        let shortest = ways.into_iter().min_by_key(|way| way.length_squared());
        shortest.map(steer)
    }
}

fn steer(way: Vec2) -> Command {
    let turn = way.angle() / Fixed::TAU * Fixed::from_int(256);
    Command::Steer(turn.round().to_int().rem_euclid(256) as u8)
}
