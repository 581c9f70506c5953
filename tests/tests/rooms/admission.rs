//! Who gets in, and what the others are told.

use senet_proto::room::{
    EndReason, JoinMode, JoinRequest, Listing, Lobby, LobbyEvent, MAX_JOIN_DATA, OpenError,
    Refusal, Room, RoomConfig,
};
use senet_proto::sim::{Echo, Program, Socket};
use senet_proto::{ConnectOptions, DisconnectReason, Event, Host, Instant};
use senet_tests::rooms::{HOST, Party, PlayerId, Seen, Topology};

use crate::{clean, label, lossy, ms};

/// Waits until `authority` is asked about a join with `data`.
#[track_caller]
fn request_with(party: &mut Party, authority: PlayerId, data: &[u8]) -> JoinRequest {
    let find = |seen: &[Seen]| {
        seen.iter().find_map(|seen| match seen {
            Seen::Asked(request, asked) if asked == data => Some(*request),
            _ => None,
        })
    };
    party.until(&[authority], |player| find(&player.seen).is_some());
    find(&party[authority].seen).unwrap()
}

/// Joins with a changed config, and returns the refusal if there is one.
#[track_caller]
fn try_join(party: &mut Party, change: impl FnOnce(RoomConfig) -> RoomConfig) -> Option<Refusal> {
    let usual = party.config;
    party.config = change(usual);
    let player = party.start();
    party.config = usual;
    party.await_outcome(player);
    party[player].ended().map(|reason| match reason {
        EndReason::Refused(refusal) => refusal,
        other => panic!("{other}"),
    })
}

#[test]
fn the_authority_sees_a_join_s_data_and_accepts_it_or_refuses_with_a_reason() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        party.config = party.config.with_screening(true);
        let [authority] = party.gather();
        let password = [9; MAX_JOIN_DATA];
        let (stranger, friend) = (
            party.start_at(None, b"guess"),
            party.start_at(None, &password),
        );

        let (bad, good) = (
            request_with(&mut party, authority, b"guess"),
            request_with(&mut party, authority, &password),
        );
        party
            .act(authority, |room, host, _| {
                room.refuse(host, bad, label("wrong password"))
            })
            .unwrap();
        party
            .act(authority, |room, host, _| room.accept(host, bad))
            .unwrap();
        party
            .act(authority, |room, host, _| room.accept(host, good))
            .unwrap();
        party.until(&[stranger, friend], |player| !player.seen.is_empty());

        assert_eq!(
            party[stranger].ended().unwrap().to_string(),
            "refused: wrong password"
        );
        party.assert_room(&[authority, friend], 1);
        assert_eq!(party[authority].changes(), [Seen::Joined(2)]);
    }
}

#[test]
fn a_join_that_its_authority_left_unanswered_goes_to_the_next() {
    let mut party = clean(Topology::Relay);
    let [first] = party.gather();
    party.config = party.config.with_screening(true);
    let [second] = party.gather();
    party.net.remove(first);

    let newcomer = party.start_at(None, b"hello");
    let request = request_with(&mut party, second, b"hello");
    party
        .act(second, |room, host, _| room.accept(host, request))
        .unwrap();

    party.await_outcome(newcomer);
    party.assert_room(&[second, newcomer], 2);
}

#[test]
fn a_join_that_nobody_answers_ends_and_says_why() {
    let mut party = clean(Topology::Listen);
    party.config = party.config.with_screening(true);
    let [host] = party.gather();
    let ignored = party.start();
    party.await_outcome(ignored);
    party.net.remove(host);
    let unheard = party.start();
    party.await_outcome(unheard);

    assert_eq!(party[ignored].ended(), Some(EndReason::Unanswered));
    assert_eq!(
        party[unheard].ended(),
        Some(EndReason::Unreachable(DisconnectReason::Timeout))
    );
}

#[test]
fn a_rush_fills_the_room_exactly() {
    for topology in Topology::ALL {
        let mut party = lossy(topology, 4);
        party.config.capacity = Some(5);
        let [founder] = party.gather();

        let rush: Vec<_> = (0..20).map(|_| party.start()).collect();
        party.until(&rush, |player| !player.seen.is_empty());

        let (mut inside, outside): (Vec<_>, Vec<_>) = rush
            .into_iter()
            .partition(|&player| party[player].ended().is_none());
        assert_eq!(inside.len(), 4, "{topology:?}");
        assert!(
            outside
                .iter()
                .all(|&player| party[player].ended() == Some(EndReason::Refused(Refusal::Full)))
        );
        inside.push(founder);
        party.assert_room(&inside, 1);
    }
}

#[test]
fn ends_that_do_not_fit_are_refused_with_the_difference() {
    for topology in [Topology::Dedicated, Topology::Relay] {
        let mut party = clean(topology);
        party.config = party.config.with_channels(0, 2).with_max_message(1000);
        party.gather::<1>();

        let other_game = if topology == Topology::Relay {
            Refusal::NoSuchRoom
        } else {
            Refusal::OtherGame
        };
        assert_eq!(
            try_join(&mut party, |config| config
                .with_game(7)
                .with_mode(JoinMode::Join)),
            Some(other_game)
        );
        assert_eq!(
            try_join(&mut party, |config| config.with_channels(0, 1)),
            Some(Refusal::OtherChannels)
        );
        assert_eq!(
            try_join(&mut party, |config| config.with_channels(1, 2)),
            Some(Refusal::OtherChannels)
        );
        assert_eq!(
            try_join(&mut party, |config| config.with_max_message(999)),
            Some(Refusal::TooLarge)
        );
        assert_eq!(
            try_join(&mut party, |config| config
                .with_channels(0, 3)
                .with_max_message(2000)),
            None
        );
    }
}

