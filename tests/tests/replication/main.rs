//! Short forms of the replication benchmark's exact rows, and that the module allocates nothing.

mod allocation;

use senet_workloads::replication::scenario::{MAX_BYTES_A_SECOND, MAX_P99_TICKS, Scenario, Setup};

const SETUP: Setup = Setup {
    clients: 8,
    loss: 0.05,
    out_of_view: 0,
};

#[test]
fn a_view_of_200_objects_stays_fresh_on_8_kb_a_second() {
    let figures = Scenario::new(SETUP).measure(20);
    assert!(
        (190.0..215.0).contains(&figures.in_view) && figures.lost > 400,
        "{figures:?}"
    );
    assert!(figures.most_down <= MAX_BYTES_A_SECOND, "{figures:?}");
    assert!(
        (1.0..=MAX_P99_TICKS).contains(&figures.p99_ticks),
        "{figures:?}"
    );
}

#[test]
fn without_loss_there_are_no_corrections() {
    let figures = Scenario::new(Setup { loss: 0.0, ..SETUP }).measure(10);
    assert_eq!((figures.corrections, figures.p99_ticks), (0, 1.0));
}
