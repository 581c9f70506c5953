//! One peer's part in a game: its state, and the way in for a host's events.

mod calls;
mod config;
#[cfg(feature = "alloc")]
mod deferred;
mod event;
mod membership;
pub(super) mod network;
pub(super) mod nodes;
pub(super) mod outbox;
pub(super) mod paths;
mod scratch;

use core::fmt;

pub use calls::{CallError, Called};
pub use config::Config;
pub use event::{Event, Mismatch, PathLabel, Refusal, Rejection};
pub use membership::Admission;
use network::Network;
pub use network::SendError;
use nodes::Nodes;
pub use nodes::{NodeError, NodeId};
use outbox::Policy;

use super::address::SendMode;
use super::packet::{Envelope, Message, Packet};
use super::storage::{Map, Storage};
use super::{DecodeError, Id, Script, Target, Transfer, Version, WrongVersion};
#[cfg(feature = "alloc")]
use super::{Heap, replication::Replication};
use senet_transport::{Delivery, Instant, PeerId, Transport};

/// The server, or one client, of a Godot game.
///
/// Give it every event of a host with [`handle_event`](Self::handle_event). It uses all the channels
/// of its connections; Godot 4 asks for 255. A client's program dials the server itself, with
/// [`id`](Self::id) as the connect data.
///
/// `S` is where the tables are kept, and `P` what the transport calls a connection.
pub struct Session<
    #[cfg(feature = "alloc")] S: Storage = Heap,
    #[cfg(not(feature = "alloc"))] S: Storage,
    P = PeerId,
> {
    pub(super) network: Network<S, P>,
    pub(super) nodes: Nodes<S>,
    #[cfg(feature = "alloc")]
    pub(super) replication: Replication,
    #[cfg(feature = "alloc")]
    deferred: deferred::Deferred,
    accepting: bool,
}

/// What a packet came to: perhaps an event, or a reason to drop it.
pub(super) type Outcome<'a> = Result<Option<Event<'a>>, Refusal>;

#[cfg(feature = "alloc")]
impl Session {
    /// A server.
    pub fn server(config: Config) -> Self {
        Self::new(config, Id::SERVER)
    }

    /// A client, whose id is picked by `random`.
    pub fn client(config: Config, random: u64) -> Self {
        Self::new(config, Id::from_random(random))
    }
}

