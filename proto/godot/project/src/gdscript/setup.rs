//! The lines of code that set authorities and spawners. Only Godot's usual idioms are followed;
//! any other use is an unknown.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::syntax::{Source, ancestors, arguments, children, descendants};
use super::{Members, ScriptFile};
use crate::Finding;

/// In a node path, the root of the scene that a node was saved in.
pub const OWNER: &str = ":owner";

/// One line that changes a node.
#[derive(Clone)]
pub struct Setup {
    /// The function that it is in.
    pub function: String,
    /// The path from the script's own node, if that is plain to see.
    pub target: Option<String>,
    pub action: Action,
    /// What to say if it cannot be followed.
    pub otherwise: Finding,
}

#[derive(Clone)]
pub enum Action {
    SetAuthority {
        to: Option<Authority>,
        is_recursive: bool,
    },
    /// With the one scene that the function makes.
    SetSpawnFunction(Option<SceneRef>),
    AddSpawnableScene(Option<SceneRef>),
    /// `rpc_config` or `rset_config`.
    ConfigureRpc,
}

#[derive(Clone)]
pub enum Authority {
    Server,
    /// The number in the name of the node at this path.
    Name {
        of: &'static str,
        only_if_numeric: bool,
    },
    Variable(String),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SceneRef {
    /// As it is written in the script.
    Path(String),
    /// A variable that a scene may set.
    Exported(String),
}

struct Scope<'s, 't> {
    source: Source<'t>,
    members: &'s Members<'t>,
}

pub fn collect<'t>(
    source: Source<'t>,
    root: Node<'t>,
    members: &Members<'t>,
    script: &mut ScriptFile,
) {
    let scope = Scope { source, members };
    for node in descendants(root) {
        let (name, receiver, values) = match node.kind() {
            "call" | "attribute_call" => (
                source.callee(node).unwrap_or_default(),
                steps_before(node),
                arguments(node).collect(),
            ),
            "assignment" => {
                let Some(mut steps) = node.child_by_field_name("left").map(steps) else {
                    continue;
                };
                (
                    steps.pop().map_or("", |last| source.of(last)),
                    steps,
                    Vec::from_iter(node.child_by_field_name("right")),
                )
            }
            _ => continue,
        };
        if let Some((action, message)) = scope.action(node, name, &values) {
            let (function, target) = (scope.function(node).into(), scope.path(&receiver, 0));
            script.setups.push(Setup {
                function,
                target,
                action,
                otherwise: source.finding(node, message),
            });
        } else if let Some(message) =
            remark(name, receiver.last().map_or("", |&step| source.of(step)))
        {
            script.unknowns.push(source.finding(node, message));
        }
    }
}

/// What to say of a call or an assignment that is never followed.
fn remark(name: &str, receiver: &str) -> Option<&'static str> {
    Some(match (name.trim_start_matches("set_"), receiver) {
        ("new", "MultiplayerSpawner") => "a spawner is made in code; declare it with `add_spawner`",
        ("new", "MultiplayerSynchronizer" | "SceneReplicationConfig")
        | ("replication_config", _) => {
            "a synchronizer is set up in code; declare its scene by hand"
        }
        ("spawn_path" | "spawn_limit" | "clear_spawnable_scenes", _) => {
            "a spawner is changed in code; declare it with `add_spawner`"
        }
        (
            "visibility_for" | "add_visibility_filter" | "visibility_public" | "public_visibility",
            _,
        ) => "visibility is decided in code; use `set_visibility`",
        ("auth_callback", _) => {
            "the game has an authentication step; use `Config::with_authentication`"
        }
        ("multiplayer", "get_tree()") | ("root_path", "multiplayer") => {
            "the multiplayer root is moved; give paths from there"
        }
        _ => return None,
    })
}

