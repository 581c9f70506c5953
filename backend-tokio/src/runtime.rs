//! tokio's reactor, timer and clock, as the async hosts need them.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use senet_std::asynchronous::{Direction, Runtime};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::time::Sleep;

/// The tokio runtime that is current when a host is made. Its clock is the host's, paused or not.
#[derive(Debug)]
pub struct Tokio {
    /// Exactly one of the two is present.
    watched: Option<UdpSocket>,
    unwatched: Option<std::net::UdpSocket>,
    timer: Pin<Box<Sleep>>,
    handle: Handle,
}

impl Runtime for Tokio {
    fn register(socket: std::net::UdpSocket) -> io::Result<Self> {
        let handle = Handle::try_current().map_err(io::Error::other)?;
        let timer = needing("enable_time", || tokio::time::sleep(Duration::ZERO))?;
        Ok(Self {
            watched: Some(needing("enable_io", || UdpSocket::from_std(socket))??),
            unwatched: None,
            timer: Box::pin(timer),
            handle,
        })
    }

    fn now() -> Instant {
        tokio::time::Instant::now().into_std()
    }

    async fn sleep(duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(task);
    }

    async fn unblock<T: Send + 'static>(
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        tokio::task::spawn_blocking(work).await?
    }

    fn poll_socket(
        &mut self,
        cx: &mut Context<'_>,
        direction: Direction,
        operation: impl FnOnce() -> bool,
    ) -> Poll<io::Result<()>> {
        if let Some(socket) = self.unwatched.take() {
            self.watched = Some(UdpSocket::from_std(socket)?);
        }
        let socket = self.watched.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let (readiness, interest) = match direction {
            Direction::Read => (socket.poll_recv_ready(cx), Interest::READABLE),
            Direction::Write => (socket.poll_send_ready(cx), Interest::WRITABLE),
        };
        ready!(readiness)?;
        // This error is how tokio is told to clear the readiness that it saw before the operation.
        let _ = socket.try_io(interest, || match operation() {
            true => Err(io::ErrorKind::WouldBlock.into()),
            false => Ok(()),
        });
        Poll::Ready(Ok(()))
    }

    fn poll_deadline(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if self.timer.deadline() != deadline.into() {
            self.timer.as_mut().reset(deadline.into());
        }
        self.timer.as_mut().poll(cx)
    }

    // The reactor wakes for each datagram, whether or not a task waits for it.
    fn unwatch_socket(&mut self) -> io::Result<()> {
        if let Some(socket) = self.watched.take() {
            self.unwatched = Some(socket.into_std()?);
        }
        Ok(())
    }

    fn clock(&self) -> Box<dyn Fn() -> Instant + Send> {
        let handle = self.handle.clone();
        Box::new(move || {
            let _context = handle.enter();
            Self::now()
        })
    }

    fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
        pin!(tokio::task::coop::consume_budget()).poll(cx)
    }
}

/// Runs `work`, which panics on a runtime built without `option`. tokio has no other way to tell.
fn needing<T>(option: &str, work: impl FnOnce() -> T) -> io::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| {
        let message = format!("the tokio runtime was built without `{option}`");
        io::Error::new(io::ErrorKind::Unsupported, message)
    })
}
