//! GDScript's syntax tree, and the text behind it.

use tree_sitter::{Node, Parser, Tree};

use crate::Finding;

/// Parses a copy of the same length, without the two things that the grammar lacks: names outside
/// ASCII, and Godot 3's older keywords. Text is always taken from the original.
pub fn parse(text: &str) -> Tree {
    let mut copy: String = text
        .bytes()
        .map(|byte| if byte.is_ascii() { byte.into() } else { '_' })
        .collect();
    for keyword in ["sync", "slave"] {
        for member in ["func", "var"] {
            let blank = " ".repeat(keyword.len());
            copy = format!("\n{copy}")
                .replace(
                    &format!("\n{keyword} {member} "),
                    &format!("\n{member} {blank} "),
                )
                .split_off(1);
        }
    }
    copy.push('\n');
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_gdscript::LANGUAGE.into())
        .expect("the grammar fits the library");
    parser.parse(copy, None).expect("the parser has a language")
}

#[derive(Clone, Copy)]
pub struct Source<'t> {
    pub file: &'t str,
    pub first_line: usize,
    pub text: &'t str,
}

impl<'t> Source<'t> {
    pub fn of(self, node: Node<'_>) -> &'t str {
        self.text
            .get(node.start_byte()..node.end_byte().min(self.text.len()))
            .unwrap_or_default()
    }

    pub fn field(self, node: Node<'_>, name: &str) -> Option<&'t str> {
        node.child_by_field_name(name).map(|child| self.of(child))
    }

    /// The contents of a string, a `&"name"` or a `^"path"`.
    pub fn string(self, node: Node<'_>) -> Option<&'t str> {
        matches!(node.kind(), "string" | "string_name" | "node_path").then(|| {
            self.of(node)
                .trim_start_matches(['&', '^'])
                .trim_matches(['"', '\''])
        })
    }

    pub fn line(self, node: Node<'_>) -> usize {
        self.first_line + node.start_position().row
    }

    pub fn finding(self, node: Node<'_>, message: impl Into<String>) -> Finding {
        Finding::new(self.file, self.line(node), message)
    }

    /// The function that a call names, or the word of an annotation.
    pub fn callee(self, node: Node<'_>) -> Option<&'t str> {
        let name = children(node)
            .next()
            .filter(|_| matches!(node.kind(), "call" | "attribute_call" | "annotation"));
        name.map(|name| self.of(name))
    }

    pub fn is_rpc_annotation(self, node: Node<'_>) -> bool {
        node.kind() == "annotation" && self.callee(node) == Some("rpc")
    }

    /// The type of a variable or parameter, if it is written or plain from a `:=`.
    pub fn declared_type(self, declaration: Node<'_>) -> Option<String> {
        let written = declaration.child_by_field_name("type")?;
        if written.kind() != "inferred_type" {
            return Some(self.of(written).into());
        }
        let mut value = declaration.child_by_field_name("value")?;
        if value.kind() == "unary_operator" {
            value = children(value).next()?;
        }
        let found = match value.kind() {
            "integer" => "int",
            "float" => "float",
            "string" => "String",
            "true" | "false" => "bool",
            "call" => self.callee(value)?,
            // A constant such as `Vector2.ZERO`.
            "attribute" => {
                self.of(value)
                    .split_once('.')
                    .filter(|(_, rest)| rest.chars().all(|letter| letter.is_ascii_uppercase()))?
                    .0
            }
            _ => return None,
        };
        Some(found.into())
    }
}

/// The named children, without comments.
pub fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let all: Vec<_> = node.named_children(&mut node.walk()).collect();
    all.into_iter()
        .filter(|child| !child.is_extra() || child.is_error())
}

pub fn arguments(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    call.child_by_field_name("arguments")
        .into_iter()
        .flat_map(children)
}

/// `node` and all below it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    std::iter::successors(Some(node), move |_| {
        let mut has_moved = cursor.goto_first_child();
        while !has_moved {
            has_moved = cursor.goto_next_sibling();
            if !has_moved && !cursor.goto_parent() {
                return None;
            }
        }
        Some(cursor.node())
    })
}

pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}
