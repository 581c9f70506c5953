//! Lockstep and rollback beside ggrs, on the same simulated links:
//! `cargo bench -p senet-tests --features ggrs --bench lockstep`.
//!
//! `docs/lockstep-benchmark.md` gives the method. Time is virtual, so load does not matter.

mod clock;
mod game;
mod ggrs;
mod measure;
mod senet;

use std::process::ExitCode;
use std::time::Duration;

use senet_proto::sim::Conditions;

use ggrs::Pacing;
use measure::Figures;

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
    let mut arguments = pico_args::Arguments::from_env();
    let _ = arguments.contains("--bench");
    let (seeds, filter) = match (arguments.opt_value_from_str("--seeds"), arguments.finish()) {
        (Ok(seeds), rest) if rest.len() <= 1 && seeds != Some(0) => (seeds.unwrap_or(5), rest),
        _ => {
            eprintln!("usage: lockstep [--seeds N] [PART OF A SCENARIO'S NAME]");
            return ExitCode::from(2);
        }
    };
    let filter = filter
        .first()
        .map(|part| part.to_string_lossy())
        .unwrap_or_default();

    println!("| scenario | library | {} |", Figures::HEADINGS.join(" | "));
    println!("|---|---|{}", "---|".repeat(Figures::HEADINGS.len()));
    for scenario in SCENARIOS
        .iter()
        .filter(|scenario| scenario.name.contains(&*filter))
    {
        let row = |library: &str, play: &dyn Fn(u64) -> Figures| {
            let figures = Figures::mean((1..=seeds).map(play));
            println!("| {} | {library} | {figures} |", scenario.name);
        };
        row("senet", &|seed| senet::play(scenario, seed));
        row("ggrs, waiting", &|seed| {
            ggrs::play(scenario, Pacing::Waiting, seed)
        });
        row("ggrs, easing", &|seed| {
            ggrs::play(scenario, Pacing::Easing, seed)
        });
    }
    ExitCode::SUCCESS
}
