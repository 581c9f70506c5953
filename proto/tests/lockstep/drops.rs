//! Players and hosts who go.

use senet_proto::lockstep::{DropReason, EndReason, InputDelay, Mode, Role, SessionConfig, Tick};
use senet_proto::room::{HandoverKey, MemberId, Room};

use crate::machine::{News, orders};
use crate::table::{Id, MODES, ROLLBACK, TIMEOUT, Table, Topology, link, millis};

/// The seats that `survivors` saw go and the ticks, which must be the same for all of them.
#[track_caller]
fn drops(table: &Table, survivors: &[Id]) -> Vec<(usize, Tick, DropReason)> {
    let story = table[survivors[0]].story();
    for &id in survivors {
        assert_eq!(table[id].story(), story, "{:?}", table.config.mode);
    }
    let as_drop = |news: News| match news {
        News::Dropped(seat, tick, reason) => {
            let frames = &table[survivors[0]].frames;
            assert!(
                frames
                    .iter()
                    .all(|(&at, frame)| frame.contains_key(&seat) == (at < tick))
            );
            (seat, tick, reason)
        }
        other => panic!("not a drop: {other:?}"),
    };
    story.into_iter().map(as_drop).collect()
}

#[test]
fn survivors_that_each_have_a_different_last_input_agree_on_one_tick() {
    for mode in [Mode::Strict, Mode::CommitReveal, ROLLBACK] {
        // Each in turn is the one with the longest log, the leader included.
        for luckiest in 0..3 {
            let config = SessionConfig::new(mode, 4).with_delay(InputDelay::Fixed(20));
            let mut table = Table::new(Topology::Mesh, config, link(20, 0.0), 1);
            table.room.timeout = millis(1500);
            let players @ [first, second, third, victim] = table.seat();
            let survivors = [first, second, third];
            table.play_to(&players, 100);
            for turn in 1..=3 {
                table.cut(victim, survivors[(luckiest + turn) % 3], true);
                table.net.run_for(millis(50));
            }
            table.net.remove(victim);
            table.net.run_for(millis(450));
            let mut logs = survivors.map(|id| {
                let session = table[id].session();
                (0..).find(|&tick| session.inputs(tick).is_none()).unwrap()
            });
            let longest = logs[luckiest];
            logs.sort();
            // Reveals wait for one another, so there two logs may be level.
            let distinct = logs[0] < logs[1] && logs[1] < logs[2] || mode == Mode::CommitReveal;
            assert!(
                distinct && logs[0] < logs[2] && logs[2] == longest,
                "{mode:?}: {logs:?}"
            );

            table.play(&survivors, 200);
            assert_eq!(drops(&table, &survivors), [(3, longest, DropReason::Left)]);
        }
    }
}

#[test]
fn a_player_that_drops_at_tick_zero_is_in_no_frame() {
    for mode in MODES {
        let mut table = Table::new(
            Topology::Mesh,
            SessionConfig::new(mode, 3),
            link(30, 0.0),
            2,
        );
        let [first, second, victim] = table.seat();
        table.until(&[victim], |victim| victim.seat().is_some());
        // Its hash of state 0 is never sent, so the match has not started.
        table.cut(victim, first, true);
        table.net.remove(victim);
        table.play_to(&[first, second], 100);
        assert_eq!(drops(&table, &[first, second]), [(2, 0, DropReason::Left)]);
    }
}

#[test]
fn a_drop_at_tick_zero_is_agreed_when_only_one_survivor_has_the_first_inputs() {
    for mode in [Mode::Strict, Mode::CommitReveal, ROLLBACK] {
        let mut table = Table::new(
            Topology::Mesh,
            SessionConfig::new(mode, 4),
            link(30, 0.0),
            3,
        );
        let [first, second, third, victim] = table.seat();
        let member = table[victim].room.me();
        for deaf in [first, second] {
            table[deaf].tamper = Some(Box::new(move |from, channel, _| {
                Some(from) != member || channel == 1
            }));
        }
        table.until(&[victim], |victim| !victim.given.is_empty());
        let given = table[victim].given.len() as Tick;
        table.net.remove(victim);
        let survivors = [first, second, third];
        table.play_to(&survivors, 100);
        // Commitments alone are no inputs.
        let tick = if mode == Mode::CommitReveal { 0 } else { given };
        let dropped = drops(&table, &survivors);
        assert!(
            matches!(dropped[..], [(3, at, _)] if at <= tick && (at > 0) == (tick > 0)),
            "{dropped:?}"
        );
    }
}

