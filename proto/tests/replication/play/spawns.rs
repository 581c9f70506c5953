//! A player's other objects answer at once too.

use senet_proto::replication::ViewEvent;

use super::game::{Controls, FIRE, Thing};
use super::machine::Film;
use super::table::{Id, SIXTY, Table};
use crate::stage::{link, ms, secs, strides};

/// The first frame that shows a bolt, and where that is until it has gone. No frame shows two.
fn flight(film: &Film) -> (usize, Vec<f32>) {
    let places = film.iter().map(|(_, view)| {
        let mut bolts = view
            .iter()
            .filter(|(_, thing)| matches!(thing, Thing::Bolt(_)));
        let at = bolts.next().map(|(_, bolt)| bolt.at());
        assert!(bolts.next().is_none());
        at
    });
    let places = Vec::from_iter(places);
    let first = places.iter().position(Option::is_some).unwrap();
    let flight = Vec::from_iter(places[first..].iter().map_while(|&at| at));
    assert_eq!(
        flight.len(),
        places.iter().flatten().count(),
        "it does not flicker"
    );
    (first, flight)
}

fn spawn_events(table: &mut Table, id: Id) -> Vec<ViewEvent> {
    let is_of_a_spawn =
        |event: &ViewEvent| !matches!(event, ViewEvent::Entered { .. } | ViewEvent::Left { .. });
    table
        .player(id)
        .events
        .drain(..)
        .filter(is_of_a_spawn)
        .collect()
}

#[test]
fn a_bolt_appears_at_once_and_merges_with_the_servers_without_a_jump() {
    for send_rate in [60, 10] {
        let mut table = Table::dedicated(
            link().with_delay(ms(100)),
            SIXTY.with_send_rate(send_rate),
            1,
        );
        let id = table.join();
        table.tap(id, FIRE);
        let (first, flight) = flight(&table.film(id, secs(2)));
        assert!(first <= 2, "in frame {first}");
        // It flies 0.6 in a frame, from the end of its first tick to the wall.
        assert!(
            strides(&flight[2..66]).all(|stride| (0.5..0.7).contains(&stride)),
            "{flight:?}"
        );
        assert_eq!(table.client(id).stats().corrections, 0);
        let events = spawn_events(&mut table, id);
        assert!(
            matches!(events[..], [ViewEvent::Predicted { provisional }, ViewEvent::Confirmed { provisional: same, id }]
                if provisional == same && provisional.is_provisional() && !id.is_provisional()),
            "{events:?}"
        );
    }
}

#[test]
fn a_bolt_whose_tap_came_late_is_eased_back_to_the_servers() {
    let mut table = Table::dedicated(link(), SIXTY, 2);
    let (id, server) = (table.join(), table.server);
    table.net.link(id, server).set_down(true);
    table.tap(id, FIRE);
    let mut film = table.film(id, ms(100));
    table.net.link(id, server).set_down(false);
    film.extend(table.film(id, secs(2)));
    let (_, flight) = flight(&film);
    assert!(
        flight.len() > 60 && strides(&flight).all(|stride| (0.0..0.7).contains(&stride)),
        "{flight:?}"
    );
    assert!(table.client(id).stats().corrections > 0);
    assert!(matches!(
        spawn_events(&mut table, id)[..],
        [_, ViewEvent::Confirmed { .. }]
    ));
}

#[test]
fn a_bolt_that_the_server_does_not_make_vanishes_after_a_round_trip() {
    let mut table = Table::dedicated(link(), SIXTY, 3);
    let id = table.join();
    table.authority().allows_bolts = false;
    table.tap(id, FIRE);
    let (_, flight) = flight(&table.film(id, secs(1)));
    assert!((10..=16).contains(&flight.len()), "{flight:?}");
    assert!(matches!(
        spawn_events(&mut table, id)[..],
        [ViewEvent::Predicted { .. }, ViewEvent::Rejected { .. }]
    ));
}

#[test]
fn an_owned_object_answers_with_the_avatar_and_is_put_right_when_the_server_moves_it() {
    let mut table = Table::dedicated(link(), SIXTY, 4);
    let [owner, other] = [(); 2].map(|()| table.join());
    let (member, ship) = (table.member(owner), table.client(owner).avatar().unwrap());
    let pet = table.world().spawn(Thing::Pet(0.0), Some(member)).unwrap();
    table.run(secs(1));
    table.player(owner).hands = Box::new(|_| Controls {
        thrust: 1,
        ..Controls::default()
    });
    for _ in 0..50 {
        table.run(ms(10));
        let [pet, ship] = [pet, ship].map(|id| table.client(owner).shown(id).unwrap().at());
        assert_eq!(pet, ship);
    }
    let [here, there] = [owner, other].map(|id| table.client(id).shown(pet).unwrap().at());
    assert!(
        here > 28.0 && there < here - 6.0 && table.client(owner).stats().corrections == 0,
        "{here} {there}"
    );

    *table.world().get_mut(pet).unwrap() = Thing::Pet(-5.0);
    table.tap(owner, Controls::default());
    table.run(secs(1));
    assert_eq!(table.client(owner).stats().corrections, 1);
    table.world().set_owner(pet, None).unwrap();
    table.run(secs(1));
    [owner, other]
        .into_iter()
        .for_each(|id| table.assert_in_step(id));
}
