//! The path cache. A sender numbers its nodes, announces each number to each peer, and spells the
//! path out until that peer confirms it.

use super::nodes::{MAX_PATH, Nodes};
use super::outbox::Policy;
use super::{Event, Mismatch, NodeId, Outcome, PathLabel, Refusal, SendError, Session};
use crate::packet::{Member, Message, NodeRef};
use crate::script::Checksum;
use crate::storage::{Map, Storage, Table};
use crate::{Id, Target, Transfer, Version};
use senet_transport::Transport;

/// The path of the multiplayer root.
pub const ROOT: &str = ".";
/// Set in the number of a probe, and in no node's. See [`super::outbox`].
pub const PROBE_FLAG: u32 = 1 << 31;

/// How far a peer has come with one of our paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathState {
    Announced,
    /// It had no such node, and will not answer.
    Missing,
    Confirmed,
    /// It has the path, and other methods there.
    Mismatched,
}

struct RemotePath<S: Storage> {
    path: S::Path,
    checksum: Option<Checksum>,
}

/// What we and one peer have announced to each other, by cache id.
pub struct PathCache<S: Storage> {
    ours: S::PerNode<(u32, (NodeId, PathState))>,
    /// Kept as text, since a node may be added after it was announced, or added again.
    theirs: S::PerNode<(u32, RemotePath<S>)>,
}

impl<S: Storage> PathCache<S> {
    pub fn new() -> Self {
        Self {
            ours: Default::default(),
            theirs: Default::default(),
        }
    }

    pub fn forget(&mut self, cache_id: u32) {
        self.ours.take(cache_id);
    }

    fn their_checksum(&self, path: &str) -> Option<&Checksum> {
        let (_, entry) = self.theirs.iter().find(|(_, entry)| *entry.path == *path)?;
        entry.checksum.as_ref()
    }

    fn insert_remote(
        &mut self,
        id: u32,
        entry: RemotePath<S>,
        nodes: &Nodes<S>,
        limit: usize,
    ) -> Result<(), Refusal> {
        // A node that left the sender's tree and came back is announced under a new number.
        let replaced = self
            .theirs
            .iter()
            .position(|(old_id, old)| *old_id == id || *old.path == *entry.path);
        let obsolete = match replaced {
            None if !self.theirs.has_room(limit) => {
                let unused = self
                    .theirs
                    .iter()
                    .position(|(_, old)| nodes.find(&old.path).is_none());
                Some(unused.ok_or(Refusal::NoRoom)?)
            }
            _ => replaced,
        };
        if let Some(index) = obsolete {
            self.theirs.remove_at(index);
        }
        self.theirs.put(id, entry).map_err(|_| Refusal::NoRoom)
    }
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    fn paths(&self, peer: Id) -> Option<&PathCache<S>> {
        self.network.peers.lookup(peer).map(|peer| &peer.paths)
    }

    pub(crate) fn path_state(&self, peer: Id, node: NodeId) -> Option<PathState> {
        let (_, path_state) = self
            .paths(peer)?
            .ours
            .lookup(self.nodes.get(node)?.cache_id?)?;
        Some(*path_state)
    }

    /// Announces `node` to `peer`, unless that has been done.
    pub(crate) fn announce_to(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        node: NodeId,
        policy: Policy,
    ) -> Result<(), SendError> {
        if self.path_state(peer, node).is_some() {
            return Ok(());
        }
        let Some((state, id)) = self.nodes.cached(node) else {
            return Ok(());
        };
        let checksum = (self.network.config.version == Version::V4).then_some(&state.checksum);
        let message = Message::Announce {
            id,
            path: &state.path,
            checksum,
        };
        self.network.send(
            host,
            Target::Peer(peer),
            Transfer::RELIABLE,
            &message,
            policy,
        )?;
        if let Some(peer) = self.network.peers.lookup_mut(peer) {
            let noted = peer.paths.ours.put(id, (node, PathState::Announced));
            debug_assert!(noted.is_ok(), "the table has a place for every node");
        }
        Ok(())
    }

    pub(super) fn handle_announcement(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        id: u32,
        path: &str,
        checksum: Option<&Checksum>,
    ) -> Outcome<'static> {
        // In Godot 3 this can overtake the news of its sender, who then goes on spelling the path out.
        let Some(peer) = self.network.peers.lookup_mut(from) else {
            return Ok(None);
        };
        if checksum.is_some() && id & PROBE_FLAG != 0 && path == ROOT {
            let answer = Message::ConfirmId {
                id,
                checksum_matches: true,
            };
            self.network
                .send_internal(host, from, &answer, Policy::Urgent);
            return Ok(None);
        }
        let stored = (path.len() <= MAX_PATH)
            .then(|| S::Path::try_from(path).ok())
            .flatten();
        let entry = RemotePath {
            path: stored.ok_or(Refusal::NoRoom)?,
            checksum: checksum.copied(),
        };
        peer.paths
            .insert_remote(id, entry, &self.nodes, self.network.config.max_paths)?;

