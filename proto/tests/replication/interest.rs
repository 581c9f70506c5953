//! Who sees what.

use std::collections::BTreeSet;

use senet_proto::replication::{ClientConfig, Interest, Object, ServerConfig, ViewEvent};
use senet_proto::sim::Rng;

use crate::game::{Thing, Unit, unit};
use crate::stage::{Seat, Stage, edit, link, ms, secs};

const SECRET: &[u8] = b"the door code";
const GRID: ServerConfig = ServerConfig::new().with_interest(Interest::Grid {
    radius: 10.0,
    margin: 2.0,
});

fn keeper_of_the_secret(x: f32) -> Thing {
    Thing::Unit(Unit {
        at: [x, 0.0],
        secret: SECRET.into(),
        ..Unit::default()
    })
}

/// The enters and leaves since the last call, as true and false.
fn crossings(stage: &mut Stage, seat: Seat) -> Vec<bool> {
    let crossing = |event| match event {
        ViewEvent::Entered { .. } => Some(true),
        ViewEvent::Left { destroyed, .. } => Some(destroyed),
        _ => None,
    };
    stage
        .events(seat)
        .into_iter()
        .filter_map(crossing)
        .collect()
}

#[test]
fn an_object_enters_at_the_radius_and_leaves_beyond_the_margin() {
    let mut stage = Stage::new(link(), GRID);
    let (seat, _) = stage.play(ClientConfig::new());
    let id = stage.spawn(unit(50.0, 0.0));
    stage.run(secs(1));
    stage.events(seat);
    let path: [(f32, &[bool]); 7] = [
        (10.25, &[]),
        (10.0, &[true]),
        (12.0, &[]),
        (9.0, &[]),
        (12.25, &[false]),
        (11.0, &[]),
        (-10.0, &[true]),
    ];
    for (x, expected) in path {
        edit(stage.world(), id).at[0] = x;
        stage.run(ms(500));
        assert_eq!(crossings(&mut stage, seat), expected, "at {x}");
    }
}

#[test]
fn the_grid_finds_what_a_look_at_every_object_would() {
    let (radius, margin) = (25.0, 0.0);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    let mut stage = Stage::new(link().with_loss(0.1), config);
    let seat = stage.watch(ClientConfig::new());
    let (member, mut rng) = (stage.member(seat), Rng::new(1));
    let mut anywhere = move || [(); 2].map(|()| rng.below(200) as f32 - 100.0);
    let ids: Vec<_> = (0..600).map(|_| stage.spawn(unit(0.0, 0.0))).collect();
    for _ in 0..10 {
        for &id in &ids {
            edit(stage.world(), id).at = anywhere();
        }
        let [x, y] = anywhere();
        stage.world().set_viewpoint(member, Some([x, y])).unwrap();
        stage.run(secs(1));

        let is_near = |[a, b]: [f32; 2]| (a - x).powi(2) + (b - y).powi(2) <= radius * radius;
        let near = stage
            .world()
            .objects()
            .filter(|(_, thing)| is_near(thing.position().unwrap()));
        let near: BTreeSet<_> = near.map(|(id, _)| id).collect();
        let held: BTreeSet<_> = stage.client(seat).objects().map(|(id, _)| id).collect();
        assert!(near.len() > 3);
        assert_eq!(held, near);
    }
}

#[test]
fn with_nowhere_to_look_from_a_client_sees_only_what_is_nowhere() {
    let mut stage = Stage::new(link(), GRID);
    let seat = stage.watch(ClientConfig::new());
    let board = stage.spawn(Thing::Board { leader: None });
    stage.spawn(unit(0.0, 0.0));
    for viewpoint in [
        None,
        Some([f32::NAN; 2]),
        Some([f32::MAX, f32::NEG_INFINITY]),
    ] {
        let member = stage.member(seat);
        stage.world().set_viewpoint(member, viewpoint).unwrap();
        stage.run(secs(1));
        let held: Vec<_> = stage.client(seat).objects().map(|(id, _)| id).collect();
        assert_eq!(held, [board]);
    }
}

#[test]
fn an_object_that_flickers_under_loss_enters_and_leaves_in_turn() {
    let mut stage = Stage::new(link().with_loss(0.3).with_reorder(0.2), GRID);
    let seat = stage.watch(ClientConfig::new());
    let (member, id, mut rng) = (stage.member(seat), stage.spawn(unit(0.0, 0.0)), Rng::new(1));
    stage.world().set_viewpoint(member, Some([0.0; 2])).unwrap();
    stage.script(move |world| edit(world, id).at[0] = rng.below(20) as f32);
    stage.run(secs(20));
    stage.script(move |world| edit(world, id).at[0] = 1.0);
    stage.run(secs(2));

    let crossings = crossings(&mut stage, seat);
    assert!(crossings.len() > 20 && crossings.windows(2).all(|pair| pair[0] != pair[1]));
    stage.assert_converged(seat);
}

