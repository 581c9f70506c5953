//! Plays a script for each of a range of seeds, and names the seeds that break a promise.

use std::process::ExitCode;
use std::{env, panic};

use senet_tests::links::Case;
use senet_tests::world::{Scope, Tally};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((scope, first, count)) = parse(&arguments) else {
        eprintln!("usage: soak crowd|pair|differential|host|links FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in first..first.saturating_add(count) {
        match panic::catch_unwind(|| play(scope.as_ref(), seed)) {
            Ok(played) => tally += played,
            Err(_) => {
                eprintln!("seed {seed} failed");
                failed.push(seed);
            }
        }
    }
    match scope {
        Some(_) => println!("{count} seeds, {tally:?}, failed: {failed:?}"),
        None => println!("{count} seeds, failed: {failed:?}"),
    }
    ExitCode::from(u8::from(!failed.is_empty()))
}

/// Without a scope, the seed draws a shared link and not a script.
fn play(scope: Option<&Scope>, seed: u64) -> Tally {
    let Some(scope) = scope else {
        if let Err(breach) = Case::draw(seed).check() {
            panic!("{breach}");
        }
        return Tally::default();
    };
    scope.play_seed(seed)
}

fn parse(arguments: &[String]) -> Option<(Option<Scope>, u64, u64)> {
    let [scope, first, count] = arguments else {
        return None;
    };
    let scope = match scope.as_str() {
        "crowd" => Some(Scope::CROWD),
        "pair" => Some(Scope::PAIR),
        "differential" => Some(Scope::DIFFERENTIAL),
        "host" => Some(Scope::HOSTILE),
        "links" => None,
        _ => return None,
    };
    Some((scope, first.parse().ok()?, count.parse().ok()?))
}
