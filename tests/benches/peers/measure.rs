//! Runs one row for several libraries.

use std::time::Duration;

use senet_tests::links::{Flow, Scenario};

use crate::library::Library;
use crate::rows::{Row, Unit, Workload};
use crate::workload::bulk::{self, Download, Sharing};
use crate::workload::cpu::Transfer;
use crate::workload::loss::Game;
use crate::workload::scale::Crowd;
use crate::workload::{Timed, percentile};

/// Four keep-alive intervals.
const SCALE_TICKS: usize = 120;

/// How much of each row to run.
#[derive(Clone, Copy)]
pub enum Effort {
    Full,
    /// Fewer rounds, seeds and virtual minutes.
    Short,
    /// One round of exactly this many batches or ticks, for counting instructions.
    Iterations(usize),
}

/// One library's result in one row.
pub struct Score {
    pub library: &'static str,
    pub value: f64,
    pub unit: &'static str,
    pub details: Vec<(&'static str, f64)>,
}

pub fn measure(row: &Row, libraries: &[Library], effort: Effort) -> Vec<Score> {
    let full = matches!(effort, Effort::Full);
    let each = |score: &dyn Fn(Library) -> Score| libraries.iter().copied().map(score).collect();
    match row.workload {
        Workload::Cpu(traffic, batches, unit) => {
            let start = |library| Transfer::new(library, &row.setup, traffic);
            race(libraries, start, effort.rounds(60, batches), unit)
        }
        Workload::Scale(load) => {
            let start = |library| Crowd::new(library, &row.setup, load);
            race(
                libraries,
                start,
                effort.rounds(20, SCALE_TICKS),
                Unit::Microseconds,
            )
        }
        Workload::Loss(game) => {
            let game = if full {
                game
            } else {
                Game {
                    length: game.length / 5,
                    seeds: 2,
                    ..game
                }
            };
            each(&|library| play(row, library, game))
        }
        Workload::Bulk(whole) => {
            let seeds = if full { whole.seeds } else { 1 };
            each(&|library| download(row, library, Download { seeds, ..whole }))
        }
        Workload::Shared(link, count, length) => each(&|library| {
            let length: Duration = if full { length } else { length / 3 };
            let Sharing { shares, lost } = bulk::share(library, &row.setup, link, count, length);
            Score {
                library: library.name,
                value: shares[0],
                unit: "%",
                details: vec![("all_flows", shares.iter().sum()), ("lost_percent", lost)],
            }
        }),
        Workload::BesideCubic(link) => each(&|library| {
            let length = Duration::from_secs(if full { 60 } else { 20 });
            let outcome = Scenario {
                length,
                ..Scenario::new(link, [Flow::Download, Flow::Cubic])
            }
            .run();
            let shares: Vec<_> = outcome.shares().map(|share| 100.0 * share).collect();
            Score {
                library: library.name,
                value: shares[0],
                unit: "%",
                details: vec![("cubic", shares[1]), ("lost_percent", 100.0 * outcome.loss)],
            }
        }),
    }
}

impl Effort {
    /// The rounds to run, and the iterations in each.
    fn rounds(self, rounds: usize, iterations: usize) -> (usize, usize) {
        match self {
            Self::Full => (rounds, iterations),
            Self::Short => (rounds / 4, iterations),
            Self::Iterations(iterations) => (1, iterations),
        }
    }
}

/// Takes each library's best round. They take turns, so a busy spell hits them all.
fn race<T: Timed>(
    libraries: &[Library],
    start: impl Fn(Library) -> T,
    (rounds, iterations): (usize, usize),
    unit: Unit,
) -> Vec<Score> {
    let (unit, per_second) = match unit {
        Unit::Nanoseconds => ("ns", 1e9),
        Unit::Microseconds => ("us", 1e6),
        Unit::Milliseconds => ("ms", 1e3),
    };
    let mut runners: Vec<_> = libraries
        .iter()
        .map(|&library| (library.name, start(library), Vec::new()))
        .collect();
    for _ in 0..rounds {
        for (_, runner, times) in &mut runners {
            times.push(timed_round(runner, iterations) * per_second);
        }
    }
    let score = |(library, runner, mut times): (_, T, Vec<f64>)| {
        times.sort_by(f64::total_cmp);
        let details = vec![
            ("median", times[rounds / 2]),
            ("delivered_percent", 100.0 * runner.delivered()),
        ];
        Score {
            library,
            value: times[0],
            unit,
            details,
        }
    };
    runners.into_iter().map(score).collect()
}

/// Not inlined, so that a profiler can be told to count only this.
#[inline(never)]
fn timed_round(runner: &mut impl Timed, iterations: usize) -> f64 {
    runner.round(iterations)
}

fn play(row: &Row, library: Library, game: Game) -> Score {
    let mut outcome = game.play(row.ends(library), &row.setup);
    let p99 = percentile(&mut outcome.delays, 99);
    let delivered = 100.0 * outcome.delays.len() as f64 / outcome.measured as f64;
    let (value, unit, other) = match game.delivery.is_reliable() {
        true => (p99, "ms", ("delivered_percent", delivered)),
        false => (delivered, "%", ("p99_ms", p99)),
    };
    let details = vec![
        ("wire_bytes_per_byte", outcome.cost()),
        ("p50_ms", percentile(&mut outcome.delays, 50)),
        other,
        ("disconnects", outcome.disconnects.into()),
    ];
    Score {
        library: library.name,
        value,
        unit,
        details,
    }
}

fn download(row: &Row, library: Library, download: Download) -> Score {
    let mut outcome = download.run(row.ends(library), &row.setup);
    let mut details = vec![
        ("wire_bytes_per_byte", outcome.cost),
        ("disconnects", outcome.disconnects.into()),
    ];
    if download.small_messages {
        details.push(("small_p99_ms", percentile(&mut outcome.small_delays, 99)));
    }
    details.extend(outcome.resent.map(|resent| ("resent_percent", resent)));
    Score {
        library: library.name,
        value: outcome.goodput,
        unit: "%",
        details,
    }
}
