//! Reading and setting the properties of a scene.

use alloc::vec::Vec;

use super::{ReplicationError, wire};
use crate::storage::Storage;
use crate::{Id, NodeId, Session, Variant};

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// The latest value of a property of the scene whose root is `root`, ours or a peer's.
    pub fn property(&self, root: NodeId, name: &str) -> Option<Variant<'_>> {
        let (synchronizer, index) = self.find_property(root, name).ok()?;
        self.replication
            .synchronizers
            .get(&synchronizer)?
            .get(index)
    }

    /// Sets a property whose synchronizer we are the authority of. Peers hear of it at the next
    /// [`synchronize`](Self::synchronize).
    pub fn set_property<'a>(
        &mut self,
        root: NodeId,
        name: &str,
        value: impl Into<Variant<'a>>,
    ) -> Result<(), ReplicationError> {
        let (synchronizer, index) = self.find_property(root, name)?;
        if !self.owns(synchronizer) {
            return Err(ReplicationError::NotAuthority);
        }
        let value = value.into();
        let bytes = self.within_limit(wire::compact(value)?)?;
        if let Some(state) = self.replication.synchronizers.get_mut(&synchronizer) {
            state.set(index, &bytes);
        }
        self.follow_property(root, name, value);
        Ok(())
    }

    /// Gives the nodes whose owner is the property `name` to the peer that it now holds.
    pub(super) fn follow_property(&mut self, root: NodeId, name: &str, value: Variant<'_>) {
        let (Some(instance), Some(peer)) = (
            self.replication.instances.get(&root),
            value.to().ok().and_then(Id::new),
        ) else {
            return;
        };
        let followers = instance
            .followers
            .iter()
            .filter(|&&(_, property)| property == name);
        for node in Vec::from_iter(followers.map(|&(node, _)| node)) {
            self.restart_synchronizer(node, peer);
            self.nodes.set_own_authority(node, peer);
        }
    }

    pub(super) fn find_property(
        &self,
        root: NodeId,
        name: &str,
    ) -> Result<(NodeId, usize), ReplicationError> {
        self.replication
            .instances
            .get(&root)
            .ok_or(ReplicationError::NoSuchScene)?;
        let found = self.states(root).find_map(|(synchronizer, state)| {
            Some((
                synchronizer,
                state
                    .properties
                    .iter()
                    .position(|property| property.name == name)?,
            ))
        });
        found.ok_or(ReplicationError::NoSuchProperty)
    }
}
