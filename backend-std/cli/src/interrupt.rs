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
pub struct Interrupt {
    requested: Arc<AtomicBool>,
    drain: Arc<AtomicBool>,
}

impl Interrupt {
    /// Takes over the signals. `wake` must end whatever wait the command is in.
    pub fn on_signal(wake: impl Fn() + Send + 'static) -> Result<Self> {
        Self::on_signal_with(false, wake)
    }

    /// If the command `drains`, the first SIGTERM asks only for that.
    pub fn on_signal_with(drains: bool, wake: impl Fn() + Send + 'static) -> Result<Self> {
        let interrupt = Self::default();
        let shared = interrupt.clone();
        listen(move |is_term| {
            if drains && is_term && !shared.drain.swap(true, Ordering::AcqRel) {
                return wake();
            }
            shared.request();
            wake();
            thread::sleep(EXIT_TIMEOUT);
            process::exit(1);
        })
        .context("cannot listen for Ctrl-C")?;
        Ok(interrupt)
    }

    pub fn request(&self) {
        self.requested.store(true, Ordering::Release);
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::Acquire)
    }

    pub fn wants_drain(&self) -> bool {
        self.drain.load(Ordering::Acquire)
    }
}

// Not `ctrlc` here: with SIGTERM it takes SIGHUP too, which would undo `nohup`.
#[cfg(unix)]
fn listen(handler: impl Fn(bool) + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        signals
            .forever()
            .for_each(|signal| handler(signal == SIGTERM))
    });
    Ok(())
}

#[cfg(not(unix))]
fn listen(handler: impl Fn(bool) + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(move || handler(false))?)
}
