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
}
