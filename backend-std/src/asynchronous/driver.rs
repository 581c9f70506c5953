//! The task that serves a host's socket and timers.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use senet_proto::Instant;

use super::dispatcher::Dispatcher;
use super::shared::{EVERYONE, Parked, Shared, SocketState, State};
use super::{Direction, Runtime, watchdog};
use crate::socket::BLOCKED_TICK;
use crate::{Progress, Socket, proto};

/// Keeps a distant deadline within what every runtime's clock can express.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);

/// How often a socket that has failed is bound anew.
const REBIND_INTERVAL: Duration = Duration::from_secs(1);

/// Spawns the driver for a new host.
pub(super) fn start<R: Runtime>(
    core: proto::Host<'static>,
    socket: Socket,
    dispatcher: Option<Dispatcher>,
) -> io::Result<Arc<Shared>> {
    let runtime = R::register(socket.try_clone()?)?;
    let shared = Arc::new(Shared::new::<R>(core, socket, dispatcher));
    watchdog::watch(&shared, runtime.clock())?;
    let host = StopOnDrop(Arc::clone(&shared));
    let mut driver = Driver {
        runtime,
        host,
        blocked: false,
        due: None,
        next_rebind: Instant::ZERO,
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
    next_rebind: Instant,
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
        state.parked = None;
        state.driver_polls += 1;
        // A runtime fails to watch a socket only when it is itself shutting down.
        match self.turn(cx, &shared, &mut state).unwrap_or(Turn::Stop) {
            Turn::Again => cx.waker().wake_by_ref(),
            Turn::Sleep(until) => {
                state.parked = Some(Parked {
                    waker: cx.waker().clone(),
                    until,
                })
            }
            Turn::Stop => return Poll::Ready(()),
        }
        Poll::Pending
    }

    /// Sends, and then reads. The task yields between turns, so the replies to what it read are
    /// queued in time to share a system call, and often a datagram, with the acknowledgements.
    fn turn(
        &mut self,
        cx: &mut Context<'_>,
        shared: &Shared,
        state: &mut State,
    ) -> io::Result<Turn> {
        let (SocketState::Open(socket), core) = (&mut state.socket, &mut state.core) else {
            return Ok(Turn::Stop);
        };
        let now = shared.clock.now();

        if socket.error().is_some() && now >= self.next_rebind {
            self.next_rebind = now + REBIND_INTERVAL;
            // If this fails the error stays, for the program to see and for the next attempt.
            let _ = socket.rebind_with(|socket| R::register(socket).map(|new| self.runtime = new));
            *shared.local_addr() = socket.local_addr();
            self.blocked = false;
        }

        let mut sent = Progress::Blocked;
        let mut transmit = || {
            sent = socket.transmit_all(now, core);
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
        if drained || state.abort_at.is_some_and(|abort_at| abort_at <= now) {
            return Ok(Turn::Stop);
        }

        let coalesces = !self.blocked && socket.next_read().is_some();
        if coalesces {
            self.due = socket.next_read();
        } else if !self.blocked {
            self.due = core.poll_timeout();
        } else if self.due.is_none_or(|due| due > now + BLOCKED_TICK) {
            self.due = Some(now + BLOCKED_TICK);
        }

        let watches = !coalesces && socket.error().is_none();
        let mut received = None;
        let mut receive = || *received.insert(socket.receive_all(now, core)) == Progress::Done;
        let readable = if watches {
            let read = self
                .runtime
                .poll_socket(cx, Direction::Read, &mut receive)?;
            read.is_ready()
        } else {
            self.runtime.unwatch_socket()?;
            false
        };
        if !readable && self.due.is_some_and(|due| due <= now) {
            // The runtime may not have noticed yet that an answer came in time.
            receive();
        }
        if let Some(received) = received {
            if socket.has_foreign() {
                shared.foreign.notify(EVERYONE);
            }
            // While reads are coalesced, the replies wait for the next one.
            self.due = socket
                .next_read()
                .filter(|_| coalesces && (sent, received) == (Progress::Done, Progress::Done));
            if self.due.is_none() {
                return Ok(Turn::Again);
            }
        } else if tried && sent != Progress::Done {
            return Ok(Turn::Again);
        }

        let rebind = socket.error().map(|_| self.next_rebind);
        if let Some(deadline) = [self.due, state.abort_at, rebind]
            .into_iter()
            .flatten()
            .min()
        {
            let deadline =
                shared.clock.origin + (deadline.min(now + LONGEST_SLEEP) - Instant::ZERO);
            if self.runtime.poll_deadline(cx, deadline).is_ready() {
                return Ok(Turn::Again);
            }
        }
        // New messages are no reason to wake if they cannot leave, or will shortly.
        Ok(Turn::Sleep(match self.blocked || coalesces {
            true => Some(Instant::ZERO),
            false => self.due,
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
        if let SocketState::Open(socket) = &mut state.socket {
            let drained = state.core.is_idle();
            crate::closing::abort(&mut state.core, socket, shared.clock.now());
            state.socket = SocketState::Closed {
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
