//! What the network sees of one scene's tree.

use std::collections::{BTreeMap, BTreeSet};

use senet_godot::Owner;

use crate::files::{Files, Resource, normalize};
use crate::gdscript::{Action, Authority, SceneRef, Setup};
use crate::model::{
    Node, NodeOwner, Property, ReplicationMode, Role, Scene, Spawner, Synchronizer,
};
use crate::reader::Override;
use crate::resource::Section;
use crate::scripts::Script;
use crate::tree::{ROOT, Tree};
use crate::{Error, Finding};

/// Godot's limits.
const MAX_SPAWNABLE: usize = 255;
const MAX_ON_CHANGE: usize = 64;

pub struct SceneBuilder<'a> {
    files: &'a Files,
    scripts: &'a BTreeMap<String, Script>,
    tree: &'a Tree<'a>,
    unknowns: &'a mut BTreeSet<Finding>,
    /// By index in the tree.
    nodes: Vec<Node>,
}

impl<'a> SceneBuilder<'a> {
    pub fn build(
        files: &'a Files,
        scripts: &'a BTreeMap<String, Script>,
        tree: &'a Tree<'a>,
        overrides: &[(&str, &Override)],
        unknowns: &'a mut BTreeSet<Finding>,
    ) -> Result<Scene, Error> {
        let mut builder = Self {
            files,
            scripts,
            tree,
            unknowns,
            nodes: Vec::new(),
        };
        builder.nodes = (0..tree.nodes.len())
            .map(|node| builder.read_node(node))
            .collect();
        let overrides = overrides.iter().map(|&(path, change)| {
            Ok((
                tree.find(ROOT, path)
                    .ok_or_else(|| Error::NoSuchTarget(format!("node {path}")))?,
                change,
            ))
        });
        let overrides = overrides.collect::<Result<Vec<_>, Error>>()?;
        builder.follow_scripts(&overrides);
        for (node, change) in overrides {
            builder.apply(node, change)?;
        }
        builder.finish()
    }

    fn remark(&mut self, node: usize, message: impl Into<String>) {
        let (file, line) = self.tree.nodes[node].place;
        self.unknowns.insert(Finding::new(file, line, message));
    }

