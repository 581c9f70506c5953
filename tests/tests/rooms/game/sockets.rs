//! `GameServer` and `GameClient` on loopback.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use senet_proto::codec::{Decode, DecodeOwned, Encode};
use senet_proto::lockstep::{Inputs, Missing, Mode, SessionConfig};
use senet_proto::room::{EndReason, Refusal};
use senet_proto::rpc::{Arguments, Call, Returns};
use senet_proto::secure::SecretKey;
use senet_std::game::{
    Connect, GameClient, GameError, GameEvent, GameServer, Handover, RollbackClient, RollbackRules,
    ServerHandle,
};
use senet_tokio::game::Serve;

use super::rules::{Shop, TillRpc};
use crate::{label, ms};

#[track_caller]
pub fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(outcome) = poll() {
            return outcome;
        }
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        thread::sleep(ms(10));
    }
}

pub fn start(server: GameServer) -> (Connect, ServerHandle, JoinHandle<Result<(), GameError>>) {
    let (connect, handle) = (Connect::to(server.local_addr()), server.handle());
    let thread = thread::spawn(|| {
        server.run(|request| (request.name != label("nowhere")).then(Shop::default))
    });
    (connect, handle, thread)
}

pub fn server() -> GameServer {
    GameServer::bind("127.0.0.1:0").unwrap()
}

#[track_caller]
pub fn play(connect: Connect) -> GameClient<Shop> {
    let mut game = GameClient::new(connect, Shop::default()).unwrap();
    wait_for(|| {
        game.frame(&true).unwrap();
        game.avatar().filter(|walker| walker.at > 0)
    });
    game
}

#[track_caller]
pub fn ending(game: &mut GameClient<Shop>) -> EndReason {
    match wait_for(|| game.frame(&false).err()) {
        GameError::Ended(reason) => reason,
        other => panic!("{other}"),
    }
}

#[track_caller]
fn ask<T: DecodeOwned>(game: &mut GameClient<Shop>, call: Call<impl Arguments, Returns<T>>) -> T {
    let ticket = game.request(call).unwrap();
    wait_for(|| {
        game.frame(&false).unwrap();
        game.take_reply(&ticket)
    })
    .unwrap()
}

#[test]
fn matches_start_on_demand_and_one_that_panics_or_hangs_stops_no_other() {
    let (connect, handle, thread) = start(server());
    let [mut crashing, mut hanging, mut sound] =
        ["a", "b", "c"].map(|name| play(connect.clone().with_room(name)));
    let mut lost = GameClient::new(connect.with_room("nowhere"), Shop::default()).unwrap();
    assert_eq!(ending(&mut lost), EndReason::Refused(Refusal::NoSuchRoom));

    hanging.call(TillRpc::stall(3_600_000)).unwrap();
    crashing.call(TillRpc::crash()).unwrap();
    assert_eq!(ending(&mut crashing), EndReason::Closed);
    assert_eq!(ask(&mut sound, TillRpc::pay(5)), 5);
    assert_eq!(
        handle.start_match(label("c"), Shop::default()),
        Err(Refusal::NameTaken)
    );

    handle.close_match(label("b"));
    assert_eq!(ending(&mut hanging), EndReason::Closed);
    assert_eq!(handle.matches(), [label("c")]);
    handle.drain(None);
    assert_eq!(ask(&mut sound, TillRpc::pay(1)), 6);
    drop(sound);
    thread.join().unwrap().unwrap();
}

#[test]
fn a_server_rotates_its_key_and_then_drains_to_a_successor_with_another() {
    let [first, second, third] = [1, 2, 3].map(|byte| SecretKey::from_bytes([byte; 32]));
    let (connect, old, old_thread) = start(server().with_key(first.clone()).unwrap());
    let mut early = play(connect.clone().with_server_key(first.public_key()));
    let key = second.public_key();
    assert_eq!(
        old.rotate(|keys| keys.set_secret_keys([second])),
        Some(Ok(()))
    );
    let mut late = play(connect.with_server_key(key));
    assert_eq!(ask(&mut late, TillRpc::pay(5)), 5);

    let handover = Handover::new(b"sixteen bytes or more");
    let successor = server()
        .with_key(third)
        .unwrap()
        .with_handover(handover.clone());
    let address = successor.local_addr();
    let (_, new, new_thread) = start(successor);
    old.drain(Some((address, handover)));
    old_thread.join().unwrap().unwrap();

    assert_eq!(ask(&mut early, TillRpc::pay(1)), 6);
    new.stop();
    assert_eq!([&mut early, &mut late].map(ending), [EndReason::Closed; 2]);
    new_thread.join().unwrap().unwrap();
}

