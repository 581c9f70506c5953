//! The blocking host.

use std::cell::Cell;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::{Deref, DerefMut};
use std::thread;
use std::time::Duration;

use senet_proto::{
    ChannelClash, Claim, Config, ConnectOptions, Delivery, DisconnectReason, Event, InboxTooSmall,
    Instant, MessageId, PeerId, Route, SendError, Transport,
};

use crate::poller::{Poller, Waker};
use crate::socket::BLOCKED_TICK;
use crate::{
    BindError, BlockingSendError, ConnectError, Datagram, Progress, ServiceError, Socket,
    SocketStats, proto,
};

/// For this long after the socket was served, waiting events are handed out without a system call,
/// so that the replies to a batch leave together.
const BATCH_TIME: Duration = Duration::from_millis(1);

/// An ENet host on a UDP socket, driven by calls to [`service`](Self::service).
///
/// It dereferences to the core's [`Host`](proto::Host), which has the rest of the operations:
/// `inbox`, `broadcast`, `disconnect`, `pause`, `peer`, `set_filter` and so on. Nothing is allocated after
/// construction, except by the system's resolver when a name is dialled.
///
/// Dropping it sends what the windows allow and tells each peer, once and without waiting, that the
/// connection is over. [`shutdown`](Self::shutdown) waits until everything has arrived.
#[derive(Debug)]
pub struct Host {
    core: proto::Host<'static>,
    socket: Socket,
    poller: Poller,
    origin: std::time::Instant,
    served: Instant,
    /// Whether the last read left datagrams in the socket.
    backlog: bool,
    wait_calls: u64,
}

impl Host {
    /// Makes a host that accepts and dials on `address`.
    ///
    /// `[::]:7777` serves IPv4 and IPv6, or IPv4 alone on a machine without IPv6.
    pub fn bind(address: impl ToSocketAddrs, config: Config) -> Result<Self, BindError> {
        let (core, socket) = crate::server_parts(address, config)?;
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
        Ok(Self {
            core,
            poller: Poller::new(socket.try_clone()?)?,
            socket,
            origin: std::time::Instant::now(),
            served: Instant::ZERO,
            backlog: false,
            wait_calls: 0,
        })
    }

    /// Puts DTLS around every connection. Call it before the first. See [`Socket::with_dtls`].
    #[cfg(feature = "dtls")]
    pub fn set_dtls(&mut self, dtls: crate::dtls::Dtls) {
        self.socket.set_dtls(dtls);
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        self.socket.local_addr()
    }

    /// The present moment on the core's clock.
    pub fn now(&self) -> Instant {
        Instant::ZERO + self.origin.elapsed()
    }

    /// Starts to connect, with `data` for the other end's [`Event::Connected`].
    ///
    /// This blocks only to resolve a name. The outcome is an [`Event::Connected`] or
    /// [`Event::Disconnected`]. See [`Socket::connect`] for names with several addresses.
    pub fn connect(
        &mut self,
        address: impl ToSocketAddrs,
        data: u32,
    ) -> Result<PeerId, ConnectError> {
        self.connect_with(address, ConnectOptions::new().with_data(data))
    }

    /// Like [`connect`](Self::connect), with options.
    pub fn connect_with(
        &mut self,
        address: impl ToSocketAddrs,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        let addresses = address.to_socket_addrs().map_err(ConnectError::Resolve)?;
        let now = self.now();
        self.socket.connect(now, &mut self.core, addresses, options)
    }

