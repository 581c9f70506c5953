//! Ticks, and the inputs that each of them takes.

use std::time::Duration;

use senet_proto::codec::EncodeError;
use senet_proto::replication::{ClientConfig, ServerConfig};
use senet_proto::sim::{Conditions, Network};

use crate::game::{Input, STRIDE, step, unit};
use crate::pair::{CLIENT, Pair};
use crate::prediction::fidget;
use crate::stage::{EAST, Seat, Stage, link, ms, secs, x_of};

/// By how many ticks the client is ahead of the server, over the next second.
fn lead(stage: &mut Stage, seat: Seat) -> f64 {
    let sample = |_| {
        stage.run(ms(10));
        stage.client(seat).tick().unwrap() as f64 - stage.world().tick() as f64
    };
    (0..100).map(sample).sum::<f64>() / 100.0
}

/// How many inputs miss their tick in the next `duration`.
fn missed(stage: &mut Stage, seat: Seat, duration: Duration) -> u64 {
    let member = stage.member(seat);
    let before = stage.world().stats(member).unwrap().inputs_missed;
    stage.run(duration);
    stage.world().stats(member).unwrap().inputs_missed - before
}

#[test]
fn the_server_ticks_and_sends_at_rates_of_their_own() {
    let usual = ServerConfig::new();
    for (config, ticks, snapshots) in [
        (usual, 300, 300),
        (usual.with_send_rate(20), 300, 200),
        (usual.with_tick_rate(128).with_send_rate(7), 1280, 70),
    ] {
        let mut stage = Stage::new(link(), config);
        let seat = stage.watch(ClientConfig::new());
        stage.run(secs(1));
        let (tick, received) = (stage.world().tick(), stage.player(seat).messages.len());
        stage.run(secs(10));
        assert_eq!(stage.world().tick() - tick, ticks);
        assert_eq!(stage.player(seat).messages.len() - received, snapshots);
    }
}

#[test]
fn the_client_stays_half_a_round_trip_and_a_tick_ahead_as_the_delay_changes() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.watch(ClientConfig::new());
    for delay in [50, 100, 400, 350, 10] {
        stage
            .net
            .set_conditions(Conditions::new().with_delay(ms(delay)));
        stage.run(secs(8));
        let beyond_the_path = lead(&mut stage, seat) - delay as f64 * 0.03;
        assert!(
            (1.0..1.75).contains(&beyond_the_path),
            "{beyond_the_path} at {delay} ms"
        );
        assert_eq!(missed(&mut stage, seat, secs(2)), 0);
        let member = stage.member(seat);
        assert!((1..=2).contains(&stage.world().stats(member).unwrap().inputs_waiting));
    }
}

#[test]
fn jitter_deepens_the_buffer() {
    let jittery = Conditions::new().with_delay(ms(100)).with_jitter(ms(80));
    let mut stage = Stage::new(jittery, ServerConfig::new());
    let seat = stage.watch(ClientConfig::new());
    stage.run(secs(5));
    assert!(lead(&mut stage, seat) > 3.0 + 2.5);
    assert!(missed(&mut stage, seat, secs(20)) <= 2);
}

#[test]
fn a_client_whose_clock_drifts_is_held_in_step() {
    for rate in [0.97, 1.03] {
        let mut pair = Pair::ready(ServerConfig::new());
        for _ in 0..1000 {
            let snapshots = pair.run_server();
            let real = pair.now;
            pair.now = senet_proto::Instant::from_micros((real.as_micros() as f64 * rate) as u64);
            snapshots
                .iter()
                .for_each(|snapshot| _ = pair.tell_client(snapshot));
            let inputs = pair.run_client(EAST);
            pair.now = real;
            inputs
                .iter()
                .for_each(|inputs| _ = pair.tell_server(inputs));
        }
        let stats = pair.server.stats(CLIENT).unwrap();
        assert!(
            stats.inputs_missed == 0 && stats.inputs_waiting <= 4,
            "{stats:?}"
        );
    }
}

