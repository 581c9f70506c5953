use std::time::Duration;

use crate::DEFAULTS;
use crate::library::{Library, SENET, STOCK};
use crate::workload::loss::{Game, Outcome, link};
use crate::workload::percentile;

fn play(libraries: [Library; 2], loss: f64, burst: f64, seconds: u64) -> Outcome {
    let game = Game {
        length: Duration::from_secs(seconds),
        seeds: 1,
        ..Game::reliable(link(loss, burst))
    };
    game.play(libraries, &DEFAULTS)
}

/// Checks senet's 99th percentile, and its bytes as a multiple of stock ENet's.
fn assert_within(loss: f64, burst: f64, most_millis: f64, most_bytes: f64) {
    let mut senet = play([SENET; 2], loss, burst, 240);
    let stock = play([STOCK; 2], loss, burst, 30);

    let p99 = percentile(&mut senet.delays, 99);
    assert_eq!(senet.disconnects, 0);
    assert!(p99 <= most_millis, "p99 is {p99} ms");
    assert!(
        senet.cost() <= most_bytes * stock.cost(),
        "{} bytes against {}",
        senet.cost(),
        stock.cost()
    );
}

#[test]
fn a_clean_link_adds_no_delay_and_costs_no_more_than_stock() {
    assert_within(0.0, 1.0, 56.0, 1.0);
}

#[test]
fn at_5_percent_loss_p99_is_within_90_ms() {
    assert_within(0.05, 1.0, 90.0, 2.0);
}

#[test]
fn at_10_percent_loss_p99_is_within_110_ms() {
    assert_within(0.1, 1.0, 110.0, 2.0);
}

#[test]
fn at_20_percent_loss_p99_is_within_250_ms() {
    assert_within(0.2, 1.0, 250.0, 2.0);
}

#[test]
fn with_losses_in_runs_of_three_p99_is_within_200_ms() {
    assert_within(0.05, 3.0, 200.0, 2.0);
}

#[test]
fn a_stock_receiver_gains_as_much() {
    let mut outcome = play([SENET, STOCK], 0.1, 1.0, 120);
    let p99 = percentile(&mut outcome.delays, 99);
    assert_eq!(outcome.disconnects, 0);
    assert!(p99 <= 110.0, "p99 is {p99} ms");
}
