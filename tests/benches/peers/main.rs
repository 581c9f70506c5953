//! senet beside C ENet, rusty_enet, renet and KCP. `docs/performance.md` describes the method.

mod measure;
#[cfg(feature = "c-enet")]
mod plot;
mod report;
mod rows;

use std::error::Error;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use senet_workloads::peers::library::{self, Library};
use senet_workloads::peers::workload;

use measure::Effort;
use rows::Row;

const USAGE: &str = "\
usage: cargo bench -p senet-tests --features c-enet --bench peers -- [OPTIONS] [WORKLOAD]...

A WORKLOAD is a row's id, or else any part of some: `loss-5`, `cpu`, `stock-receiver`.
Without the feature `c-enet` only senet and rusty_enet run, and nothing is drawn.

  --json           one JSON object a line
  --library NAME   only this library; may be repeated
  --short          fewer rounds, seeds and virtual minutes
  --iterations N   one round of exactly N batches or ticks, for counting instructions
  --plots FOLDER   draw delay.svg and goodput.svg there
  --list           name the rows
";

struct Options {
    rows: Vec<Row>,
    libraries: Vec<Library>,
    effort: Effort,
    json: bool,
    list: bool,
    plots: Option<PathBuf>,
}

fn main() -> ExitCode {
    let mut arguments = pico_args::Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    if cfg!(debug_assertions) {
        // As under `cargo test --all-targets`, where the full run would take hours.
        println!("This is a debug build, and its times would mean nothing. Use `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    match parse(arguments).map(|options| run(&options)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprint!("error: {error}\n\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn parse(mut arguments: pico_args::Arguments) -> Result<Options, Box<dyn Error>> {
    // Cargo adds this flag.
    let _ = arguments.contains("--bench");
    let (json, list, short) = (
        arguments.contains("--json"),
        arguments.contains("--list"),
        arguments.contains("--short"),
    );
    let effort = match arguments.opt_value_from_str::<_, NonZeroUsize>("--iterations")? {
        Some(iterations) => Effort::Iterations(iterations.get()),
        None if short => Effort::Short,
        None => Effort::Full,
    };
    let plots: Option<PathBuf> = arguments.opt_value_from_str("--plots")?;
    if plots.is_some() && !cfg!(feature = "c-enet") {
        return Err("plots need the feature `c-enet`".into());
    }
    let mut libraries = arguments.values_from_fn("--library", |name| {
        let library = library::ALL.iter().find(|library| library.name == name);
        library.copied().ok_or("this build has no such library")
    })?;
    if libraries.is_empty() {
        libraries = library::ALL.to_vec();
    }
    let filters: Vec<_> = arguments
        .finish()
        .iter()
        .map(|filter| filter.to_string_lossy().into_owned())
        .collect();
    Ok(Options {
        rows: select(&filters)?,
        libraries,
        effort,
        json,
        list,
        plots,
    })
}

fn select(filters: &[String]) -> Result<Vec<Row>, String> {
    let all = rows::all();
    let mut selected = if filters.is_empty() {
        all.clone()
    } else {
        Vec::new()
    };
    for filter in filters {
        let exact = all.iter().any(|row| row.id == *filter);
        let matches = |row: &&Row| {
            if exact {
                row.id == *filter
            } else {
                row.id.contains(filter)
            }
        };
        let before = selected.len();
        selected.extend(all.iter().filter(matches).cloned());
        if selected.len() == before {
            return Err(format!(
                "`{filter}` is neither an option nor part of a row's id"
            ));
        }
    }
    Ok(selected)
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let print = if options.json {
        report::json
    } else {
        report::text
    };
    let mut results = Vec::new();
    for row in &options.rows {
        if options.list {
            println!("{}", row.id);
            continue;
        }
        let libraries: Vec<_> = options
            .libraries
            .iter()
            .copied()
            .filter(|library| row.is_for(library))
            .collect();
        let scores = measure::measure(row, &libraries, options.effort);
        for score in &scores {
            print(&mut io::stdout(), &row.id, score)?;
        }
        results.push((row.id.clone(), scores));
    }
    match &options.plots {
        #[cfg(feature = "c-enet")]
        Some(folder) => plot::draw(folder, &results),
        _ => Ok(()),
    }
}
