//! The dials that a room makes itself, on hosts that demand keys and tokens.

use senet_proto::room::{RelayConfig, Room};
use senet_proto::sim::Conditions;
use senet_tests::rooms::{Party, Security, Seen, Topology};

use crate::{assert_all_counted, id, ms, start_counting};

fn parties(topology: Topology) -> impl Iterator<Item = (Party, Security)> {
    let link = Conditions::new().with_delay(ms(20)).with_loss(0.03);
    let securities = [Security::SharedKey, Security::ServerKey, Security::Tokens];
    (securities.into_iter().zip(1..))
        .map(move |(security, seed)| (Party::secured(topology, security, link, seed), security))
}

#[test]
fn every_link_of_a_mesh_comes_up() {
    for (mut party, _) in parties(Topology::Mesh) {
        let players = party.gather::<3>();
        party.until(&players, |player| {
            let room = &player.room;
            room.members()
                .filter_map(|member| room.peer(member))
                .count()
                == 2
        });
        party.assert_room(&players, 1);
    }
}

#[test]
fn the_guests_of_a_host_that_dies_stay_one_room_and_keep_their_identities() {
    for (mut party, security) in parties(Topology::Listen) {
        let [host, guests @ ..] = party.gather::<4>();
        party.net.remove(host);
        party.assert_room(&guests, 2);

        let expected = (security == Security::Tokens).then(|| Security::identity(4));
        assert!(
            guests
                .iter()
                .all(|&guest| party[guest].room.identity(id(4)) == expected)
        );
    }
}

#[test]
fn members_and_newcomers_follow_a_draining_server() {
    for topology in [Topology::Dedicated, Topology::Relay, Topology::Mesh] {
        for (mut party, security) in parties(topology) {
            let mut players = party.gather::<4>().to_vec();
            let (new, now) = (players[0], party.net.now());
            let (address, new) = if let Some(old) = party.relay {
                let config =
                    RelayConfig::new().with_handover_key(party.config.handover_key.unwrap());
                let address = party.add_relay(config, 1).address();
                let (successor, node) = (party.successor(address), &mut party.net[old]);
                node.program.relay.drain(now, &mut node.host, successor);
                (address, new)
            } else {
                let new = party.add(None, Room::succeed);
                let successor = party.successor(new.address());
                party
                    .act(players[0], |room, host, now| {
                        room.drain(now, host, successor)
                    })
                    .unwrap();
                (new.address(), new)
            };
            let late = party.start();
            start_counting(&mut party, &players[1..]);

            party.until(&players[1..], |player| {
                player.seen.contains(&Seen::Moved(address))
            });
            party.net.run_for(ms(500));
            assert_all_counted(&mut party, &players[1..]);
            if party.relay.is_some() {
                party.await_outcome(late);
                players.push(late);
            }
            players[0] = new;
            party.until(&[new], |player| {
                player.room.members().count() >= players.len()
            });
            let expected = (security == Security::Tokens).then(|| Security::identity(3));
            assert_eq!(party[new].room.identity(id(3)), expected, "{topology:?}");
        }
    }
}
