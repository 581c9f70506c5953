//! The state that a host, its connections and its driver share.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::task::{Context, Poll, Waker};

use event_listener::Event as Signal;
use senet_proto::{ConnectOptions, Event, Instant, PeerId};

use super::Runtime;
use super::dispatcher::Dispatcher;
use crate::{ConnectError, Socket, SocketStats, proto};

pub(super) const EVERYONE: usize = usize::MAX;

pub(super) struct Shared {
    state: Mutex<State>,
    pub clock: Clock,
    poll_budget: fn(&mut Context<'_>) -> Poll<()>,
    /// Apart from the state, so that it can be read while that is locked.
    local_addr: Mutex<SocketAddr>,
    /// There is a connection to accept, or an event to take.
    pub arrival: Signal,
    pub foreign: Signal,
    pub stopped: Signal,
}

pub(super) struct State {
    pub core: proto::Host<'static>,
    pub socket: SocketState,
    /// Present if events go to connection handles.
    pub dispatcher: Option<Dispatcher>,
    /// The driver stops when no connection is left.
    pub closing: bool,
    /// The driver stops then at the latest.
    pub abort_at: Option<Instant>,
    /// Present while the driver sleeps.
    pub parked: Option<Parked>,
    /// Tells the watchdog that the driver runs.
    pub driver_polls: u64,
}

pub(super) enum SocketState {
    Open(Box<Socket>),
    Closed { stats: SocketStats, drained: bool },
}

impl SocketState {
    /// See [`Socket::explain`].
    pub fn explain<'b>(&self, event: Event<'b>) -> Event<'b> {
        match self {
            Self::Open(socket) => socket.explain(event),
            Self::Closed { .. } => event,
        }
    }
}

pub(super) struct Parked {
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
        self.convert((self.read)())
    }

    pub fn convert(&self, moment: std::time::Instant) -> Instant {
        Instant::ZERO + moment.saturating_duration_since(self.origin)
    }
}

impl Shared {
    pub fn new<R: Runtime>(
        core: proto::Host<'static>,
        socket: Socket,
        dispatcher: Option<Dispatcher>,
    ) -> Self {
        let local_addr = Mutex::new(socket.local_addr());
        let socket = SocketState::Open(Box::new(socket));
        Self {
            state: Mutex::new(State {
                core,
                socket,
                dispatcher,
                closing: false,
                abort_at: None,
                parked: None,
                driver_polls: 0,
            }),
            clock: Clock {
                origin: R::now(),
                read: R::now,
            },
            poll_budget: R::poll_budget,
            local_addr,
            arrival: Signal::new(),
            foreign: Signal::new(),
            stopped: Signal::new(),
        }
    }

    pub fn lock(&self) -> Locked<'_> {
        // Only the program's own closures can panic under the lock, and they leave the core sound.
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        Locked::new(self, state)
    }

    pub fn try_lock(&self) -> Option<Locked<'_>> {
        let state = match self.state.try_lock() {
            Ok(state) => state,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(Locked::new(self, state))
    }

    pub fn local_addr(&self) -> MutexGuard<'_, SocketAddr> {
        self.local_addr
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Tries `attempt` now, and again at each `signal`. Its effect and its result come in the same
    /// poll, which is what makes every operation built on this safe to cancel.
    pub async fn when<T>(
        &self,
        signal: &Signal,
        mut attempt: impl FnMut(&mut State) -> Option<T>,
    ) -> T {
        // A task that always finds a message, or room for one, would otherwise never yield.
        poll_fn(self.poll_budget).await;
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
        matches!(self.socket, SocketState::Closed { .. })
    }

    pub fn dial(
        &mut self,
        now: Instant,
        addresses: Vec<SocketAddr>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        match &mut self.socket {
            SocketState::Open(socket) if !self.closing => {
                socket.connect(now, &mut self.core, addresses, options)
            }
            _ => Err(ConnectError::ShutDown),
        }
    }

    pub fn wake_driver(&mut self) {
        if let Some(parked) = self.parked.take() {
            parked.waker.wake();
        }
    }
}

/// Access to the state. When it ends, whoever the changes concern is woken, so that no operation
/// has to know who that is.
pub(super) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    // Dropped after `state`, or a thread would be woken only to wait for the lock.
    wakes: Wakes<'a>,
}

impl<'a> Locked<'a> {
    fn new(shared: &'a Shared, state: MutexGuard<'a, State>) -> Self {
        let wakes = Wakes {
            shared,
            arrived: false,
            driver: None,
        };
        Self { state, wakes }
    }
}

struct Wakes<'a> {
    shared: &'a Shared,
    arrived: bool,
    driver: Option<Parked>,
}

impl Drop for Wakes<'_> {
    fn drop(&mut self) {
        if self.arrived {
            self.shared.arrival.notify(EVERYONE);
        }
        if let Some(parked) = self.driver.take() {
            parked.waker.wake();
        }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let state = &mut *self.state;
        self.wakes.arrived = match &mut state.dispatcher {
            Some(dispatcher) => dispatcher.dispatch(&mut state.core, &state.socket),
            None => state.core.has_event(),
        };
        if let Some(Parked { until, .. }) = state.parked {
            let due = state.core.poll_timeout();
            let oversleeps = due.is_some_and(|due| until.is_none_or(|until| due < until));
            if oversleeps || (state.closing && state.core.is_idle()) {
                self.wakes.driver = state.parked.take();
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
