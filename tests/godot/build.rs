//! Turns the test projects into Rust, as a game's server would.

use senet_godot_project::{Error, Project};

fn main() -> Result<(), Error> {
    Project::read("game")?.write_rust("senet_std", "game.rs")?;
    Project::read("awkward")?.write_rust("senet_std", "awkward.rs")
}
