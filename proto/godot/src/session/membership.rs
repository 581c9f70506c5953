//! Who is in the game: connecting, authenticating, joining and leaving.

use super::network::{AuthState, Peer};
use super::outbox::Policy;
use super::{Event, Outcome, Refusal, Rejection, SendError, Session};
use crate::packet::Packet;
use crate::storage::{Map, Storage};
use crate::{DecodeError, Id, Target, Version};
use senet_transport::{Instant, Transport};

/// Where a peer stands after [`Session::complete_auth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use = "a peer that joins here gives no `Event::Joined`"]
pub enum Admission {
    /// It had completed its part, and has now joined. No event follows to say so.
    Joined,
    /// [`Event::Joined`] follows once it completes its part.
    Waiting,
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// The other peers in the game, by id.
    pub fn peers(&self) -> impl Iterator<Item = Id> {
        let peers = self.network.peers.iter();
        peers
            .filter(|(_, peer)| peer.is_present())
            .map(|&(id, _)| id)
    }

    /// The connection that leads to `peer`: on a client, always the server's.
    pub fn link(&self, peer: Id) -> Option<P> {
        self.network.peers.lookup(peer).map(|peer| peer.link)
    }

    /// The peer at the other end of the connection `link`.
    pub fn peer_at(&self, link: P) -> Option<Id> {
        self.network.links.lookup(link).copied()
    }

    /// The opposite of Godot's `refuse_new_connections`. Turning a host's own `set_accepting` off
    /// refuses them a step earlier, so that Godot reports `connection_failed`.
    pub fn set_accepting(&mut self, accepting: bool) {
        self.accepting = accepting;
    }

    /// Disconnects a peer that we have a connection to, once all that it was sent has arrived.
    /// Nothing more from it is read; [`Event::Left`] or [`Event::AuthFailed`] follows.
    pub fn kick(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) -> Result<(), SendError> {
        if self.link(peer).is_none() || self.network.first_hop(peer) != peer {
            return Err(SendError::NoSuchPeer(peer));
        }
        self.network.close_later(host, peer);
        Ok(())
    }

