//! The CPU time of a whole server under 500 clients. `docs/performance.md` describes the method.
//!
//! This program runs itself twice for each measurement: as the server, and as all of the clients.

mod library;
mod roles;
mod run;

use std::error::Error;
use std::time::Duration;

use library::{Library, Mode};
use run::Figures;

const USAGE: &str = "\
usage: cargo bench -p senet-tests --features c-enet --bench server -- [OPTIONS] [ROW]...

Without the feature `c-enet`, C ENet and renet are left out.

  --json           one JSON object a line
  --library NAME   only this library; may be repeated
  --short          one round in place of three
";

const ROUND: Duration = Duration::from_secs(3);

/// How many more rounds may be spent in place of those that lost messages or fell behind.
const SPARE_ROUNDS: usize = 1;

/// A round below this pace has fallen behind. A tick at each end may be cut.
const FULL_PACE: f64 = 0.97;

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Row {
    id: &'static str,
    mode: Mode,
    libraries: Vec<Library>,
}

fn rows() -> Vec<Row> {
    use library::senet;

    let row = |id, waits, reliable, senet: &[Library]| Row {
        id,
        mode: Mode { waits, reliable },
        libraries: [senet, library::OTHERS].concat(),
    };
    let blocking = Library {
        name: "senet-blocking",
        ..senet::BLOCKING
    };
    vec![
        row("server-tick", false, false, &[senet::BLOCKING]),
        row("server-tick-reliable", false, true, &[senet::BLOCKING]),
        row("server-wait-reliable", true, true, &[senet::BLOCKING]),
        row("server-tick-encrypted", false, false, &[senet::ENCRYPTED]),
        row("server-tick-tokio", false, false, &[senet::TOKIO, blocking]),
    ]
}

fn main() -> Outcome<()> {
    let mut arguments = pico_args::Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build, and its times would mean nothing. Use `cargo bench`.");
        return Ok(());
    }
    // Cargo adds this flag.
    let _ = arguments.contains("--bench");
    let json = arguments.contains("--json");
    let rounds = if arguments.contains("--short") { 1 } else { 3 };
    let is_server = arguments.contains("--as-server");
    let server = arguments.opt_value_from_str("--as-clients-of")?;
    let libraries: Vec<String> = arguments.values_from_str("--library")?;

    let mut rows = rows();
    let named = arguments.finish();
    if let Some(unknown) = named
        .iter()
        .find(|&name| rows.iter().all(|row| name != row.id))
    {
        eprint!("{USAGE}");
        return Err(format!("{} is neither an option nor a row", unknown.display()).into());
    }
    rows.retain(|row| named.is_empty() || named.iter().any(|name| name == row.id));
    for row in &mut rows {
        row.libraries.retain(|library| {
            libraries.is_empty() || libraries.iter().any(|name| name == library.name)
        });
    }
    rows.retain(|row| !row.libraries.is_empty());
    let first = rows.first().ok_or("this build has no such library")?;

    if is_server {
        return (first.libraries[0].serve)(first.mode);
    }
    if let Some(server) = server {
        return roles::play(first.libraries[0], first.mode, server);
    }
    let mut senet_counted = true;
    for row in &rows {
        for (library, figures) in row.libraries.iter().zip(measure(row, rounds)?) {
            match figures {
                Some(figures) => print(row.id, library.name, &figures, json),
                None => eprintln!("{}: no round of {} counted", row.id, library.name),
            }
            senet_counted &= figures.is_some() || library.name != "senet";
        }
    }
    match senet_counted {
        true => Ok(()),
        false => Err("messages were lost; raise net.core.rmem_max, and use an idle machine".into()),
    }
}

/// Each library's median round at full pace, or else the round that came closest to it. The libraries
/// take turns, so that the machine's load meets them all.
fn measure(row: &Row, rounds: usize) -> Outcome<Vec<Option<Figures>>> {
    let at_full_pace = |counted: &[Figures]| -> Vec<Figures> {
        counted
            .iter()
            .copied()
            .filter(|round| round.pace >= FULL_PACE)
            .collect()
    };
    let mut counted = vec![Vec::new(); row.libraries.len()];
    for _ in 0..rounds + SPARE_ROUNDS {
        for (library, counted) in row.libraries.iter().zip(&mut counted) {
            if at_full_pace(counted).len() < rounds {
                counted.extend(run::round(row.id, library.name, ROUND)?);
            }
        }
    }
    let choose = |counted: Vec<Figures>| {
        let mut good = at_full_pace(&counted);
        good.sort_by(|one, other| one.cpu.total_cmp(&other.cpu));
        let closest = counted
            .into_iter()
            .max_by(|one, other| one.pace.total_cmp(&other.pace));
        good.get(good.len() / 2).copied().or(closest)
    };
    Ok(counted.into_iter().map(choose).collect())
}

fn print(row: &str, library: &str, figures: &Figures, json: bool) {
    let Figures {
        cpu,
        delivered,
        pace,
        system_calls,
        datagrams,
    } = *figures;
    let details = [("system_calls", system_calls), ("datagrams", datagrams)];
    let details = details
        .into_iter()
        .filter_map(|(name, rate)| Some((name, rate?)));
    if json {
        print!(
            r#"{{"workload":"{row}","library":"{library}","value":{cpu:.3},"unit":"ms","delivered":{delivered:.5},"pace":{pace:.2}"#
        );
        details.for_each(|(name, rate)| print!(r#","{name}":{rate:.0}"#));
        println!("}}");
    } else {
        print!("{row:<24}{library:<16}{cpu:>8.1} ms/s  delivered={delivered:.5} pace={pace:.2}");
        details.for_each(|(name, rate)| print!(" {name}={rate:.0}/s"));
        println!();
    }
}
