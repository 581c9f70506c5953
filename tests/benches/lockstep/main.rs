//! Lockstep and rollback beside ggrs, on the same simulated links:
//! `cargo bench -p senet-tests --features ggrs --bench lockstep`.
//!
//! `docs/lockstep-benchmark.md` gives the method. Time is virtual, so load does not matter.

mod clock;
mod figures;
mod game;
mod ggrs;
mod measure;
mod senet;

use std::process::ExitCode;
use std::time::Duration;

use senet_proto::sim::Conditions;

use figures::Figures;
use ggrs::Pacing;

/// One setting, which is the same for both libraries.
#[derive(Clone, Copy)]
struct Scenario {
    name: &'static str,
    players: usize,
    /// One way.
    delay_ms: u64,
    loss: f64,
    /// In ticks.
    input_delay: u32,
    /// How many ticks may be predicted. At 0 the match is strict.
    window: u32,
    /// The mean number of ticks for which an input stays the same.
    hold: u64,
}

const DUEL: Scenario = Scenario {
    name: "rollback-clean",
    players: 2,
    delay_ms: 50,
    loss: 0.0,
    input_delay: 2,
    window: 8,
    hold: 10,
};

#[rustfmt::skip]
const SCENARIOS: [Scenario; 9] = [
    DUEL,
    Scenario { name: "rollback-lossy", loss: 0.05, ..DUEL },
    Scenario { name: "rollback-analog", loss: 0.05, hold: 1, ..DUEL },
    Scenario { name: "rollback-far", delay_ms: 120, loss: 0.1, ..DUEL },
    Scenario { name: "rollback-4", players: 4, loss: 0.05, ..DUEL },
    Scenario { name: "rollback-8", players: 8, delay_ms: 150, loss: 0.1, window: 12, ..DUEL },
    Scenario { name: "strict-clean", input_delay: 6, window: 0, ..DUEL },
    Scenario { name: "strict-lossy", loss: 0.05, input_delay: 6, window: 0, ..DUEL },
    Scenario { name: "strict-8", players: 8, delay_ms: 150, loss: 0.1, input_delay: 13, window: 0, ..DUEL },
];

impl Scenario {
    fn is_strict(&self) -> bool {
        self.window == 0
    }

    fn conditions(&self) -> Conditions {
        Conditions::new()
            .with_delay(Duration::from_millis(self.delay_ms))
            .with_jitter(Duration::from_millis(5))
            .with_loss(self.loss)
    }
}

fn main() -> ExitCode {
    let Some((seeds, scenarios)) = arguments() else {
        eprintln!("usage: lockstep [--seeds N] [PART OF A SCENARIO'S NAME]");
        return ExitCode::from(2);
    };
    let headings = Figures::COLUMNS.map(|column| column.heading);
    println!("| scenario | library | {} |", headings.join(" | "));
    println!("|---|---|{}", "---|".repeat(headings.len()));

    let mut status = ExitCode::SUCCESS;
    for scenario in scenarios {
        let mean = |play: &dyn Fn(u64) -> Figures| Figures::mean((1..=seeds).map(play));
        let ours = mean(&|seed| senet::play(&scenario, seed));
        let theirs = [Pacing::Waiting, Pacing::Easing]
            .map(|pacing| mean(&|seed| ggrs::play(&scenario, pacing, seed)))
            .into_iter()
            .min_by(|a, b| a.stalls().total_cmp(&b.stalls()))
            .unwrap();
        println!("| {} | senet | {ours} |", scenario.name);
        println!("| | ggrs | {theirs} |");
        for heading in ours.worse_than(&theirs) {
            eprintln!("{}: senet is worse in {heading}", scenario.name);
            status = ExitCode::FAILURE;
        }
    }
    status
}

/// The number of seeds, and the scenarios to run.
fn arguments() -> Option<(u64, Vec<Scenario>)> {
    let mut arguments = pico_args::Arguments::from_env();
    // Cargo passes it.
    let _ = arguments.contains("--bench");
    let seeds = arguments.opt_value_from_str("--seeds").ok()?.unwrap_or(20);
    let part: String = arguments.opt_free_from_str().ok()?.unwrap_or_default();
    let mut scenarios = SCENARIOS.to_vec();
    scenarios.retain(|scenario| scenario.name.contains(&part));
    let is_sound = seeds > 0 && !scenarios.is_empty() && arguments.finish().is_empty();
    is_sound.then_some((seeds, scenarios))
}
