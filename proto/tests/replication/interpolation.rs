//! Other objects move smoothly, whatever the path does.

use senet_proto::replication::{ClientConfig, ObjectId, ServerConfig};
use senet_proto::sim::Conditions;

use crate::game::unit;
use crate::stage::{Seat, Stage, edit, link, ms, secs, strides, x_of};

/// How far the runner goes in a frame: 1 a tick, at 30 ticks and 100 frames a second.
const PACE: f32 = 0.3;

fn with_runner(conditions: Conditions, config: ServerConfig) -> (Stage, Seat, ObjectId) {
    let mut stage = Stage::new(conditions, config);
    let (seat, id) = (
        stage.watch(ClientConfig::new()),
        stage.spawn(unit(0.0, 0.0)),
    );
    stage.script(move |world| edit(world, id).at[0] += 1.0);
    stage.run(secs(3));
    (stage, seat, id)
}

#[test]
fn motion_is_even_under_jitter_and_loss_at_any_send_rate() {
    for send_rate in [30, 20, 10] {
        let conditions = link().with_jitter(ms(25)).with_loss(0.03);
        let config = ServerConfig::new().with_send_rate(send_rate);
        let (mut stage, seat, id) = with_runner(conditions, config);
        let film = stage.film(seat, id, 500);
        let uneven = strides(&film).filter(|stride| (stride / PACE - 1.0).abs() > 0.11);
        assert_eq!(uneven.count(), 0, "at {send_rate} Hz");
        assert!(stage.net.link(stage.server, seat).stats().lost > 0);
    }
}

#[test]
fn switched_off_it_shows_each_snapshot_as_it_comes() {
    let (mut stage, seat, id) = with_runner(link(), ServerConfig::new());
    stage.player(seat).client.set_interpolation(false);
    let film = stage.film(seat, id, 100);
    assert!(strides(&film).all(|stride| stride == 0.0 || stride == 1.0));
    assert_eq!(film[99], x_of(stage.client(seat).get(id).unwrap()));
}

#[test]
fn the_delay_follows_the_jitter_up_and_down() {
    let (mut stage, seat, _) = with_runner(link(), ServerConfig::new());
    let mut delay_at = |jitter| {
        stage.net.set_conditions(link().with_jitter(ms(jitter)));
        stage.run(secs(8));
        stage.client(seat).stats().interpolation_delay.as_millis()
    };
    let delays = [0, 15, 45, 0].map(&mut delay_at);
    let [calm, some, much, calm_again] = delays;
    assert!(
        (49..=51).contains(&calm) && (49..=51).contains(&calm_again),
        "{delays:?}"
    );
    assert!(
        (60..85).contains(&some) && (85..140).contains(&much),
        "{delays:?}"
    );
}

#[test]
fn the_delay_is_never_below_the_games_minimum() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.watch(ClientConfig::new().with_min_delay(ms(150)));
    stage.run(secs(3));
    let delay = stage.client(seat).stats().interpolation_delay;
    assert!(delay.abs_diff(ms(150)) < ms(2), "{delay:?}");
}

#[test]
fn extrapolation_stops_at_its_limit() {
    let (mut stage, seat, id) = with_runner(link(), ServerConfig::new());
    stage.net.link(stage.server, seat).set_down(true);
    let film = stage.film(seat, id, 100);
    let beyond = film[99] - x_of(stage.client(seat).get(id).unwrap());
    assert!(
        (beyond - 3.0).abs() < 0.001,
        "100 ms are 3 ticks, not {beyond}"
    );
    assert!(strides(&film).all(|stride| stride >= 0.0));
}

#[test]
fn an_object_stops_where_it_stopped_and_sets_off_without_a_jump() {
    // With no delay, an ack is back before the next snapshot could repeat the last state.
    for conditions in [link(), Conditions::new()] {
        let (mut stage, seat, id) = with_runner(conditions, ServerConfig::new());
        stage.script(|_| {});
        let end = x_of(stage.world().get(id).unwrap());
        let film = stage.film(seat, id, 300);
        assert!(film.iter().all(|&x| x <= end) && film[299] == end);

        stage.script(move |world| edit(world, id).at[0] += 1.0);
        let film = stage.film(seat, id, 50);
        assert!(film[0] == end && film[49] > end + 10.0);
        assert!(strides(&film).all(|stride| (0.0..PACE * 1.01).contains(&stride)));
    }
}

#[test]
fn objects_appear_and_vanish_when_playback_gets_there() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.watch(ClientConfig::new());
    stage.run(secs(1));
    let id = stage.spawn(unit(0.0, 0.0));
    for present in [true, false] {
        let is_known = |net: &senet_proto::sim::Network| net[seat].program.client.get(id).is_some();
        assert!(stage.net.run_until(secs(1), |net| is_known(net) == present));
        assert_eq!(stage.client(seat).view().count(), usize::from(!present));
        stage.run(ms(70));
        assert_eq!(stage.client(seat).view().count(), usize::from(present));
        stage.world().despawn(id);
    }
}
