//! Many served rooms on one port.

use senet_proto::room::{EndReason, OpenError, Refusal, Room, RoomEvent, Router};
use senet_proto::sim::{Conditions, HostNode, Program, Socket};
use senet_proto::{Event, Host, Instant};
use senet_tests::rooms::{Party, Security, Topology};

use crate::{id, label, ms};

struct Server {
    router: Router<'static>,
    rooms: Vec<Room>,
    heard: Vec<(usize, Vec<u8>)>,
}

impl Program for Server {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        let Some(index) = self.router.find(socket.now(), host, &self.rooms, &event) else {
            return;
        };
        let mut incoming = Some(event);
        while let Some(event) = self.rooms[index].poll_event(socket.now(), host, &mut incoming) {
            if let RoomEvent::Message { payload, .. } = event {
                self.heard.push((index, payload.to_vec()));
            }
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.router.handle_timeout(socket.now(), host);
        for room in &mut self.rooms {
            while room.poll_event(socket.now(), host, &mut None).is_some() {}
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let rooms = self.rooms.iter().filter_map(Room::poll_timeout);
        rooms.chain(self.router.poll_timeout()).min()
    }
}

#[test]
fn each_room_gets_its_own_members_and_a_user_is_in_one() {
    let link = Conditions::new().with_delay(ms(20));
    let mut party = Party::secured(Topology::Dedicated, Security::Tokens, link, 1);
    let mut host = party.new_host(true);
    let router = Router::new(&mut host, &party.config);
    let rooms = ["red", "blue"]
        .map(|name| Room::serve(&mut host, party.config.with_name(label(name)), 1).unwrap());
    let (rooms, heard) = (rooms.into(), Vec::new());
    let server = party.net.add(HostNode::new(
        host,
        Server {
            router,
            rooms,
            heard,
        },
    ));
    party.server = Some(server.address());
    let mut join = |name, user| {
        party.config.name = label(name);
        let player = party.log_in(user);
        party.await_outcome(player)
    };

    let [moved, red, lost, blue] = [
        join("red", 1),
        join("red", 2),
        join("green", 3),
        join("blue", 1),
    ];
    party.send(blue, id(1), b"blue").unwrap();
    party.net.run_for(ms(200));
    party.send(red, id(1), b"red").unwrap();
    party.net.run_for(ms(200));

    assert_eq!(
        party[lost].ended(),
        Some(EndReason::Refused(Refusal::NoSuchRoom))
    );
    assert_eq!(party[moved].ended(), Some(EndReason::Replaced));
    let server = &party.net[server].program;
    assert_eq!(server.heard, [(1, b"blue".to_vec()), (0, b"red".to_vec())]);
    assert!(
        server.rooms[0].members().eq([id(1), id(3)])
            && server.rooms[1].members().eq([id(1), id(2)])
    );
}

#[test]
fn without_a_router_a_host_serves_one_room_at_a_time() {
    let mut party = crate::clean(Topology::Dedicated);
    let openers = [Room::serve, Room::host, Room::succeed];
    for first in openers {
        let mut host = party.new_host(true);
        let mut room: Room = first(&mut host, party.config, 1).unwrap();
        for second in openers {
            let refusal = second(&mut host, party.config, 2).unwrap_err();
            assert_eq!(refusal, OpenError::HostTaken);
            assert!(refusal.to_string().contains("`Router`"));
        }

        room.leave(Instant::ZERO, &mut host);
        assert!(first(&mut host, party.config, 3).is_ok());
    }
}
