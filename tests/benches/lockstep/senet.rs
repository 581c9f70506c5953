//! senet, whole: a session in a room on a host, with the default settings of each.

use senet_proto::codec;
use senet_proto::lockstep::{InputDelay, Missing, Mode, Session, SessionConfig, Step};
use senet_proto::room::{Room, RoomConfig};
use senet_proto::sim::{Rng, Socket};
use senet_proto::{Host, Instant};
use senet_tests::rooms::{HOST, Party, Topology};

use crate::Scenario;
use crate::figures::Figures;
use crate::game::{Game, Input};
use crate::measure::{Machine, Netcode, RATE, measure};

struct Peer {
    host: Host<'static>,
    inbox: Box<[u8]>,
    room: Room,
    session: Session<'static>,
}

impl Peer {
    fn receive(&mut self, now: Instant) {
        loop {
            let mut incoming = self.host.poll_event(&mut self.inbox).unwrap();
            let was_last = incoming.is_none();
            while let Some(event) = self.room.poll_event(now, &mut self.host, &mut incoming) {
                self.session.handle_event(event);
            }
            if was_last {
                return;
            }
        }
    }
}

impl Netcode for Peer {
    fn frame(&mut self, socket: &mut Socket, game: &mut Game) {
        let now = socket.now();
        socket.feed(&mut self.host);
        self.receive(now);
        while let Some(step) = self.session.poll(now, &mut self.room, &mut self.host) {
            match step {
                Step::Input(mut writer) => {
                    let input = game.input(now, writer.tick());
                    writer.push(&input.to_le_bytes()).unwrap();
                }
                Step::Advance { inputs, .. } => {
                    let decode = |bytes: &[u8]| Input::from_le_bytes(bytes.try_into().unwrap());
                    let inputs = inputs.iter().map(|(_, commands)| commands.iter().next());
                    game.advance(now, inputs.map(|command| command.map_or(0, decode)));
                }
                Step::Save(mut writer) => writer.encode(&game.state).unwrap(),
                Step::Load { state, .. } => game.load(codec::decode(state).unwrap()),
                Step::Hash(mut writer) => writer.push(game.state.1),
                Step::Desync(_) | Step::Dropped { .. } | Step::Ended(_) => panic!("{step:?}"),
                _ => {}
            }
        }
        socket.flush(&mut self.host);
    }
}

pub fn play(scenario: &Scenario, seed: u64) -> Figures {
    // ggrs links every two players directly. Of more than two, that takes a mesh.
    let topology = match scenario.players {
        2 => Topology::Listen,
        _ => Topology::Mesh,
    };
    let Party {
        mut net,
        mut server,
        relay,
        ..
    } = Party::new(topology, scenario.conditions(), seed);
    let mode = match scenario.window {
        0 => Mode::Strict,
        window => Mode::Rollback {
            window,
            missing: Missing::Repeat,
        },
    };
    let config = SessionConfig::new(mode, scenario.players)
        .with_rate(RATE)
        .with_delay(InputDelay::Fixed(scenario.input_delay));
    let room = RoomConfig::new().with_mesh(topology == Topology::Mesh);

    let mut seeds = Rng::new(!seed);
    let add = |seat| {
        let mut host = Host::new(HOST, seeds.next_u64()).unwrap();
        let room = match server {
            Some(server) => Room::join(net.now(), &mut host, server, room, &[], seeds.next_u64()),
            None => Room::host(&mut host, room, seeds.next_u64()),
        };
        let peer = Peer {
            inbox: host.inbox(),
            host,
            room: room.unwrap(),
            session: Session::new(config, seeds.next_u64()).unwrap(),
        };
        let id = net.add(Machine::new(peer, scenario, seat, seed));
        server.get_or_insert(id.address());
        id
    };
    let machines: Vec<_> = (0..scenario.players).map(add).collect();
    measure(net, &machines, relay.map(Into::into))
}