/// The parts of `a.b().c`.
fn steps(expression: Node<'_>) -> Vec<Node<'_>> {
    match expression.kind() {
        "attribute" => children(expression).collect(),
        _ => vec![expression],
    }
}

/// The parts of what a call is made on.
fn steps_before(call: Node<'_>) -> Vec<Node<'_>> {
    let chain = call.parent().filter(|_| call.kind() == "attribute_call");
    chain
        .into_iter()
        .flat_map(children)
        .take_while(|&step| step != call)
        .collect()
}

impl<'t> Scope<'_, 't> {
    fn action(
        &self,
        node: Node<'t>,
        name: &str,
        values: &[Node<'t>],
    ) -> Option<(Action, &'static str)> {
        let &first = values.first()?;
        Some(match name {
            "set_multiplayer_authority" | "set_network_master" => {
                let is_recursive = values.get(1).is_none_or(|value| value.kind() != "false");
                let action = Action::SetAuthority {
                    to: self.authority(node, first),
                    is_recursive,
                };
                (
                    action,
                    "an authority is decided in code; give `Reader::with_owner`, or use `set_authority`",
                )
            }
            "spawn_function" | "set_spawn_function" => (
                Action::SetSpawnFunction(self.only_scene(first)),
                "which scene this function spawns is decided in code; give `Reader::with_spawn_scene`, or use `set_spawn_function`",
            ),
            "add_spawnable_scene" => {
                let is_certain = self.runs_at_start(node)
                    && self
                        .conditions(node)
                        .is_some_and(|conditions| conditions.is_empty());
                (
                    Action::AddSpawnableScene(self.only_scene(first).filter(|_| is_certain)),
                    "a spawner's list is decided in code; give `Reader::with_spawnable_scene`",
                )
            }
            "rpc_config" | "rset_config" => (
                Action::ConfigureRpc,
                "an RPC is configured in code; give `Reader::with_rpc_config`",
            ),
            _ => return None,
        })
    }

    /// The name of the function that `node` is in. A setter goes by its variable's.
    fn function(&self, node: Node<'t>) -> &'t str {
        let member = ancestors(node).find(|above| {
            above
                .parent()
                .is_some_and(|parent| parent.kind() == "source")
        });
        member.map_or("", |member| {
            self.source.field(member, "name").unwrap_or("_init")
        })
    }

    fn runs_at_start(&self, node: Node<'t>) -> bool {
        matches!(self.function(node), "_init" | "_enter_tree" | "_ready")
    }

    /// The conditions of the `if`s around `node`, or nothing if it is in another kind of branch.
    fn conditions(&self, node: Node<'t>) -> Option<Vec<&'t str>> {
        let mut conditions = Vec::new();
        for above in ancestors(node) {
            match above.kind() {
                "if_statement" => conditions.push(self.source.field(above, "condition")?),
                "elif_clause" | "else_clause" | "for_statement" | "while_statement"
                | "match_statement" | "lambda" | "class_definition" => return None,
                _ => {}
            }
        }
        Some(conditions)
    }

    fn authority(&self, call: Node<'t>, value: Node<'t>) -> Option<Authority> {
        let (conditions, text) = (self.conditions(call)?, self.source.of(value));
        if let Some(setter) = ancestors(call).find(|above| above.kind() == "set_body") {
            let parameter = descendants(setter).find(|node| node.kind() == "identifier")?;
            let variable = self.function(call);
            return (conditions.is_empty()
                && [variable, self.source.of(parameter)].contains(&text))
            .then(|| Authority::Variable(variable.into()));
        }
        if !self.runs_at_start(call) {
            return None;
        }
        let local = self.local(value);
        let text = local.map_or(text, |value| self.source.of(value));
        match (name_in(text), &conditions[..]) {
            (Some(of), []) => Some(Authority::Name {
                of,
                only_if_numeric: false,
            }),
            (Some(of), [condition]) => {
                let tested = condition
                    .strip_suffix(".is_valid_int()")
                    .or(condition.strip_suffix(".is_valid_integer()"))?;
                (name_in(tested) == Some(of)).then_some(Authority::Name {
                    of,
                    only_if_numeric: true,
                })
            }
            (None, []) if text == "1" => Some(Authority::Server),
            // Values from a spawn are in place only by `_ready`.
            (None, [])
                if self.function(call) == "_ready" && self.members.values.contains_key(text) =>
            {
                Some(Authority::Variable(text.into()))
            }
            _ => None,
        }
    }

    /// The value of the local variable that `name` is, if that is set only where it is declared.
    fn local(&self, name: Node<'t>) -> Option<Node<'t>> {
        let function = ancestors(name).find(|above| {
            matches!(
                above.kind(),
                "function_definition" | "constructor_definition"
            )
        })?;
        let text = Some(self.source.of(name));
        let is_set = |&node: &Node<'t>| match node.kind() {
            "variable_statement" => self.source.field(node, "name") == text,
            "assignment" | "augmented_assignment" => self.source.field(node, "left") == text,
            _ => false,
        };
        match descendants(function).filter(is_set).collect::<Vec<_>>()[..] {
            [declaration] => declaration.child_by_field_name("value"),
            _ => None,
        }
    }

    /// The node path that a chain such as `get_parent().get_node("A")` follows.
    fn path(&self, chain: &[Node<'t>], depth: usize) -> Option<String> {
        let mut path = vec![".".to_owned()];
        for (index, &step) in chain.iter().enumerate() {
            let text = self.source.of(step);
            path.push(match (step.kind(), self.source.callee(step), text) {
                ("get_node", ..) => text.trim_start_matches('$').replace(['"', '\''], ""),
                (_, Some("get_node" | "get_node_or_null"), _) => {
                    self.source.string(arguments(step).next()?)?.into()
                }
                (_, Some("get_parent"), _) => "..".into(),
                (_, _, "self") => continue,
                (_, _, "owner") => OWNER.into(),
                ("binary_operator", ..) if self.source.field(step, "op") == Some("as") => {
                    self.path(&steps(step.child_by_field_name("left")?), depth)?
                }
                // Variables could name each other in a circle.
                ("identifier", ..) if index == 0 && depth < 8 => {
                    let value = self
                        .local(step)
                        .or_else(|| *self.members.values.get(text)?)?;
                    self.path(&steps(value), depth + 1)?
                }
                _ => return None,
            });
        }
        Some(path.join("/")).filter(|path| !path.contains("//"))
    }

    /// The one scene that `start` and all that it uses in this script mention.
    fn only_scene(&self, start: Node<'t>) -> Option<SceneRef> {
        let (mut scenes, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![start]);
        while let Some(next) = pending.pop() {
            for node in descendants(next) {
                let text = self.source.string(node).unwrap_or(self.source.of(node));
                if self.source.callee(node) == Some("load")
                    && arguments(node).any(|path| {
                        self.source.string(path).is_none()
                            && !self.members.constants.contains_key(self.source.of(path))
                    })
                {
                    return None;
                }
                if self.source.callee(node) == Some("instantiate")
                    && let [receiver] = steps_before(node)[..]
                {
                    let name = self.source.of(receiver);
                    match self.members.values.get(name) {
                        Some(None) => _ = scenes.insert(SceneRef::Exported(name.into())),
                        None if receiver.kind() != "call" && self.local(receiver).is_none() => {
                            return None;
                        }
                        _ => {}
                    }
                }
                if node.kind() == "string" && (text.ends_with("scn") || text.starts_with("uid://"))
                {
                    scenes.insert(SceneRef::Path(text.into()));
                } else if matches!(node.kind(), "identifier" | "string" | "string_name")
                    && seen.insert(text)
                {
                    pending.extend(
                        self.members
                            .functions
                            .get(text)
                            .copied()
                            .or_else(|| *self.members.values.get(text)?),
                    );
                }
            }
        }
        scenes.pop_first().filter(|_| scenes.is_empty())
    }
}

/// The path of the node whose name `expression` is, conversions aside.
fn name_in(expression: &str) -> Option<&'static str> {
    let mut text = expression.trim();
    while let Some(inner) = text.strip_suffix(".to_int()").or_else(|| {
        ["int(", "str(", "String("]
            .iter()
            .find_map(|open| text.strip_prefix(open)?.strip_suffix(')'))
    }) {
        text = inner.trim();
    }
    match text
        .strip_suffix("get_name()")
        .or(text.strip_suffix("name"))?
        .trim_start_matches("self.")
    {
        "" => Some("."),
        "get_parent()." => Some(".."),
        "owner." => Some(OWNER),
        _ => None,
    }
}