    /// Queues a message, or fails with [`SendError::Full`] if there is no room now. It leaves with
    /// the next [`service`](Self::service) or [`flush`](Self::flush).
    pub fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        self.core.send(peer, channel, delivery, payload)
    }

    /// Queues a message, after waiting for room if need be.
    ///
    /// Meanwhile every connection is served, and events collect until the program takes them. A peer
    /// that takes nothing for [`Config::timeout`] is disconnected as
    /// [stalled](DisconnectReason::Stalled), so a connection never goes on with a message missing.
    pub fn send_blocking(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, BlockingSendError> {
        let queued = |core: &proto::Host<'_>| core.peer(peer).map(|info| info.queued_bytes);
        loop {
            match self.core.send(peer, channel, delivery, payload) {
                Err(SendError::Full) => {}
                outcome => return Ok(outcome?),
            }
            let before = queued(&self.core);
            let deadline = self.now() + self.core.config().timeout.unwrap_or(Duration::MAX);
            let progressed = self.serve(
                deadline,
                |_| false,
                |host| {
                    let room = host.core.check_send(peer, channel, delivery, payload.len());
                    // Until it is asked, the core takes a new event for a reason not to sleep.
                    host.core.has_event();
                    room != Err(SendError::Full) || queued(&host.core) != before
                },
            )?;
            if !progressed {
                let stalled = self
                    .core
                    .disconnect_because(peer, DisconnectReason::Stalled, 0);
                stalled.map_err(SendError::from)?;
                return Err(BlockingSendError::Stalled);
            }
        }
    }

    /// Sends, receives and runs the timers until there is an event, for at most `timeout`.
    ///
    /// `None` means that the time is up, the [`Waker`] was used, or a
    /// [foreign datagram](Self::poll_foreign) waits. [`Duration::ZERO`] never sleeps and
    /// [`Duration::MAX`] never gives up. A payload borrows `inbox`, so the host is free to reply.
    pub fn service<'b>(
        &mut self,
        inbox: &'b mut [u8],
        timeout: Duration,
    ) -> Result<Option<Event<'b>>, ServiceError> {
        let event = self.take_event(inbox, timeout, Self::is_interrupted)?;
        if event.is_none() {
            self.poller.clear_wake();
        }
        Ok(event)
    }

    /// Like [`service`](Self::service), but waits for as long as it takes. Neither the [`Waker`] nor
    /// a foreign datagram ends the wait.
    pub fn next_event<'b>(&mut self, inbox: &'b mut [u8]) -> Result<Event<'b>, ServiceError> {
        let event = self.take_event(inbox, Duration::MAX, |_| false)?;
        Ok(event.expect("only an event ends this wait"))
    }

    /// Takes an event that is already waiting, and leaves the socket alone.
    pub fn poll_event<'b>(
        &mut self,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b>>, InboxTooSmall> {
        let event = self.core.poll_event(inbox)?;
        Ok(event.map(|event| self.socket.explain(event)))
    }

    /// Like [`service`](Self::service), but only says whether there is an event, and leaves it in
    /// the core. The program can then look at a message's size before it takes it.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<bool> {
        let has_event = self.wait_for_event(timeout, |_| false, Self::is_interrupted)?;
        if !has_event {
            self.poller.clear_wake();
        }
        Ok(has_event)
    }

    fn is_interrupted(&self) -> bool {
        self.poller.is_woken() || self.socket.has_foreign()
    }

    /// The first message of a read goes from its datagram straight to `inbox`.
    fn take_event<'b>(
        &mut self,
        inbox: &'b mut [u8],
        timeout: Duration,
        is_interrupted: impl Fn(&Self) -> bool,
    ) -> Result<Option<Event<'b>>, ServiceError> {
        let taken = Cell::new(None);
        let take = |event: Event<'_>| match inbox.get_mut(..event.payload().len()) {
            Some(room) if taken.get().is_none() => {
                room.copy_from_slice(event.payload());
                taken.set(Some((event.with_payload(&[]), room.len())));
                true
            }
            _ => false,
        };
        let has_event = self.wait_for_event(timeout, take, |host| {
            taken.get().is_some() || is_interrupted(host)
        });
        Ok(match taken.get() {
            Some((event, len)) => Some(event.with_payload(&inbox[..len])),
            None if has_event? => self.poll_event(inbox)?,
            None => None,
        })
    }

    fn wait_for_event(
        &mut self,
        timeout: Duration,
        take: impl FnMut(Event<'_>) -> bool,
        is_interrupted: impl Fn(&Self) -> bool,
    ) -> io::Result<bool> {
        let started = self.now();
        if started - self.served < BATCH_TIME && self.core.has_event() {
            return Ok(true);
        }
        let outcome = self.serve(started + timeout, take, |host| {
            host.core.has_event() || is_interrupted(host)
        });
        // What came before the socket failed is still handed out.
        Ok(self.core.has_event() || outcome.map(|_| false)?)
    }

    /// Serves the socket at least once, and until `is_done` or `deadline`. Returns `is_done`.
    fn serve(
        &mut self,
        deadline: Instant,
        mut take: impl FnMut(Event<'_>) -> bool,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) -> io::Result<bool> {
        // What came while the program was away is read first: it may make a retransmission needless,
        // and its acks can share a datagram with what is queued.
        let mut reads_first = self.now() - self.served >= BATCH_TIME;
        loop {
            if !std::mem::take(&mut reads_first) {
                let blocked = self.transmit();
                if !is_done(self) && !self.backlog && self.socket.error().is_none() {
                    self.sleep(deadline, blocked)?;
                }
            }
            let now = self.now();
            // A busy peer must not pass the events that others have waiting.
            let is_first = !self.core.has_event();
            let take = |event: Event<'_>| is_first && take(event);
            self.backlog =
                self.socket.receive_all_with(now, &mut self.core, take) == Progress::More;
            self.transmit();
            self.served = self.now();

            if let Some(error) = self.socket.error() {
                return Err(error);
            }
            let done = is_done(self);
            if done || now >= deadline {
                return Ok(done);
            }
        }
    }

    /// Replaces a socket that has failed, and keeps the connections. See [`Socket::rebind`].
    pub fn rebind(&mut self) -> io::Result<()> {
        self.socket
            .rebind_with(|socket| self.poller.replace(socket))
    }

    /// Sends what is queued, as far as the windows and the socket allow, without waiting.
    pub fn flush(&mut self) {
        self.transmit();
    }

    /// A handle with which another thread can end a wait.
    pub fn waker(&self) -> Waker {
        self.poller.waker()
    }

    /// Refuses new connections, and closes each of the others once its queued messages are
    /// acknowledged. Events are discarded meanwhile.
    ///
    /// Returns whether every connection ended within `grace`. Those that remain are cut off.
    pub fn shutdown(mut self, grace: Duration) -> io::Result<bool> {
        let deadline = self.now() + grace;
        let mut inbox = self.inbox();
        crate::closing::begin(&mut self.core);
        loop {
            while let Ok(Some(_)) = self.core.poll_event(&mut inbox) {}
            while self.poll_foreign().is_some() {}
            self.flush();
            let (idle, left) = (self.core.is_idle(), deadline - self.now());
            if idle || left.is_zero() {
                return Ok(idle);
            }
            self.wait(left)?;
        }
    }

    /// Counts of system calls, datagrams and socket errors.
    pub fn socket_stats(&self) -> SocketStats {
        SocketStats {
            wait_calls: self.wait_calls,
            ..self.socket.stats()
        }
    }

    /// Takes the oldest datagram that was not ENet's. See [`Socket::poll_foreign`].
    ///
    /// [`service`](Self::service) does not sleep while there is one.
    pub fn poll_foreign(&mut self) -> Option<Datagram> {
        self.socket.poll_foreign()
    }

    /// Sends `bytes` as one datagram from the host's port. See [`Socket::send_raw`].
    pub fn send_raw(&mut self, route: impl Into<Route>, bytes: &[u8]) -> io::Result<()> {
        self.socket.send_raw(route, bytes)
    }

    /// Returns whether the socket is blocked.
    fn transmit(&mut self) -> bool {
        loop {
            let now = self.now();
            match self.socket.transmit(now, &mut self.core) {
                Progress::More => {}
                progress => return progress == Progress::Blocked,
            }
        }
    }

    fn sleep(&mut self, deadline: Instant, blocked: bool) -> io::Result<()> {
        let now = self.now();
        let next_read = self.socket.next_read();
        let timer = match next_read {
            Some(_) => next_read,
            None if blocked => Some(now + BLOCKED_TICK),
            None => self.core.poll_timeout(),
        };
        let limit = timer.map_or(deadline, |timer| timer.min(deadline)) - now;
        if limit.is_zero() {
            return Ok(());
        }
        self.wait_calls += 1;
        if next_read.is_some() {
            thread::sleep(limit);
            return Ok(());
        }
        self.poller.sleep(blocked, limit)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let now = self.now();
        crate::closing::abort(&mut self.core, &mut self.socket, now);
    }
}

impl Deref for Host {
    type Target = proto::Host<'static>;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.core
    }
}

impl Transport for Host {
    type Peer = PeerId;

    fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        Transport::send(&mut self.core, peer, channel, delivery, payload)
    }

    fn max_unfragmented(&self, peer: PeerId) -> Option<usize> {
        self.core.max_unfragmented(peer)
    }

    fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        self.core.round_trip(peer)
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.core.claim(claim)
    }

    fn close_peer(&mut self, peer: PeerId) {
        self.core.close_peer(peer);
    }

    fn close_peer_later(&mut self, peer: PeerId) {
        self.core.close_peer_later(peer);
    }
}
