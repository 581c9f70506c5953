//! A project's files, and how they refer to each other.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::Error;
use crate::resource::{Document, Entry, Section, Value};

pub const SETTINGS: &str = "res://project.godot";

#[derive(Default)]
pub struct Files {
    /// The settings, the scenes, and the resources that are replication lists.
    pub documents: BTreeMap<String, Document>,
    pub scripts: BTreeMap<String, String>,
    uids: BTreeMap<String, String>,
}

/// A property or attribute, with the file that its references are to be looked up in.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub document: &'a Document,
    pub entry: &'a Entry,
}

pub enum Resource<'a> {
    File(String),
    Embedded(&'a Section),
}

impl Files {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut files = Self::default();
        files.add(SETTINGS.into(), &folder.join("project.godot"))?;
        let entries = WalkDir::new(folder)
            .follow_links(true)
            .min_depth(1)
            .into_iter();
        for entry in entries.filter_entry(|entry| !is_ignored(entry)) {
            let entry = match entry {
                Ok(entry) => entry,
                // A link that loops or leads nowhere hides no file.
                Err(error)
                    if error.loop_ancestor().is_some()
                        || error.path().is_some_and(|path| !path.exists()) =>
                {
                    continue;
                }
                Err(error) => {
                    return Err(Error::Io(
                        error.path().unwrap_or(folder).into(),
                        error.into(),
                    ));
                }
            };
            let extension = entry
                .path()
                .extension()
                .and_then(|extension| extension.to_str());
            if entry.file_type().is_file()
                && matches!(extension, Some("gd" | "tres" | "tscn" | "escn" | "uid"))
            {
                let names = entry
                    .path()
                    .iter()
                    .skip(folder.iter().count())
                    .map(|name| name.to_string_lossy());
                files.add(
                    format!("res://{}", names.collect::<Vec<_>>().join("/")),
                    entry.path(),
                )?;
            }
        }
        Ok(files)
    }

    fn add(&mut self, file: String, path: &Path) -> Result<(), Error> {
        let text = fs::read_to_string(path).map_err(|error| Error::Io(path.into(), error))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if let Some(subject) = file.strip_suffix(".uid") {
            self.uids.insert(text.trim().into(), subject.into());
        } else if file.ends_with(".gd") {
            self.scripts.insert(file, text);
        } else if !file.ends_with(".tres") || text.contains("SceneReplicationConfig") {
            let document = Document::parse(&file, &text)?;
            if let Some(uid) = document
                .sections
                .get(1)
                .and_then(|head| head.attribute_text("uid"))
            {
                self.uids.insert(uid.into(), file.clone());
            }
            self.documents.insert(file, document);
        }
        Ok(())
    }

    /// The `res://` path of what the file `from` calls `reference`: a uid, or a path of either kind.
    pub fn locate(&self, from: &str, reference: &str) -> String {
        if reference.starts_with("uid://") {
            return self
                .uids
                .get(reference)
                .map_or(reference, String::as_str)
                .into();
        }
        let folder = from
            .trim_start_matches("res://")
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder);
        let (folder, path) = reference
            .strip_prefix("res://")
            .map_or((folder, reference), |path| ("", path));
        format!("res://{}", normalize(&format!("{folder}/{path}")))
    }

    /// What an `ExtResource(…)` or a `SubResource(…)` stands for.
    pub fn resource<'a>(&self, field: Field<'a>) -> Option<Resource<'a>> {
        let Value::List(kind, _) = &field.entry.value else {
            return None;
        };
        let id = field.entry.value.text()?;
        let find = |tag| {
            field
                .document
                .tagged(tag)
                .find(|section| section.attribute_text("id") == Some(id))
        };
        if kind == "SubResource" {
            return find("sub_resource").map(Resource::Embedded);
        }
        let section = find("ext_resource").filter(|_| kind == "ExtResource")?;
        // As in Godot, the uid wins: the path is stale if the file has been moved.
        let by_uid = section
            .attribute_text("uid")
            .and_then(|uid| self.uids.get(uid))
            .filter(|file| self.has(file))
            .cloned();
        by_uid
            .or_else(|| Some(self.locate(&field.document.file, section.attribute_text("path")?)))
            .map(Resource::File)
    }

    fn has(&self, file: &str) -> bool {
        self.documents.contains_key(file) || self.scripts.contains_key(file)
    }
}

/// What Godot's editor does not look into either.
fn is_ignored(entry: &DirEntry) -> bool {
    let has = |name| entry.path().join(name).exists();
    entry.file_name().as_encoded_bytes().starts_with(b".")
        || (entry.file_type().is_dir() && (has(".gdignore") || has("project.godot")))
}

/// Takes the `.` and `..` out of a relative path, but for those that lead out of its start.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|&last| last != "..") => _ = names.pop(),
            name => names.push(name),
        }
    }
    if names.is_empty() {
        ".".into()
    } else {
        names.join("/")
    }
}
