//! A handle to one connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use senet_proto::{
    Delivery, DisconnectReason, Event, Instant, PeerId, PeerInfo, SendError, SendOptions,
};

use super::dispatcher::ConnectionState;
use super::shared::{Shared, State};

/// One connection of an async host.
///
/// Clones share it, so one task can receive while others send. Dropping the last one closes it once
/// its queued messages are acknowledged.
#[derive(Clone)]
pub struct Connection(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    connection: Arc<ConnectionState>,
}

/// A received message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The channel that it came on.
    pub channel: u8,
    /// How it was sent.
    pub delivery: Delivery,
    /// Its bytes.
    pub payload: Vec<u8>,
    /// When it arrived, on the host's clock.
    pub arrived: Instant,
    /// Where `payload` starts in the whole message. Zero, except in a piece of a message that
    /// `Config::max_stream` let in.
    pub offset: usize,
    /// The length of the whole message.
    pub total: usize,
}

/// How a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Disconnected {
    /// The cause.
    pub reason: DisconnectReason,
    /// The number that was given when closing or refusing, or the system's error code for
    /// [`DisconnectReason::Unreachable`].
    pub data: u32,
}

impl fmt::Display for Disconnected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = io::Error::from_raw_os_error(self.data.cast_signed());
        match self.reason {
            reason @ DisconnectReason::Unreachable => write!(f, "{reason}: {cause}"),
            reason => reason.fmt(f),
        }
    }
}

impl Connection {
    pub(super) fn new(shared: Arc<Shared>, connection: Arc<ConnectionState>) -> Self {
        Self(Arc::new(Handle { shared, connection }))
    }

    pub(super) async fn established(&self) -> Result<(), Disconnected> {
        let Handle { shared, connection } = &*self.0;
        let outcome = shared.when(&connection.readable, |_| match connection.opened.get() {
            Some(_) => Some(Ok(())),
            None => connection.closed.get().copied().map(Err),
        });
        outcome.await
    }

    /// The connection's id in the core.
    pub fn id(&self) -> PeerId {
        self.0.connection.peer
    }

    /// The other end's address when the connection opened.
    pub fn remote_addr(&self) -> SocketAddr {
        self.opened().0
    }

    /// The number that the dialling end gave to `connect`.
    pub fn data(&self) -> u32 {
        self.opened().1
    }

    /// The round trip, loss, limits and queue depth; `None` once the connection has ended.
    pub fn info(&self) -> Option<PeerInfo> {
        self.0.shared.lock().core.peer(self.id())
    }

    /// Waits for the next message. The end of the connection comes after the last one.
    ///
    /// Safe to cancel, as in `select!`: a message leaves the core only in the poll that returns it.
    /// While nobody calls this, the peer's messages collect up to its cap, and then it alone is held
    /// back.
    pub async fn recv(&self) -> Result<Message, Disconnected> {
        let Handle { shared, connection } = &*self.0;
        shared
            .when(&connection.readable, |state| self.take(state).transpose())
            .await
    }

    /// Takes the next message if one is waiting.
    pub fn try_recv(&self) -> Result<Option<Message>, Disconnected> {
        let taken = self.take(&mut self.0.shared.lock())?;
        // Finding nothing may be just what let the core report the end.
        match self.0.connection.closed.get() {
            Some(&closed) if taken.is_none() => Err(closed),
            _ => Ok(taken),
        }
    }

    /// Queues a message, after waiting for room if need be, so never fails with [`SendError::Full`].
    ///
    /// Safe to cancel: the message is queued only in the poll that returns.
    pub async fn send(
        &self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.send_with(channel, delivery, payload, SendOptions::new())
            .await
    }

    /// Like [`send`](Self::send), with a lifetime or a message to replace. Receipts are events, so
    /// they need an `EventHost`.
    pub async fn send_with(
        &self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        options: SendOptions,
    ) -> Result<(), SendError> {
        self.with_room(|state| {
            state
                .core
                .send_with(self.id(), channel, delivery, payload, options)
                .map(drop)
        })
        .await
    }

    /// Queues a message, or fails with [`SendError::Full`] if there is no room now.
    pub fn try_send(
        &self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.0
            .shared
            .lock()
            .core
            .send(self.id(), channel, delivery, payload)
            .map(drop)
    }

    /// Announces a reliable message of `total` bytes, which [`write_stream`](Self::write_stream)
    /// then supplies.
    #[cfg(feature = "streaming")]
    pub async fn begin_stream(&self, channel: u8, total: usize) -> Result<(), SendError> {
        self.with_room(|state| state.core.begin_stream(self.id(), channel, total).map(drop))
            .await
    }

    /// Waits for room, then queues as much of `bytes` as fits and returns how much. Safe to cancel.
    #[cfg(feature = "streaming")]
    pub async fn write_stream(&self, channel: u8, bytes: &[u8]) -> Result<usize, SendError> {
        self.with_room(|state| state.core.write_stream(self.id(), channel, bytes))
            .await
    }

    /// Closes the connection once its queued messages are acknowledged, and waits for that. The
    /// other end sees `data`. Messages not yet taken are discarded.
    ///
    /// The reason is [`DisconnectReason::Local`] if all went well. A peer that stays alive but takes
    /// nothing can delay this for ever; [`disconnect_now`](Self::disconnect_now) ends it regardless.
    pub async fn disconnect_later(&self, data: u32) -> Disconnected {
        let Handle { shared, connection } = &*self.0;
        self.0.close(data);
        shared
            .when(&connection.readable, |_| connection.closed.get().copied())
            .await
    }

    /// Ends the connection at once. Queued messages are dropped, and the other end is told with one
    /// datagram that is not repeated.
    pub fn disconnect_now(&self, data: u32) {
        let _ = self.0.shared.lock().core.disconnect_now(self.id(), data);
        self.0.close(data);
    }

    fn opened(&self) -> (SocketAddr, u32) {
        *self
            .0
            .connection
            .opened
            .get()
            .expect("a connection is handed out only once it has opened")
    }

    async fn with_room<T>(
        &self,
        mut queue: impl FnMut(&mut State) -> Result<T, SendError>,
    ) -> Result<T, SendError> {
        let Handle { shared, connection } = &*self.0;
        let queued = shared.when(&connection.writable, |state| match queue(state) {
            Err(SendError::Full) => None,
            result => Some(result),
        });
        queued.await
    }

    fn take(&self, state: &mut State) -> Result<Option<Message>, Disconnected> {
        if let Some(&closed) = self.0.connection.closed.get() {
            return Err(closed);
        }
        let Some(waiting) = state.core.peek(self.id()) else {
            // Its next event, a message or the end, now comes up in the core and wakes the reader.
            let _ = state.core.resume(self.id());
            return Ok(None);
        };
        let mut payload = vec![0; waiting.len];
        let (arrived, offset, total) = match state.core.receive(self.id(), &mut payload) {
            Ok(Some(Event::Message { arrived, .. })) => (arrived, 0, waiting.len),
            Ok(Some(Event::Piece { offset, total, .. })) => {
                (self.0.shared.clock.now(), offset, total)
            }
            other => unreachable!("the core announced {waiting:?} and gave {other:?}"),
        };
        let (channel, delivery) = (waiting.channel, waiting.delivery);
        Ok(Some(Message {
            channel,
            delivery,
            payload,
            arrived,
            offset,
            total,
        }))
    }
}

impl Handle {
    fn close(&self, data: u32) {
        let state = &mut *self.shared.lock();
        if let Some(dispatcher) = &mut state.dispatcher {
            dispatcher.close(&mut state.core, self.connection.peer, data);
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close(0);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.id()).finish()
    }
}
