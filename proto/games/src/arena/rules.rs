//! What only the server decides: who is hit, who scores, and what comes and goes.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use anyhow::Result;
use senet_proto::codec::{Decode, Encode};
use senet_proto::replication::{Capacity, Interest, ObjectId, Server, ServerConfig};
use senet_proto::sim::Rng;

use super::things::{
    Board, Direction, FULL_AMMO, FULL_HEALTH, Fighter, HIT_RADIUS, Input, MAX_PLAYERS, Point,
    SHOT_RANGE, TICK_RATE, TRACE_TICKS, Thing, VIEW, VIEW_MARGIN, VIEW_RADIUS,
};

/// The ground that each crate or drone has to itself, in an arena above the least size.
const AREA_AN_OBJECT: f32 = 260.0;
const LEAST_SIDE: f32 = 100.0;
/// Nothing appears this near a wall.
const BORDER: f32 = 12.0;
const DRONE_STRIDE: f32 = 0.375;
const PICK_UP_RADIUS: f32 = 2.5;
const AMMO_IN_A_CRATE: u8 = 5;
const RESPAWN_TICKS: u64 = 45;
const KILL_SCORE: u32 = 3;

/// The world that a server starts with.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Plan {
    /// Crates and drones, of which a tenth are drones.
    pub objects: usize,
    pub send_rate: u16,
    pub seed: u64,
}

impl Plan {
    pub fn config(self) -> ServerConfig {
        ServerConfig::new()
            .with_tick_rate(TICK_RATE)
            .with_send_rate(self.send_rate)
            .with_max_rewind(Duration::from_secs(1))
            .with_interest(Interest::Grid {
                radius: VIEW_RADIUS,
                margin: VIEW_MARGIN,
            })
    }

    pub fn capacity(self) -> Capacity {
        // Each seat has a fighter, and traces of its own and of those who have just left it.
        let of_players = MAX_PLAYERS * (1 + usize::from(TRACE_TICKS));
        Capacity::new(self.objects + of_players + 1, MAX_PLAYERS)
            .with_view(VIEW)
            .with_history((self.drones() + 2 * MAX_PLAYERS) * usize::from(TICK_RATE))
    }

    fn drones(self) -> usize {
        self.objects.div_ceil(10)
    }
}

#[derive(Debug, Encode, Decode)]
struct Contestant<P> {
    player: P,
    score: u32,
    /// The tick before which it cannot come back to life.
    waits_until: u64,
}

/// All that the server knows beside the objects, for players named by `P`.
#[derive(Debug, Encode, Decode)]
pub struct Rules<P> {
    /// Whether the drones hold still, so that the world can come to rest.
    pub is_frozen: bool,
    side: u16,
    seed: u64,
    board: ObjectId,
    contestants: Vec<Contestant<P>>,
    drones: Vec<(ObjectId, Direction)>,
    traces: Vec<ObjectId>,
}

type World<'m, P> = Server<'m, Thing, P>;

impl<P: Copy + Eq + Into<u32>> Rules<P> {
    /// Fills an empty `world`, as at the start or after a change of level.
    pub fn new(world: &mut World<'_, P>, plan: Plan) -> Result<Self> {
        let side = libm::sqrtf(plan.objects as f32 * AREA_AN_OBJECT).max(LEAST_SIDE);
        let mut rules = Self {
            is_frozen: false,
            side: libm::roundf(side) as u16,
            seed: plan.seed,
            board: world.spawn(Thing::Board(Board::default()), None)?,
            contestants: Vec::new(),
            drones: Vec::new(),
            traces: Vec::new(),
        };
        (0..plan.drones()).try_for_each(|_| rules.add_drone(world))?;
        (plan.drones()..plan.objects).try_for_each(|_| rules.add_crate(world))?;
        Ok(rules)
    }

    pub fn join(&mut self, player: P) {
        if self.contestants.iter().all(|it| it.player != player) {
            self.contestants.push(Contestant {
                player,
                score: 0,
                waits_until: 0,
            });
        }
    }

    pub fn leave(&mut self, world: &mut World<'_, P>, player: P, avatar: Option<ObjectId>) {
        self.contestants.retain(|it| it.player != player);
        if let Some(avatar) = avatar {
            world.despawn(avatar);
        }
    }

    /// The rest of a tick, after `step_avatars(Thing::step)`.
    pub fn run_tick(&mut self, world: &mut World<'_, P>) -> Result<()> {
        if !self.is_frozen {
            self.move_drones(world);
        }
        self.traces.retain(|&id| {
            let Some(trace) = world.get_mut(id) else {
                return false;
            };
            trace.step(&Input::default());
            !matches!(trace, Thing::Shot { glow: 0, .. }) || world.despawn(id).is_none()
        });
        for index in 0..self.contestants.len() {
            let Contestant {
                player,
                waits_until,
                ..
            } = self.contestants[index];
            match world.avatar(player) {
                None if waits_until <= world.tick() => self.respawn(world, index)?,
                None => {}
                Some(avatar) => {
                    self.shoot(world, index, avatar)?;
                    self.pick_up(world, player, avatar)?;
                }
            }
        }
        self.post_scores(world);
        Ok(())
    }

    fn move_drones(&mut self, world: &mut World<'_, P>) {
        let mut rng = self.rng();
        for (id, heading) in &mut self.drones {
            let Some(Thing::Drone(at)) = world.get_mut(*id) else {
                continue;
            };
            let next = at.moved(*heading, DRONE_STRIDE, self.side.into());
            if next == *at || rng.below(60) == 0 {
                *heading = Direction::ALL[rng.below(4) as usize];
            }
            *at = next;
        }
    }

