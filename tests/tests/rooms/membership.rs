//! Ids, and the one order of joins and leaves.

use senet_proto::SendError;
use senet_proto::room::{EndReason, LeaveReason, Target};
use senet_tests::rooms::{Seen, Topology};

use crate::{assert_one_order, clean, id, label, lossy, ms, start_counting};

#[test]
fn the_founder_is_member_1_and_a_newcomer_meets_everyone() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let players = party.gather::<3>();

        let entry = [
            Seen::Entered {
                you: 3,
                authority: 1,
            },
            Seen::Joined(1),
            Seen::Joined(2),
            Seen::Joined(3),
        ];
        let third = &party[players[2]];
        assert_eq!(third.seen[..4], entry);
        assert_eq!(*third.room.profile(id(2)).unwrap(), *b"b");
        assert_eq!(third.room.is_dedicated(), topology == Topology::Dedicated);
        assert_eq!(
            players.map(|player| party[player].room.is_authority()),
            [true, false, false]
        );
        party.assert_room(&players, 1);
    }
}

#[test]
fn everyone_sees_one_order_while_members_come_and_go_under_loss() {
    for (topology, seed) in Topology::ALL
        .into_iter()
        .flat_map(|topology| (0..3).map(move |seed| (topology, seed)))
    {
        let mut party = lossy(topology, seed);
        let mut stayers = party.gather::<2>().to_vec();
        start_counting(&mut party, &stayers);
        for _ in 0..3 {
            let wave = [party.start(), party.start(), party.start()];
            start_counting(&mut party, &wave);
            party.until(&wave, |player| player.room.me().is_some());
            party.leave(wave[0]);
            party.net.remove(wave[1]);
            stayers.push(wave[2]);
        }

        party.assert_room(&stayers, 1);
        assert_one_order(&party, &stayers);
        assert_eq!(party[stayers[1]].changes().len(), 9 + 6);
    }
}

#[test]
fn a_leave_says_why_and_its_id_is_not_given_again() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let [authority, witness, leaver, kicked, crashed] = party.gather();

        party.leave(leaver);
        party.net.run_for(ms(500));
        party
            .act(authority, |room, host, _| {
                room.kick(host, id(4), label("cheating"))
            })
            .unwrap();
        party.net.remove(crashed);
        party.assert_room(&[authority, witness], 1);
        let [newcomer] = party.gather();

        let left = [
            Seen::Left(3, LeaveReason::Left),
            Seen::Left(4, LeaveReason::Kicked),
            Seen::Left(5, LeaveReason::Lost),
        ];
        assert_eq!(party[witness].changes()[3..6], left, "{topology:?}");
        assert_eq!(party[leaver].ended(), Some(EndReason::Left));
        assert_eq!(
            party[kicked].ended(),
            Some(EndReason::Kicked(label("cheating")))
        );
        assert_eq!(party[newcomer].me(), id(6));
        assert_eq!(
            party.send(leaver, Target::All, b""),
            Err(SendError::NotConnected)
        );
    }
}

#[test]
fn what_a_member_sent_before_leaving_arrives_before_its_leave() {
    for (topology, seed) in Topology::ALL
        .into_iter()
        .flat_map(|topology| (0..5).map(move |seed| (topology, seed)))
    {
        let mut party = lossy(topology, seed);
        let [authority, other, leaver] = party.gather();
        party[leaver].start_counting(ms(1), 60);
        party.net.run_for(ms(100));

        party.leave(leaver);
        party.assert_room(&[authority, other], 1);

        let sent = party[leaver].counted;
        assert!(sent > 90);
        assert!(
            [authority, other]
                .iter()
                .all(|&player| party[player].has_counted(id(3), sent)),
            "{topology:?} {seed}"
        );
    }
}

#[test]
fn only_the_authority_gives_orders_and_it_can_close_the_room() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let players = party.gather::<3>();

        assert!(
            party
                .act(players[1], |room, host, _| room.close(host))
                .is_err()
        );
        assert!(
            party
                .act(players[1], |room, host, _| room.kick(
                    host,
                    id(3),
                    label("")
                ))
                .is_err()
        );
        assert!(
            party
                .act(players[1], |room, host, _| room.share(host, b"mine"))
                .is_err()
        );
        party.assert_room(&players, 1);
        party
            .act(players[0], |room, host, _| room.close(host))
            .unwrap();

        party.until(&players, |player| player.ended() == Some(EndReason::Closed));
    }
}

#[test]
fn the_shared_state_reaches_members_and_late_joiners() {
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let [authority, early] = party.gather();

        party.share(authority, b"first");
        party.share(authority, &[7; 1024]);
        let too_long = party
            .act(authority, |room, host, _| room.share(host, &[0; 1025]))
            .unwrap_err();
        let [late] = party.gather();

        assert_eq!(too_long.to_string(), "the state is longer than 1024 bytes");
        let states = |player| -> Vec<_> {
            party[player]
                .seen
                .iter()
                .filter(|seen| matches!(seen, Seen::State(_)))
                .cloned()
                .collect()
        };
        assert_eq!(
            states(early),
            [Seen::State(b"first".to_vec()), Seen::State(vec![7; 1024])]
        );
        assert_eq!(states(late), [Seen::State(vec![7; 1024])]);
    }
}

#[test]
fn once_everyone_has_left_no_connection_or_timer_remains() {
    for topology in Topology::ALL {
        let mut party = lossy(topology, 9);
        let players = party.gather::<4>();

        players.into_iter().for_each(|player| party.leave(player));
        party.net.run_for(ms(30_000));

        for player in players {
            assert_eq!(party[player].ended(), Some(EndReason::Left));
            assert_eq!(
                (
                    party.net[player].host.peers().count(),
                    party[player].room.poll_timeout()
                ),
                (0, None)
            );
        }
        if let Some(relay) = party.relay {
            let server = &party.net[relay].program;
            assert_eq!(
                (server.relay.rooms().count(), server.relay.poll_timeout()),
                (0, None)
            );
            let occupancy: Vec<_> = server
                .changes
                .iter()
                .map(|listing| listing.members)
                .collect();
            assert_eq!(occupancy, [1, 2, 3, 4, 3, 2, 1, 0]);
        }
    }
}
