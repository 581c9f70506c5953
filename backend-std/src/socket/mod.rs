//! The non-blocking layer: moves datagrams between a UDP socket and a core, in batches.

#[cfg(any(target_vendor = "apple", all(test, target_os = "linux")))]
mod apple;
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
mod cmsg;
mod coalescing;
mod dial;
#[cfg(feature = "dtls")]
mod encrypted;
mod failures;
mod foreign;
#[cfg(target_os = "linux")]
mod linux;
mod options;
mod outbox;
mod reader;
mod stats;
mod udp;
#[cfg(feature = "encryption")]
mod wall_clock;

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;
use std::{fmt, io};

use senet_proto::{
    ConnectOptions, DisconnectReason, Event, Instant, PeerId, PeerState, Received, Route,
};

pub use self::foreign::Datagram;
pub use self::options::SocketOptions;
pub use self::stats::SocketStats;

use self::coalescing::Coalescing;
use self::dial::Dials;
use self::failures::SendFailures;
use self::foreign::ForeignQueue;
use self::outbox::Outbox;
use self::reader::Reader;
use self::udp::Udp;
use crate::{ConnectError, proto};

/// While the socket is blocked the core's deadline stays in the past, since it has something to
/// send. Its timers then run at this interval instead.
pub(crate) const BLOCKED_TICK: Duration = Duration::from_millis(10);

/// A gap between reads that is taken for a pause of the whole program.
const PAUSE: Duration = Duration::from_millis(100);

/// The most batches read after a pause before the timers run again: more than a receive buffer holds.
const CATCH_UP_BATCHES: u32 = 256;

/// The most batches read before transmitting, and the reverse. Enough for all of ordinary traffic; few
/// enough that a flood cannot hold up the acks, or keep a poll from returning.
const MAX_BATCHES: u32 = 16;

/// While sends fail, the dials are looked through at most this often.
const DIAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// How far [`Socket::receive`] or [`Socket::transmit`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    /// Nothing is left to do for now.
    Done,
    /// The call stopped at its bound. Call again without waiting.
    More,
    /// The send buffer is full. Transmit again once the socket is writable; nothing was lost. Until
    /// then, the core's `poll_timeout` may lie in the past.
    Blocked,
}

/// A non-blocking UDP socket that serves one core, for a program with its own event loop.
///
/// Call [`receive`](Self::receive) when the socket is readable or the core's `poll_timeout` has
/// come, handle the core's events, then call [`transmit`](Self::transmit). Neither call blocks,
/// allocates or fails: an error concerns one datagram, which is counted in [`stats`](Self::stats).
/// Check [`error`](Self::error) for the end of the socket itself. `examples/mio_loop.rs` shows the loop.
///
/// IPv4 peers have IPv4 addresses, on a dual-stack socket too.
pub struct Socket {
    udp: Udp,
    options: SocketOptions,
    /// What [`rebind`](Self::rebind) binds to.
    address: SocketAddr,
    /// Whether the system picked the port, so that another will do.
    any_port: bool,
    /// The system's code for the error that ended the socket.
    error: Option<i32>,
    reader: Reader,
    outbox: Outbox,
    dials: Dials,
    failures: SendFailures,
    coalescing: Coalescing,
    foreign: ForeignQueue,
    stats: SocketStats,
    last_read: Instant,
    next_dial_check: Instant,
    catch_up: u32,
    #[cfg(feature = "dtls")]
    dtls: Option<Box<crate::dtls::Sessions>>,
    #[cfg(feature = "encryption")]
    wall_clock: wall_clock::WallClock,
}

impl Socket {
    /// Binds to the first of `address`'s addresses that works, IPv4 before IPv6.
    ///
    /// `[::]` serves both families, and stands for `0.0.0.0` on a machine without IPv6.
    pub fn bind(address: impl ToSocketAddrs, options: SocketOptions) -> io::Result<Self> {
        let addresses: Vec<_> = address.to_socket_addrs()?.collect();
        let any_port = addresses.iter().all(|address| address.port() == 0);
        let socket = Self::from_std(options.bind(addresses)?, options)?;
        Ok(Self { any_port, ..socket })
    }