#[test]
fn what_is_out_of_view_is_never_sent() {
    let mut stage = Stage::new(link(), GRID);
    let (seat, _) = stage.play(ClientConfig::new());
    let member = stage.member(seat);
    let id = stage
        .world()
        .spawn(keeper_of_the_secret(30.0), Some(member))
        .unwrap();
    stage.run(secs(2));
    assert!(!stage.was_sent(seat, SECRET));
    edit(stage.world(), id).at[0] = 3.0;
    stage.run(secs(1));
    assert!(stage.was_sent(seat, SECRET));
}

#[test]
fn the_games_own_rule_decides_for_each_client_and_never_hides_its_avatar() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let [(near, scout), (far, _)] = [(); 2].map(|()| stage.play(ClientConfig::new()));
    stage.net[stage.server].program.rule = Box::new(|candidate| {
        let is_in_the_vault = candidate.avatar.and_then(Thing::position) == Some([7.0, 0.0]);
        matches!(candidate.object, Thing::Blob(_)) && is_in_the_vault
    });
    let treasure = stage.spawn(Thing::Blob(SECRET.into()));
    edit(stage.world(), scout).at[0] = 7.0;
    stage.run(secs(1));
    assert!(stage.was_sent(near, SECRET) && !stage.was_sent(far, SECRET));
    assert_eq!(stage.client(far).objects().count(), 1);

    edit(stage.world(), scout).at[0] = 0.0;
    stage.run(secs(1));
    let (id, destroyed) = (treasure, false);
    assert!(
        stage
            .events(near)
            .contains(&ViewEvent::Left { id, destroyed })
    );
}

#[test]
fn fields_for_the_owner_reach_nobody_else_and_follow_the_ownership() {
    let mut stage = Stage::new(link().with_loss(0.2), ServerConfig::new());
    let [first, second] = [(); 2].map(|()| stage.watch(ClientConfig::new()));
    let [first_member, second_member] = [first, second].map(|seat| stage.member(seat));
    let id = stage
        .world()
        .spawn(keeper_of_the_secret(1.0), Some(first_member))
        .unwrap();
    stage.run(secs(2));
    assert_eq!(
        stage.client(first).get(id),
        Some(&keeper_of_the_secret(1.0))
    );
    assert_eq!(stage.client(second).get(id), Some(&unit(1.0, 0.0)));
    assert!(!stage.was_sent(second, SECRET));

    stage.world().set_owner(id, Some(second_member)).unwrap();
    edit(stage.world(), id).at[0] = 2.0;
    stage.run(secs(2));
    assert_eq!(stage.client(first).get(id), Some(&unit(2.0, 0.0)));
    assert_eq!(
        stage.client(second).get(id),
        Some(&keeper_of_the_secret(2.0))
    );
    assert!(stage.client(second).owns(id) && !stage.client(first).owns(id));
}

#[test]
fn others_cannot_even_tell_when_a_field_for_the_owner_changes() {
    let traffic = |changes: bool| {
        let mut stage = Stage::new(link(), ServerConfig::new());
        let (seat, id) = (
            stage.watch(ClientConfig::new()),
            stage.spawn(unit(0.0, 0.0)),
        );
        stage.script(move |world| {
            edit(world, id).secret = vec![world.tick() as u8 * u8::from(changes)]
        });
        stage.run(secs(2));
        stage.player(seat).messages.clone()
    };
    assert_eq!(traffic(true), traffic(false));
}

#[test]
fn a_full_view_is_counted_and_still_makes_room_for_the_avatar() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.enter(ClientConfig::new(), 4);
    stage.ready(seat);
    for _ in 0..10 {
        stage.spawn(unit(0.0, 0.0));
    }
    stage.run(secs(1));
    let (member, avatar) = (stage.member(seat), stage.spawn(unit(1.0, 0.0)));
    assert_eq!(stage.world().stats(member).unwrap().left_out, 6);
    stage.world().set_avatar(member, Some(avatar)).unwrap();
    stage.run(secs(1));
    assert_eq!(stage.client(seat).avatar(), Some(avatar));
    assert_eq!(stage.client(seat).objects().count(), 4);
}
