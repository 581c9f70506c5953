//! The avatar answers at once, and is put right when the server disagrees.

use senet_proto::replication::{ClientConfig, ObjectId, ServerConfig};
use senet_proto::sim::{Conditions, Rng};

use crate::game::{Input, STRIDE, TOLERANCE, Thing, unit};
use crate::stage::{EAST, Seat, Stage, edit, link, ms, secs, strides, x_of};

fn settled(conditions: Conditions) -> (Stage, Seat, ObjectId) {
    let mut stage = Stage::new(conditions, ServerConfig::new());
    let (seat, avatar) = stage.play(ClientConfig::new());
    stage.run(secs(3));
    (stage, seat, avatar)
}

/// Has the player change its mind in every frame.
pub fn fidget(stage: &mut Stage, seat: Seat) {
    let mut rng = Rng::new(1);
    stage.player(seat).hands = Box::new(move |_| Input {
        heading: [(); 2].map(|()| rng.below(3) as i8 - 1),
    });
}

#[test]
fn the_avatar_moves_within_a_tick_and_without_prediction_after_the_round_trip() {
    for (predicts, frames) in [(true, 1..=4), (false, 18..=24)] {
        let (mut stage, seat, avatar) = settled(link());
        stage.player(seat).client.set_prediction(predicts);
        stage.player(seat).hands = Box::new(|_| EAST);
        let film = stage.film(seat, avatar, 50);
        let first = film.iter().position(|&x| x > 0.0).unwrap();
        assert!(frames.contains(&first), "in frame {first}");
    }
}

#[test]
fn a_deterministic_game_without_loss_is_never_corrected() {
    for delay in [0, 20, 50, 150, 400] {
        for (batch, send_rate) in [(1, 30), (3, 30), (1, 10), (8, 20)] {
            let conditions = Conditions::new()
                .with_delay(ms(delay))
                .with_jitter(ms(delay.min(10)));
            let mut stage = Stage::new(conditions, ServerConfig::new().with_send_rate(send_rate));
            let (seat, avatar) = stage.play(ClientConfig::new().with_batch(batch));
            fidget(&mut stage, seat);
            stage.run(secs(6));
            assert_ne!(stage.world().get(avatar), Some(&unit(0.0, 0.0)));
            let corrections = stage.client(seat).stats().corrections;
            assert_eq!(corrections, 0, "{delay} ms, every {batch}, {send_rate} Hz");
        }
    }
}

#[test]
fn a_shove_is_corrected_once_and_eased_into() {
    let (mut stage, seat, avatar) = settled(link());
    stage.player(seat).hands = Box::new(|_| EAST);
    stage.run(secs(1));
    edit(stage.world(), avatar).at[0] += 3.0;
    let film = stage.film(seat, avatar, 60);

    let walk = STRIDE * 0.3;
    assert_eq!(stage.client(seat).stats().corrections, 1);
    assert!((film[59] - film[0] - 59.0 * walk - 3.0).abs() < 0.05);
    // Spread evenly over 200 ms, the shove adds 0.15 to a frame.
    assert!(strides(&film).all(|stride| (walk * 0.9..walk + 0.17).contains(&stride)));

    stage.player(seat).hands = Box::new(|_| Input::default());
    stage.run(secs(1));
    stage.assert_converged(seat);
}

#[test]
fn an_error_within_the_tolerance_rewinds_nothing() {
    let (mut stage, seat, avatar) = settled(link());
    let extra_steps = |stage: &mut Stage| {
        let (steps, tick) = (stage.player(seat).steps, stage.client(seat).tick().unwrap());
        stage.run(secs(1));
        stage.player(seat).steps - steps - (stage.client(seat).tick().unwrap() - tick)
    };
    edit(stage.world(), avatar).at[0] += TOLERANCE * 0.6;
    assert_eq!(extra_steps(&mut stage), 0);
    assert_eq!(stage.client(seat).stats().corrections, 0);

    edit(stage.world(), avatar).at[0] += TOLERANCE * 0.6;
    assert!(extra_steps(&mut stage) >= 4);
    assert_eq!(stage.client(seat).stats().corrections, 1);
}

#[test]
fn a_field_that_is_not_predicted_is_adopted_without_a_correction() {
    let (mut stage, seat, avatar) = settled(link());
    edit(stage.world(), avatar).score = 5;
    stage.run(ms(200));
    assert!(matches!(stage.client(seat).shown(avatar), Some(Thing::Unit(unit)) if unit.score == 5));
    assert_eq!(stage.client(seat).stats().corrections, 0);
}

#[test]
fn an_avatar_that_the_server_holds_still_does_not_run_away() {
    let (mut stage, seat, avatar) = settled(link());
    stage.script(move |world| edit(world, avatar).at[0] = 0.0);
    stage.player(seat).hands = Box::new(|_| EAST);
    stage.run(secs(5));
    assert!(x_of(&stage.client(seat).shown(avatar).unwrap()) < 15.0 * STRIDE);
}

#[test]
fn a_new_avatar_is_predicted_afresh() {
    let (mut stage, seat, old) = settled(link());
    fidget(&mut stage, seat);
    let (member, new) = (stage.member(seat), stage.spawn(unit(100.0, 0.0)));
    stage.run(secs(1));
    stage.world().set_avatar(member, Some(new)).unwrap();
    stage.run(secs(1));
    assert_eq!(stage.client(seat).avatar(), Some(new));
    assert!(stage.client(seat).owns(old));
    assert_eq!(stage.client(seat).stats().corrections, 0);

    stage.world().set_owner(new, None).unwrap();
    stage.run(secs(1));
    assert_eq!(
        (stage.client(seat).avatar(), stage.world().avatar(member)),
        (None, None)
    );
    stage.assert_converged(seat);
}

#[test]
fn under_heavy_loss_it_is_corrected_and_ends_where_the_server_has_it() {
    let (mut stage, seat, _) = settled(link().with_loss(0.3));
    fidget(&mut stage, seat);
    stage.run(secs(10));
    stage.player(seat).hands = Box::new(|_| Input::default());
    stage.run(secs(2));
    assert!(stage.client(seat).stats().corrections > 0);
    stage.assert_converged(seat);
}
