//! The task that serves a host's socket and timers.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use senet_proto::Instant;

use super::links::Links;
use super::shared::{Clock, EVERYONE, Port, Shared, Sleeper, State};
use super::{Direction, Runtime};
use crate::socket::BLOCKED_TICK;
use crate::{Progress, Socket, proto};

/// Keeps a distant deadline within what every runtime's clock can express.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);

/// Spawns the driver for a new host.
pub(super) fn start<R: Runtime>(
    core: proto::Host<'static>,
    socket: Socket,
    links: Option<Links>,
) -> io::Result<Arc<Shared>> {
    let runtime = R::register(socket.try_clone()?)?;
    let clock = Clock {
        origin: R::now(),
        read: R::now,
    };
    let shared = Arc::new(Shared::new(core, socket, links, clock));
    let host = StopOnDrop(Arc::clone(&shared));
    let mut driver = Driver {
        runtime,
        host,
        blocked: false,
        due: None,
    };
    R::spawn(poll_fn(move |cx| driver.poll(cx)));
    Ok(shared)
}

struct Driver<R> {
    // Dropped before `host`, so that the port is free when the program hears of the stop.
    runtime: R,
    host: StopOnDrop,
    blocked: bool,
    due: Option<Instant>,
}

enum Turn {
    Again,
    Sleep(Option<Instant>),
    Stop,
}

impl<R: Runtime> Driver<R> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let shared = Arc::clone(&self.host.0);
        let mut state = shared.lock();
        state.sleeper = None;
        // A runtime fails to watch a socket only when it is itself shutting down.
        match self.turn(cx, &shared, &mut state).unwrap_or(Turn::Stop) {
            Turn::Again => cx.waker().wake_by_ref(),
            Turn::Sleep(until) => {
                state.sleeper = Some(Sleeper {
                    waker: cx.waker().clone(),
                    until,
                })
            }
            Turn::Stop => return Poll::Ready(()),
        }
        Poll::Pending
    }

    /// Sends a batch, then reads one. The task yields between turns, so the replies to what it read
    /// are queued in time to share a system call, and often a datagram, with the acknowledgements.
    fn turn(
        &mut self,
        cx: &mut Context<'_>,
        shared: &Shared,
        state: &mut State,
    ) -> io::Result<Turn> {
        let (Port::Open(socket), core) = (&mut state.port, &mut state.core) else {
            return Ok(Turn::Stop);
        };
        let now = shared.clock.now();

        let mut sent = Progress::Blocked;
        let mut transmit = || {
            sent = socket.transmit(now, core);
            sent == Progress::Blocked
        };
        let tried = if self.blocked {
            self.runtime
                .poll_socket(cx, Direction::Write, transmit)?
                .is_ready()
        } else {
            transmit();
            true
        };
        self.blocked = sent == Progress::Blocked;
        let drained = state.closing && sent == Progress::Done && core.is_idle();
        if drained || state.cut_off.is_some_and(|cut_off| cut_off <= now) {
            return Ok(Turn::Stop);
        }

        if !self.blocked {
            self.due = core.poll_timeout();
        } else if self.due.is_none_or(|due| due > now + BLOCKED_TICK) {
            self.due = Some(now + BLOCKED_TICK);
        }
        let mut receive = || socket.receive(now, core) == Progress::Done;
        let mut read = self
            .runtime
            .poll_socket(cx, Direction::Read, &mut receive)?
            .is_ready();
        if !read && self.due.is_some_and(|due| due <= now) {
            // The runtime may not have noticed yet that an answer came in time.
            receive();
            read = true;
        }
        if read {
            self.due = None;
            if socket.has_foreign() {
                shared.foreign.notify(EVERYONE);
            }
        }
        if read || (tried && sent != Progress::Done) {
            return Ok(Turn::Again);
        }

        if let Some(alarm) = self.due.into_iter().chain(state.cut_off).min() {
            let alarm = shared.clock.origin + (alarm.min(now + LONGEST_SLEEP) - Instant::ZERO);
            if self.runtime.poll_deadline(cx, alarm).is_ready() {
                return Ok(Turn::Again);
            }
        }
        // New messages cannot leave a blocked socket, so they are no reason to wake.
        Ok(Turn::Sleep(if self.blocked {
            Some(Instant::ZERO)
        } else {
            self.due
        }))
    }
}

/// Ends every connection and every wait, also when the runtime drops the task unfinished.
struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let shared = &*self.0;
        let mut locked = shared.lock();
        let state = &mut *locked;
        if let Port::Open(socket) = &mut state.port {
            let drained = state.core.is_idle();
            crate::closing::cut_off(&mut state.core, socket, shared.clock.now());
            state.port = Port::Closed {
                stats: socket.stats(),
                drained,
            };
        }
        drop(locked);
        for signal in [&shared.arrival, &shared.foreign, &shared.stopped] {
            signal.notify(EVERYONE);
        }
    }
}
