//! A game's services and their handler, shared with the fuzz target.

use senet_proto::rpc::{self, Context, Objects, Party};

#[rpc::service]
pub trait Chat<P> {
    fn say(&mut self, context: &mut Context<'_, P>, #[codec(max_len = 20)] text: &str);

    #[rpc(caller = server)]
    fn hear(&mut self, text: &str);

    #[rpc(channel = 1)]
    fn divide(&self, dividend: u32, divisor: u32) -> Option<u32>;

    #[rpc(caller = server)]
    fn repeat(&self, count: u16) -> Vec<u8>;
}

#[rpc::service(delivery = unreliable, channel = 2)]
pub trait Ships {
    #[rpc(caller = owner, local)]
    fn turn(
        &mut self,
        context: &mut Context<'_, u8>,
        #[rpc(object)] ship: u16,
        #[codec(range = 0.0..=360.0, precision = 0.5)] heading: f32,
    );

    #[rpc(delivery = reliable)]
    fn inspect(&self, #[rpc(object)] ship: u16) -> ();
}

/// A handler that writes down what it is told. The peer with a ship's number owns that ship.
#[derive(Debug, Default)]
pub struct Game {
    pub own_id: u8,
    pub log: Vec<String>,
}

impl Chat<u8> for Game {
    fn say(&mut self, context: &mut Context<'_, u8>, text: &str) {
        self.log.push(format!("{:?} says {text}", context.sender()));
        if self.own_id == 0 {
            context.call(context.others(), ChatRpc::hear(text)).unwrap();
        }
    }

    fn hear(&mut self, text: &str) {
        self.log.push(format!("heard {text}"));
    }

    fn divide(&self, dividend: u32, divisor: u32) -> Option<u32> {
        dividend.checked_div(divisor)
    }

    fn repeat(&self, count: u16) -> Vec<u8> {
        vec![7; count.into()]
    }
}

impl Ships for Game {
    fn turn(&mut self, context: &mut Context<'_, u8>, ship: u16, heading: f32) {
        self.log
            .push(format!("{:?} turns {ship} to {heading}", context.sender()));
    }

    fn inspect(&self, _: u16) {}
}

impl Objects<u16, u8> for Game {
    fn owner(&self, ship: u16) -> Option<Party<u8>> {
        let owner = u8::try_from(ship).ok()?;
        Some(if owner == self.own_id {
            Party::Local
        } else {
            Party::Peer(owner)
        })
    }
}
