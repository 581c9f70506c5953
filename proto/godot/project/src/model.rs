//! What has been read, in a form that can be reported, declared or written as code.

use senet_godot::Owner;

#[derive(Clone, Debug)]
pub struct Rpc {
    pub name: String,
    pub kind: RpcKind,
    pub mode: RpcMode,
    pub call_local: bool,
    pub transfer: TransferMode,
    pub channel: u8,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RpcKind {
    NodeConfig,
    Method,
    Property,
}

#[derive(Clone, Copy, Debug)]
pub enum RpcMode {
    AnyPeer,
    Authority,
    Master,
}

impl RpcMode {
    /// The name of its constructor of `Rpc`.
    pub fn name(self) -> &'static str {
        match self {
            Self::AnyPeer => "any_peer",
            Self::Authority => "authority",
            Self::Master => "master",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum TransferMode {
    Reliable,
    Unreliable,
    UnreliableOrdered,
}

impl TransferMode {
    /// Godot's word, and in capitals that of `Transfer`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reliable => "reliable",
            Self::Unreliable => "unreliable",
            Self::UnreliableOrdered => "unreliable_ordered",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub type_name: Option<String>,
    pub has_default: bool,
}

#[derive(Debug)]
pub struct Scene {
    pub root_name: String,
    /// The root, whose path is `.`, then each node that the network sees, in the order of the tree.
    pub nodes: Vec<Node>,
}

impl Scene {
    /// The scenes that its spawners make.
    pub fn spawned(&self) -> impl Iterator<Item = &String> {
        let spawners = self.nodes.iter().filter_map(|node| match &node.role {
            Role::Spawner(spawner) => Some(spawner),
            _ => None,
        });
        spawners.flat_map(|spawner| spawner.scenes.iter().chain(&spawner.custom))
    }

    pub fn has_network(&self) -> bool {
        self.nodes
            .iter()
            .any(|node| node.script.is_some() || !matches!(node.role, Role::Plain))
    }
}

#[derive(Debug)]
pub struct Node {
    pub path: String,
    /// Its script, if that has RPCs.
    pub script: Option<String>,
    pub owner: NodeOwner,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub enum NodeOwner {
    Fixed(Owner),
    /// `Owner::Property`, with a name that is not static yet.
    Property(String),
}

#[derive(Debug)]
pub enum Role {
    Plain,
    Spawner(Spawner),
    Synchronizer(Synchronizer),
}

#[derive(Debug)]
pub struct Spawner {
    pub spawn_path: String,
    pub scenes: Vec<String>,
    /// The scene that its `spawn_function` makes.
    pub custom: Option<String>,
    pub limit: usize,
}

#[derive(Debug)]
pub struct Synchronizer {
    pub root: String,
    pub properties: Vec<Property>,
}

#[derive(Debug)]
pub struct Property {
    /// From the scene's root: `position`, `Inputs:motion`.
    pub name: String,
    pub mode: ReplicationMode,
    pub on_spawn: bool,
    pub type_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicationMode {
    Never,
    Always,
    OnChange,
}

impl ReplicationMode {
    /// The name of its constructor of `Property`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Never => "spawn_only",
            Self::Always => "always",
            Self::OnChange => "on_change",
        }
    }
}
