//! Runs a game on a socket: in each frame, and from a thread of its own between frames.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::game::Stack;

use super::GameError;
use super::crash::CrashWatch;
use crate::{Host, ServiceError, proto};

/// The longest that the socket goes unserved, whatever the game's thread does.
const KEEP_ALIVE: Duration = Duration::from_millis(5);
/// How long a machine that is dropped waits to be heard leaving.
const GOODBYE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) enum Network {
    Socket(Box<Host>, Box<[u8]>),
    Offline(Box<proto::Host<'static>>, std::time::Instant),
}

impl Network {
    pub fn socket(host: Host) -> Self {
        let inbox = host.inbox();
        Self::Socket(host.into(), inbox)
    }

    pub fn offline(core: proto::Host<'static>) -> Self {
        Self::Offline(core.into(), std::time::Instant::now())
    }

    pub fn now(&self) -> Instant {
        match self {
            Self::Socket(host, _) => host.now(),
            Self::Offline(_, origin) => Instant::ZERO + origin.elapsed(),
        }
    }

    pub fn core(&mut self) -> &mut proto::Host<'static> {
        match self {
            Self::Socket(host, _) => host,
            Self::Offline(core, _) => core,
        }
    }
}

#[derive(Debug)]
pub(super) struct Machine<S> {
    pub network: Network,
    pub stack: S,
    watch: CrashWatch,
}

impl<S: Stack> Machine<S> {
    /// Receives, runs what is due, and sends, without waiting.
    pub fn serve(&mut self) -> Result<(), ServiceError> {
        if let Network::Socket(host, inbox) = &mut self.network {
            host.wait(Duration::ZERO)?;
            while let Some(event) = host.poll_event(inbox)? {
                self.stack.handle(host.now(), host, event);
            }
            let (now, server) = (host.now(), self.stack.replaceable_server());
            if self.watch.has_crashed(now, host, server) {
                self.stack.give_up_server(now, host);
            }
        }
        self.flush();
        Ok(())
    }

    pub fn flush(&mut self) {
        self.stack.update(self.network.now(), self.network.core());
        if let Network::Socket(host, _) = &mut self.network {
            host.flush();
        }
    }
}

#[derive(Debug)]
pub(super) struct Driver<S: Stack>(Arc<Mutex<Machine<S>>>);

impl<S: Stack + Send + 'static> Driver<S> {
    pub fn start(network: Network, stack: S) -> Result<Self, GameError> {
        let machine = Arc::new(Mutex::new(Machine {
            network,
            stack,
            watch: CrashWatch::default(),
        }));
        if matches!(
            machine.lock().as_deref(),
            Ok(Machine {
                network: Network::Socket(..),
                ..
            })
        ) {
            let machine = Arc::downgrade(&machine);
            let thread = thread::Builder::new().name("senet keep-alive".into());
            thread.spawn(move || keep_alive(&machine))?;
        }
        Ok(Self(machine))
    }
}

impl<S: Stack> Driver<S> {
    pub fn lock(&self) -> MutexGuard<'_, Machine<S>> {
        self.0.lock().expect("the game's rules panicked")
    }

    pub fn local_addr(&self) -> Option<SocketAddr> {
        match &self.lock().network {
            Network::Socket(host, _) => Some(host.local_addr()),
            Network::Offline(..) => None,
        }
    }
}

fn keep_alive<S: Stack>(machine: &Weak<Mutex<Machine<S>>>) {
    while let Some(machine) = machine.upgrade() {
        // A socket that has failed says so again in the next frame.
        if !machine
            .lock()
            .is_ok_and(|mut machine| machine.serve().is_ok())
        {
            return;
        }
        drop(machine);
        thread::sleep(KEEP_ALIVE);
    }
}

impl<S: Stack> Drop for Driver<S> {
    fn drop(&mut self) {
        let Ok(mut machine) = self.0.lock() else {
            return;
        };
        let now = machine.network.now();
        machine.stack.leave(now);
        while machine.serve().is_ok()
            && !(machine.stack.ended().is_some() && machine.network.core().is_idle())
            && machine.network.now() < now + GOODBYE
        {
            thread::sleep(KEEP_ALIVE);
        }
    }
}
