//! Sizes, times, rates and shares, as flags take them and as results show them.

use std::time::Duration;

pub const HELP: &str = "Sizes take 64KiB, 32MiB or 1m; times 250ms or 5s; rates 50mbit; shares 5%.";

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;
const GIB: f64 = KIB * MIB;

/// A kind of amount, and what each spelling of a unit multiplies by.
struct Quantity {
    examples: &'static str,
    units: &'static [(&'static [&'static str], f64)],
    /// The largest amount, and how to write it.
    most: (f64, &'static str),
}

const BYTES: Quantity = Quantity {
    examples: "1200, 64KiB or 32MiB",
    units: &[
        (&["", "b"], 1.0),
        (&["k", "ki", "kib"], KIB),
        (&["m", "mi", "mib"], MIB),
        (&["g", "gi", "gib"], GIB),
        (&["kb"], 1e3),
        (&["mb"], 1e6),
        (&["gb"], 1e9),
    ],
    most: (1024.0 * GIB, "1024GiB"),
};

const MICROSECONDS: Quantity = Quantity {
    examples: "250ms or 5s",
    units: &[
        (&["us", "µs", "μs"], 1.0),
        (&["ms", "msec"], 1e3),
        (&["s", "sec"], 1e6),
        (&["m", "min"], 60e6),
        (&["h"], 3600e6),
    ],
    most: (3600e9, "1000h"),
};

// No "MB/s": with letter case ignored it could be bits or bytes.
const BITS_PER_SECOND: Quantity = Quantity {
    examples: "256kbit or 50mbit",
    units: &[
        (&["bit", "bit/s", "bps"], 1.0),
        (&["kbit", "kbit/s", "kbps"], 1e3),
        (&["mbit", "mbit/s", "mbps"], 1e6),
        (&["gbit", "gbit/s", "gbps"], 1e9),
    ],
    most: (1e12, "1000gbit"),
};

const PERCENT: Quantity = Quantity {
    examples: "5% or 0.1%",
    units: &[(&["%"], 1.0)],
    most: (100.0, "100%"),
};

impl Quantity {
    fn parse(&self, text: &str) -> Result<f64, String> {
        let examples = self.examples;
        let text = text.trim().to_lowercase();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number: f64 = text[..text.len() - unit.len()]
            .parse()
            .map_err(|_| format!("write it like {examples}"))?;

        let unit = unit.trim_start();
        let factor = match self.units.iter().find(|(names, _)| names.contains(&unit)) {
            Some(&(_, factor)) => factor,
            None if unit.is_empty() && number == 0.0 => 0.0,
            None if unit.is_empty() => return Err(format!("it needs a unit, as in {examples}")),
            None => {
                return Err(format!(
                    "'{unit}' is not a unit here; write it like {examples}"
                ));
            }
        };
        match (number * factor, self.most) {
            (amount, (most, _)) if amount <= most => Ok(amount),
            (_, (_, most)) => Err(format!("the most is {most}")),
        }
    }
}

/// Bytes.
pub fn size(text: &str) -> Result<usize, String> {
    let bytes = BYTES.parse(text)?.round() as u64;
    usize::try_from(bytes).map_err(|_| "it is more than this machine can address".into())
}

pub fn time(text: &str) -> Result<Duration, String> {
    let micros = MICROSECONDS.parse(text)?.round();
    Ok(Duration::from_micros(micros as u64))
}

/// Bits per second, above zero.
pub fn rate(text: &str) -> Result<u64, String> {
    match BITS_PER_SECOND.parse(text)?.round() as u64 {
        0 => Err("nothing would pass; for no limit, leave the flag out".into()),
        rate => Ok(rate),
    }
}

/// A share from 0 to 1.
pub fn share(text: &str) -> Result<f64, String> {
    Ok(PERCENT.parse(text)? / 100.0)
}

/// A size for people to read.
pub fn show_size(bytes: usize) -> String {
    let bytes = bytes as f64;
    let (unit, name) = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
        .into_iter()
        .find(|&(unit, _)| bytes >= unit)
        .unwrap_or((1.0, "B"));
    format!("{} {name}", (bytes / unit * 10.0).round() / 10.0)
}

/// Milliseconds, to the microsecond.
pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_a_space_do_not_matter() {
        for text in [
            "64KiB",
            "64kib",
            "64 KIB",
            " 64\u{a0}K ",
            "65536",
            "0.0625m",
        ] {
            assert_eq!(size(text), Ok(65_536), "{text}");
        }
        for text in ["250ms", "250 MS", "0.25s", ".25 S", "250000µs"] {
            assert_eq!(time(text), Ok(Duration::from_millis(250)), "{text}");
        }
        for text in ["50mbit", "50 Mbit/s", "50MBPS", "0.05gbit"] {
            assert_eq!(rate(text), Ok(50_000_000), "{text}");
        }
        assert_eq!(share("5 %"), Ok(0.05));
    }

    #[test]
    fn only_the_two_letter_sizes_are_decimal() {
        assert_eq!(size("1m"), Ok(1 << 20));
        assert_eq!(size("1MB"), Ok(1_000_000));
    }

    #[test]
    fn only_zero_goes_without_a_unit() {
        assert_eq!(time("0"), Ok(Duration::ZERO));
        assert_eq!(share("0"), Ok(0.0));
        assert!(time("5").unwrap_err().contains("needs a unit"));
        assert!(share("0.5").unwrap_err().contains("needs a unit"));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "", "KiB", "-1", "1.2.3", "1,5m", "1e9", "NaN", "5s", "2000GiB",
        ] {
            assert!(size(text).is_err(), "{text}");
        }
        assert_eq!(share("101%"), Err("the most is 100%".into()));
        assert!(rate("0mbit").is_err());
        assert!(rate("5MB/s").is_err());
    }

    #[test]
    fn sizes_are_shown_short() {
        assert_eq!(show_size(900), "900 B");
        assert_eq!(show_size(1536), "1.5 KiB");
        assert_eq!(show_size(32 << 20), "32 MiB");
    }
}
