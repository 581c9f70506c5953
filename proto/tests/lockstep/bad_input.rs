//! Wrong settings, careless games, and members that send anything.

use senet_proto::Delivery;
use senet_proto::lockstep::{
    Commands, ConfigError, DropReason, EndReason, InputDelay, Missing, Mode, Player, Role, Session,
    SessionConfig, Step, combine_hashes,
};
use senet_proto::room::{Room, RoomConfig, Target};
use senet_proto::sim::Rng;
use senet_proto::{Config, Host, Instant};

use crate::machine::News;
use crate::script::{self, Manners};
use crate::table::{MODES, Table, Topology, link, millis};

/// How many scripts to play. `LOCKSTEP_SCRIPTS` raises it.
fn scripts(len: usize) -> impl Iterator<Item = Vec<u8>> {
    let count = std::env::var("LOCKSTEP_SCRIPTS").map_or(10, |count| count.parse().unwrap());
    (0..count).map(move |seed| {
        println!("script {seed}");
        let mut rng = Rng::new(seed);
        let rest = (0..len).map(|_| rng.next_u64() as u8);
        [seed as u8].into_iter().chain(rest).collect()
    })
}

#[test]
fn the_players_that_stay_agree_whoever_comes_and_goes() {
    for bytes in scripts(60) {
        script::play(&bytes, Manners::Honest);
    }
}

#[test]
fn no_member_can_make_another_panic() {
    let malformed: u64 = scripts(600)
        .map(|bytes| script::play(&bytes, Manners::Hostile))
        .sum();
    assert!(malformed > 40);
}

#[test]
fn noise_and_forged_orders_from_a_spectator_change_nothing() {
    for mode in MODES {
        let mut table = Table::new(
            Topology::Relay,
            SessionConfig::new(mode, 2),
            link(20, 0.0),
            1,
        );
        let players @ [_, guest] = table.gather();
        let intruder = table.join(Role::Spectator);
        // It passes on all that it and the guest hear, the leader's decrees and frames included.
        let heard = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
        for id in [guest, intruder] {
            let log = heard.clone();
            table[id].tamper = Some(Box::new(move |from, channel, bytes| {
                log.borrow_mut()
                    .extend((from.get() == 1).then(|| (channel, bytes.clone())));
                true
            }));
        }
        players
            .into_iter()
            .for_each(|id| _ = table.load(id, Role::Player));
        let mut rng = Rng::new(2);
        for _ in 0..200 {
            table.net.run_for(millis(20));
            let node = &mut table.net[intruder];
            for (channel, mut bytes) in heard.take() {
                for _ in 0..3 {
                    let room = &mut node.program.room;
                    room.send(
                        &mut node.host,
                        Target::All,
                        channel,
                        Delivery::Reliable,
                        &bytes,
                    )
                    .unwrap();
                    let place = rng.below(bytes.len() as u64) as usize;
                    bytes[place] ^= 1 << rng.below(8);
                }
            }
        }
        table.play_to(&players, 200);
        assert!(table[guest].session().stats().malformed > 20);
        assert!(players.iter().all(|&id| table[id].story().is_empty()));
        assert!(table.stalls(&players) < 10);
    }
}

#[test]
fn a_setting_that_differs_is_named() {
    let config = SessionConfig::new(Mode::Strict, 1).with_seats(2);
    let cases = [
        (
            SessionConfig::new(Mode::CommitReveal, 1).with_seats(2),
            "mode",
        ),
        (config.with_rate(30), "rate"),
        (config.with_max_input(65), "max_input"),
        (config.with_spectator_delay(1), "spectator_delay"),
        (config.with_channels(0, 7), "channels"),
    ];
    for (other, name) in cases {
        let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 3);
        let [host] = table.seat();
        table.config = other;
        let guest = table.join(Role::Player);
        table.play(&[host], 100);
        assert_eq!(
            table[guest].news,
            [News::Ended(EndReason::Incompatible(name))]
        );
        assert_eq!(table[host].story(), []);
    }
}

#[test]
fn another_version_and_a_room_for_small_messages_are_named() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 2),
        link(20, 0.0),
        4,
    );
    let players = table.seat::<2>();
    for id in players {
        table[id].tamper = Some(Box::new(|_, _, bytes| {
            bytes[0] += 1;
            true
        }));
    }
    table.net.run_for(millis(1000));
    assert_eq!(
        players.map(|id| table[id].ended()),
        [None, Some(EndReason::Incompatible("version"))]
    );

    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 1),
        link(20, 0.0),
        5,
    );
    table.room.max_message = 1000;
    let [host] = table.seat();
    table.net.run_for(millis(100));
    assert_eq!(
        table[host].ended(),
        Some(EndReason::Incompatible("max_message"))
    );
}

