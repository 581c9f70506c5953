//! SIGTERM and Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};

/// A flag works on every system, where waiting for a signal does not.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Takes over SIGTERM and Ctrl-C for good, and calls `handler` on a thread of its own for each, with
/// whether it is the first.
pub fn on_termination(handler: impl Fn(bool) + Send + 'static) -> io::Result<()> {
    let raised = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&raised))?;
    }
    thread::Builder::new()
        .name("senet signals".into())
        .spawn(move || {
            let mut is_first = true;
            loop {
                thread::sleep(POLL_INTERVAL);
                if raised.swap(false, Ordering::Relaxed) {
                    handler(std::mem::take(&mut is_first));
                }
            }
        })?;
    Ok(())
}
