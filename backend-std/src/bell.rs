//! Sleeping until the socket is ready, a deadline passes, or another thread rings.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

#[cfg(not(unix))]
use std::net::UdpSocket as Wire;
#[cfg(unix)]
use std::os::unix::net::UnixDatagram as Wire;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::Socket;

/// Some systems take the timeout as 32 bits of milliseconds.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Ends a host's wait from another thread. Made by [`Host::waker`](crate::Host::waker).
#[derive(Clone, Debug)]
pub struct Waker(pub(crate) Arc<Bell>);

impl Waker {
    /// Makes the host's current wait return, or else its next. Several wakes may count as one.
    pub fn wake(&self) {
        if !self.0.rung.swap(true, Ordering::AcqRel) {
            // This fails only when the wire is full, and then the sleeper wakes anyway.
            let _ = self.0.button.send(&[0]);
        }
    }
}

/// The flag is the truth. The byte on the wire only gets the sleeper to look at it.
#[derive(Debug)]
pub(crate) struct Bell {
    rung: AtomicBool,
    button: Wire,
    gong: Wire,
}

impl Bell {
    pub fn new() -> io::Result<Self> {
        let (button, gong) = wire_pair()?;
        button.set_nonblocking(true)?;
        gong.set_nonblocking(true)?;
        Ok(Self {
            rung: AtomicBool::new(false),
            button,
            gong,
        })
    }

    /// Whether the bell rang since the last call.
    pub fn take_ring(&self) -> bool {
        self.rung.load(Ordering::Relaxed) && self.rung.swap(false, Ordering::AcqRel)
    }

    /// Sleeps in one system call. It may return early, as when a signal arrives.
    pub fn sleep(&self, socket: &Socket, until_writable: bool, limit: Duration) -> io::Result<()> {
        let mut interest = PollFlags::IN;
        interest.set(PollFlags::OUT, until_writable);
        let mut sources = [
            PollFd::new(socket, interest),
            PollFd::new(&self.gong, PollFlags::IN),
        ];
        let limit = Timespec::try_from(limit.min(LONGEST_SLEEP)).map_err(io::Error::other)?;
        match poll(&mut sources, Some(&limit)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if !sources[1].revents().is_empty() {
            while self.gong.recv(&mut [0]).is_ok() {}
        }
        Ok(())
    }
}

#[cfg(unix)]
fn wire_pair() -> io::Result<(Wire, Wire)> {
    Wire::pair()
}

#[cfg(not(unix))]
fn wire_pair() -> io::Result<(Wire, Wire)> {
    let loopback = (std::net::Ipv4Addr::LOCALHOST, 0);
    let (button, gong) = (Wire::bind(loopback)?, Wire::bind(loopback)?);
    button.connect(gong.local_addr()?)?;
    gong.connect(button.local_addr()?)?;
    Ok((button, gong))
}
