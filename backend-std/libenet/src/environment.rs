//! The environment variables: `SENET_LOG`, `SENET_LOG_FILE` and `SENET_CAPTURE`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Once;
use std::{env, process};

use env_logger::Target;
use log::LevelFilter;

use crate::{clock, ffi};

/// A setuid or setgid game must not write where its user says.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty() && !ffi::is_privileged())
}

pub fn capture_directory() -> Option<PathBuf> {
    variable("SENET_CAPTURE").map(PathBuf::from)
}

/// Starts the log on the first call. Without `SENET_LOG` it has only errors.
pub fn start_log() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let mut builder = env_logger::Builder::new();
        builder.filter_level(LevelFilter::Error);
        builder.format(|line, record| {
            let (time, process) = (clock::since_epoch().as_secs_f64(), process::id());
            let (level, text) = (record.level(), record.args());
            writeln!(line, "{time:.3} senet[{process}] {level} {text}")
        });
        let mut complaints = Vec::new();
        if let Some(level) = variable("SENET_LOG") {
            match level.to_string_lossy().parse() {
                Ok(level) => drop(builder.filter_level(level)),
                Err(_) => complaints.push(format!(
                    "SENET_LOG is {level:?}; use off, error, warn, info or debug"
                )),
            }
        }
        if let Some(path) = variable("SENET_LOG_FILE") {
            match File::options().create(true).append(true).open(&path) {
                Ok(file) => drop(builder.target(Target::Pipe(Box::new(file)))),
                Err(error) => complaints.push(format!("cannot log to {path:?}: {error}")),
            }
        }
        // A Rust program that links the static library may have a logger already.
        builder.try_init().ok();
        for complaint in complaints {
            log::error!("{complaint}");
        }
    });
}
