//! The peers of a game, and how a packet reaches them.

use super::outbox::{Outbox, Policy};
use super::paths::PathCache;
use super::scratch::Scratch;
use super::{Config, Refusal};
use crate::address::SendMode;
use crate::packet::{Envelope, Message, Packet};
use crate::storage::{Map, Storage};
use crate::{EncodeError, Id, Target, Transfer, Version};
use senet_transport::{Instant, Transport};
#[cfg(feature = "alloc")]
use {
    super::outbox::Check,
    super::paths::{PROBE_FLAG, ROOT},
    crate::script::Checksum,
};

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
        deadline: Option<Instant>,
        we_completed: bool,
        they_completed: bool,
    },
    Joined,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LinkState {
    Open,
    /// To be closed once nothing waits for it.
    Draining,
    /// We have asked for its end, and wait to hear of it.
    Closing,
}

pub struct Peer<S: Storage, P> {
    /// The connection that leads to it: on a client, always the server's.
    pub link: P,
    pub auth_state: AuthState,
    pub paths: PathCache<S>,
    pub outbox: Outbox,
    pub has_sent: bool,
    link_state: LinkState,
}

impl<S: Storage, P> Peer<S, P> {
    pub fn new(link: P, auth_state: AuthState) -> Self {
        Self {
            link,
            auth_state,
            paths: PathCache::new(),
            outbox: Outbox::default(),
            has_sent: false,
            link_state: LinkState::Open,
        }
    }

    pub fn is_closing(&self) -> bool {
        self.link_state != LinkState::Open
    }

    pub fn is_present(&self) -> bool {
        self.auth_state == AuthState::Joined && !self.is_closing()
    }
}

impl<S: Storage, P: Copy> Peer<S, P> {
    /// Disconnects it, and drops what waits for it.
    pub fn close(&mut self, host: &mut impl Transport<Peer = P>) {
        if core::mem::replace(&mut self.link_state, LinkState::Closing) != LinkState::Closing {
            self.outbox = Outbox::default();
            host.close_peer(self.link);
        }
    }
}

pub struct Network<S: Storage, P> {
    pub config: Config,
    pub id: Id,
    pub peers: S::PerPeer<(Id, Peer<S, P>)>,
    /// The peers that we have a connection to.
    pub links: S::PerPeer<(P, Id)>,
    scratch: Scratch<S>,
    #[cfg(feature = "alloc")]
    probes: u32,
}

impl<S: Storage, P: Copy + Ord> Network<S, P> {
    pub fn new(config: Config, id: Id) -> Self {
        Self {
            config,
            id,
            peers: Default::default(),
            links: Default::default(),
            scratch: Scratch::new(config.max_packet),
            #[cfg(feature = "alloc")]
            probes: 0,
        }
    }

    pub fn is_server(&self) -> bool {
        self.id == Id::SERVER && !self.config.mesh
    }

    /// Whether every packet goes by way of the server.
    pub fn is_client(&self) -> bool {
        self.id != Id::SERVER && !self.config.mesh
    }

