//! The part of the scene tree that the program has told the session of.

use crate::script::Checksum;
use crate::storage::{Map, Storage, Table};
use crate::{Id, Script};

/// The longest path of a node, in bytes.
pub const MAX_PATH: usize = 512;

/// A node of one session. The handle of a removed node never stands for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct NodeId(u32);

/// Why a node could not be added or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum NodeError {
    /// The path is absolute, or has an empty name or a character that no name may have.
    #[error("not a node's path; write /root/Game/Player as Game/Player")]
    InvalidPath,
    /// The path is longer than 512 bytes, or than the storage allows.
    #[error("the path is too long")]
    PathTooLong,
    /// There is a node at this path.
    #[error("the path is taken")]
    Taken,
    /// There are as many nodes as the limit allows, or 2³¹ have been added in all.
    #[error("no room for another node")]
    Full,
    /// The spawner has as many nodes as its limit allows.
    #[error("the spawner is at its limit")]
    SpawnLimit,
    /// The node has been removed.
    #[error("no such node")]
    NoSuchNode,
}

pub struct Node<S: Storage> {
    pub path: S::Path,
    pub script: &'static Script,
    pub checksum: Checksum,
    pub authority: Id,
    /// The authority has left the game since it was set.
    is_abandoned: bool,
    /// The number that peers know the path by, given at its first use.
    pub cache_id: Option<u32>,
}

pub struct Nodes<S: Storage> {
    by_id: S::PerNode<(NodeId, Node<S>)>,
    /// Sorted by path, which keeps a node's descendants together.
    by_path: S::PerNode<NodeId>,
    limit: usize,
    /// Stays below 2³¹. So do the numbers on the wire, as no node takes more than one of a kind.
    added: i32,
    last_cache_id: u32,
}

impl<S: Storage> Nodes<S> {
    pub fn new(limit: usize) -> Self {
        Self {
            by_id: Default::default(),
            by_path: Default::default(),
            limit,
            added: 0,
            last_cache_id: 0,
        }
    }

    pub fn get(&self, node: NodeId) -> Option<&Node<S>> {
        self.by_id.lookup(node)
    }

    /// The node's path, or nothing if it has been removed.
    pub fn path(&self, node: NodeId) -> &str {
        self.get(node).map_or("", |node| &node.path)
    }

    /// The checksum of a node's methods. One that was not declared has none.
    #[cfg(feature = "alloc")]
    pub fn checksum(&self, node: Option<NodeId>) -> Checksum {
        let node = node.and_then(|node| self.get(node));
        node.map_or_else(|| Script::EMPTY.checksum(), |node| node.checksum)
    }

    pub fn find(&self, path: &str) -> Option<NodeId> {
        self.search(path).ok().map(|index| self.by_path[index])
    }

    fn search(&self, path: &str) -> Result<usize, usize> {
        self.by_path
            .binary_search_by(|&node| self.path(node).cmp(path))
    }

    /// The nodes below `node`, each after its parent.
    pub fn below(&self, node: NodeId) -> &[NodeId] {
        let path = self.path(node);
        // '0' is the character after '/'.
        let [start, end] = [b'/', b'0'].map(|next| {
            let bound = path.bytes().chain([next]);
            self.by_path
                .partition_point(|&other| self.path(other).bytes().lt(bound.clone()))
        });
        if path.is_empty() {
            &[]
        } else {
            &self.by_path[start..end]
        }
    }

    pub fn add(
        &mut self,
        path: &str,
        script: &'static Script,
        authority: Id,
    ) -> Result<NodeId, NodeError> {
        check_path(path)?;
        let index = self.search(path).err().ok_or(NodeError::Taken)?;
        let path = S::Path::try_from(path).map_err(|_| NodeError::PathTooLong)?;
        let added = self
            .added
            .checked_add(1)
            .filter(|_| self.by_id.has_room(self.limit));
        self.added = added.ok_or(NodeError::Full)?;

        let id = NodeId(self.added.cast_unsigned());
        let node = Node {
            path,
            script,
            checksum: script.checksum(),
            authority,
            is_abandoned: false,
            cache_id: None,
        };
        self.by_id
            .put(id, node)
            .and(self.by_path.insert_at(index, id))
            .map_err(|_| NodeError::Full)?;
        Ok(id)
    }

    pub fn remove(&mut self, node: NodeId) -> Option<Node<S>> {
        self.by_path.remove_at(self.search(self.path(node)).ok()?);
        self.by_id.take(node)
    }

    /// Sets the authority of `node` alone.
    pub fn set_own_authority(&mut self, node: NodeId, authority: Id) {
        if let Some(node) = self.by_id.lookup_mut(node) {
            (node.authority, node.is_abandoned) = (authority, false);
        }
    }

    /// Notes that `peer` has left the nodes whose authority it is.
    pub fn abandon(&mut self, peer: Id) {
        for (_, node) in self.by_id.iter_mut() {
            node.is_abandoned |= node.authority == peer;
        }
    }

    /// Whether a newcomer with this id would take over a node from a peer that has left.
    pub fn is_abandoned_by(&self, peer: Id) -> bool {
        let mut nodes = self.by_id.iter();
        nodes.any(|(_, node)| node.is_abandoned && node.authority == peer)
    }

    /// The node and its cache id, which it is given now if it has none.
    pub fn cached(&mut self, node: NodeId) -> Option<(&Node<S>, u32)> {
        let node = self.by_id.lookup_mut(node)?;
        let id = *node.cache_id.get_or_insert_with(|| {
            self.last_cache_id += 1;
            self.last_cache_id
        });
        Some((node, id))
    }
}

/// `.` is the multiplayer root itself. Godot puts `@` in the names that it makes up.
pub fn check_path(path: &str) -> Result<(), NodeError> {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['.', ':', '"', '%', '\0']);
    if path.len() > MAX_PATH {
        Err(NodeError::PathTooLong)
    } else if path == "." || path.split('/').all(is_name) {
        Ok(())
    } else {
        Err(NodeError::InvalidPath)
    }
}
