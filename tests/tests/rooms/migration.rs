//! Going on without the host.

use senet_proto::SendError;
use senet_proto::room::{EndReason, LeaveReason, Target};
use senet_proto::sim::Rng;
use senet_tests::rooms::{Party, PlayerId, Seen, Topology};

use crate::{assert_all_counted, assert_one_order, clean, id, label, lossy, ms, start_counting};

/// Checks that each of `players` was last told that `authority` took over with `state`.
#[track_caller]
fn assert_succeeded(party: &mut Party, players: &[PlayerId], authority: u32, state: &[u8]) {
    party.assert_room(players, authority);
    assert_one_order(party, players);
    for &player in players {
        let last = party[player]
            .seen
            .iter()
            .rfind(|seen| matches!(seen, Seen::Authority(..)));
        assert_eq!(
            last,
            Some(&Seen::Authority(authority, state.to_vec())),
            "{:?}",
            party.topology
        );
    }
}

fn cases(seeds: u64) -> impl Iterator<Item = (Topology, u64)> {
    Topology::MIGRATING
        .into_iter()
        .flat_map(move |topology| (0..seeds).map(move |seed| (topology, seed)))
}

#[test]
fn when_the_host_leaves_the_oldest_takes_over_at_once_with_its_very_last_state() {
    for (topology, seed) in cases(5) {
        let mut party = lossy(topology, seed);
        let [host, rest @ ..] = party.gather::<4>();
        let start = party.net.now();

        party.share(host, b"round 3");
        party.leave(host);

        party.until(&rest, |player| player.room.authority() == Some(id(2)));
        assert!(
            party.net.now() - start < party.config.timeout,
            "{topology:?} {seed} waited for a timeout"
        );
        assert_succeeded(&mut party, &rest, 2, b"round 3");
        assert_eq!(party[rest[2]].changes(), [Seen::Left(1, LeaveReason::Left)]);
    }
}

#[test]
fn when_the_host_vanishes_the_rest_go_on_and_newcomers_get_fresh_ids() {
    for (topology, seed) in cases(5) {
        let mut party = lossy(topology, seed);
        let [host, a, b, c] = party.gather();
        party.share(host, b"round 3");
        party.until(&[a, b, c], |player| player.room.state() == b"round 3");

        party.net.remove(host);
        assert_succeeded(&mut party, &[a, b, c], 2, b"round 3");

        assert_eq!(party[c].changes(), [Seen::Left(1, LeaveReason::Lost)]);
        party.server = party
            .relay
            .map_or(Some(a.address()), |relay| Some(relay.address()));
        party.share(a, b"round 4");
        let [d] = party.gather();
        assert_eq!(
            (party[d].me(), party[d].room.state()),
            (id(5), &b"round 4"[..])
        );
        party.assert_room(&[a, b, c, d], 2);
    }
}

#[test]
fn the_host_leaves_and_then_its_successor_at_every_moment_of_the_handover() {
    for (topology, delay) in cases(16).map(|(topology, step)| (topology, ms(20 * step))) {
        for crashes in [false, true] {
            let mut party = clean(topology);
            let [host, successor, rest @ ..] = party.gather::<5>();
            party.share(host, b"round 3");

            party.leave(host);
            party.net.run_for(delay);
            if crashes {
                drop(party.net.remove(successor))
            } else {
                party.leave(successor)
            }

            assert_succeeded(&mut party, &rest, 3, b"round 3");
            assert_eq!(
                rest.map(|player| party[player].room.me()),
                [3, 4, 5].map(|number| Some(id(number)))
            );
        }
    }
}

#[test]
fn hosts_can_vanish_one_after_another_under_loss() {
    for (topology, seed) in cases(8) {
        let mut party = lossy(topology, seed);
        let [first, second, rest @ ..] = party.gather::<5>();
        party.share(first, b"round 3");
        party.net.run_for(ms(2000));

        party.net.remove(first);
        party.net.run_for(ms(4400 + 150 * seed));
        party.net.remove(second);

        assert_succeeded(&mut party, &rest, 3, b"round 3");
    }
}

#[test]
fn what_only_some_heard_from_a_dying_host_reaches_all_in_one_order() {
    let mut party = clean(Topology::Listen);
    let [host, successor, informed, uninformed, leaver] = party.gather();
    for deaf in [successor, uninformed] {
        party.net.link(host, deaf).set_down(true);
    }

    party
        .act(host, |room, host, _| room.kick(host, id(5), label("")))
        .unwrap();
    let newcomer = party.start();
    party.await_outcome(newcomer);
    party.share(host, b"the last word");
    party.net.run_for(ms(100));
    party.net.remove(host);

    assert_eq!(
        (
            party[successor].room.state(),
            party[successor].room.profile(id(6))
        ),
        (&[][..], None)
    );
    assert_succeeded(
        &mut party,
        &[successor, informed, uninformed, newcomer],
        2,
        b"the last word",
    );
    let changes = [
        Seen::Left(5, LeaveReason::Kicked),
        Seen::Joined(6),
        Seen::Left(1, LeaveReason::Lost),
    ];
    assert_eq!(party[uninformed].changes()[1..], changes);
    assert!(party[leaver].ended().is_some());
}

#[test]
fn a_send_between_hosts_is_refused_and_then_invited() {
    let mut party = clean(Topology::Listen);
    let [host, a, b] = party.gather();
    party.net.remove(host);
    party.until(&[b], |player| player.seen.contains(&Seen::Migrating));

    assert_eq!(party.send(b, Target::All, b"early"), Err(SendError::Full));
    party.until(&[b], |player| player.seen.contains(&Seen::Writable));

    assert_eq!(party.send(b, Target::All, b"now"), Ok(()));
    party.until(&[a], |player| player.heard().eq([(3, &b"now"[..])]));
}

