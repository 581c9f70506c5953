//! Prints the public API in the rustdoc JSON file that is named, in as few lines as lose nothing
//! that users rely on.

use std::collections::HashSet;
use std::error::Error;
use std::path::PathBuf;

use regex_lite::{Captures, Regex};

/// Traits that the compiler implements by itself, other than `Send`, `Sync` and `Unpin`.
const UNLISTED: [&str; 5] = [
    "Freeze",
    "RefUnwindSafe",
    "StructuralPartialEq",
    "UnsafeUnpin",
    "UnwindSafe",
];

fn main() -> Result<(), Box<dyn Error>> {
    let json = PathBuf::from(std::env::args_os().nth(1).ok_or("name a JSON file")?);
    let own = json.file_stem().unwrap_or_default().to_string_lossy();
    let api = public_api::Builder::from_rustdoc_json(&json)
        .omit_blanket_impls(true)
        .include_function_parameter_names(true)
        .build()?;
    let modules = Regex::new(r"\b([a-z]\w*)::((?:[a-z_]\w*::)*)")?;

    let mut listing = Listing::default();
    let mut trait_impls = HashSet::new();
    for item in api.items() {
        let line = item.to_string();
        let line = modules.replace_all(&line, |path: &Captures| shorten(&path[1], &path[2], &own));
        // Of an impl's items, only the types are not known from its trait.
        let implied = item.parent_id().is_some_and(|id| trait_impls.contains(&id))
            && !line.starts_with("pub type ");
        if let Some(parts) = TraitImpl::parse(&line) {
            trait_impls.insert(item.id());
            listing.add_impl(parts);
        } else if !implied {
            listing.add(&line);
        }
    }
    listing.end_impls();

    // A type that has two paths comes with all its methods under each.
    let mut seen = HashSet::new();
    for line in listing.lines.iter().filter(|line| seen.insert(*line)) {
        println!("{line}");
    }
    Ok(())
}

/// The start of a path. Another crate's inner modules are dropped: they may be private, and move.
fn shorten(krate: &str, modules: &str, own: &str) -> String {
    match (krate, modules.split("::").next()) {
        _ if krate == own => modules.into(),
        // These have an `Error`, a `Result` or an `Instant` of their own.
        ("core" | "std", Some(module @ ("fmt" | "io" | "time"))) => format!("{module}::"),
        ("alloc" | "core" | "std", _) => String::new(),
        ("senet_proto", Some(layer)) if !layer.is_empty() => format!("{layer}::"),
        _ => format!("{krate}::"),
    }
}

/// `impl<generics> name for target`, where the target includes any `where` clause.
struct TraitImpl<'a> {
    opening: &'a str,
    name: &'a str,
    target: &'a str,
}

impl<'a> TraitImpl<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (head, target) = line
            .split_once(" for ")
            .filter(|_| line.starts_with("impl"))?;
        let balanced = |text: &str| {
            text.matches('<').count() == text.matches('>').count() - text.matches("->").count()
        };
        let (opening, name) = head
            .match_indices(' ')
            .map(|(at, _)| (&head[..at], &head[at + 1..]))
            .find(|(opening, _)| balanced(opening))?;
        Some(Self {
            opening,
            name,
            target,
        })
    }
}

/// Lines, in which neighbouring impls that differ only in their trait are one.
#[derive(Default)]
struct Listing {
    lines: Vec<String>,
    impls: Vec<((String, String), Vec<String>)>,
}

impl Listing {
    fn add(&mut self, line: &str) {
        self.end_impls();
        self.lines.push(line.replacen("pub ", "", 1));
    }

    fn add_impl(&mut self, parts: TraitImpl<'_>) {
        if UNLISTED.contains(&parts.name.trim_start_matches('!')) {
            return;
        }
        let key = (parts.opening.into(), parts.target.into());
        match self.impls.iter_mut().find(|(other, _)| *other == key) {
            Some((_, names)) => names.push(parts.name.into()),
            None => self.impls.push((key, vec![parts.name.into()])),
        }
    }

    fn end_impls(&mut self) {
        for ((opening, target), names) in self.impls.drain(..) {
            let names = names.join(" + ");
            self.lines.push(format!("{opening} {names} for {target}"));
        }
    }
}
