//! The manual holds together: its samples are compiled, its links lead somewhere, and the README
//! leads to every page.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

const GUIDES: &str = include_str!("../src/guides.rs");

#[derive(Default)]
struct Page {
    /// From the repository's root.
    path: PathBuf,
    links: Vec<String>,
    anchors: Vec<String>,
    /// What follows the opening fence of each block that rustdoc takes for Rust.
    samples: Vec<String>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(root().join(&path)).unwrap();
        let mut page = Self {
            path,
            ..Self::default()
        };
        let mut heading = String::new();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info)))
                    if info.is_empty() || info.starts_with("rust") =>
                {
                    page.samples.push(info.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&heading)),
                _ => {}
            }
        }
        page
    }

    /// The file that `link` names, if there is one, and the heading in it.
    fn follow<'a>(&self, link: &'a str) -> (Option<PathBuf>, &'a str) {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let here = root().join(&self.path);
        let target = match file {
            "" => here,
            _ => here.with_file_name(file),
        };
        (target.canonicalize().ok(), anchor)
    }

    fn leads_somewhere(&self, link: &str) -> bool {
        match self.follow(link) {
            (None, _) => false,
            (Some(_), "") => true,
            (Some(file), anchor) => Self::read(file).anchors.iter().any(|one| one == anchor),
        }
    }
}

/// A heading's name in a link, as GitHub makes it.
fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
        .replace(' ', "-")
}

fn root() -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.join("..").canonicalize().unwrap()
}

fn pages() -> Vec<Page> {
    let pages: Vec<_> = ["", "docs"]
        .into_iter()
        .flat_map(|folder| {
            let entries = fs::read_dir(root().join(folder)).unwrap();
            entries.map(move |entry| Path::new(folder).join(entry.unwrap().file_name()))
        })
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(Page::read)
        .collect();
    assert!(pages.iter().any(|page| !page.samples.is_empty()));
    pages
}

#[test]
fn every_rust_sample_is_compiled() {
    for page in pages().iter().filter(|page| !page.samples.is_empty()) {
        let path = page.path.to_str().unwrap().replace('\\', "/");
        assert!(
            GUIDES.contains(&format!("include_str!(\"../../{path}\")")),
            "{path} has a sample: add it to tests/src/guides.rs"
        );
        assert!(
            !page.samples.iter().any(|info| info.contains("ignore")),
            "{path} has a sample that is ignored"
        );
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in &page.links {
            if !link.contains("://") && !page.leads_somewhere(link) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read("README.md".into());
    let targets = readme.links.iter().map(|link| readme.follow(link).0);
    let linked: Vec<_> = targets.flatten().collect();
    for page in pages().iter().filter(|page| page.path != readme.path) {
        assert!(
            linked.contains(&root().join(&page.path)),
            "add {} to the README's table of pages",
            page.path.display()
        );
    }
}
