//! Plays a script for each of a range of seeds, and names the seeds that break a promise.

use std::process::ExitCode;
use std::{env, panic};

use senet_tests::world::{Scope, Tally};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((scope, first, count)) = parse(&arguments) else {
        eprintln!("usage: soak crowd|pair|differential|host FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in first..first.saturating_add(count) {
        match panic::catch_unwind(|| scope.play_seed(seed)) {
            Ok(played) => tally += played,
            Err(_) => {
                eprintln!("seed {seed} failed");
                failed.push(seed);
            }
        }
    }
    println!("{count} seeds, {tally:?}, failed: {failed:?}");
    ExitCode::from(u8::from(!failed.is_empty()))
}

fn parse(arguments: &[String]) -> Option<(Scope, u64, u64)> {
    let [scope, first, count] = arguments else {
        return None;
    };
    let scope = match scope.as_str() {
        "crowd" => Scope::CROWD,
        "pair" => Scope::PAIR,
        "differential" => Scope::DIFFERENTIAL,
        "host" => Scope::HOSTILE,
        _ => return None,
    };
    Some((scope, first.parse().ok()?, count.parse().ok()?))
}
