//! Getting a seat, keeping it, and losing it.

use std::net::SocketAddr;

use senet_proto::game::{GameEvent, Stack};
use senet_proto::room::{EndReason, LeaveReason, Refusal};
use senet_tests::rooms::{Security, Topology};

use super::calls::ask;
use super::rules::{BANNED, Shop, TillRpc};
use super::table::Table;
use crate::{label, ms};

#[test]
fn a_player_on_a_new_port_or_after_an_outage_has_the_same_seat_and_avatar() {
    let cases = [Topology::Dedicated, Topology::Listen, Topology::Relay].into_iter();
    let cases = cases.flat_map(|topology| {
        [Security::Plain, Security::Tokens].map(|security| (topology, security))
    });
    for ((topology, security), seed) in cases.zip(0..) {
        let mut table = Table::new(Shop::default, topology, security, false, seed);
        let [first, mut guest] = [1, 2].map(|user| table.log_in(user));
        let before = (
            table[guest].player().player(),
            table[guest].player().avatar(),
        );

        let moved = SocketAddr::new(guest.address().ip(), 40_000);
        let node = table.net.remove(guest);
        guest = table.net.add_at(moved, node);
        table.net.run_for(ms(4000));
        assert_eq!(
            ask(&mut table, guest, TillRpc::pay(1)),
            1,
            "{topology:?} {security:?}"
        );

        // A listen server that is out of reach for 12 s is taken to be gone.
        let (outage, server) = (
            if topology == Topology::Listen {
                7000
            } else {
                15_000
            },
            table.address.unwrap().ip(),
        );
        for down in [true, false] {
            table.net.link(moved.ip(), server).set_down(down);
            table.net.link(server, moved.ip()).set_down(down);
            table.net.run_for(ms(outage));
        }
        assert_eq!(
            ask(&mut table, guest, TillRpc::pay(1)),
            2,
            "{topology:?} {security:?}"
        );
        assert_eq!(
            (
                table[guest].player().player(),
                table[guest].player().avatar()
            ),
            before
        );
        assert_eq!(table.world(&[first, guest]).players().count(), 2);
        assert!(table[guest].events.contains(&GameEvent::Reconnected));
    }
}

#[test]
fn a_new_login_takes_over_the_seat_and_one_that_is_not_taken_up_is_freed() {
    let mut table = Table::new(
        Shop::default,
        Topology::Dedicated,
        Security::Tokens,
        false,
        1,
    );
    let [old, new] = [7, 7].map(|user| table.log_in(user));
    table.until(&[old], |machine| {
        machine.game.ended() == Some(EndReason::Replaced)
    });
    let player = table[old].player().player().unwrap();
    assert_eq!(
        (
            table[new].player().player(),
            table.world(&[]).objects().count()
        ),
        (Some(player), 1)
    );

    table.net.remove(new);
    table.net.run_for(ms(20_000));
    assert!(table.world(&[]).player(player).unwrap().is_away());
    table.net.run_for(ms(7000));

    let (user, reason) = (Some(7), LeaveReason::Lost);
    assert_eq!(
        table[table.server.unwrap()].events.last(),
        Some(&GameEvent::Left {
            player,
            user,
            reason
        })
    );
    assert_eq!(table.world(&[]).objects().count(), 0);
}

#[test]
fn players_on_one_machine_each_have_an_avatar_and_count_toward_a_full_match() {
    for topology in Topology::ALL {
        let mut table = Table::new(Shop::default, topology, Security::Plain, false, 1);
        let first = table.log_in(1);
        table.config.local_players = 3;
        let couch = table.log_in(2);
        table.config.local_players = 1;
        let late = table.log_in(3);

        assert_eq!(
            table[late].game.ended(),
            Some(EndReason::Refused(Refusal::Full))
        );
        for (index, player) in table[couch].game.players().iter().enumerate() {
            let walker = player.get(player.avatar().unwrap()).unwrap();
            assert_eq!(
                (Some(walker.player), usize::from(walker.player.index())),
                (player.player(), index)
            );
        }
        table.leave(couch);
        table.net.run_for(ms(1000));
        assert_eq!(table.world(&[first]).objects().count(), 1);
    }
}

#[test]
fn a_player_who_is_refused_or_kicked_sees_why_and_stays_out() {
    for topology in Topology::ALL {
        let mut table = Table::new(Shop::default, topology, Security::Tokens, false, 1);
        let [first, guest, banned] = [1, 2, BANNED].map(|user| table.log_in(user));
        assert_eq!(
            table[banned].game.ended(),
            Some(EndReason::Refused(Refusal::Denied(label("banned"))))
        );

        let (authority, player) = (
            table.server.unwrap_or(first),
            table[guest].player().player().unwrap(),
        );
        table[authority]
            .game
            .world_mut()
            .unwrap()
            .kick(player, label("too loud"));
        table.net.run_for(ms(10_000));

        assert_eq!(
            table[guest].events.last(),
            Some(&GameEvent::Ended(EndReason::Kicked(label("too loud"))))
        );
        assert_eq!(table.world(&[first]).players().count(), 1);
    }
}

#[test]
fn players_give_up_on_a_server_that_is_gone() {
    let mut table = Table::new(
        Shop::default,
        Topology::Dedicated,
        Security::ServerKey,
        false,
        1,
    );
    let player = table.log_in(1);
    table.net.remove(table.server.unwrap());
    table.net.run_for(ms(25_000));
    assert_eq!(
        table[player].events[1..],
        [GameEvent::Reconnecting, GameEvent::Ended(EndReason::Lost)]
    );
}
