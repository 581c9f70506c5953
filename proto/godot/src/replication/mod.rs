//! Godot 4's spawners and synchronizers: the scenes of a session.

mod instantiate;
mod node_path;
mod properties;
mod receive;
mod scene;
mod spawn;
mod state;
mod synchronize;
pub(super) mod wire;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use node_path::join;
pub use receive::Change;
pub use scene::{Node, Owner, Property, Scene, SceneSource, Source, Spawner, Synchronizer};
use state::State;

use super::packet::Envelope;
use super::session::nodes::check_path;
use super::session::outbox::Policy;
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
    function: Option<Box<SpawnFunction>>,
    /// How many of its nodes there are.
    spawned: usize,
}

type SpawnFunction = dyn Fn(Variant<'_>) -> Option<&'static Scene> + Send + Sync;

/// A scene in the tree.
struct Instance {
    synchronizers: Vec<NodeId>,
    /// Its spawners and other declared nodes.
    nodes: Vec<NodeId>,
    /// Its nodes whose authority is a property, and the name of that.
    followers: Vec<(NodeId, &'static str)>,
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
        self.replication
            .spawners
            .insert(node, SpawnerState::new(spawner, spawn_path.into()));
        Ok(node)
    }

    /// Gives a declared spawner a `spawn_function` in place of its own: says which scene the game
    /// makes of an argument.
    pub fn set_spawn_function(
        &mut self,
        spawner: NodeId,
        function: impl Fn(Variant<'_>) -> Option<&'static Scene> + Send + Sync + 'static,
    ) -> Result<(), ReplicationError> {
        let state = self.replication.spawners.get_mut(&spawner);
        state.ok_or(ReplicationError::NoSuchSpawner)?.function = Some(Box::new(function));
        Ok(())
    }

    /// Declares a scene that every peer has at `path` without its being spawned, and returns its root.
    /// In Godot 3 it can have only plain nodes.
    pub fn add_scene(
        &mut self,
        path: &str,
        scene: &'static Scene,
    ) -> Result<NodeId, ReplicationError> {
        if !scene.synchronizers.is_empty() || scene.nodes.iter().any(|node| node.spawner.is_some())
        {
            self.require_godot_4()?;
        }
        let root = self.instantiate(path, scene, Variant::Nil)?;
        self.show_unspawned(root);
        Ok(root)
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

    /// `node` is about to pass to `authority`. As in Godot, a synchronizer that changes hands starts
    /// afresh: peers forget the number that its spawn gave it.
    pub(super) fn restart_synchronizer(&mut self, node: NodeId, authority: Id) {
        if self.authority(node) != Some(authority)
            && let Some(net_id) = self
                .replication
                .synchronizers
                .get_mut(&node)
                .and_then(State::restart)
        {
            self.replication.by_net_id.remove(&net_id);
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
            replication
                .spawners
                .entry(origin.spawner)
                .and_modify(|state| state.spawned -= 1);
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
        let sent = self.send_update(host, peer, Transfer::RELIABLE, update, Policy::Wait);
        self.network.close_if_failed(host, peer, sent);
    }
}

impl Instance {
    fn new() -> Self {
        Self {
            synchronizers: Vec::new(),
            nodes: Vec::new(),
            followers: Vec::new(),
            origin: None,
            is_public: true,
            exceptions: BTreeSet::new(),
            viewers: BTreeSet::new(),
        }
    }
}

impl SpawnerState {
    fn new(spawner: &'static Spawner, parent: String) -> Self {
        Self {
            spawner,
            parent,
            function: None,
            spawned: 0,
        }
    }

    fn scene(&self, source: Source<'_>) -> Option<&'static Scene> {
        match (&self.function, source) {
            (Some(function), Source::Custom(argument)) => function(argument),
            _ => self.spawner.scene(source),
        }
    }

    /// The path of a node that it is to spawn.
    fn path_of(&self, name: &str) -> Result<String, NodeError> {
        if self.spawner.limit != 0 && self.spawned >= self.spawner.limit {
            return Err(NodeError::SpawnLimit);
        }
        if name.contains(['/', '@', '.']) {
            return Err(NodeError::InvalidPath);
        }
        Ok(join(&self.parent, name))
    }
}
