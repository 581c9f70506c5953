//! What a room makes of messages that no room would send.

use senet_proto::Delivery;
use senet_proto::codec::{self, Writer};
use senet_proto::room::{CONNECT_DATA, EndReason, Label, LabelError, LeaveReason, Profile};
use senet_proto::sim::{Recorder, Rng};
use senet_tests::rooms::{HOST, Party, PlayerId, Seen, Topology, play_script};

use crate::{clean, id, ms};

/// Sends `bytes` as they are from `player` to the room's server.
fn send_raw(party: &mut Party, player: PlayerId, bytes: &[u8]) {
    let (server, host) = (party.server.unwrap(), &mut party.net[player].host);
    let peer = host
        .peers()
        .find(|&peer| host.peer(peer).unwrap().route.remote == server)
        .unwrap();
    host.send(peer, 0, Delivery::Reliable, bytes).unwrap();
}

/// A message of these `(value, bits)` fields, as `docs/rooms-wire.md` lays them out.
fn message(fields: &[(u64, u32)], tail: &[u8]) -> Vec<u8> {
    let mut buffer = [0; 64];
    let mut writer = Writer::new(&mut buffer);
    fields
        .iter()
        .for_each(|&(value, bits)| writer.write_bits(value, bits).unwrap());
    [writer.finish(), tail].concat()
}

fn game_message(from: u64, to: u64, payload: &[u8]) -> Vec<u8> {
    message(&[(0, 3), (from, 8), (0, 2), (to, 8)], payload)
}

#[test]
fn a_member_that_sends_garbage_too_much_or_in_another_s_name_is_removed() {
    for topology in Topology::ALL {
        for bad in [
            vec![],
            vec![0xff; 9],
            game_message(2, 1, b"forged"),
            game_message(3, 1, &[0; (64 << 10) + 1]),
        ] {
            let mut party = clean(topology);
            let [authority, other, culprit] = party.gather();

            send_raw(&mut party, culprit, &game_message(3, 1, b"genuine"));
            party.net.run_for(ms(200));
            send_raw(&mut party, culprit, &bad);

            party.until(&[culprit], |player| player.ended().is_some());
            assert_eq!(
                party[culprit].ended(),
                Some(EndReason::ProtocolViolation),
                "{topology:?}"
            );
            party.net.run_for(ms(200));
            assert!(party[authority].heard().eq([(3, &b"genuine"[..])]));
            party.assert_room(&[authority, other], 1);
            assert_eq!(
                party[other].changes().last(),
                Some(&Seen::Left(3, LeaveReason::Kicked))
            );
        }
    }
}

#[test]
fn a_direct_link_carries_only_its_own_member_s_messages() {
    let mut party = clean(Topology::Mesh);
    let [_, receiver, sender] = party.gather();
    let link = party[sender].room.peer(id(2)).unwrap();

    for from in [1, 3] {
        party.net[sender]
            .host
            .send(
                link,
                0,
                Delivery::Reliable,
                &game_message(from, 2, b"hello"),
            )
            .unwrap();
    }
    party.net.run_for(ms(200));

    assert!(party[receiver].heard().eq([(3, &b"hello"[..])]));
}

#[test]
fn an_order_counts_only_from_the_authority() {
    let close = message(&[(2, 3), (6, 3), (4, 3)], &[]);
    let mut party = clean(Topology::Relay);
    let players = party.gather::<3>();

    send_raw(&mut party, players[1], &close);
    party.net.run_for(ms(200));
    party.assert_room(&players, 1);
    send_raw(&mut party, players[0], &close);

    party.until(&players, |player| player.ended() == Some(EndReason::Closed));
}

#[test]
fn a_call_without_the_right_pass_is_hung_up_on() {
    let mut party = clean(Topology::Listen);
    let players = party.gather::<3>();
    let stranger = party.net.add_host(HOST, Recorder::default());
    let (peer, _) = party.net.connect(stranger, players[1]).unwrap();

    let call = message(&[(5, 3), (0, 2), (3, 8), (0, 32), (0, 32)], &[]);
    party.net[stranger]
        .host
        .send(peer, 0, Delivery::Reliable, &call)
        .unwrap();
    party.net.run_for(ms(500));

    assert_eq!(party.net[stranger].host.peers().count(), 0);
    party.assert_room(&players, 1);
}

#[test]
fn connections_that_never_join_are_closed_and_keep_nobody_out() {
    for topology in [Topology::Dedicated, Topology::Relay] {
        let mut party = clean(topology);
        let [founder] = party.gather();
        let (now, server) = (party.net.now(), party.server.unwrap());
        let idlers: Vec<_> = (0..20)
            .map(|_| party.net.add_host(HOST, Recorder::default()))
            .collect();
        for &idler in &idlers {
            party.net[idler]
                .host
                .connect(now, server, CONNECT_DATA)
                .unwrap();
        }
        party.net.run_for(ms(1000));
        let connected = |party: &Party| {
            idlers
                .iter()
                .filter(|&&idler| party.net[idler].host.peers().count() > 0)
                .count()
        };
        assert!(connected(&party) >= 16);

        let [member] = party.gather();
        party.net.run_for(party.config.join_timeout);

        assert_eq!(connected(&party), 0);
        party.assert_room(&[founder, member], 1);
    }
}

#[test]
fn a_label_holds_no_control_code_however_it_is_made() {
    for text in ["\x1b[2J", "two\nlines", "\u{9b}", "\u{202e}"] {
        assert_eq!(Label::new(text), Err(LabelError::ControlCharacter));
        assert!(codec::decode::<Label>(&codec::encode_to_vec(text).unwrap()).is_err());
    }
    assert_eq!(Label::new("é 日本").unwrap().to_string(), "é 日本");
    assert_eq!(
        Label::new(&"x".repeat(49)).unwrap_err().to_string(),
        "is longer than 48 bytes"
    );
    assert!(codec::decode::<Profile>(&codec::encode_to_vec(&[0u8; 33][..]).unwrap()).is_err());
}

/// A valid message of each kind.
fn golden_messages() -> Vec<Vec<u8>> {
    let golden = include_str!("../../../proto/netcode/src/room/message/golden.txt");
    golden
        .lines()
        .map(|line| hex::decode(line.split_once(' ').unwrap().1).unwrap())
        .collect()
}

#[test]
fn messages_that_are_out_of_place_or_damaged_break_no_rule() {
    let (messages, mut events) = (golden_messages(), 0);
    for seed in 0..120 {
        let mut rng = Rng::new(seed);
        let mut script = vec![seed as u8];
        for _ in 0..25 {
            let mut message = messages[rng.below(messages.len() as u64) as usize].clone();
            let byte = rng.below(message.len() as u64) as usize;
            message[byte] ^= u8::from(rng.chance(0.3)) << rng.below(8);
            script.extend([
                rng.next_u64() as u8,
                rng.next_u64() as u8,
                message.len() as u8,
            ]);
            script.extend(message);
        }
        events += play_script(&script);
    }
    assert!(
        events > 120 * 20,
        "the scripts did too little: {events} events"
    );
}
