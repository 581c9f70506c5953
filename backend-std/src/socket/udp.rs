//! The system calls, and the form in which the system wants addresses.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr, SocketAddrV6, UdpSocket};

use quinn_udp::{RecvMeta, UdpSocketState};
use senet_proto::Route;
use socket2::SockRef;

use super::outbox::{MAX_SEGMENTS, Packet};

pub(super) struct Udp {
    socket: UdpSocket,
    state: UdpSocketState,
    local: SocketAddr,
    dual_stack: bool,
}

impl Udp {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        let state = UdpSocketState::new((&socket).into())?;
        let local = socket.local_addr()?;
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
        self.state.max_gso_segments() >= MAX_SEGMENTS
    }

    pub fn offloads_receives(&self) -> bool {
        self.state.gro_segments() > 1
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
        self.state.recv((&self.socket).into(), buffers, meta)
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
        self.state
            .try_send((&self.socket).into(), &self.transmit(bytes, packet))?;
        Ok(1)
    }

    fn transmit<'a>(&self, bytes: &'a [u8], packet: &Packet) -> quinn_udp::Transmit<'a> {
        let mut destination = packet.route.remote;
        let mut source = packet.route.local.map(|local| local.ip());
        if self.local.is_ipv6() {
            destination.set_ip(mapped(destination.ip()));
            // Windows takes an IPv4 source as it is, even on an IPv6 socket.
            if cfg!(unix) {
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

/// The one spelling of an address that the core sees: IPv4 unmapped, and no flow label.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(_) => address,
        SocketAddr::V6(v6) => match v6.ip().to_ipv4_mapped() {
            Some(ip) => (ip, v6.port()).into(),
            None => SocketAddrV6::new(*v6.ip(), v6.port(), 0, v6.scope_id()).into(),
        },
    }
}

fn mapped(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().into(),
        IpAddr::V6(_) => ip,
    }
}
