//! States that differ, and what is done about them.

use senet_proto::lockstep::{DropReason, EndReason, Mode, Player, Role, SessionConfig, Tick};

use crate::game::Game;
use crate::machine::{Flaw, News};
use crate::table::{Id, MODES, ROLLBACK, TIMEOUT, Table, Topology, link, millis};

/// The one desync that all of `ids` report: its tick, its seats and whether it is decided.
#[track_caller]
fn desync(table: &Table, ids: &[Id]) -> (Tick, Vec<usize>, bool) {
    let reports = |id: Id| {
        let reports = table[id].news.iter().filter_map(|news| match news {
            News::Desync(desync) => Some((
                desync.tick,
                desync.players.iter().map(Player::index).collect(),
                desync.decided,
            )),
            _ => None,
        });
        reports.collect::<Vec<_>>()
    };
    let first = reports(ids[0]);
    assert!(
        first.len() == 1 && ids.iter().all(|&id| reports(id) == first),
        "{:?}: {first:?}",
        table.config.mode
    );
    first[0].clone()
}

#[test]
fn one_flipped_bit_is_reported_with_its_tick_its_player_and_both_states() {
    for mode in MODES {
        let mut table = Table::new(
            Topology::Mesh,
            SessionConfig::new(mode, 3),
            link(150, 0.1),
            1,
        );
        let players @ [first, wrong, third] = table.seat();
        table[wrong].flaw = Flaw::FlipsBit(333);
        table.until(&players, |machine| machine.confirmed() > 600);
        assert_eq!(desync(&table, &players), (333, vec![1], true));
        assert_eq!(
            table[wrong].session().stats().rollbacks > 400,
            mode == ROLLBACK
        );

        let (ours, theirs) = (&table[first].evidence, &table[wrong].evidence);
        assert!(ours.len() == 2 && ours.iter().all(|side| theirs.contains(side)));
        let [right, flipped] = [first, wrong].map(|id| {
            let side = ours
                .iter()
                .find(|side| Some(side.member) == table[id].room.me())
                .unwrap();
            let game = Game::load(&side.state).unwrap();
            assert_eq!(
                (side.tick, side.state_tick, &side.parts[..]),
                (333, 333, &game.parts()[..])
            );
            game
        });
        assert_eq!(
            Game {
                world: right.world ^ 1,
                ..right.clone()
            },
            flipped
        );
        assert_eq!(table[third].evidence.len(), 1);

        // The last keyframe and the recent inputs lead to the right state.
        let mut game = Game::load(&table[wrong].keyframes[&240]).unwrap();
        (240..333).for_each(|tick| game.advance(&table[wrong].session().inputs(tick).unwrap()));
        assert_eq!(game, right);
    }
}

#[test]
fn without_kept_states_the_evidence_is_the_next_keyframe() {
    let config = SessionConfig::new(Mode::Strict, 2).with_kept_states(0);
    let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 2);
    let players @ [host, guest] = table.seat();
    table[guest].flaw = Flaw::FlipsBit(130);
    table.until(&players, |machine| machine.evidence.len() == 2);
    assert_eq!(
        desync(&table, &players),
        (130, vec![0, 1], false),
        "two players cannot vote"
    );
    let [own, other] = [0, 1].map(|index| &table[host].evidence[index]);
    assert_eq!(
        (own.tick, own.state_tick, other.state_tick),
        (130, 240, 240)
    );
    assert_eq!(
        (&own.parts[..2], own.parts[2] ^ 1),
        (&other.parts[..2], other.parts[2])
    );
    assert_eq!(other.state, table[guest].keyframes[&240]);
}

#[test]
fn a_referee_decides_between_two_and_a_plain_server_cannot() {
    for mode in MODES {
        for (role, verdict) in [
            (Role::Referee, (50, vec![0], true)),
            (Role::Server, (50, vec![0, 1], false)),
        ] {
            let mut table = Table::new(
                Topology::Dedicated(role),
                SessionConfig::new(mode, 2),
                link(20, 0.05),
                3,
            );
            let [wrong, right] = table.seat();
            let all = [table.server.unwrap(), wrong, right];
            table[wrong].flaw = Flaw::FlipsBit(50);
            table.until(&all, |machine| machine.confirmed() > 200);
            assert_eq!(desync(&table, &all), verdict);
            assert_eq!(table[all[0]].runs > 0, role == Role::Referee);
        }
    }
}

