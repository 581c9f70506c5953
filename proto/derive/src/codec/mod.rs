//! The derives `Encode`, `Decode` and `Delta`.

mod attributes;
mod container;
mod field;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Path, Result, parse_quote};

use container::Container;
pub use field::Field;

/// Puts `items` in a scope of their own, beside what the code for `fields` refers to.
pub fn scoped<'a>(
    root: &Path,
    fields: impl Iterator<Item = &'a Field>,
    items: TokenStream,
) -> TokenStream {
    let declarations = fields.map(Field::declarations);
    quote! {
        #[allow(unused_parens, unused_braces, unused_qualifications)]
        #[allow(unreachable_code, unreachable_patterns, clippy::all)]
        const _: () = {
            use #root::codec as __codec;
            type __Encoded = ::core::result::Result<(), __codec::EncodeError>;
            type __Decoded<T> = ::core::result::Result<T, __codec::DecodeError>;
            #(#declarations)*
            #items
        };
    }
}

pub fn encode(input: &DeriveInput) -> Result<TokenStream> {
    let container = Container::parse(input)?;
    let tag_bits = container.tag_bits();
    let mut largest = quote!(0);
    let mut shape = quote!(__codec::Shape::named("type"));
    let mut arms = TokenStream::new();
    for (tag, variant) in (0u64..).zip(&container.variants) {
        let sizes = variant.sent("value").map(|(_, field)| field.max_bits());
        largest = quote!(#largest; let __bits = __codec::field::larger(__bits, __codec::field::total(&[#(#sizes),*])));

        let (name, shapes) = (
            &variant.name,
            variant.sent("value").map(|(_, field)| field.shape()),
        );
        shape.extend(quote!(; let __shape = __shape.with_name(#name) #(#shapes)*));

        let pattern = variant.pattern("value");
        let write_tag = (tag_bits > 0).then(|| quote!(__writer.write_bits(#tag, #tag_bits)?;));
        let writes = variant
            .sent("value")
            .map(|(value, field)| field.encode(&value));
        arms.extend(quote!(#pattern => { #write_tag #(#writes)* }));
    }
    // A reference to an enum without variants does not count as uninhabited.
    let subject = if arms.is_empty() {
        quote!(*self)
    } else {
        quote!(self)
    };

    let checks = container
        .fields()
        .filter(|field| !container.is_generic(field))
        .map(Field::eager_check);
    let predicates = container.predicates(&quote!(Encode), &quote!(EncodeField<));
    let (name, (generics, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    Ok(container.scoped(quote! {
        #(#checks)*

        #[automatically_derived]
        impl #generics __codec::Encode for #name #arguments where #predicates {
            const MAX_BITS: usize = {
                let __bits: usize = #largest;
                __bits.saturating_add(#tag_bits as usize)
            };
            const SHAPE: __codec::Shape = {
                let __shape = #shape;
                __shape
            };

            #[inline]
            fn encode(&self, __writer: &mut __codec::Writer<'_>) -> __Encoded {
                match #subject { #arms }
                __Encoded::Ok(())
            }
        }
    }))
}

pub fn decode(input: &DeriveInput) -> Result<TokenStream> {
    let container = Container::parse(input)?;
    let tag_bits = container.tag_bits();
    let tag = if tag_bits == 0 {
        quote!(0)
    } else {
        quote!(__reader.read_bits(#tag_bits)?)
    };
    let arms = (0u64..).zip(&container.variants).map(|(tag, variant)| {
        let path = &variant.path;
        let fields = variant.fields.iter().map(|(member, field)| {
            let read = field.decode();
            quote!(#member: #read)
        });
        quote!(#tag => __Decoded::Ok(#path { #(#fields),* }),)
    });

    let mut generics = input.generics.clone();
    let borrowed = input
        .generics
        .lifetimes()
        .map(|parameter| &parameter.lifetime);
    generics
        .params
        .insert(0, parse_quote!('__de: #(#borrowed)+*));
    let predicates = container.predicates(&quote!(Decode<'__de>), &quote!(DecodeField<'__de,));
    let (name, generics) = (&input.ident, generics.split_for_impl().0);
    let arguments = input.generics.split_for_impl().1;
    Ok(container.scoped(quote! {
        #[automatically_derived]
        impl #generics __codec::Decode<'__de> for #name #arguments where #predicates {
            #[inline]
            fn decode(__reader: &mut __codec::Reader<'__de>) -> __Decoded<Self> {
                match #tag {
                    #(#arms)*
                    _ => __Decoded::Err(__codec::DecodeError::UnknownVariant),
                }
            }
        }
    }))
}

pub fn delta(input: &DeriveInput) -> Result<TokenStream> {
    let container = Container::parse(input)?;
    let is_enum = container.variants.len() != 1;
    let [mut comparisons, mut writes, mut reads] = [(); 3].map(|()| TokenStream::new());
    for variant in &container.variants {
        let (new, old) = (variant.pattern("value"), variant.pattern("baseline"));
        let pairs = || variant.sent("value").zip(variant.sent("baseline"));
        let same =
            pairs().map(|((value, field), (baseline, _))| field.unchanged(&value, &baseline));
        comparisons.extend(quote!((#new, #old) => true #(&& #same)*,));

        let same_variant = is_enum.then(|| quote!(__writer.write_bool(true)?;));
        let changes =
            pairs().map(|((value, field), (baseline, _))| field.encode_delta(&value, &baseline));
        writes.extend(quote!((#new, #old) => { #same_variant #(#changes)* }));

        let changes = variant
            .sent("value")
            .map(|(value, field)| field.apply_delta(&value));
        reads.extend(quote!(#new => { #(#changes)* }));
    }
    let other_variant = is_enum.then(|| {
        quote!(if !__reader.read_bool()? {
            *self = __reader.read()?;
            return __Decoded::Ok(());
        })
    });
    // With no fields to compare, the default of sending the new variant is a bit shorter.
    let changes = container.fields().next().is_some().then(|| {
        quote! {
            #[inline]
            fn encode_change(&self, __baseline: &Self, __writer: &mut __codec::Writer<'_>) -> __Encoded {
                match (self, __baseline) {
                    #writes
                    _ => {
                        __writer.write_bool(false)?;
                        __writer.write(self)?;
                    }
                }
                __Encoded::Ok(())
            }

            #[inline]
            fn apply_change(&mut self, __reader: &mut __codec::Reader<'_>) -> __Decoded<()> {
                #other_variant
                match self { #reads }
                __Decoded::Ok(())
            }
        }
    });

    let predicates = container.predicates(&quote!(Delta), &quote!(DeltaField<));
    let (name, (generics, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    let supertraits = (!input.generics.params.is_empty())
        .then(|| quote!(Self: __codec::Encode + __codec::DecodeOwned));
    Ok(container.scoped(quote! {
        #[automatically_derived]
        impl #generics __codec::Delta for #name #arguments where #predicates #supertraits {
            #[inline]
            fn unchanged(&self, __baseline: &Self) -> bool {
                match (self, __baseline) {
                    #comparisons
                    _ => false,
                }
            }

            #changes
        }
    }))
}
