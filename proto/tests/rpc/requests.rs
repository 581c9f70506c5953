use std::time::Duration;

use senet_proto::codec::{DecodeError, EncodeError};
use senet_proto::rpc::{
    Arguments, Call, CallError, Context, Deferred, Endpoint, Event, Refusal, Reply, RequestError,
    Responder, Returns, Ticket,
};
use senet_proto::{Instant, SendError, check_channels};

use crate::game::{ChatRpc, ShipsRpc};
use crate::outbox::{Outbox, Sent};
use crate::party::{End, FIRST_CHANNEL, party};

const TIMEOUT: Duration = Duration::from_secs(1);

fn ask<R>(
    end: &mut End,
    peer: u8,
    millis: u64,
    call: Call<impl Arguments, Returns<R>>,
) -> (Ticket<R>, Sent) {
    let ticket = end.rpc.request(
        Instant::from_millis(millis),
        &mut end.outbox,
        peer,
        TIMEOUT,
        call,
    );
    (ticket.unwrap(), end.sent())
}

fn answer(end: &mut End, from: u8, request: &Sent) -> Sent {
    end.take(from, request);
    end.sent()
}

#[track_caller]
fn reply(event: Event<'_, u8>) -> Reply<'_, u8> {
    match event {
        Event::Reply(reply) => reply,
        other => panic!("{other:?}"),
    }
}

#[test]
fn replies_find_their_requests_in_any_order_and_only_once() {
    let [mut server, mut client] = party();
    let (first, asked_first) = ask(&mut client, 0, 0, ChatRpc::divide(6, 3));
    let (second, asked_second) = ask(&mut client, 0, 0, ChatRpc::divide(1, 0));

    let answered = answer(&mut server, 1, &asked_second);
    assert_eq!(answered.channel, FIRST_CHANNEL + 1);
    let got = reply(client.take(0, &answered));
    assert_eq!(
        (first.read(&got), second.read(&got)),
        (None, Some(Ok(None)))
    );
    assert_eq!(client.take(0, &answered), Event::Stray { peer: 0 });

    let answered = answer(&mut server, 1, &asked_first);
    assert_eq!(
        first.read(&reply(client.take(0, &answered))),
        Some(Ok(Some(2)))
    );
    assert_eq!(
        (client.rpc.poll_timeout(), client.rpc.poll_event()),
        (None, None)
    );
}

#[test]
fn a_request_times_out_exactly_and_its_late_reply_is_dropped() {
    let [mut server, mut client] = party();
    let (ticket, request) = ask(&mut client, 0, 10, ChatRpc::divide(6, 3));
    ask(&mut client, 0, 500, ChatRpc::divide(6, 3));
    assert_eq!(client.rpc.poll_timeout(), Some(Instant::from_millis(1010)));
    client.rpc.handle_timeout(Instant::from_micros(1_009_999));
    assert_eq!(client.rpc.poll_event(), None);

    client.rpc.handle_timeout(Instant::from_millis(1010));
    assert_eq!(client.rpc.poll_timeout(), Some(Instant::from_millis(1500)));
    assert_eq!(
        client.take(0, &answer(&mut server, 1, &request)),
        Event::Stray { peer: 0 }
    );
    assert_eq!(
        ticket.read(&reply(client.rpc.poll_event().unwrap())),
        Some(Err(RequestError::TimedOut))
    );
    assert_eq!(client.rpc.poll_event(), None);
}

#[test]
fn a_disconnection_fails_that_peers_requests_and_no_others() {
    let [mut server, _, _] = party();
    let (lost, _) = ask(&mut server, 1, 0, ChatRpc::divide(6, 3));
    ask(&mut server, 2, 500, ChatRpc::divide(6, 3));
    server.rpc.handle_disconnected(1);
    server.rpc.handle_timeout(Instant::from_millis(1000));
    assert_eq!(
        lost.read(&reply(server.rpc.poll_event().unwrap())),
        Some(Err(RequestError::Disconnected))
    );
    assert_eq!(server.rpc.poll_event(), None);
}

#[test]
fn another_peer_cannot_answer() {
    let [mut server, mut asked, _] = party();
    let (ticket, request) = ask(&mut server, 1, 0, ShipsRpc::inspect(1));
    let answered = answer(&mut asked, 0, &request);
    assert_eq!(server.take(2, &answered), Event::Stray { peer: 2 });
    assert_eq!(ticket.read(&reply(server.take(1, &answered))), Some(Ok(())));
}

#[test]
fn a_refused_request_fails_at_once_with_the_reason() {
    let [mut server, mut client] = party();
    let (ticket, request) = ask(&mut client, 0, 0, ShipsRpc::inspect(999));
    let answered = answer(&mut server, 1, &request);
    let refused = RequestError::Refused(Refusal::NoSuchObject);
    assert_eq!(
        ticket.read(&reply(client.take(0, &answered))),
        Some(Err(refused))
    );
}

#[test]
fn a_value_that_cannot_be_sent_is_reported_at_both_ends() {
    let [mut server, mut client] = party();
    let (ticket, request) = ask(&mut server, 1, 0, ChatRpc::repeat(5000));
    let event = client.take(0, &request);
    assert!(matches!(
        event,
        Event::ReplyFailed {
            error: CallError::Encode(EncodeError::Full),
            ..
        }
    ));
    assert_eq!(
        ticket.read(&reply(server.take(1, &client.sent()))),
        Some(Err(RequestError::ReplyFailed))
    );
}

#[test]
fn a_malformed_value_ends_the_request_with_an_error() {
    let [mut server, mut client] = party();
    let (ticket, request) = ask(&mut client, 0, 0, ChatRpc::divide(6, 3));
    let mut answered = answer(&mut server, 1, &request);
    answered.payload.pop();
    assert_eq!(
        ticket.read(&reply(client.take(0, &answered))),
        Some(Err(DecodeError::Truncated.into()))
    );
}

#[test]
fn open_requests_are_limited_and_unsent_or_cancelled_ones_do_not_count() {
    let [_, mut client] = party();
    let try_one = |end: &mut End| {
        end.rpc.request(
            Instant::ZERO,
            &mut end.outbox,
            0,
            TIMEOUT,
            ChatRpc::divide(1, 1),
        )
    };
    client.outbox.full = vec![0];
    assert_eq!(try_one(&mut client).err(), Some(SendError::Full.into()));
    client.outbox.full.clear();

    let tickets: Vec<_> = (0..32).map(|_| try_one(&mut client).unwrap()).collect();
    assert_eq!(try_one(&mut client).err(), Some(CallError::TooManyRequests));
    client.rpc.cancel(tickets[0].id());
    try_one(&mut client).unwrap();
    client.rpc.handle_disconnected(0);
    assert_eq!(std::iter::from_fn(|| client.rpc.poll_event()).count(), 32);
}

#[senet_proto::rpc::service]
trait Bank {
    fn balance(&mut self, context: &mut Context<'_, u8>, account: u8) -> Deferred<u32>;
}

impl Bank for Vec<(u8, Responder<u8, u32>)> {
    fn balance(&mut self, context: &mut Context<'_, u8>, account: u8) -> Deferred<u32> {
        let (responder, deferred) = context.defer();
        self.push((account, responder));
        deferred
    }
}

#[test]
fn a_reply_that_is_put_off_reaches_its_own_request() {
    let [mut server, mut client] = [(); 2].map(|()| Endpoint::<u8, _>::new(BankRpc, 0).unwrap());
    let (mut requests, mut replies, mut waiting) =
        (Outbox::default(), Outbox::default(), Vec::new());
    let tickets = [1, 2].map(|account| {
        let call = BankRpc::balance(account);
        client
            .request(Instant::ZERO, &mut requests, 0, TIMEOUT, call)
            .unwrap()
    });
    for Sent { payload, .. } in &requests.sent {
        server.handle_message(&mut replies, &mut waiting, 1, 0, payload);
    }
    assert!(replies.sent.is_empty());

    while let Some((account, responder)) = waiting.pop() {
        server
            .reply(&mut replies, responder, &(100 * u32::from(account)))
            .unwrap();
    }

    for (sent, (ticket, value)) in replies
        .sent
        .iter()
        .rev()
        .zip(tickets.iter().zip([100, 200]))
    {
        let event = client.handle_message(&mut requests, &mut waiting, 0, 0, &sent.payload);
        assert_eq!(ticket.read(&reply(event.unwrap())), Some(Ok(value)));
    }
    assert_eq!(client.poll_timeout(), None);
}

#[test]
fn modules_that_claim_one_channel_are_refused() {
    let calls = Endpoint::<u8, _>::new(BankRpc, 2).unwrap();
    assert_eq!(check_channels(&[&(0..=1), &calls]), Ok(()));
    assert_eq!(
        check_channels(&[&(0..=2), &calls]).unwrap_err().to_string(),
        "the game and the calls both claim channel 2; give one of them another"
    );
}
