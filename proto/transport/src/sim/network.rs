//! Many nodes, and the clock that they share.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::marker::PhantomData;
use core::net::{IpAddr, Ipv4Addr, SocketAddr};
use core::ops::{Index, IndexMut};
use core::time::Duration;

use super::paths::Paths;
use super::{
    Conditions, Envelope, HostNode, Link, Node, NodeId, Program, Rng, SharedLinkId, Socket,
    Translator,
};
use crate::{Config, Host, Instant, PeerId};

const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
const PORT: u16 = 7777;
/// Runs of one node without the clock moving, past which it is taken to be spinning.
const MAX_RUNS_AN_INSTANT: u32 = 1_000_000;
/// Longer than any handshake that is going to succeed.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);
const NO_SUCH_NODE: &str = "the node was removed, or belongs to another network";

struct Slot {
    node: Box<dyn Node>,
    socket: Socket,
    /// Its entry in the agenda.
    due: Option<Instant>,
    suspended_until: Instant,
    runs_this_instant: u32,
}

/// Nodes joined by bad links, on a clock that jumps from one thing due to the next.
///
/// Using the id of a removed node, or binding an address twice, panics.
///
/// ```
/// # extern crate senet_transport as senet_proto;
/// use core::time::Duration;
/// use senet_proto::sim::{Conditions, Echo, Network, Recorder};
/// use senet_proto::{Config, Delivery};
///
/// let mut net = Network::new(Conditions::new().with_loss(0.3), 1);
/// let server = net.add_host(Config::new(), Echo);
/// let client = net.add_host(Config::new(), Recorder::new());
/// let (peer, _) = net.connect(client, server).unwrap();
///
/// net[client].host.send(peer, 0, Delivery::Reliable, b"gg").unwrap();
/// net.run_for(Duration::from_secs(10));
///
/// assert_eq!(net[client].program.messages(0), [b"gg"]);
/// ```
pub struct Network {
    now: Instant,
    seeds: Rng,
    paths: Paths,
    slots: Vec<Option<Slot>>,
    bound: BTreeMap<SocketAddr, usize>,
    agenda: BTreeSet<(Instant, usize)>,
}

impl Network {
    /// An empty network at time zero, whose links have `conditions` until they are given others.
    pub fn new(conditions: Conditions, seed: u64) -> Self {
        let mut seeds = Rng::new(seed);
        Self {
            now: Instant::ZERO,
            paths: Paths::new(conditions, seeds.next_u64()),
            seeds,
            slots: Vec::new(),
            bound: BTreeMap::new(),
            agenda: BTreeSet::new(),
        }
    }

    /// Moves the clock forward to `now`.
    #[must_use]
    pub fn starting_at(mut self, now: Instant) -> Self {
        self.now = self.now.max(now);
        self
    }

    /// The virtual time.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Adds a host that runs `program`, on an IP address of its own. Panics if `config` is invalid.
    pub fn add_host<P: Program>(&mut self, config: Config, program: P) -> NodeId<HostNode<P>> {
        self.add_host_at(self.fresh_address(), config, program)
    }

    /// Adds a host that runs `program` at `address`. Panics if `config` is invalid.
    pub fn add_host_at<P: Program>(
        &mut self,
        address: SocketAddr,
        config: Config,
        program: P,
    ) -> NodeId<HostNode<P>> {
        let host = Host::new(config, self.seeds.next_u64()).expect("the host's config is valid");
        self.add_at(address, HostNode::new(host, program))
    }

    /// Adds any node, on an IP address of its own.
    pub fn add<N: Node>(&mut self, node: N) -> NodeId<N> {
        self.add_at(self.fresh_address(), node)
    }

    /// Adds any node at `address`.
    pub fn add_at<N: Node>(&mut self, address: SocketAddr, node: N) -> NodeId<N> {
        let index = self.slots.len();
        self.slots.push(Some(Slot {
            node: Box::new(node),
            socket: Socket::new(self.now, address),
            due: None,
            suspended_until: self.now,
            runs_this_instant: 0,
        }));
        self.bind(index, address)
    }

