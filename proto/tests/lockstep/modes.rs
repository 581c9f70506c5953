//! Ordinary play in each mode.

use senet_proto::lockstep::{InputDelay, Missing, Mode, Role, SessionConfig, Tick};

use crate::machine::{News, Script, buttons, orders};
use crate::table::{MODES, ROLLBACK, TIMEOUT, Table, Topology, link, millis};

/// Eight players, 150 ms and 10 % loss each way, 10,000 ticks at two or three a frame.
fn long_match(topology: Topology, config: SessionConfig) {
    let mut table = Table::new(topology, config, link(150, 0.1), 1);
    let players = table.seat::<8>();
    for id in players {
        table[id].frame_time = (millis(3000) / config.rate).min(millis(100));
        table[id].first_frame = 9_999;
    }
    table.play_to(&players, 10_000);
    for id in players {
        assert_eq!(table[id].hashes[&10_000], table[players[0]].hashes[&10_000]);
        assert_eq!(table[id].story(), [], "no false alarm, and nobody dropped");
        assert_eq!(table[id].frames[&9_999].len(), 8);
    }
    assert!(
        table.stalls(&players) < 8 * 200,
        "{} stalls",
        table.stalls(&players)
    );
}

#[test]
fn eight_strict_players_agree_after_ten_thousand_ticks_on_a_bad_link() {
    long_match(Topology::Mesh, SessionConfig::new(Mode::Strict, 8));
}

#[test]
fn eight_committing_players_agree_after_ten_thousand_ticks_on_a_bad_link() {
    long_match(
        Topology::Mesh,
        SessionConfig::new(Mode::CommitReveal, 8).with_rate(20),
    );
}

#[test]
fn eight_timeout_players_agree_after_ten_thousand_ticks_on_a_bad_link() {
    long_match(
        Topology::Dedicated(Role::Server),
        SessionConfig::new(TIMEOUT, 8),
    );
}

#[test]
fn eight_rollback_players_agree_after_ten_thousand_ticks_on_a_bad_link() {
    long_match(Topology::Mesh, SessionConfig::new(ROLLBACK, 8));
}

#[test]
fn every_mode_plays_on_every_topology() {
    let servers = [Role::Server, Role::Referee].map(Topology::Dedicated);
    for topology in [Topology::Listen, Topology::Relay, Topology::Mesh]
        .into_iter()
        .chain(servers)
    {
        for mode in MODES {
            let conditions = link(30, 0.05).with_duplicate(0.02).with_reorder(0.05);
            let mut table = Table::new(topology, SessionConfig::new(mode, 3), conditions, 2);
            let players = table.seat::<3>();
            table.play_to(&players, 250);
            for (seat, id) in players.into_iter().enumerate() {
                assert_eq!(table[id].news, table[players[0]].news);
                assert!(matches!(table[id].news[..], [News::Started(0, _)]));
                assert_eq!(table[id].seat(), Some(seat));
                assert!(table[id].keyframes.keys().eq(&[0, 120, 240]));
                assert_eq!(table[id].session().stats().malformed, 0);
            }
        }
    }
}

#[test]
fn changing_any_one_input_changes_the_hash() {
    fn changed<const SEAT: usize, const TICK: Tick>(seat: usize, tick: Tick) -> Vec<Vec<u8>> {
        let mut commands = buttons(seat, tick);
        commands[0][0] ^= u8::from((seat, tick) == (SEAT, TICK));
        commands
    }
    for mode in MODES {
        let hash = |script: Script| {
            let mut table = Table::new(
                Topology::Listen,
                SessionConfig::new(mode, 3),
                link(20, 0.1),
                3,
            );
            table.script = script;
            let players = table.seat::<3>();
            table.play_to(&players, 100);
            table[players[1]].hashes[&100]
        };
        assert_eq!(hash(buttons), hash(buttons));
        for script in [
            changed::<0, 0> as Script,
            changed::<1, 37>,
            changed::<2, 80>,
        ] {
            assert_ne!(hash(script), hash(buttons), "{mode:?}");
        }
    }
}

