//! Whatever is lost, every client ends up with the server's world.

use senet_proto::clock::TickTimer;
use senet_proto::replication::{Capacity, ClientConfig, Handled, ObjectId, ServerConfig};
use senet_proto::sim::{Conditions, Rng};

use crate::game::{Input, Thing, unit};
use crate::pair::Pair;
use crate::stage::{EAST, Stage, World, edit, link, ms, secs};

/// A script under which objects come, go, move, and change back and forth.
pub fn churn(seed: u64) -> impl FnMut(&mut World) {
    let (mut rng, mut ids) = (Rng::new(seed), Vec::<ObjectId>::new());
    move |world| {
        if ids.len() < 40 && rng.chance(0.5) {
            ids.push(world.spawn(unit(rng.below(99) as f32, 0.0), None).unwrap());
        }
        ids.retain(|&id| {
            match rng.below(100) {
                0 => return world.despawn(id).is_none(),
                1..10 => edit(world, id).score ^= 1,
                10..30 => edit(world, id).at[1] += 0.5,
                _ => {}
            }
            true
        });
    }
}

#[test]
fn clients_converge_through_loss_bursts_reordering_and_duplicates() {
    let awful = link()
        .with_jitter(ms(30))
        .with_reorder(0.2)
        .with_reorder_delay(ms(200))
        .with_duplicate(0.2);
    for seed in 0..12 {
        let config = ServerConfig::new().with_send_rate([30, 20, 7][seed as usize % 3]);
        let history = [0, 10, 1000, 1000][seed as usize % 4];
        let capacity = Capacity::new(64, 2).with_history(history);
        let mut stage = Stage::with(link(), config, capacity, seed);
        let seats = [1, 4].map(|batch| stage.watch(ClientConfig::new().with_batch(batch)));
        stage
            .net
            .set_conditions(awful.with_loss(0.4).with_burst(1.0 + seed as f64 / 4.0));
        stage.script(churn(seed));
        stage.run(secs(10));
        stage.script(|_| {});
        stage.run(secs(6));
        for seat in seats {
            assert!(stage.net.link(stage.server, seat).stats().lost > 20);
            assert!(stage.client(seat).objects().count() > 10);
            stage.assert_converged(seat);
        }
    }
}

#[test]
fn a_client_converges_after_an_outage_in_either_direction() {
    for downstream in [true, false] {
        let mut stage = Stage::new(link(), ServerConfig::new());
        let seat = stage.watch(ClientConfig::new());
        stage.script(churn(1));
        stage.run(secs(3));
        let outage = stage.net.now()..stage.net.now() + secs(10);
        match downstream {
            true => stage.net.link(stage.server, seat).add_outage(outage),
            false => stage.net.link(seat, stage.server).add_outage(outage),
        }
        stage.run(secs(10));
        stage.script(|_| {});
        stage.run(secs(1));
        stage.assert_converged(seat);
    }
}

#[test]
fn a_large_world_arrives_over_a_path_with_more_datagrams_in_flight_than_acks_can_name() {
    let mut stage = Stage::new(Conditions::new().with_delay(secs(3)), ServerConfig::new());
    for index in 0..500 {
        stage.spawn(Thing::Blob(vec![index as u8; 200]));
    }
    let seat = stage.watch(ClientConfig::new());
    stage.run(secs(90));
    stage.assert_converged(seat);
    let member = stage.member(seat);
    let before = stage.world().stats(member).unwrap().bytes_sent;
    stage.run(secs(10));
    let idle = stage.world().stats(member).unwrap().bytes_sent - before;
    assert!(idle < 3000, "it still sends objects: {idle} bytes");
}

#[test]
fn a_change_that_is_undone_before_its_ack_is_undone_at_the_client() {
    let mut pair = Pair::ready(ServerConfig::new());
    let id = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.run(5, Input::default());
    *pair.server.get_mut(id).unwrap() = unit(1.0, 0.0);
    let change = pair.run_server().remove(0);
    pair.tell_client(&change);
    assert_eq!(pair.client.get(id), Some(&unit(1.0, 0.0)));

    *pair.server.get_mut(id).unwrap() = unit(0.0, 0.0);
    pair.run_server();
    pair.run(1, Input::default());
    assert_eq!(pair.client.get(id), Some(&unit(0.0, 0.0)));
}

#[test]
fn each_datagram_of_a_snapshot_stands_alone() {
    let mut pair = Pair::ready(ServerConfig::new());
    pair.run(3, Input::default());
    for index in 0..12 {
        pair.server
            .spawn(Thing::Blob(vec![index; 300]), None)
            .unwrap();
    }
    let datagrams = pair.run_server();
    assert_eq!(datagrams.len(), 4);
    assert!(datagrams.iter().all(|datagram| datagram.len() <= 1100));

    assert_eq!(pair.tell_client(&datagrams[2]), Handled::Taken);
    assert_eq!(pair.client.objects().count(), 3);
    assert_eq!(pair.tell_client(&datagrams[2]), Handled::Discarded);
    assert_eq!(pair.tell_client(&datagrams[0]), Handled::Discarded);
    pair.run(1, Input::default());
    assert_eq!(pair.client.objects().count(), 12);
}

#[test]
fn an_object_that_was_unchanged_for_70_000_ticks_then_changes() {
    let mut stage = Stage::new(
        link().with_loss(0.05),
        ServerConfig::new().with_tick_rate(60),
    );
    let id = stage.spawn(unit(1.0, 1.0));
    let seat = stage.watch(ClientConfig::new().with_batch(8));
    stage.player(seat).frames = TickTimer::new(10, stage.net.now());
    stage.run(secs(70_100 / 60));
    assert!(stage.world().tick() > 70_000);
    // So the datagrams' numbers have wrapped too.
    let member = stage.member(seat);
    assert!(stage.world().stats(member).unwrap().datagrams_sent > 1 << 16);

    edit(stage.world(), id).at[0] = 2.0;
    stage.run(secs(1));
    stage.assert_converged(seat);
}

#[test]
fn clients_join_and_play_across_each_wrap_of_the_tick() {
    for wrap in [1u64 << 16, 1 << 32] {
        // One of these puts the wrap between any two steps of the handshake.
        for ticks_before in 1..20 {
            let config = ServerConfig::new().with_start_tick((wrap - ticks_before) as u32);
            let mut stage = Stage::with(link(), config, Capacity::new(64, 1), 1);
            stage.script(churn(wrap));
            let (seat, _) = stage.play(ClientConfig::new());
            stage.player(seat).hands = Box::new(|_| EAST);
            stage.run(secs(1));
            stage.script(|_| {});
            stage.player(seat).hands = Box::new(|_| Input::default());
            stage.run(ms(500));

            assert!(stage.client(seat).tick() > Some(wrap));
            assert_eq!(stage.client(seat).stats().corrections, 0);
            stage.assert_converged(seat);
        }
    }
}
