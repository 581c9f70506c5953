//! The two ends list different RPCs: an error names the difference, and no wrong handler runs.

use senet_proto::codec::{Decode, Encode};
use senet_proto::rpc::{
    self, Difference, Endpoint, Event, Interface, Refusal, Remote, SetupError, Target,
};

use crate::game::{ChatRpc, Game, ShipsRpc};
use crate::party::End;

#[derive(Encode, Decode)]
struct OldPrice(#[codec(range = 0..=255)] u16);

#[derive(Encode, Decode)]
struct NewPrice(#[codec(range = 100..=355)] u16);

#[rpc::service(name = "Shop")]
trait Old {
    fn browse(&mut self, page: u8);
    fn buy(&mut self, price: OldPrice);
    fn haggle(&mut self, offer: u8);
    #[rpc(id = 7)]
    fn open(&mut self);
}

/// Each method that differs has arguments that the old one could decode.
#[rpc::service(name = "Shop")]
trait New {
    fn sell(&mut self, offer: u8);
    #[rpc(id = 7)]
    fn close(&mut self);
    fn buy(&mut self, price: NewPrice);
    #[rpc(name = "browse")]
    fn look_around(&mut self, page: u8);
}

impl Old for Game {
    fn browse(&mut self, page: u8) {
        self.log.push(format!("browse {page}"));
    }

    fn buy(&mut self, OldPrice(price): OldPrice) {
        self.log.push(format!("buy {price}"));
    }

    fn haggle(&mut self, offer: u8) {
        self.log.push(format!("haggle {offer}"));
    }

    fn open(&mut self) {
        self.log.push("open".into());
    }
}

#[track_caller]
fn complaint(event: Event<'_, u8>) -> String {
    match event {
        Event::Mismatch { mismatch, .. } => mismatch.to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn both_ends_name_the_difference_when_they_connect() {
    let (mut old, mut new) = (End::new(0, OldRpc), End::new(1, Remote(NewRpc)));
    assert_eq!(
        complaint(old.take(1, &new.hello(0))),
        "the interfaces differ: only the peer has Shop.sell; the peer declares Shop.open differently; \
         the peer declares Shop.buy differently; the peer lacks Shop.haggle"
    );
    assert_eq!(
        complaint(new.take(0, &old.hello(1))),
        "the interfaces differ: the peer declares Shop.buy differently; only the peer has Shop.haggle; \
         the peer declares Shop.close differently; the peer lacks Shop.sell"
    );
}

#[test]
fn the_wrong_handler_never_runs_even_ahead_of_the_hello() {
    let (mut old, mut new) = (End::new(0, OldRpc), End::new(1, Remote(NewRpc)));
    new.rpc
        .call(&mut new.outbox, Target::Server, NewRpc::sell(1))
        .unwrap();
    new.rpc
        .call(&mut new.outbox, Target::Server, NewRpc::close())
        .unwrap();
    new.rpc
        .call(&mut new.outbox, Target::Server, NewRpc::buy(NewPrice(100)))
        .unwrap();
    new.rpc
        .call(&mut new.outbox, Target::Server, NewRpc::look_around(2))
        .unwrap();

    let refusals = new.outbox.sent.iter().map(|sent| match old.take(1, sent) {
        Event::Refused { reason, .. } => Some(reason),
        _ => None,
    });
    assert!(refusals.eq([
        Some(Refusal::Unknown),
        Some(Refusal::Different),
        Some(Refusal::Different),
        None
    ]));
    assert_eq!(old.game.log, ["browse 2"]);
}

#[test]
fn the_order_of_services_and_who_serves_them_do_not_matter() {
    let hello = End::new(1, (ShipsRpc, Remote(ChatRpc))).hello(0);
    assert_eq!(
        End::new(0, (ChatRpc, ShipsRpc)).take(1, &hello),
        Event::Compatible { peer: 1 }
    );
}

#[test]
fn every_part_of_a_declaration_counts() {
    macro_rules! hello {
        ($($method:tt)*) => {{
            #[rpc::service]
            trait Door { $($method)*; }
            End::new(1, Remote(DoorRpc)).hello(0).payload
        }};
    }
    let hellos = [
        hello!(fn knock(&self, times: u8)),
        hello!(fn knock(&self, times: i8)),
        hello!(fn knock(&self, force: u8)),
        hello!(fn knock(&self, #[rpc(object)] times: u8)),
        hello!(fn knock(&self, times: u8) -> ()),
        hello!(fn knock(&self, times: u8) -> bool),
        hello!(#[rpc(channel = 1)] fn knock(&self, times: u8)),
        hello!(#[rpc(caller = server)] fn knock(&self, times: u8)),
        hello!(#[rpc(delivery = unsequenced)] fn knock(&self, times: u8)),
    ];
    assert_eq!(
        hellos
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        hellos.len()
    );
    assert_eq!(hello!(fn knock(&mut self, _times: u8)), hellos[0]);
}

#[test]
fn a_long_list_of_differences_is_counted_and_a_peers_text_is_escaped() {
    #[rpc::service(name = "\x1b[2J\n")]
    trait Odd {
        fn one(&self);
    }
    let hello = End::new(1, Remote(OddRpc)).hello(0);
    let event = End::new(0, (ChatRpc, ShipsRpc)).take(1, &hello);
    let Event::Mismatch { mismatch, .. } = event else {
        panic!("{event:?}")
    };
    assert_eq!(
        (mismatch.count(), mismatch.differences().next()),
        (7, Some(Difference::OnlyThere("\x1b[2J\n.one")))
    );
    let text = mismatch.to_string();
    assert!(
        text.contains(r"\u{1b}[2J\n.one") && text.ends_with("; and 3 more"),
        "{text}"
    );
}

#[test]
fn services_that_cannot_work_are_refused_at_construction() {
    fn error(services: impl Interface, first_channel: u8) -> Option<SetupError> {
        Endpoint::<u8, _>::new(services, first_channel).err()
    }
    assert_eq!(
        error((OldRpc, NewRpc), 0),
        Some(SetupError::SameId("Shop.open", "Shop.close"))
    );
    assert_eq!(error(ShipsRpc, 252), None);
    assert_eq!(
        error(ShipsRpc, 253),
        Some(SetupError::ChannelTooHigh("Ships.turn"))
    );

    let small = Endpoint::<u8, _, 1, 1, 39>::with_limits(ShipsRpc, 0);
    assert_eq!(small.err(), Some(SetupError::BufferTooSmall { needed: 40 }));
    assert_eq!(End::new(0, ShipsRpc).hello(1).payload.len(), 40);
}
