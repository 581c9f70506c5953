//! `senet demo`.

use crate::support::run;

#[test]
fn every_reliable_message_survives_real_loss() {
    let mut rows = run("demo --json --clients 2", b"").success().objects();
    let summary = rows.pop().unwrap();
    let count = |key: &str| summary[key].as_u64().unwrap();
    assert!(count("dropped") > 0 && count("resends") > 0, "{summary}");
    if cfg!(target_os = "linux") {
        assert!(
            count("server_send_calls") < count("server_datagrams_sent"),
            "{summary}"
        );
    }

    assert_eq!(rows.len(), 7);
    for row in rows.iter().filter(|row| row["reliable"] == true) {
        assert_eq!(row["returned"], row["sent"], "{row}");
    }
    assert_eq!(rows[6]["verified_bytes"], 2 * (2 << 20));
}

#[test]
fn with_no_arguments_it_prints_a_short_table() {
    let outcome = run("demo", b"").success();
    let lines: Vec<_> = outcome.text().lines().collect();
    assert!(
        lines.len() < 20 && lines.last().unwrap().starts_with("ok"),
        "{lines:#?}"
    );
    assert_eq!(outcome.stderr, "");
}
