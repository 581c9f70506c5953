//! A project as Rust, for a build script.

mod names;
mod scene;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use names::Names;

use crate::{Error, Project};

/// Generated code is no one's to tidy, and a program uses only some of it.
const ALLOW: &str = "#[allow(dead_code, missing_docs, unused, clippy::all, clippy::pedantic)]";

/// The module of each scene and script that is written.
struct Modules<'a> {
    scenes: BTreeMap<&'a str, String>,
    scripts: BTreeMap<&'a str, String>,
}

impl Project {
    /// For a build script: writes [`to_rust`](Self::to_rust) to `file` in `OUT_DIR`, has cargo watch the
    /// project, and gives it each unknown as a warning.
    pub fn write_rust(&self, senet: &str, file: impl AsRef<Path>) -> Result<(), Error> {
        let unset = || {
            Error::Io(
                file.as_ref().into(),
                io::Error::other("OUT_DIR is not set; call this from a build script"),
            )
        };
        let path = PathBuf::from(env::var_os("OUT_DIR").ok_or_else(unset)?).join(&file);
        println!("cargo::rerun-if-changed={}", self.folder.display());
        for unknown in self.unknowns() {
            println!("cargo::warning={}", unknown.to_string().replace('\n', " "));
        }
        fs::write(&path, self.to_rust(senet)?).map_err(|error| Error::Io(path, error))
    }

    /// The declarations as Rust. `senet` is the crate that the program has senet from, such as `senet_std`.
    ///
    /// | item | what it is |
    /// |---|---|
    /// | `VERSION`, `start(&mut session)` | as [`Project::version`] and [`Declarations::start`](crate::Declarations::start) |
    /// | `scenes::player::SCENE`, `NAME` | the scene in `player.tscn`, and its root's name |
    /// | `scenes::player::position`, `set_position`, `POSITION` | a property, with its type where that is known, and its name |
    /// | `scenes::world::spawner::PATH`, `PLAYER` | a spawner, and the `Source` of each scene in its list |
    /// | `scripts::player::SCRIPT` | the RPCs in `player.gd` |
    /// | `scripts::player::Call` | an enum of them, with `parse` for an `Event::Call`, and `send` |
    ///
    /// Where two files have one name, their modules are named after their whole paths.
    pub fn to_rust(&self, senet: &str) -> Result<String, Error> {
        let godot = format!("{senet}::godot");
        let networked = self.scenes.iter().filter(|(_, scene)| scene.has_network());
        let written = networked
            .flat_map(|(file, scene)| scene.spawned().chain([file]))
            .chain(self.startup.iter().map(|(_, file)| file));
        let modules = Modules {
            scenes: module_names(written),
            scripts: module_names(self.scripts.keys()),
        };

        let mut code = format!(
            "// Written by senet-godot-project.\n\n{ALLOW}\npub const VERSION: {godot}::Version = {godot}::Version::{:?};\n\n",
            self.version
        );
        code += &format!(
            "{ALLOW}\npub fn start(session: &mut {godot}::Session) -> Result<(), {godot}::ReplicationError> {{\n"
        );
        for (name, file) in &self.startup {
            code += &format!(
                "    session.add_scene({name:?}, &scenes::{}::SCENE)?;\n",
                modules.scenes[file.as_str()]
            );
        }
        code += &format!("    Ok(())\n}}\n\n{ALLOW}\npub mod scenes {{\n");
        for (&file, module) in &modules.scenes {
            code += &format!(
                "pub mod {module} {{\nuse {godot}::*;\n{}}}\n",
                scene::write(file, &self.scenes[file], &modules)?
            );
        }
        code += &format!("}}\n\n{ALLOW}\npub mod scripts {{\n");
        for (&file, module) in &modules.scripts {
            code += &format!(
                "pub mod {module} {{\nuse {godot}::*;\nuse {senet}::{{PeerId, Transport}};\n{}}}\n",
                script::write(&self.scripts[file])
            );
        }
        Ok(code + "}\n")
    }
}

fn module_names<'a>(files: impl Iterator<Item = &'a String>) -> BTreeMap<&'a str, String> {
    let files: BTreeSet<_> = files.map(String::as_str).collect();
    let mut names = Names::default();
    let is_ambiguous = |file| {
        files
            .iter()
            .filter(|other| stem(other) == stem(file))
            .count()
            > 1
    };
    files
        .iter()
        .map(|&file| {
            (
                file,
                names.snake(if is_ambiguous(file) {
                    without_extension(file)
                } else {
                    stem(file)
                }),
            )
        })
        .collect()
}

fn without_extension(file: &str) -> &str {
    let path = file.trim_start_matches("res://");
    path.rsplit_once('.').map_or(path, |(path, _)| path)
}

fn stem(file: &str) -> &str {
    without_extension(file)
        .rsplit('/')
        .next()
        .unwrap_or_default()
}

/// The Rust type of a GDScript type. It may have the lifetime `'a`.
fn rust_type(type_name: Option<&str>) -> &'static str {
    match type_name.unwrap_or_default() {
        "bool" => "bool",
        "int" => "i64",
        "float" => "f64",
        "String" | "StringName" => "&'a str",
        "Vector2" => "[f32; 2]",
        "Vector3" => "[f32; 3]",
        "Vector4" => "[f32; 4]",
        "Vector2i" => "[i32; 2]",
        "Vector3i" => "[i32; 3]",
        "Vector4i" => "[i32; 4]",
        "NodePath" => "NodePath<'a>",
        "PackedByteArray" | "PoolByteArray" => "&'a [u8]",
        _ => "Variant<'a>",
    }
}
