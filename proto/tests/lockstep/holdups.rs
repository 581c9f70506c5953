//! Members that would keep others out of a match, or themselves out of its checks.

use std::cell::RefCell;
use std::rc::Rc;

use senet_proto::Delivery;
use senet_proto::codec::{DecodeError, Reader};
use senet_proto::lockstep::{DropReason, EndReason, Mode, Role, SessionConfig};
use senet_proto::room::{MemberId, Target};

use crate::machine::{Flaw, News};
use crate::table::{Id, MODES, Table, Topology, link, millis};

const STATUS: u8 = 0;
const CLAIMS: u8 = 2;
const PIECE: u8 = 5;

fn is(kind: u8, channel: u8, message: &[u8]) -> bool {
    channel == 1 && message[2] & 7 == kind
}

/// A table whose server does not run the game, and that server.
fn served(config: SessionConfig, seed: u64) -> (Table, Id) {
    let table = Table::new(
        Topology::Dedicated(Role::Server),
        config,
        link(20, 0.0),
        seed,
    );
    let server = table.server.unwrap();
    (table, server)
}

fn member(table: &Table, id: Id) -> MemberId {
    table[id].room.me().unwrap()
}

fn send(table: &mut Table, id: Id, control: &[u8]) {
    let node = &mut table.net[id];
    let room = &mut node.program.room;
    room.send(&mut node.host, Target::All, 1, Delivery::Reliable, control)
        .unwrap();
}

#[test]
fn a_newcomer_is_told_when_nobody_is_left_to_give_a_keyframe() {
    for role in [Role::Player, Role::Spectator] {
        for deserted in [true, false] {
            let config = SessionConfig::new(Mode::Strict, 2).with_seats(3);
            let (mut table, _) = served(config.with_spectator_delay(60), 1);
            let players = table.seat::<2>();
            if !deserted {
                table[players[0]].flaw = Flaw::FlipsBit(50);
            }
            table.until(&players, |player| player.confirmed() > 200);
            if deserted {
                players.into_iter().for_each(|id| table.leave(id));
            }
            let late = table.join(role);
            table.net.run_for(millis(4000));
            assert_eq!(table[late].news, [News::Ended(EndReason::BadKeyframe)]);
        }
    }
}

#[test]
fn a_deserted_server_hands_out_an_old_keyframe_that_its_log_still_reaches() {
    let (mut table, _) = served(SessionConfig::new(Mode::Strict, 2), 2);
    let players = table.seat::<2>();
    let spectator = table.join(Role::Spectator);
    table.play_to(&[players[0], players[1], spectator], 400);
    players.into_iter().for_each(|id| table.leave(id));
    table.net.run_for(millis(500));
    let late = table.join(Role::Player);
    table.play(&[spectator, late], 100);
}

/// What the third member of another match, a player there, tells a restarted server.
fn foreign_status(config: SessionConfig) -> Vec<u8> {
    let (mut table, server) = served(config, 3);
    let [_, second, third] = table.gather();
    for id in [second, third] {
        table.load(id, Role::Player);
    }
    table.play_to(&[second, third], 20);
    let (author, status) = (member(&table, third), Rc::new(RefCell::new(None)));
    let heard = status.clone();
    table[server].tamper = Some(Box::new(move |from, channel, bytes| {
        if from == author && is(STATUS, channel, bytes) {
            heard.borrow_mut().get_or_insert(bytes.clone());
        }
        true
    }));
    table.load(server, Role::Server);
    table.net.run_for(millis(500));
    status.take().unwrap()
}

