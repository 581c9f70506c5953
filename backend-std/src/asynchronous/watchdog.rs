//! A thread that serves the hosts whose drivers are not being run.
//!
//! A runtime cannot preempt a task. One that computes holds up every task behind it: all of them on
//! one thread, and on several those in its worker's LIFO slot and often the reactor itself. No way
//! of spawning the driver avoids that, and a thread for each host would double the context switches
//! of every message. So one thread for the whole process looks in now and then.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::shared::{EVERYONE, Shared, SocketState};
use crate::Progress;

/// A driver that has not run from one check to the next is idle or starved.
const CHECK_INTERVAL: Duration = Duration::from_millis(25);

/// How often a starved host is served.
const SERVE_INTERVAL: Duration = Duration::from_millis(1);

/// A check costs a system call for each idle host, so beyond this many they take turns.
const HOSTS_PER_CHECK: usize = 128;

static WATCHDOG: Mutex<Option<Sender<Watched>>> = Mutex::new(None);

/// Watches `host` until it stops. `clock` is its runtime's.
pub(super) fn watch(host: &Arc<Shared>, clock: Box<dyn Fn() -> Instant + Send>) -> io::Result<()> {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    let mut watched = Watched {
        host: Arc::downgrade(host),
        clock,
        driver_polls: None,
    };
    // The thread ends only if a host's filter or compressor panics on it.
    if let Some(sender) = &*watchdog {
        match sender.send(watched) {
            Ok(()) => return Ok(()),
            Err(unsent) => watched = unsent.0,
        }
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .name("senet-watchdog".into())
        .spawn(move || run(watched, &receiver))?;
    *watchdog = Some(sender);
    Ok(())
}

fn run(first: Watched, new_hosts: &Receiver<Watched>) {
    let (mut healthy, mut starved) = (VecDeque::from([first]), Vec::<Watched>::new());
    loop {
        if healthy.is_empty() && starved.is_empty() {
            healthy.extend(new_hosts.recv());
        }
        let next_check = Instant::now() + CHECK_INTERVAL;
        while !starved.is_empty() && Instant::now() < next_check {
            thread::sleep(SERVE_INTERVAL);
            for mut host in std::mem::take(&mut starved) {
                match host.serve() {
                    Driver::Running => healthy.push_back(host),
                    Driver::Idle | Driver::Starved => starved.push(host),
                    Driver::Stopped => {}
                }
            }
        }
        thread::sleep(next_check.saturating_duration_since(Instant::now()));

        healthy.extend(new_hosts.try_iter());
        for _ in 0..healthy.len().min(HOSTS_PER_CHECK) {
            let Some(mut host) = healthy.pop_front() else {
                break;
            };
            match host.serve() {
                Driver::Running | Driver::Idle => healthy.push_back(host),
                Driver::Starved => starved.push(host),
                Driver::Stopped => {}
            }
        }
    }
}

struct Watched {
    host: Weak<Shared>,
    clock: Box<dyn Fn() -> Instant + Send>,
    /// As of the last look.
    driver_polls: Option<u64>,
}

/// What a driver has been doing since the last look.
enum Driver {
    Running,
    Idle,
    Starved,
    Stopped,
}

impl Watched {
    /// Does the driver's work, unless the driver has run since the last call.
    fn serve(&mut self) -> Driver {
        let Some(shared) = self.host.upgrade() else {
            return Driver::Stopped;
        };
        // One host's long closure must not hold up the others.
        let Some(mut locked) = shared.try_lock() else {
            return Driver::Idle;
        };
        let state = &mut *locked;
        let SocketState::Open(socket) = &mut state.socket else {
            return Driver::Stopped;
        };
        if self.driver_polls.replace(state.driver_polls) != Some(state.driver_polls) {
            return Driver::Running;
        }

        let (now, before) = (shared.clock.convert((self.clock)()), socket.stats());
        let _ = socket.receive_all(now, &mut state.core);
        while socket.transmit(now, &mut state.core) == Progress::More {}
        if socket.has_foreign() {
            shared.foreign.notify(EVERYONE);
        }
        let after = socket.stats();
        let had_work = after.datagrams_received > before.datagrams_received
            || after.send_calls > before.send_calls
            || after.receive_errors > before.receive_errors;
        if !had_work {
            return Driver::Idle;
        }
        state.wake_driver();
        Driver::Starved
    }
}
