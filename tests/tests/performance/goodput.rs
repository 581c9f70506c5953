use std::time::Duration;

use senet_proto::sim::Conditions;

use crate::DEFAULTS;
use crate::library::{Library, SENET, STOCK};
use crate::workload::bulk::{self, Download, LONG, THIN};
use crate::workload::percentile;

fn assert_fills_long_link(receiver: Library, link: Conditions, least: f64) {
    let download = Download {
        link,
        bytes: 16 << 20,
        small_messages: false,
        seeds: 1,
    };
    let goodput = download.run([SENET, receiver], &DEFAULTS).goodput;
    assert!(goodput >= least, "goodput is {goodput} %");
}

fn assert_shares_thin_link(link: Conditions) {
    let download = Download {
        link,
        bytes: 2 << 20,
        small_messages: true,
        seeds: 1,
    };
    let mut outcome = download.run([SENET; 2], &DEFAULTS);

    let (p99, resent) = (
        percentile(&mut outcome.small_delays, 99),
        outcome.resent.unwrap(),
    );
    assert!(outcome.goodput >= 85.0, "goodput is {} %", outcome.goodput);
    assert!(p99 <= 100.0, "small messages' p99 is {p99} ms");
    assert!(resent < 3.0, "{resent} % was resent");
}

#[test]
fn a_long_link_is_three_quarters_used() {
    assert_fills_long_link(SENET, LONG, 75.0);
}

#[test]
fn a_long_link_to_a_stock_receiver_is_three_quarters_used() {
    assert_fills_long_link(STOCK, LONG, 75.0);
}

#[test]
fn random_loss_is_not_taken_for_congestion() {
    assert_fills_long_link(SENET, LONG.with_loss(0.01), 65.0);
}

#[test]
fn a_download_fills_a_thin_link_without_delaying_small_messages() {
    assert_shares_thin_link(THIN);
}

#[test]
fn a_shallow_queue_is_not_overrun() {
    assert_shares_thin_link(THIN.with_queue(16 << 10));
}

#[test]
fn two_flows_share_a_bottleneck() {
    let shares = bulk::share(SENET, &DEFAULTS, LONG, 2, Duration::from_secs(20)).shares;
    assert!(shares[0] >= 35.0, "the flows got {shares:?} %");
}
