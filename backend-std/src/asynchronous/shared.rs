//! The state that a host, its connections and its driver share.

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use event_listener::Event as Signal;
use senet_proto::{ConnectOptions, Instant, PeerId};

use super::links::Links;
use crate::{ConnectError, Socket, SocketStats, proto};

pub(super) const EVERYONE: usize = usize::MAX;

pub(super) struct Shared {
    state: Mutex<State>,
    pub clock: Clock,
    pub local_addr: SocketAddr,
    /// There is a connection to accept, or an event to take.
    pub arrival: Signal,
    pub foreign: Signal,
    pub stopped: Signal,
}

pub(super) struct State {
    pub core: proto::Host<'static>,
    pub port: Port,
    /// Present if events go to connection handles.
    pub links: Option<Links>,
    /// The driver stops when no connection is left.
    pub closing: bool,
    /// The driver stops then at the latest.
    pub cut_off: Option<Instant>,
    /// Present while the driver sleeps.
    pub sleeper: Option<Sleeper>,
}

pub(super) enum Port {
    Open(Box<Socket>),
    Closed { stats: SocketStats, drained: bool },
}

pub(super) struct Sleeper {
    pub waker: Waker,
    pub until: Option<Instant>,
}

/// The runtime's clock, as the core sees it.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub origin: std::time::Instant,
    pub read: fn() -> std::time::Instant,
}

impl Clock {
    pub fn now(&self) -> Instant {
        Instant::ZERO + (self.read)().saturating_duration_since(self.origin)
    }
}

impl Shared {
    pub fn new(
        core: proto::Host<'static>,
        socket: Socket,
        links: Option<Links>,
        clock: Clock,
    ) -> Self {
        let local_addr = socket.local_addr();
        let port = Port::Open(Box::new(socket));
        Self {
            state: Mutex::new(State {
                core,
                port,
                links,
                closing: false,
                cut_off: None,
                sleeper: None,
            }),
            clock,
            local_addr,
            arrival: Signal::new(),
            foreign: Signal::new(),
            stopped: Signal::new(),
        }
    }

    pub fn lock(&self) -> Locked<'_> {
        // Only the program's own closures can panic under the lock, and they leave the core sound.
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        Locked {
            shared: self,
            state,
        }
    }

    /// Tries `attempt` now, and again at each `signal`. Its effect and its result come in the same
    /// poll, which is what makes every operation built on this safe to cancel.
    pub async fn when<T>(
        &self,
        signal: &Signal,
        mut attempt: impl FnMut(&mut State) -> Option<T>,
    ) -> T {
        loop {
            let listener = {
                let mut state = self.lock();
                if let Some(result) = attempt(&mut state) {
                    return result;
                }
                signal.listen()
            };
            listener.await;
        }
    }
}

impl State {
    pub fn is_stopped(&self) -> bool {
        matches!(self.port, Port::Closed { .. })
    }

    pub fn dial(
        &mut self,
        now: Instant,
        addresses: Vec<SocketAddr>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        match &mut self.port {
            Port::Open(socket) if !self.closing => {
                socket.connect(now, &mut self.core, addresses, options)
            }
            _ => Err(ConnectError::ShutDown),
        }
    }

    pub fn wake_driver(&mut self) {
        if let Some(sleeper) = self.sleeper.take() {
            sleeper.waker.wake();
        }
    }
}

/// Access to the state. When it ends, whoever the changes concern is woken, so that no operation
/// has to know who that is.
pub(super) struct Locked<'a> {
    shared: &'a Shared,
    state: MutexGuard<'a, State>,
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let state = &mut *self.state;
        let arrived = match &mut state.links {
            Some(links) => links.dispatch(&mut state.core),
            None => state.core.has_event(),
        };
        if arrived {
            self.shared.arrival.notify(EVERYONE);
        }
        if let Some(Sleeper { until, .. }) = state.sleeper {
            let due = state.core.poll_timeout();
            let oversleeps = due.is_some_and(|due| until.is_none_or(|until| due < until));
            if oversleeps || (state.closing && state.core.is_idle()) {
                state.wake_driver();
            }
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
