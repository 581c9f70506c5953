//! Prints results, one line for each row and library.

use std::io::{self, Write};

use serde_json::Value;

use crate::measure::Score;

pub fn json(out: &mut impl Write, workload: &str, score: &Score) -> io::Result<()> {
    let Score {
        library,
        value,
        unit,
        details,
    } = score;
    let value = Value::from(rounded(*value));
    write!(
        out,
        r#"{{"workload":"{workload}","library":"{library}","value":{value},"unit":"{unit}""#
    )?;
    for (name, detail) in details {
        write!(out, r#","{name}":{}"#, Value::from(rounded(*detail)))?;
    }
    writeln!(out, "}}")
}

pub fn text(out: &mut impl Write, workload: &str, score: &Score) -> io::Result<()> {
    let Score {
        library,
        value,
        unit,
        details,
    } = score;
    write!(out, "{workload:<34}{library:<11}{value:>10.2} {unit:<3}")?;
    for (name, detail) in details {
        write!(out, " {name}={}", rounded(*detail))?;
    }
    writeln!(out)
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
