//! What the async hosts need of a runtime.

use std::io;
use std::net::UdpSocket;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// One of the two things that a socket can be ready for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Receiving.
    Read,
    /// Sending.
    Write,
}

/// An async runtime. A value is one socket and one timer registered with it.
pub trait Runtime: Sized + Send + 'static {
    /// Registers a non-blocking socket.
    fn register(socket: UdpSocket) -> io::Result<Self>;

    /// The runtime's clock.
    fn now() -> Instant;

    /// Waits for `duration` on the runtime's clock.
    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send;

    /// Runs `task` in the background.
    fn spawn(task: impl Future<Output = ()> + Send + 'static);

    /// Runs `work` where blocking does no harm.
    fn unblock<T: Send + 'static>(
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> impl Future<Output = io::Result<T>> + Send;

    /// Runs `operation` if the socket may be ready, or else has the task woken when it is.
    ///
    /// `operation` returns whether it used the readiness up.
    fn poll_socket(
        &mut self,
        cx: &mut Context<'_>,
        direction: Direction,
        operation: impl FnOnce() -> bool,
    ) -> Poll<io::Result<()>>;

    /// Is ready if `deadline` has come, or else has the task woken then. It replaces the last deadline.
    fn poll_deadline(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()>;

    /// Stops the socket from waking the runtime until the next [`poll_socket`](Self::poll_socket).
    /// A runtime that watches a socket only while a task waits for it has nothing to do.
    fn unwatch_socket(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// [`now`](Self::now), for a thread that is not the runtime's.
    fn clock(&self) -> Box<dyn Fn() -> Instant + Send> {
        Box::new(Self::now)
    }

    /// Counts one operation against the current task's budget. If that is spent, it has the task
    /// polled again after the others.
    fn poll_budget(_: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}
