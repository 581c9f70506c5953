//! The arena, in every mix of topology, encryption and repairs, through every kind of event.

use std::collections::BTreeMap;

use senet_games::arena::game::Arena;
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{Direction, Input, Thing, VIEW_MARGIN, VIEW_RADIUS};
use senet_proto::game::{GameEvent, Stack, World};
use senet_proto::replication::Object;
use senet_proto::sim::Rng;
use senet_tests::rooms::{Security, Topology};

use super::table::{Machine, MachineId, Table};
use crate::ms;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Happening {
    Join,
    Leave,
    Crash,
    /// The machine of the oldest player goes, which hosts unless there is a dedicated server.
    Migration,
    Drain,
}

fn arena() -> Arena {
    Arena::new(Plan {
        objects: 12,
        send_rate: 10,
        seed: 1,
    })
}

/// Whether a player shows all that is within its radius, and each object as the authority has it.
fn agrees(world: &World<Arena>, machine: &Machine<Arena>) -> bool {
    let avatar = machine
        .player()
        .player()
        .and_then(|player| world.avatar(player));
    let Some(centre) = avatar.and_then(|id| world.get(id)?.at()) else {
        return false;
    };
    let mut shown: BTreeMap<_, _> = machine.player().view().collect();
    let all_match = world.objects().all(|(id, thing)| {
        let distance = thing.at().map_or(0.0, |at| at.distance(centre));
        let mut expected = thing.clone();
        if Some(id) != avatar {
            expected.conceal();
        }
        shown.remove(&id).map_or(distance > VIEW_RADIUS, |seen| {
            seen == expected && distance <= VIEW_RADIUS + VIEW_MARGIN
        })
    });
    all_match && shown.is_empty()
}

fn play(table: &mut Table<Arena>, machines: &[MachineId<Arena>], rng: &mut Rng) {
    for _ in 0..4 {
        for &machine in machines {
            let walk = Some(Direction::ALL[rng.below(4) as usize]);
            table[machine].input = Input {
                walk,
                fire: rng.chance(0.3),
            };
        }
        table.net.run_for(ms(400));
    }
    machines
        .iter()
        .for_each(|&machine| table[machine].input = Input::default());
}

fn run(topology: Topology, security: Security, repairs: bool, seed: u64) {
    use Happening::*;

    let (mut table, mut rng) = (
        Table::new(arena, topology, security, repairs, seed),
        Rng::new(seed),
    );
    let mut machines: Vec<_> = (1..=5).map(|user| table.log_in(user)).collect();
    let mut happenings = [Join, Leave, Crash, Migration, Drain];
    for index in 1..happenings.len() {
        happenings.swap(index, rng.below(index as u64 + 1) as usize);
    }
    // A guest that has taken over has no key that a newcomer knows, unless all share one.
    if topology == Topology::Listen && matches!(security, Security::ServerKey | Security::Tokens) {
        happenings.sort_by_key(|&happening| happening != Join);
    }
    let case =
        format!("{topology:?}, {security:?}, repairs {repairs}, seed {seed}: {happenings:?}");

    for happening in happenings {
        play(&mut table, &machines, &mut rng);
        match happening {
            Join => machines.push(table.log_in(6)),
            Leave => table.leave(machines.remove(1)),
            Crash => drop(table.net.remove(machines.remove(1))),
            Migration if rng.chance(0.5) => table.leave(machines.remove(0)),
            Migration => drop(table.net.remove(machines.remove(0))),
            Drain if topology == Topology::Listen => table.drain(machines.remove(0)),
            Drain => table.drain(machines[0]),
        }
        let size = machines.len() + usize::from(table.server.is_some());
        table.until(&machines, |machine| {
            machine.game.session().room().members().count() == size
        });
        if topology == Topology::Listen && table.server.is_none() {
            table.address = Some(machines[0].address());
        }
    }

    play(&mut table, &machines, &mut rng);
    let authority = table.server.unwrap_or(machines[0]);
    table[authority]
        .game
        .world_mut()
        .unwrap()
        .rules
        .rules
        .as_mut()
        .unwrap()
        .is_frozen = true;
    let mut streak = 0;
    let converged = (0..60).any(|_| {
        table.net.run_for(ms(500));
        let world = table.world(&machines);
        let is_right = world.players().count() == machines.len()
            && machines
                .iter()
                .all(|&machine| agrees(world, &table[machine]));
        streak = if is_right { streak + 1 } else { 0 };
        streak == 4
    });
    assert!(converged, "{case}");
    let fighters = table
        .world(&machines)
        .objects()
        .filter(|(_, thing)| matches!(thing, Thing::Fighter(_)));
    assert_eq!(fighters.count(), machines.len(), "{case}");
    for &machine in machines.iter().chain(&table.server) {
        let is_bad =
            |event: &&GameEvent| matches!(event, GameEvent::WorldLost | GameEvent::Failed(_));
        assert_eq!(
            (
                table[machine].events.iter().find(is_bad),
                table[machine].game.ended()
            ),
            (None, None),
            "{case}"
        );
    }
}

fn run_all(topology: Topology) {
    let mixes = Security::ALL
        .into_iter()
        .flat_map(|security| [(security, false), (security, true)]);
    for ((security, repairs), seed) in mixes.zip(100 * topology as u64..) {
        run(topology, security, repairs, seed);
    }
}

#[test]
fn all_agree_on_a_dedicated_server() {
    run_all(Topology::Dedicated);
}

#[test]
fn all_agree_on_a_listen_server() {
    run_all(Topology::Listen);
}

#[test]
fn all_agree_through_a_relay() {
    run_all(Topology::Relay);
}

#[test]
fn all_agree_in_a_mesh() {
    run_all(Topology::Mesh);
}
