use std::time::Duration;

use crate::pair::{FOLLOWER, LEADER, Pair};

/// The errors of 100 seeds after `run`, in milliseconds, smallest first.
fn errors(run: impl Fn(&mut Pair)) -> Vec<f64> {
    let error = |seed| {
        let mut pair = Pair::new(seed);
        run(&mut pair);
        assert!(pair.lost > 0);
        assert!(
            pair.rates.0 > 0.94 && pair.rates.1 < 1.06,
            "{:?}",
            pair.rates
        );
        pair.error_ms()
    };
    let mut errors: Vec<f64> = (0..100).map(error).collect();
    errors.sort_by(f64::total_cmp);
    println!(
        "median {} ms, 95th {} ms, worst {} ms",
        errors[49], errors[94], errors[99]
    );
    errors
}

#[test]
fn within_2_ms_after_3_s_in_95_of_100_seeds() {
    assert!(errors(|pair| pair.run(3.0))[94] <= 2.0);
}

#[test]
fn delay_spikes_are_ignored() {
    let errors = errors(|pair| {
        pair.spikes = 0.2;
        pair.run(3.0);
    });
    assert!(errors[94] <= 2.0);
}

#[test]
fn drift_stays_small_while_it_is_being_learned() {
    for seconds in [10.0, 20.0, 60.0] {
        let errors = errors(|pair| {
            pair.machines[1].ppm = 100;
            pair.run(seconds);
        });
        assert!(errors[94] <= 2.0);
    }
}

#[test]
fn drift_is_tracked_and_carries_the_clock_through_an_outage() {
    for (seed, ppm) in [(1, 300), (2, -300), (3, 0)] {
        let mut pair = Pair::new(seed);
        pair.machines[0].ppm = ppm;
        pair.run(300.0);
        let measured = pair.machines[1].clock.drift_ppm();
        assert!((measured - ppm as f32).abs() < 15.0, "{measured} ppm");
        assert!(pair.error_ms() < 1.0);

        // Untracked, 300 ppm would come to 18 ms.
        pair.loss = 1.0;
        pair.run(60.0);
        assert!(pair.error_ms() < 2.0);
    }
}

#[test]
fn a_steady_path_gives_the_exact_time_however_late_messages_are_handled() {
    let mut pair = Pair::new(1);
    (pair.delay, pair.jitter) = (Duration::from_micros(1234), Duration::ZERO);
    pair.run(0.1);
    assert_eq!(pair.time(FOLLOWER), None);
    pair.run(1.0);
    assert_eq!(pair.error_ms(), 0.0);
}

#[test]
fn a_jump_of_the_source_is_slewed_away_in_either_direction() {
    for jump in [-2_000_000, 2_000_000] {
        let mut pair = Pair::new(4);
        pair.run(10.0);
        pair.machines[0].origin = pair.machines[0].origin.strict_add_signed(jump);
        pair.run(4.5);
        let follower = &pair.machines[1];
        assert!(follower.clock.correction(follower.local(pair.now)) > Duration::from_millis(500));
        pair.run(10.0);
        assert!(pair.error_ms() < 2.0);
        assert!(
            pair.rates.0 >= 0.49 && pair.rates.1 <= 1.51,
            "{:?}",
            pair.rates
        );
    }
}

#[test]
fn the_shared_time_carries_on_when_the_roles_change() {
    let mut pair = Pair::new(5);
    pair.run(5.0);
    let before = [LEADER, FOLLOWER].map(|who| pair.time(who));
    let [old, new] = &mut pair.machines;
    new.clock.lead(new.local(pair.now));
    old.clock.follow(old.local(pair.now), FOLLOWER);
    assert_eq!(
        (old.clock.source(), new.clock.poll_timeout()),
        (Some(FOLLOWER), None)
    );
    assert_eq!([LEADER, FOLLOWER].map(|who| pair.time(who)), before);

    // The old leader is now the one to be corrected.
    pair.machines[0].origin += 40_000;
    pair.run(5.0);
    assert!(pair.error_ms() < 2.0);
}

#[test]
fn a_source_that_answers_late_still_gets_a_burst() {
    let mut pair = Pair::new(6);
    pair.loss = 1.0;
    pair.run(10.0);
    assert!(pair.lost < 140, "{} probes went unanswered", pair.lost);
    pair.loss = 0.1;
    pair.run(3.0);
    assert!(pair.error_ms() < 2.0);
}
