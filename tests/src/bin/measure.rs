//! The program behind the firmware's `measure` script.

use std::process::ExitCode;

use senet_tests::rig::{Elf, Sizes};
use serde_json::json;

fn main() -> ExitCode {
    let elf = Elf::build(&["echo"]);
    let echo = Sizes::of_echo(&elf);
    let baseline = Sizes::of_baseline(&Elf::build(&["baseline"]));
    let added = echo.over(baseline);
    let report = json!({
        "flash_added": added.flash,
        "ram": added.ram,
        "stack": added.stack,
        "whole": echo.to_json(),
        "baseline": baseline.to_json(),
        "elf": elf.path(),
    });
    println!("{report}");

    let faults = [added.excesses(), elf.dead_weight()].concat();
    for fault in &faults {
        eprintln!("measure: {fault}");
    }
    ExitCode::from(u8::from(!faults.is_empty()))
}
