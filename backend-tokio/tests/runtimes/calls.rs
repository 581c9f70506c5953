//! Remote calls that are awaited.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_lite::future;
use senet_tokio::asynchronous::{EventHost, Notice, RpcError, RpcHost};
use senet_tokio::rpc::{self, CallError, Context, Party, Refusal, Remote, RequestError};
use senet_tokio::{ConnectError, DisconnectReason, Event, PeerId};

use crate::support::*;

on_every_runtime!(
    requests_from_many_tasks_get_their_own_replies,
    a_request_fails_with_its_cause,
    cancelled_requests_give_their_room_back,
    calls_go_both_ways_and_the_program_hears_of_connections,
    a_refused_dial_says_why,
);

#[rpc::service]
trait Counter {
    fn square(&self, number: u32) -> u32;

    fn add(&mut self, context: &mut Context<'_, PeerId>, amount: u32);

    #[rpc(caller = server)]
    fn show(&mut self, total: u32);
}

#[derive(Default)]
struct Total(u32);

impl Counter for Total {
    fn square(&self, number: u32) -> u32 {
        number * number
    }

    fn add(&mut self, context: &mut Context<'_, PeerId>, amount: u32) {
        self.0 += amount;
        context
            .call(rpc::Target::All, CounterRpc::show(self.0))
            .unwrap();
    }

    fn show(&mut self, total: u32) {
        self.0 = total;
    }
}

fn events<R: Runtime>() -> EventHost<R> {
    EventHost::bind(LOOPBACK, small()).unwrap()
}

fn counter<R: Runtime>() -> RpcHost<R, CounterRpc, Total> {
    RpcHost::new(
        events(),
        rpc::Endpoint::new(CounterRpc, 0).unwrap(),
        Total(0),
        |_, _| {},
    )
}

async fn requests_from_many_tasks_get_their_own_replies<R: Runtime>() {
    let (server, client) = (counter::<R>(), Arc::new(counter::<R>()));
    let peer = client.connect(server.local_addr(), 0).await.unwrap();
    let (results, mut answered) = tokio::sync::mpsc::unbounded_channel();

    for number in 0..20 {
        let (client, results) = (Arc::clone(&client), results.clone());
        R::spawn(async move {
            results
                .send((
                    number,
                    client
                        .request(peer, PATIENCE, CounterRpc::square(number))
                        .await,
                ))
                .unwrap();
        });
    }

    for _ in 0..20 {
        let (number, square) = answered.recv().await.unwrap();
        assert_eq!(square, Ok(number * number));
    }
}

async fn a_request_fails_with_its_cause<R: Runtime>() {
    let only_calls = rpc::Endpoint::new(Remote(CounterRpc), 0).unwrap();
    let idle = RpcHost::new(events::<R>(), only_calls, (), |_, _| {});
    let (deaf, client) = (host::<R>(small()), counter::<R>());
    let to_idle = client.connect(idle.local_addr(), 0).await.unwrap();
    let to_deaf = client.connect(deaf.local_addr(), 0).await.unwrap();
    let ask = |peer, timeout| client.request(peer, timeout, CounterRpc::square(2));

    let refused = ask(to_idle, PATIENCE).await;
    let ignored = ask(to_deaf, Duration::from_millis(50)).await;
    let (abandoned, ()) =
        future::zip(ask(to_deaf, PATIENCE), async { drop(deaf.accept().await) }).await;
    let too_late = ask(to_deaf, PATIENCE).await;

    assert_eq!(
        refused,
        Err(RequestError::Refused(Refusal::NotServed).into())
    );
    assert_eq!(ignored, Err(RequestError::TimedOut.into()));
    assert_eq!(abandoned, Err(RequestError::Disconnected.into()));
    assert!(matches!(
        too_late,
        Err(RpcError::NotSent(CallError::Send(_)))
    ));
}

async fn cancelled_requests_give_their_room_back<R: Runtime>() {
    let (deaf, client) = (host::<R>(small()), counter::<R>());
    let peer = client.connect(deaf.local_addr(), 0).await.unwrap();

    for number in 0..100 {
        assert_eq!(
            poll_once(client.request(peer, PATIENCE, CounterRpc::square(number))).await,
            None
        );
    }
}

async fn calls_go_both_ways_and_the_program_hears_of_connections<R: Runtime>() {
    let mut endpoint = rpc::Endpoint::new(CounterRpc, 0).unwrap();
    endpoint.set_server(Party::Local);
    let (log, logged) = mpsc::channel();
    let server = RpcHost::new(
        events::<R>(),
        endpoint,
        Total(40),
        move |_, notice| match notice {
            Notice::Host(Event::Connected { .. }) => log.send("connected").unwrap(),
            Notice::Rpc(rpc::Event::Compatible { .. }) => log.send("compatible").unwrap(),
            Notice::Host(Event::Disconnected { .. }) => log.send("disconnected").unwrap(),
            _ => {}
        },
    );
    let client = counter::<R>();
    let peer = client.connect(server.local_addr(), 0).await.unwrap();

    client
        .call(rpc::Target::Server, CounterRpc::add(2))
        .unwrap();
    // Its reply comes behind the call back.
    client
        .request(peer, PATIENCE, CounterRpc::square(0))
        .await
        .unwrap();

    assert_eq!(client.with_handler(|total| total.0), 42);
    drop(client);
    let heard = R::unblock(move || Ok([(); 3].map(|()| logged.recv_timeout(PATIENCE).unwrap())));
    assert_eq!(
        heard.await.unwrap(),
        ["connected", "compatible", "disconnected"]
    );
}

async fn a_refused_dial_says_why<R: Runtime>() {
    let server = counter::<R>();
    server.with_core(|core| core.set_filter(|_, _| Err(0)));

    let error = counter::<R>()
        .connect(server.local_addr(), 0)
        .await
        .unwrap_err();

    assert!(matches!(error, ConnectError::Failed(end) if end.reason == DisconnectReason::Refused));
}
