//! The loop that every mode of `serve` runs in.

use std::time::Duration;

use anyhow::Result;
use senet_std::operations::{Agones, HostMetrics};
use senet_std::{Config, DropCause, Event, Host, Instant, Waiting};

use crate::interrupt::Interrupt;
use crate::{output, shutdown};

/// How often the counters are searched for clients that cannot get in.
const MISMATCH_CHECK: Duration = Duration::from_secs(1);

/// What a server does beyond reporting its events.
pub trait Mode {
    /// The settings where no flag says otherwise.
    fn defaults(&self, config: Config) -> Config {
        config
    }

    /// Whether to take this message now. If not, its sender is paused until the mode resumes it.
    fn is_ready_for(&mut self, _host: &mut Host, _message: Waiting) -> bool {
        true
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()>;

    /// When [`handle_timeout`](Self::handle_timeout) next has work, on the host's clock.
    fn poll_timeout(&self) -> Option<Instant> {
        None
    }

    /// Runs after every round of events, and at the time asked for.
    fn handle_timeout(&mut self, _host: &mut Host) -> Result<()> {
        Ok(())
    }

    /// Runs after every round of events once SIGTERM has asked for a drain.
    fn drain(&mut self, _host: &mut Host) -> Result<()> {
        Ok(())
    }

    /// Whether there is nothing left to serve.
    fn is_done(&self, _host: &Host) -> bool {
        false
    }
}

/// Serves until `interrupt`, the mode's end or an error, then disconnects everyone. `report` hears every event.
pub fn serve(
    host: &mut Host,
    mode: &mut dyn Mode,
    interrupt: &Interrupt,
    agones: Option<&Agones>,
    mut report: impl FnMut(Event<'_>) -> Result<()>,
) -> Result<()> {
    let outcome = serve_until(interrupt, host, mode, agones, &mut report);
    let disconnected = shutdown::disconnect_all(host, |event| {
        if outcome.is_ok() {
            report(event)
        } else {
            Ok(())
        }
    });
    outcome.and(disconnected)
}

fn serve_until(
    interrupt: &Interrupt,
    host: &mut Host,
    mode: &mut dyn Mode,
    agones: Option<&Agones>,
    report: &mut impl FnMut(Event<'_>) -> Result<()>,
) -> Result<()> {
    let mut inbox = host.inbox();
    let mut mismatches = Mismatches::new();
    let mut metrics = HostMetrics::new();
    while !interrupt.is_requested() && !mode.is_done(host) {
        let due = mode
            .poll_timeout()
            .map_or(mismatches.due, |due| due.min(mismatches.due));
        host.wait(due - host.now())?;
        while let Some(event) = next_event(host, mode, &mut inbox)? {
            mode.handle_event(host, event)?;
            report(event)?;
        }
        mode.handle_timeout(host)?;
        if interrupt.wants_drain() {
            mode.drain(host)?;
        }
        mismatches.check(host);
        metrics.update(host);
        agones.inspect(|agones| agones.beat());
    }
    Ok(())
}

fn next_event<'b>(
    host: &mut Host,
    mode: &mut dyn Mode,
    inbox: &'b mut [u8],
) -> Result<Option<Event<'b>>> {
    while let Some(message) = host.peek_next()
        && !mode.is_ready_for(host, message)
    {
        host.pause(message.peer)?;
    }
    Ok(host.poll_event(inbox)?)
}

/// A client that is set up differently gets no answer and makes no event, so it gets a warning.
struct Mismatches {
    due: Instant,
    unreported: Vec<(DropCause, &'static str)>,
}

impl Mismatches {
    fn new() -> Self {
        let unreported = vec![
            (DropCause::Checksum, "--checksum"),
            (DropCause::Compression, "--compress"),
        ];
        Self {
            due: Instant::ZERO,
            unreported,
        }
    }

    fn check(&mut self, host: &Host) {
        if host.now() < self.due {
            return;
        }
        self.due = host.now() + MISMATCH_CHECK;
        let drops = host.stats().drops;
        for (cause, flag) in self
            .unreported
            .extract_if(.., |(cause, _)| drops.get(*cause) > 0)
        {
            output::note(format_args!(
                "warning: dropped a datagram for its {}; both ends must agree on {flag}",
                cause.name()
            ));
        }
    }
}