#[test]
fn settings_that_cannot_work_are_named() {
    let mut host: Host<'_> = Host::new(HOST, 1).unwrap();
    let (config, server) = (RoomConfig::new(), "10.0.0.1:1".parse().unwrap());
    let problem = |opened: Result<Room, OpenError>| opened.unwrap_err().to_string();

    assert_eq!(
        problem(Room::host(&mut host, config.with_capacity(17), 1)),
        "`capacity` must be from 2 to 16"
    );
    assert_eq!(
        problem(Room::serve(&mut host, config.with_channels(1, 3), 1)),
        "`channels` must be from 1 to 2"
    );
    assert_eq!(
        problem(Room::join(
            Instant::ZERO,
            &mut host,
            server,
            config,
            &[0; 257],
            1
        )),
        "`data` must be from 0 to 256"
    );
    assert_eq!(
        problem(Room::succeed(&mut host, config, 1)),
        "a successor needs a handover key"
    );
}

#[test]
fn a_room_can_be_joined_over_the_game_s_own_connection() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let [founder] = party.gather();
        let (now, server) = (party.net.now(), party.server.unwrap());

        let player = party.add(None, |host, config, seed| {
            let peer = host
                .connect_with(now, server, ConnectOptions::new().with_data(42))
                .unwrap();
            Room::join_over(now, host, peer, config, &[], seed)
        });

        party.await_outcome(player);
        party.assert_room(&[founder, player], 1);
    }
}

#[test]
fn a_relay_keeps_its_rooms_apart_and_has_only_so_many() {
    let mut party = clean(Topology::Relay);
    let rooms = ["a", "b", "c", "d"].map(|name| {
        party.config.name = label(name);
        party.gather::<2>()
    });

    assert_eq!(
        try_join(&mut party, |config| config.with_name(label("e"))),
        Some(Refusal::Full)
    );
    assert_eq!(
        try_join(&mut party, |config| config.with_mode(JoinMode::Create)),
        Some(Refusal::NameTaken)
    );
    rooms.iter().for_each(|room| party.assert_room(room, 1));
    assert!(
        rooms
            .as_flattened()
            .iter()
            .all(|&player| party[player].heard().count() == 1)
    );

    rooms[0].into_iter().for_each(|player| party.leave(player));
    party.net.run_for(ms(1000));
    assert_eq!(
        try_join(&mut party, |config| config.with_name(label("e"))),
        None
    );
}

#[derive(Default)]
struct Browser {
    lobby: Option<Lobby>,
    found: Vec<Listing>,
    outcome: Option<Result<(), DisconnectReason>>,
}

impl Program for Browser {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        match self
            .lobby
            .as_mut()
            .unwrap()
            .handle_event(socket.now(), host, event)
        {
            Some(LobbyEvent::Found(listing)) => self.found.push(listing),
            Some(LobbyEvent::Done) => self.outcome = Some(Ok(())),
            Some(LobbyEvent::Failed(reason)) => self.outcome = Some(Err(reason)),
            _ => {}
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.lobby
            .iter_mut()
            .for_each(|lobby| lobby.handle_timeout(socket.now(), host));
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.lobby.as_ref()?.poll_timeout()
    }
}

fn browse(party: &mut Party) -> Result<Vec<Listing>, DisconnectReason> {
    let (now, browser) = (
        party.net.now(),
        party.net.add_host(HOST, Browser::default()),
    );
    let node = &mut party.net[browser];
    node.program.lobby = Some(
        Lobby::open(
            now,
            &mut node.host,
            party.server.unwrap(),
            &RoomConfig::new(),
        )
        .unwrap(),
    );
    assert!(
        party
            .net
            .run_until(ms(30_000), |net| net[browser].program.outcome.is_some())
    );
    let browser = party.net.remove(browser).program;
    browser.outcome.unwrap().map(|()| browser.found)
}

#[test]
fn a_lobby_shows_the_listed_rooms_of_its_game() {
    let mut party = lossy(Topology::Relay, 1);
    let usual = party.config;
    for config in [
        usual.with_name(label("hidden")).with_listed(false),
        usual.with_game(7),
        usual.with_name(label("pub")).with_capacity(4),
    ] {
        party.config = config;
        party.gather::<2>();
    }
    assert_eq!(
        browse(&mut party),
        Ok(vec![Listing::new(label("pub"), 2, 4)])
    );

    let mut party = clean(Topology::Listen);
    party.gather::<3>();
    assert_eq!(browse(&mut party), Ok(vec![Listing::new(label(""), 3, 16)]));
}

#[test]
fn a_lobby_fails_on_a_server_without_rooms() {
    let mut party = clean(Topology::Listen);
    party.server = Some(party.net.add_host(HOST, Echo).address());
    assert_eq!(browse(&mut party), Err(DisconnectReason::ProtocolViolation));

    party.server = Some(
        party
            .net
            .add_host(HOST, senet_proto::sim::Recorder::default())
            .address(),
    );
    assert_eq!(browse(&mut party), Err(DisconnectReason::Timeout));
}
