//! The links between addresses, and the translators on the way.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::net::{IpAddr, SocketAddr};

use super::{Arrival, Conditions, Link, Rng};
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
    /// The link that follows a shared one.
    next: Option<Index>,
}

/// Names a link that [many paths share](super::Network::add_shared_link).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedLinkId(usize);

type Ends = (IpAddr, IpAddr);

/// A link's place in the table.
type Index = usize;

/// The way from one IP address to another.
#[derive(Clone, Copy)]
struct Route {
    shared: Option<Index>,
    own: Index,
}

/// One link for each ordered pair of IP addresses, made at first use, and those that they share.
pub(super) struct Paths {
    conditions: Conditions,
    seeds: Rng,
    links: Vec<Link<Envelope>>,
    routes: BTreeMap<Ends, Route>,
    /// Holds each busy link's next arrival.
    arrivals: BTreeSet<(Instant, Index)>,
    translators: Vec<Box<dyn Translator>>,
}

impl Paths {
    pub(super) fn new(conditions: Conditions, seed: u64) -> Self {
        Self {
            conditions,
            seeds: Rng::new(seed),
            links: Vec::new(),
            routes: BTreeMap::new(),
            arrivals: BTreeSet::new(),
            translators: Vec::new(),
        }
    }

    pub(super) fn link(&mut self, ends: Ends) -> &mut Link<Envelope> {
        let own = self.route(ends).own;
        &mut self.links[own]
    }

    pub(super) fn add_shared(&mut self, conditions: Conditions) -> SharedLinkId {
        self.links
            .push(Link::new(conditions, self.seeds.next_u64()));
        SharedLinkId(self.links.len() - 1)
    }

    pub(super) fn shared(&mut self, id: SharedLinkId) -> &mut Link<Envelope> {
        &mut self.links[id.0]
    }

    pub(super) fn route_through(&mut self, ends: Ends, id: SharedLinkId) {
        self.route(ends).shared = Some(id.0);
    }

    pub(super) fn add_translator(&mut self, translator: Box<dyn Translator>) {
        self.translators.push(translator);
    }

    pub(super) fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
        for route in self.routes.values() {
            self.links[route.own].set_conditions(conditions);
        }
    }

    pub(super) fn send(&mut self, now: Instant, from: SocketAddr, to: SocketAddr, bytes: &[u8]) {
        let mut translators = self.translators.iter_mut();
        let Some(from) = translators.try_fold(from, |from, nat| nat.outbound(now, from, to)) else {
            return;
        };
        let Route { shared, own } = *self.route((from.ip(), to.ip()));
        let next = shared.map(|_| own);
        self.send_on(
            shared.unwrap_or(own),
            now,
            Envelope { from, to, next },
            bytes,
        );
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.arrivals.first().map(|&(at, _)| at)
    }

    /// Takes the next datagram that has arrived by `now` and passed the translators.
    pub(super) fn poll_arrival(&mut self, now: Instant) -> Option<(Envelope, Vec<u8>)> {
        while self.poll_timeout()? <= now {
            let (_, index) = self.arrivals.pop_first()?;
            let link = &mut self.links[index];
            let arrival = link.poll_arrival(now);
            if let Some(next) = link.poll_timeout() {
                self.arrivals.insert((next, index));
            }
            let Some(Arrival { at, mut tag, bytes }) = arrival else {
                continue;
            };
            if let Some(next) = tag.next.take() {
                self.send_on(next, at, tag, &bytes);
                continue;
            }
            let mut translators = self.translators.iter_mut().rev();
            if let Some(to) = translators.try_fold(tag.to, |to, nat| nat.inbound(now, tag.from, to))
            {
                return Some((Envelope { to, ..tag }, bytes));
            }
        }
        None
    }

    fn route(&mut self, ends: Ends) -> &mut Route {
        self.routes.entry(ends).or_insert_with(|| {
            self.links
                .push(Link::new(self.conditions, self.seeds.next_u64()));
            Route {
                shared: None,
                own: self.links.len() - 1,
            }
        })
    }

    fn send_on(&mut self, index: Index, now: Instant, envelope: Envelope, bytes: &[u8]) {
        let link = &mut self.links[index];
        let before = link.poll_timeout();
        link.send(now, envelope, bytes);
        if let Some(next) = link.poll_timeout().filter(|&next| Some(next) != before) {
            self.arrivals.insert((next, index));
        }
    }
}
