//! A struct or an enum, seen alike as a list of variants.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, GenericParam, Member, Path, Result, Type};

use super::Field;

pub struct Container<'a> {
    pub input: &'a DeriveInput,
    pub variants: Vec<Variant>,
    root: Path,
}

pub struct Variant {
    /// Empty for a struct, whose name is not part of its shape.
    pub name: String,
    pub path: TokenStream,
    pub fields: Vec<(Member, Field)>,
}

impl<'a> Container<'a> {
    pub fn parse(input: &'a DeriveInput) -> Result<Self> {
        let mut serial = 0;
        let mut variant = |name: String, path: TokenStream, fields: &Fields| {
            let parse = |(member, field): (Member, &syn::Field)| {
                let name = match &member {
                    Member::Named(name) => name.unraw().to_string(),
                    Member::Unnamed(position) => position.index.to_string(),
                };
                serial += 1;
                let mut parsed = Field::new(name, &field.ty, &field.attrs, serial)?;
                parsed.recursive |= contains_type(&field.ty, &input.ident);
                Ok((member, parsed))
            };
            let fields = fields
                .members()
                .zip(fields)
                .map(parse)
                .collect::<Result<_>>()?;
            Ok(Variant { name, path, fields })
        };
        let variants = match &input.data {
            Data::Struct(data) => vec![variant(String::new(), quote!(Self), &data.fields)?],
            Data::Enum(data) => (data.variants.iter())
                .map(
                    |syn::Variant {
                         attrs,
                         ident,
                         fields,
                         ..
                     }| {
                        if let Some(attribute) = attrs.iter().find(|a| a.path().is_ident("codec")) {
                            return Err(Error::new_spanned(
                                attribute,
                                "put this on one of the variant's fields",
                            ));
                        }
                        variant(ident.unraw().to_string(), quote!(Self::#ident), fields)
                    },
                )
                .collect::<Result<_>>()?,
            Data::Union(data) => {
                return Err(Error::new(
                    data.union_token.span,
                    "a union cannot be encoded",
                ));
            }
        };
        Ok(Self {
            input,
            variants,
            root: root(&input.attrs)?,
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.variants
            .iter()
            .flat_map(|variant| variant.fields.iter().map(|(_, field)| field))
    }

    /// The bits that tell the variants apart.
    pub fn tag_bits(&self) -> u32 {
        self.variants.len().next_power_of_two().ilog2()
    }

    /// Whether the field's type depends on any generic parameter.
    pub fn is_generic(&self, field: &Field) -> bool {
        self.input.generics.params.iter().any(|parameter| {
            let declared = match parameter {
                GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
                GenericParam::Type(parameter) => &parameter.ident,
                GenericParam::Const(parameter) => &parameter.ident,
            };
            mentions(&field.ty, &|name| name == declared || name == "Self")
        })
    }

    /// The user's `where` predicates, and those that generic fields need.
    ///
    /// A bound on a recursive field would be a cycle, so its parameters get `own_trait` instead.
    pub fn predicates(&self, own_trait: &TokenStream, field_trait: &TokenStream) -> TokenStream {
        let generics = &self.input.generics;
        let mut all = TokenStream::new();
        for predicate in generics
            .where_clause
            .iter()
            .flat_map(|clause| &clause.predicates)
        {
            all.extend(quote!(#predicate,));
        }
        for field in self.fields() {
            for name in generics.type_params().map(|parameter| &parameter.ident) {
                if field.recursive && mentions(&field.ty, &|used| used == name) {
                    all.extend(quote!(#name: __codec::#own_trait,));
                }
            }
            if !field.recursive && self.is_generic(field) {
                all.extend(field.bounds(field_trait));
            }
        }
        all
    }

    /// Puts `items` in a scope of their own, beside what the fields' code refers to.
    pub fn scoped(&self, items: TokenStream) -> TokenStream {
        super::scoped(&self.root, self.fields(), items)
    }
}

impl Variant {
    /// The fields that travel, each with the name that [`Self::pattern`] binds it to.
    pub fn sent(&self, prefix: &'static str) -> impl Iterator<Item = (TokenStream, &Field)> {
        let numbered = self
            .fields
            .iter()
            .enumerate()
            .filter(|(_, (_, field))| !field.is_skipped());
        numbered.map(move |(index, (_, field))| (binding(prefix, index), field))
    }

    /// A pattern that binds every field.
    pub fn pattern(&self, prefix: &'static str) -> TokenStream {
        let path = &self.path;
        let members = self.fields.iter().map(|(member, _)| member);
        let bindings = (0..self.fields.len()).map(|index| binding(prefix, index));
        quote!(#path { #(#members: #bindings),* })
    }
}

fn binding(prefix: &str, index: usize) -> TokenStream {
    format_ident!("__{prefix}{index}").into_token_stream()
}

fn root(attributes: &[Attribute]) -> Result<Path> {
    let mut root = None;
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("codec"))
    {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("crate") {
                return Err(meta.error("a type takes only `crate = path`; put this on a field"));
            }
            root = Some(meta.value()?.parse()?);
            Ok(())
        })?;
    }
    Ok(root.unwrap_or_else(crate::root::find))
}

/// Whether a path in `ty` starts with a name that `is_sought`.
fn mentions(ty: &Type, is_sought: &dyn Fn(&Ident) -> bool) -> bool {
    any_path(ty.to_token_stream(), &|first, _| is_sought(first))
}

/// Whether `ty` holds the type being derived. `[u8; Self::LEN]` does not.
fn contains_type(ty: &Type, own_name: &Ident) -> bool {
    any_path(ty.to_token_stream(), &|first, goes_on| {
        !goes_on && (first == own_name || first == "Self")
    })
}

/// Shows `test` the first name of each path, and whether more follow it.
fn any_path(tokens: TokenStream, test: &dyn Fn(&Ident, bool) -> bool) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_colon = |index: usize| matches!(tokens.get(index), Some(TokenTree::Punct(mark)) if mark.as_char() == ':');
    tokens.iter().enumerate().any(|(index, token)| match token {
        TokenTree::Ident(name) => {
            !is_colon(index.wrapping_sub(1)) && test(name, is_colon(index + 1))
        }
        TokenTree::Group(group) => any_path(group.stream(), test),
        _ => false,
    })
}
