use senet_proto::Delivery;
use senet_proto::codec::{Decode, Encode};
use senet_proto::rpc::{Context, Event, Handle, Message, Refusal, Registry, SetupError, Target};

use crate::game::{ChatRpc, Game};
use crate::party::End;

#[derive(Encode, Decode, Message)]
#[rpc(delivery = unsequenced)]
struct Ping(u8);

#[derive(Encode, Decode, Message)]
#[rpc(caller = server, local)]
enum Round {
    Start,
    End,
}

impl Handle<Ping, u8> for Game {
    fn handle(&mut self, context: &mut Context<'_, u8>, Ping(number): Ping) {
        self.log
            .push(format!("ping {number} from {:?}", context.sender()));
    }
}

impl Handle<Round, u8> for Game {
    fn handle(&mut self, _: &mut Context<'_, u8>, round: Round) {
        self.log
            .push(format!("playing: {}", matches!(round, Round::Start)));
    }
}

#[test]
fn messages_reach_the_handler_for_their_type_beside_a_service() -> Result<(), SetupError> {
    let mut server = End::new(
        0,
        (
            ChatRpc,
            Registry::new()
                .with_handled::<Ping>()?
                .with_handled::<Round>()?,
        ),
    );
    let mut client = End::new(
        1,
        (
            Registry::new()
                .with_handled::<Round>()?
                .with_remote::<Ping>()?,
            ChatRpc,
        ),
    );
    assert_eq!(
        client.take(0, &server.hello(1)),
        Event::Compatible { peer: 0 }
    );

    client
        .rpc
        .call(&mut client.outbox, Target::Server, Ping(5).to_call())
        .unwrap();
    let ping = client.sent();
    assert_eq!(ping.delivery, Delivery::Unsequenced);
    assert_eq!(
        server.take(1, &ping),
        Event::Ran {
            peer: 1,
            method: Ping::METHOD
        }
    );
    assert!(matches!(
        client.take(0, &ping),
        Event::Refused {
            reason: Refusal::NotServed,
            ..
        }
    ));

    server
        .rpc
        .call_with(
            &mut server.outbox,
            &mut server.game,
            Target::All,
            Round::Start.to_call(),
        )
        .unwrap();
    let start = server.sent();
    assert!(matches!(
        client.take(2, &start),
        Event::Refused {
            reason: Refusal::Forbidden,
            ..
        }
    ));
    client.take(0, &start);
    assert_eq!(server.game.log, ["ping 5 from Peer(1)", "playing: true"]);
    assert_eq!(client.game.log, ["playing: true"]);
    Ok(())
}

#[test]
fn a_registry_has_a_capacity() {
    let full = Registry::<Game, u8, 1>::default()
        .with_handled::<Ping>()
        .unwrap();
    assert_eq!(
        full.with_remote::<Round>().err(),
        Some(SetupError::TooManyMethods { limit: 1 })
    );
}
