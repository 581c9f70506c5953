//! Ctrl-C and SIGTERM, as a request to wind down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};

/// How long peers get to acknowledge a disconnect.
pub const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A command that has not ended by now is stuck on output that nobody reads.
const EXIT_TIMEOUT: Duration = GRACE_PERIOD.saturating_mul(3);

/// Says whether the command should wind down.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Takes over the signals. `wake` must end whatever wait the command is in.
    pub fn on_signal(wake: impl Fn() + Send + 'static) -> Result<Self> {
        let interrupt = Self::default();
        let shared = interrupt.clone();
        listen(move || {
            shared.request();
            wake();
            thread::sleep(EXIT_TIMEOUT);
            process::exit(1);
        })
        .context("cannot listen for Ctrl-C")?;
        Ok(interrupt)
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

// Not `ctrlc` here: with SIGTERM it takes SIGHUP too, which would undo `nohup`.
#[cfg(unix)]
fn listen(handler: impl Fn() + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || signals.forever().for_each(|_| handler()));
    Ok(())
}

#[cfg(not(unix))]
fn listen(handler: impl Fn() + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(handler)?)
}
