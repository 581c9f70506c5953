//! Adding the nodes of a declared scene to the tree.

use super::node_path::{join, name_of, resolve};
use super::state::State;
use super::{Instance, Node, Owner, Scene, SpawnerState};
use crate::storage::Storage;
use crate::{Id, NodeError, NodeId, Session, Variant};

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Adds a scene's nodes, or none of them. Nobody sees it yet.
    pub(super) fn instantiate(
        &mut self,
        path: &str,
        scene: &'static Scene,
        argument: Variant<'_>,
    ) -> Result<NodeId, NodeError> {
        let name = name_of(path);
        let root = self
            .nodes
            .add(path, scene.script, scene.owner.resolve(name, argument))?;
        self.replication.instances.insert(root, Instance::new());
        for synchronizer in scene.synchronizers {
            let owner = synchronizer
                .owner
                .unwrap_or(scene.owner)
                .resolve(name, argument);
            let added = self
                .nodes
                .add(&join(path, synchronizer.path), synchronizer.script, owner);
            let node = added.inspect_err(|_| self.discard(root))?;
            self.replication
                .synchronizers
                .insert(node, State::new(root, synchronizer));
            self.replication
                .instances
                .entry(root)
                .and_modify(|instance| instance.synchronizers.push(node));
        }
        for declared in scene.nodes {
            let owner = declared
                .owner
                .unwrap_or(scene.owner)
                .resolve(name, argument);
            self.add_scene_node(root, path, declared, owner)
                .inspect_err(|_| self.discard(root))?;
        }
        if let Some(instance) = self.replication.instances.get_mut(&root) {
            let declared = scene
                .synchronizers
                .iter()
                .map(|node| node.owner)
                .chain(scene.nodes.iter().map(|node| node.owner));
            let nodes = instance
                .synchronizers
                .iter()
                .chain(&instance.nodes)
                .copied()
                .zip(declared)
                .chain([(root, None)]);
            let followers = nodes.filter_map(|(node, owner)| match owner.unwrap_or(scene.owner) {
                Owner::Property(name) => Some((node, name)),
                _ => None,
            });
            instance.followers = followers.collect();
        }
        Ok(root)
    }

    fn add_scene_node(
        &mut self,
        root: NodeId,
        root_path: &str,
        declared: &Node,
        owner: Id,
    ) -> Result<(), NodeError> {
        let script = declared
            .spawner
            .map_or(declared.script, |(_, spawner)| spawner.script);
        let node = match declared.path {
            "." => root,
            path => self.nodes.add(&join(root_path, path), script, owner)?,
        };
        self.replication
            .instances
            .entry(root)
            .and_modify(|instance| instance.nodes.push(node));
        if let Some((spawn_path, spawner)) = declared.spawner {
            let state = SpawnerState::new(spawner, resolve(root_path, spawn_path)?);
            self.replication.spawners.insert(node, state);
        }
        Ok(())
    }

    /// Undoes [`Self::instantiate`].
    pub(super) fn discard(&mut self, root: NodeId) {
        let instance = self.replication.instances.remove(&root);
        for node in instance
            .into_iter()
            .flat_map(|instance| [instance.synchronizers, instance.nodes].concat())
            .chain([root])
        {
            self.replication.synchronizers.remove(&node);
            self.replication.spawners.remove(&node);
            self.nodes.remove(node);
        }
    }
}
