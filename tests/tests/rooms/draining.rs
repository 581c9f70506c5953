//! Replacing a server without ending its games.

use std::net::SocketAddr;

use senet_proto::room::{
    DrainError, EndReason, HandoverKey, LeaveReason, Refusal, RelayConfig, Room, ShareError,
};
use senet_tests::rooms::{Party, PlayerId, RelayId, Seen, Topology};

use crate::{assert_all_counted, assert_one_order, clean, id, label, lossy, ms, start_counting};

fn add_successor_relay(party: &mut Party) -> RelayId {
    party.add_relay(
        RelayConfig::new().with_handover_key(party.config.handover_key.unwrap()),
        4,
    )
}

fn drain_relay(party: &mut Party, successor: Option<SocketAddr>) {
    let now = party.net.now();
    let successor = successor.and_then(|address| party.successor(address));
    let node = &mut party.net[party.relay.unwrap()];
    node.program.relay.drain(now, &mut node.host, successor);
}

fn drain(
    party: &mut Party,
    server: PlayerId,
    successor: Option<SocketAddr>,
) -> Result<(), DrainError> {
    let successor = successor.and_then(|address| party.successor(address));
    party.act(server, |room, host, now| room.drain(now, host, successor))
}

fn await_move(party: &mut Party, players: &[PlayerId], successor: SocketAddr) {
    party.until(players, |player| {
        player.seen.contains(&Seen::Moved(successor))
    });
}

#[test]
fn a_draining_server_takes_no_joins_and_its_game_goes_on() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let players = party.gather::<3>();

        match party.relay {
            Some(_) => drain_relay(&mut party, None),
            None => drain(&mut party, players[0], None).unwrap(),
        }
        let late = party.start();
        party.await_outcome(late);

        assert_eq!(
            party[late].ended(),
            Some(EndReason::Refused(Refusal::Draining { successor: None }))
        );
        party.assert_room(&players, 1);
    }
}

#[test]
fn a_relay_moves_all_its_rooms_in_mid_game_without_losing_or_reordering_a_message() {
    for (topology, seed) in [Topology::Relay, Topology::Mesh]
        .into_iter()
        .flat_map(|topology| (0..4).map(move |seed| (topology, seed)))
    {
        let mut party = lossy(topology, seed);
        let rooms = ["a", "b"].map(|name| {
            party.config.name = label(name);
            party.gather::<3>()
        });
        let (old, new) = (party.relay.unwrap(), add_successor_relay(&mut party));
        start_counting(&mut party, rooms.as_flattened());
        party.net.run_for(ms(500));

        drain_relay(&mut party, Some(new.address()));
        party.share(rooms[1][0], b"shared on the way");
        await_move(&mut party, rooms.as_flattened(), new.address());
        assert_eq!(party.net[old].program.relay.rooms().count(), 0);
        let [late] = party.gather();
        party.net.remove(old);
        party.net.run_for(ms(6000));

        rooms
            .iter()
            .for_each(|room| assert_all_counted(&mut party, room));
        party.assert_room(&[rooms[1][0], rooms[1][1], rooms[1][2], late], 1);
        assert_eq!(
            (party[late].me(), party[late].room.state()),
            (id(4), &b"shared on the way"[..])
        );
        let upset =
            |seen: &Seen| matches!(seen, Seen::Left(..) | Seen::Migrating | Seen::Authority(..));
        assert!(
            !rooms
                .as_flattened()
                .iter()
                .any(|&player| party[player].seen.iter().any(upset))
        );
    }
}

#[test]
fn a_server_hands_its_members_and_state_to_a_successor() {
    for (topology, seed) in [Topology::Dedicated, Topology::Listen]
        .into_iter()
        .flat_map(|topology| (0..4).map(move |seed| (topology, seed)))
    {
        let mut party = lossy(topology, seed);
        let [old, a, b] = party.gather();
        let new = party.add(None, Room::succeed);
        start_counting(&mut party, &[a, b]);
        party.net.run_for(ms(500));

        party.share(old, b"the world");
        drain(&mut party, old, Some(new.address())).unwrap();
        assert_eq!(
            party.act(old, |room, host, _| room.share(host, b"too late")),
            Err(ShareError::Moving)
        );
        assert_eq!(
            drain(&mut party, old, Some(new.address())),
            Err(DrainError::Moving)
        );
        party.until(&[old], |player| {
            player.ended() == Some(EndReason::HandedOver)
        });
        await_move(&mut party, &[a, b], new.address());

        party.assert_room(&[new, a, b], 1);
        assert_all_counted(&mut party, &[a, b]);
        let entry = [
            Seen::Entered {
                you: 1,
                authority: 1,
            },
            Seen::Joined(1),
            Seen::Joined(2),
            Seen::Joined(3),
            Seen::State(b"the world".to_vec()),
        ];
        assert_eq!(party[new].seen[..5], entry);
        assert!(
            party[b]
                .seen
                .contains(&Seen::Authority(1, b"the world".to_vec()))
                && party[b].changes().is_empty()
        );
    }
}

