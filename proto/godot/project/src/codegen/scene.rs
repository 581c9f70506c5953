//! The module of one scene.

use senet_godot::Owner;

use super::names::Names;
use super::{Modules, rust_type, stem};
use crate::Error;
use crate::model::{Node, NodeOwner, Property, Role, Scene, Spawner};

pub fn write(file: &str, scene: &Scene, modules: &Modules<'_>) -> Result<String, Error> {
    let script = |node: &Node| match &node.script {
        Some(file) => format!(
            "super::super::scripts::{}::SCRIPT",
            modules.scripts[file.as_str()]
        ),
        None => "Script::EMPTY".into(),
    };
    let owner = |node: &Node| match &node.owner {
        NodeOwner::Fixed(Owner::Computed(_)) => {
            Err(Error::ComputedOwner(format!("{} in {file}", node.path)))
        }
        NodeOwner::Fixed(owner) => Ok(format!("Owner::{owner:?}")),
        NodeOwner::Property(name) => Ok(format!("Owner::Property({name:?})")),
    };
    let mut names = Names::reserving(&["NAME", "SCENE", "NODES", "SYNCHRONIZERS"]);
    let (mut items, mut synchronizers, mut nodes) = (String::new(), String::new(), String::new());
    for node in &scene.nodes {
        let (path, script, owner) = (&node.path, script(node), owner(node)?);
        match &node.role {
            Role::Plain if path == "." => {}
            Role::Plain => {
                nodes += &format!("    Node::new({path:?}, {script}).with_owner({owner}),\n")
            }
            Role::Spawner(spawner) => {
                let module = names.snake(path);
                items += &format!(
                    "pub mod {module} {{\nuse super::*;\n{}}}\n",
                    write_spawner(path, spawner, &script, modules)
                );
                nodes += &format!(
                    "    Node::spawner({path:?}, {:?}, &{module}::SPAWNER).with_owner({owner}),\n",
                    spawner.spawn_path
                );
            }
            Role::Synchronizer(synchronizer) => {
                let mut properties = String::new();
                for property in &synchronizer.properties {
                    let spawn = if property.on_spawn {
                        ""
                    } else {
                        ".without_spawn()"
                    };
                    properties += &format!(
                        "Property::{}({:?}){spawn}, ",
                        property.mode.name(),
                        property.name
                    );
                    items += &write_accessors(property, &mut names);
                }
                synchronizers += &format!(
                    "    Synchronizer::new({path:?}, &[{properties}]).with_root({:?}).with_script({script}).with_owner({owner}),\n",
                    synchronizer.root
                );
            }
        }
    }
    let (name, script, owner) = (
        &scene.root_name,
        script(&scene.nodes[0]),
        owner(&scene.nodes[0])?,
    );
    Ok(format!(
        "pub const NAME: &str = {name:?};
static SYNCHRONIZERS: &[Synchronizer] = &[\n{synchronizers}];
static NODES: &[Node] = &[\n{nodes}];
pub static SCENE: Scene = Scene::new(SYNCHRONIZERS).with_nodes(NODES).with_script({script}).with_owner({owner});
{items}"
    ))
}

fn write_spawner(path: &str, spawner: &Spawner, script: &str, modules: &Modules<'_>) -> String {
    let scene = |file: &String| format!("&super::super::{}::SCENE", modules.scenes[file.as_str()]);
    let listed = Vec::from_iter(spawner.scenes.iter().map(scene)).join(", ");
    let function = spawner
        .custom
        .as_ref()
        .map(|file| format!(".with_function(|_| Some({}))", scene(file)))
        .unwrap_or_default();
    let script = script.replacen("super::", "super::super::", 1);
    let mut code = format!(
        "pub const PATH: &str = {path:?};
pub static SPAWNER: Spawner = Spawner::new(&[{listed}]){function}.with_script({script}).with_limit({});\n",
        spawner.limit
    );
    let mut names = Names::reserving(&["PATH", "SPAWNER"]);
    for (index, file) in spawner.scenes.iter().enumerate() {
        code += &format!(
            "pub const {}: Source<'static> = Source::Listed({index});\n",
            names.constant(stem(file))
        );
    }
    code
}

fn write_accessors(property: &Property, names: &mut Names) -> String {
    let (name, value) = (&property.name, rust_type(property.type_name.as_deref()));
    let (constant, getter, setter) = (
        names.constant(name),
        names.snake(name),
        names.snake(&format!("set {name}")),
    );
    format!(
        "pub const {constant}: &str = {name:?};
pub fn {getter}<'a>(session: &'a Session, root: NodeId) -> Option<{value}> {{
    session.property(root, {name:?})?.to().ok()
}}
pub fn {setter}<'a>(session: &mut Session, root: NodeId, value: {value}) -> Result<(), ReplicationError> {{
    session.set_property(root, {name:?}, value)
}}\n"
    )
}
