use std::time::Duration;

use senet_proto::Instant;
use senet_proto::clock::TickTimer;
use senet_proto::sim::Rng;

#[test]
fn an_hour_of_uneven_frames_has_exactly_its_ticks() {
    let (mut timer, mut rng) = (TickTimer::new(60, Instant::ZERO), Rng::new(1));
    let (mut now, end, mut next) = (Instant::ZERO, Instant::from_millis(3_600_000), 0);
    while now < end {
        now = end.min(now + rng.duration(Duration::from_millis(100)));
        let ticks = timer.poll_ticks(now);
        assert_eq!(ticks.start, next);
        next = ticks.end;
    }
    assert_eq!(
        (next, timer.next_tick(), timer.skipped()),
        (216_000, 216_000, 0)
    );
}

#[test]
fn the_timeout_is_the_first_microsecond_with_a_tick() {
    let mut timer = TickTimer::new(7, Instant::from_millis(5));
    for tick in 0..100 {
        let due = timer.poll_timeout().unwrap();
        assert!(timer.poll_ticks(due - Duration::from_micros(1)).is_empty());
        assert_eq!(timer.poll_ticks(due), tick..tick + 1);
    }
}

#[test]
fn catching_up_is_bounded_and_keeps_the_phase() {
    let mut timer = TickTimer::new(10, Instant::ZERO).with_max_catch_up(3);
    let now = Instant::from_millis(10_050);
    assert_eq!(timer.fraction(now), 1.0);
    assert_eq!(
        (timer.poll_ticks(now), timer.skipped(), timer.fraction(now)),
        (0..3, 97, 0.5)
    );
    assert_eq!(timer.poll_ticks(Instant::from_millis(10_100)), 3..4);
}

#[test]
fn the_pace_scales_the_rate_and_can_pause() {
    let mut timer = TickTimer::new(100, Instant::ZERO).with_max_catch_up(1000);
    timer.set_pace(1050);
    assert_eq!(timer.poll_ticks(Instant::from_millis(1000)), 0..105);
    timer.set_pace(0);
    assert_eq!(
        (
            timer.poll_ticks(Instant::from_millis(9000)),
            timer.poll_timeout()
        ),
        (105..105, None)
    );
}

#[test]
fn extreme_times_and_rates_are_harmless() {
    let mut timer = TickTimer::new(u32::MAX, Instant::from_millis(1)).with_max_catch_up(0);
    timer.set_pace(u32::MAX);
    assert!(timer.poll_ticks(Instant::ZERO).is_empty());
    assert_eq!(timer.poll_ticks(Instant::from_micros(u64::MAX)), 0..1);
    assert_eq!(TickTimer::new(0, Instant::ZERO).poll_timeout(), None);
}