    /// Takes a new connection and its connect data. For transports with events of their own.
    pub fn handle_connected(
        &mut self,
        now: Instant,
        host: &mut impl Transport<Peer = P>,
        link: P,
        data: u32,
    ) -> Option<Event<'static>> {
        let peer = if self.network.is_server() {
            Id::new(data)
                .ok_or(Rejection::InvalidId)
                .and_then(|peer| self.validate_id(peer))
        } else if self.network.is_client() && self.network.links.is_empty() {
            Ok(Id::SERVER)
        } else {
            return None;
        };
        self.open_link(now, host, link, peer, data)
    }

    /// Godot 4's `add_mesh_peer`: the open connection `link` leads to `peer`. Call it on the host's
    /// `Connected`, whichever end dialled; how the ends learn each other's ids is up to the game.
    ///
    /// Gives nothing if [`Config::mesh`](super::Config::mesh) is off, or `link` has been added.
    pub fn add_mesh_peer(
        &mut self,
        now: Instant,
        host: &mut impl Transport<Peer = P>,
        link: P,
        peer: Id,
    ) -> Option<Event<'static>> {
        if !self.config().mesh {
            return None;
        }
        self.open_link(now, host, link, self.validate_id(peer), peer.get())
    }

    fn open_link(
        &mut self,
        now: Instant,
        host: &mut impl Transport<Peer = P>,
        link: P,
        peer: Result<Id, Rejection>,
        requested: u32,
    ) -> Option<Event<'static>> {
        if self.peer_at(link).is_some() {
            return None;
        }
        let auth_state = match (self.config().version, self.config().authentication) {
            (Version::V4, Some(timeout)) => AuthState::Authenticating {
                deadline: (!timeout.is_zero()).then(|| now + timeout),
                we_completed: false,
                they_completed: false,
            },
            _ => AuthState::Joined,
        };
        Some(
            match peer.and_then(|peer| self.insert_peer(peer, link, auth_state)) {
                Ok(peer) if auth_state == AuthState::Joined => self.admit(host, peer),
                Ok(peer) => Event::Authenticating { peer },
                Err(reason) => {
                    host.close_peer(link);
                    Event::Rejected { requested, reason }
                }
            },
        )
    }

    fn validate_id(&self, peer: Id) -> Result<Id, Rejection> {
        match peer {
            _ if peer == self.id() => Err(Rejection::InvalidId),
            _ if !self.accepting => Err(Rejection::NotAccepting),
            _ if self.link(peer).is_some() => Err(Rejection::IdTaken),
            // Clients choose their ids, and everyone has seen this one.
            _ if self.network.is_server() && self.nodes.is_abandoned_by(peer) => {
                Err(Rejection::IdTaken)
            }
            _ => Ok(peer),
        }
    }

    fn insert_peer(&mut self, peer: Id, link: P, auth_state: AuthState) -> Result<Id, Rejection> {
        let network = &mut self.network;
        let inserted = network.peers.has_room(network.config.max_peers)
            && network.peers.put(peer, Peer::new(link, auth_state)).is_ok()
            && (network.links.lookup(link).is_some() || network.links.put(link, peer).is_ok());
        inserted.then_some(peer).ok_or(Rejection::Full)
    }

    /// Lets in a peer that is in the table, and brings it up to date.
    fn admit(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) -> Event<'static> {
        if let Some(state) = self.network.peers.lookup_mut(peer) {
            state.auth_state = AuthState::Joined;
        }
        if self.announces_peers() {
            // Those being kicked are included, as their removal is still to be announced.
            for index in 0..self.network.peers.len() {
                let (other, state) = &self.network.peers[index];
                if let (other, AuthState::Joined) = (*other, state.auth_state)
                    && other != peer
                {
                    self.notify(host, other, Packet::AddPeer(peer));
                    self.notify(host, peer, Packet::AddPeer(other));
                }
            }
        }
        #[cfg(feature = "alloc")]
        self.show_scenes(host, peer);
        Event::Joined { peer }
    }

    fn announces_peers(&self) -> bool {
        self.network.is_server() && self.config().relay
    }

    fn notify(&mut self, host: &mut impl Transport<Peer = P>, peer: Id, notice: Packet<'_>) {
        if self.network.is_present(peer) {
            let sent = self.network.send_system(host, peer, notice, Policy::Wait);
            self.network.close_if_failed(host, peer, sent);
        }
    }

    /// The server has told us, a client, of another client.
    pub(super) fn handle_add_peer(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
    ) -> Outcome<'static> {
        let link = self
            .link(Id::SERVER)
            .filter(|_| peer != self.id() && self.link(peer).is_none());
        let link = link.ok_or(DecodeError::Invalid("id of a new peer"))?;
        self.insert_peer(peer, link, AuthState::Joined)
            .map_err(|_| Refusal::NoRoom)?;
        Ok(Some(self.admit(host, peer)))
    }

    /// Takes the end of a connection. For transports with events of their own.
    pub fn handle_disconnected(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        link: P,
    ) -> Option<Event<'static>> {
        let peer = self.network.links.take(link)?;
        self.remove_peer(host, peer)
    }

    pub(super) fn remove_peer(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
    ) -> Option<Event<'static>> {
        if self.network.peers.take(peer)?.auth_state != AuthState::Joined {
            return Some(Event::AuthFailed { peer });
        }
        self.nodes.abandon(peer);
        let is_over = peer == Id::SERVER && self.network.is_client();
        if is_over {
            self.network.peers = Default::default();
        }
        #[cfg(feature = "alloc")]
        self.deferred.retain(|sender| sender != peer && !is_over);
        let mut other = None;
        while self.announces_peers()
            && let Some(next) = self.network.next_addressee(Target::All, other)
        {
            self.notify(host, next, Packet::RemovePeer(peer));
            other = Some(next);
        }
        Some(Event::Left {
            peer,
            #[cfg(feature = "alloc")]
            despawned: self.forget_peers(
                host,
                if is_over {
                    Target::All
                } else {
                    Target::Peer(peer)
                },
            ),
        })
    }

    /// Godot 4's `send_auth`: the game's own data, for a peer that is authenticating.
    pub fn send_auth(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        data: &[u8],
    ) -> Result<(), SendError> {
        if data.is_empty() {
            return Err(SendError::Empty);
        }
        self.check_authenticating(peer)?;
        self.network
            .send_system(host, peer, Packet::Auth(data), Policy::Report)
    }

    /// Godot 4's `complete_auth`: we accept `peer`. To turn it down, [`kick`](Self::kick) it.
    pub fn complete_auth(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
    ) -> Result<Admission, SendError> {
        self.check_authenticating(peer)?;
        self.network
            .send_system(host, peer, Packet::Auth(&[]), Policy::Report)?;
        if let Some(AuthState::Authenticating {
            we_completed,
            they_completed: false,
            ..
        }) = self.auth_state(peer)
        {
            *we_completed = true;
            return Ok(Admission::Waiting);
        }
        self.admit(host, peer);
        Ok(Admission::Joined)
    }

    fn auth_state(&mut self, peer: Id) -> Option<&mut AuthState> {
        let state = self
            .network
            .peers
            .lookup_mut(peer)
            .filter(|state| !state.is_closing())?;
        Some(&mut state.auth_state)
    }

    fn check_authenticating(&mut self, peer: Id) -> Result<(), SendError> {
        match self.auth_state(peer) {
            Some(AuthState::Authenticating {
                we_completed: false,
                ..
            }) => Ok(()),
            _ => Err(SendError::NotAuthenticating(peer)),
        }
    }

    pub(super) fn handle_auth<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        data: &'a [u8],
    ) -> Outcome<'a> {
        match (self.auth_state(from), data) {
            (
                Some(AuthState::Authenticating {
                    we_completed: true, ..
                }),
                [],
            ) => Ok(Some(self.admit(host, from))),
            (Some(AuthState::Authenticating { they_completed, .. }), []) => {
                *they_completed = true;
                Ok(None)
            }
            (Some(AuthState::Authenticating { .. }), _) => Ok(Some(Event::AuthData { from, data })),
            (_, []) => Ok(None),
            (_, _) => Err(Refusal::Authentication),
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due. Only authentication has a timer.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.config().authentication?;
        self.network
            .peers
            .iter()
            .filter_map(|(_, peer)| deadline(peer))
            .min()
    }

    /// Disconnects the peers whose time to authenticate has run out.
    pub fn handle_timeout(&mut self, now: Instant, host: &mut impl Transport<Peer = P>) {
        for (_, peer) in self.network.peers.iter_mut() {
            if deadline(peer).is_some_and(|deadline| deadline <= now) {
                peer.close(host);
            }
        }
    }
}

fn deadline<S: Storage, P>(peer: &Peer<S, P>) -> Option<Instant> {
    match peer.auth_state {
        AuthState::Authenticating { deadline, .. } if !peer.is_closing() => deadline,
        _ => None,
    }
}