    fn script(&self, node: usize) -> Option<&'a Script> {
        self.scripts.get(&self.tree.nodes[node].script(self.files)?)
    }

    fn read_node(&mut self, node: usize) -> Node {
        let key = self.tree.nodes[node].script(self.files);
        if let Some(key) = key.as_ref().filter(|&key| !self.scripts.contains_key(key)) {
            self.remark(
                node,
                format!(
                    "{key} is missing, or is not GDScript; give its RPCs to `Reader::with_rpcs`"
                ),
            );
        }
        let role = match self.tree.nodes[node].class {
            "MultiplayerSpawner" => self.read_spawner(node).map(Role::Spawner),
            "MultiplayerSynchronizer" => self.read_synchronizer(node).map(Role::Synchronizer),
            _ => None,
        };
        Node {
            path: self.tree.path(node),
            script: key.filter(|_| {
                self.script(node)
                    .is_some_and(|script| !script.rpcs.is_empty())
            }),
            owner: NodeOwner::Fixed(Owner::Server),
            role: role.unwrap_or(Role::Plain),
        }
    }

    /// Where `path` leads from `node`, written from the scene's root. It may lead out of the scene.
    fn follow(&self, node: usize, path: &str) -> String {
        match self.tree.find(node, path) {
            Some(found) => self.tree.path(found),
            None if path.starts_with('/') => path.into(),
            None => normalize(&format!("{}/{path}", self.tree.path(node))),
        }
    }

    fn read_spawner(&mut self, node: usize) -> Option<Spawner> {
        let state = &self.tree.nodes[node];
        let Some(spawn_path) = state.text("spawn_path").filter(|path| !path.is_empty()) else {
            self.remark(
                node,
                "the spawner has no spawn path; declare it with `add_spawner`",
            );
            return None;
        };
        let listed = state
            .fields
            .get("_spawnable_scenes")
            .into_iter()
            .flat_map(|field| field.entry.value.items());
        Some(Spawner {
            spawn_path: self.follow(node, spawn_path),
            scenes: listed
                .filter_map(|scene| Some(self.files.locate(state.place.0, scene.text()?)))
                .collect(),
            custom: None,
            limit: state
                .text("spawn_limit")
                .and_then(|limit| limit.parse().ok())
                .unwrap_or(0),
        })
    }

    fn read_synchronizer(&mut self, node: usize) -> Option<Synchronizer> {
        let state = &self.tree.nodes[node];
        let config = match state
            .fields
            .get("replication_config")
            .and_then(|&field| self.files.resource(field))
        {
            Some(Resource::Embedded(section)) => Some(section),
            Some(Resource::File(file)) => self
                .files
                .documents
                .get(&file)
                .and_then(|document| document.tagged("resource").next()),
            None => None,
        };
        let Some(config) = config else {
            self.remark(
                node,
                "the synchronizer has no replication list that is saved as text",
            );
            return None;
        };
        if state.text("public_visibility") == Some("false") {
            self.remark(node, "visibility is decided in code; use `set_visibility`");
        }
        // A scene that is just a synchronizer has a root only where it is instanced.
        let root_path = state.text("root_path").unwrap_or("..");
        let properties = (0..)
            .map_while(|index| self.read_property(config, index, node, root_path))
            .collect();
        (node != ROOT && !root_path.is_empty()).then(|| Synchronizer {
            root: self.follow(node, root_path),
            properties,
        })
    }

    fn read_property(
        &self,
        config: &Section,
        index: usize,
        synchronizer: usize,
        root_path: &str,
    ) -> Option<Property> {
        let text = |key: &str| {
            config
                .property(&format!("properties/{index}/{key}"))?
                .value
                .text()
        };
        let (path, name) = text("path").map(|path| path.split_once(':').unwrap_or((path, "")))?;
        let path = format!("{root_path}/{}", if path.is_empty() { "." } else { path });
        // Godot 4.0 and 4.1 saved `sync` and `watch`.
        let mode = match (text("replication_mode"), text("sync"), text("watch")) {
            (Some("2"), ..) | (None, _, Some("true")) => ReplicationMode::OnChange,
            (Some("0"), ..) | (None, Some("false"), _) => ReplicationMode::Never,
            _ => ReplicationMode::Always,
        };
        let type_name = self
            .tree
            .find(synchronizer, &path)
            .and_then(|node| self.property_type(node, name));
        Some(Property {
            name: property_name(&self.follow(synchronizer, &path), name),
            mode,
            on_spawn: text("spawn") != Some("false"),
            type_name,
        })
    }

    fn property_type(&self, node: usize, name: &str) -> Option<String> {
        if let Some(declared) = self.script(node).and_then(|script| script.types.get(name)) {
            return Some(declared.clone());
        }
        let class = self.tree.nodes[node].class;
        let built_in = match name.trim_start_matches("global_") {
            "position" | "scale" | "velocity" | "linear_velocity" if class.ends_with("2D") => {
                "Vector2"
            }
            "position" | "scale" | "velocity" | "linear_velocity" | "rotation"
                if class.ends_with("3D") =>
            {
                "Vector3"
            }
            "rotation" if class.ends_with("2D") => "float",
            "visible" => "bool",
            "text" if class.starts_with("Label") => "String",
            _ => return None,
        };
        Some(built_in.into())
    }

    /// Does what the scripts do as the scene enters the tree.
    fn follow_scripts(&mut self, overrides: &[(usize, &Override)]) {
        let order = self.tree.subtree(ROOT);
        let mut setups = Vec::new();
        for (position, &node) in order.iter().enumerate() {
            for setup in self
                .script(node)
                .into_iter()
                .flat_map(|script| &script.setups)
            {
                let time = match setup.function.as_str() {
                    "_init" => (0, position),
                    "_enter_tree" => (1, position),
                    // Children are ready before their parents.
                    "_ready" => (2, order.len() - position),
                    _ => (3, position),
                };
                setups.push((time, node, setup));
            }
        }
        setups.sort_by_key(|&(time, ..)| time);
        for (_, node, setup) in setups {
            let target = setup
                .target
                .as_ref()
                .and_then(|path| self.tree.find(node, path));
            let is_overridden = overrides
                .iter()
                .any(|&(other, change)| Some(other) == target && change.answers(&setup.action));
            if !is_overridden
                && target
                    .and_then(|target| self.follow_setup(node, target, setup))
                    .is_none()
            {
                self.unknowns.insert(setup.otherwise.clone());
            }
        }
    }

    fn follow_setup(&mut self, node: usize, target: usize, setup: &Setup) -> Option<()> {
        match &setup.action {
            Action::SetAuthority { to, is_recursive } => {
                self.set_owner(target, self.owner(node, to.as_ref()?)?, *is_recursive)
            }
            Action::SetSpawnFunction(scene) => {
                self.spawner(target)?.custom =
                    Some(self.scene_path(node, setup, scene.as_ref()?)?)
            }
            Action::AddSpawnableScene(scene) => {
                let scene = self.scene_path(node, setup, scene.as_ref()?)?;
                self.spawner(target)?.scenes.push(scene);
            }
            Action::ConfigureRpc => return None,
        }
        Some(())
    }

    fn owner(&self, node: usize, authority: &Authority) -> Option<NodeOwner> {
        Some(match authority {
            Authority::Server => NodeOwner::Fixed(Owner::Server),
            &Authority::Name {
                of,
                only_if_numeric,
            } => NodeOwner::Fixed(match self.tree.find(node, of)? {
                ROOT if only_if_numeric => Owner::NumericName,
                ROOT => Owner::NamedPeer,
                // The name of a node inside the scene is known now.
                inner
                    if !self.tree.nodes[inner]
                        .name
                        .contains(|digit: char| digit.is_ascii_digit()) =>
                {
                    Owner::Server
                }
                inner if only_if_numeric && self.tree.nodes[inner].name.parse::<i64>().is_err() => {
                    Owner::Server
                }
                _ => return None,
            }),
            Authority::Variable(variable) => {
                let name = property_name(&self.nodes[node].path, variable);
                let is_replicated = self.nodes.iter().any(|node| matches!(&node.role, Role::Synchronizer(found) if found.properties.iter().any(|property| property.name == name)));
                is_replicated.then_some(NodeOwner::Property(name))?
            }
        })
    }

    fn scene_path(&self, node: usize, setup: &Setup, scene: &SceneRef) -> Option<String> {
        match scene {
            SceneRef::Path(path) => Some(self.files.locate(&setup.otherwise.file, path)),
            SceneRef::Exported(variable) => match self
                .files
                .resource(*self.tree.nodes[node].fields.get(variable.as_str())?)?
            {
                Resource::File(file) => Some(file),
                Resource::Embedded(_) => None,
            },
        }
    }

    fn set_owner(&mut self, target: usize, owner: NodeOwner, is_recursive: bool) {
        for node in if is_recursive {
            self.tree.subtree(target)
        } else {
            vec![target]
        } {
            self.nodes[node].owner = owner.clone();
        }
    }

    fn spawner(&mut self, node: usize) -> Option<&mut Spawner> {
        match &mut self.nodes[node].role {
            Role::Spawner(spawner) => Some(spawner),
            _ => None,
        }
    }

    fn apply(&mut self, node: usize, change: &Override) -> Result<(), Error> {
        let no_spawner = Error::NoSuchTarget(format!("spawner {}", self.nodes[node].path));
        match change {
            &Override::Owner(owner) => self.set_owner(node, NodeOwner::Fixed(owner), true),
            Override::SpawnScene(scene) => {
                self.spawner(node).ok_or(no_spawner)?.custom = Some(scene.clone())
            }
            Override::SpawnableScene(scene) => self
                .spawner(node)
                .ok_or(no_spawner)?
                .scenes
                .push(scene.clone()),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Scene, Error> {
        let (mut names, mut nodes) = (BTreeSet::new(), Vec::new());
        let mut by_index: Vec<_> = std::mem::take(&mut self.nodes)
            .into_iter()
            .map(Some)
            .collect();
        for index in self.tree.subtree(ROOT) {
            let Some(mut node) = by_index[index].take() else {
                continue;
            };
            let (file, line) = self.tree.nodes[index].place;
            let invalid = |message| Err(Error::Invalid(Finding::new(file, line, message)));
            match &mut node.role {
                Role::Plain if index != ROOT && node.script.is_none() => continue,
                Role::Plain => {}
                Role::Spawner(spawner) if spawner.scenes.len() > MAX_SPAWNABLE => {
                    return invalid("a spawner lists at most 255 scenes");
                }
                Role::Spawner(spawner) => {
                    for scene in spawner
                        .scenes
                        .iter()
                        .chain(&spawner.custom)
                        .filter(|&scene| !self.files.documents.contains_key(scene))
                    {
                        self.remark(
                            index,
                            format!("{scene} is missing, or is not saved as text"),
                        );
                    }
                }
                Role::Synchronizer(synchronizer) => {
                    if synchronizer
                        .properties
                        .iter()
                        .filter(|property| property.mode == ReplicationMode::OnChange)
                        .count()
                        > MAX_ON_CHANGE
                    {
                        return invalid("at most 64 properties can be sent on change");
                    }
                    // Two synchronizers may list one property, and each needs a name for its copy.
                    for property in synchronizer
                        .properties
                        .iter_mut()
                        .filter(|property| !names.insert(property.name.clone()))
                    {
                        property.name = format!("{}@{}", property.name, node.path);
                    }
                }
            }
            nodes.push(node);
        }
        Ok(Scene {
            root_name: self.tree.nodes[ROOT].name.into(),
            nodes,
        })
    }
}

fn property_name(node: &str, property: &str) -> String {
    if node == "." {
        property.into()
    } else {
        format!("{node}:{property}")
    }
}
