//! Lag compensation: the server looks at the world as a client saw it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use senet_proto::replication::{ClientConfig, Interest, ServerConfig};
use senet_proto::sim::Conditions;

use crate::game::{Input, Thing, unit};
use crate::stage::{EAST, Stage, edit, link, ms, secs, x_of};

/// Where a target that runs 1 a tick was, when a player shot at it.
#[derive(Clone, Copy, Debug, Default)]
struct Shot {
    on_screen: f32,
    rewound: f32,
    present: f32,
}

fn shoot(conditions: Conditions, config: ServerConfig, interpolates: bool) -> Shot {
    let mut stage = Stage::new(conditions, config);
    let seat = stage.watch(ClientConfig::new());
    let (member, target) = (stage.member(seat), stage.spawn(unit(0.0, 0.0)));
    stage.player(seat).client.set_interpolation(interpolates);
    let shot = Rc::new(RefCell::new(Shot::default()));

    let at_the_server = Rc::clone(&shot);
    stage.script(move |world| {
        edit(world, target).at[0] += 1.0;
        if world.input(member) == Some(&EAST) {
            let (_, seen) = world.seen_by(member).next().unwrap();
            let mut shot = at_the_server.borrow_mut();
            (shot.rewound, shot.present) = (x_of(&seen), x_of(world.get(target).unwrap()));
        }
    });
    stage.run(secs(5));

    // The trigger is held until one tick has taken it.
    let (at_the_client, tick) = (Rc::clone(&shot), stage.client(seat).tick());
    stage.player(seat).hands = Box::new(move |client| {
        if client.tick() != tick {
            return Input::default();
        }
        at_the_client.borrow_mut().on_screen = x_of(&client.shown(target).unwrap());
        EAST
    });
    stage.run(secs(2));
    shot.take()
}

#[test]
fn the_server_sees_the_target_where_the_shooter_did() {
    for (send_rate, interpolates) in [(30, true), (10, true), (30, false), (10, false)] {
        let config = ServerConfig::new().with_send_rate(send_rate);
        let shot = shoot(link().with_jitter(ms(10)), config, interpolates);
        // A time travels in sixteenths of a tick.
        assert!(
            (shot.rewound - shot.on_screen).abs() <= 1.0 / 32.0,
            "{shot:?}"
        );
        assert!(shot.present - shot.on_screen > 4.0, "{shot:?}");
    }
}

#[test]
fn it_goes_back_no_farther_than_the_limit() {
    let config = ServerConfig::new().with_max_rewind(ms(200));
    let shot = shoot(Conditions::new().with_delay(ms(300)), config, true);
    assert!(shot.present - shot.on_screen > 18.0, "{shot:?}");
    assert!(
        (shot.present - shot.rewound - 6.0).abs() < 0.001,
        "{shot:?}"
    );
}

#[test]
fn it_leaves_out_what_the_client_could_not_have_seen() {
    let (radius, margin) = (10.0, 0.0);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    let mut stage = Stage::new(link(), config);
    let (seat, avatar) = stage.play(ClientConfig::new());
    let [near, _far] = [5.0, 50.0].map(|x| stage.spawn(unit(x, 0.0)));
    stage.run(secs(2));
    let newborn = stage.spawn(unit(1.0, 0.0));
    let member = stage.member(seat);
    for expected in [&[avatar, near][..], &[avatar, near, newborn]] {
        stage.run(ms(150));
        let seen: Vec<_> = stage.world().seen_by(member).map(|(id, _)| id).collect();
        assert_eq!(seen, expected);
    }
}

#[test]
fn it_leaves_out_what_was_hidden_at_the_time_shown() {
    let (radius, margin) = (10.0, 0.0);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    let mut stage = Stage::new(link(), config);
    let (seat, _) = stage.play(ClientConfig::new());
    let (member, target) = (stage.member(seat), stage.spawn(unit(50.0, 0.0)));
    stage.run(secs(2));
    edit(stage.world(), target).at[0] = 5.0;
    let mut sightings = Vec::new();
    for _ in 0..50 {
        stage.run(ms(10));
        let seen = stage.world().seen_by(member).find(|&(id, _)| id == target);
        sightings.extend(seen.map(|(_, thing)| thing));
    }
    sightings.dedup();
    assert_eq!(sightings, [unit(5.0, 0.0)]);
}

#[test]
fn the_limit_holds_between_snapshots_and_for_fields_that_do_not_blend() {
    for (limit, ticks) in [(ms(0), 0), (ms(100), 3)] {
        let config = ServerConfig::new().with_send_rate(2).with_max_rewind(limit);
        let mut stage = Stage::new(Conditions::new().with_delay(ms(100)), config);
        let target = stage.spawn(unit(0.0, 0.0));
        let oldest = Rc::new(Cell::new(None));
        let at_the_server = Rc::clone(&oldest);
        stage.script(move |world| {
            let tick = world.tick() as u32;
            edit(world, target).score = tick;
            if let Some(member) = world.clients().next()
                && let Some((_, Thing::Unit(seen))) = world.seen_by(member).next()
            {
                at_the_server.set(at_the_server.get().max(Some(tick - seen.score)));
            }
        });
        stage.watch(ClientConfig::new());
        stage.run(secs(5));
        assert_eq!(oldest.get(), Some(ticks));
    }
}
