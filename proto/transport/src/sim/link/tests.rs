use super::*;

const END: Instant = Instant::from_micros(u64::MAX);
const COUNT: u64 = 20_000;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn drain(link: &mut Link<u64>) -> Vec<Arrival<u64>> {
    core::iter::from_fn(|| link.poll_arrival(END)).collect()
}

/// Sends datagram `n` at `n` ms.
fn carry(conditions: Conditions, seed: u64) -> (Vec<Arrival<u64>>, LinkStats) {
    let mut link = Link::new(conditions, seed);
    for n in 0..COUNT {
        link.send(Instant::from_millis(n), n, &[0; 8]);
    }
    (drain(&mut link), link.stats())
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!(
        (actual / expected - 1.0).abs() < 0.1,
        "{actual} is far from {expected}"
    );
}

#[test]
fn jitter_stays_within_its_bounds_and_keeps_order() {
    let (arrivals, _) = carry(Conditions::new().with_delay(ms(50)).with_jitter(ms(5)), 1);
    let crossings = || arrivals.iter().map(|a| a.at - Instant::from_millis(a.tag));

    assert!(arrivals.iter().map(|a| a.tag).eq(0..COUNT));
    assert!((ms(45)..ms(48)).contains(&crossings().min().unwrap()));
    assert!((ms(54)..=ms(55)).contains(&crossings().max().unwrap()));
}

#[test]
fn bursts_change_the_length_of_runs_but_not_the_share_lost() {
    for (burst, mean_run) in [(1.0, 1.25), (3.0, 3.0)] {
        let (arrivals, stats) = carry(Conditions::new().with_loss(0.2).with_burst(burst), 2);
        let runs = arrivals
            .windows(2)
            .filter(|w| w[1].tag > w[0].tag + 1)
            .count();

        assert_near(stats.lost as f64, 0.2 * COUNT as f64);
        assert_near(stats.lost as f64 / runs as f64, mean_run);
    }
}

#[test]
fn each_random_fault_strikes_its_share_and_is_counted() {
    let faults = Conditions::new()
        .with_duplicate(0.1)
        .with_reorder(0.2)
        .with_corrupt(0.3);
    let (arrivals, stats) = carry(faults, 3);
    let damaged = arrivals.iter().filter(|a| a.bytes != [0; 8]).count();

    assert_eq!(arrivals.len() as u64, COUNT + stats.duplicated);
    assert_near(stats.duplicated as f64, 0.1 * COUNT as f64);
    assert_near(stats.reordered as f64, 0.2 * COUNT as f64);
    assert_near(damaged as f64, 0.3 * arrivals.len() as f64);
    assert!(!arrivals.is_sorted_by_key(|a| a.tag));
    assert!(arrivals.is_sorted_by_key(|a| a.at));
    assert_eq!(arrivals, carry(faults, 3).0);
    assert_ne!(arrivals, carry(faults, 4).0);
}

#[test]
fn a_bottleneck_spaces_datagrams_and_drops_the_tail() {
    let mut link = Link::new(Conditions::new().with_rate(8_000_000).with_queue(3000), 0);
    for n in 0..5 {
        link.send(Instant::ZERO, n, &[0; 1000 - HEADERS]);
    }
    link.send(Instant::from_millis(1), 5, &[0; 1000 - HEADERS]);

    let arrivals: Vec<_> = drain(&mut link)
        .iter()
        .map(|a| (a.tag, a.at.as_millis()))
        .collect();
    assert_eq!(arrivals, [(0, 1), (1, 2), (2, 3), (5, 4)]);
    assert_eq!(link.stats().overflowed, 2);
}

#[test]
fn planned_faults_hit_exactly_their_datagrams() {
    let mut link = Link::new(Conditions::new().with_mtu(8), 0);
    link.drop_next(1);
    link.add_outage(Instant::from_millis(2)..Instant::from_millis(4));
    link.set_script(|_, bytes| match bytes.len() {
        4 => Fate::Delay(ms(10)),
        5 => Fate::Drop,
        6 => Fate::Duplicate,
        _ => Fate::Pass,
    });
    for n in 0..10 {
        link.send(Instant::from_millis(n), n, &[0; 9][..n as usize]);
    }

    assert!(
        drain(&mut link)
            .iter()
            .map(|a| a.tag)
            .eq([1, 6, 6, 7, 8, 4])
    );
    let stats = link.stats();
    assert_eq!((stats.scripted, stats.cut_off, stats.oversized), (2, 2, 1));
}

#[test]
fn extreme_conditions_do_not_overflow() {
    let forever = Conditions::new()
        .with_delay(Duration::MAX)
        .with_jitter(Duration::MAX);
    assert_eq!(
        carry(forever.with_rate(1).with_queue(usize::MAX), 0)
            .1
            .arrived,
        COUNT
    );
    assert_eq!(carry(Conditions::new().with_rate(0), 0).1.overflowed, COUNT);
    assert_eq!(
        carry(Conditions::new().with_loss(1.0).with_burst(9.0), 0)
            .1
            .lost,
        COUNT
    );
}

#[test]
fn planned_changes_step_the_delay_and_keep_the_order() {
    let delay = |millis| Conditions::new().with_delay(Duration::from_millis(millis));
    let mut link = Link::new(delay(10), 1);
    link.set_conditions_at(Instant::from_millis(200), delay(5));
    link.set_conditions_at(Instant::from_millis(100), delay(150));
    for millis in [99, 100, 200, 300] {
        link.send(Instant::from_millis(millis), millis, b"");
    }

    let arrivals = core::iter::from_fn(|| link.poll_arrival(Instant::from_millis(1000)));
    let times = arrivals.map(|arrival| (arrival.tag, arrival.at.as_millis()));
    assert!(times.eq([(99, 109), (100, 250), (200, 250), (300, 305)]));
}
