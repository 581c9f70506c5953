//! A project as the declarations that a session takes.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use senet_godot::{
    Node, Owner, Property, ReplicationError, Rpc, Scene, SceneSource, Script, Session, Source,
    Spawner, Storage, Synchronizer, Transfer,
};

use crate::Project;
use crate::model::{self, NodeOwner, ReplicationMode, Role, RpcKind, RpcMode, TransferMode};

type Scenes = OnceLock<BTreeMap<String, &'static Scene>>;

/// The scenes and scripts of a [`Project`], for any number of sessions.
#[derive(Clone, Debug)]
pub struct Declarations {
    startup: Vec<(String, String)>,
    scenes: &'static Scenes,
    scripts: BTreeMap<String, &'static Script>,
}

/// A spawner's scenes, found by name when they are needed, since a scene may spawn itself.
struct Spawnable {
    listed: Vec<String>,
    custom: Option<String>,
    scenes: &'static Scenes,
}

impl SceneSource for Spawnable {
    fn scene(&self, source: Source<'_>) -> Option<&'static Scene> {
        let file = match source {
            Source::Listed(index) => self.listed.get(usize::from(index)),
            Source::Custom(_) => self.custom.as_ref(),
        };
        self.scenes.get()?.get(file?).copied()
    }
}

impl Project {
    /// Makes the declarations. Their memory is never freed, so keep them rather than call this again.
    pub fn declare(&self) -> Declarations {
        let scripts = self
            .scripts
            .iter()
            .map(|(file, rpcs)| (file.clone(), Script::leak(rpcs.iter().map(rpc))));
        let declarations = Declarations {
            startup: self.startup.clone(),
            scenes: leak(Scenes::new()),
            scripts: scripts.collect(),
        };
        declarations.scenes.get_or_init(|| {
            self.scenes
                .iter()
                .map(|(file, scene)| (file.clone(), declarations.make_scene(scene)))
                .collect()
        });
        declarations
    }
}

impl Declarations {
    /// Adds the nodes that the game starts with: its autoloads, and its main scene.
    pub fn start<S: Storage, P: Copy + Ord>(
        &self,
        session: &mut Session<S, P>,
    ) -> Result<(), ReplicationError> {
        for (name, file) in &self.startup {
            session.add_scene(name, self.scene(file).ok_or(ReplicationError::NoSuchScene)?)?;
        }
        Ok(())
    }

    /// The scene in a file such as `res://world.tscn`, for `Session::add_scene`.
    ///
    /// A property is named by its path from the root: `position`, `Inputs:motion`.
    pub fn scene(&self, file: &str) -> Option<&'static Scene> {
        self.scenes.get()?.get(file).copied()
    }

    /// The RPCs in a file such as `res://chat.gd`, if it has any, for `Session::add_node`.
    pub fn script(&self, file: &str) -> Option<&'static Script> {
        self.scripts.get(file).copied()
    }

    fn make_scene(&self, scene: &model::Scene) -> &'static Scene {
        let script_of = |node: &model::Node| {
            node.script
                .as_ref()
                .and_then(|file| self.script(file))
                .unwrap_or(Script::EMPTY)
        };
        let (mut synchronizers, mut nodes) = (Vec::new(), Vec::new());
        for node in &scene.nodes {
            let (path, script, owner) = (text(&node.path), script_of(node), owner(&node.owner));
            match &node.role {
                Role::Plain if path == "." => {}
                Role::Plain => nodes.push(Node::new(path, script).with_owner(owner)),
                Role::Spawner(found) => {
                    let source = leak(Spawnable {
                        listed: found.scenes.clone(),
                        custom: found.custom.clone(),
                        scenes: self.scenes,
                    });
                    let spawner = Spawner::new(&[])
                        .with_source(source)
                        .with_script(script)
                        .with_limit(found.limit);
                    nodes.push(
                        Node::spawner(path, text(&found.spawn_path), leak(spawner))
                            .with_owner(owner),
                    );
                }
                Role::Synchronizer(found) => {
                    let synchronizer = Synchronizer::new(
                        path,
                        Vec::from_iter(found.properties.iter().map(property)).leak(),
                    );
                    synchronizers.push(
                        synchronizer
                            .with_root(text(&found.root))
                            .with_script(script)
                            .with_owner(owner),
                    );
                }
            }
        }
        let root = &scene.nodes[0];
        leak(
            Scene::new(synchronizers.leak())
                .with_nodes(nodes.leak())
                .with_script(script_of(root))
                .with_owner(owner(&root.owner)),
        )
    }
}

fn rpc(found: &model::Rpc) -> Rpc {
    let new = match found.mode {
        RpcMode::AnyPeer => Rpc::any_peer,
        RpcMode::Authority => Rpc::authority,
        RpcMode::Master => Rpc::master,
    };
    let transfer = match found.transfer {
        TransferMode::Reliable => Transfer::RELIABLE,
        TransferMode::Unreliable => Transfer::UNRELIABLE,
        TransferMode::UnreliableOrdered => Transfer::UNRELIABLE_ORDERED,
    };
    let rpc = new(text(&found.name)).with_transfer(transfer.with_channel(found.channel));
    let rpc = if found.call_local {
        rpc.with_call_local()
    } else {
        rpc
    };
    match found.kind {
        RpcKind::NodeConfig => rpc.with_node_config(),
        RpcKind::Method => rpc,
        RpcKind::Property => rpc.as_property(),
    }
}

fn property(found: &model::Property) -> Property {
    let new = match found.mode {
        ReplicationMode::Never => Property::spawn_only,
        ReplicationMode::Always => Property::always,
        ReplicationMode::OnChange => Property::on_change,
    };
    let property = new(text(&found.name));
    if found.on_spawn {
        property
    } else {
        property.without_spawn()
    }
}

fn owner(found: &NodeOwner) -> Owner {
    match found {
        &NodeOwner::Fixed(owner) => owner,
        NodeOwner::Property(name) => Owner::Property(text(name)),
    }
}

fn text(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
