//! Where datagrams come from and go to.

use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

/// Any address in one fixed shape, so that the engine is compiled once for all address types.
#[derive(Clone, Copy, Debug, Default, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(4))]
pub struct PackedAddress {
    /// The machine. Connections with the same `host` and `family` count toward one cap.
    pub host: [u8; 16],
    /// The interface through which the machine is reached, where that matters.
    pub scope: u32,
    /// The endpoint on that machine.
    pub port: u16,
    /// Tells kinds of address apart. This crate uses 4 and 6 for IP, and 0.
    pub family: u16,
}

/// By words, since a derived comparison would link `memcmp` on a chip.
impl PartialEq for PackedAddress {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs): (&[u32; 6], &[u32; 6]) = (
            bytemuck::must_cast_ref(self),
            bytemuck::must_cast_ref(other),
        );
        ours.iter()
            .zip(theirs)
            .fold(0, |differing, (ours, theirs)| differing | ours ^ theirs)
            == 0
    }
}

impl PackedAddress {
    /// The same machine, whatever the port.
    pub(crate) fn machine(&self) -> Self {
        Self { port: 0, ..*self }
    }

    /// What one party is taken to control: an IPv4 address or an IPv6 /64. None for loopback, and for
    /// what is not IP.
    pub(crate) fn network(&self) -> Option<Self> {
        let ip = Ipv6Addr::from(self.host);
        let is_subnet = ip.to_ipv4_mapped().is_none() && !ip.is_unicast_link_local();
        let host = (ip.to_bits()
            & if is_subnet {
                u128::MAX << 64
            } else {
                u128::MAX
            })
        .to_be_bytes();
        (matches!(self.family, 4 | 6) && !ip.to_canonical().is_loopback()).then_some(Self {
            host,
            ..Self::default()
        })
    }

    /// The address that reaches this port on every machine nearby.
    pub(crate) fn broadcast(&self) -> Self {
        SocketAddrV4::new(Ipv4Addr::BROADCAST, self.port).pack()
    }

    fn of_number(number: u64) -> Self {
        Self {
            host: u128::from(number).to_le_bytes(),
            ..Self::default()
        }
    }
}

/// What a host can call its peers by. Implement it to run over something other than IP.
pub trait Address: Copy {
    /// Two addresses are the same endpoint exactly when they pack alike.
    fn pack(self) -> PackedAddress;

    /// Undoes [`pack`](Self::pack).
    fn unpack(packed: PackedAddress) -> Self;
}

impl Address for SocketAddrV4 {
    #[inline]
    fn pack(self) -> PackedAddress {
        PackedAddress {
            host: self.ip().to_ipv6_mapped().octets(),
            scope: 0,
            port: self.port(),
            family: 4,
        }
    }

    #[inline]
    fn unpack(packed: PackedAddress) -> Self {
        let [.., a, b, c, d] = packed.host;
        Self::new(Ipv4Addr::new(a, b, c, d), packed.port)
    }
}

/// An IPv6 flow label is no part of an endpoint, and is not kept.
impl Address for SocketAddr {
    #[inline]
    fn pack(self) -> PackedAddress {
        match self {
            Self::V4(v4) => v4.pack(),
            Self::V6(v6) => PackedAddress {
                host: v6.ip().octets(),
                scope: v6.scope_id(),
                port: v6.port(),
                family: 6,
            },
        }
    }

    #[inline]
    fn unpack(packed: PackedAddress) -> Self {
        match packed.family {
            6 => {
                SocketAddrV6::new(Ipv6Addr::from(packed.host), packed.port, 0, packed.scope).into()
            }
            _ => SocketAddrV4::unpack(packed).into(),
        }
    }
}

impl Address for u64 {
    fn pack(self) -> PackedAddress {
        PackedAddress::of_number(self)
    }

    fn unpack(packed: PackedAddress) -> Self {
        u128::from_le_bytes(packed.host) as Self
    }
}

impl Address for u32 {
    fn pack(self) -> PackedAddress {
        PackedAddress::of_number(self.into())
    }

    fn unpack(packed: PackedAddress) -> Self {
        u64::unpack(packed) as Self
    }
}

/// For a line with one other end, such as a serial port.
impl Address for () {
    fn pack(self) -> PackedAddress {
        PackedAddress::default()
    }

    fn unpack(_: PackedAddress) -> Self {}
}

/// The two ends of a datagram's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Route<A = SocketAddr> {
    /// The other end.
    pub remote: A,
    /// The address that the other end dialled, where known. Answers must come from it.
    pub local: Option<A>,
}

impl<A> From<A> for Route<A> {
    fn from(remote: A) -> Self {
        Self {
            remote,
            local: None,
        }
    }
}

/// A [`Route`] that is valid as all zeros.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PackedRoute {
    pub(crate) remote: PackedAddress,
    has_local: bool,
    local: PackedAddress,
}

impl PackedRoute {
    pub(crate) fn new<A: Address>(route: Route<A>) -> Self {
        Self {
            remote: route.remote.pack(),
            local: route.local.map(A::pack).unwrap_or_default(),
            has_local: route.local.is_some(),
        }
    }

    pub(crate) fn unpack<A: Address>(&self) -> Route<A> {
        Route {
            remote: A::unpack(self.remote),
            local: self.has_local.then(|| A::unpack(self.local)),
        }
    }
}

/// Datagrams to send: one, or several for the same route laid end to end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transmit<'a, A = SocketAddr> {
    /// Where they go.
    pub route: Route<A>,
    /// All of them.
    pub bytes: &'a [u8],
    /// The length of each. The last may be shorter.
    pub segment_size: usize,
}

impl<'a, A> Transmit<'a, A> {
    /// The datagrams one by one, for a sender without segmentation offload.
    pub fn datagrams(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a, A> {
        self.bytes.chunks(self.segment_size.max(1))
    }
}

/// What a host made of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Received {
    /// It belonged to a connection or asked for one, and has been dealt with.
    Enet,
    /// It matches no peer and is no CONNECT. The program may have a use for it.
    Foreign,
}
