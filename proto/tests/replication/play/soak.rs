//! Matches in which everything that can happen is drawn at random.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use senet_proto::sim::{Conditions, Rng};

use super::game::{Controls, Thing};
use super::machine::Effect;
use super::table::{Id, SIXTY, Table};
use crate::stage::{ms, secs};

fn any_link(rng: &mut Rng) -> Conditions {
    let delay = Conditions::new().with_delay(ms(rng.below(150)));
    delay
        .with_jitter(ms(rng.below(20)))
        .with_loss(rng.below(3) as f64 * 0.04)
}

/// Has a player steer and tap at a frame rate of its own, while `is_active`. Returns how often it has tapped.
fn animate(table: &mut Table, id: Id, seed: u64, is_active: &Rc<Cell<bool>>) -> Rc<Cell<u32>> {
    let (mut rng, mut frames, is_active) = (Rng::new(seed), Rng::new(!seed), is_active.clone());
    let (rate, taps) = (
        [10, 24, 60, 144, 240][rng.below(5) as usize],
        Rc::new(Cell::new(0)),
    );
    let (player, counter) = (table.player(id), taps.clone());
    player.load_time = ms(rng.below(1000));
    player.frame_time =
        Box::new(move || Duration::from_micros((700_000 + frames.below(600_000)) / rate));
    player.hands = Box::new(move |screen| {
        if !is_active.get() || screen.client.tick().is_none() {
            return Controls::default();
        }
        let order = rng
            .chance(4.0 / rate as f64)
            .then(|| counter.replace(counter.get() + 1));
        Controls {
            thrust: rng.below(3) as i8 - 1,
            fire: order.is_some(),
            order,
        }
    });
    taps
}

#[test]
fn each_tap_and_each_call_acts_once_and_all_views_converge() {
    for seed in 0..12 {
        let mut rng = Rng::new(seed);
        let config = SIXTY.with_send_rate([60, 30, 20, 10][rng.below(4) as usize]);
        let make = if seed % 2 == 0 {
            Table::listen
        } else {
            Table::dedicated
        };
        let (mut table, is_active) = (
            make(any_link(&mut rng), config, seed),
            Rc::new(Cell::new(false)),
        );
        let mut ids = Vec::from_iter((0..4).map(|_| table.join()));
        ids.extend((seed % 2 == 0).then_some(table.server));
        let mut players = Vec::from_iter(
            ids.into_iter()
                .map(|id| (id, animate(&mut table, id, rng.next_u64(), &is_active))),
        );

        let (calls, mut dice, is_on) = (
            Rc::new(RefCell::new(Vec::new())),
            Rng::new(rng.next_u64()),
            is_active.clone(),
        );
        let made = calls.clone();
        table.script(move |world| {
            let number = made.borrow().len() as u32;
            let effect = (is_on.get() && dice.chance(0.1)).then(|| match dice.chance(0.5) {
                true => Effect::Hit(world.spawn(Thing::Link(None), None).unwrap(), number),
                false => Effect::Announce(number),
            });
            made.borrow_mut().extend(effect.map(|_| number));
            Vec::from_iter(effect)
        });

        for level in 1..=3 {
            is_active.set(true);
            for _ in 0..12 {
                match rng.below(8) {
                    0..=3 => table.net.suspend(
                        players[rng.below(players.len() as u64) as usize].0,
                        ms(rng.below(700)),
                    ),
                    4 | 5 => table.net.set_conditions(any_link(&mut rng)),
                    6 if players.len() > 3 => {
                        let (now, node) = (table.net.now(), &mut table.net[players.remove(0).0]);
                        node.program.player = None;
                        node.program.room.leave(now, &mut node.host);
                    }
                    _ => {}
                }
                table.run(ms(700 + rng.below(300)));
            }
            is_active.set(false);
            table.run(secs(4));
            for (id, taps) in &players {
                assert!(taps.get() > 10);
                assert_eq!(
                    table.orders(*id),
                    Vec::from_iter(0..taps.get()),
                    "seed {seed}"
                );
                assert_eq!(table.ran(*id), *calls.borrow(), "seed {seed}");
                table.assert_in_step(*id);
            }
            table.world().change_level(level);
            table.run(secs(3));
        }

        // In the thick of play, what belongs to the old level may be dropped, but nothing is repeated.
        is_active.set(true);
        for level in 4..10 {
            table.run(ms(rng.below(2000)));
            table.world().change_level(level);
        }
        is_active.set(false);
        table.run(secs(5));
        for (id, _) in players {
            assert!(table.orders(id).is_sorted_by(|a, b| a < b));
            let (ran, refused) = (table.ran(id), table.player(id).refused.len());
            assert!(ran.is_sorted_by(|a, b| a < b) && ran.len() + refused == calls.borrow().len());
            table.assert_in_step(id);
        }
    }
}
