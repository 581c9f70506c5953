//! Games that block their thread, as while they load a level.

use senet_proto::room::EndReason;
use senet_proto::sim::Rng;
use senet_tests::rooms::{Seen, Topology};

use crate::{assert_all_counted, clean, lossy, ms, start_counting};

#[test]
fn a_listen_room_whose_members_all_load_a_level_stays_one_and_loses_nothing() {
    for (guest_blocks, host_blocks) in [(4000, 5500), (8000, 9500)] {
        let mut party = clean(Topology::Listen);
        let players @ [host, guest, _] = party.gather();
        start_counting(&mut party, &players);
        party.net.run_for(ms(500));

        party.net.suspend(guest, ms(guest_blocks));
        party.net.suspend(host, ms(host_blocks));
        party.net.run_for(ms(30_000));

        assert!(
            players
                .iter()
                .all(|&player| !party[player].seen.contains(&Seen::Migrating))
        );
        assert_all_counted(&mut party, &players);
        party.assert_room(&players, 1);
    }
}

#[test]
fn however_long_anyone_blocks_there_is_never_a_second_room() {
    let mut dropped = 0;
    for seed in 0..60 {
        let (mut party, mut rng) = (lossy(Topology::Listen, seed), Rng::new(seed));
        let players = party.gather::<3>();
        for player in players {
            party.net.run_for(rng.duration(ms(500)));
            if rng.chance(0.6) {
                party.net.suspend(player, rng.duration(ms(20_000)));
            }
        }
        party.net.run_for(ms(90_000));

        let (inside, out): (Vec<_>, Vec<_>) = players
            .into_iter()
            .partition(|&player| party[player].ended().is_none());
        let authorities = inside
            .iter()
            .filter(|&&player| party[player].room.is_authority());
        let stories = players.map(|player| party[player].story());
        assert_eq!(
            authorities.count(),
            inside.len().min(1),
            "seed {seed}: {stories:#?}"
        );
        assert!(
            out.iter()
                .all(|&player| party[player].ended() == Some(EndReason::Lost)),
            "seed {seed}: {stories:#?}"
        );
        dropped += out.len();
    }
    assert!((20..150).contains(&dropped), "{dropped} were dropped");
}
