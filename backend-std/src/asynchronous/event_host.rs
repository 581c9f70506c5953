//! The async host with one stream of events.

use std::marker::PhantomData;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::Deref;
use std::time::Duration;
use std::{fmt, io};

use senet_proto::{
    ChannelClash, Claim, Config, ConnectOptions, Delivery, EnableError, Event, MessageId, PeerId,
    SendError, Transport,
};

use super::{Endpoint, Runtime, ServerAddress, driver};
use crate::{BindError, ConnectError, Socket, proto};

/// An async host that gives the core's events as they are, for a game loop in one task and for the
/// netcode modules.
///
/// What it lacks of the core's operations is reached through [`with_core`](Endpoint::with_core).
/// Dropping the host closes each connection once its queued messages are acknowledged.
pub struct EventHost<R> {
    endpoint: Endpoint,
    runtime: PhantomData<fn() -> R>,
}

impl<R: Runtime> EventHost<R> {
    /// Makes a host that accepts and dials on `address`, and spawns its driver.
    pub fn bind(address: impl ToSocketAddrs, config: Config) -> Result<Self, BindError> {
        Self::bind_with(address, config, |_| Ok(()))
    }

    /// Like [`bind`](Self::bind), but lends the core to `prepare` before the first datagram is read:
    /// for a filter, a compressor, encryption or error correction.
    pub fn bind_with(
        address: impl ToSocketAddrs,
        config: Config,
        prepare: impl FnOnce(&mut proto::Host<'static>) -> Result<(), EnableError>,
    ) -> Result<Self, BindError> {
        let (mut core, socket) = crate::server_parts(address, config)?;
        prepare(&mut core)?;
        Ok(Self::from_parts(core, socket)?)
    }

    /// Makes a host that only dials, over IPv4 or IPv6, from a port that the system picks.
    pub fn client(config: Config) -> Result<Self, BindError> {
        let (core, socket) = crate::client_parts(config)?;
        Ok(Self::from_parts(core, socket)?)
    }

    /// Joins a new core to a socket, for [`SocketOptions`](crate::SocketOptions) other than the
    /// defaults. The clock starts at zero.
    pub fn from_parts(core: proto::Host<'static>, socket: Socket) -> io::Result<Self> {
        let endpoint = Endpoint(driver::start::<R>(core, socket, None)?);
        Ok(Self {
            endpoint,
            runtime: PhantomData,
        })
    }

    /// Resolves `address` and starts to connect. The outcome is an [`Event::Connected`] or
    /// [`Event::Disconnected`].
    pub async fn connect(
        &self,
        address: impl Into<ServerAddress>,
        data: u32,
    ) -> Result<PeerId, ConnectError> {
        self.connect_with(address, ConnectOptions::new().with_data(data))
            .await
    }

    /// Like [`connect`](Self::connect), with options.
    pub async fn connect_with(
        &self,
        address: impl Into<ServerAddress>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        let addresses = address.into().resolve::<R>().await?;
        self.dial(addresses, options)
    }

    /// Waits for the next event; `None` once the host has shut down and all were taken. Safe to
    /// cancel.
    ///
    /// A payload borrows `inbox`, which grows to fit it.
    pub async fn next_event<'b>(&self, inbox: &'b mut Vec<u8>) -> Option<Event<'b>> {
        let shared = &self.endpoint.0;
        let mut inbox = Some(inbox);
        let event = shared.when(&shared.arrival, |state| {
            if !state.core.has_event() {
                return state.is_stopped().then_some(None);
            }
            let inbox = inbox.take()?;
            if let Some(waiting) = state.core.peek_next() {
                inbox.resize(waiting.len.max(inbox.len()), 0);
            }
            let event = state.core.poll_event(inbox);
            let event = event.expect("the inbox fits the next message");
            Some(event.map(|event| state.socket.explain(event)))
        });
        event.await
    }
}

impl<R> EventHost<R> {
    /// Queues the whole message, or refuses it and says why. [`Event::Writable`] follows
    /// [`SendError::Full`].
    pub fn send(
        &self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        self.with_core(|core| core.send(peer, channel, delivery, payload))
    }

    pub(super) fn dial(
        &self,
        addresses: Vec<SocketAddr>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        self.endpoint.0.lock().dial(self.now(), addresses, options)
    }

    pub(super) fn close_all(&self) {
        let mut state = self.endpoint.0.lock();
        state.closing = true;
        crate::closing::begin(&mut state.core);
    }
}

impl<R> Transport for EventHost<R> {
    type Peer = PeerId;

    fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        (&self.endpoint).send(peer, channel, delivery, payload)
    }

    fn max_unfragmented(&self, peer: PeerId) -> Option<usize> {
        (&self.endpoint).max_unfragmented(peer)
    }

    fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        (&self.endpoint).round_trip(peer)
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        (&self.endpoint).claim(claim)
    }

    fn close_peer(&mut self, peer: PeerId) {
        (&self.endpoint).close_peer(peer);
    }

    fn close_peer_later(&mut self, peer: PeerId) {
        (&self.endpoint).close_peer_later(peer);
    }
}

impl<R> Drop for EventHost<R> {
    fn drop(&mut self) {
        self.close_all();
    }
}

impl<R> Deref for EventHost<R> {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl<R> fmt::Debug for EventHost<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventHost").field(&self.endpoint).finish()
    }
}