    /// The peer at the other end of the connection that leads to `peer`.
    pub fn first_hop(&self, peer: Id) -> Id {
        if self.is_client() { Id::SERVER } else { peer }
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
            _ if self.is_client() && !self.is_present(Id::SERVER) => {
                Err(SendError::NoSuchPeer(Id::SERVER))
            }
            Target::Peer(peer) if !self.is_present(peer) => Err(SendError::NoSuchPeer(peer)),
            _ => Ok(()),
        }
    }

    /// What goes before a message for `target`, or nothing if there is no way there.
    fn envelope(&self, target: Target) -> Option<Envelope> {
        match self.config.version {
            Version::V3 => Some(Envelope::Addressed {
                source: self.id,
                target,
            }),
            Version::V4 if !self.is_client() || target == Target::SERVER => Some(Envelope::Bare),
            Version::V4 if self.config.relay => Some(Envelope::Relay(target)),
            Version::V4 => target.includes(Id::SERVER).then_some(Envelope::Bare),
        }
    }

    /// Sends `message` to all of `target`, and reports the first that did not get it.
    pub fn send(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        transfer: Transfer,
        message: &Message<'_>,
        policy: Policy,
    ) -> Result<(), SendError> {
        self.check_reachable(target)?;
        let recipients = match target {
            _ if !self.is_client() => target,
            Target::Peer(_) => target,
            _ if addressees(&mut self.peers, Target::All)
                .all(|(_, peer)| peer.outbox.is_empty()) =>
            {
                Target::SERVER
            }
            // One packet for the server to fan out would overtake those that wait.
            _ => {
                let (mut outcome, mut previous) = (Ok(()), None);
                while let Some(peer) = self.next_addressee(target, previous) {
                    outcome =
                        outcome.and(self.send(host, Target::Peer(peer), transfer, message, policy));
                    previous = Some(peer);
                }
                return outcome;
            }
        };
        let Some(envelope) = self.envelope(target) else {
            return Ok(());
        };
        let Config {
            version,
            max_backlog,
            ..
        } = self.config;
        let mode = transfer.send_mode(version);
        let packet = self.scratch.write_message(version, envelope, message)?;

        let mut outcome = Ok(());
        for (id, peer) in addressees(&mut self.peers, recipients) {
            match peer
                .outbox
                .send(host, peer.link, mode, packet, policy, max_backlog)
            {
                Ok(()) => {}
                Err(error) if is_gone(error) && !matches!(target, Target::Peer(_)) => {}
                Err(error) => outcome = outcome.and(Err(SendError::Transport(id, error))),
            }
        }
        outcome
    }

    /// Sends `call` once `peer` has compared the methods of `node`, a cache id and its checksum.
    /// `root` is the checksum of the multiplayer root.
    #[cfg(feature = "alloc")]
    pub fn send_when_checked(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        transfer: Transfer,
        call: &Message<'_>,
        (cache_id, checksum): (u32, Checksum),
        root: &Checksum,
    ) -> Result<(), SendError> {
        let Some(envelope) = self.envelope(Target::Peer(peer)) else {
            return Ok(());
        };
        let Config {
            version,
            max_backlog,
            ..
        } = self.config;
        self.probes = self.probes.wrapping_add(1);
        let probe_id = PROBE_FLAG | self.probes;
        let probe = Message::Announce {
            id: probe_id,
            path: ROOT,
            checksum: Some(root),
        };
        let probe = Some(
            self.scratch
                .write_message(version, envelope, &probe)?
                .into(),
        );
        let check = Check {
            cache_id,
            checksum,
            probe_id,
            probe,
        };

        let packet = self.scratch.write_message(version, envelope, call)?;
        let state = self
            .peers
            .lookup_mut(peer)
            .ok_or(SendError::NoSuchPeer(peer))?;
        let held = state
            .outbox
            .hold(transfer.send_mode(version), packet, check, max_backlog);
        held.and_then(|()| state.outbox.flush(host, state.link))
            .map_err(|error| SendError::Transport(peer, error))
    }

    /// Sends what has waited for the connection `link`, as far as it can now go.
    pub fn flush(&mut self, host: &mut impl Transport<Peer = P>, link: P) -> Result<(), Refusal> {
        let Some(&first_hop) = self.links.lookup(link) else {
            return Ok(());
        };
        let behind_it = if self.is_client() {
            Target::All
        } else {
            Target::Peer(first_hop)
        };
        let (mut outcome, mut is_drained) = (Ok(()), true);
        for (id, peer) in members(&mut self.peers, behind_it) {
            if let Err(error) = peer.outbox.flush(host, link)
                && !is_gone(error)
            {
                outcome = outcome.and(Err(Refusal::Undeliverable(id, error)));
            }
            is_drained &= peer.outbox.is_empty();
        }
        if let Some(peer) = self.peers.lookup_mut(first_hop)
            && peer.link_state == LinkState::Draining
            && is_drained
        {
            peer.link_state = LinkState::Closing;
            host.close_peer_later(link);
        }
        outcome
    }

    /// Disconnects `peer`, which we have a connection to, once all that it was sent has arrived.
    pub fn close_later(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) {
        let Some(state) = self
            .peers
            .lookup_mut(peer)
            .filter(|state| !state.is_closing())
        else {
            return;
        };
        state.link_state = LinkState::Draining;
        let link = state.link;
        for (_, peer) in self.peers.iter_mut().filter(|(_, peer)| peer.link == link) {
            peer.outbox.release_all();
        }
        // There is nobody left to tell of a packet that it cannot take.
        let _ = self.flush(host, link);
    }

    /// Sends a reliable message of the session's own, without which `peer` cannot follow the game.
    pub fn send_internal(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        message: &Message<'_>,
        policy: Policy,
    ) {
        let sent = self.send(
            host,
            Target::Peer(peer),
            Transfer::RELIABLE,
            message,
            policy,
        );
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
        let first_hop = self.first_hop(peer);
        if let Some(peer) = self.peers.lookup_mut(first_hop) {
            peer.close(host);
        }
    }

    /// The longest packet that we can write.
    #[cfg(feature = "alloc")]
    pub fn max_packet(&self) -> usize {
        self.config
            .max_packet
            .min(<S::Packet as crate::storage::Table<u8>>::CAPACITY)
    }

    /// Sends a packet that is about the connection to `peer`, whether or not it has joined.
    pub fn send_system(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        packet: Packet<'_>,
        policy: Policy,
    ) -> Result<(), SendError> {
        let state = self
            .peers
            .lookup_mut(peer)
            .ok_or(SendError::NoSuchPeer(peer))?;
        let packet = self.scratch.write_packet(self.config.version, packet)?;
        let sent = state.outbox.send(
            host,
            state.link,
            SendMode::SYSTEM,
            packet,
            policy,
            self.config.max_backlog,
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
            let sent = peer.outbox.send(
                host,
                peer.link,
                mode,
                packet,
                Policy::Wait,
                self.config.max_backlog,
            );
            // One that misses a reliable packet has lost track of the game. A channel or a size
            // that it cannot take was the sender's choice, so for those it stays.
            if sent == Err(senet_transport::SendError::Full) && mode.delivery.is_reliable() {
                peer.close(host);
            }
            if let Err(error) = sent
                && !is_gone(error)
            {
                outcome = outcome.and(Err(Refusal::Undeliverable(id, error)));
            }
        }
        outcome
    }
}

/// The peers of `target`, whatever their state.
fn members<S: Storage, P>(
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
    candidates.filter(move |(id, _)| target.includes(*id))
}

fn addressees<S: Storage, P>(
    peers: &mut [(Id, Peer<S, P>)],
    target: Target,
) -> impl Iterator<Item = (Id, &mut Peer<S, P>)> {
    members(peers, target).filter(|(_, peer)| peer.is_present())
}

/// Whether the connection has ended, and its event is still to come.
pub fn is_gone(error: senet_transport::SendError) -> bool {
    matches!(
        error,
        senet_transport::SendError::NoSuchPeer | senet_transport::SendError::NotConnected
    )
}
