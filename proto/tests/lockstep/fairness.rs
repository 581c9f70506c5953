//! Commit and reveal.

use std::cell::Cell;
use std::rc::Rc;

use senet_proto::codec::Reader;
use senet_proto::lockstep::{
    DropReason, EndReason, Foul, InputDelay, Mode, Role, Session, SessionConfig, Tick,
};

use crate::machine::News;
use crate::table::{Id, Table, Topology, link, millis};

const SECRET: [u8; 6] = *b"attack";

fn table(players: usize, seed: u64) -> Table {
    Table::new(
        Topology::Mesh,
        SessionConfig::new(Mode::CommitReveal, players),
        link(20, 0.0),
        seed,
    )
}

/// Whether `SECRET` is in `bytes`, starting at any bit.
fn shows_secret(bytes: &[u8]) -> bool {
    (0..8).any(|shift| {
        let pairs = bytes
            .windows(2)
            .map(|pair| (u16::from_le_bytes([pair[0], pair[1]]) >> shift) as u8);
        Vec::from_iter(pairs)
            .windows(SECRET.len())
            .any(|window| window == SECRET)
    })
}

#[test]
fn no_input_is_shown_to_a_player_that_has_yet_to_commit() {
    for (mode, leaks) in [(Mode::Strict, true), (Mode::CommitReveal, false)] {
        let mut table = Table::new(
            Topology::Mesh,
            SessionConfig::new(mode, 3),
            link(20, 0.0),
            1,
        );
        table.script = |seat, _| Vec::from_iter((seat == 0).then(|| SECRET.to_vec()));
        let players @ [first, second, peeker] = table.seat();
        let (seen, member) = (Rc::new(Cell::new(false)), table[peeker].room.me());
        let eyes = seen.clone();
        table[peeker].tamper = Some(Box::new(move |_, _, bytes| {
            eyes.set(eyes.get() || shows_secret(bytes));
            true
        }));
        for id in [first, second] {
            table[id].tamper = Some(Box::new(move |from, channel, _| {
                Some(from) != member || channel == 1
            }));
        }
        table.net.run_for(millis(1500));
        assert!(!table[first].given.is_empty());
        assert_eq!(seen.get(), leaks);

        (table[first].tamper, table[second].tamper) = (None, None);
        table.play_to(&players, 20);
        assert!(seen.get());
    }
}

#[test]
fn the_tick_rate_does_not_fall_to_the_round_trip() {
    let mut table = table(3, 2);
    table.net.set_conditions(link(150, 0.0));
    let players = table.seat::<3>();
    table.play_to(&players, 60);
    let before = table[players[1]].confirmed();
    table.net.run_for(millis(5000));
    assert!((297..=303).contains(&(table[players[1]].confirmed() - before)));
}

#[test]
fn every_player_has_a_share_in_the_seed() {
    let seed = |secrets: [u64; 3]| {
        let mut table = table(3, 3);
        let players = table.gather::<3>();
        for (id, secret) in players.into_iter().zip(secrets) {
            table[id].session = Some(Session::new(table.config, secret).unwrap());
        }
        table.play_to(&players, 5);
        assert!(
            players
                .iter()
                .all(|&id| table[id].news == table[players[0]].news)
        );
        table[players[0]].news.clone()
    };
    assert_eq!(seed([1, 2, 3]), seed([1, 2, 3]));
    for secrets in [[9, 2, 3], [1, 9, 3], [1, 2, 9]] {
        assert_ne!(seed(secrets), seed([1, 2, 3]));
    }
}

/// Checks that `honest` play on without seat 2, which is named for `foul`. Returns its tick.
#[track_caller]
fn assert_named(table: &mut Table, honest: [Id; 2], cheat: Id, foul: Foul) -> Tick {
    table.play(&honest, 100);
    let reason = DropReason::Foul(foul);
    let story = table[honest[0]].story();
    let [News::Foul(2, tick, named), News::Dropped(2, dropped, why)] = story[..] else {
        panic!("{story:?}");
    };
    assert!(
        (named, why) == (foul, reason) && dropped.abs_diff(tick) < 4,
        "{story:?}"
    );
    assert_eq!(table[honest[1]].story().last(), story.last());
    assert_eq!(table[cheat].ended(), Some(EndReason::Removed(reason)));
    tick
}

