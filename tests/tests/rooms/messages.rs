//! Sending to one, to all and to all but one, and what happens when someone cannot keep up.

use senet_proto::room::{EndReason, LeaveReason, Target};
use senet_proto::sim::Conditions;
use senet_proto::{Delivery, SendError, Transport};
use senet_tests::rooms::{Party, PlayerId, Seen, Topology};

use crate::{assert_all_counted, clean, id, lossy, ms, start_counting};

#[test]
fn a_message_reaches_exactly_its_recipients_with_its_true_sender() {
    for topology in Topology::ALL {
        for (sender, one, excluded) in [(1, 2, 3), (2, 1, 3), (3, 4, 1)] {
            let mut party = clean(topology);
            let players = party.gather::<4>();
            let from = players[sender as usize - 1];

            party.send(from, id(one), b"one").unwrap();
            party.send(from, Target::All, b"all").unwrap();
            party
                .send(from, Target::AllBut(id(excluded)), b"most")
                .unwrap();
            party.net.run_for(ms(500));

            for (player, number) in players.into_iter().zip(1..) {
                let wanted = [
                    (&b"one"[..], number == one),
                    (b"all", true),
                    (b"most", number != excluded),
                ];
                let expected = wanted
                    .into_iter()
                    .filter(|&(_, wanted)| wanted && number != sender);
                let expected: Vec<_> = expected.map(|(payload, _)| (sender, payload)).collect();
                assert_eq!(
                    party[player].heard().collect::<Vec<_>>(),
                    expected,
                    "{topology:?}"
                );
            }
        }
    }
}

#[test]
fn every_delivery_carries_messages_from_empty_to_the_limit() {
    let deliveries = [
        Delivery::Reliable,
        Delivery::ReliableUnordered,
        Delivery::Unreliable,
        Delivery::Unsequenced,
    ];
    for topology in Topology::ALL {
        let mut party = clean(topology);
        let [_, sender, receiver] = party.gather();
        let limit = party[sender].room.max_message();
        assert_eq!(limit, 64 << 10);

        for (delivery, len) in deliveries
            .into_iter()
            .flat_map(|delivery| [0, 1, 3000, limit].map(|len| (delivery, len)))
        {
            let payload = vec![len as u8; len];
            party.net.run_for(ms(500));
            party[receiver].seen.truncate(1);
            party
                .act(sender, |room, host, _| {
                    room.send(host, id(3), 0, delivery, &payload)
                })
                .unwrap();
            party.until(&[receiver], |player| player.heard().eq([(2, &payload[..])]));
        }

        assert_eq!(
            party.send(sender, id(3), &vec![0; limit + 1]),
            Err(SendError::TooLarge { limit })
        );
        assert_eq!(party.send(sender, id(2), b""), Err(SendError::NoSuchPeer));
        assert_eq!(party.send(sender, id(9), b""), Err(SendError::NoSuchPeer));
        let beyond = party.act(sender, |room, host, _| {
            room.send(host, id(3), 3, Delivery::Reliable, b"")
        });
        assert_eq!(beyond, Err(SendError::NoSuchChannel { channels: 3 }));
    }
}

#[test]
fn reliable_messages_arrive_once_and_in_order_under_loss() {
    for topology in Topology::ALL {
        let mut party = lossy(topology, 2);
        let players = party.gather::<4>();
        start_counting(&mut party, &players);
        party.net.run_for(ms(3000));
        assert_all_counted(&mut party, &players);
    }
}