#[test]
fn a_match_that_is_arriving_when_its_server_drains_moves_on() {
    let handover = Handover::new(b"sixteen bytes or more");
    let [second, third] = [(); 2].map(|()| server().with_handover(handover.clone()));
    let [to_second, to_third] = [&second, &third].map(|to| (to.local_addr(), handover.clone()));
    let (connect, first, first_thread) = start(server());
    let (_, third, third_thread) = start(third);
    let handle = second.handle();
    let second_thread = thread::spawn(move || {
        second.run(|_| {
            handle.drain(Some(to_third.clone()));
            Some(Shop::default())
        })
    });
    let mut player = play(connect);
    assert_eq!(ask(&mut player, TillRpc::pay(5)), 5);

    first.drain(Some(to_second));
    wait_for(|| second_thread.is_finished().then_some(()));
    assert_eq!(ask(&mut player, TillRpc::pay(1)), 6);
    third.stop();
    for thread in [first_thread, second_thread, third_thread] {
        thread.join().unwrap().unwrap();
    }
}

#[test]
fn a_listen_game_goes_on_while_its_host_s_thread_is_away_and_after_it_leaves() {
    let host = play(Connect::listen("127.0.0.1:0"));
    let mut guest = play(Connect::to(host.local_addr().unwrap()));

    // The host runs no frame from here on, and the guest none for longer than the timeout.
    thread::sleep(ms(5500));
    assert_eq!(ask(&mut guest, TillRpc::pay(2)), 2);
    drop(host);

    wait_for(|| guest.with(|_, game| game.world().map(drop)));
    assert_eq!(ask(&mut guest, TillRpc::pay(2)), 4);
    assert!(
        !std::iter::from_fn(|| guest.poll_event())
            .any(|event| matches!(event, GameEvent::WorldLost))
    );
}

/// A port that stands for the host's. It closes without a goodbye once `is_alive` is false.
fn forward(host: SocketAddr, is_alive: Arc<AtomicBool>) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (address, mut guest, mut buffer) = (socket.local_addr().unwrap(), None, [0; 2048]);
    thread::spawn(move || {
        while is_alive.load(Ordering::Relaxed) {
            let (len, from) = socket.recv_from(&mut buffer).unwrap();
            let guest = *guest.get_or_insert(from);
            let to = if from == host { guest } else { host };
            socket.send_to(&buffer[..len], to).unwrap();
        }
    });
    address
}

#[test]
fn a_guest_takes_over_from_a_crashed_host_before_the_timeout() {
    let (host, is_alive) = (
        play(Connect::listen("127.0.0.1:0")),
        Arc::new(AtomicBool::new(true)),
    );
    let address = forward(host.local_addr().unwrap(), Arc::clone(&is_alive));
    let mut guest = play(Connect::to(address));

    is_alive.store(false, Ordering::Relaxed);
    let crashed = Instant::now();

    wait_for(|| guest.with(|_, game| game.world().map(drop)));
    assert!(crashed.elapsed() < Duration::from_secs(9));
    assert_eq!(ask(&mut guest, TillRpc::pay(2)), 2);
}

#[test]
fn an_offline_game_has_no_socket() {
    let mut game = play(Connect::offline().with_players(2));
    assert_eq!(
        (game.local_addr(), ask(&mut game, TillRpc::pay(9))),
        (None, 9)
    );
    wait_for(|| (game.frame(&false).is_ok() && game.view().len() == 2).then_some(()));
}

#[tokio::test]
async fn the_same_rules_run_on_tokio() {
    let server = server();
    let (address, handle) = (server.local_addr(), server.handle());
    let serving = tokio::spawn(server.serve(|_| Some(Shop::default())));
    let mut game = senet_tokio::game::GameClient::new(Connect::to(address), Shop::default())
        .await
        .unwrap();

    while game.avatar().is_none_or(|walker| walker.at < 3) {
        game.next_frame(&true).await.unwrap();
    }
    let ticket = game.request(TillRpc::look_up()).unwrap();
    assert_eq!(game.reply(&ticket).await, Ok(None));

    handle.drain(None);
    game.leave().await;
    serving.await.unwrap().unwrap();
}

#[derive(Default, Encode, Decode)]
struct Taps([u32; 2]);

impl RollbackRules for Taps {
    fn config(&self) -> SessionConfig {
        SessionConfig::new(
            Mode::Rollback {
                window: 8,
                missing: Missing::Empty,
            },
            2,
        )
    }

    fn advance(&mut self, inputs: &Inputs<'_>) {
        for (player, commands) in inputs.iter() {
            self.0[player.index()] += commands.iter().count() as u32;
        }
    }
}

#[test]
fn a_rollback_game_comes_in_by_the_same_door() {
    let host = RollbackClient::new(Connect::listen("127.0.0.1:0"), Taps::default()).unwrap();
    let guest =
        RollbackClient::new(Connect::to(host.local_addr().unwrap()), Taps::default()).unwrap();
    let mut games = [host, guest];
    games
        .iter_mut()
        .for_each(|game| (0..5).for_each(|_| game.command(b"tap")));

    wait_for(|| {
        games
            .iter_mut()
            .for_each(|game| game.frame(&[], |_| {}).unwrap());
        let is_done = |game: &RollbackClient<Taps>| {
            game.with(|_, game| game.world().0 == [5, 5] && game.session().confirmed() > 30)
        };
        games.iter().all(is_done).then_some(())
    });
}
