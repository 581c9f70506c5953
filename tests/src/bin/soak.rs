//! Plays a crowd of hosts for each of a range of seeds, and names the seeds that break a promise.

use std::process::ExitCode;
use std::{env, panic};

use senet_tests::world::{Scope, Tally};

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = env::args().skip(1).map(|word| word.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: soak FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in first..first.saturating_add(count) {
        match panic::catch_unwind(|| Scope::SOAK.play_seed(seed)) {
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