#[test]
fn the_match_goes_on_when_the_host_leaves_or_crashes() {
    for topology in [Topology::Listen, Topology::Relay, Topology::Mesh] {
        for (mode, crash) in MODES
            .into_iter()
            .flat_map(|mode| [(mode, false), (mode, true)])
        {
            let mut table = Table::new(topology, SessionConfig::new(mode, 3), link(40, 0.05), 4);
            table.script = orders;
            let players @ [host, second, third] = table.seat();
            table.play_to(&players, 60);
            match crash {
                true => _ = table.net.remove(host),
                false => table.leave(host),
            }
            table.play(&[second, third], 200);
            assert!(matches!(
                drops(&table, &[second, third])[..],
                [(0, 60..120, _)]
            ));
            assert!(table[second].room.is_authority());
            for (seat, id) in [(1, second), (2, third)] {
                let run = table[second].commands_run(seat);
                assert!(
                    run.len() > 70 && table[id].given.starts_with(&run),
                    "{mode:?}: no order is lost or repeated"
                );
            }
        }
    }
}

#[test]
fn the_successor_may_go_at_any_moment_of_the_handover() {
    for topology in [Topology::Listen, Topology::Mesh] {
        for mode in MODES {
            for moment in [0, 45, 90, 135, 200] {
                let mut table = Table::new(
                    topology,
                    SessionConfig::new(mode, 4),
                    link(30, 0.05),
                    moment,
                );
                table.room.timeout = millis(1500);
                let players @ [host, successor, third, fourth] = table.seat();
                table.play_to(&players, 40);
                table.net.remove(host);
                table.until(&[successor], |successor| successor.room.is_authority());
                table.net.run_for(millis(moment));
                table.net.remove(successor);
                table.play(&[third, fourth], 120);

                assert!(table[third].room.is_authority());
                assert_eq!(
                    [third, fourth].map(|id| table[id].seat()),
                    [Some(2), Some(3)]
                );
                let seats: Vec<_> = drops(&table, &[third, fourth])
                    .iter()
                    .map(|drop| drop.0)
                    .collect();
                assert_eq!(seats, [0, 1]);
            }
        }
    }
}

#[test]
fn a_host_that_restarts_its_session_gives_away_no_seat_that_is_taken() {
    let config = SessionConfig::new(ROLLBACK, 3).with_seats(4);
    let mut table = Table::new(Topology::Listen, config, link(60, 0.0), 9);
    let players @ [host, second, third] = table.seat();
    table.play_to(&players, 50);
    // The newcomer, which has no roster to tell of, is the first that the new session hears.
    let late = table.enter();
    table.load(host, Role::Spectator);
    table.load(late, Role::Player);
    table.until(&[late], |late| late.seat().is_some());
    table.play(&[second, third, late], 100);
    assert_eq!(
        [second, third, late].map(|id| table[id].seat()),
        [1, 2, 3].map(Some)
    );
}

#[test]
fn a_host_that_could_start_alone_takes_over_the_match_that_is_running() {
    for mode in MODES {
        let config = SessionConfig::new(mode, 1).with_seats(3);
        let mut table = Table::new(Topology::Listen, config, link(60, 0.0), 10);
        let players @ [host, second, third] = table.seat();
        table.until(&players, |machine| machine.seat().is_some());
        table.play(&players, 200);
        table.load(host, Role::Player);
        table.net.run_for(millis(3000));
        assert_eq!([second, third].map(|id| table[id].ended()), [None; 2]);
        table.until(&[host], |host| host.seat().is_some());
        table.play(&players, 100);
    }
}