    /// Takes over a bound socket, and makes it non-blocking.
    pub fn from_std(socket: UdpSocket, options: SocketOptions) -> io::Result<Self> {
        options.apply(&socket)?;
        let udp = Udp::new(socket)?;
        Ok(Self {
            options,
            address: udp.local_addr(),
            any_port: false,
            error: None,
            reader: Reader::new(),
            outbox: Outbox::new(options.send_offload && udp.offloads_sends()),
            dials: Dials::default(),
            failures: SendFailures::default(),
            coalescing: Coalescing::default(),
            foreign: ForeignQueue::new(options.foreign_queue),
            stats: SocketStats::default(),
            last_read: Instant::ZERO,
            next_dial_check: Instant::ZERO,
            catch_up: 0,
            #[cfg(feature = "dtls")]
            dtls: None,
            #[cfg(feature = "encryption")]
            wall_clock: wall_clock::WallClock::default(),
            udp,
        })
    }

    /// Why the socket no longer works, as when iOS has reclaimed it from a suspended app. Nothing is
    /// read until [`rebind`](Self::rebind) succeeds.
    pub fn error(&self) -> Option<io::Error> {
        self.error.map(io::Error::from_raw_os_error)
    }

    /// Replaces the system's socket with a new one on the same address, so that connections go on.
    ///
    /// Drop every [clone](Self::try_clone) first, since it holds the port. If the port has been taken
    /// and was the system's choice, another is used. Only encrypted connections survive that.
    pub fn rebind(&mut self) -> io::Result<()> {
        self.rebind_with(|_| Ok(()))
    }

    /// `register` replaces the caller's clone with the one that it is given.
    pub(crate) fn rebind_with(
        &mut self,
        mut register: impl FnMut(UdpSocket) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut move_to = |address| -> io::Result<()> {
            let socket = self.options.bind(vec![address])?;
            self.options.apply(&socket)?;
            let udp = Udp::new(socket)?;
            register(udp.socket().try_clone()?)?;
            self.udp = udp;
            Ok(())
        };
        // The old socket holds the port until it is closed, so the way leads over another port.
        let mut elsewhere = self.address;
        elsewhere.set_port(0);
        move_to(elsewhere)?;
        if let Err(error) = move_to(self.address)
            && !self.any_port
        {
            self.error = self.error.or(error.raw_os_error());
            return Err(error);
        }
        self.address = self.udp.local_addr();
        self.error = None;
        self.stats.rebinds += 1;
        Ok(())
    }

