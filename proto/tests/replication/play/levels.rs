//! From one world to the next.

use senet_proto::replication::{ServerEvent, ViewEvent};
use senet_proto::rpc::Refusal;

use super::game::{Controls, Thing};
use super::machine::{Authority, Effect, Player};
use super::table::{Id, SIXTY, Table};
use crate::stage::{link, ms, secs};

fn levels(table: &mut Table, id: Id) -> Vec<u32> {
    let levels = table
        .player(id)
        .events
        .iter()
        .filter_map(|event| match *event {
            ViewEvent::Level { level } => Some(level),
            _ => None,
        });
    levels.collect()
}

#[test]
fn a_new_server_and_an_old_or_new_client_find_each_other_in_any_order() {
    #[derive(Clone, Copy, Debug)]
    enum Move {
        Nothing,
        ReadyAgain,
        NewClient,
    }
    for action in [Move::Nothing, Move::ReadyAgain, Move::NewClient] {
        // How long before the server the client moves.
        for lead in [-400_i64, -60, -20, 0, 20, 45, 55, 70, 120, 400] {
            let mut table = Table::dedicated(
                link().with_jitter(ms(20)).with_loss(0.05),
                SIXTY,
                lead.unsigned_abs(),
            );
            let id = table.join();
            table.world().spawn(Thing::Pet(1.0), None).unwrap();
            table.run(secs(2));
            for server_moves in [lead < 0, lead >= 0] {
                let now = table.net.now();
                match (server_moves, action) {
                    (true, _) => *table.authority() = Authority::new(now, SIXTY),
                    (false, Move::Nothing) => {}
                    (false, Move::ReadyAgain) => table.ready(id),
                    (false, Move::NewClient) => *table.player(id) = Player::new(now),
                }
                table.run(ms(lead.unsigned_abs()));
            }
            table.world().spawn(Thing::Pet(2.0), None).unwrap();
            table.run(secs(2));
            table.assert_in_step(id);
        }
    }
}

#[test]
fn a_ready_that_is_lost_is_said_again() {
    for at_the_server in [true, false] {
        let mut table = Table::dedicated(link(), SIXTY, 1);
        let id = table.enter();
        let deaf = if at_the_server { table.server } else { id };
        table.net[deaf].program.is_deaf = true;
        table.ready(id);
        table.run(ms(1200));
        assert_eq!(table.client(id).tick(), None);
        table.net[deaf].program.is_deaf = false;
        table.run(secs(1));
        table.assert_in_step(id);
        assert_eq!(table.authority().events.len(), 1, "it is ready once");
    }
}

#[test]
fn a_ready_on_its_way_to_a_host_that_crashes_reaches_the_successor() {
    let mut table = Table::listen(link(), SIXTY, 2);
    let (heir, id) = (table.join(), table.enter());
    table.ready(id);
    table.run(ms(20));
    table.net.remove(table.server);
    table.server = heir;
    table.run(secs(20));
    table.assert_in_step(id);
}

#[test]
fn each_player_joins_the_next_level_when_it_has_loaded() {
    let mut table = Table::listen(link().with_loss(0.05), SIXTY, 3);
    let (host, slow, quitter) = (table.server, table.join(), table.join());
    let old = Vec::from_iter(table.world().objects().map(|(id, _)| id));
    for id in [slow, quitter] {
        table.player(id).load_time = secs(3);
    }
    table.world().change_level(7);
    table.run(secs(2));
    table.assert_in_step(host);
    assert_eq!(table.client(slow).view().count(), 0);
    let loading = [slow, quitter].map(|id| table.member(id));
    assert!(table.world().loading().eq(loading));

    let (now, node) = (table.net.now(), &mut table.net[quitter]);
    node.program.player = None;
    node.program.room.leave(now, &mut node.host);
    let late = table.join();
    for id in [host, slow, late] {
        table.assert_in_step(id);
        assert_eq!(levels(&mut table, id), [7]);
    }
    let has_left = |event: &ServerEvent| matches!(*event, ServerEvent::Left { member, .. } if member == loading[1]);
    assert!(table.authority().events.iter().any(has_left));
    assert!(old.into_iter().all(|id| table.world().get(id).is_none()));
}

#[test]
fn a_player_that_is_still_loading_is_sent_on_to_the_latest_level_even_the_same() {
    let mut table = Table::dedicated(link(), SIXTY, 4);
    let id = table.join();
    table.player(id).load_time = secs(1);
    for level in [1, 2, 2] {
        table.world().change_level(level);
        table.run(ms(700));
        assert_eq!(table.world().clients().count(), 0);
    }
    table.run(secs(2));
    table.assert_in_step(id);
    assert_eq!(levels(&mut table, id), [1, 2, 2]);
}

#[test]
fn no_state_action_or_call_of_one_level_reaches_the_objects_of_the_next() {
    for replaces_server in [false, true] {
        let mut table = Table::dedicated(link().with_jitter(ms(40)), SIXTY, 5);
        let id = table.join();
        let old = table.world().spawn(Thing::Pet(1.0), None).unwrap();
        table.script(move |_| vec![Effect::Hit(old, 0)]);
        table.run(secs(1));
        table.tap(
            id,
            Controls {
                order: Some(1),
                ..Controls::default()
            },
        );
        table.run(ms(30));

        table.script(|_| Vec::new());
        match replaces_server {
            true => *table.authority() = Authority::new(table.net.now(), SIXTY),
            false => table.world().change_level(1),
        }
        // On a new server, one of these has the old id.
        (0..8).for_each(|_| _ = table.world().spawn(Thing::Pet(2.0), None));
        for (_, view) in table.film(id, secs(2)) {
            assert!(
                ![1.0, 2.0]
                    .into_iter()
                    .all(|at| view.iter().any(|(_, thing)| *thing == Thing::Pet(at)))
            );
        }
        table.assert_in_step(id);
        assert!(table.orders(id).is_empty());
        let player = table.player(id);
        assert!(
            player
                .screen
                .ran
                .iter()
                .all(|ran| ran.shown == Some(Thing::Pet(1.0)))
        );
        assert!(player.refused.contains(&Refusal::NoSuchObject));
    }
}
