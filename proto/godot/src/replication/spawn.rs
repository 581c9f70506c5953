//! Spawning, and who sees which scene. A peer is sent a spawn when it comes to see one of ours.

use alloc::vec::Vec;

use super::node_path::name_of;
use super::state::Selection;
use super::wire::{BY_PATH, Spawn, Update};
use super::{Origin, OwnedSource, ReplicationError, Source};
use crate::packet::Message;
use crate::session::outbox::Policy;
use crate::storage::Storage;
use crate::{Id, NodeId, Session, Target, Variant};
use senet_transport::Transport;

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Spawns a node named `name` for the peers of `visible_to`, late joiners included, and returns it.
    ///
    /// We must be the spawner's authority. `values` sets properties, and must cover those that we
    /// send on spawning. To despawn it, [`remove_node`](Self::remove_node).
    pub fn spawn(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        visible_to: Target,
        spawner: NodeId,
        source: Source<'_>,
        name: &str,
        values: &[(&str, Variant<'_>)],
    ) -> Result<NodeId, ReplicationError> {
        let spawner_state = self
            .replication
            .spawners
            .get(&spawner)
            .ok_or(ReplicationError::NoSuchSpawner)?;
        if !self.owns(spawner) {
            return Err(ReplicationError::NotAuthority);
        }
        let scene = spawner_state
            .scene(source)
            .ok_or(ReplicationError::NoSuchScene)?;
        let root = self.instantiate(&spawner_state.path_of(name)?, scene, source.argument())?;
        self.prepare(root, spawner, source, values)
            .inspect_err(|_| self.discard(root))?;

        self.replication
            .spawners
            .entry(spawner)
            .and_modify(|state| state.spawned += 1);
        if let Some(instance) = self.replication.instances.get_mut(&root) {
            instance.is_public = false;
        }
        self.set_visibility(host, root, visible_to, true)?;
        Ok(root)
    }

    /// Gives a new scene its values and its numbers, and checks that it can be sent.
    fn prepare(
        &mut self,
        root: NodeId,
        spawner: NodeId,
        source: Source<'_>,
        values: &[(&str, Variant<'_>)],
    ) -> Result<(), ReplicationError> {
        for &(name, value) in values {
            self.set_property(root, name, value)?;
        }
        let source = match source {
            Source::Listed(index) => OwnedSource::Listed(index),
            Source::Custom(argument) => {
                // Copying recurses, so the depth is checked first.
                super::wire::compact(argument)?;
                OwnedSource::Custom(argument.into())
            }
        };
        let (us, net_id) = (self.id(), self.replication.last_net_id + 1);
        let owned: Vec<_> = self
            .states(root)
            .filter(|&(node, state)| state.is_in_spawn && self.owns(node))
            .map(|(node, _)| node)
            .collect();
        let replication = &mut self.replication;
        replication.last_net_id = net_id;
        for node in owned {
            replication.last_net_id += 1;
            replication
                .synchronizers
                .entry(node)
                .and_modify(|state| state.net_id = Some((us, replication.last_net_id)));
        }
        let origin = Origin {
            spawner,
            by: us,
            net_id,
            source: Some(source),
        };
        replication
            .instances
            .entry(root)
            .and_modify(|instance| instance.origin = Some(origin));
        self.spawn_message(root).map(drop)
    }

    /// The message that spawns `root` as it is now, and its spawner; nothing if it is not ours.
    fn spawn_message(
        &mut self,
        root: NodeId,
    ) -> Result<Option<(NodeId, Vec<u8>)>, ReplicationError> {
        let origin = self
            .replication
            .instances
            .get(&root)
            .and_then(|instance| instance.origin.as_ref());
        let Some(Origin {
            spawner,
            net_id,
            source: Some(source),
            ..
        }) = origin
        else {
            return Ok(None);
        };
        let (_, spawner_id) = self
            .nodes
            .cached(*spawner)
            .ok_or(ReplicationError::NoSuchSpawner)?;

        let (mut synchronizers, mut state) = (Vec::new(), Vec::new());
        let nodes = self
            .replication
            .instances
            .get(&root)
            .map_or(&[][..], |instance| &instance.synchronizers);
        for &node in nodes {
            let Some(synchronizer) = self
                .replication
                .synchronizers
                .get(&node)
                .filter(|state| state.is_in_spawn && self.owns(node))
            else {
                continue;
            };
            // One that has changed hands goes by its path, for the peers that saw that happen.
            let by_path = || self.nodes.cached(node).map(|(_, id)| BY_PATH | id);
            synchronizers.extend(synchronizer.net_id.map(|(_, id)| id).or_else(by_path));
            state.extend(
                synchronizer
                    .write(Selection::Spawn)
                    .map_err(ReplicationError::MissingValue)?,
            );
        }
        let source = match source {
            OwnedSource::Listed(index) => Source::Listed(*index),
            OwnedSource::Custom(argument) => Source::Custom(argument.into()),
        };
        let name = name_of(self.nodes.path(root));
        let spawn = Spawn {
            spawner: spawner_id,
            net_id: *net_id,
            synchronizers,
            name,
            source,
            state: &state,
        };
        Ok(Some((
            *spawner,
            self.within_limit(Update::Spawn(spawn).to_bytes()?)?,
        )))
    }

    /// Shows or hides the scene at `root`, with all below it, to the peers of `target`. Any target
    /// but a single peer also decides for late joiners.
    ///
    /// A peer gets no syncs and no calls for a scene that it does not see. If we spawned the scene,
    /// it is spawned and despawned there to match.
    pub fn set_visibility(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        root: NodeId,
        target: Target,
        visible: bool,
    ) -> Result<(), ReplicationError> {
        let instance = self
            .replication
            .instances
            .get_mut(&root)
            .ok_or(ReplicationError::NoSuchScene)?;
        let single = match target {
            Target::All => None,
            Target::Peer(peer) => Some((peer, visible)),
            Target::AllBut(peer) => Some((peer, instance.is_meant_for(peer))),
        };
        if !matches!(target, Target::Peer(_)) {
            instance.is_public = visible;
            instance.exceptions.clear();
        }
        match single {
            Some((peer, visible)) if visible == instance.is_public => {
                _ = instance.exceptions.remove(&peer)
            }
            Some((peer, _)) => _ = instance.exceptions.insert(peer),
            None => {}
        }

        let subtree = [&[root], self.nodes.below(root)].concat();
        for peer in self
            .peers()
            .filter(|&peer| target.includes(peer))
            .collect::<Vec<_>>()
        {
            self.update_view(host, peer, &subtree, Policy::Wait);
        }
        Ok(())
    }

    /// Brings a newcomer up to date.
    pub(crate) fn show_scenes(&mut self, host: &mut impl Transport<Peer = P>, peer: Id) {
        let roots: Vec<_> = self.replication.instances.keys().copied().collect();
        self.update_view(host, peer, &roots, Policy::CatchUp);
    }

    /// Shows a new scene that needs no spawn message from us.
    pub(super) fn show_unspawned(&mut self, root: NodeId) {
        let viewers = self
            .peers()
            .filter(|&peer| self.should_see(peer, root))
            .collect();
        self.replication
            .instances
            .entry(root)
            .and_modify(|instance| instance.viewers = viewers);
    }

    /// Makes `peer` see those of `nodes` that it should. Parents must come before their children.
    fn update_view(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        nodes: &[NodeId],
        policy: Policy,
    ) {
        for &root in nodes.iter().rev() {
            if !self.should_see(peer, root) {
                self.hide(host, peer, root);
            }
        }
        for &root in nodes {
            if self.should_see(peer, root) {
                self.show(host, peer, root, policy);
            }
        }
    }

    fn show(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        root: NodeId,
        policy: Policy,
    ) {
        let instance = self.replication.instances.get_mut(&root);
        if !instance.is_some_and(|instance| instance.viewers.insert(peer)) {
            return;
        }
        match self.spawn_message(root) {
            Ok(None) => {}
            Ok(Some((spawner, message))) => {
                let announced = self.announce_to(host, peer, spawner, policy);
                self.network.close_if_failed(host, peer, announced);
                self.network
                    .send_internal(host, peer, &Message::Replication(&message), policy);
            }
            // `spawn` checked all else, so the values have since outgrown a packet.
            Err(_) => self.network.close_link_to(host, peer),
        }
    }

    fn hide(&mut self, host: &mut impl Transport<Peer = P>, peer: Id, root: NodeId) {
        let Some(instance) = self.replication.instances.get_mut(&root) else {
            return;
        };
        if !instance.viewers.remove(&peer) {
            return;
        }
        for node in &instance.synchronizers {
            self.replication
                .synchronizers
                .entry(*node)
                .and_modify(|state| _ = state.delivered.remove(&peer));
        }
        if let Some(Origin {
            net_id,
            source: Some(_),
            ..
        }) = instance.origin
        {
            self.send_internal_update(host, peer, &Update::Despawn { net_id });
        }
    }

    /// The scenes that `node` is in, from the inside out.
    fn enclosing(&self, node: NodeId) -> impl Iterator<Item = &super::Instance> {
        let path = Some(self.nodes.path(node)).filter(|_| !self.replication.instances.is_empty());
        core::iter::successors(path, |path| Some(path.rsplit_once('/')?.0))
            .filter_map(|path| self.replication.instances.get(&self.nodes.find(path)?))
    }

    fn should_see(&self, peer: Id, node: NodeId) -> bool {
        self.enclosing(node)
            .all(|instance| instance.is_meant_for(peer))
    }

    pub(crate) fn sees(&self, peer: Id, node: NodeId) -> bool {
        self.enclosing(node)
            .next()
            .is_none_or(|instance| instance.viewers.contains(&peer))
    }
}

impl super::Instance {
    fn is_meant_for(&self, peer: Id) -> bool {
        self.is_public != self.exceptions.contains(&peer)
    }
}
