//! Reading and checking `#[codec(...)]` on a field.

use proc_macro2::Span;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprRange, Lit, RangeLimits, Result, Token, Type};

/// The bounds of `range`.
pub struct Range {
    pub min: Expr,
    pub max: Expr,
    pub inclusive: bool,
}

/// A field's attributes, known to make sense together.
#[derive(Default)]
pub struct Attributes {
    pub range: Option<Range>,
    pub precision: Option<Expr>,
    pub with: Option<Type>,
    pub via: Option<Type>,
    pub max_len: Option<Expr>,
    pub quaternion_bits: Option<Expr>,
    pub usual_value: Option<Expr>,
    given: Vec<(String, Span)>,
}

/// Of each group, a field has at most one.
const EXCLUSIVE: [&[&str]; 3] = [
    &["range", "full_width", "quaternion", "with", "serde"],
    &["sparse", "serde"],
    &["sparse", "max_len"],
];

impl Attributes {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut parsed = Self::default();
        for attribute in attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident("codec"))
        {
            attribute.parse_nested_meta(|meta| parsed.parse_one(&meta))?;
        }
        parsed.check()?;
        Ok(parsed)
    }

    pub fn has(&self, name: &str) -> bool {
        self.span_of(name).is_some()
    }

    fn span_of(&self, name: &str) -> Option<Span> {
        self.given
            .iter()
            .find(|(given, _)| given == name)
            .map(|(_, span)| *span)
    }

    fn parse_one(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let name = meta.path.require_ident()?.to_string();
        if self.has(&name) {
            return Err(meta.error(format!("`{name}` is given twice")));
        }
        let optional_value = || {
            meta.input
                .peek(Token![=])
                .then(|| meta.value()?.parse())
                .transpose()
        };
        match name.as_str() {
            "range" => self.range = Some(Range::new(meta.value()?.parse()?)?),
            "precision" => self.precision = Some(meta.value()?.parse()?),
            "with" => self.with = Some(meta.value()?.parse()?),
            "via" => self.via = Some(meta.value()?.parse()?),
            "max_len" => self.max_len = Some(meta.value()?.parse()?),
            "quaternion" => self.quaternion_bits = optional_value()?,
            "usual" => self.usual_value = optional_value()?,
            "clamp" | "full_width" | "sparse" | "serde" | "skip" | "recursive" => {}
            _ => {
                return Err(meta.error(format!(
                    "unknown attribute `{name}`; expected range, precision, clamp, full_width, \
                     quaternion, with, usual, sparse, max_len, via, serde, skip or recursive"
                )));
            }
        }
        self.given.push((name, meta.path.span()));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        for (index, (name, span)) in self.given.iter().enumerate() {
            let clashes = |other: &str| {
                let both_in =
                    |group: &&[&str]| group.contains(&other) && group.contains(&name.as_str());
                other == "skip" || name == "skip" || EXCLUSIVE.iter().any(both_in)
            };
            if let Some((other, _)) = self.given[..index].iter().find(|(other, _)| clashes(other)) {
                return Err(Error::new(
                    *span,
                    format!("`{name}` cannot be combined with `{other}`"),
                ));
            }
            if (name == "precision" || name == "clamp") && self.range.is_none() {
                return Err(Error::new(*span, format!("`{name}` needs a `range`")));
            }
        }
        let (Some(range), Some(span)) = (&self.range, self.span_of("range")) else {
            return Ok(());
        };
        match self.precision {
            None if is_float(&range.min) || is_float(&range.max) => {
                Err(Error::new(span, "a range of floats needs a `precision`"))
            }
            Some(_) if !range.inclusive => Err(Error::new(
                span,
                "a range with a `precision` includes its end: write `..=`",
            )),
            _ => Ok(()),
        }
    }
}

impl Range {
    fn new(expression: Expr) -> Result<Self> {
        match expression {
            Expr::Range(ExprRange {
                start: Some(min),
                end: Some(max),
                limits,
                ..
            }) => Ok(Self {
                min: *min,
                max: *max,
                inclusive: matches!(limits, RangeLimits::Closed(_)),
            }),
            Expr::Group(group) => Self::new(*group.expr),
            other => Err(Error::new_spanned(
                other,
                "expected a range with both ends, such as `0..=100`",
            )),
        }
    }
}

fn is_float(expression: &Expr) -> bool {
    match expression {
        Expr::Lit(literal) => matches!(literal.lit, Lit::Float(_)),
        Expr::Unary(unary) => is_float(&unary.expr),
        _ => false,
    }
}
