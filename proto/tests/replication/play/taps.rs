//! Each tap acts once.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use senet_proto::replication::{ClientConfig, ServerConfig, ViewEvent};

use super::game::{Controls, FIRE, Ship, Thing};
use super::machine::Player;
use super::table::{SIXTY, Table};
use crate::game::{Input, STRIDE};
use crate::stage::{EAST, Stage, link, ms, secs, x_of};

#[test]
fn an_input_of_one_tick_is_used_once_though_the_client_then_stalls_or_crashes() {
    // This game names no actions, so its one step east stands for any button.
    for stall in [ms(100), ms(250), ms(700), secs(30)] {
        let mut stage = Stage::new(link(), ServerConfig::new());
        let (seat, avatar) = stage.play(ClientConfig::new());
        let (member, uses) = (stage.member(seat), Rc::new(Cell::new(0)));
        let counter = uses.clone();
        stage.script(move |world| {
            counter.set(counter.get() + u32::from(world.input(member) == Some(&EAST)))
        });
        stage.run(secs(2));

        let tick = stage.client(seat).tick();
        stage.player(seat).hands = Box::new(|_| EAST);
        assert!((stage.net).run_until(secs(1), |net| net[seat].program.client.tick() != tick));
        stage.player(seat).hands = Box::new(|_| Input::default());
        stage.net.suspend(seat, stall);
        stage.run(secs(4));
        assert!(stage.world().stats(member).unwrap().inputs_missed > 0);
        assert_eq!(
            (uses.get(), x_of(stage.world().get(avatar).unwrap())),
            (1, STRIDE),
            "{stall:?}"
        );
    }
}

#[test]
fn a_ship_coasts_through_a_crash_without_its_action() {
    let mut table = Table::dedicated(link(), SIXTY, 1);
    let id = table.join();
    let (ship, tick) = (table.client(id).avatar().unwrap(), table.client(id).tick());
    table.tap(id, Controls { thrust: 1, ..FIRE });
    assert!(table.net.run_until(secs(1), |net| {
        net[id]
            .program
            .player
            .as_ref()
            .unwrap()
            .screen
            .client
            .tick()
            != tick
    }));
    table.net.suspend(id, secs(60));
    table.run(secs(3));
    assert!(
        matches!(
            table.world().get(ship),
            Some(Thing::Ship(Ship {
                at: 16.0,
                shots: 1,
                ..
            }))
        ),
        "{:?}",
        table.world().get(ship)
    );
    assert_eq!(table.authority().actions.len(), 1);
}

#[test]
fn each_of_120_taps_acts_once_at_any_frame_rate_and_under_loss() {
    for (frames_a_second, loss) in [(10, 0.0), (240, 0.0), (3, 0.0), (60, 0.3), (240, 0.1)] {
        let mut table = Table::dedicated(link().with_loss(loss), SIXTY, 2);
        let id = table.join();
        let (mut frame, mut orders) = (0, 0..120);
        table.player(id).frame_time = Box::new(move || Duration::from_secs(1) / frames_a_second);
        // At 240 frames a second, bursts of three fall within one tick.
        table.player(id).hands = Box::new(move |_| {
            frame += 1;
            let order = (frames_a_second < 60 || frame % 20 < 3)
                .then(|| orders.next())
                .flatten();
            Controls {
                fire: order.is_some(),
                order,
                thrust: 0,
            }
        });
        table.run(secs(if frames_a_second < 10 { 45 } else { 18 }));
        assert_eq!(
            table.orders(id),
            Vec::from_iter(0..120),
            "{frames_a_second} a second"
        );
        let ship = table.client(id).avatar().unwrap();
        assert!(matches!(
            table.client(id).shown(ship),
            Some(Thing::Ship(Ship { shots: 120, .. }))
        ));
    }
}

#[test]
fn taps_outlast_an_outage_and_a_pause_of_the_server() {
    for server_pauses in [false, true] {
        let mut table = Table::dedicated(link(), SIXTY, 3);
        let (id, server) = (table.join(), table.server);
        let mut frames = 0..400;
        table.player(id).hands = Box::new(move |_| Controls {
            order: frames.next().filter(|frame| frame % 10 == 0),
            ..Controls::default()
        });
        table.run(ms(500));
        match server_pauses {
            true => table.net.suspend(server, secs(2)),
            false => table.net.link(id, server).set_down(true),
        }
        table.run(secs(2));
        table.net.link(id, server).set_down(false);
        table.run(secs(4));
        assert_eq!(table.orders(id), Vec::from_iter((0..400).step_by(10)));
    }
}

#[test]
fn actions_that_come_faster_than_the_ticks_are_reported_when_they_are_dropped() {
    let mut table = Table::dedicated(link(), SIXTY, 4);
    let id = table.join();
    let mut orders = 0..100;
    table.player(id).hands = Box::new(move |_| Controls {
        order: orders.next(),
        ..Controls::default()
    });
    table.run(secs(3));
    let dropped = table.client(id).stats().actions_dropped;
    assert!(
        dropped > 0 && dropped + table.orders(id).len() as u64 == 100,
        "{dropped}"
    );
    assert_eq!(reported_drops(table.player(id)), dropped);
}

#[test]
fn actions_are_reported_if_the_world_ends_under_them_or_is_not_there() {
    let mut table = Table::dedicated(link(), SIXTY, 5);
    let id = table.join();
    table.world().change_level(1);
    let mut orders = 0..50;
    table.player(id).hands = Box::new(move |_| Controls {
        order: orders.next(),
        ..Controls::default()
    });
    table.run(secs(3));
    let dropped = reported_drops(table.player(id));
    assert!(
        dropped > 0 && dropped + table.orders(id).len() as u64 == 50,
        "{dropped}"
    );
}

fn reported_drops(player: &Player) -> u64 {
    let counts = player.events.iter().map(|event| match event {
        ViewEvent::ActionsDropped { count } => *count,
        _ => 0,
    });
    counts.sum()
}
