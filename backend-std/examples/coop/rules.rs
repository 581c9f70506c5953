//! A small co-op game: walk to the coins, which go into one purse, and spend them on boots.

use senet_std::codec::{Decode, Delta, Encode};
use senet_std::game::{Outcome, PlayerId, Rules, World};
use senet_std::replication::Object;
use senet_std::rpc::{self, Context, Party};

pub const PRICE: u32 = 3;

#[derive(Clone, Debug, Encode, Decode, Delta)]
pub enum Thing {
    Hero { at: i32, speed: i32 },
    Coin { at: i32 },
}

#[derive(Clone, Default, Encode, Decode, Delta)]
pub struct Controls {
    #[codec(range = -1..=1)]
    pub walk: i8,
}

impl Object for Thing {
    type Input = Controls;
}

#[rpc::service]
pub trait Shop {
    /// Returns what is left in the purse, or `None` if that is too little.
    fn buy_boots(&mut self, context: &mut Context<'_, PlayerId>) -> Option<u32>;
}

#[derive(Default, Encode, Decode)]
pub struct Coop {
    purse: u32,
}

impl Rules for Coop {
    type Object = Thing;
    type ToServer = ShopRpc;
    type ToClient = ();
    type Local = ();

    fn step(thing: &mut Thing, controls: &Controls) {
        if let Thing::Hero { at, speed } = thing {
            *at = (*at + *speed * i32::from(controls.walk)).clamp(0, 1000);
        }
    }

    fn start(world: &mut World<Self>) -> Outcome {
        for coin in 1..=50 {
            world.spawn(Thing::Coin { at: 20 * coin }, None)?;
        }
        Ok(())
    }

    fn ready(world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.spawn_avatar(player, Thing::Hero { at: 0, speed: 1 })?;
        Ok(())
    }

    fn tick(world: &mut World<Self>) -> Outcome {
        let heroes = world.objects().filter_map(|(_, thing)| match *thing {
            Thing::Hero { at, .. } => Some(at),
            Thing::Coin { .. } => None,
        });
        let furthest = heroes.max().unwrap_or(0);
        world.server.retain(|_, thing| {
            let is_taken = matches!(*thing, Thing::Coin { at } if at <= furthest);
            world.rules.purse += u32::from(is_taken);
            !is_taken
        });
        Ok(())
    }
}

impl Shop for World<Coop> {
    fn buy_boots(&mut self, context: &mut Context<'_, PlayerId>) -> Option<u32> {
        let left = self.rules.purse.checked_sub(PRICE)?;
        let Party::Peer(player) = context.sender() else {
            return None;
        };
        let Thing::Hero { speed, .. } = self.avatar_mut(player)? else {
            return None;
        };
        *speed += 1;
        self.rules.purse = left;
        Some(left)
    }
}
