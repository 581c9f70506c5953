//! The game hears whom the match is waiting for.

use senet_proto::lockstep::{Role, SessionConfig};

use crate::table::{MODES, ROLLBACK, TIMEOUT, Table, Topology, link, millis};

#[test]
fn a_crash_is_reported_within_500_ms_with_its_deadline_and_so_is_the_resumption() {
    for topology in [
        Topology::Relay,
        Topology::Mesh,
        Topology::Listen,
        Topology::Dedicated(Role::Server),
    ] {
        for (mode, seat) in MODES.into_iter().flat_map(|mode| [(mode, 0), (mode, 2)]) {
            let mut table = Table::new(topology, SessionConfig::new(mode, 3), link(30, 0.02), 1);
            let mut players = table.seat::<3>().to_vec();
            table.play_to(&players, 100);
            players.iter().for_each(|&id| table[id].waits.clear());
            let (crash, victim) = (table.net.now(), table.net.remove(players.remove(seat)));
            table.play(&players, 400);

            let hosts = victim.program.room.is_authority();
            for &id in &players {
                let case = format!(
                    "{mode:?} on {topology:?}, seat {seat} at {crash:?}: {:?}",
                    table[id].waits
                );
                if mode == TIMEOUT && !hosts {
                    assert_eq!(table[id].waits, [], "nobody waits for it");
                    continue;
                }
                let [(told, Some((seats, Some(until)))), .., (resumed, None)] =
                    &table[id].waits[..]
                else {
                    panic!("{case}");
                };
                assert!(*told - crash <= millis(500) && seats == &[seat], "{case}");
                // A room waits twice as long for its host, so that a stall does not split it.
                let longest = millis(if hosts { 10_200 } else { 5200 });
                assert!(
                    *until - crash < longest && *resumed < *until + millis(1200),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn a_player_that_stays_in_the_room_is_awaited_without_a_deadline_or_until_the_patience_ends() {
    for patience in [None, Some(millis(2000))] {
        let config = SessionConfig::new(ROLLBACK, 2).with_patience(patience);
        let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 2);
        let players @ [host, guest] = table.seat();
        table.play_to(&players, 100);
        let stopped = table.net.now();
        table[guest].frame_time = millis(15_000);
        table.net.run_for(millis(100));
        table[guest].frame_time = millis(0);
        table.play(&[host], 1200);
        let waits = &table[host].waits;
        let is_expected = match (patience, &waits[..]) {
            (None, [(_, Some((_, Some(_)))), (_, Some((_, None))), (_, None)]) => true,
            (Some(_), [(_, Some((_, Some(until)))), (_, None)]) => *until - stopped < millis(2200),
            _ => false,
        };
        assert!(is_expected && table[guest].waits.is_empty(), "{waits:?}");
    }
}
