//! A client's messages, damaged or made up, to a server with a request open.

#![no_main]

use std::sync::LazyLock;
use std::time::Duration;

use senet_fixtures::outbox::Outbox;
use senet_fixtures::rpc::{ChatRpc, Game, ShipsRpc};
use senet_proto::Instant;
use senet_proto::rpc::{CallError, Endpoint, Event, Party, Target};

const CLIENT: u8 = 1;

/// One message for each method, since no fuzzer guesses an id and a signature.
static VALID: LazyLock<Outbox> = LazyLock::new(|| valid_messages().unwrap());

fn valid_messages() -> Result<Outbox, CallError> {
    let mut outbox = Outbox::default();
    let mut game = Game {
        own_id: CLIENT,
        log: Vec::new(),
    };
    let mut rpc = Endpoint::new((ChatRpc, ShipsRpc), 0).unwrap();
    let (to, now, timeout) = (Target::All, Instant::ZERO, Duration::MAX);
    rpc.set_server(Party::Local);
    rpc.handle_connected(&mut outbox, 0).unwrap();
    rpc.call(&mut outbox, to, ChatRpc::say("hi"))?;
    rpc.call(&mut outbox, to, ChatRpc::hear("hi"))?;
    rpc.call_with(&mut outbox, &mut game, to, ShipsRpc::turn(1, 90.0))?;
    rpc.request(now, &mut outbox, 0, timeout, ChatRpc::divide(6, 3))?;
    rpc.request(now, &mut outbox, 0, timeout, ChatRpc::repeat(3))?;
    rpc.request(now, &mut outbox, 0, timeout, ShipsRpc::inspect(1))?;
    Ok(outbox)
}

libfuzzer_sys::fuzz_target!(|messages: Vec<(u8, u8, &[u8])>| {
    let (mut outbox, mut game) = (Outbox::default(), Game::default());
    let mut rpc = Endpoint::new((ChatRpc, ShipsRpc), 0).unwrap();
    rpc.set_server(Party::Local);
    let request = ChatRpc::divide(1, 1);
    let ticket = rpc
        .request(Instant::ZERO, &mut outbox, CLIENT, Duration::MAX, request)
        .unwrap();
    let mut replies = 0;

    for (choice, kept, tail) in messages {
        let valid = &VALID.sent[usize::from(choice) % VALID.sent.len()].payload;
        let payload = [&valid[..valid.len().min(kept.into())], tail].concat();
        game.log.clear();
        outbox.sent.clear();
        let event = rpc
            .handle_message(&mut outbox, &mut game, CLIENT, 0, &payload)
            .unwrap();
        match event {
            Event::Ran { method, .. } => {
                assert!(!["Chat.hear", "Chat.repeat"].contains(&method.name()));
                let mut turns = game
                    .log
                    .iter()
                    .filter(|line| line.starts_with("Peer(1) turns"));
                assert!(turns.all(|line| line.starts_with("Peer(1) turns 1 to")));
            }
            Event::Reply(reply) => replies += usize::from(ticket.read(&reply).is_some()),
            Event::Mismatch { mismatch, .. } => {
                assert!(!mismatch.to_string().contains(char::is_control))
            }
            _ => {}
        }
        assert!(game.log.is_empty() || matches!(event, Event::Ran { .. }));
        assert!(outbox.sent.len() <= 1);
    }
    rpc.handle_disconnected(CLIENT);
    assert_eq!(replies + std::iter::from_fn(|| rpc.poll_event()).count(), 1);
});
