//! The peers of a game, and how a packet reaches them.

use super::paths::PathCache;
use super::{Config, Refusal};
use crate::address::SendMode;
use crate::bytes::Writer;
use crate::packet::{Envelope, Message, Packet};
use crate::storage::{Map, Storage, Table};
use crate::{EncodeError, Id, Target, Transfer, Version};
use senet_transport::{Instant, Transport};

/// Why something was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SendError {
    /// The peer has not joined, or is leaving. Also what a client gets until it has joined.
    #[error("peer {0} is not in the game")]
    NoSuchPeer(Id),
    /// The peer is past authentication, or one side has completed it.
    #[error("peer {0} is not waiting for authentication")]
    NotAuthenticating(Id),
    /// Godot has no empty packets.
    #[error("there is nothing to send")]
    Empty,
    /// The packet could not be written.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// A connection did not take the packet. Any other addressees were still tried.
    #[error("cannot send to peer {0}: {1}")]
    Transport(Id, senet_transport::SendError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthState {
    Authenticating {
        deadline: Instant,
        we_completed: bool,
        they_completed: bool,
    },
    Joined,
}

pub struct Peer<S: Storage, P> {
    /// The connection that leads to it: on a client, always the server's.
    pub link: P,
    pub auth_state: AuthState,
    /// We have asked for the connection's end, and wait to hear of it.
    pub closing: bool,
    pub paths: PathCache<S>,
}

impl<S: Storage, P> Peer<S, P> {
    pub fn new(link: P, auth_state: AuthState) -> Self {
        Self {
            link,
            auth_state,
            closing: false,
            paths: PathCache::new(),
        }
    }

    pub fn is_present(&self) -> bool {
        self.auth_state == AuthState::Joined && !self.closing
    }
}

impl<S: Storage, P: Copy> Peer<S, P> {
    pub fn close(&mut self, host: &mut impl Transport<Peer = P>) {
        if !core::mem::replace(&mut self.closing, true) {
            host.close_peer(self.link);
        }
    }

    /// Sends what the program never sees, and so cannot retry. A peer too far behind to take a
    /// reliable packet has lost track of the game, and is closed.
    fn push(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        mode: SendMode,
        packet: &[u8],
    ) -> Result<(), senet_transport::SendError> {
        let sent = host.send(self.link, mode.channel, mode.delivery, packet);
        if sent == Err(senet_transport::SendError::Full) && mode.delivery.is_reliable() {
            self.close(host);
        }
        sent
    }
}

pub struct Network<S: Storage, P> {
    pub config: Config,
    pub id: Id,
    pub peers: S::PerPeer<(Id, Peer<S, P>)>,
    /// The peers that we have a connection to.
    pub links: S::PerPeer<(P, Id)>,
    scratch: Scratch<S>,
}

impl<S: Storage, P: Copy + Ord> Network<S, P> {
    pub fn new(config: Config, id: Id) -> Self {
        let scratch = Scratch {
            bytes: Default::default(),
            limit: config.max_packet,
        };
        Self {
            config,
            id,
            peers: Default::default(),
            links: Default::default(),
            scratch,
        }
    }

    pub fn is_server(&self) -> bool {
        self.id == Id::SERVER
    }

    pub fn is_present(&self, peer: Id) -> bool {
        self.peers.lookup(peer).is_some_and(Peer::is_present)
    }

    /// The first peer of `target` after `previous`. Stepping so, a loop can send as it goes.
    pub fn next_addressee(&self, target: Target, previous: Option<Id>) -> Option<Id> {
        if let Target::Peer(peer) = target {
            return (previous.is_none() && self.is_present(peer)).then_some(peer);
        }
        let start = self.peers.partition_point(|&(id, _)| Some(id) <= previous);
        let mut later = self.peers[start..].iter();
        later
            .find(|(id, peer)| peer.is_present() && target.includes(*id))
            .map(|&(id, _)| id)
    }

    /// Fails if `target` is one peer who is not there, or if we are not in a game ourselves.
    pub fn check_reachable(&self, target: Target) -> Result<(), SendError> {
        match target {
            _ if !self.is_server() && !self.is_present(Id::SERVER) => {
                Err(SendError::NoSuchPeer(Id::SERVER))
            }
            Target::Peer(peer) if !self.is_present(peer) => Err(SendError::NoSuchPeer(peer)),
            _ => Ok(()),
        }
    }

    /// Sends `message` to all of `target`, and reports the first that did not get it.
    pub fn send(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        transfer: Transfer,
        message: &Message<'_>,
    ) -> Result<(), SendError> {
        self.check_reachable(target)?;
        let version = self.config.version;
        let envelope = match version {
            Version::V3 => Envelope::Addressed {
                source: self.id,
                target,
            },
            Version::V4 if self.is_server() || target == Target::SERVER => Envelope::Bare,
            Version::V4 if self.config.relay => Envelope::Relay(target),
            Version::V4 if target.includes(Id::SERVER) => Envelope::Bare,
            Version::V4 => return Ok(()),
        };
        let first_hop = if self.is_server() {
            target
        } else {
            Target::SERVER
        };
        let SendMode { channel, delivery } = transfer.send_mode(version);
        let packet = self.scratch.write(|writer| {
            envelope.emit(writer);
            message.emit(version, writer)
        })?;

        let mut outcome = Ok(());
        for (id, peer) in addressees(&mut self.peers, first_hop) {
            match host.send(peer.link, channel, delivery, packet) {
                Ok(()) => {}
                Err(error) if is_gone(error) && !matches!(target, Target::Peer(_)) => {}
                Err(error) => outcome = outcome.and(Err(SendError::Transport(id, error))),
            }
        }
        outcome
    }

    /// Sends a reliable message of the session's own, without which `peer` cannot follow the game.
    pub fn send_internal(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        message: &Message<'_>,
    ) {
        let sent = self.send(host, Target::Peer(peer), Transfer::RELIABLE, message);
        self.close_if_failed(host, peer, sent);
    }

    pub fn close_if_failed(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        sent: Result<(), SendError>,
    ) {
        match sent {
            Ok(()) | Err(SendError::NoSuchPeer(_)) => {}
            Err(SendError::Transport(_, error)) if is_gone(error) => {}
            Err(_) => self.close_link_to(host, peer),
        }
    }

    pub fn close_link_to(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) {
        let first_hop = if self.is_server() { peer } else { Id::SERVER };
        if let Some(peer) = self.peers.lookup_mut(first_hop) {
            peer.close(host);
        }
    }

    /// The longest packet that we can write.
    #[cfg(feature = "alloc")]
    pub fn max_packet(&self) -> usize {
        self.config.max_packet.min(S::Packet::CAPACITY)
    }

    /// Sends a packet that is about the connection to `peer`, whether or not it has joined.
    pub fn send_system(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        packet: Packet<'_>,
    ) -> Result<(), SendError> {
        let link = self
            .peers
            .lookup(peer)
            .ok_or(SendError::NoSuchPeer(peer))?
            .link;
        let packet = self.scratch.write_packet(self.config.version, packet)?;
        let sent = host.send(
            link,
            SendMode::SYSTEM.channel,
            SendMode::SYSTEM.delivery,
            packet,
        );
        sent.map_err(|error| SendError::Transport(peer, error))
    }

    /// Passes a client's message on to the other clients of `target`, under its true source.
    pub fn relay(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        source: Id,
        target: Target,
        mode: SendMode,
        message: &[u8],
    ) -> Result<(), Refusal> {
        let envelope = match self.config.version {
            Version::V3 => Envelope::Addressed { source, target },
            Version::V4 => Envelope::Relay(Target::Peer(source)),
        };
        let packet = self
            .scratch
            .write_packet(self.config.version, Packet::Data(envelope, message));
        let packet = packet.map_err(|_| Refusal::TooLarge)?;
        let mut outcome = Ok(());
        for (id, peer) in addressees(&mut self.peers, target).filter(|&(id, _)| id != source) {
            // A channel or a size that a peer cannot take was the sender's choice, so it stays.
            if let Err(error) = peer.push(host, mode, packet)
                && !is_gone(error)
            {
                outcome = outcome.and(Err(Refusal::Undeliverable(id, error)));
            }
        }
        outcome
    }
}

fn addressees<S: Storage, P>(
    peers: &mut [(Id, Peer<S, P>)],
    target: Target,
) -> impl Iterator<Item = (Id, &mut Peer<S, P>)> {
    let range = match target {
        Target::Peer(only) => peers
            .binary_search_by_key(&only, |&(id, _)| id)
            .map_or(0..0, |at| at..at + 1),
        _ => 0..peers.len(),
    };
    let candidates = peers[range].iter_mut().map(|(id, peer)| (*id, peer));
    candidates.filter(move |(id, peer)| peer.is_present() && target.includes(*id))
}

/// Whether the connection has ended, and its event is still to come.
pub fn is_gone(error: senet_transport::SendError) -> bool {
    matches!(
        error,
        senet_transport::SendError::NoSuchPeer | senet_transport::SendError::NotConnected
    )
}

/// The buffer that packets are written in. It grows to the longest so far.
struct Scratch<S: Storage> {
    bytes: S::Packet,
    limit: usize,
}

impl<S: Storage> Scratch<S> {
    fn write(
        &mut self,
        emit: impl Fn(&mut Writer<'_>) -> Result<(), EncodeError>,
    ) -> Result<&[u8], EncodeError> {
        loop {
            let mut writer = Writer::new(&mut self.bytes);
            emit(&mut writer)?;
            let needed = writer.position();
            if needed <= self.bytes.len() {
                return Ok(&self.bytes[..needed]);
            }
            if needed > self.limit || self.bytes.grow_to(needed, 0).is_err() {
                return Err(EncodeError::TooLarge { needed });
            }
        }
    }

    fn write_packet(&mut self, version: Version, packet: Packet<'_>) -> Result<&[u8], EncodeError> {
        self.write(|writer| {
            packet.emit(version, writer);
            Ok(())
        })
    }
}
