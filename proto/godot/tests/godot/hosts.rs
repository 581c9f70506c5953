//! Sessions on real hosts: under Godot's own handshakes, and on a bad network.

use std::time::Duration;

use senet_godot::{self as godot, Event, Id, Session, Source, Target, Transfer, Variant, Version};
use senet_transport::sim::{Conditions, Network, Program, Socket};
use senet_transport::wire::RangeCoder;
use senet_transport::{Config, Host, Instant};

use crate::scenes::{GAME_4, UNITS, unit_values};
use crate::{unhex, vectors};

#[test]
fn a_host_answers_every_captured_connect() {
    for (version, name) in [
        (Version::V3, "transcript"),
        (Version::V3, "transcript_3_6_2"),
        (Version::V4, "transcript_rpc"),
        (Version::V4, "transcript_replication"),
        (Version::V4, "transcript_auth"),
    ] {
        let steps = vectors(version)[name]["steps"].take();
        let messages = steps
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|step| step["messages"].as_array().unwrap());
        let connects: Vec<_> = messages
            .filter(|message| message["enet"] == "CONNECT")
            .collect();
        assert!(!connects.is_empty());
        for connect in connects {
            let mut host = Host::<u32>::new(Config::new().with_channels(255), 1).unwrap();
            host.set_compressor(RangeCoder::new());
            let id = connect["data"].as_u64().unwrap() as u32;
            host.set_filter(move |_, data| {
                if data == id {
                    Ok(())
                } else {
                    panic!("{data} is not {id}")
                }
            });
            host.handle_datagram(Instant::ZERO, 1, &unhex(&connect["datagram"]));
            assert!(
                host.poll_transmit(Instant::ZERO, &mut [0; 1200]).is_some(),
                "{connect}"
            );
        }
    }
}

const TICK: Duration = Duration::from_millis(20);

struct Player {
    session: Session,
    next_tick: Instant,
    calls: Vec<(Id, i64)>,
}

impl Player {
    fn new(mut session: Session) -> Self {
        session.add_node("Game", GAME_4).unwrap();
        session.add_spawner("Game/Spawner", "Game", &UNITS).unwrap();
        Self {
            session,
            next_tick: Instant::ZERO,
            calls: Vec::new(),
        }
    }
}

impl Program for Player {
    fn handle_event(
        &mut self,
        host: &mut Host<'static>,
        socket: &mut Socket,
        event: senet_transport::Event<'_>,
    ) {
        match self.session.handle_event(socket.now(), host, event) {
            Some(Event::Call {
                from, arguments, ..
            }) => self.calls.push((from, arguments.to::<(i64,)>().unwrap().0)),
            Some(Event::Refused { reason, .. }) => panic!("{reason}"),
            _ => {}
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        Some(self.next_tick)
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        if socket.now() >= self.next_tick {
            self.session.synchronize(host).unwrap();
            self.next_tick = socket.now() + TICK;
        }
    }
}

#[test]
fn calls_and_scenes_survive_loss_and_reordering() {
    let bad = Conditions::new()
        .with_delay(Duration::from_millis(40))
        .with_loss(0.2)
        .with_reorder(0.2);
    let mut net = Network::new(bad, 7);
    let config = godot::Config::new(Version::V4);
    let [server, a, b] = [
        Session::server(config),
        Session::client(config, 0),
        Session::client(config, 1),
    ]
    .map(|session| net.add_host(Config::new(), Player::new(session)));
    for client in [a, b] {
        let (now, id) = (net.now(), net[client].program.session.id());
        net[client]
            .host
            .connect(now, server.address(), id.get())
            .unwrap();
    }
    assert!(net.run_until(Duration::from_secs(20), |net| {
        [a, b]
            .iter()
            .all(|&client| net[client].program.session.peers().count() == 2)
    }));

    let node = &mut net[server];
    let spawner = node.program.session.node("Game/Spawner").unwrap();
    let unit = node
        .program
        .session
        .spawn(
            &mut node.host,
            Target::All,
            spawner,
            Source::Listed(0),
            "U",
            &unit_values(0),
        )
        .unwrap();
    for step in 0..100 {
        let session = &mut net[server].program.session;
        session
            .set_property(unit, "pos", [step as f32, 0.0])
            .unwrap();
        session.set_property(unit, "hp", step).unwrap();
        let node = &mut net[a];
        let (game, transfer) = (
            node.program.session.node("Game").unwrap(),
            Transfer::RELIABLE.with_channel(3),
        );
        node.program
            .session
            .call_with(
                &mut node.host,
                Target::All,
                game,
                "one",
                &[step.into()],
                transfer,
            )
            .unwrap();
        net.run_for(TICK);
    }
    net.run_for(Duration::from_secs(10));

    let calls: Vec<_> = (0..100)
        .map(|step| (net[a].program.session.id(), step))
        .collect();
    assert_eq!(
        [&net[server].program.calls, &net[b].program.calls],
        [&calls; 2]
    );
    for client in [a, b] {
        let session = &net[client].program.session;
        let unit = session.node("Game/U").unwrap();
        assert_eq!(
            ["pos", "hp"].map(|name| session.property(unit, name).unwrap()),
            [Variant::from([99.0, 0.0]), 99.into()]
        );
    }
    assert!(net.link(server, b).stats().lost > 0);
}

/// Godot would drop a message that it read together with the DISCONNECT.
#[test]
fn a_kick_comes_a_round_trip_after_the_last_message_is_acked() {
    const DELAY: Duration = Duration::from_millis(10);
    let mut net = Network::new(Conditions::new().with_delay(DELAY), 7);
    let config = godot::Config::new(Version::V4);
    let [server, client] = [Session::server(config), Session::client(config, 0)]
        .map(|session| net.add_host(Config::new().with_extensions(false), Player::new(session)));
    let (now, id) = (net.now(), net[client].program.session.id());
    net[client]
        .host
        .connect(now, server.address(), id.get())
        .unwrap();
    // Between two keep-alives, whose acks would end the wait too.
    net.run_for(Duration::from_millis(2250));

    let node = &mut net[server];
    let (session, host) = (&mut node.program.session, &mut node.host);
    session
        .call(
            host,
            Target::All,
            session.node("Game").unwrap(),
            "one",
            &[1.into()],
        )
        .unwrap();
    session.kick(host, id).unwrap();
    assert!(net.run_until(Duration::from_secs(1), |net| {
        !net[client].program.calls.is_empty()
    }));
    let called = net.now();
    assert!(net.run_until(
        Duration::from_secs(1),
        |net| net[client].program.session.peers().count() == 0
    ));
    let waited = net.now() - called;
    assert!(waited >= 4 * DELAY, "{waited:?}");
}
