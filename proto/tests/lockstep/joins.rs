//! Players who come late or come back, and spectators.

use std::cell::Cell;
use std::rc::Rc;

use senet_proto::lockstep::{DropReason, EndReason, Mode, Player, Role, SessionConfig, Tick};

use crate::machine::{Flaw, News};
use crate::table::{Id, MODES, ROLLBACK, TIMEOUT, Table, Topology, link, millis};

fn returning(seat: usize) -> Role {
    Role::Returning(Player::new(seat).unwrap())
}

fn started_at(table: &Table, id: Id) -> Vec<Tick> {
    let ticks = table[id].news.iter().filter_map(|news| match *news {
        News::Started(tick, _) => Some(tick),
        _ => None,
    });
    ticks.collect()
}

/// Counts the bytes that the session of `id` gets on its reliable channel.
fn meter(table: &mut Table, id: Id) -> Rc<Cell<usize>> {
    let total = Rc::new(Cell::new(0));
    let counter = total.clone();
    table[id].tamper = Some(Box::new(move |_, channel, bytes| {
        counter.set(counter.get() + bytes.len() * usize::from(channel));
        true
    }));
    total
}

#[test]
fn a_late_player_catches_up_within_its_budget_while_the_others_play_on() {
    for topology in [
        Topology::Listen,
        Topology::Mesh,
        Topology::Dedicated(Role::Server),
    ] {
        for mode in MODES {
            let config = SessionConfig::new(mode, 2)
                .with_seats(3)
                .with_max_state(50_000);
            let config = config
                .with_keyframe_interval(300)
                .with_kept_states(0)
                .with_catch_up(5);
            let mut table = Table::new(topology, config, link(40, 0.0), 1);
            table.game.scenery = (0..40_000).map(|at| (at % 251) as u8).collect();
            let founders @ [first, second] = table.seat();
            table.play_to(&founders, 450);
            let stalls = table.stalls(&founders);

            table.game = Default::default();
            let late = table.join(Role::Player);
            table.until(&[late], |late| late.seat().is_some());
            table.play(&[first, second, late], 250);

            assert!(
                table.stalls(&founders) <= stalls + 2,
                "{mode:?} on {topology:?}: {}",
                table.stalls(&founders) - stalls
            );
            assert_eq!(
                (started_at(&table, late), table[late].most_ticks_in_a_frame),
                (vec![300], 5)
            );
            assert_eq!(table[late].game.scenery, table[first].game.scenery);
            let story = table[first].story();
            assert!(
                matches!(story[..], [News::Joined(2, 500..750)]),
                "{story:?}"
            );
            assert_eq!(
                [table[second].story(), table[late].story()],
                [story.clone(), story]
            );
            assert!(table[first].commands_run(2).len() > 80);
        }
    }
}

#[test]
fn a_player_returns_to_its_seat_from_its_own_keyframe_or_else_the_latest() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Saved {
        Good,
        Damaged,
        TooOld,
    }
    for mode in MODES {
        for saved in [Saved::Good, Saved::Damaged, Saved::TooOld] {
            let config = SessionConfig::new(mode, 3)
                .with_max_state(9000)
                .with_kept_states(0);
            let mut table = Table::new(Topology::Listen, config, link(30, 0.05), 2);
            table.game.scenery = vec![3; 8000];
            let players @ [host, victim, third] = table.seat();
            table.play_to(&players, 130);
            let key = table[victim].session().seat_key();
            let mut keyframe = table.net.remove(victim).program.keyframes[&120].clone();
            keyframe[16] ^= u8::from(saved == Saved::Damaged);
            if saved == Saved::TooOld {
                table.play(&[host, third], 1000);
            }

            // It may well be back before its old self has timed out.
            let back = table.enter();
            let session = table.load(back, returning(1));
            session.reclaim(key);
            session.resume(120, &keyframe).unwrap();
            let received = meter(&mut table, back);
            table.until(&[back], |back| back.seat() == Some(1));
            table.play(&[host, third, back], 150);

            assert_eq!(
                received.get() < 8000,
                saved == Saved::Good,
                "{mode:?} {saved:?}"
            );
            assert_eq!(started_at(&table, back)[0] > 1000, saved == Saved::TooOld);
            let story = table[third].story();
            assert!(
                matches!(story[..], [News::Dropped(1, ..), News::Joined(1, _)]),
                "{story:?}"
            );
        }
    }
}

#[test]
fn a_new_session_in_the_same_room_takes_the_seat_again_even_the_hosts() {
    for mode in MODES {
        for seat in [0, 1] {
            let mut table = Table::new(
                Topology::Listen,
                SessionConfig::new(mode, 3),
                link(30, 0.05),
                3,
            );
            let players = table.seat::<3>();
            table.play_to(&players, 150);
            table.load(players[seat], returning(seat));
            table.until(&[players[seat]], |machine| machine.seat() == Some(seat));
            table.play(&players, 200);
            let story = table[players[2]].story();
            assert!(
                matches!(
                    story[..],
                    [News::Dropped(_, _, DropReason::Left), News::Joined(..)]
                ),
                "{story:?}"
            );
        }
    }
}