#[test]
fn a_second_match_in_the_same_room_ignores_the_first() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 2),
        link(20, 0.0),
        6,
    );
    let players = table.seat::<2>();
    table.play_to(&players, 100);
    table.config.match_id = 1;
    for id in players {
        (table[id].game, table[id].news) = Default::default();
        table.load(id, Role::Player);
        table.net.run_for(millis(1000));
    }
    table.play_to(&players, 100);
    assert!(
        players
            .iter()
            .all(|&id| matches!(table[id].news[..], [News::Started(0, _)]))
    );
}

#[test]
fn a_state_that_outgrows_its_limit_ends_that_session_alone() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(Mode::Strict, 2),
        link(20, 0.0),
        7,
    );
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 50);
    table[guest].game.scenery = vec![0; 5000];
    table.play(&[host], 100);
    assert_eq!(table[guest].ended(), Some(EndReason::StateTooLarge));
    assert!(matches!(
        table[host].story()[..],
        [News::Dropped(1, _, DropReason::Left)]
    ));
}

#[test]
fn settings_outside_their_limits_are_refused_by_name() {
    let config = SessionConfig::new(Mode::Strict, 2);
    let cases = [
        (SessionConfig::new(Mode::Strict, 0), "players"),
        (
            SessionConfig::new(
                Mode::Rollback {
                    window: 61,
                    missing: Missing::Empty,
                },
                2,
            ),
            "window",
        ),
        (config.with_seats(17), "seats"),
        (
            config.with_role(Role::Returning(Player::new(2).unwrap())),
            "role",
        ),
        (
            config.with_delay(InputDelay::Adaptive { min: 5, max: 4 }),
            "delay",
        ),
        (config.with_rate(0), "rate"),
        (config.with_max_input(1025), "max_input"),
        (config.with_max_state(usize::MAX), "max_state"),
        (config.with_keyframe_interval(0), "keyframe_interval"),
        (config.with_spectator_delay(600), "history"),
        (config.with_kept_states(1025), "kept_states"),
        (config.with_catch_up(1), "catch_up"),
    ];
    for (config, name) in cases {
        let error = Session::new(config, 0).unwrap_err();
        assert!(
            matches!(error, ConfigError::OutOfRange { setting, .. } if setting == name),
            "{error}"
        );
    }
    assert_eq!(
        config.with_channels(1, 1).memory(),
        Err(ConfigError::SameChannel)
    );
    assert!(matches!(
        config.with_max_state(16 << 20).memory(),
        Err(ConfigError::Memory { .. })
    ));
    assert_eq!(
        Session::new(config, 0)
            .unwrap()
            .resume(0, &[0; 4097])
            .unwrap_err()
            .limit,
        4096
    );
}

#[test]
fn a_session_in_borrowed_memory_keeps_to_its_limits() {
    let config = SessionConfig::new(Mode::Strict, 1)
        .with_max_input(6)
        .with_max_state(2);
    let mut memory = vec![0xAA; config.memory().unwrap()];
    let short = Session::with_memory(config, 1, &mut memory[1..]);
    assert!(
        matches!(short, Err(ConfigError::Memory { needed, available }) if needed == available + 1)
    );
    let mut session = Session::with_memory(config, 1, &mut memory).unwrap();
    let mut host: Host = Host::new(
        Config::new()
            .with_peers(1)
            .with_memory(Some(1 << 20))
            .with_max_message(9000),
        1,
    )
    .unwrap();
    let mut room: Room = Room::host(&mut host, RoomConfig::new(), 1).unwrap();
    let (parts, mut confirmed) = (Vec::from_iter(1..=11), 0);
    for now in (0..500).map(Instant::from_millis) {
        while let Some(step) = session.poll(now, &mut room, &mut host) {
            match step {
                Step::Input(mut input) => {
                    let outcomes = [&b"abc"[..], b"de", b"f"]
                        .map(|command| input.push(command).map_err(|error| error.limit));
                    assert_eq!(outcomes, [Ok(()), Err(6), Ok(())]);
                }
                Step::Save(mut state) => {
                    [1u8, 2].iter().for_each(|byte| state.encode(byte).unwrap())
                }
                Step::Hash(mut hash) => parts.iter().for_each(|&part| hash.push(part)),
                Step::Keyframe { state, .. } => assert_eq!(state, [1, 2]),
                Step::Confirmed { inputs, hash, .. } => {
                    let commands = inputs.get(Player::new(0).unwrap());
                    assert_eq!(
                        (commands, hash),
                        (
                            Commands::from_bytes(b"\x03abc\x01f"),
                            combine_hashes(&parts)
                        )
                    );
                    confirmed += 1;
                }
                _ => {}
            }
        }
    }
    assert!((27..30).contains(&confirmed));
}

#[test]
fn only_whole_lists_in_their_shortest_form_are_commands() {
    let long = [&[0x80, 1][..], &[7; 128]].concat();
    assert!(Commands::from_bytes(&long).unwrap().iter().eq([&[7; 128]]));
    for bytes in [
        &[1][..],
        &[2, 0],
        &[0x80],
        &[0x80, 0],
        &[0xFF, 0xFF, 1],
        &long[..129],
        &[0; 1025],
    ] {
        assert_eq!(Commands::from_bytes(bytes), None);
    }
}
