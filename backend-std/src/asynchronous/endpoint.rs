//! The operations that both kinds of async host have.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use senet_proto::{ChannelClash, Claim, Delivery, Instant, PeerId, Route, SendError, Transport};

use super::shared::{Shared, SocketState};
use crate::{Datagram, SocketStats, proto};

/// What both kinds of async host dereference to: the socket, the core and the shutdown.
pub struct Endpoint(pub(super) Arc<Shared>);

impl Endpoint {
    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        *self.0.local_addr()
    }

    /// The present moment on the core's clock, which follows the runtime's.
    pub fn now(&self) -> Instant {
        self.0.clock.now()
    }

    /// Lends the core to `action`, for a setting, a counter or a netcode module. The driver then
    /// sends whatever was queued.
    ///
    /// The host is locked meanwhile: `action` should be brief, and must not use or drop this host
    /// or one of its connections. Where there are connections, leave events and pausing to them.
    pub fn with_core<T>(&self, action: impl FnOnce(&mut proto::Host<'static>) -> T) -> T {
        action(&mut self.0.lock().core)
    }

    /// Queues a message for every open connection that has room, and returns how many those are.
    /// See the core's [`broadcast`](proto::Host::broadcast).
    pub fn broadcast(&self, channel: u8, delivery: Delivery, payload: &[u8]) -> usize {
        self.with_core(|core| core.broadcast(channel, delivery, payload))
    }

    /// Counts of system calls, datagrams and socket errors.
    pub fn socket_stats(&self) -> SocketStats {
        match &self.0.lock().socket {
            SocketState::Open(socket) => socket.stats(),
            SocketState::Closed { stats, .. } => *stats,
        }
    }

    /// Why the socket does not work at present. The host tries once a second to
    /// [bind anew](crate::Socket::rebind), and counts each success in its statistics.
    pub fn socket_error(&self) -> Option<io::Error> {
        match &self.0.lock().socket {
            SocketState::Open(socket) => socket.error(),
            SocketState::Closed { .. } => None,
        }
    }

    /// Waits for a datagram that is not ENet's; `None` once the host has shut down. Safe to cancel.
    ///
    /// They are kept only with [`SocketOptions::with_foreign_queue`](crate::SocketOptions::with_foreign_queue).
    pub async fn recv_foreign(&self) -> Option<Datagram> {
        let foreign = self
            .0
            .when(&self.0.foreign, |state| match &mut state.socket {
                SocketState::Open(socket) => socket.poll_foreign().map(Some),
                SocketState::Closed { .. } => Some(None),
            });
        foreign.await
    }

    /// Sends `bytes` as one datagram from the host's port. See [`Socket::send_raw`](crate::Socket::send_raw).
    pub fn send_raw(&self, route: impl Into<Route>, bytes: &[u8]) -> io::Result<()> {
        match &mut self.0.lock().socket {
            SocketState::Open(socket) => socket.send_raw(route, bytes),
            SocketState::Closed { .. } => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    /// Refuses new connections, closes each of the others once its queued messages are acknowledged,
    /// and frees the port. Messages that were received can still be taken afterwards.
    ///
    /// Returns whether every connection ended within `grace`. Those that remain are cut off.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.begin_shutdown(self.now() + grace);
        let stopped = self.0.when(&self.0.stopped, |state| match state.socket {
            SocketState::Open(_) => None,
            SocketState::Closed { drained, .. } => Some(drained),
        });
        stopped.await
    }

    pub(super) fn begin_shutdown(&self, deadline: Instant) {
        let mut state = self.0.lock();
        crate::closing::begin(&mut state.core);
        state.closing = true;
        state.abort_at = Some(
            state
                .abort_at
                .map_or(deadline, |earlier| earlier.min(deadline)),
        );
        state.wake_driver();
    }
}

/// A shared reference is enough to send, so `&mut &*host` serves wherever a transport is wanted.
impl Transport for &Endpoint {
    type Peer = PeerId;

    fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.with_core(|core| Transport::send(core, peer, channel, delivery, payload))
    }

    fn max_unfragmented(&self, peer: PeerId) -> Option<usize> {
        self.with_core(|core| core.max_unfragmented(peer))
    }

    fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        self.with_core(|core| core.round_trip(peer))
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.with_core(|core| core.claim(claim))
    }

    fn close_peer(&mut self, peer: PeerId) {
        self.with_core(|core| core.close_peer(peer));
    }

    fn close_peer_later(&mut self, peer: PeerId) {
        self.with_core(|core| core.close_peer_later(peer));
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("local_addr", &self.local_addr())
            .finish_non_exhaustive()
    }
}
