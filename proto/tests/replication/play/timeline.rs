//! Calls run where the objects are.

use senet_proto::replication::CallQueue;
use senet_proto::rpc::Refusal;

use super::game::{Thing, WALL};
use super::machine::Effect;
use super::table::{SIXTY, Table};
use crate::stage::{link, ms, secs};

#[test]
fn calls_on_objects_of_the_same_tick_all_run_in_order_after_the_spawn() {
    for (send_rate, loss, budget) in [
        (60, 0.0, None),
        (20, 0.0, None),
        (60, 0.05, None),
        (20, 0.25, None),
        (20, 0.05, Some(2500)),
    ] {
        for after_end_tick in [false, true] {
            let mut config = SIXTY.with_send_rate(send_rate);
            config.budget = budget;
            let mut table = Table::dedicated(link().with_loss(loss), config, 1);
            let id = table.join();
            table.authority().script_runs_after_end_tick = after_end_tick;
            let mut numbers = 0..100;
            table.script(move |world| {
                let number = numbers.next();
                Vec::from_iter(
                    number.map(|number| {
                        Effect::Hit(world.spawn(Thing::Pet(0.0), None).unwrap(), number)
                    }),
                )
            });
            table.run(secs(10));
            assert_eq!(
                table.ran(id),
                Vec::from_iter(0..100),
                "{send_rate} Hz, {loss}"
            );
            assert!(
                table
                    .player(id)
                    .screen
                    .ran
                    .iter()
                    .all(|ran| ran.shown.is_some())
            );
        }
    }
}

#[test]
fn a_hit_runs_in_the_frame_that_shows_its_tick_and_an_immediate_call_before() {
    for (send_rate, delay) in [(60, 50), (20, 50), (20, 0)] {
        let mut table = Table::dedicated(
            link().with_delay(ms(delay)),
            SIXTY.with_send_rate(send_rate),
            2,
        );
        let id = table.join();
        let bolt = table.world().spawn(Thing::Bolt(0.0), None).unwrap();
        let arrival = table.world().tick() as f32 + WALL;
        table.script(move |world| {
            // The bolt is destroyed there and then, and new objects want its slot.
            if world.get(bolt).is_none() {
                world.spawn(Thing::Link(None), None).unwrap();
            }
            match world.get(bolt) == Some(&Thing::Bolt(WALL)) && world.despawn(bolt).is_some() {
                true => vec![Effect::Hit(bolt, 1), Effect::Alert(bolt, 0)],
                false => Vec::new(),
            }
        });
        table.run(secs(2));
        assert_eq!(table.ran(id), [0, 1]);
        let [alert, hit] =
            [0, 1].map(|index| table.player(id).screen.ran[index].clock.unwrap() - arrival);
        // A frame is 0.6 ticks.
        assert!(alert < -0.5 && (0.0..0.7).contains(&hit), "{alert} {hit}");
    }
}

#[test]
fn a_call_on_an_object_out_of_view_is_refused_and_holds_up_no_other() {
    let mut table = Table::dedicated(link(), SIXTY, 3);
    let id = table.join();
    table.authority().hides_pets = true;
    let hidden = table.world().spawn(Thing::Pet(0.0), None).unwrap();
    let (mut calls, tick) = (
        vec![Effect::Hit(hidden, 0), Effect::Announce(1)],
        table.world().tick() + 1,
    );
    table.script(move |_| std::mem::take(&mut calls));
    table.run(secs(1));
    assert_eq!(table.ran(id), [1]);
    let player = table.player(id);
    assert!(player.screen.ran[0].clock.unwrap() < tick as f32 + 1.0);
    assert_eq!(player.refused, [Refusal::NoSuchObject]);
}

#[test]
fn a_call_made_as_a_player_becomes_ready_waits_for_its_first_view() {
    let mut table = Table::dedicated(link().with_loss(0.2), SIXTY.with_send_rate(5), 4);
    let id = table.enter();
    let mut number = Some(0);
    table.script(move |world| {
        let ship = world.clients().find_map(|member| world.avatar(member));
        Vec::from_iter(ship.and_then(|ship| Some(Effect::Hit(ship, number.take()?))))
    });
    table.ready(id);
    table.run(secs(5));
    assert_eq!(table.ran(id), [0]);
}

#[test]
fn a_full_queue_runs_its_oldest_calls_early_and_loses_none() {
    for bytes in [0, 100] {
        let mut table = Table::dedicated(link(), SIXTY, 5);
        let id = table.join();
        table.player(id).calls = CallQueue::new(bytes);
        let mut calls = Vec::from_iter((0..50).map(Effect::Announce));
        table.script(move |_| std::mem::take(&mut calls));
        table.run(secs(1));
        assert_eq!(table.ran(id), Vec::from_iter(0..50));
    }
}
