//! The things that a network connects.

use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::marker::PhantomData;
use core::net::{IpAddr, SocketAddr};

use super::Socket;
use crate::{Event, Host, Instant, Received};

/// Anything with a UDP socket.
///
/// It runs when a datagram arrives, when its deadline comes, and after it was borrowed mutably
/// from the network. For a senet host, implement [`Program`] instead.
pub trait Node: Any {
    /// Does what is due at [`Socket::now`].
    fn run(&mut self, socket: &mut Socket);

    /// When it must run next, even if nothing arrives.
    fn poll_timeout(&self) -> Option<Instant>;
}

/// Names a node of type `N`. Index the network with it to reach the node.
pub struct NodeId<N> {
    pub(super) index: usize,
    pub(super) address: SocketAddr,
    pub(super) kind: PhantomData<fn() -> N>,
}

impl<N> NodeId<N> {
    /// The node's address when this id was made.
    pub const fn address(self) -> SocketAddr {
        self.address
    }
}

// Derived, these would ask the same of `N`.
impl<N> Clone for NodeId<N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<N> Copy for NodeId<N> {}

impl<N> PartialEq for NodeId<N> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<N> Eq for NodeId<N> {}

impl<N> fmt::Debug for NodeId<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} at {}", self.index, self.address)
    }
}

impl<N> From<NodeId<N>> for IpAddr {
    fn from(id: NodeId<N>) -> Self {
        id.address.ip()
    }
}

/// A game on a simulated host.
#[expect(unused_variables, reason = "the names document the defaults")]
pub trait Program: 'static {
    /// Reacts to one of the host's events.
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>);

    /// Reacts to a datagram that is not ENet's.
    fn handle_foreign(
        &mut self,
        host: &mut Host<'static>,
        socket: &mut Socket,
        from: SocketAddr,
        bytes: &[u8],
    ) {
    }

    /// Runs before each event is taken: the moment to pause a peer whose message has to wait.
    fn before_event(&mut self, host: &mut Host<'static>) {}

    /// Runs each time the node does, after the events and before anything is sent.
    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {}

    /// When the game's own next tick is due.
    fn poll_timeout(&self) -> Option<Instant> {
        None
    }
}

/// A host and the program on it, as a [`Node`].
pub struct HostNode<P> {
    /// The host.
    pub host: Host<'static>,
    /// The program.
    pub program: P,
    inbox: Vec<u8>,
}

impl<P: Program> HostNode<P> {
    /// Runs `program` on `host`.
    pub fn new(host: Host<'static>, program: P) -> Self {
        Self {
            host,
            program,
            inbox: Vec::new(),
        }
    }
}

impl<P: Program> Node for HostNode<P> {
    fn run(&mut self, socket: &mut Socket) {
        let Self {
            host,
            program,
            inbox,
        } = self;
        while let Some((from, bytes)) = socket.receive() {
            if host.handle_datagram(socket.now, from, &bytes) == Received::Foreign {
                program.handle_foreign(host, socket, from, &bytes);
            }
        }
        host.handle_timeout(socket.now);
        loop {
            program.before_event(host);
            match host.poll_event(inbox) {
                Ok(Some(event)) => program.handle_event(host, socket, event),
                Ok(None) => break,
                Err(short) => inbox.resize(short.needed, 0),
            }
        }
        program.update(host, socket);
        socket.flush(host);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.host
            .poll_timeout()
            .into_iter()
            .chain(self.program.poll_timeout())
            .min()
    }
}

impl<P: fmt::Debug> fmt::Debug for HostNode<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostNode")
            .field("host", &self.host)
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}
