//! The program behind the firmware's `measure` script.

use std::process::ExitCode;

use senet_tests::rig::{Build, Elf, Sizes};
use serde_json::{Map, json};

fn main() -> ExitCode {
    let baseline = Sizes::of_baseline(&Elf::build(&["baseline"]));
    let (mut report, mut builds, mut faults) = (json!({}), Map::new(), Vec::new());
    for build in Build::ALL {
        let elf = Elf::build(&[build.program()]);
        let whole = Sizes::of_echo(build, &elf);
        let added = whole.over(baseline);
        builds.insert(build.name().into(), added.to_json());
        let excesses = added.excesses(build.limits());
        faults.extend(
            excesses
                .iter()
                .map(|excess| format!("{}: {excess}", build.name())),
        );
        if build == Build::Smallest {
            faults.extend(elf.dead_weight());
            report = json!({
                "flash_added": added.flash,
                "ram": added.ram,
                "stack": added.stack,
                "whole": whole.to_json(),
                "baseline": baseline.to_json(),
                "elf": elf.path(),
            });
        }
    }
    report["builds"] = builds.into();
    println!("{report}");

    for fault in &faults {
        eprintln!("measure: {fault}");
    }
    ExitCode::from(u8::from(!faults.is_empty()))
}
