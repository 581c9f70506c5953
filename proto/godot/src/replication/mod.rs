//! Godot 4's spawners and synchronizers: the scenes of a session, and their properties.

mod receive;
mod scene;
mod spawn;
mod state;
mod synchronize;
pub(super) mod wire;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

pub use receive::Change;
pub use scene::{Owner, Property, Scene, Source, Spawner, Synchronizer};
use state::State;

use super::packet::Envelope;
use super::session::nodes::check_path;
use super::storage::Storage;
use super::{
    EncodeError, Id, NodeError, NodeId, Session, Target, Transfer, Value, Variant, Version,
};
use senet_transport::Transport;

/// Why a scene could not be added, spawned or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ReplicationError {
    /// The session is for Godot 3.
    #[error("spawners and synchronizers came with Godot 4")]
    NeedsGodot4,
    /// One of its nodes could not be added.
    #[error(transparent)]
    Node(#[from] NodeError),
    /// The node is not a spawner.
    #[error("no such spawner")]
    NoSuchSpawner,
    /// The node is not a scene's root, or the spawner has no such scene.
    #[error("no such scene")]
    NoSuchScene,
    /// The scene has no property of that name.
    #[error("no such property")]
    NoSuchProperty,
    /// Another peer is the authority of the spawner, or of the property's synchronizer.
    #[error("another peer is the authority")]
    NotAuthority,
    /// This property is sent on spawning, and was given no value.
    #[error("the property {0} needs a value to spawn with")]
    MissingValue(&'static str),
    /// A value could not be written, or is longer than a packet may be.
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

#[derive(Default)]
pub struct Replication {
    spawners: BTreeMap<NodeId, SpawnerState>,
    /// By root.
    instances: BTreeMap<NodeId, Instance>,
    synchronizers: BTreeMap<NodeId, State>,
    /// The roots and synchronizers that peers' spawn messages have numbered.
    by_net_id: BTreeMap<(Id, u32), NodeId>,
    last_net_id: u32,
    sync_counters: BTreeMap<Id, u16>,
}

/// A spawner, and the path that it spawns below.
struct SpawnerState {
    spawner: &'static Spawner,
    parent: String,
}

/// A scene in the tree.
struct Instance {
    synchronizers: Vec<NodeId>,
    origin: Option<Origin>,
    is_public: bool,
    /// The peers for whom the opposite of `is_public` holds.
    exceptions: BTreeSet<Id>,
    /// The peers that see it now. If we spawned it, they have been sent that.
    viewers: BTreeSet<Id>,
}

/// Where a spawned scene came from.
struct Origin {
    spawner: NodeId,
    by: Id,
    net_id: u32,
    /// Kept for late joiners, if we spawned it.
    source: Option<OwnedSource>,
}

enum OwnedSource {
    Listed(u8),
    Custom(Value),
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Declares the `MultiplayerSpawner` at `path`, whose nodes go below `spawn_path`. Both start
    /// below the multiplayer root. Its authority is the server.
    pub fn add_spawner(
        &mut self,
        path: &str,
        spawn_path: &str,
        spawner: &'static Spawner,
    ) -> Result<NodeId, ReplicationError> {
        self.require_godot_4()?;
        check_path(spawn_path)?;
        let node = self.add_node(path, spawner.script)?;
        self.replication.spawners.insert(
            node,
            SpawnerState {
                spawner,
                parent: spawn_path.into(),
            },
        );
        Ok(node)
    }

    /// Declares a scene that every peer has at `path` without its being spawned, and returns its root.
    pub fn add_scene(
        &mut self,
        path: &str,
        scene: &'static Scene,
    ) -> Result<NodeId, ReplicationError> {
        self.require_godot_4()?;
        let root = self.instantiate(path, scene, Variant::Nil)?;
        self.show_unspawned(root);
        Ok(root)
    }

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
        let bytes = self.within_limit(wire::compact(value.into())?)?;
        if let Some(state) = self.replication.synchronizers.get_mut(&synchronizer) {
            state.set(index, &bytes);
        }
        Ok(())
    }

    fn find_property(&self, root: NodeId, name: &str) -> Result<(NodeId, usize), ReplicationError> {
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

    /// The synchronizers of the scene at `root`, in the order of the tree.
    fn states(&self, root: NodeId) -> impl Iterator<Item = (NodeId, &State)> {
        let nodes = self
            .replication
            .instances
            .get(&root)
            .into_iter()
            .flat_map(|instance| &instance.synchronizers);
        nodes.filter_map(|&node| Some((node, self.replication.synchronizers.get(&node)?)))
    }

    fn owns(&self, node: NodeId) -> bool {
        self.authority(node) == Some(self.id())
    }

    fn require_godot_4(&self) -> Result<(), ReplicationError> {
        match self.config().version {
            Version::V3 => Err(ReplicationError::NeedsGodot4),
            Version::V4 => Ok(()),
        }
    }

    fn within_limit(&self, bytes: Vec<u8>) -> Result<Vec<u8>, EncodeError> {
        match bytes.len() + Envelope::RELAY_LEN {
            needed if needed > self.network.max_packet() => Err(EncodeError::TooLarge { needed }),
            _ => Ok(bytes),
        }
    }

    /// Adds a scene's nodes, or none of them. Nobody sees it yet.
    fn instantiate(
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
                .insert(node, State::new(root, synchronizer.properties));
            self.replication
                .instances
                .entry(root)
                .and_modify(|instance| instance.synchronizers.push(node));
        }
        Ok(root)
    }

    /// Undoes [`Self::instantiate`].
    fn discard(&mut self, root: NodeId) {
        let instance = self.replication.instances.remove(&root);
        for node in instance
            .into_iter()
            .flat_map(|instance| instance.synchronizers)
            .chain([root])
        {
            self.replication.synchronizers.remove(&node);
            self.nodes.remove(node);
        }
    }

    /// `node` has left the tree.
    pub(super) fn stop_replicating(&mut self, host: &mut impl Transport<Peer = P>, node: NodeId) {
        let replication = &mut self.replication;
        if let Some(net_id) = replication
            .synchronizers
            .remove(&node)
            .and_then(|state| state.net_id)
        {
            replication.by_net_id.remove(&net_id);
        }
        if let Some(Instance {
            origin: Some(origin),
            viewers,
            ..
        }) = replication.instances.remove(&node)
        {
            replication.by_net_id.remove(&(origin.by, origin.net_id));
            if origin.by == self.id() {
                for peer in viewers {
                    self.send_internal_update(
                        host,
                        peer,
                        &wire::Update::Despawn {
                            net_id: origin.net_id,
                        },
                    );
                }
            }
        }
        if self.replication.spawners.remove(&node).is_some() {
            self.remove_spawned(host, |origin| origin.spawner == node);
        }
    }

    /// `gone` have left the game. Returns the roots that they had spawned.
    pub(super) fn forget_peers(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        gone: Target,
    ) -> Vec<NodeId> {
        let (us, stays) = (self.id(), |peer: &Id| !gone.includes(*peer));
        self.replication.sync_counters.retain(|peer, _| stays(peer));
        for instance in self.replication.instances.values_mut() {
            instance.viewers.retain(stays);
            instance.exceptions.retain(stays);
        }
        for state in self.replication.synchronizers.values_mut() {
            state.delivered.retain(|peer, _| stays(peer));
            state.latest_sync.take_if(|(peer, _)| !stays(peer));
        }
        self.remove_spawned(host, |origin| origin.by != us && gone.includes(origin.by))
    }

    fn remove_spawned(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        is_removed: impl Fn(&Origin) -> bool,
    ) -> Vec<NodeId> {
        let instances = self.replication.instances.iter();
        let roots =
            instances.filter(|(_, instance)| instance.origin.as_ref().is_some_and(&is_removed));
        let roots: Vec<_> = roots.map(|(&root, _)| root).collect();
        for &root in &roots {
            // One below another has gone with it.
            let _ = self.remove_node(host, root);
        }
        roots
    }

    fn send_internal_update(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        update: &wire::Update<'_>,
    ) {
        let sent = self.send_update(host, peer, Transfer::RELIABLE, update);
        self.network.close_if_failed(host, peer, sent);
    }
}

impl Instance {
    fn new() -> Self {
        Self {
            synchronizers: Vec::new(),
            origin: None,
            is_public: true,
            exceptions: BTreeSet::new(),
            viewers: BTreeSet::new(),
        }
    }
}

impl SpawnerState {
    /// The path of a node that it spawns.
    fn path_of(&self, name: &str) -> Result<String, NodeError> {
        if name.contains(['/', '@', '.']) {
            return Err(NodeError::InvalidPath);
        }
        Ok(join(&self.parent, name))
    }
}

fn join(parent: &str, child: &str) -> String {
    if parent == "." {
        child.into()
    } else {
        [parent, child].join("/")
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
