//! Reading a whole project, with what is supplied by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use senet_godot::{Owner, Version};

use crate::files::{Files, SETTINGS};
use crate::gdscript::Action;
use crate::model::{Node, NodeOwner, Role, Scene};
use crate::resource::{Document, Entry};
use crate::scene::SceneBuilder;
use crate::scripts::Scripts;
use crate::tree::Tree;
use crate::{Error, Finding, Project};

/// Reads a [`Project`], and is told what its files do not say.
///
/// Files are named as in Godot, `res://…`, and nodes by their path from a scene's root, which is `.`.
///
/// ```no_run
/// # mod senet_std { pub use senet_godot as godot; }
/// use senet_godot_project::Reader;
/// use senet_std::godot::Owner;
///
/// let project = Reader::new("game")
///     .with_owner("res://player.tscn", "Input", Owner::NamedPeer)
///     .with_spawn_scene("res://world.tscn", "Spawner", "res://player.tscn")
///     .with_rpcs("res://Chat.cs", r#"@rpc("any_peer") func Say(text: String): pass"#)
///     .read()?;
/// # Ok::<(), senet_godot_project::Error>(())
/// ```
#[derive(Debug)]
pub struct Reader {
    folder: PathBuf,
    /// A scene, a node, and what is given for it.
    overrides: Vec<(String, String, Override)>,
    /// A script, GDScript, and whether it stands for `rpc_config`.
    rpcs: Vec<(String, String, bool)>,
}

#[derive(Debug)]
pub(crate) enum Override {
    Owner(Owner),
    SpawnScene(String),
    SpawnableScene(String),
}

impl Override {
    pub fn answers(&self, action: &Action) -> bool {
        matches!(
            (self, action),
            (Self::Owner(_), Action::SetAuthority { .. })
                | (Self::SpawnScene(_), Action::SetSpawnFunction(_))
                | (Self::SpawnableScene(_), Action::AddSpawnableScene(_))
        )
    }
}

