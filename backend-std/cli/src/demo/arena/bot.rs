//! A player that goes by what its client shows, as a person would.

use senet_games::arena::things::{Direction, Fighter, HIT_RADIUS, Input, Point, SHOT_RANGE, Thing};
use senet_std::sim::Rng;

/// With less than this, it looks for a crate.
const LOW_AMMO: u8 = 3;

pub struct Bot {
    rng: Rng,
    walk: Option<Direction>,
    /// Ticks until it thinks again. Without them it would never miss.
    committed: u64,
}

impl Bot {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::new(seed),
            walk: None,
            committed: 0,
        }
    }

    pub fn decide(&mut self, me: Option<Fighter>, view: impl Iterator<Item = Thing>) -> Input {
        let Some(me) = me else {
            return Input::default();
        };
        if let Some(left) = self.committed.checked_sub(1) {
            self.committed = left;
            return Input {
                walk: self.walk,
                fire: false,
            };
        }

        let hunts = me.ammo >= LOW_AMMO;
        let wanted = view.filter_map(|thing| match thing {
            Thing::Fighter(other) if hunts && other.player != me.player => Some(other.at),
            Thing::Drone(at) if hunts => Some(at),
            Thing::Crate(at) if !hunts => Some(at),
            _ => None,
        });
        let goal = wanted.min_by(|a, b| me.at.distance(*a).total_cmp(&me.at.distance(*b)));
        let Some(goal) = goal.filter(|_| self.rng.chance(0.9)) else {
            self.committed = 10 + self.rng.below(20);
            self.walk = Some(Direction::ALL[self.rng.below(4) as usize]);
            return Input {
                walk: self.walk,
                fire: false,
            };
        };

        let [sideways, toward] = ways(me.at, goal);
        let (ahead, aside) = me.at.sight(toward, goal);
        let is_lined_up = aside < HIT_RADIUS;
        self.committed = 2 + self.rng.below(4);
        self.walk = Some(if is_lined_up { toward } else { sideways });
        Input {
            walk: self.walk,
            fire: hunts && is_lined_up && ahead < SHOT_RANGE && self.rng.chance(0.3),
        }
    }
}

/// The two directions that lead toward `goal`, the one with less to go first.
fn ways(from: Point, goal: Point) -> [Direction; 2] {
    let mut directions = Direction::ALL;
    directions.sort_by(|&a, &b| from.sight(a, goal).0.total_cmp(&from.sight(b, goal).0));
    [directions[2], directions[3]]
}