/// Whether a packet's head announces a run of inputs.
fn has_inputs(packet: &[u8]) -> bool {
    let mut reader = Reader::new(packet);
    // The request for a feed is a varint, of one byte in so short a match.
    let fields = [16, 16, 10, 8, 16, 16, 16]
        .map(|width| reader.read_bool().unwrap().then(|| reader.read_bits(width)));
    fields[6].is_some()
}

#[test]
fn a_false_reveal_names_its_player() {
    for from_tick in [0, 100] {
        let mut table = table(3, 4);
        let players @ [first, second, cheat] = table.seat();
        if from_tick > 0 {
            table.play_to(&players, from_tick);
        }
        let member = table[cheat].room.me();
        for id in [first, second] {
            // The end of a packet with inputs is the salt of its newest.
            table[id].tamper = Some(Box::new(move |from, channel, bytes| {
                if Some(from) == member && channel == 0 && has_inputs(bytes) {
                    *bytes.iter_mut().nth_back(6).unwrap() ^= 1;
                }
                true
            }));
        }
        let tick = assert_named(&mut table, [first, second], cheat, Foul::FalseReveal);
        assert!((from_tick..from_tick + 15).contains(&tick));
        assert!(matches!(
            table[second].story()[0],
            News::Foul(2, _, Foul::FalseReveal)
        ));
    }
}

#[test]
fn a_withheld_reveal_or_share_of_the_seed_names_its_player() {
    for from_tick in [0, 100] {
        let mut table = table(3, 5);
        let players @ [first, second, cheat] = table.seat();
        if from_tick > 0 {
            table.play_to(&players, from_tick);
        }
        // Deaf to the others' commitments, it commits and never reveals.
        table[cheat].tamper = Some(Box::new(|_, channel, _| channel == 1));
        let tick = assert_named(&mut table, [first, second], cheat, Foul::WithheldReveal);
        assert!(tick == 0 || (100..115).contains(&tick) && from_tick > 0);
    }
}

#[test]
fn nobody_is_named_for_waiting_on_a_player_that_crashed() {
    let mut table = table(3, 6);
    let players @ [first, second, victim] = table.seat();
    table.play_to(&players, 100);
    // The second lacks commitments that the leader has, and so must not reveal.
    table.cut(victim, second, true);
    table.net.run_for(millis(100));
    table.net.remove(victim);
    table.play(&[first, second], 100);
    for id in [first, second] {
        assert!(matches!(
            table[id].story()[..],
            [News::Dropped(2, _, DropReason::Left)]
        ));
    }
}

#[test]
fn a_player_that_falls_silent_but_stays_in_the_room_is_named_alone() {
    let mut table = table(3, 8);
    let players @ [first, second, cheat] = table.seat();
    table.play_to(&players, 100);
    table[cheat].frame_time = millis(20_000);
    table.until(&[cheat], |cheat| cheat.ended().is_some());
    assert_named(&mut table, [first, second], cheat, Foul::WithheldReveal);
}

#[test]
fn nobody_is_named_when_a_link_between_players_breaks_or_a_player_is_deaf_for_a_while() {
    for deafens in [false, true] {
        let mut table = table(3, 10);
        let players @ [first, second, third] = table.seat();
        table.play_to(&players, 50);
        table.cut(second, third, true);
        if deafens {
            table.cut(first, third, true);
            table.net.run_for(millis(3000));
            table.cut(first, third, false);
            table.cut(second, third, false);
        } else {
            table.cut(third, second, true);
        }
        table.net.run_for(millis(10_000));
        assert_eq!(players.map(|id| table[id].story()), [[], [], []]);
        table.play(&players, 100);
    }
}

#[test]
fn patience_runs_out_for_the_player_that_withholds_however_early_it_commits() {
    let mut table = table(3, 11);
    table.config = table.config.with_patience(Some(millis(1500)));
    let players @ [first, second, cheat] = table.seat();
    table.config = table.config.with_delay(InputDelay::Fixed(30));
    table.load(cheat, Role::Player);
    table.play_to(&players, 100);
    table[cheat].tamper = Some(Box::new(|_, channel, _| channel == 1));
    table.net.run_for(millis(3000));
    let story = table[first].story();
    assert!(
        matches!(story[..], [News::Dropped(2, _, DropReason::Behind)]),
        "{story:?}"
    );
    table.play(&[first, second], 100);
}
