//! Bytes that must never change, and bytes that no endpoint sends.

use std::time::Duration;

use senet_proto::Instant;
use senet_proto::codec::DecodeError;
use senet_proto::rpc::{self, Event, Interface, Refusal, RequestError, Target};

use crate::game::{ChatRpc, Game, ShipsRpc};
use crate::party::{End, party};

#[rpc::service]
trait Lamp {
    #[rpc(id = 1)]
    fn set(&mut self, level: u8);
    #[rpc(id = 2)]
    fn get(&self) -> u16;
}

impl Lamp for Game {
    fn set(&mut self, _: u8) {}

    fn get(&self) -> u16 {
        300
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn golden_bytes() {
    let mut end = End::new(0, LampRpc);
    let mut messages = vec![end.hello(1)];
    end.rpc
        .call(&mut end.outbox, Target::All, LampRpc::set(9))
        .unwrap();
    messages.push(end.sent());
    end.rpc
        .request(
            Instant::ZERO,
            &mut end.outbox,
            1,
            Duration::MAX,
            LampRpc::get(),
        )
        .unwrap();
    let request = end.sent();
    end.take(1, &request);
    let mut stranger = End::new(1, ChatRpc);
    stranger.take(0, &request);
    messages.extend([request, end.sent(), stranger.sent()]);

    let golden = [
        "040200010000c4ac28024c616d702e736574020000defc22024c616d702e676574",
        "05000010b3a209",
        "0a000078f38b00",
        "0300ac02",
        "0b00",
    ];
    assert_eq!(
        messages
            .iter()
            .map(|sent| hex(&sent.payload))
            .collect::<Vec<_>>(),
        golden
    );
}

#[test]
fn golden_statuses() {
    let refusals = [
        Refusal::Unknown,
        Refusal::Different,
        Refusal::NotServed,
        Refusal::Forbidden,
        Refusal::NoSuchObject,
        Refusal::Malformed,
    ];
    let errors = [RequestError::ReplyFailed]
        .into_iter()
        .chain(refusals.map(RequestError::Refused));
    for (first_byte, error) in [0x07, 0x0b, 0x0f, 0x13, 0x17, 0x1b, 0x1f]
        .into_iter()
        .zip(errors)
    {
        let mut end = End::new(0, LampRpc);
        let ticket = end
            .rpc
            .request(
                Instant::ZERO,
                &mut end.outbox,
                1,
                Duration::MAX,
                LampRpc::get(),
            )
            .unwrap();
        let mut failure = end.sent();
        failure.payload = vec![first_byte, 0];
        let Event::Reply(reply) = end.take(1, &failure) else {
            panic!("{first_byte:#x} starts no reply");
        };
        assert_eq!(ticket.read(&reply), Some(Err(error)));
    }
}

#[test]
fn an_id_is_a_hash_of_the_name() {
    assert_eq!(
        ChatRpc.method(0).map(|method| (method.name(), method.id())),
        Some(("Chat.say", 0x72_65de))
    );
}

#[test]
fn a_request_cannot_be_passed_off_as_a_call() {
    let mut end = End::new(0, LampRpc);
    end.rpc
        .request(
            Instant::ZERO,
            &mut end.outbox,
            1,
            Duration::MAX,
            LampRpc::get(),
        )
        .unwrap();
    let mut sent = end.sent();
    sent.payload.pop();
    sent.payload[0] ^= 0b11;
    assert!(matches!(
        end.take(1, &sent),
        Event::Refused {
            reason: Refusal::Different,
            ..
        }
    ));
}

#[test]
fn a_bad_hello_is_malformed() {
    let mut end = End::new(0, LampRpc);
    let good = end.hello(1);
    for (index, byte, error) in [
        (0, 2 << 2, DecodeError::UnknownVariant),
        (1, 3, DecodeError::Truncated),
        (1, 1, DecodeError::Trailing),
        (2, 5, DecodeError::TooLong),
        (9, 0x3f, DecodeError::TooLong),
        (10, 0xff, DecodeError::NotUtf8),
    ] {
        let mut bad = good.clone();
        bad.payload[index] = byte;
        assert_eq!(end.take(1, &bad), Event::Malformed { peer: 1, error });
    }
}

#[test]
fn no_prefix_of_a_call_and_no_flipped_bit_in_its_header_runs_anything() {
    let [mut server, mut client] = party();
    client
        .rpc
        .call_with(
            &mut client.outbox,
            &mut client.game,
            Target::All,
            ShipsRpc::turn(1, 9.0),
        )
        .unwrap();
    let good = client.sent();
    for len in 0..good.payload.len() {
        let mut bad = good.clone();
        bad.payload.truncate(len);
        server.take(1, &bad);
    }
    for bit in 0..48 {
        let mut bad = good.clone();
        bad.payload[bit / 8] ^= 1 << (bit % 8);
        server.take(1, &bad);
    }
    server.take(1, &good);
    assert_eq!(server.game.log, ["Peer(1) turns 1 to 9"]);
}
