use senet_proto::codec::EncodeError;
use senet_proto::rpc::{CallError, Endpoint, Event, GreetError, Party, Refusal, Remote, Target};
use senet_proto::{Delivery, SendError};

use crate::game::{ChatRpc, ShipsRpc};
use crate::outbox::Outbox;
use crate::party::{End, FIRST_CHANNEL, logs, party};

#[track_caller]
fn refusal(event: Event<'_, u8>) -> (&'static str, Refusal) {
    match event {
        Event::Refused { method, reason, .. } => {
            (method.map_or("", |method| method.name()), reason)
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_call_goes_to_one_to_all_or_to_all_but_one() {
    let mut ends = party::<3>();
    for (target, expected) in [
        (Target::Peer(2), ["", "", "heard x"]),
        (Target::All, ["", "heard x", "heard x"]),
        (Target::AllBut(2), ["", "heard x", ""]),
    ] {
        let server = &mut ends[0];
        server
            .rpc
            .call(&mut server.outbox, target, ChatRpc::hear("x"))
            .unwrap();
        assert_eq!(logs(&mut ends), expected);
    }
}

#[test]
fn a_handler_learns_the_sender_and_can_pass_the_call_on() {
    let mut ends = party::<3>();
    let client = &mut ends[1];
    client
        .rpc
        .call(&mut client.outbox, Target::Server, ChatRpc::say("hi"))
        .unwrap();
    assert_eq!(logs(&mut ends), ["Peer(1) says hi", "", "heard hi"]);
}

#[test]
fn a_listen_servers_player_uses_the_same_code_as_a_client() {
    let mut ends = party::<2>();
    for end in &mut ends {
        end.rpc
            .call_with(
                &mut end.outbox,
                &mut end.game,
                Target::Server,
                ChatRpc::say("hi"),
            )
            .unwrap();
    }
    assert_eq!(
        logs(&mut ends),
        ["Local says hi, Peer(1) says hi", "heard hi"]
    );
}

#[test]
fn a_method_has_its_own_delivery_and_channel() {
    let [_, mut end] = party();
    end.rpc
        .call_with(
            &mut end.outbox,
            &mut end.game,
            Target::All,
            ShipsRpc::turn(1, 0.0),
        )
        .unwrap();
    let sent = end.sent();
    assert_eq!(
        (sent.channel, sent.delivery),
        (FIRST_CHANNEL + 2, Delivery::Unreliable)
    );
    assert_eq!(end.rpc.channels(), 4..=6);
    for channel in [3, 7] {
        assert_eq!(
            end.rpc
                .handle_message(&mut end.outbox, &mut end.game, 0, channel, &sent.payload),
            None
        );
    }
}

#[test]
fn a_local_method_gives_its_caller_the_same_rounded_arguments() {
    let mut ends = party::<2>();
    let end = &mut ends[1];
    end.rpc
        .call_with(
            &mut end.outbox,
            &mut end.game,
            Target::All,
            ShipsRpc::turn(1, 90.4),
        )
        .unwrap();
    assert_eq!(
        logs(&mut ends),
        ["Peer(1) turns 1 to 90.5", "Local turns 1 to 90.5"]
    );
}

#[test]
fn only_the_server_may_call_a_servers_method() {
    let [mut server, mut client, mut other] = party();
    let call = ChatRpc::hear("obey");
    assert_eq!(
        client.rpc.call(&mut client.outbox, Target::All, call),
        Err(Refusal::Forbidden.into())
    );

    client.rpc.set_server(Party::Local);
    client
        .rpc
        .call(&mut client.outbox, Target::Peer(2), ChatRpc::hear("obey"))
        .unwrap();
    let sent = client.sent();
    for victim in [&mut server, &mut other] {
        assert_eq!(
            refusal(victim.take(1, &sent)),
            ("Chat.hear", Refusal::Forbidden)
        );
        assert!(victim.game.log.is_empty() && victim.outbox.sent.is_empty());
    }
    other.rpc.set_server(Party::Peer(1));
    assert!(matches!(other.take(1, &sent), Event::Ran { peer: 1, .. }));
}

#[test]
fn only_the_owner_may_call_an_owners_method() {
    let [mut server, mut owner, mut other] = party();
    owner
        .rpc
        .call_with(
            &mut owner.outbox,
            &mut owner.game,
            Target::Server,
            ShipsRpc::turn(1, 5.0),
        )
        .unwrap();
    assert_eq!(
        refusal(server.take(2, &owner.sent())),
        ("Ships.turn", Refusal::Forbidden)
    );

    for (ship, reason) in [(1, Refusal::Forbidden), (999, Refusal::NoSuchObject)] {
        let result = other.rpc.call_with(
            &mut other.outbox,
            &mut other.game,
            Target::All,
            ShipsRpc::turn(ship, 5.0),
        );
        assert_eq!(result, Err(reason.into()));
    }
    assert!(
        server.game.log.is_empty() && other.game.log.is_empty() && other.outbox.sent.is_empty()
    );
}

#[test]
fn a_full_peer_is_named_and_holds_up_no_other() {
    let mut ends = party::<4>();
    let server = &mut ends[0];
    server.outbox.full = vec![1, 3];
    let result = server
        .rpc
        .call(&mut server.outbox, Target::All, ChatRpc::hear("x"));
    assert_eq!(result, Err(CallError::Missed { peers: 2 }));
    assert!(
        server
            .rpc
            .missed()
            .eq([(1, SendError::Full), (3, SendError::Full)])
    );
    let result = server
        .rpc
        .call(&mut server.outbox, Target::Peer(1), ChatRpc::hear("x"));
    assert_eq!(result, Err(SendError::Full.into()));
    assert_eq!(logs(&mut ends), ["", "", "heard x", ""]);
}

#[test]
fn a_peer_that_left_is_neither_a_target_nor_the_server() {
    let [_, mut end, _] = party();
    end.rpc.handle_disconnected(0);
    assert_eq!(
        end.rpc
            .call(&mut end.outbox, Target::Server, ChatRpc::say("x")),
        Err(CallError::NoServer)
    );
    end.rpc
        .call(&mut end.outbox, Target::All, ChatRpc::say("x"))
        .unwrap();
    assert_eq!(end.sent().peer, 2);
}

#[test]
fn a_bad_call_is_refused_before_it_is_sent() {
    let [mut server, _] = party();
    let long = "x".repeat(5000);
    let result = server
        .rpc
        .call(&mut server.outbox, Target::All, ChatRpc::say(&long[..21]));
    assert_eq!(result, Err(EncodeError::TooLong.into()));
    let result = server
        .rpc
        .call(&mut server.outbox, Target::All, ChatRpc::hear(&long));
    assert_eq!(result, Err(EncodeError::Full.into()));

    let mut ships_only = Endpoint::new(ShipsRpc, 0).unwrap();
    let result = ships_only.call(&mut server.outbox, Target::Peer(1), ChatRpc::say("x"));
    assert_eq!(result, Err(CallError::NotListed("Chat.say")));
    assert!(server.outbox.sent.is_empty());
}

#[test]
fn an_unknown_unserved_or_malformed_call_is_reported_and_runs_nothing() {
    let [mut server, mut client] = party();
    client
        .rpc
        .call(&mut client.outbox, Target::Server, ChatRpc::say("x"))
        .unwrap();
    let mut sent = client.sent();
    assert_eq!(
        refusal(End::new(0, ShipsRpc).take(1, &sent)),
        ("", Refusal::Unknown)
    );
    assert_eq!(
        refusal(End::new(0, Remote(ChatRpc)).take(1, &sent)),
        ("Chat.say", Refusal::NotServed)
    );
    sent.payload.push(0);
    assert_eq!(
        refusal(server.take(1, &sent)),
        ("Chat.say", Refusal::Malformed)
    );
    assert!(server.game.log.is_empty());
}

#[test]
fn greeting_can_be_tried_again_and_has_a_limit() {
    let mut rpc = Endpoint::<u8, _, 1>::with_limits(ChatRpc, 0).unwrap();
    let mut outbox = Outbox {
        full: vec![1],
        ..Outbox::default()
    };
    assert_eq!(
        rpc.handle_connected(&mut outbox, 1),
        Err(SendError::Full.into())
    );
    outbox.full.clear();
    assert_eq!(rpc.handle_connected(&mut outbox, 1), Ok(()));
    assert_eq!(
        rpc.handle_connected(&mut outbox, 2),
        Err(GreetError::TooManyPeers)
    );
}
