//! Plays the replay on stdin, as the firmware's `replay` does on the board.

use std::io::{self, Read};
use std::process;

fn main() -> io::Result<()> {
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let outcome = senet_games::sumo::replay::play(&file);
    println!("{outcome}");
    process::exit(outcome.status())
}
