//! A host on an asynchronous datagram socket: embassy-net's, embedded-nal-async's, or a radio.

#[cfg(feature = "embassy-net")]
mod embassy;
#[cfg(feature = "embedded-nal-async")]
mod nal;

use core::future::ready;
use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_futures::yield_now;
use senet_proto::{Address, Config, Host, Route};
#[cfg(feature = "embedded-nal-async")]
pub use {
    self::nal::{Connected, Unconnected},
    embedded_nal_async,
};

use crate::backlog::Backlog;
use crate::stall::{Stall, sleep};
use crate::{BufferTooSmall, CHECKSUM_OVERSHOOT, Clock};

/// Sends and receives whole datagrams. Implement it to put a host on a radio.
pub trait Socket {
    /// What names a peer.
    type Address: Address;
    /// Why a datagram was not sent or received.
    type Error;

    /// How long a datagram may wait to be sent before it is dropped. Nothing is received meanwhile.
    const SEND_TIMEOUT: Duration = Duration::from_secs(1);

    /// Sends one datagram. If the future is dropped, the same datagram is given again.
    fn send(
        &mut self,
        route: Route<Self::Address>,
        datagram: &[u8],
    ) -> impl Future<Output = Result<(), Self::Error>>;

    /// Waits for a datagram, and returns its route and length. One that is longer than `buffer`
    /// is skipped, or given with its whole length. Dropping the future must lose none.
    fn receive(
        &mut self,
        buffer: &mut [u8],
    ) -> impl Future<Output = Result<(Route<Self::Address>, usize), Self::Error>>;

    /// A send has timed out. Throws away whatever blocks the socket.
    fn reset(&mut self) {}
}

/// Drives a [`Host`] on a [`Socket`].
#[derive(Debug)]
pub struct SocketDriver<'b, A> {
    incoming: &'b mut [u8],
    outgoing: &'b mut [u8],
    /// The route and the length of what is in `outgoing`.
    unsent: Option<(Route<A>, usize)>,
    stall: Stall,
    backlog: Backlog,
    /// A send has kept input waiting, which now goes first.
    is_behind: bool,
    /// The last future was dropped before it could run them.
    owes_timers: bool,
}

/// The buffer that a [`SocketDriver`] needs for this MTU: one datagram each way.
pub const fn buffer_len(mtu: usize) -> usize {
    2 * mtu + CHECKSUM_OVERSHOOT
}

impl<'b, A: Address> SocketDriver<'b, A> {
    /// A driver for a host with this `config`, that keeps its datagrams in a `buffer` of [`buffer_len`].
    pub fn new(buffer: &'b mut [u8], config: &Config) -> Result<Self, BufferTooSmall> {
        let needed = buffer_len(config.mtu);
        if buffer.len() < needed {
            return Err(BufferTooSmall { needed });
        }
        let (outgoing, incoming) = buffer.split_at_mut(config.mtu);
        Ok(Self {
            incoming,
            outgoing,
            unsent: None,
            stall: Stall::default(),
            backlog: Backlog::default(),
            is_behind: false,
            owes_timers: false,
        })
    }

    /// Waits until a datagram has arrived, a datagram has been sent or a timer has run. Call it in a
    /// loop, taking the host's events in between. Dropping the future loses nothing.
    ///
    /// After an error it can be called again. A datagram that could not be sent counts as lost.
    ///
    /// # Panics
    ///
    /// If the host's MTU is greater than the one that the driver was made for.
    pub async fn drive<S: Socket<Address = A>>(
        &mut self,
        host: &mut Host<'_, A>,
        socket: &mut S,
        clock: &impl Clock,
    ) -> Result<(), S::Error> {
        if core::mem::replace(&mut self.owes_timers, true) {
            host.handle_timeout(clock.now());
        }
        // A socket that is always ready must not keep the executor's other tasks from running.
        yield_now().await;
        let sent = match self.is_behind {
            true => Some(Ok(())),
            false => self.send(host, socket, clock).await,
        };
        let (sent, received) = match sent {
            // What has come meanwhile is taken too, or a long burst out would overflow the socket.
            Some(sent) => (sent, self.receive(host, socket, clock, ready(())).await),
            None => {
                let timer = sleep(clock, host.poll_timeout());
                (Ok(()), self.receive(host, socket, clock, timer).await)
            }
        };
        self.owes_timers = false;
        if self.backlog.timers_may_run(matches!(received, Ok(true))) {
            self.is_behind = false;
            host.handle_timeout(clock.now());
        }
        sent.and(received.map(drop))
    }

    /// Gives `None` if there is nothing to send.
    async fn send<S: Socket<Address = A>>(
        &mut self,
        host: &mut Host<'_, A>,
        socket: &mut S,
        clock: &impl Clock,
    ) -> Option<Result<(), S::Error>> {
        if self.unsent.is_none() {
            let transmit = host.poll_transmit(clock.now(), self.outgoing)?;
            self.unsent = Some((transmit.route, transmit.bytes.len()));
        }
        let (route, len) = self.unsent?;
        let send = socket.send(route, &self.outgoing[..len]);
        let sent = self.stall.limit(clock, S::SEND_TIMEOUT, send).await;
        self.unsent = None;
        if sent.is_none() {
            debug!("dropped a datagram: the socket does not take it");
            socket.reset();
            self.is_behind = true;
        }
        sent.or(Some(Ok(())))
    }

    /// Returns whether a datagram came before `limit`.
    async fn receive<S: Socket<Address = A>>(
        &mut self,
        host: &mut Host<'_, A>,
        socket: &mut S,
        clock: &impl Clock,
        limit: impl Future<Output = ()>,
    ) -> Result<bool, S::Error> {
        let Either::First(received) = select(socket.receive(self.incoming), limit).await else {
            return Ok(false);
        };
        let (route, len) = received?;
        if let Some(datagram) = self.incoming.get(..len) {
            host.handle_datagram(clock.now(), route, datagram);
        }
        Ok(true)
    }
}
