//! Network addresses.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use super::scalar::encoded_as;
use super::{Decode, DecodeError, Encode, EncodeError, Reader, Shape, Writer};
use senet_transport::Identity;

encoded_as!(Ipv4Addr => [u8; 4], "ipv4", |ip| ip.octets(), |octets| Some(octets.into()));
encoded_as!(Ipv6Addr => [u8; 16], "ipv6", |ip| ip.octets(), |octets| Some(octets.into()));

// A `Result` is the codec's one bit of "either".
encoded_as!(
    IpAddr => Result<Ipv4Addr, Ipv6Addr>,
    "ip",
    |ip| match ip {
        IpAddr::V4(ip) => Ok(ip),
        IpAddr::V6(ip) => Err(ip),
    },
    |either| Some(either.map_or_else(IpAddr::V6, IpAddr::V4))
);

encoded_as!(
    SocketAddrV4 => (Ipv4Addr, [u8; 2]),
    "socket",
    |address| (*address.ip(), address.port().to_le_bytes()),
    |(ip, port)| Some(SocketAddrV4::new(ip, u16::from_le_bytes(port)))
);

encoded_as!(
    SocketAddrV6 => (Ipv6Addr, [u8; 2], u32, u32),
    "socket",
    |address| (*address.ip(), address.port().to_le_bytes(), address.flowinfo(), address.scope_id()),
    |(ip, port, flow, scope)| Some(SocketAddrV6::new(ip, u16::from_le_bytes(port), flow, scope))
);

encoded_as!(
    SocketAddr => Result<SocketAddrV4, SocketAddrV6>,
    "socket",
    |address| match address {
        SocketAddr::V4(address) => Ok(address),
        SocketAddr::V6(address) => Err(address),
    },
    |either| Some(either.map_or_else(SocketAddr::V6, SocketAddr::V4))
);

impl Encode for Identity {
    /// The user, the payload's length, up to 7 bits of padding, and the payload.
    const MAX_BITS: usize = <u64 as Encode>::MAX_BITS + 8 + 7 + 8 * Self::MAX_PAYLOAD;

    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write(&self.user())?;
        writer.write(self.payload())
    }
}

impl Decode<'_> for Identity {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let identity = Self::new(reader.read()?).with_payload(reader.read()?);
        identity.or(Err(DecodeError::TooLong))
    }
}
