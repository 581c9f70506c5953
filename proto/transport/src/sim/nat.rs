//! Home and carrier routers, for testing hole punching.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::net::{IpAddr, SocketAddr};
use core::time::Duration;

use super::Translator;
use crate::Instant;

/// Ports below this are never handed out.
const FIRST_PORT: u16 = 40_000;

/// How a [`Nat`] picks public ports, and whom it lets in through one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NatKind {
    /// One port for each inside socket, open to anyone.
    FullCone,
    /// One port for each inside socket, open to the IP addresses that it has sent to.
    RestrictedCone,
    /// One port for each inside socket, open to the addresses and ports that it has sent to.
    PortRestrictedCone,
    /// A port for each destination, open to that destination alone.
    Symmetric,
}

#[derive(Debug)]
struct Mapping {
    inside: SocketAddr,
    /// When each destination was last sent to.
    contacts: BTreeMap<SocketAddr, Instant>,
}

/// A network address translator, to [add](super::Network::add_translator) to a network.
///
/// Nodes behind it reach one another by their own addresses, and not through the public one.
/// Nobody outside can reach their own addresses.
#[derive(Debug)]
pub struct Nat {
    kind: NatKind,
    public: IpAddr,
    inside: Vec<IpAddr>,
    lifetime: Duration,
    mappings: BTreeMap<u16, Mapping>,
    last_port: u16,
}

impl Nat {
    /// A NAT with the address `public` that hides the addresses `inside`.
    pub fn new(kind: NatKind, public: IpAddr, inside: impl IntoIterator<Item = IpAddr>) -> Self {
        Self {
            kind,
            public,
            inside: inside.into_iter().collect(),
            lifetime: Duration::from_secs(30),
            mappings: BTreeMap::new(),
            last_port: u16::MAX,
        }
    }

    /// Sets how long the way back from a destination stays open after the last datagram to it. The
    /// default is 30 s.
    pub fn with_lifetime(mut self, lifetime: Duration) -> Self {
        self.lifetime = lifetime;
        self
    }

    fn hides(&self, address: SocketAddr) -> bool {
        self.inside.contains(&address.ip())
    }

    fn expire(&mut self, now: Instant) {
        self.mappings.retain(|_, mapping| {
            mapping
                .contacts
                .retain(|_, &mut sent| now < sent + self.lifetime);
            !mapping.contacts.is_empty()
        });
    }

    fn port_for(&mut self, from: SocketAddr, to: SocketAddr) -> Option<u16> {
        let serves = |mapping: &Mapping| {
            mapping.inside == from
                && (self.kind != NatKind::Symmetric || mapping.contacts.contains_key(&to))
        };
        if let Some((&port, _)) = self.mappings.iter().find(|(_, mapping)| serves(mapping)) {
            return Some(port);
        }
        let mut ports = (self.last_port..=u16::MAX)
            .skip(1)
            .chain(FIRST_PORT..=self.last_port);
        self.last_port = ports.find(|port| !self.mappings.contains_key(port))?;
        Some(self.last_port)
    }
}

impl Translator for Nat {
    fn outbound(&mut self, now: Instant, from: SocketAddr, to: SocketAddr) -> Option<SocketAddr> {
        if !self.hides(from) || self.hides(to) {
            return Some(from);
        }
        self.expire(now);
        let port = self.port_for(from, to).filter(|_| to.ip() != self.public)?;
        let mapping = self.mappings.entry(port).or_insert(Mapping {
            inside: from,
            contacts: BTreeMap::new(),
        });
        mapping.contacts.insert(to, now);
        Some(SocketAddr::new(self.public, port))
    }

    fn inbound(&mut self, now: Instant, from: SocketAddr, to: SocketAddr) -> Option<SocketAddr> {
        if to.ip() != self.public {
            return (self.hides(from) || !self.hides(to)).then_some(to);
        }
        self.expire(now);
        let Mapping { inside, contacts } = self.mappings.get(&to.port())?;
        let open = match self.kind {
            NatKind::FullCone => true,
            NatKind::RestrictedCone => contacts.keys().any(|contact| contact.ip() == from.ip()),
            NatKind::PortRestrictedCone | NatKind::Symmetric => contacts.contains_key(&from),
        };
        open.then_some(*inside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> SocketAddr {
        text.parse().unwrap()
    }

    fn nat(kind: NatKind) -> Nat {
        let inside = [address("192.168.0.2:1").ip(), address("192.168.0.3:1").ip()];
        Nat::new(kind, address("203.0.113.1:1").ip(), inside)
    }

    #[test]
    fn each_kind_maps_and_filters_as_its_name_says() {
        let (now, inside) = (Instant::ZERO, address("192.168.0.2:7777"));
        let [server, other_port, stranger] =
            ["198.51.100.1:1", "198.51.100.1:2", "198.51.100.2:1"].map(address);
        for (kind, admitted, keeps_port) in [
            (NatKind::FullCone, [true, true, true], true),
            (NatKind::RestrictedCone, [true, true, false], true),
            (NatKind::PortRestrictedCone, [true, false, false], true),
            (NatKind::Symmetric, [true, false, false], false),
        ] {
            let mut nat = nat(kind);
            let public = nat.outbound(now, inside, server).unwrap();

            let seen = [server, other_port, stranger].map(|from| nat.inbound(now, from, public));
            assert_eq!(
                seen,
                admitted.map(|open| open.then_some(inside)),
                "{kind:?}"
            );
            assert_eq!(nat.outbound(now, inside, server), Some(public), "{kind:?}");
            assert_eq!(
                nat.outbound(now, inside, stranger) == Some(public),
                keeps_port,
                "{kind:?}"
            );
        }
    }

    #[test]
    fn an_idle_mapping_closes_and_comes_back_on_another_port() {
        let (inside, server) = (address("192.168.0.2:7777"), address("198.51.100.1:1"));
        let mut nat = nat(NatKind::FullCone).with_lifetime(Duration::from_secs(10));
        let public = nat.outbound(Instant::ZERO, inside, server).unwrap();

        assert_eq!(
            nat.inbound(Instant::from_millis(9_999), server, public),
            Some(inside)
        );
        assert_eq!(
            nat.inbound(Instant::from_millis(10_000), server, public),
            None
        );
        assert_ne!(
            nat.outbound(Instant::from_millis(10_000), inside, server),
            Some(public)
        );
    }

    #[test]
    fn inside_addresses_work_only_inside_and_the_public_one_only_outside() {
        let (now, mut nat) = (Instant::ZERO, nat(NatKind::FullCone));
        let [a, b, server] =
            ["192.168.0.2:7777", "192.168.0.3:7777", "198.51.100.1:1"].map(address);
        let public_b = nat.outbound(now, b, server).unwrap();

        assert_eq!(
            (nat.outbound(now, a, b), nat.inbound(now, a, b)),
            (Some(a), Some(b))
        );
        assert_eq!(nat.outbound(now, a, public_b), None);
        assert_eq!(nat.inbound(now, server, b), None);
    }
}
