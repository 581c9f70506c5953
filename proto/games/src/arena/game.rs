//! The arena as a `Game`, which runs it on any topology.

use senet_proto::codec::{Decode, Encode};
use senet_proto::game::{self, GameConfig, Outcome, PlayerId, World};
use senet_proto::room::LeaveReason;

use super::rules::{Plan, Rules};
use super::things::{Input, ROOM, Thing};

#[derive(Debug, Encode, Decode)]
pub struct Arena {
    plan: Plan,
    /// From the start of the match on.
    pub rules: Option<Rules<PlayerId>>,
}

impl Arena {
    pub const fn new(plan: Plan) -> Self {
        Self { plan, rules: None }
    }
}

impl game::Rules for Arena {
    type Object = Thing;
    type ToServer = ();
    type ToClient = ();
    type Local = ();

    const PREDICTS_OTHERS: bool = false;

    fn config(&self) -> GameConfig {
        let config = GameConfig::new();
        let room = ROOM.with_reconnect(config.room.reconnect);
        (config.with_room(room).with_server(self.plan.config())).with_capacity(self.plan.capacity())
    }

    fn step(thing: &mut Thing, input: &Input) {
        thing.step(input);
    }

    fn start(world: &mut World<Self>) -> Outcome {
        world.rules.rules = Some(Rules::new(&mut world.server, world.rules.plan)?);
        Ok(())
    }

    fn ready(world: &mut World<Self>, player: PlayerId) -> Outcome {
        world
            .rules
            .rules
            .as_mut()
            .ok_or("the arena is not built")?
            .join(player);
        Ok(())
    }

    fn left(world: &mut World<Self>, player: PlayerId, _: LeaveReason) -> Outcome {
        let rules = world.rules.rules.as_mut().ok_or("the arena is not built")?;
        rules.leave(&mut world.server, player, None);
        Ok(())
    }

    fn tick(world: &mut World<Self>) -> Outcome {
        let rules = world.rules.rules.as_mut().ok_or("the arena is not built")?;
        Ok(rules.run_tick(&mut world.server)?)
    }
}
