//! Telling a server that has crashed from one that is slow or out of reach.
//!
//! The machine of a process that is gone answers that its port is closed. Only a connected socket
//! hears that on every system, so a silent server is probed from one. Anyone on the path could forge
//! the answer, which is why it counts only after a silence.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use senet_proto::{Host, Instant, PeerId};

/// Three keep-alives.
const SILENCE: Duration = Duration::from_millis(1500);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct CrashWatch {
    /// The server's connection, and how many datagrams it had brought.
    heard: Option<(PeerId, u64)>,
    next_probe: Instant,
    probe: Option<UdpSocket>,
}

impl CrashWatch {
    /// Whether `server` has fallen silent and its port is closed.
    pub fn has_crashed(&mut self, now: Instant, host: &Host<'_>, server: Option<PeerId>) -> bool {
        let heard = server.and_then(|peer| Some((peer, host.peer_stats(peer)?.datagrams_received)));
        if heard != self.heard {
            (self.heard, self.next_probe, self.probe) = (heard, now + SILENCE, None);
        }
        let due = server.filter(|_| self.next_probe <= now);
        let Some(server) = due.and_then(|peer| host.peer(peer)) else {
            return false;
        };
        self.next_probe = now + PROBE_INTERVAL;
        // Any other failure leaves the matter to the timeout.
        self.probe(server.route.remote).is_err_and(|error| {
            matches!(
                error.kind(),
                ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset
            )
        })
    }

    /// Takes the answer to the last probe, and sends another.
    fn probe(&mut self, server: SocketAddr) -> io::Result<()> {
        let socket = match &self.probe {
            Some(socket) => socket,
            None => self.probe.insert(connect(server)?),
        };
        match socket.recv(&mut [0]) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => socket.send(&[0]).map(drop),
        }
    }
}

fn connect(server: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr = match server {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(server)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
