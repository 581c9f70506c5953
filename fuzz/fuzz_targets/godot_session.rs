//! Any packets, among any actions of the programs, in a game of three: nothing panics, and no
//! client's packet reaches another under a false name.
//!
//! The input is a byte of settings, then steps: an action, the length of its data, and the data.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use senet_proto::godot::{
    Config, Event, Heap, Id, Owner, Property, Rpc, Scene, Script, Session, Source, Spawner,
    Synchronizer, Target, Variant, Version,
};
use senet_proto::{Delivery, Instant, SendError, Transport};

static GAME: &Script = &Script::new([
    Rpc::any_peer("hello"),
    Rpc::authority("on_puppet").with_call_local(),
    Rpc::master("on_master").with_node_config(),
    Rpc::any_peer("hp").as_property(),
]);
static UNIT: Scene = Scene::new(&[
    Synchronizer::new(
        "Sync",
        &[Property::always("pos"), Property::on_change("hp")],
    ),
    Synchronizer::new("Input", &[Property::on_change("steer").without_spawn()])
        .with_owner(Owner::NamedPeer),
])
.with_script(GAME);
static UNITS: Spawner = Spawner::new(&[&UNIT]).with_function(|_| Some(&UNIT));

const PATHS: [&str; 6] = [
    "Game",
    "Game/Spawner",
    "Game/2",
    "Game/3",
    "Game/2/Sync",
    "Game/2/Input",
];
/// Ends are numbered as their peers are, and a connection is named by its other end.
const SERVER: u32 = 1;

/// A channel, and what is sent on it.
type Packet = (u8, Vec<u8>);

#[derive(Default)]
struct Outbox {
    /// For each connection, a packet or its end.
    queued: Vec<(u32, Option<Packet>)>,
    is_full: bool,
    /// This end has acted while a queue was full, so any later packet may release some of its own.
    may_have_waited: bool,
}

impl Transport for Outbox {
    type Peer = u32;

    fn send(&mut self, to: u32, channel: u8, _: Delivery, payload: &[u8]) -> Result<(), SendError> {
        if self.is_full {
            return Err(SendError::Full);
        }
        self.queued.push((to, Some((channel, payload.into()))));
        Ok(())
    }

    fn max_unfragmented(&self, _: u32) -> Option<usize> {
        Some(48)
    }

    fn round_trip(&self, _: u32) -> Option<Duration> {
        None
    }

    fn close_peer(&mut self, peer: u32) {
        self.queued.push((peer, None));
    }
}

struct Game([(Session<Heap, u32>, Outbox); 3]);

impl Game {
    fn new(settings: u8) -> Self {
        let version = if settings & 1 == 0 {
            Version::V3
        } else {
            Version::V4
        };
        let mut config = Config::new(version)
            .with_relay(settings & 2 == 0)
            .with_max_nodes(12)
            .with_max_paths(4)
            .with_max_backlog(400)
            .with_max_packet(200);
        config.authentication = (settings & 4 != 0).then_some(Duration::from_millis(1));
        let mut game = Self([1, 2, 3].map(|id| {
            (
                Session::new(config, Id::new(id).unwrap()),
                Outbox::default(),
            )
        }));
        for (session, _) in &mut game.0 {
            session.add_node("Game", GAME).unwrap();
            let _ = session.add_spawner("Game/Spawner", "Game", &UNITS);
        }
        game.join(2);
        game.join(3);
        game.settle(None);
        game
    }

    fn at(&mut self, end: u32) -> &mut (Session<Heap, u32>, Outbox) {
        &mut self.0[end as usize - 1]
    }

    fn join(&mut self, client: u32) {
        for (end, link) in [(client, SERVER), (SERVER, client)] {
            let (session, host) = self.at(end);
            session.handle_connected(Instant::ZERO, host, link, client);
        }
    }

