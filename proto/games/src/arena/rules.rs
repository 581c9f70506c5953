//! What only the server decides: who is hit, who scores, and what comes and goes.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use anyhow::Result;
use senet_proto::Instant;
use senet_proto::replication::{Capacity, Interest, ObjectId, Server, ServerConfig};
use senet_proto::room::MemberId;
use senet_proto::sim::Rng;

use super::things::{
    Board, Direction, FULL_AMMO, FULL_HEALTH, Fighter, HIT_RADIUS, MAX_PLAYERS, Point, SHOT_RANGE,
    TICK_RATE, Thing, VIEW, VIEW_MARGIN, VIEW_RADIUS,
};

/// The ground that each crate or drone has to itself, in an arena above the least size.
const AREA_AN_OBJECT: f32 = 260.0;
const LEAST_SIDE: f32 = 100.0;
/// Nothing appears this near a wall.
const BORDER: f32 = 12.0;
const DRONE_STRIDE: f32 = 0.375;
const PICK_UP_RADIUS: f32 = 2.5;
const AMMO_IN_A_CRATE: u8 = 5;
const RELOAD_TICKS: u64 = 8;
const TRACE_TICKS: u64 = 6;
const RESPAWN_TICKS: u64 = 45;
const KILL_SCORE: u32 = 3;

/// The world that a server starts with.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Crates and drones, of which a tenth are drones.
    pub objects: usize,
    pub send_rate: u16,
    pub seed: u64,
}

#[derive(Debug, Default)]
struct Contestant {
    score: u32,
    /// The tick before which it cannot shoot, or come back to life.
    waits_until: u64,
}

#[derive(Debug)]
pub struct Game {
    pub server: Server<'static, Thing>,
    /// Whether the drones hold still, so that the world can come to rest.
    pub is_frozen: bool,
    side: f32,
    rng: Rng,
    board: ObjectId,
    contestants: BTreeMap<MemberId, Contestant>,
    drones: Vec<(ObjectId, Direction)>,
    /// With the tick at which each fades.
    traces: Vec<(ObjectId, u64)>,
}

impl Game {
    pub fn new(now: Instant, plan: Plan) -> Result<Self> {
        let config = ServerConfig::new()
            .with_tick_rate(TICK_RATE)
            .with_send_rate(plan.send_rate)
            .with_max_rewind(Duration::from_secs(1))
            .with_interest(Interest::Grid {
                radius: VIEW_RADIUS,
                margin: VIEW_MARGIN,
            });
        let drones = plan.objects.div_ceil(10);
        // Each seat has a fighter, and traces of its own and of those who have just left it.
        let of_players = MAX_PLAYERS * (1 + TRACE_TICKS as usize);
        let capacity = Capacity::new(plan.objects + of_players + 1, MAX_PLAYERS)
            .with_view(VIEW)
            .with_history((drones + MAX_PLAYERS) * usize::from(TICK_RATE));
        let mut server = Server::new(now, config, capacity)?;
        let mut game = Self {
            board: server.spawn(Thing::Board(Board::default()), None)?,
            server,
            is_frozen: false,
            side: libm::roundf(libm::sqrtf(plan.objects as f32 * AREA_AN_OBJECT).max(LEAST_SIDE)),
            rng: Rng::new(plan.seed),
            contestants: BTreeMap::new(),
            drones: Vec::new(),
            traces: Vec::new(),
        };
        (0..drones).try_for_each(|_| game.add_drone())?;
        (drones..plan.objects).try_for_each(|_| game.add_crate())?;
        Ok(game)
    }

    pub fn join(&mut self, member: MemberId) {
        self.contestants.entry(member).or_default();
    }

    pub fn leave(&mut self, member: MemberId, avatar: Option<ObjectId>) {
        self.contestants.remove(&member);
        if let Some(avatar) = avatar {
            self.server.despawn(avatar);
        }
    }

    pub fn run_tick(&mut self, tick: u64) -> Result<()> {
        let side = self.side;
        self.server
            .step_avatars(|avatar, input| avatar.step(input, side));
        if !self.is_frozen {
            self.move_drones();
        }
        self.traces
            .retain(|&(id, fades)| tick < fades || self.server.despawn(id).is_none());
        for member in self.contestants.keys().copied().collect::<Vec<_>>() {
            let is_free = self.contestants[&member].waits_until <= tick;
            let fires = self.server.input(member).is_some_and(|input| input.fire);
            match self.server.avatar(member) {
                None if is_free => self.respawn(member)?,
                Some(avatar) if is_free && fires => self.shoot(member, avatar, tick)?,
                _ => {}
            }
            self.pick_up(member)?;
        }
        self.post_scores();
        Ok(())
    }

    fn move_drones(&mut self) {
        for (id, heading) in &mut self.drones {
            let Some(Thing::Drone(at)) = self.server.get_mut(*id) else {
                continue;
            };
            let next = at.moved(*heading, DRONE_STRIDE, self.side);
            if next == *at || self.rng.below(60) == 0 {
                *heading = Direction::ALL[self.rng.below(4) as usize];
            }
            *at = next;
        }
    }

