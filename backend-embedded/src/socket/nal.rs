//! embedded-nal-async's UDP sockets.

use core::net::SocketAddr;

use embedded_nal_async::{ConnectedUdp, UnconnectedUdp};
use senet_proto::Route;

use super::Socket;

/// A socket from `UdpStack::bind_single` or `bind_multiple`, for any number of peers.
#[derive(Debug)]
pub struct Unconnected<S> {
    /// The socket.
    pub socket: S,
    /// What it is bound to, and dials from.
    pub local: SocketAddr,
}

impl<S: UnconnectedUdp> Socket for Unconnected<S> {
    type Address = SocketAddr;
    type Error = S::Error;

    async fn send(&mut self, route: Route<SocketAddr>, datagram: &[u8]) -> Result<(), S::Error> {
        let local = route.local.unwrap_or(self.local);
        self.socket.send(local, route.remote, datagram).await
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> Result<(Route<SocketAddr>, usize), S::Error> {
        let (len, local, remote) = self.socket.receive_into(buffer).await?;
        Ok((
            Route {
                remote,
                local: Some(local),
            },
            len,
        ))
    }
}

/// A socket from `UdpStack::connect`, for one peer.
#[derive(Debug)]
pub struct Connected<S> {
    /// The socket.
    pub socket: S,
    /// What it is connected to, and so the address to dial.
    pub remote: SocketAddr,
}

impl<S: ConnectedUdp> Socket for Connected<S> {
    type Address = SocketAddr;
    type Error = S::Error;

    async fn send(&mut self, _: Route<SocketAddr>, datagram: &[u8]) -> Result<(), S::Error> {
        self.socket.send(datagram).await
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> Result<(Route<SocketAddr>, usize), S::Error> {
        Ok((self.remote.into(), self.socket.receive_into(buffer).await?))
    }
}