#[test]
fn both_ends_find_each_other_again_after_either_stalls() {
    for server_stalls in [true, false] {
        let mut stage = Stage::new(link(), ServerConfig::new());
        let (seat, _) = stage.play(ClientConfig::new());
        fidget(&mut stage, seat);
        stage.run(secs(2));
        match server_stalls {
            true => stage.net.suspend(stage.server, secs(4)),
            false => stage.net.suspend(seat, secs(4)),
        }
        stage.run(secs(4 + 2));
        let corrections = stage.client(seat).stats().corrections;
        assert_eq!(missed(&mut stage, seat, secs(3)), 0);
        assert!((2.5..3.5).contains(&lead(&mut stage, seat)));
        assert_eq!(stage.client(seat).stats().corrections, corrections);
    }
}

#[test]
fn inputs_are_sent_every_nth_tick_and_none_is_late_for_it() {
    for batch in [1, 3] {
        let mut stage = Stage::new(link(), ServerConfig::new());
        let seat = stage.watch(ClientConfig::new().with_batch(batch));
        stage.run(secs(3));
        let before = stage.net[seat].host.stats().messages_sent;
        assert_eq!(missed(&mut stage, seat, secs(10)), 0);
        let sent = stage.net[seat].host.stats().messages_sent - before;
        assert!(sent.abs_diff(300 / u64::from(batch)) <= 1, "{sent}");
    }
}

#[test]
fn redundancy_covers_for_lost_messages() {
    let [without, with] = [0, 2].map(|redundancy| {
        let mut stage = Stage::new(link().with_loss(0.1), ServerConfig::new());
        let seat = stage.watch(ClientConfig::new().with_redundancy(redundancy));
        stage.run(secs(3));
        missed(&mut stage, seat, secs(30))
    });
    assert!(without > 70 && with < 20, "{without} and {with} of 900");
}

#[test]
fn an_avatar_coasts_briefly_on_a_held_input_and_the_game_gets_none() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let (seat, avatar) = stage.play(ClientConfig::new());
    stage.player(seat).hands = Box::new(|_| EAST);
    stage.run(secs(2));
    stage.net.link(seat, stage.server).set_down(true);
    let (member, server) = (stage.member(seat), stage.server);
    let has_none = |net: &Network| net[server].program.world.input(member).is_none();
    assert!(stage.net.run_until(secs(1), has_none));
    let start = x_of(stage.world().get(avatar).unwrap()) - STRIDE;
    assert_eq!(missed(&mut stage, seat, secs(1)), 30);
    // 250 ms are 7 whole ticks.
    assert_eq!(
        x_of(stage.world().get(avatar).unwrap()) - start,
        7.0 * STRIDE
    );
}

#[test]
fn a_client_that_runs_ten_times_too_fast_gains_no_speed() {
    let mut pair = Pair::ready(ServerConfig::new());
    let avatar = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.server.set_avatar(CLIENT, Some(avatar)).unwrap();
    pair.run(10, EAST);
    let start = x_of(pair.server.get(avatar).unwrap());

    let (mut hurried, mut sent) = (pair.now, 0);
    for _ in 0..100 {
        for _ in 0..10 {
            hurried += secs(1) / 30;
            pair.client
                .update(hurried, &mut pair.outbox, &EAST, step)
                .unwrap();
            for inputs in pair.take() {
                pair.tell_server(&inputs);
                sent += 1;
            }
        }
        pair.run_server();
    }
    assert!(sent > 900);
    assert_eq!(
        x_of(pair.server.get(avatar).unwrap()) - start,
        100.0 * STRIDE
    );
    assert!(pair.server.stats(CLIENT).unwrap().inputs_waiting <= 32);
}

#[test]
fn an_input_outside_its_range_is_refused() {
    let mut pair = Pair::ready(ServerConfig::new());
    let cheat = Input { heading: [2, 0] };
    let outcome = pair.client.update(pair.now, &mut pair.outbox, &cheat, step);
    assert_eq!(outcome, Err(EncodeError::OutOfRange));
}

#[test]
fn a_client_finds_a_server_that_paused_for_more_ticks_than_an_input_can_name() {
    for minutes in [1, 10, 20, 36, 60, 1000] {
        let mut pair = Pair::ready(ServerConfig::new());
        let avatar = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
        pair.server.set_avatar(CLIENT, Some(avatar)).unwrap();
        pair.run(10, Input::default());
        pair.now += secs(60 * minutes);
        pair.run(15, EAST);

        assert_eq!(pair.server.input(CLIENT), Some(&EAST), "{minutes} min");
        let lead = pair.client.tick().unwrap().abs_diff(pair.server.tick());
        assert!(lead <= 4, "{lead} ticks off after {minutes} min");
    }
}