#[test]
fn a_member_that_cannot_host_is_passed_over_and_a_room_of_such_closes() {
    for topology in Topology::MIGRATING {
        let mut party = clean(topology);
        let [host] = party.gather();
        party.config = party.config.with_can_host(false);
        let [spectator] = party.gather();
        party.config = party.config.with_can_host(true);
        let [player] = party.gather();

        party.leave(host);
        assert_succeeded(&mut party, &[spectator, player], 3, b"");
        party.leave(player);

        party.until(&[spectator], |player| {
            player.ended() == Some(EndReason::Closed)
        });
    }
}

#[test]
fn a_room_ends_with_its_dedicated_server_or_its_only_relay() {
    let mut party = clean(Topology::Dedicated);
    let [server, players @ ..] = party.gather::<3>();
    party.leave(server);
    party.until(&players, |player| player.ended() == Some(EndReason::Closed));

    let mut party = clean(Topology::Relay);
    let players = party.gather::<3>();
    party.net.remove(party.relay.unwrap());
    party.until(&players, |player| player.ended() == Some(EndReason::Lost));
}

#[test]
fn a_mesh_outlives_its_rendezvous_without_losing_a_message_and_then_its_host() {
    for seed in 0..4 {
        let mut party = lossy(Topology::Mesh, seed);
        let players @ [host, rest @ ..] = party.gather::<4>();
        party.until(&players, |player| {
            player
                .room
                .members()
                .filter_map(|member| player.room.peer(member))
                .count()
                == 3
        });
        party.net.run_for(ms(2000));
        start_counting(&mut party, &players);

        party.net.remove(party.relay.unwrap());
        party.share(host, b"shared into the void");
        party.until(&players, |player| {
            player
                .seen
                .iter()
                .any(|seen| matches!(seen, Seen::Authority(..)))
        });

        assert_succeeded(&mut party, &players, 1, b"shared into the void");
        assert_all_counted(&mut party, &players);
        party.net.remove(host);
        assert_succeeded(&mut party, &rest, 2, b"shared into the void");
    }
}

#[test]
fn in_a_partition_each_side_goes_on_and_they_do_not_merge() {
    let mut party = clean(Topology::Listen);
    let [a, b, c, d] = party.gather();
    let cut = |party: &mut Party, cut| {
        for (left, right) in [(a, c), (a, d), (b, c), (b, d)] {
            party.set_cut(left.address(), right.address(), cut);
        }
    };

    cut(&mut party, true);
    party.assert_room(&[a, b], 1);
    party.assert_room(&[c, d], 3);
    cut(&mut party, false);
    party.net.run_for(ms(30_000));

    party.assert_room(&[a, b], 1);
    party.assert_room(&[c, d], 3);
}

#[test]
fn a_host_goes_on_when_all_its_guests_crash() {
    let mut party = clean(Topology::Listen);
    let [host, guests @ ..] = party.gather::<4>();
    for guest in guests {
        party.net.remove(guest);
    }
    party.net.run_for(ms(20_000));
    party.assert_room(&[host], 1);
}

#[test]
fn members_who_learn_of_a_crash_early_wait_for_those_who_must_time_out() {
    for informed in 1..8 {
        let mut party = clean(Topology::Listen);
        party.config.reconnect = ms(20_000);
        let [host, rest @ ..] = party.gather::<4>();
        party.net.remove(host);
        party.net.run_for(ms(1500));
        let crashed = party.net.now();

        for (index, player) in rest.into_iter().enumerate() {
            if informed >> index & 1 == 1 {
                party.act(player, |room, host, now| room.give_up_server(now, host));
            }
        }

        party.assert_room(&rest, 2);
        assert_eq!(party.net.now() - crashed < ms(1000), informed == 7);
    }
}

#[test]
fn a_member_cut_off_from_the_server_alone_does_not_split_the_room() {
    for topology in Topology::MIGRATING {
        for victim in [1, 3] {
            let mut party = clean(topology);
            let mut players = party.gather::<4>().to_vec();
            let victim = players.remove(victim);

            party.set_cut(victim.address(), party.server.unwrap(), true);

            party.until(&[victim], |player| player.ended() == Some(EndReason::Lost));
            party.assert_room(&players, 1);
        }
    }
}

#[test]
fn whoever_is_left_after_a_run_of_leaves_and_crashes_is_in_one_room() {
    // The last seeds have members reach the successor far apart in time.
    for seed in (0..30).chain([47, 272, 330, 399, 423, 876]) {
        let mut rng = Rng::new(seed);
        let mut party = lossy(Topology::MIGRATING[seed as usize % 3], seed);
        let mut players = party.gather::<6>().to_vec();
        party.share(players[0], b"state");
        party.net.run_for(ms(3000));
        if party.topology == Topology::Mesh && rng.chance(0.5) {
            party.net.remove(party.relay.unwrap());
        }

        for _ in 0..3 {
            let longest_pause = ms(if rng.chance(0.5) { 300 } else { 7000 });
            party.net.run_for(rng.duration(longest_pause));
            let index = if rng.chance(0.7) {
                0
            } else {
                rng.below(players.len() as u64)
            };
            let goer = players.remove(index as usize);
            if rng.chance(0.5) {
                party.leave(goer)
            } else {
                drop(party.net.remove(goer))
            }
        }

        let oldest = party[players[0]].me().get();
        party.assert_room(&players, oldest);
        assert_one_order(&party, &players);
        assert!(
            players
                .iter()
                .all(|&player| party[player].room.state() == b"state")
        );
    }
}
