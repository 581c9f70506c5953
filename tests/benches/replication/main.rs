//! State sync against its targets: `cargo bench -p senet-tests --bench replication`.
//!
//! All rows but the times are exact, on virtual time. For those, two worlds take turns.

use std::process::ExitCode;
use std::time::Duration;

use senet_workloads::replication::scenario::{
    MAX_BYTES_A_SECOND, MAX_P99_TICKS, STILL, Scenario, Setup,
};

const SECONDS: u64 = 60;
const TURNS: usize = 200;
const TURN: Duration = Duration::from_millis(166);
const MAX_TIME_RATIO: f64 = 1.2;
const SETUP: Setup = Setup {
    clients: 64,
    loss: 0.05,
    out_of_view: 0,
};

fn main() -> ExitCode {
    let lossy = Scenario::new(SETUP).measure(SECONDS);
    let lossless = Scenario::new(Setup { loss: 0.0, ..SETUP }).measure(SECONDS);
    let [usual, crowded, ratio] = compare_ticks();

    let rows = [
        ("objects in a view, mean", lossy.in_view, None),
        ("datagrams lost", lossy.lost as f64, None),
        ("B/s to a client, mean", lossy.mean_down, None),
        (
            "B/s to the busiest client",
            lossy.most_down,
            Some(MAX_BYTES_A_SECOND),
        ),
        ("B/s from a client, mean", lossy.mean_up, None),
        (
            "ticks behind the link, p99",
            lossy.p99_ticks,
            Some(MAX_P99_TICKS),
        ),
        ("corrections", lossy.corrections as f64, None),
        (
            "corrections without loss",
            lossless.corrections as f64,
            Some(0.0),
        ),
        ("us a tick, median", usual, None),
        ("  with 10x still objects", crowded, None),
        ("  ratio", ratio, Some(MAX_TIME_RATIO)),
    ];
    let mut outcome = ExitCode::SUCCESS;
    for (name, value, limit) in rows {
        let verdict = match limit {
            Some(limit) if value <= limit => format!("at most {limit}: met"),
            Some(limit) => {
                outcome = ExitCode::FAILURE;
                format!("at most {limit}: MISSED")
            }
            None => String::new(),
        };
        println!("{name:28} {value:10.2}  {verdict}");
    }
    outcome
}

/// The server's tick in microseconds in the usual world and in one with ten times as many still
/// objects added, and the ratio of the two. Each is the median over the turns, which are short, so
/// that the machine's load is alike for both.
fn compare_ticks() -> [f64; 3] {
    let mut worlds = [0, 10 * STILL].map(|out_of_view| {
        Scenario::new(Setup {
            out_of_view,
            ..SETUP
        })
    });
    let take_turns = |_| {
        let [usual, crowded] = worlds
            .each_mut()
            .map(|world| median(world.time(TURN).iter().map(|time| time.as_secs_f64() * 1e6)));
        [usual, crowded, crowded / usual]
    };
    let turns: Vec<_> = (0..TURNS).map(take_turns).collect();
    [0, 1, 2].map(|column| median(turns.iter().map(|turn| turn[column])))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