#[test]
fn a_member_without_a_session_delays_the_start_only_briefly() {
    let config = SessionConfig::new(Mode::Strict, 1);
    let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 11);
    let [host, _] = table.gather();
    table.load(host, Role::Player);
    table.net.run_for(millis(2500));
    assert!(table[host].confirmed() > 0);
}

#[test]
fn the_host_may_go_at_any_moment_of_the_start() {
    for mode in MODES {
        for moment in (100..400).step_by(50) {
            let mut table = Table::new(
                Topology::Relay,
                SessionConfig::new(mode, 3),
                link(20, 0.0),
                5,
            );
            let [host, second, third] = table.seat();
            table.net.run_for(millis(moment));
            table.net.remove(host);
            table.play_to(&[second, third], 60);
            assert_eq!(table[second].news[0], table[third].news[0], "one seed");
            assert!(matches!(
                drops(&table, &[second, third])[..],
                [(0, ..30, _)]
            ));
        }
    }
}

#[test]
fn a_mesh_plays_on_when_one_link_between_players_breaks() {
    let mut table = Table::new(
        Topology::Mesh,
        SessionConfig::new(Mode::Strict, 3),
        link(20, 0.0),
        6,
    );
    let players @ [_, second, third] = table.seat();
    table.play_to(&players, 50);
    table.cut(second, third, true);
    table.cut(third, second, true);
    // Before the room has noticed, the leader's feed stands in for the link.
    let before = table[third].confirmed();
    table.net.run_for(millis(3000));
    assert!(table[third].confirmed() > before + 12);
    table.play(&players, 300);
    assert_eq!(drops(&table, &players), []);
}

#[test]
fn a_match_follows_a_draining_server_to_its_successor() {
    for (mode, role) in [
        (Mode::Strict, Role::Server),
        (TIMEOUT, Role::Server),
        (TIMEOUT, Role::Referee),
    ] {
        let mut table = Table::new(
            Topology::Dedicated(role),
            SessionConfig::new(mode, 2),
            link(20, 0.02),
            7,
        );
        let (players, old) = (table.seat::<2>(), table.server.unwrap());
        table.play_to(&players, 300);

        let (key, mut host) = (HandoverKey::new(b"both servers know this"), table.host());
        let room = Room::succeed(&mut host, table.room.with_handover_key(key), 1).unwrap();
        let new = table.add(host, room);
        table.load(new, role);
        let (now, node) = (table.net.now(), &mut table.net[old]);
        node.program
            .room
            .drain(now, &mut node.host, Some((new.address(), key)))
            .unwrap();
        table.play(&players, 300);

        assert_eq!(table[old].ended(), Some(EndReason::RoomEnded));
        assert_eq!(table[new].room.me(), Some(MemberId::FIRST));
        assert!(table[new].confirmed() > 550);
        assert_eq!(drops(&table, &players), []);
    }
}

#[test]
fn a_player_that_stays_behind_is_removed_and_a_short_freeze_is_forgiven() {
    for topology in [Topology::Listen, Topology::Dedicated(Role::Server)] {
        for mode in MODES {
            let config = SessionConfig::new(mode, 3)
                .with_patience(Some(millis(1500)))
                .with_catch_up(2);
            let mut table = Table::new(
                topology,
                config.with_reveal_timeout(millis(9000)),
                link(20, 0.0),
                8,
            );
            let players @ [first, second, slow] = table.seat();
            table.play_to(&players, 50);
            table.net.suspend(slow, millis(1000));
            table.play(&players, 400);
            assert_eq!(drops(&table, &players), []);

            // Two ticks in each of ten frames a second are a third of the rate.
            table[slow].frame_time = millis(100);
            table.until(&[slow], |slow| slow.ended().is_some());
            table.play(&[first, second], 100);
            assert_eq!(
                table[slow].ended(),
                Some(EndReason::Removed(DropReason::Behind))
            );
            assert!(matches!(
                drops(&table, &[first, second])[..],
                [(2, _, DropReason::Behind)]
            ));
        }
    }
}
