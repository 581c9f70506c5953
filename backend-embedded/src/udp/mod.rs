//! A host on a smoltcp UDP socket.

mod address;
mod discovery;
#[cfg(all(feature = "ethernet", feature = "scale"))]
mod solicit;

use senet_proto::{Config, Host, Instant, Route};
use smoltcp::iface::{Interface, PollIngressSingleResult, PollResult, SocketHandle, SocketSet};
use smoltcp::phy::Device;
use smoltcp::socket::{Socket, udp};
use smoltcp::wire::{IpAddress, IpEndpoint};

pub use self::address::UdpAddress;
use self::discovery::Discovery;
use crate::CHECKSUM_OVERSHOOT;
use crate::backlog::Backlog;
use crate::retry::Retry;

/// The three parts of a smoltcp stack. The program may keep sockets of its own in it.
pub struct Network<'s, D> {
    /// The network adapter.
    pub device: D,
    /// The adapter's addresses, routes and neighbours.
    pub interface: Interface,
    /// Every socket on the interface.
    pub sockets: SocketSet<'s>,
}

impl<D> core::fmt::Debug for Network<'_, D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

/// Why [`UdpDriver::bind`] refused a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum BindError {
    /// smoltcp picks no port by itself.
    #[error("the port must not be 0")]
    ZeroPort,
    /// One of the socket's two buffers cannot hold a datagram.
    #[error("each of the socket's buffers must hold one datagram of {needed} bytes")]
    BufferTooSmall {
        /// The host's MTU, and with a checksum the four bytes by which stock ENet exceeds it.
        needed: usize,
    },
}

/// Drives a [`Host`] on a smoltcp UDP socket, over IPv4, IPv6 or both.
///
/// Call [`poll`](Self::poll) in place of `Interface::poll`, and [`poll_timeout`](Self::poll_timeout)
/// in place of `Interface::poll_at`. They serve the interface's other sockets too.
#[derive(Debug)]
pub struct UdpDriver {
    socket: SocketHandle,
    backlog: Backlog,
    more_input: bool,
    /// Where the datagram in the socket is going. There is never a second one behind it.
    queued: Option<IpAddress>,
    discovery: Discovery,
    retry: Retry,
}

