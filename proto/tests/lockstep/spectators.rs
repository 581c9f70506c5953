//! Spectators of a match that its players host.

use senet_proto::lockstep::{EndReason, Role, SessionConfig};
use senet_proto::room::MemberId;

use crate::table::{MODES, ROLLBACK, Table, Topology, link, millis};

#[test]
fn a_spectator_5_s_behind_sees_every_tick_after_the_players_have_left() {
    let mut seed = 0;
    for topology in [Topology::Relay, Topology::Mesh, Topology::Listen] {
        // How long after the host the other player leaves.
        for gap in [-500_i64, -20, 0, 60, 130, 200, 1000] {
            seed += 1;
            let (mode, can_host) = (MODES[seed % 4], seed % 3 == 0);
            let config = SessionConfig::new(mode, 2).with_spectator_delay(300);
            let mut table = Table::new(topology, config, link(20, 0.03), seed as u64);
            let mut players @ [host, _] = table.seat();
            table.room.can_host = can_host;
            let spectator = table.join(Role::Spectator);
            let end = if gap == 0 { 900 } else { 400 };
            table.play_to(&players, end);
            let hash = table[host].hashes[&end];
            players.rotate_left(usize::from(gap < 0));
            table.leave(players[0]);
            table.net.run_for(millis(gap.unsigned_abs()));
            let case = format!("{mode:?} on {topology:?}, {gap} ms");
            let present = table[players[1]].confirmed();
            assert!(table[spectator].confirmed() + 280 < present, "{case}");
            table.leave(players[1]);

            table.net.run_for(millis(2500));
            assert_eq!(
                players.map(|id| table[id].ended()),
                [Some(EndReason::RoomEnded); 2],
                "{case}"
            );
            assert!(
                table[spectator].confirmed() + 100 < present,
                "{case}: it keeps its pace"
            );
            table.net.run_for(millis(4000));
            assert_eq!(table[spectator].hashes.get(&end), Some(&hash), "{case}");
            assert_eq!(
                table[spectator].ended(),
                (!can_host).then_some(EndReason::RoomEnded)
            );
        }
    }
}

#[test]
fn a_game_that_stops_polling_its_session_still_leaves_promptly() {
    let config = SessionConfig::new(ROLLBACK, 2).with_spectator_delay(60);
    let mut table = Table::new(Topology::Relay, config, link(20, 0.0), 1);
    let players @ [host, _] = table.seat();
    table.join(Role::Spectator);
    table.play_to(&players, 100);
    table[host].session = None;
    table.leave(host);
    table.net.run_for(millis(500));
    assert_eq!(table[host].room.me(), None);
}

#[test]
fn a_spectator_that_cannot_host_is_never_the_authority_though_it_is_first() {
    for topology in [Topology::Relay, Topology::Mesh] {
        let config = SessionConfig::new(ROLLBACK, 2).with_spectator_delay(120);
        let mut table = Table::new(topology, config, link(20, 0.0), 2);
        table.room.can_host = false;
        let spectators = [(); 2].map(|()| table.join(Role::Spectator));
        table.net.run_for(millis(20_000));
        assert_eq!(spectators.map(|id| table[id].room.authority()), [None; 2]);

        table.room.can_host = true;
        let players @ [first, _] = table.seat();
        table.play_to(&players, 300);
        assert_eq!(table[first].room.me(), Some(MemberId::new(3)));
        for id in spectators {
            assert_eq!(table[id].room.authority(), table[first].room.me());
            assert!((160..=185).contains(&table[id].confirmed()));
        }
        let stalls = table.stalls(&players);
        table.net.remove(spectators[0]);
        table.play(&players, 600);
        assert_eq!(table.stalls(&players), stalls);
    }
}