    /// Takes a node off the network as a crash would: its peers are not told.
    pub fn remove<N: Node>(&mut self, id: NodeId<N>) -> N {
        self.schedule(id.index, None);
        let slot = self.slots[id.index].take().expect(NO_SUCH_NODE);
        self.bound.remove(&slot.socket.address);
        *(slot.node as Box<dyn Any>).downcast().expect(NO_SUCH_NODE)
    }

    /// Moves a node to another address, as when a phone changes networks.
    pub fn rebind<N>(&mut self, id: NodeId<N>, address: SocketAddr) -> NodeId<N> {
        let old = core::mem::replace(&mut self.slot(id.index).socket.address, address);
        self.bound.remove(&old);
        self.bind(id.index, address)
    }

    /// Stops a node for `duration`, as a debugger would. Datagrams wait in its socket.
    pub fn suspend<N>(&mut self, id: NodeId<N>, duration: Duration) {
        self.slot(id.index).suspended_until = self.now + duration;
        self.schedule(id.index, Some(self.now));
    }

    /// Has `client` dial `server`, and runs until both are connected.
    ///
    /// Returns the client's id for the server and the server's id for the client, or `None` if the
    /// attempt fails. No other client should be dialling that server meanwhile.
    pub fn connect<P: Program, Q: Program>(
        &mut self,
        client: NodeId<HostNode<P>>,
        server: NodeId<HostNode<Q>>,
    ) -> Option<(PeerId, PeerId)> {
        let now = self.now;
        let known: BTreeSet<_> = self[server].host.peers().collect();
        let dialled = self[client].host.connect(now, server.address, 0).ok()?;
        let mut accepted = None;
        self.run_until(HANDSHAKE_LIMIT, |net| {
            accepted = net[server].host.peers().find(|peer| !known.contains(peer));
            accepted.is_some() || net[client].host.peer(dialled).is_none()
        });
        Some((dialled, accepted?))
    }

    /// The link from one IP address, or node, to another. Nodes that share an address share it.
    pub fn link(&mut self, from: impl Into<IpAddr>, to: impl Into<IpAddr>) -> &mut Link<Envelope> {
        self.paths.link((from.into(), to.into()))
    }

    /// Adds a one-way link for many paths to share, such as a bottleneck.
    pub fn add_shared_link(&mut self, conditions: Conditions) -> SharedLinkId {
        self.paths.add_shared(conditions)
    }

    /// Has datagrams from `from` to `to` cross `shared` before their own [link](Self::link).
    pub fn route_through(
        &mut self,
        from: impl Into<IpAddr>,
        to: impl Into<IpAddr>,
        shared: SharedLinkId,
    ) {
        self.paths.route_through((from.into(), to.into()), shared);
    }

    /// A link that was [added](Self::add_shared_link) to this network.
    pub fn shared_link(&mut self, shared: SharedLinkId) -> &mut Link<Envelope> {
        self.paths.shared(shared)
    }

