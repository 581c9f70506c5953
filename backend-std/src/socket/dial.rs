//! Dialling a server that has several addresses, or whose zone is not known.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use senet_proto::{PeerId, PeerState};

use super::udp::canonical;
use crate::proto;

pub(super) const MAX_ADDRESSES: usize = 4;
const MAX_DIALS: usize = 16;

pub(super) type Candidates = heapless::Vec<SocketAddr, MAX_ADDRESSES>;

/// The addresses worth trying, best first. The families take turns, so that neither crowds the other out.
pub(super) fn candidates(
    addresses: impl IntoIterator<Item = SocketAddr>,
    reachable: impl Fn(SocketAddr) -> bool,
) -> Candidates {
    let (mut v4, mut v6) = (Candidates::new(), Candidates::new());
    for mut address in addresses.into_iter().map(canonical) {
        let (family, loopback) = match address {
            SocketAddr::V4(_) => (&mut v4, Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => (&mut v6, Ipv6Addr::LOCALHOST.into()),
        };
        // The system would deliver it there anyway, and the answer would come from a stranger.
        if address.ip().is_unspecified() {
            address.set_ip(loopback);
        }
        if address.port() != 0 && reachable(address) && !family.contains(&address) {
            let _ = family.push(address);
        }
    }
    let in_turn = (0..MAX_ADDRESSES).flat_map(|rank| [v4.get(rank), v6.get(rank)]);
    in_turn.flatten().copied().take(MAX_ADDRESSES).collect()
}

/// The dials that no address has answered yet. The core knows only the first address of each.
#[derive(Default)]
pub(super) struct Dials(heapless::Vec<Dial, MAX_DIALS>);

struct Dial {
    peer: PeerId,
    addresses: Candidates,
    asked: bool,
}

impl Dials {
    pub fn add(&mut self, peer: PeerId, addresses: Candidates) {
        if addresses.len() > 1 || addresses.iter().any(lacks_zone) {
            let _ = self.0.push(Dial {
                peer,
                addresses,
                asked: false,
            });
        }
    }

    pub fn forget_settled(&mut self, core: &proto::Host<'_>) {
        self.0.retain(|dial| {
            core.peer(dial.peer)
                .is_some_and(|info| info.state == PeerState::Connecting)
        });
    }

    /// The addresses of a dial other than the one that the core knows.
    pub fn alternatives(&self, peer: PeerId) -> &[SocketAddr] {
        let dial = self.0.iter().find(|dial| dial.peer == peer);
        dial.map_or(&[], |dial| &dial.addresses[1..])
    }

    /// The other addresses that a datagram for `remote` should go to. The first gets a head start.
    pub fn handle_transmit(&mut self, remote: SocketAddr) -> &[SocketAddr] {
        let Some(dial) = self.0.iter_mut().find(|dial| dial.addresses[0] == remote) else {
            return &[];
        };
        if std::mem::replace(&mut dial.asked, true) {
            &dial.addresses[1..]
        } else {
            &[]
        }
    }

    /// Points the dials that `remote` may be answering at it.
    pub fn handle_answer(&mut self, core: &mut proto::Host<'_>, remote: SocketAddr) {
        for dial in &mut self.0 {
            let is_sender = |address: &SocketAddr| match lacks_zone(address) {
                true => (address.ip(), address.port()) == (remote.ip(), remote.port()),
                false => *address == remote,
            };
            if let Some(rank) = dial.addresses.iter().position(is_sender)
                && core.redirect(dial.peer, remote).is_ok()
            {
                dial.addresses[rank] = remote;
                dial.addresses.swap(0, rank);
            }
        }
    }
}

/// The system picks an interface for such an address, and the answer names it.
fn lacks_zone(address: &SocketAddr) -> bool {
    matches!(address, SocketAddr::V6(v6) if v6.ip().is_unicast_link_local() && v6.scope_id() == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(addresses: &str) -> Vec<SocketAddr> {
        addresses
            .split(' ')
            .map(|address| address.parse().unwrap())
            .collect()
    }

    #[test]
    fn families_take_turns_with_ipv4_first() {
        let found = parse("[::2]:1 [::3]:1 [::4]:1 [::5]:1 [::6]:1 127.0.0.1:1");

        assert_eq!(
            *candidates(found, |_| true),
            parse("127.0.0.1:1 [::2]:1 [::3]:1 [::4]:1")
        );
    }

    #[test]
    fn spellings_of_one_address_count_once_and_unusable_ones_not_at_all() {
        let found = parse("[::1]:1 127.0.0.2:0 [::ffff:127.0.0.1]:1 0.0.0.0:1");

        assert_eq!(
            *candidates(found, |address| address.is_ipv4()),
            parse("127.0.0.1:1")
        );
    }
}
