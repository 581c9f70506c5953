//! Sumo in rollback, with a new match for each level.

use std::collections::BTreeMap;

use senet_games::sumo::{Command, MAX_STATE, RATE, World};
use senet_proto::lockstep::{Missing, Mode, Session, SessionConfig, Step, Tick};
use senet_proto::room::{Room, RoomConfig};
use senet_proto::sim::{HostNode, Network, NodeId, Program, Rng, Socket};
use senet_proto::{Event, Host, Instant, codec};

use crate::{HOST, LEVELS, Member, Person, SEEDS, any_link, ms, play};

const MODE: Mode = Mode::Rollback {
    window: 8,
    missing: Missing::Empty,
};

struct Match {
    session: Session<'static>,
    world: World,
    /// The commands of taps that no tick has taken yet.
    typed: Vec<Command>,
    /// Those that this player has typed, and each seat's that are final.
    given: Vec<Command>,
    confirmed: BTreeMap<usize, Vec<Command>>,
    hashes: BTreeMap<Tick, u64>,
}

impl Match {
    fn new(level: u32, players: usize, secret: u64) -> Self {
        let config = SessionConfig::new(MODE, players)
            .with_match_id(level)
            .with_rate(RATE)
            .with_max_state(MAX_STATE);
        Self {
            session: Session::new(config, secret).unwrap(),
            world: World::new(),
            typed: Vec::new(),
            given: Vec::new(),
            confirmed: BTreeMap::new(),
            hashes: BTreeMap::new(),
        }
    }

    fn run_frame(&mut self, now: Instant, room: &mut Room, host: &mut Host<'static>) {
        while let Some(step) = self.session.poll(now, room, host) {
            match step {
                Step::Input(mut input) => {
                    self.typed.retain(|command| {
                        input.push(&codec::encode_to_vec(command).unwrap()).is_err()
                    });
                }
                Step::Advance { inputs, .. } => self.world.advance(&inputs),
                Step::Save(mut state) => state.encode(&self.world).unwrap(),
                Step::Load { state, .. } => self.world.load(state).unwrap(),
                Step::Hash(mut hash) => self
                    .world
                    .hash_parts()
                    .into_iter()
                    .for_each(|part| hash.push(part)),
                Step::Confirmed { inputs, hash } => {
                    self.hashes.insert(inputs.tick(), hash);
                    for (player, commands) in inputs.iter() {
                        let commands = commands
                            .iter()
                            .map(|bytes| codec::decode::<Command>(bytes).unwrap());
                        self.confirmed
                            .entry(player.index())
                            .or_default()
                            .extend(commands);
                    }
                }
                Step::Desync(desync) => panic!("{desync:?}"),
                _ => {}
            }
        }
    }
}

struct Machine {
    room: Room,
    game: Option<Match>,
    person: Person,
}

impl Machine {
    fn drain_room(
        &mut self,
        host: &mut Host<'static>,
        now: Instant,
        mut incoming: Option<Event<'_>>,
    ) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            if let Some(game) = &mut self.game {
                game.session.handle(event);
            }
        }
    }
}

impl Program for Machine {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.drain_room(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.drain_room(host, socket.now(), None);
        let (Some(taps), Some(game)) = (self.person.poll_frame(socket.now()), &mut self.game)
        else {
            return;
        };
        if taps {
            let turn = self.person.rng.below(256) as u8;
            let command = if turn < 64 {
                Command::Dash
            } else {
                Command::Steer(turn)
            };
            game.typed.push(command);
            game.given.push(command);
        }
        game.run_frame(socket.now(), &mut self.room, host);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.room
            .poll_timeout()
            .into_iter()
            .chain([self.person.next_frame])
            .min()
    }
}

impl Member for Machine {
    fn room(&mut self) -> &mut Room {
        &mut self.room
    }

    fn person(&mut self) -> &mut Person {
        &mut self.person
    }
}

#[test]
fn each_tap_acts_once_and_all_worlds_agree() {
    for seed in 0..SEEDS {
        let mut rng = Rng::new(seed);
        let mut net = Network::new(any_link(&mut rng), seed);
        let mut players: Vec<NodeId<_>> = Vec::new();
        for _ in 0..4 {
            let mut host = Host::new(HOST, rng.next_u64()).unwrap();
            let room = match players.first().map(|id| id.address()) {
                Some(address) => Room::join(
                    net.now(),
                    &mut host,
                    address,
                    RoomConfig::new(),
                    b"",
                    rng.next_u64(),
                ),
                None => Room::host(&mut host, RoomConfig::new(), rng.next_u64()),
            };
            let machine = Machine {
                room: room.unwrap(),
                game: None,
                person: Person::new(rng.next_u64()),
            };
            players.push(net.add(HostNode::new(host, machine)));
        }

        for level in 1..=LEVELS {
            for &id in &players {
                net[id].program.game = Some(Match::new(level, players.len(), rng.next_u64()));
                net.run_for(ms(rng.below(1000)));
            }
            net.run_for(ms(4000));
            play(&mut net, &mut rng, &mut players);
            let games = Vec::from_iter(
                players
                    .iter()
                    .map(|&id| net[id].program.game.as_ref().unwrap()),
            );
            for game in &games {
                let seat = game.session.player().unwrap().index();
                assert!(
                    game.given.len() > 10
                        && game.hashes.len() > 300
                        && game.session.stats().rollbacks > 0
                );
                for other in &games {
                    assert_eq!(other.confirmed[&seat], game.given, "seed {seed}");
                    assert!(game.hashes.iter().zip(&other.hashes).all(|(a, b)| a == b));
                }
            }
        }
    }
}