impl UdpDriver {
    /// Binds `socket` to `port` on every address, and adds it to `sockets`. Each of its buffers
    /// needs room for just one datagram of the host's MTU, and of four bytes more with a checksum.
    ///
    /// # Panics
    ///
    /// If `sockets` is full, as `SocketSet::add` does.
    pub fn bind<'s>(
        sockets: &mut SocketSet<'s>,
        mut socket: udp::Socket<'s>,
        port: u16,
        config: &Config,
    ) -> Result<Self, BindError> {
        let needed = config.mtu + usize::from(config.checksum) * CHECKSUM_OVERSHOOT;
        if socket
            .payload_recv_capacity()
            .min(socket.payload_send_capacity())
            < needed
            || socket
                .packet_recv_capacity()
                .min(socket.packet_send_capacity())
                == 0
        {
            return Err(BindError::BufferTooSmall { needed });
        }
        socket.close();
        socket.bind(port).map_err(|_| BindError::ZeroPort)?;
        Ok(Self {
            socket: sockets.add(socket),
            backlog: Backlog::default(),
            more_input: false,
            queued: None,
            discovery: Discovery::default(),
            retry: Retry::default(),
        })
    }

    /// Takes one frame from the device, runs the timers, and sends what the device has room for.
    ///
    /// One frame at a time lets the program take events between datagrams, so that a burst need
    /// not fit in memory. `outbox` is scratch space of at least the MTU, and may be the buffer
    /// that the program also gives to [`Host::poll_event`].
    ///
    /// # Panics
    ///
    /// If `outbox` is shorter than the MTU, or `network` lacks the socket that was bound.
    // Inlined into a main loop, this takes more flash and keeps its stack while the program runs.
    #[inline(never)]
    pub fn poll<A: UdpAddress>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        network: &mut Network<'_, impl Device>,
        outbox: &mut [u8],
    ) {
        self.receive(now, host, network);
        if self.backlog.timers_may_run(self.more_input) {
            host.handle_timeout(now);
        }
        // With room for one datagram, the host never hands over a batch.
        let outbox = &mut outbox[..host.config().mtu];
        while self.flush(now, network) {
            let Some(transmit) = host.poll_transmit(now, outbox) else {
                break;
            };
            self.queued = self.enqueue(now, &mut network.sockets, transmit.route, transmit.bytes);
        }
    }

    /// When to poll next, for the host and the interface together, unless a frame arrives first.
    /// Ask after the program has taken its events and sent its messages.
    pub fn poll_timeout<A: UdpAddress>(
        &self,
        now: Instant,
        host: &Host<'_, A>,
        network: &mut Network<'_, impl Device>,
    ) -> Option<Instant> {
        if self.more_input {
            return Some(now);
        }
        // The host and the interface would both go on at once.
        if let Some(retry) = self.retry.deadline(host) {
            return Some(retry);
        }
        let ours = self.discovery.deadline().or_else(|| host.poll_timeout());
        let Some(theirs) = network
            .interface
            .poll_at(smoltcp_time(now), &network.sockets)
        else {
            return ours;
        };
        let theirs = Instant::from_micros(theirs.total_micros().cast_unsigned());
        Some(ours.map_or(theirs, |ours| ours.min(theirs)))
    }

    fn receive<A: UdpAddress>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        network: &mut Network<'_, impl Device>,
    ) {
        let Network {
            device,
            interface,
            sockets,
        } = network;
        interface.poll_maintenance(smoltcp_time(now));
        self.more_input = interface.poll_ingress_single(smoltcp_time(now), device, sockets)
            != PollIngressSingleResult::None;

        let socket = self.socket(sockets);
        let port = socket.endpoint().port;
        while let Ok((bytes, from)) = socket.recv() {
            // A broadcast is answered from an address of the interface's choice.
            let local = from
                .local_address
                .filter(|&address| interface.has_ip_addr(address))
                .and_then(|address| A::from_endpoint(IpEndpoint::new(address, port)));
            if let Some(remote) = A::from_endpoint(from.endpoint) {
                host.handle_datagram(now, Route { remote, local }, bytes);
            }
        }
    }

    /// Puts a datagram in the empty socket and returns its destination. One that cannot be sent
    /// is lost as it might be on the way, and the protocol deals with that.
    fn enqueue<A: UdpAddress>(
        &self,
        now: Instant,
        sockets: &mut SocketSet<'_>,
        route: Route<A>,
        bytes: &[u8],
    ) -> Option<IpAddress> {
        let remote = route.remote.into_endpoint()?;
        if self.discovery.must_yield(now, remote.addr) {
            return None;
        }
        let mut to = udp::UdpMetadata::from(remote);
        to.local_address = route
            .local
            .and_then(A::into_endpoint)
            .map(|local| local.addr)
            .filter(|local| local.version() == remote.addr.version() && local.is_unicast());
        self.socket(sockets).send_slice(bytes, to).ok()?;
        Some(remote.addr)
    }

    /// Lets the interface send, and returns whether the socket can take the next datagram.
    // Out of line, so that the interface's frame is off the stack while the host reads.
    #[inline(never)]
    fn flush(&mut self, now: Instant, network: &mut Network<'_, impl Device>) -> bool {
        let Network {
            device,
            interface,
            sockets,
        } = network;
        let time = smoltcp_time(now);
        while interface.poll_egress(time, device, sockets) != PollResult::None {}

        let Some(neighbour) = self.queued else {
            return true;
        };
        let is_sent = self.socket(sockets).send_queue() == 0;
        // If the interface would go on at once, it is the device that has no room.
        if !is_sent
            && interface
                .poll_at(time, sockets)
                .is_some_and(|at| at <= time)
        {
            self.retry.on_full(now);
            return false;
        }
        self.retry.on_room();
        if is_sent {
            self.discovery.reached(neighbour);
        } else {
            let ask = || {
                #[cfg(all(feature = "ethernet", feature = "scale"))]
                solicit::send(time, device, interface, neighbour);
            };
            if self.discovery.may_wait(now, neighbour, ask) {
                return false;
            }
            debug!("dropped a datagram: its neighbour does not answer");
            self.reset_socket(sockets);
        }
        self.queued = None;
        true
    }

    /// Closing is the only way to empty a socket's queue, and leaving the set the only way to end
    /// the second of silence that smoltcp imposes on a socket whose neighbour was missing.
    fn reset_socket(&mut self, sockets: &mut SocketSet<'_>) {
        #[allow(
            irrefutable_let_patterns,
            reason = "smoltcp's features decide what kinds exist"
        )]
        if let Socket::Udp(mut socket) = sockets.remove(self.socket) {
            let endpoint = socket.endpoint();
            socket.close();
            // Cannot fail: the socket is closed, and was bound to this endpoint before.
            let _ = socket.bind(endpoint);
            self.socket = sockets.add(socket);
        }
    }

    fn socket<'a, 's>(&self, sockets: &'a mut SocketSet<'s>) -> &'a mut udp::Socket<'s> {
        sockets.get_mut(self.socket)
    }
}

fn smoltcp_time(now: Instant) -> smoltcp::time::Instant {
    smoltcp::time::Instant::from_micros(now.as_micros().cast_signed())
}
