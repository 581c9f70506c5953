//! Scripts together with what they inherit.

use std::collections::{BTreeMap, BTreeSet};

use senet_godot::Version;

use crate::files::Files;
use crate::gdscript::{Action, Base, ScriptFile, Setup};
use crate::model::{Rpc, RpcKind};
use crate::{Error, Finding};

#[derive(Default)]
pub struct Script {
    /// In Godot 4's order.
    pub rpcs: Vec<Rpc>,
    pub types: BTreeMap<String, String>,
    /// Its parent's first.
    pub setups: Vec<Setup>,
}

/// Every script of a project. A built-in one goes by `scene::id`, as in Godot.
pub struct Scripts {
    files: BTreeMap<String, ScriptFile>,
    /// Global classes, and autoloads.
    classes: BTreeMap<String, String>,
    version: Version,
}

impl Scripts {
    pub fn parse(files: &Files, autoloads: &[(String, String)], version: Version) -> Self {
        let mut parsed = BTreeMap::new();
        for (file, text) in &files.scripts {
            parsed.insert(file.clone(), ScriptFile::parse(file, 1, text, version));
        }
        for (file, document) in &files.documents {
            for section in document
                .tagged("sub_resource")
                .filter(|section| section.attribute_text("type") == Some("GDScript"))
            {
                let (line, text) = section
                    .property("script/source")
                    .map_or((0, None), |source| (source.line, source.value.text()));
                let key = format!(
                    "{file}::{}",
                    section.attribute_text("id").unwrap_or_default()
                );
                parsed.insert(
                    key,
                    ScriptFile::parse(file, line, text.unwrap_or_default(), version),
                );
            }
        }
        let classes = parsed
            .iter()
            .filter_map(|(file, script)| Some((script.class_name.clone()?, file.clone())));
        let classes = autoloads
            .iter()
            .filter(|(_, file)| file.ends_with(".gd"))
            .cloned()
            .chain(classes)
            .collect();
        Self {
            files: parsed,
            classes,
            version,
        }
    }

    /// Adds the RPCs that `gdscript` declares to the script `file`.
    pub fn supply(&mut self, file: &str, gdscript: &str, is_rpc_config: bool) -> Result<(), Error> {
        let mut supplied = ScriptFile::parse(
            &format!("what was given for {file}"),
            1,
            gdscript,
            self.version,
        );
        if let Some(fault) = supplied.unknowns.pop() {
            return Err(Error::Invalid(fault));
        }
        let script = self.files.entry(file.into()).or_default();
        if is_rpc_config {
            script
                .setups
                .retain(|setup| !matches!(setup.action, Action::ConfigureRpc));
            // Godot 3 calls by name, and keeps no second list.
            supplied
                .rpcs
                .iter_mut()
                .filter(|_| self.version != Version::V3)
                .for_each(|rpc| rpc.kind = RpcKind::NodeConfig);
        }
        script.rpcs.extend(supplied.rpcs);
        Ok(())
    }

    pub fn resolve(
        &self,
        files: &Files,
        unknowns: &mut BTreeSet<Finding>,
    ) -> Result<BTreeMap<String, Script>, Error> {
        let mut scripts = BTreeMap::new();
        for (key, file) in &self.files {
            unknowns.extend(file.unknowns.iter().cloned());
            let (mut script, mut rpcs) = (Script::default(), BTreeMap::new());
            for ancestor in self.lineage(key, files, unknowns)?.into_iter().rev() {
                rpcs.extend(
                    ancestor
                        .rpcs
                        .iter()
                        .map(|rpc| ((rpc.kind, &rpc.name), rpc.clone())),
                );
                script.types.extend(ancestor.types.clone());
                script
                    .setups
                    .retain(|setup| !ancestor.overrides.contains(&setup.function));
                script.setups.extend(ancestor.setups.iter().cloned());
            }
            script.rpcs = rpcs.into_values().collect();
            scripts.insert(key.clone(), script);
        }
        Ok(scripts)
    }

    /// The script `key`, its parent, and so on.
    fn lineage(
        &self,
        key: &str,
        files: &Files,
        unknowns: &mut BTreeSet<Finding>,
    ) -> Result<Vec<&ScriptFile>, Error> {
        let (mut key, mut lineage) = (key.to_owned(), vec![&self.files[key]]);
        while let Some((base, line)) = lineage.last().and_then(|script| script.base.as_ref()) {
            let parent = match base {
                Base::Path(path) => files.locate(&key, path),
                Base::Class(name) if name.contains('.') => name.clone(),
                Base::Class(name) => match self.classes.get(name) {
                    Some(file) => file.clone(),
                    None => break, // One of the engine's.
                },
            };
            let Some(script) = self.files.get(&parent) else {
                unknowns.insert(Finding::new(&key, *line, format!("{parent} is no script file of the project; give its RPCs to `Reader::with_rpcs`")));
                break;
            };
            if lineage.len() > self.files.len() {
                return Err(Error::Invalid(Finding::new(
                    &key,
                    *line,
                    "the script extends itself",
                )));
            }
            lineage.push(script);
            key = parent;
        }
        Ok(lineage)
    }
}