impl<S: Storage> Session<S> {
    /// Takes an event of the host. A server takes the connections that come in, and a client the
    /// first that it dialled; events of any others give nothing. A peer of a mesh takes those that
    /// it is given with [`add_mesh_peer`](Self::add_mesh_peer).
    pub fn handle_event<'a, A>(
        &mut self,
        now: Instant,
        host: &mut impl Transport<Peer = PeerId>,
        event: senet_transport::Event<'a, A>,
    ) -> Option<Event<'a>> {
        match event {
            senet_transport::Event::Connected {
                peer,
                data,
                dialled,
                ..
            } if dialled != self.network.is_server() => {
                self.handle_connected(now, host, peer, data)
            }
            senet_transport::Event::Disconnected { peer, .. } => {
                self.handle_disconnected(host, peer)
            }
            senet_transport::Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } => self.handle_message(host, peer, channel, delivery, payload),
            senet_transport::Event::Writable { peer, .. } => self.handle_writable(host, peer),
            _ => None,
        }
    }
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// The session of the peer `id`: a server if that is [`Id::SERVER`], else a client, unless
    /// [`Config::mesh`] is on.
    pub fn new(config: Config, id: Id) -> Self {
        Self {
            network: Network::new(config, id),
            nodes: Nodes::new(config.max_nodes),
            #[cfg(feature = "alloc")]
            replication: Replication::default(),
            #[cfg(feature = "alloc")]
            deferred: Default::default(),
            accepting: true,
        }
    }

    /// Our own id.
    pub fn id(&self) -> Id {
        self.network.id
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.network.config
    }

    /// Takes a message that came over the connection `link`. For transports with events of their own.
    pub fn handle_message<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        link: P,
        channel: u8,
        delivery: Delivery,
        payload: &'a [u8],
    ) -> Option<Event<'a>> {
        let from = self.peer_at(link)?;
        into_event(
            from,
            self.handle_packet(host, from, SendMode { channel, delivery }, payload),
        )
    }

    /// Takes the news that the connection `link` has room again. For transports with events of their own.
    pub fn handle_writable(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        link: P,
    ) -> Option<Event<'static>> {
        into_event(
            self.peer_at(link)?,
            self.network.flush(host, link).map(|()| None),
        )
    }

    fn handle_packet<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        mode: SendMode,
        bytes: &'a [u8],
    ) -> Outcome<'a> {
        let Some(sender) = self
            .network
            .peers
            .lookup_mut(from)
            .filter(|peer| !peer.is_closing())
        else {
            return Ok(None);
        };
        let (has_joined, version) = (sender.is_present(), self.network.config.version);
        if !core::mem::replace(&mut sender.has_sent, true)
            && let Some(wrong) = WrongVersion::of_first_packet(version, from, mode.channel, bytes)
        {
            sender.close(host);
            return Err(wrong.into());
        }
        if bytes.len() > self.config().max_packet {
            return Err(Refusal::TooLarge);
        }
        let (is_server, is_client) = (self.network.is_server(), self.network.is_client());
        match Packet::parse(version, mode.channel, bytes)? {
            Packet::Auth(data) => self.handle_auth(host, from, data),
            _ if !has_joined => Err(Refusal::Authentication),
            Packet::AddPeer(_) | Packet::RemovePeer(_) if !is_client => Err(Refusal::Forged),
            Packet::AddPeer(peer) => self.handle_add_peer(host, peer),
            Packet::RemovePeer(Id::SERVER) => Err(DecodeError::Invalid("peer id").into()),
            Packet::RemovePeer(peer) => Ok(self.remove_peer(host, peer)),
            Packet::Data(envelope, message) if is_server => {
                self.handle_as_server(host, from, mode, envelope, message)
            }
            Packet::Data(envelope, message) => {
                let source = match envelope {
                    Envelope::Bare => from,
                    Envelope::Addressed { source, .. } if source == from => from,
                    _ if !is_client => return Err(Refusal::Forged),
                    Envelope::Addressed { source, .. } | Envelope::Relay(Target::Peer(source)) => {
                        source
                    }
                    Envelope::Relay(_) => return Err(DecodeError::Invalid("peer id").into()),
                };
                if source == self.id() {
                    return Err(Refusal::Forged);
                }
                Ok(into_event(
                    source,
                    self.dispatch(host, source, mode, message),
                ))
            }
        }
    }

    fn handle_as_server<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        mode: SendMode,
        envelope: Envelope,
        message: &'a [u8],
    ) -> Outcome<'a> {
        let target = match envelope {
            Envelope::Bare => Target::SERVER,
            Envelope::Addressed { source, .. } if source != from => return Err(Refusal::Forged),
            Envelope::Addressed { target, .. } | Envelope::Relay(target) => target,
        };
        let is_ours = target.includes(Id::SERVER);
        let relayed = match (self.config().relay, self.config().version) {
            _ if target == Target::SERVER => Ok(()),
            (true, _) => self.network.relay(host, from, target, mode, message),
            (false, Version::V3) if is_ours => Ok(()),
            (false, _) => return Err(Refusal::RelayOff),
        };
        match is_ours.then(|| self.dispatch(host, from, mode, message)) {
            None | Some(Ok(None)) => relayed.map(|()| None),
            Some(handled) => handled,
        }
    }

    /// Acts on a message that is addressed to us.
    fn dispatch<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        mode: SendMode,
        message: &'a [u8],
    ) -> Outcome<'a> {
        if self.config().version == Version::V4
            && let Some(wrong) = WrongVersion::of_message(message)
        {
            self.drop_unsupported(host, from);
            return Err(wrong.into());
        }
        #[cfg(feature = "alloc")]
        if self.defer(from, mode, message)? {
            return Ok(None);
        }
        self.handle_addressed(host, from, mode, message)
    }

    /// Disconnects a peer whose answers we cannot read or, if that is up to the server, stops waiting for them.
    fn drop_unsupported(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) {
        if self.network.first_hop(peer) == peer {
            self.network.close_link_to(host, peer);
        } else if let Some(state) = self.network.peers.lookup_mut(peer) {
            state.outbox = Default::default();
        }
    }

    fn handle_addressed<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        mode: SendMode,
        message: &'a [u8],
    ) -> Outcome<'a> {
        match Message::parse(self.config().version, message)? {
            Message::Raw(bytes) => Ok(Some(Event::Bytes { from, bytes })),
            Message::Call {
                node,
                member,
                arguments,
            } => self
                .handle_call(from, mode, node, member, arguments)
                .map(Some),
            Message::Announce { id, path, checksum } => {
                self.handle_announcement(host, from, id, path, checksum)
            }
            Message::ConfirmPath(path) => {
                let node = self.nodes.find(path).and_then(|node| self.nodes.get(node));
                node.and_then(|node| node.cache_id).map_or(Ok(None), |id| {
                    self.handle_confirmation(host, from, id, true)
                })
            }
            Message::ConfirmId {
                id,
                checksum_matches,
            } => self.handle_confirmation(host, from, id, checksum_matches),
            #[cfg(feature = "alloc")]
            Message::Replication(bytes) => self.handle_replication(host, from, bytes),
            #[cfg(not(feature = "alloc"))]
            Message::Replication(_) => Ok(None),
        }
    }

    /// Godot's `send_bytes`.
    pub fn send_bytes(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        transfer: Transfer,
        bytes: &[u8],
    ) -> Result<(), SendError> {
        if bytes.is_empty() {
            return Err(SendError::Empty);
        }
        self.network
            .send(host, target, transfer, &Message::Raw(bytes), Policy::Report)
    }

    /// Declares a node that peers have at `path`, which starts below the multiplayer root:
    /// `Game/Player` for `/root/Game/Player`. Its parents need no declaring. Its authority is the server.
    pub fn add_node(&mut self, path: &str, script: &'static Script) -> Result<NodeId, NodeError> {
        self.nodes.add(path, script, Id::SERVER)
    }

    /// Removes a node and all below it. Those that we spawned are despawned on every peer.
    #[doc(alias = "despawn")]
    pub fn remove_node(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        node: NodeId,
    ) -> Result<(), NodeError> {
        self.nodes.get(node).ok_or(NodeError::NoSuchNode)?;
        while let Some(&deepest) = self.nodes.below(node).last() {
            self.remove_leaf(host, deepest);
        }
        self.remove_leaf(host, node);
        Ok(())
    }

    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    fn remove_leaf(&mut self, host: &mut impl Transport<Peer = P>, node: NodeId) {
        if let Some(cache_id) = self.nodes.remove(node).and_then(|node| node.cache_id) {
            self.network
                .peers
                .iter_mut()
                .for_each(|(_, peer)| peer.paths.forget(cache_id));
        }
        #[cfg(feature = "alloc")]
        self.stop_replicating(host, node);
    }

    /// The node at `path`.
    pub fn node(&self, path: &str) -> Option<NodeId> {
        self.nodes.find(path)
    }

    /// A node's path.
    pub fn path(&self, node: NodeId) -> Option<&str> {
        self.nodes.get(node).map(|node| &*node.path)
    }

    /// A node's authority, which Godot 3 calls its master.
    pub fn authority(&self, node: NodeId) -> Option<Id> {
        self.nodes.get(node).map(|node| node.authority)
    }

    /// Sets the authority of a node and of all now below it. As in Godot, peers are not told.
    pub fn set_authority(&mut self, node: NodeId, authority: Id) -> Result<(), NodeError> {
        self.nodes.get(node).ok_or(NodeError::NoSuchNode)?;
        for index in 0..=self.nodes.below(node).len() {
            let next = self.nodes.below(node).get(index).copied().unwrap_or(node);
            #[cfg(feature = "alloc")]
            self.restart_synchronizer(next, authority);
            self.nodes.set_own_authority(next, authority);
        }
        Ok(())
    }
}

fn into_event(from: Id, handled: Outcome<'_>) -> Option<Event<'_>> {
    handled.unwrap_or_else(|reason| Some(Event::Refused { from, reason }))
}

impl<S: Storage, P> fmt::Debug for Session<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("id", &self.network.id)
            .field("config", &self.network.config)
            .field("peers", &self.network.peers.len())
            .finish_non_exhaustive()
    }
}
