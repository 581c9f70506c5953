//! `senet ping`.

use serde_json::Value;

use crate::support::{Senet, Signal, run};

/// The events of a ping through a proxy, to a server that speaks no extension.
fn ping(flags: &str, faults: &str) -> Vec<Value> {
    let (_server, address) = Senet::listening("serve --classic");
    let (_proxy, address) = Senet::listening(&format!("proxy --to {address} {faults}"));
    run(&format!("ping {address} --json {flags}"), b"")
        .success()
        .objects()
}

#[test]
fn reports_each_round_trip_and_a_summary() {
    let events = ping("--count 3 --interval 10ms", "--delay 25ms");
    let names: Vec<_> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(
        names,
        [
            "connected",
            "reply",
            "reply",
            "reply",
            "disconnected",
            "summary"
        ]
    );

    let millis = |index: usize, key: &str| events[index][key].as_f64().unwrap();
    let trips = [1, 2, 3].map(|index| millis(index, "round_trip_ms"));
    assert!(trips.iter().all(|&trip| trip >= 49.0), "{trips:?}");
    assert!((millis(5, "round_trip_ms") - trips.iter().sum::<f64>() / 3.0).abs() < 0.01);
    let swings = (trips[1] - trips[0]).abs() + (trips[2] - trips[1]).abs();
    assert!((millis(5, "jitter_ms") - swings / 2.0).abs() < 0.01);
}

#[test]
fn sees_loss() {
    let summary = ping("--count 16 --interval 1ms", "--loss 20%")
        .pop()
        .unwrap();
    // A round trip crosses the link twice, so 36 % of them fail.
    assert!(
        (0.05..0.9).contains(&summary["loss"].as_f64().unwrap()),
        "{summary}"
    );
}

#[test]
fn an_interrupt_still_gives_the_summary() {
    let (server, address) = Senet::listening("serve");
    let ping = Senet::start(&format!("ping {address} --json --count 1000"));
    ping.event("connected");
    ping.event("reply");
    assert_eq!(
        ping.stop(Signal::INT).success().objects().pop().unwrap()["event"],
        "summary"
    );
    server.event("connected");
    assert_eq!(server.event("disconnected")["reason"], "remote");
}
