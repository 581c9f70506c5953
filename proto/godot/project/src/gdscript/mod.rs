//! One GDScript file: its declarations, and what its code sets up for the network.

mod setup;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use senet_godot::Version;
use tree_sitter::Node;

pub use setup::{Action, Authority, OWNER, SceneRef, Setup};
use syntax::{Source, children, descendants};

use crate::Finding;
use crate::model::{Parameter, Rpc, RpcKind, RpcMode, TransferMode};

#[derive(Default)]
pub struct ScriptFile {
    pub class_name: Option<String>,
    /// What it extends, and the line that says so.
    pub base: Option<(Base, usize)>,
    pub rpcs: Vec<Rpc>,
    /// The type of each variable that has one.
    pub types: BTreeMap<String, String>,
    /// The functions that replace their parent's, rather than run after it or call it.
    pub overrides: BTreeSet<String>,
    pub setups: Vec<Setup>,
    pub unknowns: Vec<Finding>,
}

pub enum Base {
    Class(String),
    Path(String),
}

/// A script's members by name.
#[derive(Default)]
struct Members<'t> {
    /// Constants and variables, with their first values.
    values: BTreeMap<&'t str, Option<Node<'t>>>,
    constants: BTreeMap<&'t str, Node<'t>>,
    enumerators: BTreeMap<String, u8>,
    functions: BTreeMap<&'t str, Node<'t>>,
}

impl ScriptFile {
    /// `text` starts on `first_line` of `file`.
    pub fn parse(file: &str, first_line: usize, text: &str, version: Version) -> Self {
        let tree = syntax::parse(text);
        let (source, root) = (
            Source {
                file,
                first_line,
                text,
            },
            tree.root_node(),
        );
        let members = Members::collect(source, root);
        let mut script = Self::default();
        if let Some(error) = descendants(root).find(|node| node.is_error() || node.is_missing()) {
            script.unknowns.push(source.finding(
                error,
                "this could not be parsed, so RPCs near it may be missing",
            ));
        }

        let mut annotations = Vec::new();
        for statement in children(root) {
            if statement.kind() == "annotation" {
                annotations.push(statement);
                continue;
            }
            let own = children(statement)
                .filter(|child| child.kind() == "annotations")
                .flat_map(children);
            let rpc = annotations
                .drain(..)
                .chain(own)
                .find(|&annotation| source.is_rpc_annotation(annotation));
            script.add_statement(source, &members, statement, rpc, version);
        }
        setup::collect(source, root, &members, &mut script);
        script
    }

    fn add_statement(
        &mut self,
        source: Source<'_>,
        members: &Members<'_>,
        statement: Node<'_>,
        annotation: Option<Node<'_>>,
        version: Version,
    ) {
        let name = source.field(statement, "name").unwrap_or_default();
        match statement.kind() {
            "extends_statement" => self.base = base(source, statement),
            "class_name_statement" => {
                self.class_name = Some(name.into());
                let extends = statement.child_by_field_name("extends");
                self.base = extends
                    .and_then(|extends| base(source, extends))
                    .or(self.base.take());
            }
            "function_definition" => {
                if version != Version::V3 && !source.of(statement).contains("super") {
                    self.overrides.insert(name.into());
                }
                let rpc = match annotation {
                    Some(annotation) => Some(self.annotated(source, members, name, annotation)),
                    None => with_keyword(source, statement, RpcKind::Method),
                };
                let parameters = statement
                    .child_by_field_name("parameters")
                    .into_iter()
                    .flat_map(children);
                let parameters = parameters.map(|node| parameter(source, node)).collect();
                self.rpcs.extend(rpc.map(|rpc| Rpc { parameters, ..rpc }));
            }
            kind if kind.ends_with("variable_statement") => {
                self.types.extend(
                    source
                        .declared_type(statement)
                        .map(|found| (name.into(), found)),
                );
                self.rpcs
                    .extend(with_keyword(source, statement, RpcKind::Property));
            }
            "class_definition" => {
                let inner = descendants(statement).find(|&node| {
                    source.is_rpc_annotation(node) || node.kind() == "remote_keyword"
                });
                self.unknowns.extend(inner.map(|node| {
                    source.finding(
                        node,
                        "an inner class has RPCs, and only code can say which node it is on",
                    )
                }));
            }
            _ => {}
        }
    }