        let Some(checksum) = checksum else {
            self.network
                .send_internal(host, from, &Message::ConfirmPath(path), Policy::Urgent);
            return Ok(None);
        };
        let Some(node) = self.nodes.find(path) else {
            return Ok(None);
        };
        let mismatch = self.compare(from, node, checksum).err();
        self.network.send_internal(
            host,
            from,
            &Message::ConfirmId {
                id,
                checksum_matches: mismatch.is_none(),
            },
            Policy::Urgent,
        );
        Ok(mismatch.map(Event::Mismatch))
    }

    pub(super) fn handle_confirmation(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        id: u32,
        checksum_matches: bool,
    ) -> Outcome<'static> {
        let Some(peer) = self.network.peers.lookup_mut(from) else {
            return Ok(None);
        };
        let (link, mut answered) = (peer.link, None);
        if id & PROBE_FLAG == 0 {
            if let Some((node, state)) = peer.paths.ours.lookup_mut(id) {
                *state = if checksum_matches {
                    PathState::Confirmed
                } else {
                    PathState::Mismatched
                };
                answered = Some(*node);
            }
            let checksum = answered
                .and_then(|node| self.nodes.get(node))
                .map(|node| node.checksum);
            peer.outbox
                .handle_confirmation(id, checksum, checksum_matches);
        } else if let Some(missing) = peer.outbox.handle_probe_answer(id)
            && let Some((_, state)) = peer.paths.ours.lookup_mut(missing)
        {
            *state = PathState::Missing;
        }
        self.network.flush(host, link)?;
        Ok(answered.and_then(|node| match checksum_matches {
            true => Some(Event::Confirmed { peer: from, node }),
            false => self.mismatch(from, node).map(Event::Mismatch),
        }))
    }

    /// Whether a call from `from` is by a number that no checksum has vouched for.
    pub(super) fn is_unverified(&self, from: Id, node: NodeRef<'_>, member: Member<'_>) -> bool {
        let has_answered = |node| {
            matches!(
                self.path_state(from, node),
                Some(PathState::Confirmed | PathState::Mismatched)
            )
        };
        matches!(member, Member::Numbered(_))
            && matches!(self.resolve(from, node), Ok((node, None)) if !has_answered(node))
    }

    /// Whether a call on `node` must wait for `peer` to answer its announcement.
    #[cfg(feature = "alloc")]
    pub(super) fn needs_check(&self, peer: Id, node: NodeId) -> bool {
        let (Some(state), Some(ours)) = (self.network.peers.lookup(peer), self.nodes.get(node))
        else {
            return false;
        };
        self.config().version == Version::V4
            && self.path_state(peer, node) == Some(PathState::Announced)
            && !state.outbox.has_agreed(&ours.checksum)
            && state.paths.their_checksum(&ours.path).is_none()
    }

    /// The node that `from` means, and the checksum that it announced for it.
    pub(crate) fn resolve(
        &self,
        from: Id,
        node: NodeRef<'_>,
    ) -> Result<(NodeId, Option<&Checksum>), Refusal> {
        let paths = self.paths(from);
        let find = |path| {
            self.nodes
                .find(path)
                .ok_or_else(|| Refusal::UnknownNode(PathLabel::new(path)))
        };
        match node {
            NodeRef::Path(path) => Ok((
                find(path)?,
                paths.and_then(|paths| paths.their_checksum(path)),
            )),
            NodeRef::Cached { id, .. } => {
                let entry = paths
                    .and_then(|paths| paths.theirs.lookup(id))
                    .ok_or(Refusal::UnknownPath(id))?;
                Ok((find(&entry.path)?, entry.checksum.as_ref()))
            }
        }
    }

    pub(super) fn compare(
        &self,
        peer: Id,
        node: NodeId,
        theirs: &Checksum,
    ) -> Result<(), Mismatch> {
        let differs = self
            .nodes
            .get(node)
            .is_some_and(|node| node.checksum != *theirs);
        differs
            .then(|| self.mismatch(peer, node))
            .flatten()
            .map_or(Ok(()), Err)
    }

    /// Fails if `peer` is known to have other methods on `node`: by its answer to our announcement
    /// or, until that comes, by its own.
    pub(super) fn check_methods(&self, peer: Id, node: NodeId) -> Result<(), Mismatch> {
        match self.path_state(peer, node) {
            Some(PathState::Confirmed) => Ok(()),
            Some(PathState::Mismatched) => self.mismatch(peer, node).map_or(Ok(()), Err),
            Some(PathState::Announced | PathState::Missing) | None => {
                let theirs = self
                    .paths(peer)
                    .and_then(|paths| paths.their_checksum(self.nodes.path(node)));
                theirs.map_or(Ok(()), |theirs| self.compare(peer, node, theirs))
            }
        }
    }

    fn mismatch(&self, peer: Id, node: NodeId) -> Option<Mismatch> {
        let script = self.nodes.get(node)?.script;
        Some(Mismatch {
            peer,
            node,
            path: self.label(node),
            script,
        })
    }

    pub(crate) fn label(&self, node: NodeId) -> PathLabel {
        PathLabel::new(self.nodes.path(node))
    }
}
