//! A game with one of everything.

use std::collections::BTreeMap;
use std::time::Duration;

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::game::{Audience, GameConfig, Outcome, Player, PlayerId, Rules, View, World};
use senet_proto::replication::{Capacity, Object, ObjectId};
use senet_proto::room::Label;
use senet_proto::rpc::{self, Context, Deferred, Party, Responder};

/// A user that the rules turn away.
pub const BANNED: u64 = 666;
/// Stands for what no player may learn.
pub const SECRET: [u8; 8] = *b"a secret";

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
pub struct Walker {
    pub player: PlayerId,
    pub at: i32,
}

impl Object for Walker {
    type Input = bool;
}

#[rpc::service]
pub trait Till {
    /// Returns the new total.
    fn pay(&mut self, amount: u32) -> u32;
    fn look_up(&mut self, context: &mut Context<'_, PlayerId>) -> Deferred<Option<u64>>;
    fn ring(&mut self, context: &mut Context<'_, PlayerId>);
    /// The server echoes it.
    fn count(&mut self, context: &mut Context<'_, PlayerId>, number: u32);
    fn crash(&mut self);
    fn stall(&mut self, millis: u64);
}

#[rpc::service]
pub trait Bell {
    #[rpc(caller = server)]
    fn rang(&mut self, #[rpc(object)] walker: ObjectId);
    #[rpc(caller = server)]
    fn counted(&mut self, number: u32);
}

#[derive(Default, Encode, Decode)]
pub struct Shop {
    pub total: u32,
    pub secret: [u8; 8],
    pub counted: BTreeMap<PlayerId, Vec<u32>>,
    #[codec(skip)]
    pub lookups: Vec<Responder<PlayerId, Option<u64>>>,
}

#[derive(Default)]
pub struct Heard {
    /// Whose walker was in view at each ring.
    pub rings: Vec<PlayerId>,
    pub numbers: Vec<u32>,
}

impl Rules for Shop {
    type Object = Walker;
    type ToServer = TillRpc;
    type ToClient = BellRpc;
    type Local = Heard;

    fn config(&self) -> GameConfig {
        GameConfig::new().with_capacity(Capacity::new(16, 4))
    }

    fn step(walker: &mut Walker, &walks: &bool) {
        walker.at += i32::from(walks);
    }

    fn start(world: &mut World<Self>) -> Outcome {
        world.rules.secret = SECRET;
        Ok(())
    }

    fn admit(_: &World<Self>, newcomer: &Player) -> Result<(), Label> {
        match newcomer.user() {
            Some(BANNED) => Err("banned".parse().unwrap()),
            _ => Ok(()),
        }
    }

    fn ready(world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.spawn_avatar(player, Walker { player, at: 0 })?;
        Ok(())
    }

    fn tick(world: &mut World<Self>) -> Outcome {
        while world.tick().is_multiple_of(30)
            && let Some(responder) = world.rules.lookups.pop()
        {
            let user = responder
                .peer()
                .and_then(|player| world.player(player)?.user());
            world.reply(responder, &user)?;
        }
        Ok(())
    }
}

impl Till for World<Shop> {
    fn pay(&mut self, amount: u32) -> u32 {
        self.rules.total += amount;
        self.rules.total
    }

    fn look_up(&mut self, context: &mut Context<'_, PlayerId>) -> Deferred<Option<u64>> {
        let (responder, deferred) = context.defer();
        self.rules.lookups.push(responder);
        deferred
    }

    fn ring(&mut self, context: &mut Context<'_, PlayerId>) {
        let Party::Peer(player) = context.sender() else {
            unreachable!()
        };
        let walker = self.spawn(Walker { player, at: -1 }, None).unwrap();
        self.call(Audience::All, BellRpc::rang(walker)).unwrap();
    }

    fn count(&mut self, context: &mut Context<'_, PlayerId>, number: u32) {
        let Party::Peer(player) = context.sender() else {
            unreachable!()
        };
        self.rules.counted.entry(player).or_default().push(number);
        self.call(player, BellRpc::counted(number)).unwrap();
    }

    fn crash(&mut self) {
        panic!("the rules were asked to crash");
    }

    fn stall(&mut self, millis: u64) {
        std::thread::sleep(Duration::from_millis(millis));
    }
}

impl Bell for View<Shop> {
    fn rang(&mut self, walker: ObjectId) {
        let player = self.shown(walker).unwrap().player;
        self.local.rings.push(player);
    }

    fn counted(&mut self, number: u32) {
        self.local.numbers.push(number);
    }
}
