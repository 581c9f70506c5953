//! Direct links, through NATs where they allow it and through the relay where they do not.

use std::net::{IpAddr, SocketAddr};

use senet_proto::room::Target;
use senet_proto::sim::{Conditions, Nat, NatKind};
use senet_tests::rooms::{Party, PlayerId, Seen, Topology};

use crate::{assert_all_counted, clean, id, lossy, ms, start_counting};

const KINDS: [NatKind; 4] = [
    NatKind::FullCone,
    NatKind::RestrictedCone,
    NatKind::PortRestrictedCone,
    NatKind::Symmetric,
];

fn inside(home: u8, machine: u8) -> SocketAddr {
    ([192, 168, home, machine], 7777).into()
}

fn add_home(party: &mut Party, home: u8, kind: NatKind) {
    let machines = [2, 3].map(|machine| inside(home, machine).ip());
    party
        .net
        .add_translator(Nat::new(kind, IpAddr::from([203, 0, 113, home]), machines));
}

fn join_from(party: &mut Party, address: SocketAddr) -> PlayerId {
    let player = party.start_at(Some(address), &[]);
    party.await_outcome(player)
}

fn behind(party: &mut Party, home: u8, kind: NatKind) -> PlayerId {
    add_home(party, home, kind);
    join_from(party, inside(home, 2))
}

fn is_direct(party: &Party, from: PlayerId, to: PlayerId) -> bool {
    party[from].room.peer(party[to].me()).is_some()
}

/// The messages that the relay takes in while `players` talk to one another.
fn relayed(party: &mut Party, players: &[PlayerId]) -> u64 {
    let received = |party: &Party| {
        party.net[party.relay.unwrap()]
            .host
            .stats()
            .messages_received
    };
    let before = received(party);
    party.assert_room(players, 1);
    received(party) - before
}

#[test]
fn every_pair_of_nats_talks_and_directly_if_it_can() {
    for (first, second) in KINDS
        .into_iter()
        .flat_map(|first| KINDS.map(|second| (first, second)))
    {
        let mut party = lossy(Topology::Mesh, 3);
        let players @ [a, b] = [behind(&mut party, 1, first), behind(&mut party, 2, second)];
        party.net.run_for(ms(12_000));

        // A symmetric NAT's port is unknown to the other end, which must therefore let any port in.
        let shuts_out = |one, other| one == NatKind::Symmetric && KINDS[2..].contains(&other);
        let direct = !shuts_out(first, second) && !shuts_out(second, first);
        assert_eq!(
            [is_direct(&party, a, b), is_direct(&party, b, a)],
            [direct; 2],
            "{first:?} {second:?}"
        );
        assert_eq!(relayed(&mut party, &players), if direct { 0 } else { 2 });
        assert_eq!(
            party.net[a].host.peers().count(),
            1 + usize::from(direct),
            "a spare connection stayed"
        );
    }
}

#[test]
fn no_message_is_lost_or_reordered_by_the_switch_to_a_faster_link() {
    for seed in 0..12 {
        let mut party = lossy(Topology::Mesh, seed);
        let [a] = party.gather();
        let b = party.start();
        for (from, to) in [(a, b), (b, a)] {
            party
                .net
                .link(from, to)
                .set_conditions(Conditions::new().with_delay(ms(1)));
        }
        // The link comes up in the thick of the traffic.
        party.set_cut(a.address(), b.address(), true);
        party.until(&[a, b], |player| player.room.members().count() == 2);
        [a, b]
            .into_iter()
            .for_each(|player| party[player].start_counting(ms(2), 4));
        party.net.run_for(ms(300));
        party.set_cut(a.address(), b.address(), false);

        party.until(&[a, b], |player| {
            player
                .seen
                .iter()
                .any(|seen| matches!(seen, Seen::Path(_, true)))
        });
        party.net.run_for(ms(200));

        assert_all_counted(&mut party, &[a, b]);
    }
}

#[test]
fn a_broadcast_in_a_partial_mesh_reaches_each_member_once() {
    let mut party = lossy(Topology::Mesh, 1);
    let kinds = [
        NatKind::PortRestrictedCone,
        NatKind::PortRestrictedCone,
        NatKind::Symmetric,
        NatKind::Symmetric,
    ];
    let players: Vec<_> = kinds
        .into_iter()
        .zip(1..)
        .map(|(kind, home)| behind(&mut party, home, kind))
        .collect();
    party.until(&players, |player| player.room.members().count() == 4);

    start_counting(&mut party, &players);
    party.net.run_for(ms(6000));

    assert_eq!(
        players[1..]
            .iter()
            .map(|&other| is_direct(&party, players[0], other))
            .collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_all_counted(&mut party, &players);
}

#[test]
fn members_behind_one_nat_link_by_their_local_addresses() {
    for tells in [false, true] {
        let mut party = clean(Topology::Mesh);
        add_home(&mut party, 1, NatKind::Symmetric);
        let players = [2, 3].map(|machine| {
            if tells {
                party.config = party.config.with_local_address(inside(1, machine));
            }
            join_from(&mut party, inside(1, machine))
        });
        party.net.run_for(ms(6000));

        assert_eq!(relayed(&mut party, &players), if tells { 0 } else { 2 });
    }
}

#[test]
fn a_link_that_breaks_is_reported_relayed_and_punched_again() {
    let mut party = clean(Topology::Mesh);
    let players @ [a, b] = party.gather();

    party.set_cut(a.address(), b.address(), true);
    party.until(&players, |player| {
        player
            .seen
            .iter()
            .any(|seen| matches!(seen, Seen::Path(_, false)))
    });
    assert_eq!(relayed(&mut party, &players), 2);
    party.set_cut(a.address(), b.address(), false);
    party.net.run_for(ms(5000));

    assert_eq!(relayed(&mut party, &players), 0);
    let paths: Vec<_> = party[a]
        .seen
        .iter()
        .filter(|seen| matches!(seen, Seen::Path(..)))
        .collect();
    assert_eq!(
        paths,
        [
            &Seen::Path(2, true),
            &Seen::Path(2, false),
            &Seen::Path(2, true)
        ]
    );
}

#[test]
fn a_member_that_wants_no_mesh_is_never_dialled() {
    let mut party = clean(Topology::Mesh);
    let [a, b] = party.gather();
    party.config.mesh = false;
    let [private] = party.gather();

    party.send(a, Target::All, b"hello").unwrap();
    party.assert_room(&[a, b, private], 1);

    assert!(is_direct(&party, a, b));
    assert_eq!(
        [
            party.net.link(a, private).stats().sent,
            party.net.link(private, a).stats().sent
        ],
        [0, 0]
    );
}

#[test]
fn a_listen_server_s_successor_is_reached_through_nats() {
    let mut party = clean(Topology::Listen);
    let [host] = party.gather();
    let players = [1, 2, 3].map(|home| behind(&mut party, home, NatKind::PortRestrictedCone));
    party.net.run_for(ms(1000));

    party.net.remove(host);

    party.assert_room(&players, 2);
}

#[test]
fn the_clients_of_a_server_can_form_a_mesh_among_themselves() {
    for topology in [Topology::Dedicated, Topology::Listen] {
        let mut party = clean(topology);
        party.config.mesh = true;
        let players @ [_, a, b] = party.gather();

        assert!(is_direct(&party, a, b) && party[a].room.peer(id(1)).is_some());
        party.assert_room(&players, 1);
    }
}
