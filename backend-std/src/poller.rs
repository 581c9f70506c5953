//! Sleeping until the socket is ready, a deadline passes, or another thread wakes the host.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mio::{Events, Interest, Poll, Token};

const SOCKET: Token = Token(0);
const WAKER: Token = Token(1);

/// Some systems take the timeout as 32 bits of milliseconds.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Ends a host's wait from another thread. Made by [`Host::waker`](crate::Host::waker).
#[derive(Clone, Debug)]
pub struct Waker(Arc<Notifier>);

#[derive(Debug)]
struct Notifier {
    /// Lets a host that has no need to sleep see a wake without a system call.
    woken: AtomicBool,
    waker: mio::Waker,
}

impl Waker {
    /// Makes the host's current wait return, or else its next. Several wakes may count as one.
    pub fn wake(&self) {
        if !self.0.woken.swap(true, Ordering::AcqRel) {
            // This fails only when the host is gone.
            let _ = self.0.waker.wake();
        }
    }
}

#[derive(Debug)]
pub(crate) struct Poller {
    poll: Poll,
    events: Events,
    socket: mio::net::UdpSocket,
    interest: Interest,
    notifier: Arc<Notifier>,
}

impl Poller {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        let poll = Poll::new()?;
        let (mut socket, interest) = (mio::net::UdpSocket::from_std(socket), Interest::READABLE);
        poll.registry().register(&mut socket, SOCKET, interest)?;
        let notifier = Arc::new(Notifier {
            woken: AtomicBool::new(false),
            waker: mio::Waker::new(poll.registry(), WAKER)?,
        });
        Ok(Self {
            poll,
            events: Events::with_capacity(4),
            socket,
            interest,
            notifier,
        })
    }

    /// Watches `socket` in place of the present one.
    pub fn replace(&mut self, socket: UdpSocket) -> io::Result<()> {
        let mut socket = mio::net::UdpSocket::from_std(socket);
        let registry = self.poll.registry();
        registry.register(&mut socket, SOCKET, self.interest)?;
        // The system may have forgotten a socket that failed.
        let _ = registry.deregister(&mut self.socket);
        self.socket = socket;
        Ok(())
    }

    pub fn waker(&self) -> Waker {
        Waker(Arc::clone(&self.notifier))
    }

    pub fn is_woken(&self) -> bool {
        self.notifier.woken.load(Ordering::Acquire)
    }

    pub fn clear_wake(&self) {
        self.notifier.woken.swap(false, Ordering::AcqRel);
    }

    /// Sleeps in one system call, for `limit` rounded up to a millisecond. It may return early.
    ///
    /// Only news ends the sleep, so the socket must have been read until it was empty.
    pub fn sleep(&mut self, until_writable: bool, limit: Duration) -> io::Result<()> {
        let interest = match until_writable {
            true => Interest::READABLE | Interest::WRITABLE,
            false => Interest::READABLE,
        };
        // Windows reports once for each registration, as mio does not see the reads.
        if cfg!(windows) || interest != self.interest {
            let registry = self.poll.registry();
            registry.reregister(&mut self.socket, SOCKET, interest)?;
            self.interest = interest;
        }
        let limit = limit.min(LONGEST_SLEEP);
        match self.poll.poll(&mut self.events, Some(limit)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            outcome => outcome,
        }
    }
}
