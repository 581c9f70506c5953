//! Users, their seats, and what a player may send to whom.

use senet_proto::room::{EndReason, LeaveReason, Refusal, Room, RoomConfig, Target};
use senet_proto::secure::TokenError;
use senet_proto::sim::Conditions;
use senet_proto::{Delivery, SendError};
use senet_tests::rooms::{Party, PlayerId, Security, Seen, Topology};

use crate::{clean, id, label, ms};

fn gated(topology: Topology) -> Party {
    Party::secured(
        topology,
        Security::Tokens,
        Conditions::new().with_delay(ms(20)),
        1,
    )
}

fn log_in(party: &mut Party, user: u64) -> PlayerId {
    let player = party.log_in(user);
    party.await_outcome(player)
}

#[test]
fn the_authority_sees_the_token_when_it_screens_and_everyone_afterwards() {
    for topology in Topology::ALL {
        let mut party = gated(topology);
        party.config.screening = true;
        let [authority] = party.gather();
        let player = party.log_in(77);

        party.until(&[authority], |player| !player.screened.is_empty());
        let (request, identity) = party[authority].screened[0];
        assert_eq!(identity, Some(Security::identity(77)));
        party
            .act(authority, |room, host, _| room.accept(host, request))
            .unwrap();
        party.until(&[authority, player], |player| {
            player.room.identity(id(2)) == identity
        });
    }
}

#[test]
fn a_new_login_replaces_the_old_even_in_a_full_room() {
    for topology in Topology::ALL {
        let mut party = gated(topology);
        party.config.capacity = Some(3);
        let [authority, other, old] = party.gather();

        let stranger = log_in(&mut party, 9);
        assert_eq!(
            party[stranger].ended(),
            Some(EndReason::Refused(Refusal::Full))
        );
        let new = log_in(&mut party, 3);

        party.until(&[old], |player| player.ended() == Some(EndReason::Replaced));
        party.assert_room(&[authority, other, new], 1);
        assert_eq!(
            party[other].changes()[1..],
            [Seen::Left(3, LeaveReason::Replaced), Seen::Joined(4)]
        );
    }
}

#[test]
fn a_user_has_one_seat_on_a_whole_relay_also_as_a_rooms_only_member() {
    let mut party = gated(Topology::Relay);
    let [first] = party.gather();
    let second = log_in(&mut party, 1);
    party.assert_room(&[second], 2);

    party.config.name = label("elsewhere");
    let third = log_in(&mut party, 1);
    party.until(&[first, second], |player| {
        player.ended() == Some(EndReason::Replaced)
    });
    party.assert_room(&[third], 1);
}

#[test]
fn a_player_learns_why_its_token_was_refused() {
    let mut party = gated(Topology::Dedicated);
    let [server] = party.gather();
    let options = Security::Tokens.options(5, party.net.now());
    let join = |party: &mut Party| {
        let now = party.net.now();
        let player = party.add(None, |host, config, seed| {
            Room::join_with(now, host, server.address(), options, config, b"", seed)
        });
        party.await_outcome(player);
        party[player].ended()
    };

    assert_eq!(join(&mut party), None);
    assert_eq!(join(&mut party), Some(EndReason::Token(TokenError::Spent)));
    party.net.run_for(ms(30_000));
    assert_eq!(
        join(&mut party),
        Some(EndReason::Token(TokenError::Expired))
    );
}

/// Has the member at `old` ask for its seat from a new host.
fn rejoin(party: &mut Party, old: &Room) -> PlayerId {
    let now = party.net.now();
    let player = party.add(None, |host, _, _| old.rejoin(now, host, b""));
    party.await_outcome(player)
}

#[test]
fn a_lost_member_gets_its_seat_back_without_a_token_but_not_late_or_after_a_kick() {
    for topology in [Topology::Dedicated, Topology::Listen, Topology::Relay] {
        let mut party = gated(topology);
        party.config = party.config.with_reconnect(ms(10_000)).with_capacity(2);
        let [authority, first] = party.gather();

        let lost = party.net.remove(first).program.room;
        party.until(&[authority], |player| player.room.members().count() == 1);
        let stranger = log_in(&mut party, 9);
        assert_eq!(
            party[stranger].ended(),
            Some(EndReason::Refused(Refusal::Full))
        );
        let second = rejoin(&mut party, &lost);
        party.assert_room(&[authority, second], 1);
        assert_eq!(
            party[authority].room.identity(id(3)),
            Some(Security::identity(2))
        );

        party
            .act(authority, |room, host, _| {
                room.kick(host, id(3), label("out"))
            })
            .unwrap();
        party.net.run_for(ms(200));
        let kicked = rejoin(&mut party, &lost);
        assert_eq!(
            party[kicked].ended(),
            Some(EndReason::Refused(Refusal::NoSeat))
        );

        let third = log_in(&mut party, 3);
        let lost = party.net.remove(third).program.room;
        party.net.run_for(ms(17_000));
        let late = rejoin(&mut party, &lost);
        assert_eq!(
            party[late].ended(),
            Some(EndReason::Refused(Refusal::NoSeat))
        );
    }
}

#[test]
fn a_dedicated_server_passes_nothing_between_players_unless_it_says_so() {
    let mut party = clean(Topology::Dedicated);
    party.config = RoomConfig::new().with_mesh(true);
    let [server, sender, other] = party.gather();

    for target in [Target::Member(id(3)), Target::All, Target::AllBut(id(1))] {
        assert_eq!(
            party.send(sender, target, b"psst"),
            Err(SendError::Forbidden)
        );
    }
    party.send(sender, id(1), b"hello").unwrap();
    party.send(server, Target::All, b"tick").unwrap();
    party.net.run_for(ms(200));
    assert!(party[server].heard().eq([(2, &b"hello"[..])]));

    // From member 2 to all, from a program that skips the check.
    let uplink = party[sender].room.server().unwrap();
    party.net[sender]
        .host
        .send(uplink, 0, Delivery::Reliable, b"\x10\x08psst")
        .unwrap();
    party.until(&[sender], |player| {
        player.ended() == Some(EndReason::ProtocolViolation)
    });
    assert!(party[other].heard().eq([(1, &b"tick"[..])]));
    assert_eq!(
        party.net[other].host.peers().count(),
        1,
        "a direct link came up"
    );
}
