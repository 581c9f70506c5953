//! A client's bytes are limited, and no object starves for it.

use senet_proto::replication::{ClientConfig, ObjectId, ServerConfig, ViewEvent};

use crate::game::{Input, Thing, unit};
use crate::pair::Pair;
use crate::stage::{Seat, Stage, edit, link, secs};

/// A server on which all of `count` objects change in every tick.
fn busy(config: ServerConfig, count: usize) -> (Stage, Vec<ObjectId>) {
    let mut stage = Stage::new(link(), config);
    let ids: Vec<_> = (0..count).map(|_| stage.spawn(unit(0.0, 0.0))).collect();
    let moving = ids.clone();
    stage.script(move |world| moving.iter().for_each(|&id| edit(world, id).at[0] += 0.25));
    (stage, ids)
}

/// What reaches the player in ten seconds, with IP and UDP headers, as bytes a second.
fn rate(stage: &mut Stage, seat: Seat) -> u64 {
    let total = |stage: &mut Stage| {
        let stats = stage.net.link(stage.server, seat).stats();
        stats.sent_bytes + 28 * stats.sent
    };
    let before = total(stage);
    stage.run(secs(10));
    (total(stage) - before) / 10
}

fn updates(events: &[ViewEvent], of: ObjectId) -> usize {
    let is_update =
        |event: &&ViewEvent| matches!(event, ViewEvent::Updated { id, .. } if *id == of);
    events.iter().filter(is_update).count()
}

#[test]
fn each_client_gets_nearly_its_budget_and_no_more() {
    let (mut stage, _) = busy(ServerConfig::new().with_budget(6000), 500);
    let (seat, _) = stage.play(ClientConfig::new());
    let member = stage.member(seat);
    stage.run(secs(1));
    assert!((5400..=6000).contains(&rate(&mut stage, seat)));
    assert!(stage.world().stats(member).unwrap().deferred > 400);

    // The smallest is too little for a datagram in every tick, and the largest takes several.
    for budget in [1500, 50_000] {
        stage.world().set_budget(member, Some(budget)).unwrap();
        let share = rate(&mut stage, seat) as f64 / f64::from(budget);
        assert!((0.6..=1.0).contains(&share), "{share} of {budget}");
    }
}

#[test]
fn objects_take_turns_in_proportion_to_their_priority() {
    let (mut stage, ids) = busy(ServerConfig::new().with_budget(4000), 200);
    let (urgent, rest) = ids.split_at(10);
    urgent
        .iter()
        .for_each(|&id| edit(stage.world(), id).priority = 4);
    let (seat, _) = stage.play(ClientConfig::new());
    stage.run(secs(4));
    stage.events(seat);
    stage.run(secs(20));

    let events = stage.events(seat);
    let counts: Vec<_> = rest.iter().map(|&id| updates(&events, id)).collect();
    let (fewest, most) = (*counts.iter().min().unwrap(), *counts.iter().max().unwrap());
    assert!(
        fewest >= 20 && most <= fewest + fewest / 8,
        "from {fewest} to {most}"
    );
    let ratio = updates(&events, urgent[0]) as f64 / fewest as f64;
    assert!((3.0..4.5).contains(&ratio), "{ratio}");
}

#[test]
fn an_object_larger_than_a_ticks_budget_has_its_turn_beside_the_avatar() {
    let (mut stage, _) = busy(ServerConfig::new().with_budget(2000), 20);
    let (seat, _) = stage.play(ClientConfig::new());
    let blob = stage.spawn(Thing::Blob(vec![1; 1000]));
    assert!(rate(&mut stage, seat) <= 2100);
    assert!(stage.client(seat).get(blob).is_some());
    stage.script(|_| {});
    stage.run(secs(5));
    stage.assert_converged(seat);
}

#[test]
fn nothing_starves_on_a_path_that_always_drops_the_end_of_a_burst() {
    let mut pair = Pair::ready(ServerConfig::new());
    pair.run(2, Input::default());
    for _ in 0..8 {
        pair.server.spawn(Thing::Blob(Vec::new()), None).unwrap();
    }
    pair.run(5, Input::default());
    for tick in 0..100 {
        pair.server.retain(|_, thing| {
            *thing = Thing::Blob(vec![tick; 400]);
            true
        });
        let first = pair.run_server().remove(0);
        pair.tell_client(&first);
        for message in pair.run_client(Input::default()) {
            pair.tell_server(&message);
        }
    }
    let is_recent =
        |thing: &Thing| matches!(thing, Thing::Blob(bytes) if bytes.first() > Some(&80));
    assert!(pair.client.objects().all(|(_, thing)| is_recent(thing)));
}

#[test]
fn an_object_that_cannot_share_a_datagram_with_the_avatar_has_its_turn() {
    let mut stage = Stage::new(link(), ServerConfig::new().with_budget(8000));
    let (seat, avatar) = stage.play(ClientConfig::new());
    stage.script(move |world| edit(world, avatar).secret = vec![world.tick() as u8; 500]);
    stage.run(secs(1));
    let [large, small] = [1000, 1].map(|len| stage.spawn(Thing::Blob(vec![1; len])));
    assert!(rate(&mut stage, seat) <= 8200);
    assert!(stage.client(seat).get(large).is_some());
    assert!(stage.client(seat).get(small).is_some());
}
