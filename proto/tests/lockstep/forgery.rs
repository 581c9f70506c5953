//! A host that tries to get round commit and reveal with what only a leader sends.

use std::cell::RefCell;
use std::rc::Rc;

use senet_proto::Delivery;
use senet_proto::codec::{DecodeError, Reader, Writer};
use senet_proto::lockstep::{Mode, Role, SessionConfig, Tick};
use senet_proto::room::Target;

use crate::table::{Id, Table, Topology, link, millis};

fn table(players: usize, seed: u64) -> Table {
    let config = SessionConfig::new(Mode::CommitReveal, players);
    Table::new(Topology::Mesh, config, link(20, 0.0), seed)
}

/// A packet with no acks, requests or streams, and from `first` on 100 frames of empty seats.
fn empty_frames(first: Tick) -> Vec<u8> {
    let mut buffer = [0; 32];
    let mut writer = Writer::new(&mut buffer);
    for (value, bits) in [(0, 7), (1, 1), (first.into(), 16), (0, 50), (0, 50), (3, 2)] {
        writer.write_bits(value, bits).unwrap();
    }
    writer.finish().to_vec()
}

/// Keeps all packets from `id` for a while, and returns the end of its log.
fn starve(table: &mut Table, id: Id) -> Tick {
    table[id].tamper = Some(Box::new(|_, channel, _| channel == 1));
    table.net.run_for(millis(500));
    table[id].confirmed()
}

/// Gives `id` this packet in place of its next, and none after it.
fn slip(table: &mut Table, id: Id, packet: Vec<u8>) {
    let mut packet = Some(packet);
    table[id].tamper = Some(Box::new(move |_, channel, bytes| {
        channel == 1 || packet.take().map(|packet| *bytes = packet).is_some()
    }));
    table.net.run_for(millis(100));
    table[id].tamper = None;
}

/// The first bits of the nonce and of seat 0's token, in a roster update that has no ballot and no verdict.
fn nonce_and_token(update: &[u8]) -> Result<[usize; 2], DecodeError> {
    let mut reader = Reader::new(update);
    let place = |reader: &Reader<'_>| update.len() * 8 - reader.remaining_bits();
    reader.read::<(u8, u32)>()?;
    assert_eq!(reader.read_bits(3)?, 1, "a roster update");
    let (_terms, _asks, ballot, roster): ([u32; 11], bool, bool, bool) = reader.read()?;
    let _term_version_author: [u32; 3] = reader.read()?;
    let nonce = place(&reader);
    for bits in [32, 32, 1, 31, 31, 16, 16] {
        reader.read_bits(bits)?;
    }
    let (verdict, occupied, _member): (bool, bool, u32) = reader.read()?;
    assert!(roster && occupied && !ballot && !verdict);
    Ok([nonce, place(&reader)])
}

#[test]
fn a_roster_cannot_change_the_nonce_or_reopen_a_seat_once_inputs_are_revealed() {
    for field in 0..2 {
        let mut table = table(2, 1);
        let players @ [host, guest] = table.seat();
        let last = Rc::new(RefCell::new(Vec::new()));
        let heard = last.clone();
        table[guest].tamper = Some(Box::new(move |_, channel, bytes| {
            if channel == 1 {
                heard.replace(bytes.clone());
            }
            true
        }));
        table.play_to(&players, 50);

        let mut update = last.take();
        let bit = nonce_and_token(&update).unwrap()[field];
        update[bit / 8] ^= 1 << (bit % 8);
        let node = &mut table.net[host];
        let room = &mut node.program.room;
        room.send(&mut node.host, Target::All, 1, Delivery::Reliable, &update)
            .unwrap();
        table.net.run_for(millis(200));
        assert_eq!(table[guest].session().stats().malformed, 1);
        table.play(&players, 50);
        assert_eq!(players.map(|id| table[id].story()), [[], []]);
    }
}