impl Reader {
    /// For the project in a folder, or that of a `project.godot`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let folder = if path.ends_with("project.godot") {
            path.with_file_name(".")
        } else {
            path.into()
        };
        Self {
            folder,
            overrides: Vec::new(),
            rpcs: Vec::new(),
        }
    }

    /// The authority of `node`, and of all below it, as the scene enters the tree.
    pub fn with_owner(self, scene: &str, node: &str, owner: Owner) -> Self {
        self.with(scene, node, Override::Owner(owner))
    }

    /// The scene that the `spawn_function` of `spawner` makes. If that depends on its argument, use
    /// `Session::set_spawn_function`.
    pub fn with_spawn_scene(self, scene: &str, spawner: &str, spawned: &str) -> Self {
        self.with(scene, spawner, Override::SpawnScene(spawned.into()))
    }

    /// Adds to the list of `spawner`, in place of the game's calls to `add_spawnable_scene`.
    pub fn with_spawnable_scene(self, scene: &str, spawner: &str, spawned: &str) -> Self {
        self.with(scene, spawner, Override::SpawnableScene(spawned.into()))
    }

    /// Adds RPCs to `script`, which may be in another language. They are written as GDScript.
    pub fn with_rpcs(mut self, script: &str, gdscript: &str) -> Self {
        self.rpcs.push((script.into(), gdscript.into(), false));
        self
    }

    /// As [`with_rpcs`](Self::with_rpcs), for all that `script` gives to `rpc_config` or `rset_config`.
    pub fn with_rpc_config(mut self, script: &str, gdscript: &str) -> Self {
        self.rpcs.push((script.into(), gdscript.into(), true));
        self
    }

    fn with(mut self, scene: &str, node: &str, change: Override) -> Self {
        self.overrides.push((scene.into(), node.into(), change));
        self
    }

    /// Reads every scene and script that Godot's editor would see.
    pub fn read(self) -> Result<Project, Error> {
        let (files, mut unknowns) = (Files::read(&self.folder)?, BTreeSet::new());
        let settings = &files.documents[SETTINGS];
        let version = version(settings, &mut unknowns)?;
        let file_of = |entry: &Entry| {
            files.locate(
                SETTINGS,
                entry
                    .value
                    .text()
                    .unwrap_or_default()
                    .trim_start_matches('*'),
            )
        };
        let autoloads: Vec<_> = settings
            .tagged("autoload")
            .flat_map(|section| &section.properties)
            .collect();

        let mut scripts = Scripts::parse(
            &files,
            &Vec::from_iter(
                autoloads
                    .iter()
                    .map(|entry| (entry.key.clone(), file_of(entry))),
            ),
            version,
        );
        for (script, gdscript, is_rpc_config) in &self.rpcs {
            let file = script
                .trim_start_matches("res://")
                .split("::")
                .next()
                .unwrap_or_default();
            if !self.folder.join(file).is_file() {
                return Err(Error::NoSuchTarget(script.clone()));
            }
            scripts.supply(script, gdscript, *is_rpc_config)?;
        }
        let scripts = scripts.resolve(&files, &mut unknowns)?;

        if let Some((scene, ..)) = self
            .overrides
            .iter()
            .find(|(scene, ..)| !files.documents.contains_key(scene))
        {
            return Err(Error::NoSuchTarget(scene.clone()));
        }
        let (mut scenes, mut attached) = (BTreeMap::new(), BTreeSet::new());
        for (file, document) in files
            .documents
            .iter()
            .filter(|(file, _)| file.ends_with("scn"))
        {
            let tree = Tree::build(&files, document, &mut unknowns)?;
            let overrides: Vec<_> = self
                .overrides
                .iter()
                .filter(|(scene, ..)| scene == file)
                .map(|(_, node, change)| (node.as_str(), change))
                .collect();
            let scene = SceneBuilder::build(&files, &scripts, &tree, &overrides, &mut unknowns)?;
            scenes.insert(file.clone(), scene);
            attached.extend(
                tree.nodes
                    .iter()
                    .filter_map(|node| node.script(&files))
                    .filter_map(|key| scripts.get(&key))
                    .flat_map(|script| &script.setups)
                    .map(|setup| &setup.otherwise),
            );
        }
        // Nothing follows the code of a script that is in no scene.
        let loose = scripts
            .values()
            .flat_map(|script| &script.setups)
            .map(|setup| &setup.otherwise);
        unknowns.extend(loose.filter(|finding| !attached.contains(finding)).cloned());

        let main_scene = settings
            .tagged("application")
            .find_map(|section| section.property("run/main_scene"));
        let mut startup = Vec::new();
        for (name, entry) in autoloads
            .iter()
            .map(|&entry| (Some(&entry.key), entry))
            .chain(main_scene.map(|entry| (None, entry)))
        {
            let file = file_of(entry);
            if let Some(script) = scripts.get(&file) {
                scenes.insert(
                    file.clone(),
                    lone_node(Some(file.clone()).filter(|_| !script.rpcs.is_empty())),
                );
            }
            match scenes.get(&file) {
                Some(scene) => startup.push((name.unwrap_or(&scene.root_name).clone(), file)),
                None => {
                    _ = unknowns.insert(Finding::new(
                        SETTINGS,
                        entry.line,
                        format!("{file} is missing, or is neither GDScript nor a text scene"),
                    ))
                }
            }
        }
        // A scene that could not be read keeps its place in a spawner's list.
        for file in Vec::from_iter(scenes.values().flat_map(Scene::spawned).cloned()) {
            scenes.entry(file).or_insert_with(|| lone_node(None));
        }

        let scripts = scripts
            .into_iter()
            .map(|(file, script)| (file, script.rpcs))
            .filter(|(_, rpcs)| !rpcs.is_empty())
            .collect();
        Ok(Project {
            folder: self.folder,
            version,
            startup,
            scenes,
            scripts,
            unknowns,
        })
    }
}

fn version(settings: &Document, unknowns: &mut BTreeSet<Finding>) -> Result<Version, Error> {
    let features = settings
        .tagged("application")
        .find_map(|section| section.property("config/features"));
    if let Some(features) = features
        && let Some(old @ ("4.0" | "4.1" | "4.2")) = features.value.text()
    {
        unknowns.insert(Finding::new(
            SETTINGS,
            features.line,
            format!("the project was saved by Godot {old}, and must be run by 4.3 or later"),
        ));
    }
    let entry = settings.sections[0].property("config_version");
    match entry.and_then(|entry| entry.value.text()) {
        Some("3" | "4") => Ok(Version::V3),
        Some("5") => Ok(Version::V4),
        _ => Err(Error::Invalid(Finding::new(
            SETTINGS,
            entry.map_or(1, |entry| entry.line),
            "config_version is not that of Godot 3 or 4",
        ))),
    }
}

fn lone_node(script: Option<String>) -> Scene {
    let root = Node {
        path: ".".into(),
        script,
        owner: NodeOwner::Fixed(Owner::Server),
        role: Role::Plain,
    };
    Scene {
        root_name: String::new(),
        nodes: vec![root],
    }
}
