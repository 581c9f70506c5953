//! The arena, with a call to every player whenever one fires.

use std::collections::BTreeMap;

use senet_games::arena::rules::{Plan, Rules};
use senet_games::arena::things::{Direction, Input, Thing, VIEW, VIEW_MARGIN, VIEW_RADIUS};
use senet_proto::replication::{
    CallQueue, Client, ClientConfig, Object, ObjectId, Server, ServerEvent, ViewEvent,
};
use senet_proto::room::{MemberId, Room, RoomConfig, RoomEvent};
use senet_proto::rpc::{self, Endpoint, Objects, Party, Target};
use senet_proto::sim::{HostNode, Network, Program, Rng, Socket};
use senet_proto::{Event, Host, Instant};

use crate::{HOST, LEVELS, Member, Person, SEEDS, any_link, ms, play};

#[rpc::service]
trait Sounds {
    fn bang(&mut self, #[rpc(object)] board: ObjectId, number: u32);
}

struct Authority {
    room: Room,
    world: Server<'static, Thing>,
    rules: Rules<MemberId>,
    rpc: Endpoint<MemberId, SoundsRpc>,
    /// How often each player's input has had `fire`, and everyone's.
    taps: BTreeMap<MemberId, u32>,
    bangs: u32,
}

impl Program for Authority {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.drain_room(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.drain_room(host, socket.now(), None);
        let (world, transport) = (&mut self.world, &mut self.room.on(host));
        while world.poll_tick(socket.now()).is_some() {
            world.step_avatars(Thing::step);
            self.rules.run_tick(world).unwrap();
            let (board, _) = world
                .objects()
                .find(|(_, thing)| matches!(thing, Thing::Board(_)))
                .unwrap();
            for shooter in world
                .clients()
                .filter(|&it| world.input(it).is_some_and(|input| input.fire))
            {
                *self.taps.entry(shooter).or_default() += 1;
                for listener in world.clients().map(Target::Peer) {
                    let bang = SoundsRpc::bang(board, self.bangs);
                    // One that has crashed takes no more. Any other that missed a call would fail the test.
                    self.rpc
                        .call(&mut world.timestamp().on(transport), listener, bang)
                        .ok();
                }
                self.bangs += 1;
            }
            world.end_tick(transport).unwrap();
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.room
            .poll_timeout()
            .into_iter()
            .chain(self.world.poll_timeout())
            .min()
    }
}

impl Authority {
    fn drain_room(
        &mut self,
        host: &mut Host<'static>,
        now: Instant,
        mut incoming: Option<Event<'_>>,
    ) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            match self.world.handle_event(now, &mut self.room.on(host), event) {
                Some(ServerEvent::Ready { member, .. }) => self.rules.join(member),
                Some(ServerEvent::Left { member, avatar, .. }) => {
                    self.rules.leave(&mut self.world, member, avatar)
                }
                other => assert_eq!(other, None),
            }
        }
    }

    /// Checks that `client` shows all within its radius as it is here, and nothing beyond the margin.
    fn assert_seen_by(&self, member: MemberId, client: &Client<'_, Thing>) {
        let avatar = self.world.avatar(member).unwrap();
        let centre = self.world.get(avatar).and_then(Thing::at).unwrap();
        let mut shown = BTreeMap::from_iter(client.view());
        for (id, thing) in self.world.objects() {
            let (distance, mut expected) = (
                thing.at().map_or(0.0, |at| at.distance(centre)),
                thing.clone(),
            );
            if id != avatar {
                expected.conceal();
            }
            match shown.remove(&id) {
                Some(seen) => assert!(
                    seen == expected && distance <= VIEW_RADIUS + VIEW_MARGIN,
                    "{seen:?} {expected:?}"
                ),
                None => assert!(distance > VIEW_RADIUS),
            }
        }
        assert_eq!(shown, BTreeMap::new());
    }
}

struct Screen {
    client: Client<'static, Thing>,
    bangs: Vec<u32>,
}

impl AsMut<Client<'static, Thing>> for Screen {
    fn as_mut(&mut self) -> &mut Client<'static, Thing> {
        &mut self.client
    }
}

impl Objects<ObjectId, MemberId> for Screen {
    fn owner(&self, id: ObjectId) -> Option<Party<MemberId>> {
        self.client.owner(id)
    }
}

impl Sounds for Screen {
    fn bang(&mut self, _: ObjectId, number: u32) {
        self.bangs.push(number);
    }
}

struct Player {
    room: Room,
    screen: Screen,
    rpc: Endpoint<MemberId, SoundsRpc>,
    calls: CallQueue<'static>,
    person: Person,
    walk: Option<Direction>,
    loaded: Option<Instant>,
    /// How many shots it has predicted, and how many of those were confirmed and rejected.
    shots: [u32; 3],
}