#[test]
fn a_restarted_server_believes_the_players_and_not_the_first_to_speak() {
    for mode in MODES {
        let config = SessionConfig::new(mode, 2);
        let (mut table, server) = served(config, 4);
        let players = table.seat::<2>();
        let spectator = table.join(Role::Spectator);
        table.play_to(&players, 150);
        let (liar, lie) = (member(&table, spectator), foreign_status(config));
        table[server].tamper = Some(Box::new(move |from, channel, bytes| {
            if from == liar && is(STATUS, channel, bytes) {
                bytes.clone_from(&lie);
            }
            true
        }));
        for id in players {
            table.net.suspend(id, millis(300));
        }
        table.load(server, Role::Server);
        table.play(&players, 200);
        assert!(table[server].confirmed() > 300);
        assert_eq!(players.map(|id| table[id].story()), [[], []]);
    }
}

/// Where the attempt starts, in the status of a spectator that needs a keyframe.
fn attempt_bit(status: &[u8]) -> Result<usize, DecodeError> {
    let mut reader = Reader::new(status);
    let _version_match: (u8, u32) = reader.read()?;
    let _kind = reader.read_bits(3)?;
    let _terms: [u32; 11] = reader.read()?;
    let _token_role_flags = reader.read_bits(32 + 3 + 2)?;
    assert!(reader.read::<bool>()?, "it has a need");
    Ok(status.len() * 8 - reader.remaining_bits())
}

#[test]
fn a_spectator_that_keeps_asking_for_keyframes_keeps_nobody_out() {
    let config = SessionConfig::new(Mode::Strict, 2).with_seats(3);
    let (mut table, server) = served(config.with_max_state(101_000).with_kept_states(0), 5);
    table.game.scenery = vec![7; 100_000];
    let players = table.seat::<2>();
    table.play_to(&players, 20);
    let pest = table.join(Role::Spectator);
    table[pest].tamper = Some(Box::new(|_, channel, bytes| !is(PIECE, channel, bytes)));
    let (asker, status) = (member(&table, pest), Rc::new(RefCell::new(Vec::new())));
    let heard = status.clone();
    table[server].tamper = Some(Box::new(move |from, channel, bytes| {
        if from == asker && is(STATUS, channel, bytes) {
            heard.replace(bytes.clone());
        }
        true
    }));
    table.net.run_for(millis(500));
    let (late, mut request) = (table.join(Role::Player), status.take());
    let bit = attempt_bit(&request).unwrap();
    for _ in 0..160 {
        request[bit / 8] ^= 1 << (bit % 8);
        send(&mut table, pest, &request);
        table.net.run_for(millis(50));
    }
    assert_eq!(table[late].seat(), Some(2));
}

#[test]
fn a_donor_that_trickles_pieces_is_passed_over_in_a_takeover() {
    let (mut table, server) = served(SessionConfig::new(Mode::Strict, 2), 6);
    table.game.scenery = vec![7; 4000];
    let players @ [donor, _] = table.seat();
    table.play_to(&players, 150);
    let (slow, first_piece) = (member(&table, donor), Rc::new(RefCell::new(None)));
    let heard = first_piece.clone();
    table[server].tamper = Some(Box::new(move |from, channel, bytes| {
        from != slow
            || !is(PIECE, channel, bytes)
            || heard.borrow_mut().get_or_insert(bytes.clone()) == bytes
    }));
    table.load(server, Role::Server);
    table.net.run_for(millis(500));
    let piece = first_piece.borrow().clone().unwrap();
    for _ in 0..60 {
        send(&mut table, donor, &piece);
        table.net.run_for(millis(100));
    }
    assert!(table[server].confirmed() > 250);
}

#[test]
fn a_player_that_plays_on_without_sending_hashes_loses_its_seat() {
    for mode in MODES {
        let (mut table, server) = served(SessionConfig::new(mode, 2).with_rate(20), 7);
        let players @ [honest, mute] = table.seat();
        table.play_to(&players, 20);
        let muted = member(&table, mute);
        table[server].tamper = Some(Box::new(move |from, channel, bytes| {
            from != muted || !is(CLAIMS, channel, bytes)
        }));
        table.play_to(&[honest], 400);
        let story = table[honest].story();
        assert!(
            matches!(story[..], [News::Dropped(1, 280..330, DropReason::Behind)]),
            "{mode:?}: {story:?}"
        );
    }
}
