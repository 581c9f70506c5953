//! Reads a Godot 3 or 4 project, and makes the declarations that a `godot::Session` needs: each
//! script's RPCs, and each scene's spawners and synchronizers.
//!
//! ```no_run
//! # mod senet_std { pub use senet_godot as godot; }
//! use senet_godot_project::Project;
//! use senet_std::godot::{Config, Session};
//!
//! let project = Project::read("game")?;
//! for unknown in project.unknowns() {
//!     eprintln!("{unknown}");
//! }
//! let mut session = Session::server(Config::new(project.version()));
//! let declarations = project.declare();
//! declarations.start(&mut session)?; // the autoloads and the main scene
//! let world = declarations.scene("res://world.tscn").ok_or("no such scene")?;
//! session.add_scene("World", world)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In a build script, [`Project::write_rust`] gives the same as typed Rust. What the files do not say
//! is listed by [`Project::unknowns`], and can be given to a [`Reader`].

#![forbid(unsafe_code)]

mod codegen;
mod declare;
mod files;
mod gdscript;
mod model;
mod reader;
mod report;
mod resource;
mod scene;
mod scripts;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use declare::Declarations;
pub use reader::Reader;
use senet_godot::Version;

/// What the network sees of a Godot project. It displays as a report.
#[derive(Debug)]
pub struct Project {
    folder: PathBuf,
    version: Version,
    /// The nodes that Godot starts with, autoloads first: a name, and a key of `scenes`.
    startup: Vec<(String, String)>,
    scenes: BTreeMap<String, model::Scene>,
    /// Those with RPCs, inherited ones included.
    scripts: BTreeMap<String, Vec<model::Rpc>>,
    unknowns: BTreeSet<Finding>,
}

impl Project {
    /// Reads the project in a folder, or that of a `project.godot`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Reader::new(path).read()
    }

    /// The generation of Godot that the project is for.
    pub fn version(&self) -> Version {
        self.version
    }

    /// What cannot be known without running the game, by file and line.
    pub fn unknowns(&self) -> impl ExactSizeIterator<Item = &Finding> {
        self.unknowns.iter()
    }
}

/// A remark on one line of a project's file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Finding {
    /// The file, as `res://…`.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// What there is to say.
    pub message: String,
}

impl Finding {
    fn new(file: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            line,
            message: message.into(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// Why a project could not be read, or its code written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// A file is not what Godot would load.
    #[error("{0}")]
    Invalid(Finding),
    /// A [`Reader`] was given something for a scene, node or script that is not there.
    #[error("the project has no {0}")]
    NoSuchTarget(String),
    /// An `Owner::Computed` was given to a [`Reader`], and cannot be written as code.
    #[error("{0} has a computed owner, which cannot be written as code")]
    ComputedOwner(String),
}
