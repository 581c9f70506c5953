//! Godot's text format for `project.godot`, scenes and resources.
//!
//! tree-sitter-godot-resource is not used, since it fails on what editors write: `&"names"`, keys
//! with dots, and strings that end in a backslash.

use crate::{Error, Finding};

/// The deepest nesting of values.
const MAX_DEPTH: usize = 256;

#[derive(Debug)]
pub enum Value {
    /// A number, `true`, `null` and the like.
    Word(String),
    Text(String),
    /// `Name(…)`, or without a name an array or a dictionary.
    List(String, Vec<Value>),
}

impl Value {
    /// A word or a string, also in a `NodePath(…)` or another wrapper of one value.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Word(text) | Self::Text(text) => Some(text),
            Self::List(_, items) => items.first()?.text(),
        }
    }

    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(_, items) => items,
            _ => &[],
        }
    }
}

#[derive(Debug)]
pub struct Entry {
    pub key: String,
    pub value: Value,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Section {
    pub tag: String,
    pub line: usize,
    pub attributes: Vec<Entry>,
    pub properties: Vec<Entry>,
}

impl Section {
    pub fn attribute(&self, key: &str) -> Option<&Entry> {
        self.attributes.iter().find(|entry| entry.key == key)
    }

    pub fn attribute_text(&self, key: &str) -> Option<&str> {
        self.attribute(key)?.value.text()
    }

    pub fn property(&self, key: &str) -> Option<&Entry> {
        self.properties.iter().rfind(|entry| entry.key == key)
    }
}

#[derive(Debug)]
pub struct Document {
    pub file: String,
    /// The first has no tag, and holds what comes before any.
    pub sections: Vec<Section>,
}

impl Document {
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        let mut parser = Parser {
            rest: text,
            line: 1,
        };
        match parser.sections() {
            Ok(sections) => Ok(Self {
                file: file.into(),
                sections,
            }),
            Err(message) => Err(Error::Invalid(Finding::new(file, parser.line, message))),
        }
    }

    pub fn tagged<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a Section> {
        self.sections
            .iter()
            .filter(move |section| section.tag == tag)
    }
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

type Parsed<T> = Result<T, &'static str>;

impl<'a> Parser<'a> {
    fn sections(&mut self) -> Parsed<Vec<Section>> {
        let (mut sections, mut section) = (Vec::new(), Section::default());
        while self.skip_blanks().is_some() {
            if self.eat('[') {
                sections.push(std::mem::replace(&mut section, self.header()?));
            } else {
                section.properties.push(self.entry()?);
            }
        }
        sections.push(section);
        Ok(sections)
    }

    fn header(&mut self) -> Parsed<Section> {
        let tag = self
            .take_until(|next| next.is_whitespace() || next == ']')
            .into();
        let mut section = Section {
            tag,
            line: self.line,
            ..Section::default()
        };
        while self.skip_blanks().is_some() {
            if self.eat(']') {
                return Ok(section);
            }
            section.attributes.push(self.entry()?);
        }
        Err("the file ends inside a heading")
    }

    fn entry(&mut self) -> Parsed<Entry> {
        let line = self.line;
        let quoted = self.eat('"').then(|| self.string()).transpose()?;
        let plain = self
            .take_until(|next| matches!(next, '=' | '\n'))
            .trim_end();
        if !self.eat('=') {
            return Err(if plain.starts_with("<<<<<<<") {
                "a merge conflict has not been resolved"
            } else {
                "expected `name = value`"
            });
        }
        Ok(Entry {
            key: quoted.unwrap_or_else(|| plain.into()),
            value: self.value(0)?,
            line,
        })
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth > MAX_DEPTH {
            return Err("values are nested more than 256 deep");
        }
        self.skip_blanks().ok_or("the file ends before a value")?;
        // The marks of a StringName and a NodePath.
        self.rest = self.rest.trim_start_matches(['&', '^', '@']);
        if self.eat('"') {
            return self.string().map(Value::Text);
        }
        let word = self.take_until(|next| next.is_whitespace() || "()[]{},:;=\"".contains(next));
        if !word.is_empty() && self.eat('[') {
            // The types of a typed array or dictionary.
            self.list(']', depth)?;
        }
        match [('(', ')'), ('[', ']'), ('{', '}')]
            .into_iter()
            .find(|&(open, _)| self.eat(open))
        {
            Some((_, close)) => Ok(Value::List(word.into(), self.list(close, depth)?)),
            None if word.is_empty() => Err("expected a value"),
            None => Ok(Value::Word(word.into())),
        }
    }

    fn list(&mut self, close: char, depth: usize) -> Parsed<Vec<Value>> {
        let mut items = Vec::new();
        while self.skip_blanks().is_some() {
            if self.eat(close) {
                return Ok(items);
            }
            if !self.eat(',') && !self.eat(':') {
                items.push(self.value(depth + 1)?);
            }
        }
        Err("the file ends inside a list")
    }

    /// What follows an opening quote.
    fn string(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text += self.take_until(|next| matches!(next, '"' | '\\'));
            if self.eat('"') {
                return Ok(text);
            }
            let escaped = self
                .rest
                .chars()
                .nth(1)
                .ok_or("the file ends inside a string")?;
            self.take(1 + escaped.len_utf8());
            text.push(match escaped {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'u' | 'U' => {
                    let digits = self
                        .rest
                        .get(..if escaped == 'u' { 4 } else { 6 })
                        .unwrap_or_default();
                    let code = u32::from_str_radix(self.take(digits.len()), 16)
                        .map_err(|_| "a bad escape in a string")?;
                    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
                }
                other => other,
            });
        }
    }

    /// Passes over white space and comments, and returns the next character.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            self.take_until(|next| !next.is_whitespace());
            if !self.eat(';') {
                return self.rest.chars().next();
            }
            self.take_until(|next| next == '\n');
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest
            .strip_prefix(wanted)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }
}
