//! Leaving without keeping anyone waiting.

use std::time::Duration;

use anyhow::Result;
use senet_std::{Event, Host};

use crate::interrupt::GRACE_PERIOD;

/// The end of a connection that is already closing may come without an event.
const TICK: Duration = Duration::from_millis(50);

/// Ends every connection: after what is queued for it if that takes under [`GRACE_PERIOD`], else
/// abruptly. `report` hears the last events, until it fails.
pub fn disconnect_all(
    host: &mut Host,
    mut report: impl FnMut(Event<'_>) -> Result<()>,
) -> Result<()> {
    let mut inbox = host.inbox();
    let deadline = host.now() + GRACE_PERIOD;
    let peers: Vec<_> = host.peers().collect();
    host.set_accepting(false);
    for &peer in &peers {
        host.resume(peer)?;
        host.disconnect_later(peer, 0)?;
    }

    let mut outcome = Ok(());
    loop {
        let out_of_time = host.now() >= deadline;
        for &peer in peers.iter().filter(|_| out_of_time) {
            // This fails for those that have left already.
            let _ = host.disconnect_now(peer, 0);
        }
        while let Some(event) = host.poll_event(&mut inbox)? {
            outcome = outcome.and_then(|()| report(event));
        }
        host.flush();
        if out_of_time || host.is_idle() {
            return outcome;
        }
        host.wait(TICK)?;
    }
}
