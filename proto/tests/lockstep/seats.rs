//! Whose a seat is.

use senet_proto::lockstep::{EndReason, Mode, Player, Role, SeatKey, SessionConfig};

use crate::machine::News;
use crate::table::{MODES, ROLLBACK, Table, Topology, link, millis};

const SECOND: Role = Role::Returning(Player::new(1).unwrap());

#[test]
fn only_its_owner_gets_a_seat_back_even_under_a_new_host() {
    for topology in [Topology::Dedicated(Role::Server), Topology::Relay] {
        let mut table = Table::new(topology, SessionConfig::new(ROLLBACK, 3), link(20, 0.0), 1);
        let players @ [first, victim, third] = table.seat();
        table.play_to(&players, 50);
        let stored = table
            .net
            .remove(victim)
            .program
            .session()
            .seat_key()
            .to_bytes();
        table.play(&[first, third], 50);
        table.leave(first);
        table.play(&[third], 50);

        let thief = table.join(SECOND);
        table.until(&[thief], |thief| thief.ended().is_some());
        assert_eq!(table[thief].news, [News::Ended(EndReason::NotItsSeat)]);

        let owner = table.enter();
        table
            .load(owner, SECOND)
            .reclaim(SeatKey::from_bytes(stored));
        table.until(&[owner], |owner| owner.seat() == Some(1));
        table.play(&[third, owner], 50);
    }
}

#[test]
fn naming_the_owners_public_key_is_no_proof() {
    let mut table = Table::new(
        Topology::Listen,
        SessionConfig::new(ROLLBACK, 2),
        link(20, 0.0),
        2,
    );
    let players @ [host, victim] = table.seat();
    table.play_to(&players, 50);
    let key = table[victim].session().seat_key();
    table.leave(victim);
    // Everyone has the public key from the roster. Without the other half, the signature is wrong.
    table[host].tamper = Some(Box::new(|_, channel, bytes| {
        if channel == 1 && bytes.len() > 64 {
            *bytes.iter_mut().nth_back(40).unwrap() ^= 1;
        }
        true
    }));
    let thief = table.enter();
    table.load(thief, SECOND).reclaim(key.clone());
    table.play(&[host], 400);
    assert_eq!((table[thief].seat(), table[thief].runs), (None, 0));

    table[host].tamper = None;
    table.load(thief, SECOND).reclaim(key);
    table.until(&[thief], |owner| owner.seat() == Some(1));
}

#[test]
fn the_seat_of_a_player_that_crashed_is_kept_from_newcomers_for_a_while() {
    let config = SessionConfig::new(Mode::Strict, 2).with_seat_hold(millis(10_000));
    let mut table = Table::new(Topology::Listen, config, link(20, 0.0), 3);
    let players @ [host, victim] = table.seat();
    table.play_to(&players, 50);
    table.net.remove(victim);
    let stranger = table.join(Role::Player);
    table.until(&[host], |host| !host.story().is_empty());
    table.net.run_for(millis(9500));
    assert_eq!((table[stranger].seat(), table[stranger].runs), (None, 0));
    table.net.run_for(millis(3000));
    assert_eq!(table[stranger].seat(), Some(1));
}

#[test]
fn a_newcomer_whose_seating_dies_with_the_host_is_seated_by_the_next() {
    for mode in MODES {
        let config = SessionConfig::new(mode, 3).with_seats(4);
        let mut table = Table::new(Topology::Mesh, config, link(30, 0.0), 4);
        let players @ [host, second, third] = table.seat();
        table.play_to(&players, 20);
        let (late, seat, old) = (
            table.join(Role::Player),
            Player::new(3).unwrap(),
            table[host].room.me(),
        );
        table.until(&[host], |host| host.session().member(seat).is_some());
        for id in [second, third] {
            table[id].tamper = Some(Box::new(move |from, _, _| Some(from) != old));
        }
        table.until(&[late], |late| late.seat().is_some());
        table.net.remove(host);
        assert_eq!(table[second].session().member(seat), None);

        table.until(&[second], |second| second.session().member(seat).is_some());
        table.play(&[second, third, late], 150);
        assert_eq!((table[late].ended(), table[late].seat()), (None, Some(3)));
        assert!(table[second].commands_run(3).len() > 20, "{mode:?}");
    }
}
