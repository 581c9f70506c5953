//! A project as text, for `senet godot check`.

use std::fmt;

use senet_godot::{Owner, Version};

use crate::Project;
use crate::model::{Node, NodeOwner, Role, Rpc, RpcKind};

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Godot {}",
            if self.version == Version::V3 { 3 } else { 4 }
        )?;
        for (name, file) in &self.startup {
            writeln!(f, "starts with /root/{name}: {file}")?;
        }
        for (file, rpcs) in &self.scripts {
            writeln!(f, "\n{file}")?;
            rpcs.iter().try_for_each(|rpc| write_rpc(f, rpc))?;
        }
        for (file, scene) in self
            .scenes
            .iter()
            .filter(|(file, scene)| scene.has_network() && !self.scripts.contains_key(*file))
        {
            writeln!(f, "\n{file}")?;
            scene
                .nodes
                .iter()
                .try_for_each(|node| write_node(f, node))?;
        }
        if !self.unknowns.is_empty() {
            writeln!(f, "\nnot known without running the game:")?;
        }
        self.unknowns
            .iter()
            .try_for_each(|unknown| writeln!(f, "  {unknown}"))
    }
}

fn write_rpc(f: &mut fmt::Formatter<'_>, rpc: &Rpc) -> fmt::Result {
    let parameters = rpc
        .parameters
        .iter()
        .map(|parameter| typed(&parameter.name, parameter.type_name.as_deref()));
    match rpc.kind {
        RpcKind::Property => write!(f, "  var {}: {}", rpc.name, rpc.mode.name())?,
        _ => write!(
            f,
            "  {}({}): {}, {}",
            rpc.name,
            Vec::from_iter(parameters).join(", "),
            rpc.mode.name(),
            rpc.transfer.name()
        )?,
    }
    if rpc.channel != 0 {
        write!(f, ", channel {}", rpc.channel)?;
    }
    if rpc.call_local {
        write!(f, ", call_local")?;
    }
    writeln!(
        f,
        "{}",
        if rpc.kind == RpcKind::NodeConfig {
            ", rpc_config"
        } else {
            ""
        }
    )
}

fn write_node(f: &mut fmt::Formatter<'_>, node: &Node) -> fmt::Result {
    match &node.role {
        Role::Plain => write!(f, "  node {}", node.path)?,
        Role::Spawner(spawner) => write!(f, "  spawner {} into {}", node.path, spawner.spawn_path)?,
        Role::Synchronizer(synchronizer) => {
            write!(f, "  synchronizer {} of {}", node.path, synchronizer.root)?
        }
    }
    if let Some(script) = &node.script {
        write!(f, ", with {script}")?;
    }
    match &node.owner {
        NodeOwner::Fixed(Owner::Server) => writeln!(f)?,
        NodeOwner::Fixed(Owner::NamedPeer | Owner::NumericName) => {
            writeln!(f, ", owned by the peer in the root's name")?
        }
        NodeOwner::Fixed(_) => writeln!(f, ", with an owner that was given")?,
        NodeOwner::Property(name) => writeln!(f, ", owned by the peer in {name}")?,
    }
    match &node.role {
        Role::Plain => Ok(()),
        Role::Spawner(spawner) => {
            spawner
                .scenes
                .iter()
                .enumerate()
                .try_for_each(|(index, scene)| writeln!(f, "    {index}: {scene}"))?;
            spawner
                .custom
                .iter()
                .try_for_each(|scene| writeln!(f, "    spawn_function: {scene}"))
        }
        Role::Synchronizer(synchronizer) => {
            synchronizer.properties.iter().try_for_each(|property| {
                let spawn = if property.on_spawn {
                    ""
                } else {
                    ", without_spawn"
                };
                writeln!(
                    f,
                    "    {}, {}{spawn}",
                    typed(&property.name, property.type_name.as_deref()),
                    property.mode.name()
                )
            })
        }
    }
}

fn typed(name: &str, type_name: Option<&str>) -> String {
    type_name.map_or(name.into(), |type_name| format!("{name}: {type_name}"))
}
