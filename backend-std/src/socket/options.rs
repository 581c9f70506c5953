//! Opening and setting up the system's socket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use socket2::{Domain, Protocol, SockRef, Type};

/// Every system grants this much.
const SMALLEST_RETRIED_BUFFER: usize = 128 << 10;

/// Settings of a [`Socket`](crate::Socket).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct SocketOptions {
    buffer_size: usize,
    reuse_port: bool,
    broadcast: bool,
    pub(super) send_offload: bool,
    pub(super) coalescing: bool,
    pub(super) foreign_queue: usize,
}

impl SocketOptions {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            buffer_size: 4 << 20,
            reuse_port: false,
            broadcast: false,
            send_offload: true,
            // Elsewhere a call reads one datagram, and timers can be coarse.
            coalescing: cfg!(target_os = "linux"),
            foreign_queue: 0,
        }
    }

    /// Asks for send and receive buffers of this many bytes each (default 4 MiB). The system may
    /// grant less: Linux stops at `net.core.rmem_max` and `net.core.wmem_max`.
    pub const fn with_buffer_size(mut self, bytes: usize) -> Self {
        self.buffer_size = bytes;
        self
    }

    /// Lets several sockets bind one port (`SO_REUSEPORT`). Linux then spreads the clients over
    /// them, by address. Binding fails on systems without the option, such as Windows.
    pub const fn with_reuse_port(mut self, reuse_port: bool) -> Self {
        self.reuse_port = reuse_port;
        self
    }

    /// Allows raw datagrams to broadcast addresses.
    pub const fn with_broadcast(mut self, broadcast: bool) -> Self {
        self.broadcast = broadcast;
        self
    }

    /// Whether to send with segmentation offload where the system has it (default: yes). Without it
    /// a packet capture on this machine shows each datagram by itself.
    pub const fn with_offload(mut self, offload: bool) -> Self {
        self.send_offload = offload;
        self
    }

    /// Whether a host that hears from more than about 70 addresses a tick serves its socket every
    /// 2 ms, instead of waking for each datagram (default: on Linux).
    pub const fn with_coalescing(mut self, coalescing: bool) -> Self {
        self.coalescing = coalescing;
        self
    }

    /// Keeps up to this many datagrams that are not ENet's for the program, at 4 KiB each (default:
    /// none; at most 65,535).
    pub const fn with_foreign_queue(mut self, datagrams: u16) -> Self {
        self.foreign_queue = datagrams as usize;
        self
    }

    pub(super) fn bind(&self, mut addresses: Vec<SocketAddr>) -> io::Result<UdpSocket> {
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let mut error = io::Error::new(io::ErrorKind::InvalidInput, "the name has no address");
        for address in addresses {
            match self.bind_to(address, open) {
                Ok(socket) => return Ok(socket),
                // Another family would leave half of the clients talking to the port's owner.
                Err(taken) if taken.kind() == io::ErrorKind::AddrInUse => return Err(taken),
                Err(other) => error = other,
            }
        }
        Err(error)
    }

    fn bind_to(
        &self,
        mut address: SocketAddr,
        open: impl Fn(SocketAddr) -> io::Result<socket2::Socket>,
    ) -> io::Result<UdpSocket> {
        let socket = match open(address) {
            Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
                address.set_ip(Ipv4Addr::UNSPECIFIED.into());
                open(address)?
            }
            opened => opened?,
        };
        if self.reuse_port {
            share_port(&socket)?;
        }
        socket.bind(&address.into())?;
        Ok(socket.into())
    }

    pub(super) fn apply(&self, socket: &UdpSocket) -> io::Result<()> {
        if self.broadcast {
            socket.set_broadcast(true)?;
        }
        let socket = SockRef::from(socket);
        for resize in [
            socket2::Socket::set_recv_buffer_size,
            socket2::Socket::set_send_buffer_size,
        ] {
            // Linux trims a size that is too large; the BSDs refuse it.
            let mut size = self.buffer_size.min(1 << 30);
            while resize(&socket, size).is_err() && size > SMALLEST_RETRIED_BUFFER {
                size /= 2;
            }
        }
        Ok(())
    }
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self::new()
    }
}

fn open(address: SocketAddr) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(
        Domain::for_address(address),
        Type::DGRAM,
        Some(Protocol::UDP),
    )?;
    if address.is_ipv6() {
        // OpenBSD has no dual-stack sockets, and IPv6 alone is still what was asked for.
        let _ = socket.set_only_v6(false);
    }
    Ok(socket)
}

#[cfg(all(
    unix,
    not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))
))]
fn share_port(socket: &socket2::Socket) -> io::Result<()> {
    socket.set_reuse_port(true)
}

#[cfg(not(all(
    unix,
    not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))
)))]
fn share_port(_: &socket2::Socket) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "this system cannot share a UDP port",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_without_ipv6(address: SocketAddr) -> io::Result<socket2::Socket> {
        if address.is_ipv6() {
            Err(io::ErrorKind::Unsupported.into())
        } else {
            open(address)
        }
    }

    #[test]
    fn without_ipv6_only_the_wildcard_falls_back_to_ipv4() {
        let bind = |address: &str| {
            SocketOptions::new().bind_to(address.parse().unwrap(), open_without_ipv6)
        };

        let bound = bind("[::]:0").unwrap().local_addr().unwrap();

        assert_eq!(bound.ip(), Ipv4Addr::UNSPECIFIED);
        assert_eq!(
            bind("[::1]:0").unwrap_err().kind(),
            io::ErrorKind::Unsupported
        );
    }
}