    /// A new object, so that its player's prediction starts afresh where a teleport would be an error.
    fn respawn(&mut self, member: MemberId) -> Result<()> {
        let fighter = Fighter {
            player: member.get(),
            at: self.anywhere(),
            facing: Direction::Right,
            health: FULL_HEALTH,
            ammo: FULL_AMMO / 2,
            score: self.contestants[&member].score,
        };
        let avatar = self.server.spawn(Thing::Fighter(fighter), None)?;
        Ok(self.server.set_avatar(member, Some(avatar))?)
    }

    /// A shot hits at once whatever was in its line on the shooter's screen.
    fn shoot(&mut self, member: MemberId, shooter: ObjectId, tick: u64) -> Result<()> {
        let Some(fighter) = self.fighter(shooter).filter(|fighter| fighter.ammo > 0) else {
            return Ok(());
        };
        fighter.ammo -= 1;
        let (from, facing) = (fighter.at, fighter.facing);
        let in_line = |(id, thing): (ObjectId, Thing)| {
            let is_target = id != shooter && matches!(thing, Thing::Fighter(_) | Thing::Drone(_));
            let (ahead, aside) = from.sight(facing, thing.at()?);
            (is_target && (0.0..=SHOT_RANGE).contains(&ahead) && aside <= HIT_RADIUS)
                .then_some((id, ahead))
        };
        let target =
            (self.server.seen_by(member).filter_map(in_line)).min_by(|a, b| a.1.total_cmp(&b.1));

        let trace = Thing::Shot {
            shooter,
            from,
            to: from.moved(
                facing,
                target.map_or(SHOT_RANGE, |(_, ahead)| ahead),
                self.side,
            ),
            hit: target.is_some(),
        };
        self.traces
            .push((self.server.spawn(trace, None)?, tick + TRACE_TICKS));
        let points = target.map_or(Ok(0), |(id, _)| self.hit(id, tick))?;
        let contestant = self.contestants.entry(member).or_default();
        contestant.waits_until = tick + RELOAD_TICKS;
        contestant.score += points;
        if let Some(fighter) = self.fighter(shooter) {
            fighter.score += points;
        }
        Ok(())
    }

    /// Returns what the hit scores.
    fn hit(&mut self, id: ObjectId, tick: u64) -> Result<u32> {
        let Some(fighter) = self.fighter(id) else {
            self.server.despawn(id);
            self.drones.retain(|&(drone, _)| drone != id);
            return self.add_drone().map(|()| 1);
        };
        fighter.health -= 1;
        if fighter.health > 0 {
            return Ok(0);
        }
        let victim = MemberId::new(fighter.player);
        self.server.despawn(id);
        self.contestants.entry(victim).or_default().waits_until = tick + RESPAWN_TICKS;
        Ok(KILL_SCORE)
    }

    fn pick_up(&mut self, member: MemberId) -> Result<()> {
        let Some(avatar) = self.server.avatar(member) else {
            return Ok(());
        };
        let Some(&mut Fighter { at, ammo, .. }) = self.fighter(avatar) else {
            return Ok(());
        };
        // A player without an avatar goes on looking from where it last had one.
        self.server.set_viewpoint(member, Some(at.0))?;
        let is_underfoot = |(_, thing): &(ObjectId, Thing)| matches!(*thing, Thing::Crate(lies) if lies.distance(at) <= PICK_UP_RADIUS);
        let found = (ammo < FULL_AMMO).then(|| self.server.seen_by(member).find(is_underfoot));
        if let Some((id, _)) = found.flatten() {
            self.server.despawn(id);
            self.add_crate()?;
            if let Some(fighter) = self.fighter(avatar) {
                fighter.ammo = (ammo + AMMO_IN_A_CRATE).min(FULL_AMMO);
            }
        }
        Ok(())
    }

    fn post_scores(&mut self) {
        let scores = self.contestants.iter();
        let mut scores: Vec<_> = scores
            .map(|(member, it)| (member.get(), it.score))
            .collect();
        scores.sort_by_key(|&(_, score)| Reverse(score));
        if let Some(board) = self.server.get_mut(self.board) {
            *board = Thing::Board(Board {
                side: self.side as u16,
                players: scores.len() as u8,
                leaders: core::array::from_fn(|place| scores.get(place).copied()),
            });
        }
    }

    fn fighter(&mut self, id: ObjectId) -> Option<&mut Fighter> {
        match self.server.get_mut(id)? {
            Thing::Fighter(fighter) => Some(fighter),
            _ => None,
        }
    }

    fn add_drone(&mut self) -> Result<()> {
        let drone = Thing::Drone(self.anywhere());
        let heading = Direction::ALL[self.rng.below(4) as usize];
        self.drones.push((self.server.spawn(drone, None)?, heading));
        Ok(())
    }

    fn add_crate(&mut self) -> Result<()> {
        let thing = Thing::Crate(self.anywhere());
        self.server.spawn(thing, None)?;
        Ok(())
    }

    fn anywhere(&mut self) -> Point {
        let span = (self.side - 2.0 * BORDER) as u64;
        Point([(); 2].map(|()| BORDER + self.rng.below(span) as f32))
    }
}