    /// Sets the conditions of every link, present and future, but for shared ones.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.paths.set_conditions(conditions);
    }

    /// Sends a datagram as if from `from`, where there need be no node.
    pub fn inject(&mut self, from: SocketAddr, to: SocketAddr, bytes: &[u8]) {
        self.paths.send(self.now, from, to, bytes);
    }

    /// Puts a NAT or a firewall on every path.
    pub fn add_translator(&mut self, translator: impl Translator) {
        self.paths.add_translator(Box::new(translator));
    }

    /// Runs everything that falls due in the next `duration`.
    pub fn run_for(&mut self, duration: Duration) {
        let deadline = self.now + duration;
        while self.step(deadline) {}
    }

    /// Runs until `done`, which is asked after every step. Returns false if `limit` passed first.
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
        let deadline = self.now + limit;
        while !done(self) {
            if !self.step(deadline) {
                return done(self);
            }
        }
        true
    }

    /// Runs the next node that is due by `deadline`. If there is none, moves the clock there and
    /// returns false.
    ///
    /// Panics if a node keeps asking to run without letting time pass.
    pub fn step(&mut self, deadline: Instant) -> bool {
        loop {
            while let Some((envelope, bytes)) = self.paths.poll_arrival(self.now) {
                self.deliver(envelope, bytes);
            }
            let next_node = self.agenda.first().copied();
            if let Some((_, index)) = next_node.filter(|&(due, _)| due <= self.now) {
                self.run(index);
                return true;
            }
            let next = next_node
                .map(|(due, _)| due)
                .into_iter()
                .chain(self.paths.poll_timeout());
            let Some(next) = next.min().filter(|&next| next <= deadline) else {
                self.now = self.now.max(deadline);
                return false;
            };
            self.now = next;
        }
    }

    fn fresh_address(&self) -> SocketAddr {
        let ip = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + self.slots.len() as u32);
        (ip, PORT).into()
    }

    fn slot(&mut self, index: usize) -> &mut Slot {
        self.slots
            .get_mut(index)
            .and_then(Option::as_mut)
            .expect(NO_SUCH_NODE)
    }

    fn bind<N>(&mut self, index: usize, address: SocketAddr) -> NodeId<N> {
        assert!(
            self.bound.insert(address, index).is_none(),
            "{address} is already in use"
        );
        self.schedule(index, Some(self.now));
        NodeId {
            index,
            address,
            kind: PhantomData,
        }
    }

    fn schedule(&mut self, index: usize, due: Option<Instant>) {
        let now = self.now;
        let slot = self.slot(index);
        let due = due.map(|due| due.max(now).max(slot.suspended_until));
        let old = core::mem::replace(&mut slot.due, due);
        if old != due {
            if let Some(old) = old {
                self.agenda.remove(&(old, index));
            }
            self.agenda.extend(due.map(|due| (due, index)));
        }
    }

    fn deliver(&mut self, envelope: Envelope, bytes: Vec<u8>) {
        if let Some(&index) = self.bound.get(&envelope.to) {
            self.slot(index)
                .socket
                .incoming
                .push_back((envelope.from, bytes));
            self.schedule(index, Some(self.now));
        }
    }

    fn run(&mut self, index: usize) {
        let slot = self.slots[index]
            .as_mut()
            .expect("only present nodes are on the agenda");
        let socket = &mut slot.socket;
        let clock_moved = core::mem::replace(&mut socket.now, self.now) < self.now;
        slot.runs_this_instant = if clock_moved {
            1
        } else {
            slot.runs_this_instant + 1
        };
        assert!(
            slot.runs_this_instant <= MAX_RUNS_AN_INSTANT,
            "the node at {} spins at {:?}",
            socket.address,
            self.now
        );

        slot.node.run(socket);
        for (to, bytes) in socket.outgoing.drain(..) {
            self.paths.send(self.now, socket.address, to, &bytes);
        }
        let due = slot.node.poll_timeout();
        self.schedule(index, due);
    }
}

impl<N: Node> Index<NodeId<N>> for Network {
    type Output = N;

    fn index(&self, id: NodeId<N>) -> &N {
        let slot = self
            .slots
            .get(id.index)
            .and_then(Option::as_ref)
            .expect(NO_SUCH_NODE);
        (&*slot.node as &dyn Any)
            .downcast_ref()
            .expect(NO_SUCH_NODE)
    }
}

impl<N: Node> IndexMut<NodeId<N>> for Network {
    fn index_mut(&mut self, id: NodeId<N>) -> &mut N {
        // The caller may be about to give it work.
        self.schedule(id.index, Some(self.now));
        (&mut *self.slot(id.index).node as &mut dyn Any)
            .downcast_mut()
            .expect(NO_SUCH_NODE)
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network")
            .field("now", &self.now)
            .field("nodes", &self.bound.keys())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
