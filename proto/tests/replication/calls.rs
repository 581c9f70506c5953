//! Replication, RPC and the clock, side by side in one room.

use std::net::SocketAddr;

use senet_proto::clock::Clock;
use senet_proto::replication::{
    Capacity, Client, ClientConfig, Handled, ObjectId, Server, ServerConfig,
};
use senet_proto::room::{MemberId, Room, RoomConfig, RoomEvent};
use senet_proto::rpc::{self, Call, Endpoint, Objects, Party, Refusal, Target};
use senet_proto::sim::{HostNode, Network, NodeId, Program, Socket};
use senet_proto::{Event, Host, Instant};

use crate::game::{Input, Thing, step, unit};
use crate::stage::{HOST, World, edit, link, ms, secs};

const CLOCK_CHANNEL: u8 = 1;
const RPC_CHANNEL: u8 = 2;

#[rpc::service]
trait Orders {
    #[rpc(caller = owner)]
    fn reward(&mut self, #[rpc(object)] unit: ObjectId, score: u32);

    #[rpc(caller = server)]
    fn flash(&mut self, #[rpc(object)] unit: ObjectId);

    fn count(&self) -> u32;
}

#[expect(clippy::large_enum_variant, reason = "a test has three of them")]
enum End {
    Server(World),
    Client(Client<'static, Thing>),
}

impl Objects<ObjectId, MemberId> for End {
    fn owner(&self, id: ObjectId) -> Option<Party<MemberId>> {
        match self {
            Self::Server(server) => Objects::owner(server, id),
            Self::Client(client) => client.owner(id),
        }
    }
}

impl Orders for End {
    fn reward(&mut self, unit: ObjectId, score: u32) {
        if let Self::Server(server) = self {
            edit(server, unit).score += score;
        }
    }

    fn flash(&mut self, _: ObjectId) {}

    fn count(&self) -> u32 {
        match self {
            Self::Server(server) => server.objects().count() as u32,
            Self::Client(client) => client.objects().count() as u32,
        }
    }
}

struct Member {
    /// How far its own clock is ahead of the simulator's.
    skew: std::time::Duration,
    server: Option<SocketAddr>,
    room: Option<Room>,
    end: End,
    clock: Clock<MemberId>,
    rpc: Endpoint<MemberId, OrdersRpc>,
    ticket: Option<rpc::Ticket<u32>>,
    reply: Option<u32>,
    /// What became of each call that it was sent.
    outcomes: Vec<Result<(), Refusal>>,
    woken: Instant,
}

impl Member {
    fn new(server: Option<SocketAddr>, skew: std::time::Duration) -> Self {
        let now = Instant::ZERO + skew;
        let mut rpc = Endpoint::new(OrdersRpc, RPC_CHANNEL).unwrap();
        rpc.set_server(server.map_or(Party::Local, |_| Party::Peer(MemberId::FIRST)));
        let (end, clock) = match server {
            None => (
                End::Server(Server::new(now, ServerConfig::new(), Capacity::new(8, 2)).unwrap()),
                Clock::leader(CLOCK_CHANNEL),
            ),
            Some(_) => (
                End::Client(Client::new(MemberId::FIRST, ClientConfig::new(), 8).unwrap()),
                Clock::follower(now, CLOCK_CHANNEL, MemberId::FIRST),
            ),
        };
        Self {
            skew,
            server,
            room: None,
            end,
            clock,
            rpc,
            ticket: None,
            reply: None,
            outcomes: Vec::new(),
            woken: Instant::ZERO,
        }
    }

    fn poll(&mut self, host: &mut Host<'static>, real: Instant, mut event: Option<Event<'_>>) {
        let mut room = self.room.take().unwrap_or_else(|| match self.server {
            Some(server) => Room::join(
                real,
                host,
                server,
                RoomConfig::new().with_forwarding(true),
                b"",
                1,
            )
            .unwrap(),
            None => Room::serve(host, RoomConfig::new().with_forwarding(true), 1).unwrap(),
        });
        let now = real + self.skew;
        while let Some(event) = room.poll_event(real, host, &mut event) {
            let me = room.me();
            let transport = &mut room.on(host);
            match (event, &mut self.end) {
                (RoomEvent::Entered { .. }, End::Client(client)) => {
                    client.ready(now, transport).unwrap()
                }
                (RoomEvent::Joined { member, .. }, _) if Some(member) != me => {
                    self.rpc.handle_connected(transport, member).unwrap();
                }
                (
                    RoomEvent::Message {
                        from,
                        channel,
                        payload,
                        ..
                    },
                    _,
                ) => {
                    self.receive(now, transport, from, channel, payload);
                }
                _ => {}
            }
        }
        let transport = &mut room.on(host);
        self.clock.handle_timeout(now, transport);
        match &mut self.end {
            End::Server(server) => {
                while server.poll_tick(now).is_some() {
                    server.end_tick(transport).unwrap();
                }
            }
            End::Client(client) => {
                _ = client
                    .update(now, transport, &Input::default(), step)
                    .unwrap()
            }
        }
        (self.room, self.woken) = (Some(room), real);
    }

    /// Offers the message to each module in turn.
    fn receive(
        &mut self,
        now: Instant,
        transport: &mut impl senet_proto::Transport<Peer = MemberId>,
        from: MemberId,
        channel: u8,
        payload: &[u8],
    ) {
        let handled = match &mut self.end {
            End::Server(server) => server.handle_message(now, transport, from, channel, payload),
            End::Client(client) => client.handle_message(now, from, channel, payload),
        };
        if handled != Handled::Foreign {
            return;
        }
        match self
            .rpc
            .handle_message(transport, &mut self.end, from, channel, payload)
        {
            Some(rpc::Event::Ran { .. }) => self.outcomes.push(Ok(())),
            Some(rpc::Event::Refused { reason, .. }) => self.outcomes.push(Err(reason)),
            Some(rpc::Event::Reply(reply)) => {
                self.reply = self
                    .ticket
                    .take()
                    .and_then(|ticket| ticket.read(&reply)?.ok());
            }
            Some(other) => assert!(matches!(other, rpc::Event::Compatible { .. }), "{other:?}"),
            None => {
                _ = self
                    .clock
                    .handle_message(now, transport, from, channel, payload, now)
            }
        }
    }
}

impl Program for Member {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(host, socket.now(), None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        Some(self.woken + ms(10))
    }
}

type Node = NodeId<HostNode<Member>>;

/// A server and two players, each with a clock that is hours off the others'.
fn room() -> (Network, [Node; 3]) {
    let mut net = Network::new(link().with_jitter(ms(10)).with_loss(0.1), 1);
    let server = net.add_host(HOST, Member::new(None, secs(7200)));
    let players =
        [0, 90_000].map(|skew| net.add_host(HOST, Member::new(Some(server.address()), secs(skew))));
    net.run_for(secs(5));
    (net, [server, players[0], players[1]])
}

fn id_of(net: &Network, node: Node) -> MemberId {
    net[node].program.room.as_ref().unwrap().me().unwrap()
}

/// Makes a call, and returns what its receiver did with it.
fn call(
    net: &mut Network,
    from: Node,
    to: Node,
    call: Call<impl rpc::Arguments, rpc::OneWay>,
) -> Result<(), Refusal> {
    let target = Target::Peer(id_of(net, to));
    let HostNode { host, program, .. } = &mut net[from];
    let transport = &mut program.room.as_mut().unwrap().on(host);
    program.rpc.call(transport, target, call).unwrap();
    net.run_for(secs(2));
    net[to].program.outcomes.pop().unwrap()
}

fn world(net: &mut Network, server: Node) -> &mut World {
    match &mut net[server].program.end {
        End::Server(world) => world,
        End::Client(_) => panic!("that is a client"),
    }
}

#[test]
fn a_call_reaches_an_object_only_from_its_owner_and_while_it_exists() {
    let (mut net, [server, ann, bob]) = room();
    let owner = id_of(&net, ann);
    let id = world(&mut net, server)
        .spawn(unit(0.0, 0.0), Some(owner))
        .unwrap();
    let reward = || OrdersRpc::reward(id, 7);

    assert_eq!(
        call(&mut net, bob, server, reward()),
        Err(Refusal::Forbidden)
    );
    assert_eq!(call(&mut net, ann, server, reward()), Ok(()));
    let End::Client(watching) = &net[bob].program.end else {
        panic!("that is the server");
    };
    assert!(matches!(watching.get(id), Some(Thing::Unit(unit)) if unit.score == 7));
    assert_eq!(call(&mut net, server, bob, OrdersRpc::flash(id)), Ok(()));

    world(&mut net, server).despawn(id);
    world(&mut net, server)
        .spawn(unit(0.0, 0.0), Some(owner))
        .unwrap();
    assert_eq!(
        call(&mut net, ann, server, reward()),
        Err(Refusal::NoSuchObject)
    );
    assert_eq!(
        call(&mut net, server, bob, OrdersRpc::flash(id)),
        Err(Refusal::NoSuchObject)
    );
}

#[test]
fn a_request_to_another_player_is_answered_through_the_room() {
    let (mut net, [server, ann, bob]) = room();
    for _ in 0..3 {
        world(&mut net, server).spawn(unit(0.0, 0.0), None).unwrap();
    }
    net.run_for(secs(1));
    let (now, peer) = (net.now(), id_of(&net, bob));
    let HostNode { host, program, .. } = &mut net[ann];
    let transport = &mut program.room.as_mut().unwrap().on(host);
    let ticket = program
        .rpc
        .request(now, transport, peer, secs(5), OrdersRpc::count());
    program.ticket = Some(ticket.unwrap());
    net.run_for(secs(3));
    assert_eq!(net[ann].program.reply, Some(3));
}

#[test]
fn clocks_that_are_hours_apart_agree_through_the_room() {
    let (net, nodes) = room();
    let [leader, ann, bob] = nodes.map(|node| {
        let member = &net[node].program;
        member
            .clock
            .time(net.now() + member.skew)
            .unwrap()
            .as_micros()
    });
    assert!(ann.abs_diff(leader) < 2000 && bob.abs_diff(leader) < 2000);
}
