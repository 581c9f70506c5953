//! Runs the firmware under QEMU, talks to it with libenet, and reads its ELF.
//!
//! Anything unexpected panics, a missing program included.

mod board;
mod elf;
mod relay;
mod sizes;
pub mod workout;

pub use board::Board;
pub use elf::Elf;
pub use relay::Relay;
pub use sizes::{Build, Sizes};

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Plays a replay of the lockstep demo in release builds, here and on the board. The output has a
/// line for each.
pub fn replay(file: &Path) -> Output {
    let mut command = Command::new(script("replay"));
    let output = command.arg(file).stderr(Stdio::inherit()).output();
    output.expect("the script starts")
}

/// One of the firmware's scripts.
fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../backend-embedded/firmware")
        .join(name)
}

/// What `command` prints.
fn output_of(command: &mut Command) -> String {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