#[test]
fn lists_of_any_length_up_to_the_limit_arrive_whole() {
    fn heavy(seat: usize, tick: Tick) -> Vec<Vec<u8>> {
        let noise = |len: usize| {
            (0..len)
                .map(|at| (at * 7 + seat + tick as usize * 13) as u8)
                .collect()
        };
        match tick % 5 {
            0 => vec![],
            1 => vec![vec![], vec![]],
            2 => vec![noise(1022)],
            3 => vec![noise(127), noise(128), noise(1)],
            _ => vec![noise(1); 512],
        }
    }
    for mode in MODES {
        let config = SessionConfig::new(mode, 2)
            .with_max_input(1024)
            .with_rate(30);
        let mut table = Table::new(Topology::Listen, config, link(40, 0.05), 4);
        table.script = heavy;
        let players = table.seat::<2>();
        table.play_to(&players, 200);
        let run = table[players[0]].commands_run(1);
        assert!(
            run.len() > 15_000 && table[players[1]].given.starts_with(&run),
            "{mode:?}"
        );
    }
}

#[test]
fn the_match_starts_when_the_last_player_has_loaded() {
    for mode in MODES {
        let mut table = Table::new(
            Topology::Relay,
            SessionConfig::new(mode, 3),
            link(30, 0.0),
            5,
        );
        // The leader is the slow one, so the others' first words find no session.
        let players @ [slow, second, third] = table.gather();
        table.load(second, Role::Player);
        table.load(third, Role::Player);
        table.net.run_for(millis(5000));
        assert!(
            players
                .iter()
                .all(|&id| table[id].news.is_empty() && table[id].runs == 0)
        );
        table.load(slow, Role::Player);
        table.play_to(&players, 30);
        assert_eq!(table[third].frames[&0].len(), 3);
    }
}

#[test]
fn a_strict_tick_waits_for_every_input_and_the_fraction_rests_meanwhile() {
    let config = SessionConfig::new(Mode::Strict, 2).with_delay(InputDelay::Fixed(4));
    let mut table = Table::new(Topology::Listen, config, link(10, 0.0), 6);
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 100);
    let fraction = |table: &Table, later| {
        table[host]
            .session()
            .fraction(table.net.now() + millis(later))
    };
    table.until(&[host], |host| host.confirmed() == 110);
    assert!(fraction(&table, 0) < 0.01 && (fraction(&table, 8) - 0.48).abs() < 0.02);

    table.net.suspend(guest, millis(1000));
    table.net.run_for(millis(900));
    let given = table[guest].given.len() as Tick;
    assert_eq!(
        (table[host].session().tick(), fraction(&table, 0)),
        (given, 1.0)
    );
    assert_eq!(given, table[guest].session().tick() + 4);
    table.play(&players, 50);
    assert!((50..62).contains(&table.stalls(&[host])));
}

#[test]
fn the_input_delay_follows_the_round_trip_and_the_buffer_follows_the_jitter() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 2),
        link(5, 0.0),
        7,
    );
    let players @ [_, guest] = table.seat();
    let mut tuning = |conditions, ticks| {
        table.net.set_conditions(conditions);
        table.play(&players, ticks);
        let before = table.stalls(&players);
        table.play(&players, 300);
        let stats = table[guest].session().stats();
        (
            stats.input_delay,
            stats.jitter_buffer,
            table.stalls(&players) - before,
        )
    };
    assert_eq!(tuning(link(5, 0.0), 100), (2, 0, 0));
    let (delay, buffer, stalls) = tuning(link(100, 0.0).with_jitter(millis(50)), 900);
    assert!(
        (10..=15).contains(&delay) && (3..=6).contains(&buffer) && stalls < 3,
        "{delay} {buffer} {stalls}"
    );
    assert_eq!(tuning(link(5, 0.0), 3000), (2, 0, 0));
}

#[test]
fn a_machine_that_is_ahead_eases_back_into_step() {
    let mode = Mode::Rollback {
        window: 30,
        missing: Missing::Repeat,
    };
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(mode, 2),
        link(30, 0.0),
        8,
    );
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 100);
    table.net.suspend(guest, millis(400));
    table.net.run_for(millis(900));
    let lead = |table: &Table| {
        table[host]
            .session()
            .tick()
            .abs_diff(table[guest].session().tick())
    };
    let paces = |table: &Table| players.map(|id| table[id].session().stats().pace);
    assert!(lead(&table) > 8 && paces(&table)[0] < 950 && paces(&table)[1] > 1050);
    table.play(&players, 400);
    assert!(
        lead(&table) <= 1 && paces(&table) == [1000; 2],
        "{} {:?}",
        lead(&table),
        paces(&table)
    );
    assert_eq!(table.stalls(&players), 0);
}