#[test]
fn a_player_cannot_be_talked_out_of_its_state() {
    let mut table = table(2, 4);
    let players @ [_, guest] = table.seat();
    table.play_to(&players, 150);
    let end = starve(&mut table, guest);
    // Nothing but "the frame that you need has left my log", which would call for a keyframe.
    let expired = (1 << 4 | end << 5).to_le_bytes()[..3].to_vec();
    slip(&mut table, guest, expired);
    table.play(&players, 50);
    assert_eq!(table[guest].session().stats().malformed, 0);
    assert_eq!(table[guest].news.len(), 1, "it starts only once");
}

#[test]
fn a_feed_cannot_leave_out_a_player_that_has_a_seat() {
    let mut table = table(2, 2);
    let players @ [host, _] = table.seat();
    let spectator = table.join(Role::Spectator);
    table.play_to(&[host, spectator], 50);
    let end = starve(&mut table, spectator);
    slip(&mut table, spectator, empty_frames(end));
    assert_eq!(table[spectator].session().inputs(end), None);
    table.play(&[players[0], players[1], spectator], 50);
}

#[test]
fn a_player_that_lacks_the_last_frames_of_a_seat_can_check_them_though_another_wants_it() {
    let mut table = table(3, 3);
    let players @ [host, victim, slow] = table.seat();
    table.play_to(&players, 50);
    let heir = table.join(Role::Player);
    let end = starve(&mut table, slow);
    assert!(table[host].confirmed() > end);
    table.leave(victim);
    table.net.run_for(millis(1500));
    table[slow].tamper = None;
    table.until(&[heir], |heir| heir.seat() == Some(1));
    table.play(&[host, slow, heir], 100);
    assert_eq!(table[slow].session().stats().malformed, 0);
}

#[test]
fn a_feed_cannot_run_ahead_of_what_a_player_has_revealed() {
    let mut table = table(2, 9);
    let players @ [_, guest] = table.seat();
    table.play_to(&players, 50);
    let end = starve(&mut table, guest);
    slip(&mut table, guest, empty_frames(end));
    assert_eq!(table[guest].session().stats().malformed, 1);
    assert_eq!(table[guest].session().inputs(end), None);
    table.play(&players, 50);
}

#[test]
fn a_feed_cannot_slip_in_an_input_that_was_not_committed_to() {
    let mut table = table(2, 7);
    let players @ [host, guest] = table.seat();
    table.play_to(&players, 50);
    // A stall makes the guest ask for frames. They end the packet, and the last is then spoilt.
    table[guest].tamper = Some(Box::new(|_, channel, _| channel == 1));
    table.net.run_for(millis(1000));
    let mut spoilt = false;
    table[guest].tamper = Some(Box::new(move |_, channel, bytes| {
        if channel == 0 && !std::mem::replace(&mut spoilt, true) {
            *bytes.iter_mut().nth_back(6).unwrap() ^= 1;
        }
        true
    }));
    table.play(&players, 50);
    assert_eq!(table[guest].session().stats().malformed, 1);
    assert_eq!(
        (table[host].story(), table[guest].story()),
        (vec![], vec![])
    );
}

#[test]
fn a_commitment_that_is_changed_on_its_way_is_not_taken_and_gets_nobody_named() {
    let mut table = table(3, 5);
    let players @ [host, guest, framed] = table.seat();
    table.play_to(&players, 50);
    // A head takes under 12 bytes, and a run of commitments comes first.
    let (member, mut left) = (table[framed].room.me(), 20);
    table[guest].tamper = Some(Box::new(move |from, channel, bytes| {
        if Some(from) == member && channel == 0 && bytes.len() > 90 && left > 0 {
            (bytes[16], left) = (!bytes[16], left - 1);
        }
        true
    }));
    table.play(&players, 100);
    assert!(table[guest].session().stats().unverified >= 10);
    assert_eq!([host, guest].map(|id| table[id].story()), [[], []]);
}
