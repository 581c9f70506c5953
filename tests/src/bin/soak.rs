//! Plays a case for each of a range of seeds, and names the seeds that break a promise.

use std::process::ExitCode;
use std::{env, panic};

use senet_tests::world::{Scope, Tally};
use senet_tests::{crowd, links};

/// What a seed draws.
enum Kind {
    Script(Scope),
    SharedLink,
    SharedMemory,
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((kind, first, count)) = parse(&arguments) else {
        eprintln!("usage: soak crowd|pair|differential|host|links|memory FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in first..first.saturating_add(count) {
        match panic::catch_unwind(|| play(&kind, seed)) {
            Ok(played) => tally += played,
            Err(_) => {
                eprintln!("seed {seed} failed");
                failed.push(seed);
            }
        }
    }
    match kind {
        Kind::Script(_) => println!("{count} seeds, {tally:?}, failed: {failed:?}"),
        _ => println!("{count} seeds, failed: {failed:?}"),
    }
    ExitCode::from(u8::from(!failed.is_empty()))
}

fn play(kind: &Kind, seed: u64) -> Tally {
    match kind {
        Kind::Script(scope) => return scope.play_seed(seed),
        Kind::SharedLink => {
            if let Err(breach) = links::Case::draw(seed).check() {
                panic!("{breach}");
            }
        }
        Kind::SharedMemory => crowd::Case::draw(seed).check(),
    }
    Tally::default()
}

fn parse(arguments: &[String]) -> Option<(Kind, u64, u64)> {
    let [kind, first, count] = arguments else {
        return None;
    };
    let kind = match kind.as_str() {
        "crowd" => Kind::Script(Scope::CROWD),
        "pair" => Kind::Script(Scope::PAIR),
        "differential" => Kind::Script(Scope::DIFFERENTIAL),
        "host" => Kind::Script(Scope::HOSTILE),
        "links" => Kind::SharedLink,
        "memory" => Kind::SharedMemory,
        _ => return None,
    };
    Some((kind, first.parse().ok()?, count.parse().ok()?))
}
