//! The thread on which one match's rules run.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::game::{FromSimulation, Rules, Simulation, ToSimulation};
use senet_proto::room::Label;

use crate::Waker;

/// With this many words waiting, the rest stay in the session, which has limits for them.
const MAX_WAITING: usize = 4096;
/// A simulation that has not been started looks this often whether its match is over.
const IDLE_WAIT: Duration = Duration::from_secs(1);

/// Runs a match's thread, as inside an async runtime's context.
pub(super) type Scope = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

/// What a match's thread tells the network's.
#[derive(Debug)]
pub(super) struct Report {
    pub name: Label,
    /// Tells this match from an earlier one of the same name.
    pub serial: u64,
    /// None after a panic.
    pub outputs: Option<Vec<FromSimulation>>,
    pub players: u32,
}

/// What every match's thread is given.
#[derive(Clone)]
pub(super) struct Shared {
    pub reports: Sender<Report>,
    pub waker: Waker,
    /// One moment on the host's clock and the system's.
    pub origin: (Instant, std::time::Instant),
    pub scope: Scope,
}

impl Shared {
    fn now(&self) -> Instant {
        self.origin.0 + self.origin.1.elapsed()
    }

    fn report(&self, report: Report) {
        // The server has ended if nobody listens, and this thread then ends too.
        self.reports.send(report).ok();
        self.waker.wake();
    }
}

/// The network's handle on a match's thread, which ends when this is dropped.
#[derive(Debug)]
pub(super) struct Worker {
    inputs: Sender<ToSimulation>,
    waiting: Arc<AtomicUsize>,
    thread: Thread,
}

impl Worker {
    pub fn spawn<R: Rules>(
        name: Label,
        serial: u64,
        mut simulation: Simulation<R>,
        shared: Shared,
    ) -> io::Result<Self> {
        let ((inputs, receiver), waiting) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
        let counter = Arc::clone(&waiting);
        let thread = thread::Builder::new()
            .name(format!("match {name}"))
            .spawn(move || {
                let _span = tracing::info_span!("match", %name).entered();
                let report = |outputs, players| {
                    shared.report(Report {
                        name,
                        serial,
                        outputs,
                        players,
                    })
                };
                let mut run = || simulate(&mut simulation, &receiver, &counter, &shared, &report);
                if catch_unwind(AssertUnwindSafe(|| (shared.scope)(&mut run))).is_err() {
                    report(None, 0);
                }
            })?;
        let thread = thread.thread().clone();
        Ok(Self {
            inputs,
            waiting,
            thread,
        })
    }

    /// Passes on what `next` gives, for as long as the thread keeps up.
    pub fn feed(&self, mut next: impl FnMut() -> Option<ToSimulation>) {
        let mut is_urgent = false;
        while self.waiting.load(Ordering::Relaxed) < MAX_WAITING
            && let Some(input) = next()
        {
            is_urgent |= !input.can_wait();
            self.waiting.fetch_add(1, Ordering::Relaxed);
            // A thread that has panicked has said so.
            self.inputs.send(input).ok();
        }
        if is_urgent {
            self.thread.unpark();
        }
    }
}

fn simulate<R: Rules>(
    simulation: &mut Simulation<R>,
    inputs: &Receiver<ToSimulation>,
    waiting: &AtomicUsize,
    shared: &Shared,
    report: &impl Fn(Option<Vec<FromSimulation>>, u32),
) {
    let tick_time = metrics::histogram!("senet_tick_seconds");
    loop {
        for _ in 0..MAX_WAITING {
            match inputs.try_recv() {
                Ok(input) => simulation.handle(shared.now(), input),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return,
            }
            waiting.fetch_sub(1, Ordering::Relaxed);
        }
        let started = shared.now();
        if let ticks @ 1.. = simulation.run(started) {
            tick_time.record((shared.now() - started) / ticks);
        }
        let outputs: Vec<_> = std::iter::from_fn(|| simulation.poll_output()).collect();
        if !outputs.is_empty() {
            let players = simulation
                .world()
                .map_or(0, |world| world.players().count());
            report(Some(outputs), players as u32);
        }
        thread::park_timeout(
            simulation
                .poll_timeout()
                .map_or(IDLE_WAIT, |due| due - shared.now()),
        );
    }
}