#[test]
fn as_a_transport_a_room_gives_the_round_trip_of_the_whole_path() {
    for (topology, expected) in [
        (Topology::Dedicated, 80),
        (Topology::Listen, 80),
        (Topology::Relay, 80),
        (Topology::Mesh, 40),
    ] {
        let mut party = clean(topology);
        let [_, near, far] = party.gather();
        let round_trip = |party: &mut Party, member| {
            party.act(near, |room, host, _| room.on(host).round_trip(id(member)))
        };

        assert!(
            round_trip(&mut party, 3).unwrap().abs_diff(ms(expected)) < ms(8),
            "{topology:?}"
        );
        assert_eq!(
            [round_trip(&mut party, 2), round_trip(&mut party, 9)],
            [None, None]
        );

        let last_hop = if topology == Topology::Mesh {
            near.address()
        } else {
            party.server.unwrap()
        };
        party
            .net
            .link(last_hop.ip(), far)
            .set_conditions(Conditions::new().with_delay(ms(120)));
        party.net.run_for(ms(30_000));
        assert!(
            round_trip(&mut party, 3)
                .unwrap()
                .abs_diff(ms(expected + 100))
                < ms(20),
            "{topology:?}"
        );

        let largest = party
            .act(near, |room, host, _| room.on(host).max_unfragmented(id(3)))
            .unwrap();
        assert!((1100..1200).contains(&largest));
        party
            .act(near, |room, host, _| {
                room.on(host)
                    .send(id(3), 0, Delivery::Unsequenced, &vec![1; largest])
            })
            .unwrap();
        party.until(&[far], |player| {
            player.heard().any(|(_, payload)| payload.len() == largest)
        });
    }
}

/// A party whose last member gets only `rate` bits a second.
fn with_slow_member(topology: Topology, rate: u64) -> (Party, [PlayerId; 4]) {
    let mut party = clean(topology);
    let players = party.gather::<4>();
    let slow = Conditions::new().with_delay(ms(20)).with_rate(rate);
    for from in [party.server.unwrap(), players[1].address()] {
        party.net.link(from.ip(), players[3]).set_conditions(slow);
    }
    (party, players)
}

#[test]
fn a_flood_slows_its_sender_and_costs_nobody_a_message_or_a_seat() {
    for topology in Topology::ALL {
        let (mut party, players) = with_slow_member(topology, 4_000_000);
        start_counting(&mut party, &players);
        party[players[1]].start_counting(ms(1), 4000);

        party.net.run_for(ms(8000));

        assert!(
            party[players[1]].seen.contains(&Seen::Writable),
            "{topology:?}: it was never held back"
        );
        assert_all_counted(&mut party, &players);
        party.assert_room(&players, 1);
    }
}

#[test]
fn a_member_that_stays_behind_is_dropped_and_the_rest_go_on() {
    let (mut party, [host, a, b, slow]) = with_slow_member(Topology::Listen, 40_000);
    start_counting(&mut party, &[a, b]);
    party[host].start_counting(ms(10), 60_000);

    party.until(&[host], |player| {
        player.seen.contains(&Seen::Left(4, LeaveReason::TooSlow))
    });
    party.net.run_for(ms(1000));

    assert_all_counted(&mut party, &[host, a, b]);
    party.until(&[slow], |player| player.ended() == Some(EndReason::TooSlow));
}

#[test]
fn a_member_that_filled_its_connection_can_still_share_and_leave_in_good_order() {
    for topology in Topology::MIGRATING {
        let mut party = clean(topology);
        let [authority, rest @ ..] = party.gather::<3>();
        let sent = (0..)
            .take_while(|_| party.send(authority, Target::All, &[0; 100]).is_ok())
            .count();

        party.share(authority, &[1; 1024]);
        party.leave(authority);
        party.until(&rest, |player| player.room.authority() == Some(id(2)));

        assert!(sent > 50);
        for player in rest {
            assert_eq!(
                (party[player].heard().count(), party[player].room.state()),
                (sent, &[1; 1024][..]),
                "{topology:?}"
            );
        }
    }
}

#[test]
fn a_member_of_a_mesh_that_takes_nothing_stalls_a_broadcast_only_for_a_while() {
    let mut party = clean(Topology::Mesh);
    let [sender, other, deaf] = party.gather();
    party.net[deaf].program.deaf = true;
    party[sender].start_counting(ms(5), 4000);

    party.until(&[other], |player| {
        player.seen.contains(&Seen::Left(3, LeaveReason::TooSlow))
    });

    party[sender].stop_counting();
    let sent = party[sender].counted;
    party.until(&[other], |player| player.has_counted(id(1), sent));
}
