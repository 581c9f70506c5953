use std::time::Duration;

use senet_proto::sim::Conditions;

use crate::DEFAULTS;
use crate::library::{Library, SENET, STOCK};
use crate::workload::bulk::{self, Download, LONG};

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
fn two_flows_share_a_bottleneck() {
    let [smaller, larger] = bulk::share(SENET, &DEFAULTS, LONG, Duration::from_secs(20));
    assert!(smaller >= 35.0, "the flows got {smaller} % and {larger} %");
}
