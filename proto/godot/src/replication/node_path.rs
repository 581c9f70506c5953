//! Paths of nodes, below the multiplayer root.

use alloc::string::String;
use alloc::vec::Vec;

use crate::NodeError;

pub(super) fn join(parent: &str, child: &str) -> String {
    if parent == "." {
        child.into()
    } else {
        [parent, child].join("/")
    }
}

/// Follows a Godot `NodePath` from the node at `start`.
pub(super) fn resolve(start: &str, path: &str) -> Result<String, NodeError> {
    let (start, path) = path
        .strip_prefix("/root")
        .map_or((start, path), |rest| (".", rest));
    let mut names = Vec::new();
    for name in start.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop().ok_or(NodeError::InvalidPath)?,
            name => names.push(name),
        }
    }
    Ok(if names.is_empty() {
        ".".into()
    } else {
        names.join("/")
    })
}

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
