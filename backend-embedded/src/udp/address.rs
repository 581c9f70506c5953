//! The address types that a host on smoltcp can use.

use core::net::SocketAddr;

use senet_proto::Address;
use smoltcp::wire::IpEndpoint;

/// A host's address type on smoltcp: `SocketAddr`, or `SocketAddrV4` where IPv4 is enough and
/// flash is short.
pub trait UdpAddress: Address + Convert {}

impl<A: Address + Convert> UdpAddress for A {}

/// Conversions that give `None` for an IP version that the other side lacks.
pub trait Convert: Sized {
    fn from_endpoint(endpoint: IpEndpoint) -> Option<Self>;
    fn into_endpoint(self) -> Option<IpEndpoint>;
}

impl Convert for SocketAddr {
    fn from_endpoint(endpoint: IpEndpoint) -> Option<Self> {
        Some(endpoint.into())
    }

    fn into_endpoint(self) -> Option<IpEndpoint> {
        match self {
            #[cfg(feature = "ipv4")]
            Self::V4(address) => Some(address.into()),
            #[cfg(feature = "ipv6")]
            Self::V6(address) => Some(address.into()),
            #[cfg(not(all(feature = "ipv4", feature = "ipv6")))]
            _ => None,
        }
    }
}

#[cfg(feature = "ipv4")]
impl Convert for core::net::SocketAddrV4 {
    fn from_endpoint(endpoint: IpEndpoint) -> Option<Self> {
        match endpoint.into() {
            SocketAddr::V4(address) => Some(address),
            SocketAddr::V6(_) => None,
        }
    }

    fn into_endpoint(self) -> Option<IpEndpoint> {
        Some(self.into())
    }
}
