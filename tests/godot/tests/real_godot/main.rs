//! senet against a real headless Godot, in both roles.
//!
//! `$GODOT` names the program; `.ci/steps/45-godot.sh` gets three versions and runs this with each.
//! The tests in `godot_3` and `godot_4` are each for that version alone.

mod any_version;
#[cfg(feature = "dtls")]
mod dtls;
mod engine;
mod godot_3;
mod godot_4;
mod programs;
mod same_as_godot;
mod stage;
mod whole_game;
