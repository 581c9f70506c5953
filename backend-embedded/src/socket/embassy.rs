//! embassy-net's UDP socket.

use core::net::SocketAddr;

use embassy_net::IpEndpoint;
use embassy_net::udp::{SendError, UdpSocket};
use senet_proto::Route;

use super::Socket;

/// The socket must be bound, with room for a datagram of the host's MTU and four bytes more each way.
/// Replies leave from an address of the stack's choice.
impl Socket for UdpSocket<'_> {
    type Address = SocketAddr;
    type Error = SendError;

    async fn send(&mut self, route: Route<SocketAddr>, datagram: &[u8]) -> Result<(), SendError> {
        let remote: IpEndpoint = match route.remote {
            SocketAddr::V4(address) => address.into(),
            #[cfg(feature = "ipv6")]
            SocketAddr::V6(address) => address.into(),
            #[cfg(not(feature = "ipv6"))]
            SocketAddr::V6(_) => return Err(SendError::NoRoute),
        };
        // A datagram whose neighbour does not answer stays at the head of the queue. Waiting for the
        // last one to leave turns that into a timeout.
        self.flush().await;
        self.send_to(datagram, remote).await
    }

    async fn receive(
        &mut self,
        buffer: &mut [u8],
    ) -> Result<(Route<SocketAddr>, usize), SendError> {
        loop {
            // The only error is a datagram that was too long, and has been dropped.
            if let Ok((len, from)) = self.recv_from(buffer).await {
                let remote = SocketAddr::new(from.endpoint.addr.into(), from.endpoint.port);
                return Ok((remote.into(), len));
            }
        }
    }

    /// Closing is the only way to empty the queue.
    fn reset(&mut self) {
        let endpoint = self.endpoint();
        self.close();
        // Cannot fail: the socket is closed, and was bound to this endpoint before.
        let _ = self.bind(endpoint);
    }
}
