//! The nodes that instantiating a scene gives, those of the scenes that it inherits and holds included.

use std::collections::{BTreeMap, BTreeSet};

use crate::files::{Field, Files, Resource};
use crate::gdscript::OWNER;
use crate::resource::{Document, Section};
use crate::{Error, Finding};

const MAX_NODES: usize = 1 << 20;
/// How deeply scenes may hold or inherit each other. A circle reaches this too.
const MAX_DEPTH: usize = 128;

pub const ROOT: usize = 0;

#[derive(Default)]
pub struct TreeNode<'a> {
    pub name: &'a str,
    pub class: &'a str,
    pub fields: BTreeMap<&'a str, Field<'a>>,
    /// The file and line that made it.
    pub place: (&'a str, usize),
    parent: Option<usize>,
    /// The root of the scene that it was saved in.
    owner: usize,
    children: Vec<usize>,
}

impl<'a> TreeNode<'a> {
    /// The file of its script, or `scene::id` for a built-in one.
    pub fn script(&self, files: &Files) -> Option<String> {
        let &field = self.fields.get("script")?;
        Some(match files.resource(field)? {
            Resource::File(file) => file,
            Resource::Embedded(section) => {
                format!("{}::{}", field.document.file, section.attribute_text("id")?)
            }
        })
    }

    pub fn text(&self, property: &str) -> Option<&'a str> {
        self.fields.get(property)?.entry.value.text()
    }
}

pub struct Tree<'a> {
    pub nodes: Vec<TreeNode<'a>>,
}

impl<'a> Tree<'a> {
    pub fn build(
        files: &'a Files,
        document: &'a Document,
        unknowns: &mut BTreeSet<Finding>,
    ) -> Result<Self, Error> {
        let mut tree = Self {
            nodes: vec![TreeNode::default()],
        };
        tree.instantiate(files, document, ROOT, 0, unknowns)?;
        Ok(tree)
    }

    /// Makes `root` the root of the scene in `document`.
    fn instantiate(
        &mut self,
        files: &'a Files,
        document: &'a Document,
        root: usize,
        depth: usize,
        unknowns: &mut BTreeSet<Finding>,
    ) -> Result<(), Error> {
        for section in document.tagged("node") {
            let finding = |message: &str| Finding::new(&document.file, section.line, message);
            if depth > MAX_DEPTH || self.nodes.len() > MAX_NODES {
                return Err(Error::Invalid(finding(
                    "the scene holds itself, or has over a million nodes",
                )));
            }
            let node = self
                .place(section, root)
                .ok_or_else(|| Error::Invalid(finding("the node has no name")))?;
            if let Some(entry) = section.attribute("instance") {
                let file = match files.resource(Field { document, entry }) {
                    Some(Resource::File(file)) => file,
                    _ => {
                        return Err(Error::Invalid(finding(
                            "the instance names no resource of this file",
                        )));
                    }
                };
                match files.documents.get(&file) {
                    Some(inner) => self.instantiate(files, inner, node, depth + 1, unknowns)?,
                    None if file.ends_with("scn") => {
                        _ = unknowns.insert(finding(&format!(
                            "{file} is missing, or is not saved as text"
                        )))
                    }
                    None => {} // An imported model.
                }
            }
            if section.attribute("instance_placeholder").is_some() {
                unknowns.insert(finding(
                    "a placeholder is loaded by code; add its scene with `add_scene`",
                ));
            }
            let state = &mut self.nodes[node];
            state.name = section.attribute_text("name").unwrap_or_default();
            state.class = section.attribute_text("type").unwrap_or(state.class);
            state.place = (&document.file, section.line);
            state.fields.extend(
                section
                    .properties
                    .iter()
                    .map(|entry| (entry.key.as_str(), Field { document, entry })),
            );
        }
        Ok(())
    }

    /// The node that a section is about: a new one, or one of another scene that it changes.
    fn place(&mut self, section: &'a Section, root: usize) -> Option<usize> {
        let Some(parent) = section.attribute_text("parent") else {
            return Some(root);
        };
        // A parent that is not there is part of an imported model.
        let parent = parent
            .split('/')
            .filter(|&name| name != ".")
            .fold(root, |parent, name| {
                self.child(parent, name)
                    .unwrap_or_else(|| self.add(parent, name, root))
            });
        let name = section.attribute_text("name")?;
        let is_new = ["type", "instance"]
            .iter()
            .any(|key| section.attribute(key).is_some());
        let existing = if is_new {
            None
        } else {
            self.child(parent, name)
        };
        let node = existing.unwrap_or_else(|| self.add(parent, name, root));
        if let Some(index) = section
            .attribute_text("index")
            .and_then(|index| index.parse::<usize>().ok())
        {
            let siblings = &mut self.nodes[parent].children;
            siblings.retain(|&sibling| sibling != node);
            siblings.insert(index.min(siblings.len()), node);
        }
        Some(node)
    }

    fn add(&mut self, parent: usize, name: &'a str, owner: usize) -> usize {
        let node = self.nodes.len();
        self.nodes.push(TreeNode {
            name,
            parent: Some(parent),
            owner,
            ..TreeNode::default()
        });
        self.nodes[parent].children.push(node);
        node
    }

    fn child(&self, parent: usize, name: &str) -> Option<usize> {
        self.nodes[parent]
            .children
            .iter()
            .copied()
            .rfind(|&child| self.nodes[child].name == name)
    }

    /// Follows a node path, if it stays in the tree.
    pub fn find(&self, start: usize, path: &str) -> Option<usize> {
        path.split('/')
            .try_fold(start, |node, name| match (name, name.strip_prefix('%')) {
                (".", _) => Some(node),
                ("..", _) => self.nodes[node].parent,
                (OWNER, _) => Some(self.nodes[node].owner).filter(|_| node != ROOT),
                (_, Some(unique)) => [node, self.nodes[node].owner]
                    .into_iter()
                    .find_map(|owner| {
                        self.nodes.iter().position(|other| {
                            other.owner == owner
                                && other.name == unique
                                && other.text("unique_name_in_owner") == Some("true")
                        })
                    }),
                (name, None) => self.child(node, name),
            })
    }

    /// The path from the root, which is `.`.
    pub fn path(&self, node: usize) -> String {
        let above = std::iter::successors(Some(node), |&node| self.nodes[node].parent);
        let mut names: Vec<_> = above
            .filter(|&node| node != ROOT)
            .map(|node| self.nodes[node].name)
            .collect();
        names.reverse();
        if names.is_empty() {
            ".".into()
        } else {
            names.join("/")
        }
    }

    /// `top` and all below it, in the order in which they enter the tree.
    pub fn subtree(&self, top: usize) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![top]);
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(self.nodes[node].children.iter().rev());
        }
        order
    }
}
