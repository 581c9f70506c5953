//! Random calls, faults and clock steps against the delivery model.

use senet_tests::world::{Scope, Tally};

fn play(scope: Scope, seeds: u64) -> Tally {
    let mut tally = Tally::default();
    for seed in 0..seeds {
        println!("seed {seed}");
        tally += scope.play_seed(seed);
    }
    println!("{tally:?}");
    tally
}

#[test]
fn two_senet_hosts_deliver_what_the_model_says() {
    let tally = play(Scope::PAIR, 100);
    assert!(
        tally.connections > 100
            && tally.messages > 5000
            && tally.refusals > 100
            && tally.resends > 100
    );
}

#[test]
fn senet_and_stock_deliver_what_the_model_says() {
    let tally = play(Scope::DIFFERENTIAL, 60);
    assert!(tally.connections > 60 && tally.messages > 3000 && tally.resends > 100);
}

#[test]
fn a_host_survives_a_peer_that_sends_anything() {
    assert!(play(Scope::HOSTILE, 100).forgeries > 1000);
}

#[test]
fn a_crowd_with_churn_and_rogues_drains_when_the_faults_stop() {
    let tally = play(Scope::CROWD, 10);
    assert!(tally.connections > 50 && tally.messages > 1000 && tally.forgeries > 100);
}