    /// What Godot 4's `@rpc(…)` says.
    fn annotated(
        &mut self,
        source: Source<'_>,
        members: &Members<'_>,
        name: &str,
        annotation: Node<'_>,
    ) -> Rpc {
        let mut rpc = Rpc::new(name, RpcKind::Method, RpcMode::Authority);
        for argument in syntax::arguments(annotation) {
            let value = members
                .constants
                .get(source.of(argument))
                .copied()
                .unwrap_or(argument);
            let number = source
                .of(value)
                .parse()
                .ok()
                .or_else(|| members.enumerators.get(source.of(value)).copied());
            match (source.string(value), number) {
                (Some("authority" | "call_remote" | "reliable"), _) => {}
                (Some("any_peer"), _) => rpc.mode = RpcMode::AnyPeer,
                (Some("call_local"), _) => rpc.call_local = true,
                (Some("unreliable"), _) => rpc.transfer = TransferMode::Unreliable,
                (Some("unreliable_ordered"), _) => rpc.transfer = TransferMode::UnreliableOrdered,
                (_, Some(channel)) => rpc.channel = channel,
                _ => self.unknowns.push(source.finding(
                    argument,
                    format!(
                        "the value of `{}` is not known, so `{name}` is declared without it",
                        source.of(argument)
                    ),
                )),
            }
        }
        rpc
    }
}

impl Rpc {
    fn new(name: &str, kind: RpcKind, mode: RpcMode) -> Self {
        Self {
            name: name.into(),
            kind,
            mode,
            call_local: false,
            transfer: TransferMode::Reliable,
            channel: 0,
            parameters: Vec::new(),
        }
    }
}

/// What Godot 3's `remote`, `puppet` or the like says before a member.
fn with_keyword(source: Source<'_>, statement: Node<'_>, kind: RpcKind) -> Option<Rpc> {
    let name = statement.child_by_field_name("name")?;
    let before = &source.text[statement.start_byte()..name.start_byte()];
    let keyword = before
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .nth_back(1)?;
    let mode = match keyword {
        "remote" | "remotesync" | "sync" => RpcMode::AnyPeer,
        "puppet" | "puppetsync" | "slave" => RpcMode::Authority,
        "master" | "mastersync" => RpcMode::Master,
        _ => return None,
    };
    // Godot 4 has no such keywords, and an annotation's argument is no keyword.
    (!before.contains('@')).then(|| Rpc {
        call_local: keyword.ends_with("sync"),
        ..Rpc::new(source.of(name), kind, mode)
    })
}

fn base(source: Source<'_>, statement: Node<'_>) -> Option<(Base, usize)> {
    let target = children(statement).next()?;
    let base = source.string(target).map_or_else(
        || Base::Class(source.of(target).into()),
        |path| Base::Path(path.into()),
    );
    Some((base, source.line(statement)))
}

fn parameter(source: Source<'_>, node: Node<'_>) -> Parameter {
    let name = descendants(node)
        .find(|node| node.kind() == "identifier")
        .unwrap_or(node);
    Parameter {
        name: source.of(name).into(),
        type_name: source.declared_type(node),
        has_default: !matches!(node.kind(), "identifier" | "typed_parameter"),
    }
}

impl<'t> Members<'t> {
    fn collect(source: Source<'t>, root: Node<'t>) -> Self {
        let mut members = Self::default();
        for statement in children(root) {
            let (name, value) = (
                source.field(statement, "name").unwrap_or_default(),
                statement.child_by_field_name("value"),
            );
            match statement.kind() {
                "function_definition" => _ = members.functions.insert(name, statement),
                "enum_definition" => members.add_enum(source, name, statement),
                "const_statement" => {
                    members.constants.extend(value.map(|value| (name, value)));
                    members.values.insert(name, value);
                }
                kind if kind.ends_with("variable_statement") => {
                    _ = members.values.insert(name, value)
                }
                _ => {}
            }
        }
        members
    }

    fn add_enum(&mut self, source: Source<'_>, name: &str, definition: Node<'_>) {
        let mut next = Some(0u8);
        for enumerator in descendants(definition).filter(|node| node.kind() == "enumerator") {
            let number = source
                .field(enumerator, "right")
                .map_or(next, |text| text.parse().ok());
            let key = format!(
                "{name}.{}",
                source.field(enumerator, "left").unwrap_or_default()
            );
            self.enumerators
                .extend(number.map(|number| (key.trim_start_matches('.').into(), number)));
            next = number.and_then(|number| number.checked_add(1));
        }
    }
}