#[test]
fn rollback_never_goes_back_further_than_its_window() {
    let mode = Mode::Rollback {
        window: 6,
        missing: Missing::Repeat,
    };
    let config = SessionConfig::new(mode, 2)
        .with_delay(InputDelay::Fixed(0))
        .with_kept_states(0);
    let mut table = Table::new(Topology::Listen, config, link(50, 0.1), 9);
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 200);
    table.net.suspend(guest, millis(500));
    table.net.run_for(millis(400));
    assert_eq!(table[host].session().tick(), table[host].confirmed() + 6);
    table.play(&players, 200);
    let stats = table[host].session().stats();
    assert!(
        stats.rollbacks > 100 && (4..=6).contains(&stats.deepest_rollback),
        "{stats:?}"
    );
    assert_eq!(
        table[host].runs,
        u64::from(table[host].session().tick()) + stats.rerun_ticks
    );
}

#[test]
fn right_guesses_cause_no_rollback() {
    for (missing, script) in [
        (Missing::Empty, (|_, _| vec![]) as Script),
        (Missing::Repeat, |_, _| vec![vec![7]]),
    ] {
        let config = SessionConfig::new(
            Mode::Rollback {
                window: 12,
                missing,
            },
            2,
        );
        let mut table = Table::new(Topology::Listen, config, link(50, 0.1), 10);
        table.script = script;
        let players = table.seat::<2>();
        table.play_to(&players, 200);
        // Before a player's first input there is nothing to repeat.
        assert!(
            table[players[1]].session().stats().rollbacks <= u64::from(missing == Missing::Repeat)
        );
    }
}

#[test]
fn a_slow_player_stalls_nobody_and_its_late_orders_run_once_each() {
    let mut table = Table::new(
        Topology::Dedicated(Role::Server),
        SessionConfig::new(TIMEOUT, 3),
        link(20, 0.0),
        11,
    );
    table.script = orders;
    let (players @ [first, second, slow], server) = (table.seat(), table.server.unwrap());
    table.play_to(&players, 200);
    let stalls = table.stalls(&[first, second]);
    table.cut(slow, server, true);
    table.net.run_for(millis(2000));
    table.cut(slow, server, false);
    let gap = table[first].confirmed() - 60;
    table.play(&players, 200);

    assert_eq!(table.stalls(&[first, second]), stalls);
    assert!((gap - 30..gap).all(|tick| table[first].frames[&tick][&2].is_empty()));
    assert!(table[server].session().stats().late_inputs >= 35);
    let run = table[first].commands_run(2);
    assert!(run.len() > 160 && table[slow].given.starts_with(&run));
    // Afterwards its orders run on the ticks that they are meant for again.
    let tick = table[first].confirmed() / 3 * 3 - 3;
    assert_eq!(table[first].frames[&tick][&2], orders(2, tick));
}

#[test]
fn a_missing_input_is_repeated_if_the_policy_says_so() {
    let config = SessionConfig::new(
        Mode::Timeout {
            missing: Missing::Repeat,
        },
        2,
    )
    .with_max_input(2);
    let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 12);
    table.script = |_, tick| vec![vec![(tick / 20) as u8]];
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 105);
    table.cut(guest, host, true);
    table.net.run_for(millis(1000));
    table.cut(guest, host, false);
    table.play_to(&players, 400);
    assert!((100..160).all(|tick| table[guest].frames[&tick][&1] == [[5]]));
    // Only one input fits a bucket, and yet the backlog has gone.
    assert_eq!(table[guest].frames[&380][&1], [[19]]);
}

#[test]
fn without_kept_states_a_strict_game_saves_only_keyframes() {
    let config = SessionConfig::new(Mode::Strict, 2).with_kept_states(0);
    let mut table = Table::new(Topology::Listen, config, link(10, 0.0), 13);
    let players = table.seat::<2>();
    table.play_to(&players, 300);
    assert_eq!(table[players[0]].saves, 3);
}

#[test]
fn a_held_button_costs_a_few_bytes_a_tick_however_much_is_unacked() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(ROLLBACK, 2),
        link(100, 0.0),
        14,
    );
    table.script = |_, _| vec![vec![1, 2, 3, 4]];
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 100);
    let sent = |table: &mut Table| {
        table
            .net
            .link(host.address().ip(), guest.address().ip())
            .stats()
    };
    let before = sent(&mut table);
    table.play(&players, 600);
    let after = sent(&mut table);
    let (datagrams, bytes) = (
        after.sent - before.sent,
        after.sent_bytes - before.sent_bytes,
    );
    assert!(
        datagrams < 680 && bytes < 600 * 33,
        "{datagrams} datagrams, {bytes} bytes"
    );
}
