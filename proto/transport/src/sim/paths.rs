//! The links between addresses, and the translators on the way.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::net::{IpAddr, SocketAddr};

use super::{Conditions, Link, Rng};
use crate::Instant;

/// Rewrites or filters addresses, as a NAT or a firewall does.
///
/// Every datagram passes every translator: outbound in the order that they were added, inbound in
/// reverse. A translator returns an address that is none of its own unchanged, and `None` to drop
/// the datagram.
pub trait Translator: 'static {
    /// The source address of a datagram that is leaving.
    fn outbound(&mut self, now: Instant, from: SocketAddr, to: SocketAddr) -> Option<SocketAddr>;

    /// The destination address of a datagram that is arriving.
    fn inbound(&mut self, now: Instant, from: SocketAddr, to: SocketAddr) -> Option<SocketAddr>;
}

/// The addresses that a datagram carries over a network's link.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    pub(super) from: SocketAddr,
    pub(super) to: SocketAddr,
}

type Ends = (IpAddr, IpAddr);

/// One link for each ordered pair of IP addresses, made at first use.
pub(super) struct Paths {
    conditions: Conditions,
    seeds: Rng,
    links: BTreeMap<Ends, Link<Envelope>>,
    /// Holds each busy link's next arrival.
    arrivals: BTreeSet<(Instant, Ends)>,
    pub(super) translators: Vec<Box<dyn Translator>>,
}

impl Paths {
    pub(super) fn new(conditions: Conditions, seed: u64) -> Self {
        Self {
            conditions,
            seeds: Rng::new(seed),
            links: BTreeMap::new(),
            arrivals: BTreeSet::new(),
            translators: Vec::new(),
        }
    }

    pub(super) fn link(&mut self, ends: Ends) -> &mut Link<Envelope> {
        self.links
            .entry(ends)
            .or_insert_with(|| Link::new(self.conditions, self.seeds.next_u64()))
    }

    pub(super) fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
        for link in self.links.values_mut() {
            link.set_conditions(conditions);
        }
    }

    pub(super) fn send(&mut self, now: Instant, from: SocketAddr, to: SocketAddr, bytes: &[u8]) {
        let mut translators = self.translators.iter_mut();
        let Some(from) = translators.try_fold(from, |from, nat| nat.outbound(now, from, to)) else {
            return;
        };
        let ends = (from.ip(), to.ip());
        let link = self.link(ends);
        let before = link.poll_timeout();
        link.send(now, Envelope { from, to }, bytes);
        if let Some(next) = link.poll_timeout().filter(|&next| Some(next) != before) {
            self.arrivals.insert((next, ends));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.arrivals.first().map(|&(at, _)| at)
    }

    /// Takes the next datagram that has arrived by `now` and passed the translators.
    pub(super) fn poll_arrival(&mut self, now: Instant) -> Option<(Envelope, Vec<u8>)> {
        while self.poll_timeout()? <= now {
            let (_, ends) = self.arrivals.pop_first()?;
            let link = self.link(ends);
            let arrival = link.poll_arrival(now);
            if let Some(next) = link.poll_timeout() {
                self.arrivals.insert((next, ends));
            }
            let Some(arrival) = arrival else { continue };
            let Envelope { from, to } = arrival.tag;
            let mut translators = self.translators.iter_mut().rev();
            if let Some(to) = translators.try_fold(to, |to, nat| nat.inbound(now, from, to)) {
                return Some((Envelope { from, to }, arrival.bytes));
            }
        }
        None
    }
}
