//! The async hosts on async-std.
//!
//! async-std is discontinued, which is why this feature is off by default. New programs are better
//! served by `senet-tokio`, whose operations are the same.
//!
//! ```no_run
#![doc = include_str!("../examples/async_std_echo.rs")]
//! ```

use std::io;
use std::net::UdpSocket;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use async_io::{Async, Timer};

use crate::asynchronous::{self, Direction, Runtime};
pub use crate::asynchronous::{Connection, Disconnected, Endpoint, Message, ServerAddress};
#[cfg(feature = "rpc")]
pub use crate::asynchronous::{Notice, RpcError};

/// A host whose connections are handles, on async-std. [`asynchronous::Host`] lists its operations.
pub type Host = asynchronous::Host<AsyncStd>;

/// A host with one stream of events, on async-std. [`asynchronous::EventHost`] lists its operations.
pub type EventHost = asynchronous::EventHost<AsyncStd>;

/// A host whose remote calls can be awaited. [`asynchronous::RpcHost`] lists its operations.
#[cfg(feature = "rpc")]
pub type RpcHost<
    S,
    H,
    const PEERS: usize = 64,
    const REQUESTS: usize = 32,
    const BUFFER: usize = 4096,
> = asynchronous::RpcHost<AsyncStd, S, H, PEERS, REQUESTS, BUFFER>;

/// The async-std runtime.
#[derive(Debug)]
pub struct AsyncStd {
    socket: Async<UdpSocket>,
    timer: Timer,
    deadline: Option<Instant>,
}

impl Runtime for AsyncStd {
    fn register(socket: UdpSocket) -> io::Result<Self> {
        Ok(Self {
            socket: Async::new(socket)?,
            timer: Timer::never(),
            deadline: None,
        })
    }

    fn now() -> Instant {
        Instant::now()
    }

    async fn sleep(duration: Duration) {
        ::async_std::task::sleep(duration).await;
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        ::async_std::task::spawn(task);
    }

    async fn unblock<T: Send + 'static>(
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        ::async_std::task::spawn_blocking(work).await
    }

    fn poll_socket(
        &mut self,
        cx: &mut Context<'_>,
        direction: Direction,
        operation: impl FnOnce() -> bool,
    ) -> Poll<io::Result<()>> {
        // This reactor asks the system afresh each time, so there is no readiness to clear.
        ready!(match direction {
            Direction::Read => self.socket.poll_readable(cx),
            Direction::Write => self.socket.poll_writable(cx),
        })?;
        operation();
        Poll::Ready(Ok(()))
    }

    fn poll_deadline(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if self.deadline.replace(deadline) != Some(deadline) {
            self.timer.set_at(deadline);
        }
        ready!(Pin::new(&mut self.timer).poll(cx));
        self.deadline = None;
        Poll::Ready(())
    }
}