#[test]
fn a_newcomer_waits_for_a_seat_and_sees_nothing_meanwhile() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(ROLLBACK, 2),
        link(20, 0.0),
        4,
    );
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 50);
    let third = table.join(Role::Player);
    table.play(&players, 200);
    assert_eq!((&table[third].news[..], table[third].runs), (&[][..], 0));
    table.leave(guest);
    table.until(&[third], |third| third.seat() == Some(1));
    table.play(&[host, third], 100);
    assert_eq!(
        table[host].session().member(Player::new(1).unwrap()),
        table[third].room.me()
    );
}

#[test]
fn the_host_may_go_at_any_moment_of_a_join() {
    for mode in MODES {
        for moment in (0..900).step_by(110) {
            let config = SessionConfig::new(mode, 3).with_seats(4);
            let mut table = Table::new(Topology::Mesh, config, link(30, 0.05), moment);
            table.room.timeout = millis(1500);
            let players @ [host, second, third] = table.seat();
            table.play_to(&players, 20);
            let late = table.join(Role::Player);
            table.net.run_for(millis(moment));
            table.net.remove(host);
            table.until(&[late], |late| late.seat().is_some());
            table.play(&[second, third, late], 150);
            assert_eq!(table[second].frames.values().last().unwrap().len(), 3);
            assert_eq!(table[second].story(), table[third].story());
        }
    }
}

#[test]
fn a_player_that_froze_for_longer_than_the_history_jumps_to_a_keyframe() {
    let config = SessionConfig::new(TIMEOUT, 2)
        .with_history(256)
        .with_keyframe_interval(60);
    let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 5);
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 100);
    table[guest].frame_time = millis(15_000);
    table.net.run_for(millis(100));
    table[guest].frame_time = millis(0);
    table.play(&players, 1300);
    assert!(matches!(started_at(&table, guest)[..], [0, 700..1100]));
    assert_eq!(table[host].story(), []);
    assert!(!table[host].frames[&1390][&1].is_empty());
}

#[test]
fn a_game_whose_load_is_wrong_is_told_so_and_never_seated() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 1).with_seats(2),
        link(20, 0.0),
        6,
    );
    let [host] = table.seat();
    let late = table.join(Role::Player);
    table[late].flaw = Flaw::LoadsWrongly;
    table.until(&[late], |late| late.ended().is_some());
    assert_eq!(table[late].news, [News::Ended(EndReason::BadKeyframe)]);
    assert_eq!(table[host].story(), []);
}

#[test]
fn a_spectator_is_sent_nothing_newer_than_the_delay_allows() {
    for topology in [Topology::Listen, Topology::Dedicated(Role::Server)] {
        for mode in MODES {
            let config = SessionConfig::new(mode, 2)
                .with_seats(3)
                .with_spectator_delay(180);
            let mut table = Table::new(topology, config, link(20, 0.05), 7);
            let players @ [first, _] = table.seat();
            let leader = table.server.unwrap_or(first);
            let early = table.join(Role::Spectator);
            table.play_to(&players, 500);
            // This one asks for the free seat, which would show it the present.
            table[leader].restricts_newcomers = true;
            let sly = table.join(Role::Player);
            let stalls = table.stalls(&players);
            for _ in 0..300 {
                table.net.run_for(millis(17));
                let end = (table[leader].confirmed()..)
                    .find(|&tick| table[leader].session().inputs(tick).is_none());
                for id in [early, sly] {
                    let newest = end.unwrap() - 180;
                    assert!(
                        table[id].confirmed() <= newest
                            && table[id].session().inputs(newest).is_none()
                    );
                }
            }
            for id in [early, sly] {
                assert!(
                    table[id].confirmed() + 200 > table[leader].confirmed()
                        && table[id].seat().is_none()
                );
            }
            assert_eq!([early, sly].map(|id| started_at(&table, id)), [[0], [240]]);
            table.play_to(&[first, early, sly], 600);
            table.net.remove(early);
            table.play(&players, 400);
            assert!(
                table.stalls(&players) < stalls + 8,
                "a spectator that vanishes holds nobody up"
            );
        }
    }
}

#[test]
fn spectators_see_the_end_once_the_players_have_gone() {
    let config = SessionConfig::new(Mode::Strict, 2).with_spectator_delay(120);
    let mut table = Table::new(Topology::Dedicated(Role::Referee), config, link(20, 0.0), 8);
    let (players, server) = (table.seat::<2>(), table.server.unwrap());
    let spectator = table.join(Role::Spectator);
    table.play_to(&players, 300);
    players.into_iter().for_each(|id| table.leave(id));
    table.net.run_for(millis(1000));
    let end = table[server].confirmed();
    assert!(table[spectator].confirmed() < end - 50);
    table.play_to(&[server, spectator], end);
}

#[test]
fn a_spectator_that_saw_frames_which_died_with_the_host_starts_again() {
    let mut table = Table::new(
        Topology::Mesh,
        SessionConfig::new(TIMEOUT, 2),
        link(20, 0.0),
        9,
    );
    let players @ [host, heir] = table.seat();
    let spectator = table.join(Role::Spectator);
    table.play_to(&[host, heir, spectator], 200);
    table.cut(host, heir, true);
    table.net.run_for(millis(500));
    assert!(table[spectator].confirmed() > table[heir].confirmed() + 20);
    table.net.remove(players[0]);
    table.play(&[heir, spectator], 100);
    assert_eq!(started_at(&table, spectator).len(), 2);
}