    /// Delivers all that is queued. If one client caused it, no call or bytes may name another.
    fn settle(&mut self, cause: Option<u32>) {
        while let Some(from) = (1..=3).find(|&end| !self.at(end).1.queued.is_empty()) {
            let (to, packet) = self.at(from).1.queued.remove(0);
            let Some((channel, bytes)) = packet else {
                for (end, link) in [(from, to), (to, from)] {
                    let (session, host) = self.at(end);
                    session.handle_disconnected(host, link);
                }
                continue;
            };
            let (session, host) = self.at(to);
            match session.handle_message(host, from, channel, Delivery::Reliable, &bytes) {
                Some(
                    Event::Bytes { from, .. }
                    | Event::Call { from, .. }
                    | Event::Set { from, .. }
                    | Event::Synchronized { from, .. },
                ) => {
                    let named = self.0.get(from.get() as usize - 1);
                    let has_waited = named.is_some_and(|(_, host)| host.may_have_waited);
                    assert!(has_waited || cause.is_none_or(|cause| cause == from.get()));
                }
                Some(Event::Refused { reason, .. }) => {
                    assert!(!reason.to_string().contains(char::is_control))
                }
                _ => {}
            }
        }
    }

    fn step(&mut self, action: u8, data: &[u8]) {
        let (end, action) = (u32::from(action % 3) + 1, action / 3);
        let byte = |at: usize| data.get(at).copied().unwrap_or(0);
        let peer = Id::new(u32::from(byte(0) % 3) + 1).unwrap();
        let target =
            [Target::All, Target::Peer(peer), Target::AllBut(peer)][usize::from(byte(0) / 3 % 3)];
        let value = Variant::Bytes(data);
        let is_any_full = self.0.iter().any(|(_, host)| host.is_full);
        let (session, host) = self.at(end);
        host.may_have_waited |= is_any_full;
        let node = session.node(PATHS[usize::from(byte(1)) % PATHS.len()]);

        match (action % 16, node) {
            (channel @ (0 | 1), _) => {
                host.queued.push((
                    if end == SERVER { 2 } else { SERVER },
                    Some((channel, data.into())),
                ));
                return self.settle(Some(end).filter(|&end| end != SERVER));
            }
            (2, _) if end != SERVER => self.join(end),
            (3, _) => _ = session.kick(host, peer),
            (4, _) => _ = session.complete_auth(host, peer),
            (5, _) => session.handle_timeout(Instant::from_millis(1), host),
            (6, _) => {
                host.is_full ^= true;
                session.handle_writable(host, peer.get());
            }
            (7, _) => _ = session.synchronize(host),
            (8, _) => _ = session.add_scene(PATHS[usize::from(byte(1)) % PATHS.len()], &UNIT),
            (9, Some(node)) => _ = session.call(host, target, node, "hello", &[value]),
            (10, Some(node)) => _ = session.remove_node(host, node),
            (11, Some(node)) => _ = session.set_authority(node, peer),
            (12, Some(node)) => _ = session.set_visibility(host, node, target, byte(2) & 1 == 0),
            (13, Some(node)) => {
                _ = session.set_property(
                    node,
                    ["pos", "hp", "steer"][usize::from(byte(2) % 3)],
                    value,
                )
            }
            (14, Some(node)) => {
                let values = [("pos", value), ("hp", 1.into())];
                _ = session.spawn(
                    host,
                    target,
                    node,
                    Source::Custom(value),
                    &peer.to_string(),
                    &values,
                );
            }
            _ => {}
        }
        self.settle(None);
    }
}

fuzz_target!(|input: &[u8]| {
    let [settings, steps @ ..] = input else {
        return;
    };
    let (mut game, mut steps) = (Game::new(*settings), steps);
    while let [action, len, rest @ ..] = steps {
        let (data, rest) = rest.split_at(rest.len().min(usize::from(*len)));
        game.step(*action, data);
        steps = rest;
    }
});
