//! tokio's reactor, timer and clock, as the async hosts need them.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use senet_std::asynchronous::{Direction, Runtime};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::time::Sleep;

/// The tokio runtime that is current when a host is made. Its clock is the host's, paused or not.
#[derive(Debug)]
pub struct Tokio {
    socket: UdpSocket,
    timer: Pin<Box<Sleep>>,
}

impl Runtime for Tokio {
    fn register(socket: std::net::UdpSocket) -> io::Result<Self> {
        tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let timer = Box::pin(tokio::time::sleep_until(tokio::time::Instant::now()));
        Ok(Self {
            socket: UdpSocket::from_std(socket)?,
            timer,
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
        let (readiness, interest) = match direction {
            Direction::Read => (self.socket.poll_recv_ready(cx), Interest::READABLE),
            Direction::Write => (self.socket.poll_send_ready(cx), Interest::WRITABLE),
        };
        ready!(readiness)?;
        // This error is how tokio is told to clear the readiness that it saw before the operation.
        let _ = self.socket.try_io(interest, || match operation() {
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
}
