//! The system calls, and the form in which the system wants addresses.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr, SocketAddrV6, UdpSocket};

use quinn_udp::{RecvMeta, UdpSocketState};
use senet_proto::Route;
use socket2::SockRef;

use super::outbox::{MAX_SEGMENTS, Packet};

const WSAEOPNOTSUPP: i32 = 10045;

pub(super) struct Udp {
    socket: UdpSocket,
    /// Absent where quinn-udp cannot set the socket up. Plain calls serve then.
    state: Option<UdpSocketState>,
    local: SocketAddr,
    dual_stack: bool,
}

impl Udp {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        let state = match UdpSocketState::new((&socket).into()) {
            Ok(state) => Some(state),
            // It asks an IPv4 socket for `IPV6_V6ONLY`, which Windows answers and Wine does not.
            Err(error) if cfg!(windows) && error.raw_os_error() == Some(WSAEOPNOTSUPP) => None,
            Err(error) => return Err(error),
        };
        socket.set_nonblocking(true)?;
        let local = socket.local_addr()?;
        #[cfg(target_os = "linux")]
        super::linux::trim_control_messages(&socket, local);
        let dual_stack =
            local.is_ipv6() && local.ip().is_unspecified() && !SockRef::from(&socket).only_v6()?;
        Ok(Self {
            socket,
            state,
            local,
            dual_stack,
        })
    }

    pub fn socket(&self) -> &UdpSocket {
        &self.socket
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.local
    }

    pub fn offloads_sends(&self) -> bool {
        let segments = self.state.as_ref().map(UdpSocketState::max_gso_segments);
        segments >= Some(MAX_SEGMENTS)
    }

    pub fn offloads_receives(&self) -> bool {
        // On Windows quinn-udp names a number of segments, though it leaves the offload off.
        !cfg!(windows) && self.state.as_ref().map(UdpSocketState::gro_segments) > Some(1)
    }

    pub fn reaches(&self, remote: SocketAddr) -> bool {
        self.dual_stack || remote.is_ipv4() == canonical(self.local).is_ipv4()
    }

    /// Fills as many `buffers` as one system call can, and returns their number.
    pub fn receive(
        &self,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> io::Result<usize> {
        if let Some(state) = &self.state {
            return state.recv((&self.socket).into(), buffers, meta);
        }
        let (len, sender) = self.socket.recv_from(&mut buffers[0])?;
        (meta[0].addr, meta[0].len, meta[0].stride) = (sender, len, len);
        meta[0].dst_ip = None;
        Ok(1)
    }

    /// The route of a received buffer. Only a wildcard socket needs telling where to answer from.
    pub fn route_of(&self, meta: &RecvMeta) -> Route {
        let local = meta.dst_ip.filter(|_| self.local.ip().is_unspecified());
        Route {
            remote: canonical(meta.addr),
            local: local.map(|ip| SocketAddr::new(ip.to_canonical(), self.local.port())),
        }
    }

    /// Sends as many of `packets` as one system call can, and returns their number. An error
    /// concerns the first.
    #[cfg(target_os = "linux")]
    pub fn send(&self, bytes: &[u8], packets: &[Packet]) -> io::Result<usize> {
        let transmits = packets.iter().map(|packet| self.transmit(bytes, packet));
        super::linux::send_many(&self.socket, transmits)
    }

    /// Sends the first of `packets`, which is all that one system call can.
    #[cfg(not(target_os = "linux"))]
    pub fn send(&self, bytes: &[u8], packets: &[Packet]) -> io::Result<usize> {
        let Some(packet) = packets.first() else {
            return Ok(0);
        };
        let transmit = self.transmit(bytes, packet);
        match (&self.state, transmit.src_ip) {
            #[cfg(target_vendor = "apple")]
            (_, Some(IpAddr::V4(_))) => super::apple::send_from(&self.socket, &transmit)?,
            (Some(state), _) => state.try_send((&self.socket).into(), &transmit)?,
            (None, _) => {
                _ = self
                    .socket
                    .send_to(transmit.contents, transmit.destination)?
            }
        }
        Ok(1)
    }

    fn transmit<'a>(&self, bytes: &'a [u8], packet: &Packet) -> quinn_udp::Transmit<'a> {
        let mut destination = packet.route.remote;
        let mut source = packet.route.local.map(|local| local.ip());
        if self.local.is_ipv6() {
            destination.set_ip(mapped(destination.ip()));
            // These systems take an IPv4 source as it is, even on an IPv6 socket.
            if !cfg!(any(windows, target_os = "linux", target_vendor = "apple")) {
                source = source.map(mapped);
            }
        }
        quinn_udp::Transmit {
            destination,
            ecn: None,
            contents: &bytes[packet.start..][..packet.len],
            segment_size: (packet.datagrams() > 1).then_some(packet.segment_size),
            src_ip: source,
        }
    }
}

/// The one spelling of an address that the core sees: IPv4 unmapped, no flow label, and a zone
/// only where the system would report one.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(_) => address,
        SocketAddr::V6(v6) => match v6.ip().to_ipv4_mapped() {
            Some(ip) => (ip, v6.port()).into(),
            // Link-local, site-local and multicast addresses.
            None if v6.ip().segments()[0] >= 0xFE80 => {
                SocketAddrV6::new(*v6.ip(), v6.port(), 0, v6.scope_id()).into()
            }
            None => (*v6.ip(), v6.port()).into(),
        },
    }
}

fn mapped(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().into(),
        IpAddr::V6(_) => ip,
    }
}