    /// Gives a timeout its cause, if this machine could not send to the peer: the reason becomes
    /// [`DisconnectReason::Unreachable`], and the data the system's error code.
    pub fn explain<'b>(&self, mut event: Event<'b>) -> Event<'b> {
        if let Event::Disconnected {
            address,
            reason: reason @ DisconnectReason::Timeout,
            data,
            ..
        } = &mut event
            && let Some(code) = self
                .error
                .map(i32::cast_unsigned)
                .or(self.failures.lasting(*address))
        {
            (*reason, *data) = (DisconnectReason::Unreachable, code);
        }
        event
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        self.udp.local_addr()
    }

    /// A second handle to the same socket, to register with an event loop.
    pub fn try_clone(&self) -> io::Result<UdpSocket> {
        self.udp.socket().try_clone()
    }

    /// Counts of system calls, datagrams and errors.
    pub fn stats(&self) -> SocketStats {
        SocketStats {
            send_offload: self.outbox.offloads(),
            receive_offload: self.udp.offloads_receives(),
            ..self.stats
        }
    }

    /// Has `core` dial a server that has these `addresses`, as one peer.
    ///
    /// IPv4 is tried first, since most ENet servers have nothing else. When the request has to be
    /// repeated it goes to up to three more addresses too, and the first to answer is kept. That
    /// holds for 16 dials at a time; further ones try one address. A wildcard address means this
    /// machine.
    ///
    /// If the system refuses for a second to send to any of them, the dial ends as
    /// [`DisconnectReason::Unreachable`].
    pub fn connect(
        &mut self,
        now: Instant,
        core: &mut proto::Host<'_>,
        addresses: impl IntoIterator<Item = SocketAddr>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        let candidates = dial::candidates(addresses, |address| self.udp.reaches(address));
        let &first = candidates.first().ok_or(ConnectError::NoAddress)?;
        let peer = core.connect_with(now, first, options)?;
        for &address in &candidates {
            self.failures.clear(address);
        }
        #[cfg(feature = "dtls")]
        if let Some(dtls) = &mut self.dtls {
            dtls.handle_dial(now, core, &candidates);
        }
        self.dials.forget_settled(core);
        self.dials.add(peer, candidates);
        Ok(peer)
    }

    /// Gives `core` a bounded batch of the waiting datagrams, then runs its timers.
    ///
    /// After a pause of the program the timers wait until the backlog has been read, so that no peer
    /// is timed out while its answer lies in the socket.
    pub fn receive(&mut self, now: Instant, core: &mut proto::Host<'_>) -> Progress {
        self.receive_with(now, core, |_| false)
    }

    /// Like [`receive`](Self::receive), but offers messages to `take` straight from their datagrams.
    /// See the core's [`handle_datagram_with`](proto::Host::handle_datagram_with).
    pub fn receive_with(
        &mut self,
        now: Instant,
        core: &mut proto::Host<'_>,
        take: impl FnMut(Event<'_>) -> bool,
    ) -> Progress {
        if now - self.last_read > PAUSE && self.catch_up == 0 {
            self.catch_up = CATCH_UP_BATCHES;
        }
        self.last_read = now;
        #[cfg(feature = "encryption")]
        self.wall_clock.follow(now, core);

        let progress = match self.error {
            None => self.read_batch(now, core, take),
            Some(_) => Progress::Done,
        };
        if progress == Progress::Done {
            self.coalescing.update(now);
        }

        self.catch_up = match progress {
            Progress::More => self.catch_up.saturating_sub(1),
            _ => 0,
        };
        if self.catch_up == 0 {
            core.handle_timeout(now);
        }
        progress
    }

    /// Receives until the socket is empty, so that one transmission answers all that was waiting.
    #[cfg(feature = "async")]
    pub(crate) fn receive_all(&mut self, now: Instant, core: &mut proto::Host<'_>) -> Progress {
        self.receive_all_with(now, core, |_| false)
    }

    pub(crate) fn receive_all_with(
        &mut self,
        now: Instant,
        core: &mut proto::Host<'_>,
        mut take: impl FnMut(Event<'_>) -> bool,
    ) -> Progress {
        match (0..MAX_BATCHES).any(|_| self.receive_with(now, core, &mut take) == Progress::Done) {
            true => Progress::Done,
            false => Progress::More,
        }
    }

    fn read_batch(
        &mut self,
        now: Instant,
        core: &mut proto::Host<'_>,
        mut take: impl FnMut(Event<'_>) -> bool,
    ) -> Progress {
        let mut foreign_dropped = 0;
        let outcome = self
            .reader
            .read(&self.udp, &mut self.stats, |route, bytes| {
                self.dials.handle_answer(core, route.remote);
                self.coalescing.handle_datagram(route.remote);
                #[cfg(feature = "dtls")]
                if let Some(dtls) = &mut self.dtls {
                    if !dtls.read(now, core, route, bytes) {
                        foreign_dropped += u64::from(!self.foreign.push(route, bytes));
                    }
                    return;
                }
                if core.handle_datagram_with(now, route, bytes, &mut take) == Received::Foreign {
                    foreign_dropped += u64::from(!self.foreign.push(route, bytes));
                }
            });
        self.stats.foreign_dropped += foreign_dropped;
        outcome.unwrap_or_else(|error| {
            self.error = error.raw_os_error();
            Progress::Done
        })
    }

    /// While reads are coalesced, when to serve the socket next, whatever happens before.
    pub(crate) fn next_read(&self) -> Option<Instant> {
        (self.options.coalescing && self.coalescing.is_active())
            .then(|| self.last_read + coalescing::INTERVAL)
    }

    /// Sends a bounded batch of what `core` has to send.
    pub fn transmit(&mut self, now: Instant, core: &mut proto::Host<'_>) -> Progress {
        let mut progress = Progress::More;
        if self.outbox.is_empty() {
            self.dials.forget_settled(core);
            progress = self.fill_outbox(now, core);
        }
        let errors = self.stats.send_errors;
        let sent = self.outbox.drain(&mut self.stats, |bytes, packets| {
            let outcome = self.udp.send(bytes, packets);
            match &outcome {
                Ok(sent) => {
                    for packet in &packets[..*sent] {
                        self.failures.clear(packet.route.remote);
                    }
                }
                Err(error) => match error.kind() {
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => {}
                    io::ErrorKind::BrokenPipe => self.error = error.raw_os_error(),
                    _ => self.failures.record(now, packets[0].route.remote, error),
                },
            }
            outcome
        });
        if self.stats.send_errors > errors && now >= self.next_dial_check {
            self.next_dial_check = now + DIAL_CHECK_INTERVAL;
            self.end_unreachable_dials(core);
        }
        if sent { progress } else { Progress::Blocked }
    }

    /// Transmits all that a tick has queued. A task that yielded after each batch would wake another
    /// thread each time.
    #[cfg(feature = "async")]
    pub(crate) fn transmit_all(&mut self, now: Instant, core: &mut proto::Host<'_>) -> Progress {
        (0..MAX_BATCHES)
            .map(|_| self.transmit(now, core))
            .find(|&progress| progress != Progress::More)
            .unwrap_or(Progress::More)
    }

    fn fill_outbox(&mut self, now: Instant, core: &mut proto::Host<'_>) -> Progress {
        #[cfg(feature = "dtls")]
        if let Some(progress) = self.fill_encrypted(now, core) {
            return progress;
        }
        while let Some(room) = self.outbox.room() {
            let Some(transmit) = core.poll_transmit(now, room) else {
                return Progress::Done;
            };
            let (route, len, segment_size) =
                (transmit.route, transmit.bytes.len(), transmit.segment_size);
            let copies = self.dials.handle_transmit(route.remote).iter().copied();
            self.outbox.commit(
                len,
                segment_size,
                [route].into_iter().chain(copies.map(Route::from)),
            );
        }
        Progress::More
    }

    fn end_unreachable_dials(&self, core: &mut proto::Host<'_>) {
        let next = |core: &proto::Host<'_>| {
            core.connections().find_map(|peer| {
                let info = core
                    .peer(peer)
                    .filter(|info| info.state == PeerState::Connecting)?;
                let code = self.failures.lasting(info.route.remote)?;
                let mut others = self.dials.alternatives(peer).iter();
                others
                    .all(|&other| self.failures.lasting(other).is_some())
                    .then_some((peer, code))
            })
        };
        while let Some((peer, code)) = next(core)
            && core
                .disconnect_because(peer, DisconnectReason::Unreachable, code)
                .is_ok()
        {}
    }

    /// Takes the oldest datagram that matched no peer and was no connection request, such as a
    /// server browser's query. They are kept only with [`SocketOptions::with_foreign_queue`].
    pub fn poll_foreign(&mut self) -> Option<Datagram> {
        self.foreign.pop()
    }

    /// Sends `bytes` as one datagram, outside any connection.
    ///
    /// Fails with [`io::ErrorKind::WouldBlock`] when the send buffer is full.
    pub fn send_raw(&mut self, route: impl Into<Route>, bytes: &[u8]) -> io::Result<()> {
        outbox::send_alone(route.into(), bytes, &mut self.stats, |bytes, packets| {
            self.udp.send(bytes, packets)
        })
    }

    pub(crate) fn has_foreign(&self) -> bool {
        !self.foreign.is_empty()
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket")
            .field("local_addr", &self.local_addr())
            .finish_non_exhaustive()
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Socket {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.udp.socket().as_fd()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsSocket for Socket {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.udp.socket().as_socket()
    }
}
