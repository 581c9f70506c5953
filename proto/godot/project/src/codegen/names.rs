//! Godot's names as Rust identifiers.

use std::collections::BTreeSet;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield";

/// The identifiers of one scope. One that is taken, or is a keyword, gets a `_` at its end.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.into()).collect())
    }

    pub fn snake(&mut self, name: &str) -> String {
        self.claim(name.to_snake_case())
    }

    pub fn constant(&mut self, name: &str) -> String {
        self.claim(name.to_shouty_snake_case())
    }

    pub fn camel(&mut self, name: &str) -> String {
        self.claim(name.to_upper_camel_case())
    }

    fn claim(&mut self, mut name: String) -> String {
        if !name.starts_with(char::is_alphabetic) {
            name.insert_str(0, if name.is_empty() { "__" } else { "_" });
        }
        while KEYWORDS.split(' ').any(|keyword| keyword == name) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}