#[test]
fn a_referee_that_is_outvoted_hands_out_the_players_keyframes() {
    let config = SessionConfig::new(TIMEOUT, 2)
        .with_seats(3)
        .with_remove_outvoted(true);
    let mut table = Table::new(Topology::Dedicated(Role::Referee), config, link(20, 0.0), 4);
    let (players @ [first, second], server) = (table.seat(), table.server.unwrap());
    table[server].flaw = Flaw::FlipsBit(50);
    table.play_to(&players, 200);
    assert_eq!(desync(&table, &[server, first, second]), (50, vec![], true));
    let late = table.join(Role::Player);
    table.until(&[late], |late| late.seat().is_some());
    table.play(&[first, second, late], 100);
}

#[test]
fn an_outvoted_player_is_removed_if_the_policy_says_so_even_the_host() {
    for mode in MODES {
        for seat in [0, 2] {
            let config = SessionConfig::new(mode, 3).with_remove_outvoted(true);
            let mut table = Table::new(Topology::Listen, config, link(30, 0.05), 5);
            let players = table.seat::<3>();
            let (wrong, others) = (players[seat], [players[1], players[2 - seat]]);
            table[wrong].flaw = Flaw::FlipsBit(70);
            table.play_to(&others, 300);
            assert_eq!(desync(&table, &players), (70, vec![seat], true));
            assert_eq!(
                table[wrong].ended(),
                Some(EndReason::Removed(DropReason::Outvoted))
            );
            assert_eq!(table[wrong].evidence.len(), 2);
            let story = table[others[0]].story();
            assert!(
                matches!(
                    story[1..],
                    [News::Dropped(_, 71..150, DropReason::Outvoted)]
                ),
                "{story:?}"
            );

            table.load(wrong, Role::Player);
            table[wrong].hashes.clear();
            table.until(&[wrong], |machine| machine.seat() == Some(seat));
            table.play(&players, 150);
        }
    }
}

#[test]
fn a_desync_just_before_the_host_goes_is_still_reported_with_its_tick() {
    let mut table = Table::new(
        Topology::Relay,
        SessionConfig::new(Mode::Strict, 4),
        link(30, 0.0),
        6,
    );
    let [host, second, third, wrong] = table.seat();
    table[wrong].flaw = Flaw::FlipsBit(100);
    table.until(&[wrong], |wrong| wrong.confirmed() > 100);
    table.net.remove(host);
    table.play_to(&[second, third], 200);
    assert_eq!(
        desync(&table, &[second, third, wrong]),
        (100, vec![3], true)
    );
}

#[test]
fn the_match_does_not_start_while_the_first_hashes_differ() {
    for mode in MODES {
        let mut table = Table::new(
            Topology::Listen,
            SessionConfig::new(mode, 3),
            link(20, 0.05),
            7,
        );
        let players @ [first, second, odd] = table.seat();
        table[odd].game.scenery = b"another map".to_vec();
        table.net.run_for(millis(5000));
        assert_eq!(desync(&table, &players), (0, vec![2], true));
        assert!(
            players
                .iter()
                .all(|&id| table[id].runs == 0 && table[id].given.is_empty())
        );
        assert!(
            table[first]
                .evidence
                .iter()
                .any(|side| side.state.ends_with(b"another map"))
        );

        table.leave(odd);
        table.play_to(&[first, second], 50);
        assert_eq!(
            table[second].story()[1..],
            [News::Dropped(2, 0, DropReason::Left)]
        );
    }
}

#[test]
fn the_self_test_finds_state_that_is_not_saved() {
    for mode in MODES {
        let config = SessionConfig::new(mode, 1)
            .with_self_test(true)
            .with_kept_states(0);
        let mut table = Table::new(Topology::Listen, config, link(0, 0.0), 8);
        let [alone] = table.seat();
        table[alone].flaw = Flaw::CountsRuns(77);
        table.play_to(&[alone], 200);
        assert_eq!(table[alone].story(), [News::Nondeterminism(77, 1)]);
        assert_eq!(
            table[alone].runs,
            2 * u64::from(table[alone].session().tick())
        );
    }
}

#[test]
fn the_self_test_is_quiet_on_a_sound_game_that_rolls_back() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(ROLLBACK, 2).with_self_test(true),
        link(80, 0.1),
        9,
    );
    let players = table.seat::<2>();
    table.play_to(&players, 300);
    assert!(
        table[players[0]].story().is_empty() && table[players[0]].session().stats().rollbacks > 50
    );
}