#[test]
fn a_join_during_the_move_ends_up_at_the_successor() {
    for topology in [Topology::Dedicated, Topology::Relay] {
        let mut party = clean(topology);
        let [mut authority, a] = party.gather();
        let newcomer = party.start();
        party.net.run_for(ms(30));

        if party.relay.is_some() {
            let successor = add_successor_relay(&mut party).address();
            drain_relay(&mut party, Some(successor));
        } else {
            let old = std::mem::replace(&mut authority, party.add(None, Room::succeed));
            drain(&mut party, old, Some(authority.address())).unwrap();
        }

        party.await_outcome(newcomer);
        party.assert_room(&[authority, a, newcomer], 1);
    }
}

#[test]
fn members_that_leave_vanish_or_cannot_follow_are_seen_to_go_in_one_order() {
    let mut party = clean(Topology::Relay);
    let [vanishing_host, a, leaver, stranded, b] = party.gather();
    let new = add_successor_relay(&mut party).address();
    party.set_cut(stranded.address(), new, true);
    party.share(vanishing_host, b"state");
    party.net.run_for(ms(100));
    start_counting(&mut party, &[a, b]);

    party.net.remove(vanishing_host);
    drain_relay(&mut party, Some(new));
    party.leave(leaver);
    await_move(&mut party, &[a, b], new);

    party.assert_room(&[a, b], 2);
    assert_all_counted(&mut party, &[a, b]);
    assert_one_order(&party, &[a, b]);
    assert!(
        party[b]
            .changes()
            .contains(&Seen::Left(4, LeaveReason::Lost))
    );
    party.until(&[stranded], |player| {
        player.ended() == Some(EndReason::Lost)
    });
    party.server = Some(new);
    let [late] = party.gather();
    assert_eq!(party[late].room.state(), b"state");
}

#[test]
fn a_successor_that_is_down_or_has_another_key_leaves_the_game_where_it_is() {
    let mut party = clean(Topology::Relay);
    let players = party.gather::<3>();
    let stranger = party.add_relay(
        RelayConfig::new().with_handover_key(HandoverKey::new(b"another")),
        4,
    );
    start_counting(&mut party, &players);

    for successor in ["10.9.9.9:1".parse().unwrap(), stranger.address()] {
        drain_relay(&mut party, Some(successor));
        party.net.run_for(ms(16_000));
    }
    assert!(party.net[stranger].program.changes.is_empty());
    let new = add_successor_relay(&mut party).address();
    drain_relay(&mut party, Some(new));

    await_move(&mut party, &players, new);
    assert_all_counted(&mut party, &players);
}

#[test]
fn a_drain_that_cannot_work_is_refused_and_changes_nothing() {
    let mut party = clean(Topology::Dedicated);
    let elsewhere = Some("10.9.9.9:1".parse().unwrap());
    let [server] = party.gather();
    assert_eq!(drain(&mut party, server, elsewhere), Err(DrainError::Empty));
    let [client] = party.gather();
    assert_eq!(drain(&mut party, client, None), Err(DrainError::NotServer));

    let [late] = party.gather();
    party.assert_room(&[server, client, late], 1);
}

#[test]
fn a_room_moves_on_and_on_with_a_new_key_each_time() {
    let mut party = clean(Topology::Mesh);
    let players = party.gather::<3>();
    start_counting(&mut party, &players);

    for secret in [b"second", b"third."] {
        party.config.handover_key = Some(HandoverKey::new(secret));
        let next = add_successor_relay(&mut party);
        drain_relay(&mut party, Some(next.address()));
        await_move(&mut party, &players, next.address());
        party.net.run_for(ms(500));
        party.net.remove(party.relay.replace(next).unwrap());
    }

    assert_all_counted(&mut party, &players);
    party.leave(players[0]);
    party.assert_room(&players[1..], 2);
}