    /// A new object, so that its player's prediction starts afresh where a teleport would be an error.
    fn respawn(&mut self, world: &mut World<'_, P>, index: usize) -> Result<()> {
        let Contestant { player, score, .. } = self.contestants[index];
        let fighter = Fighter {
            player: player.into(),
            at: self.anywhere(),
            facing: Direction::Right,
            side: self.side,
            health: FULL_HEALTH,
            ammo: FULL_AMMO / 2,
            score,
            reload: 0,
        };
        let avatar = world.spawn(Thing::Fighter(fighter), None)?;
        Ok(world.set_avatar(player, Some(avatar))?)
    }

    /// A shot hits at once whatever was in its line on the shooter's screen.
    fn shoot(&mut self, world: &mut World<'_, P>, index: usize, avatar: ObjectId) -> Result<()> {
        let shooter = world.get(avatar).and_then(Thing::fighter);
        let Some(shooter) = shooter.filter(|it| it.has_fired()).cloned() else {
            return Ok(());
        };
        let in_line = |(id, thing): (ObjectId, Thing)| {
            let is_target = id != avatar && matches!(thing, Thing::Fighter(_) | Thing::Drone(_));
            let (ahead, aside) = shooter.at.sight(shooter.facing, thing.at()?);
            (is_target && (0.0..=SHOT_RANGE).contains(&ahead) && aside <= HIT_RADIUS)
                .then_some((id, ahead))
        };
        let player = self.contestants[index].player;
        let target = (world.seen_by(player).filter_map(in_line)).min_by(|a, b| a.1.total_cmp(&b.1));

        let trace = shooter.trace(target.map(|(_, ahead)| ahead));
        self.traces.push(world.spawn_predicted(trace, player)?);
        let points = target.map_or(Ok(0), |(id, _)| self.hit(world, id))?;
        self.contestants[index].score += points;
        if let Some(fighter) = fighter(world, avatar) {
            fighter.ammo -= 1;
            fighter.score += points;
        }
        Ok(())
    }

    /// Returns what the hit scores.
    fn hit(&mut self, world: &mut World<'_, P>, id: ObjectId) -> Result<u32> {
        let Some(fighter) = fighter(world, id) else {
            world.despawn(id);
            self.drones.retain(|&(drone, _)| drone != id);
            return self.add_drone(world).map(|()| 1);
        };
        fighter.health -= 1;
        if fighter.health > 0 {
            return Ok(0);
        }
        if let Some(victim) = self
            .contestants
            .iter_mut()
            .find(|it| Some(it.player) == world.owner(id))
        {
            victim.waits_until = world.tick() + RESPAWN_TICKS;
        }
        world.despawn(id);
        Ok(KILL_SCORE)
    }

    fn pick_up(&mut self, world: &mut World<'_, P>, player: P, avatar: ObjectId) -> Result<()> {
        let Some(&Fighter { at, ammo, .. }) = world.get(avatar).and_then(Thing::fighter) else {
            return Ok(());
        };
        // A player without an avatar goes on looking from where it last had one.
        world.set_viewpoint(player, Some(at.0))?;
        let is_underfoot = |(_, thing): &(ObjectId, Thing)| match *thing {
            Thing::Crate(lies) => lies.distance(at) <= PICK_UP_RADIUS,
            _ => false,
        };
        let found = (ammo < FULL_AMMO).then(|| world.seen_by(player).find(is_underfoot));
        if let Some((id, _)) = found.flatten() {
            world.despawn(id);
            self.add_crate(world)?;
            if let Some(fighter) = fighter(world, avatar) {
                fighter.ammo = (ammo + AMMO_IN_A_CRATE).min(FULL_AMMO);
            }
        }
        Ok(())
    }

    fn post_scores(&self, world: &mut World<'_, P>) {
        let mut scores = Vec::from_iter(
            self.contestants
                .iter()
                .map(|it| (it.player.into(), it.score)),
        );
        scores.sort_by_key(|&(player, score)| (Reverse(score), player));
        if let Some(board) = world.get_mut(self.board) {
            *board = Thing::Board(Board {
                side: self.side,
                players: scores.len() as u8,
                leaders: core::array::from_fn(|place| scores.get(place).copied()),
            });
        }
    }

    fn add_drone(&mut self, world: &mut World<'_, P>) -> Result<()> {
        let drone = Thing::Drone(self.anywhere());
        let heading = Direction::ALL[self.rng().below(4) as usize];
        self.drones.push((world.spawn(drone, None)?, heading));
        Ok(())
    }

    fn add_crate(&mut self, world: &mut World<'_, P>) -> Result<()> {
        world.spawn(Thing::Crate(self.anywhere()), None)?;
        Ok(())
    }

    fn anywhere(&mut self) -> Point {
        let (mut rng, span) = (self.rng(), (f32::from(self.side) - 2.0 * BORDER) as u64);
        Point([(); 2].map(|()| BORDER + rng.below(span) as f32))
    }

    /// A generator for the moment. Only a seed is kept, since that can be saved.
    fn rng(&mut self) -> Rng {
        let mut rng = Rng::new(self.seed);
        self.seed = rng.next_u64();
        rng
    }
}

fn fighter<'w, P: Copy + Eq>(world: &'w mut World<'_, P>, id: ObjectId) -> Option<&'w mut Fighter> {
    match world.get_mut(id)? {
        Thing::Fighter(fighter) => Some(fighter),
        _ => None,
    }
}