impl Player {
    fn drain_room(
        &mut self,
        host: &mut Host<'static>,
        now: Instant,
        mut incoming: Option<Event<'_>>,
    ) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            match event {
                RoomEvent::Entered { .. } => self.loaded = Some(now),
                RoomEvent::Message { .. } if self.screen.client.handle(now, event).is_foreign() => {
                    (self.calls).handle(
                        &mut self.rpc,
                        &mut self.room.on(host),
                        &mut self.screen,
                        event,
                    );
                }
                _ => {}
            }
        }
    }
}

impl Program for Player {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.drain_room(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        let now = socket.now();
        self.drain_room(host, now, None);
        let Some(fire) = self.person.poll_frame(now) else {
            return;
        };
        let (client, transport, rng) = (
            &mut self.screen.client,
            &mut self.room.on(host),
            &mut self.person.rng,
        );
        if self.loaded.take_if(|loaded| *loaded <= now).is_some() {
            client.ready(now, transport).unwrap();
        }
        if rng.chance(2.0 / self.person.rate as f64) {
            self.walk = Direction::ALL.get(rng.below(5) as usize).copied();
        }
        let walk = self.walk.filter(|_| self.person.is_playing);
        client
            .update(now, transport, &Input { walk, fire }, Thing::step)
            .unwrap();
        while let Some(event) = client.poll_event() {
            match event {
                ViewEvent::Level { .. } => self.loaded = Some(now + ms(rng.below(1000))),
                ViewEvent::Predicted { provisional } => {
                    assert!(matches!(
                        client.shown(provisional),
                        Some(Thing::Shot { .. })
                    ));
                    self.shots[0] += 1;
                }
                ViewEvent::Confirmed { .. } => self.shots[1] += 1,
                ViewEvent::Rejected { .. } => self.shots[2] += 1,
                _ => {}
            }
        }
        while self
            .calls
            .poll(&mut self.rpc, transport, &mut self.screen)
            .is_some()
        {}
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.room
            .poll_timeout()
            .into_iter()
            .chain([self.person.next_frame])
            .min()
    }
}

impl Member for Player {
    fn room(&mut self) -> &mut Room {
        &mut self.room
    }

    fn person(&mut self) -> &mut Person {
        &mut self.person
    }
}

#[test]
fn each_tap_and_call_acts_once_shots_are_predicted_and_all_views_converge() {
    let mut shots = [0; 3];
    for seed in 0..SEEDS {
        let mut rng = Rng::new(seed);
        let plan = Plan {
            objects: 60,
            send_rate: [30, 15, 10][seed as usize % 3],
            seed,
        };
        let mut net = Network::new(any_link(&mut rng), seed);
        let (now, mut host) = (net.now(), Host::new(HOST, rng.next_u64()).unwrap());
        let mut world = Server::new(now, plan.config(), plan.capacity()).unwrap();
        let authority = Authority {
            room: Room::serve(&mut host, RoomConfig::new(), rng.next_u64()).unwrap(),
            rules: Rules::new(&mut world, plan).unwrap(),
            world,
            rpc: Endpoint::new(SoundsRpc, 1).unwrap(),
            taps: BTreeMap::new(),
            bangs: 0,
        };
        let server = net.add(HostNode::new(host, authority));
        let mut players = Vec::from_iter((0..5).map(|_| {
            let mut host = Host::new(HOST, rng.next_u64()).unwrap();
            let player = Player {
                room: Room::join(
                    now,
                    &mut host,
                    server.address(),
                    RoomConfig::new(),
                    b"",
                    rng.next_u64(),
                )
                .unwrap(),
                screen: Screen {
                    client: Client::new(MemberId::FIRST, ClientConfig::new(), VIEW).unwrap(),
                    bangs: Vec::new(),
                },
                rpc: Endpoint::new(SoundsRpc, 1).unwrap(),
                calls: CallQueue::new(4096),
                person: Person::new(rng.next_u64()),
                walk: None,
                loaded: None,
                shots: [0; 3],
            };
            net.add(HostNode::new(host, player))
        }));

        for level in 1..=LEVELS {
            net.run_for(ms(4000));
            play(&mut net, &mut rng, &mut players);
            net[server].program.rules.is_frozen = true;
            net.run_for(ms(2000));
            let authority = &net[server].program;
            for player in players.iter().map(|&id| &net[id].program) {
                let member = player.room.me().unwrap();
                assert_eq!(authority.taps[&member], player.person.taps, "seed {seed}");
                assert_eq!(
                    player.screen.bangs,
                    Vec::from_iter(0..authority.bangs),
                    "seed {seed}"
                );
                assert_eq!(player.shots[0], player.shots[1] + player.shots[2]);
                authority.assert_seen_by(member, &player.screen.client);
            }
            let Authority { world, rules, .. } = &mut net[server].program;
            world.change_level(level);
            *rules = Rules::new(
                world,
                Plan {
                    seed: rng.next_u64(),
                    ..plan
                },
            )
            .unwrap();
        }
        for id in players {
            shots = [0, 1, 2].map(|kind| shots[kind] + net[id].program.shots[kind]);
        }
    }
    assert!(shots[0] > 300 && shots[1] > 4 * shots[2], "{shots:?}");
}
