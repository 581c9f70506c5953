//! Calls in both directions, and what a world keeps when it changes hands.

use std::sync::{Arc, Mutex};

use senet_proto::codec::DecodeOwned;
use senet_proto::game::{GameEvent, Stack};
use senet_proto::rpc::{Arguments, Call, Returns};
use senet_proto::sim::Fate;
use senet_tests::rooms::{Security, Topology};

use super::rules::{SECRET, Shop, TillRpc};
use super::table::{MachineId, Table};
use crate::ms;

#[track_caller]
pub fn ask<T: DecodeOwned>(
    table: &mut Table<Shop>,
    machine: MachineId<Shop>,
    call: Call<impl Arguments, Returns<T>>,
) -> T {
    let now = table.net.now();
    let ticket = table[machine].game.players_mut()[0]
        .request(now, call)
        .unwrap();
    loop {
        table.net.run_for(ms(50));
        if let Some(outcome) = table[machine].game.players_mut()[0].take_reply(&ticket) {
            return outcome.unwrap();
        }
    }
}

#[test]
fn calls_work_alike_for_a_host_s_own_player_and_its_guests() {
    for topology in Topology::ALL {
        let mut table = Table::new(Shop::default, topology, Security::Tokens, false, 1);
        let machines @ [first, second] = [1, 2].map(|user| table.log_in(user));

        assert_eq!(ask(&mut table, first, TillRpc::pay(3)), 3);
        assert_eq!(ask(&mut table, second, TillRpc::pay(4)), 7);
        assert_eq!(ask(&mut table, second, TillRpc::look_up()), Some(2));
        table[second].game.players_mut()[0]
            .call(TillRpc::ring())
            .unwrap();
        table.net.run_for(ms(2000));

        let (ringer, now) = (table[second].player().player().unwrap(), table.net.now());
        assert_eq!(
            machines.map(|machine| table[machine].player().local.rings.clone()),
            [[ringer]; 2]
        );
        let [a, b] = machines.map(|machine| table[machine].game.session().time(now).unwrap());
        assert!((a - b).max(b - a) < ms(10), "{topology:?}: {a:?} and {b:?}");
    }
}

#[test]
fn a_host_that_leaves_hands_on_its_very_last_state_and_calls_wait_for_the_next() {
    for topology in Topology::MIGRATING {
        let mut table = Table::new(Shop::default, topology, Security::Plain, false, 2);
        let [host, rest @ ..] = [1, 2, 3].map(|user| table.log_in(user));
        let avatars = rest.map(|machine| table[machine].player().avatar());

        table[host].game.world_mut().unwrap().rules.total = 40;
        table.leave(host);
        table.until(&rest, |machine| {
            machine.game.session().room().members().count() == 2
        });

        assert_eq!(
            ask(&mut table, rest[1], TillRpc::pay(2)),
            42,
            "{topology:?}"
        );
        table.until(&rest, |machine| machine.plays());
        assert_eq!(
            rest.map(|machine| table[machine].player().avatar()),
            avatars
        );
        assert_eq!(table.world(&rest).objects().count(), 2);
    }
}

#[test]
fn the_players_who_carry_a_world_to_a_successor_cannot_read_it() {
    let mut table = Table::new(
        Shop::default,
        Topology::Dedicated,
        Security::Plain,
        false,
        3,
    );
    let (player, tape) = (table.log_in(1), Arc::new(Mutex::new(Vec::new())));
    let recording = Arc::clone(&tape);
    table
        .net
        .link(table.server.unwrap(), player)
        .set_script(move |_, datagram| {
            recording.lock().unwrap().extend_from_slice(datagram);
            Fate::Pass
        });
    ask(&mut table, player, TillRpc::pay(1));

    table.drain(player);

    assert_eq!(ask(&mut table, player, TillRpc::pay(1)), 2);
    assert_eq!(table.world(&[]).rules.secret, SECRET);
    // The codec does not align the rules' state.
    let tape = tape.lock().unwrap();
    for shift in 0..8 {
        let shifted = tape
            .windows(2)
            .map(|pair| (u16::from_le_bytes([pair[0], pair[1]]) >> shift) as u8);
        assert!(
            !shifted
                .collect::<Vec<_>>()
                .windows(8)
                .any(|bytes| bytes == SECRET)
        );
    }
}

#[test]
fn a_new_level_waits_for_each_player_to_load_it() {
    let mut table = Table::new(Shop::default, Topology::Listen, Security::Plain, false, 4);
    let machines @ [host, guest] = [1, 2].map(|user| table.log_in(user));
    table[host].game.world_mut().unwrap().change_level(7);
    table.until(&machines, |machine| {
        machine
            .events
            .contains(&GameEvent::Level { local: 0, level: 7 })
    });

    for (loaded, machine) in [guest, host].into_iter().enumerate() {
        table.net.run_for(ms(1000));
        assert_eq!(table.world(&machines).objects().count(), loaded);
        let now = table.net.now();
        table[machine].game.players_mut()[0].ready(now);
        table.until(&[machine], |machine| {
            machine.plays() && machine.game.ended().is_none()
        });
    }
}
