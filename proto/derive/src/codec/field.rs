//! The code for one field, or one argument of a remote method.
//!
//! It names `__codec`, `__writer` and `__reader`, which the code around it provides.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Ident, Result, Type};

use super::attributes::{Attributes, Range};

pub struct Field {
    /// The name as the shape records it.
    name: String,
    pub ty: Type,
    attributes: Attributes,
    /// The type that carries this field's `precision`, if it has one.
    scale: Ident,
    /// Whether the type contains its own container, so that its constants would form a cycle.
    pub recursive: bool,
}

impl Field {
    /// `serial` differs among the fields whose code shares a scope.
    pub fn new(name: String, ty: &Type, attributes: &[Attribute], serial: usize) -> Result<Self> {
        let attributes = Attributes::parse(attributes)?;
        Ok(Self {
            name,
            ty: ty.clone(),
            recursive: attributes.has("recursive"),
            attributes,
            scale: format_ident!("__Scale{serial}"),
        })
    }

    pub fn is_skipped(&self) -> bool {
        self.attributes.has("skip")
    }

    /// The items that the other code refers to.
    pub fn declarations(&self) -> TokenStream {
        let (Some(Range { min, max, .. }), Some(precision)) =
            (&self.attributes.range, &self.attributes.precision)
        else {
            return TokenStream::new();
        };
        let (scale, clamp) = (&self.scale, self.attributes.has("clamp"));
        quote! {
            enum #scale {}
            impl __codec::Scale for #scale {
                const MIN: f64 = (#min) as f64;
                const MAX: f64 = (#max) as f64;
                const PRECISION: f64 = (#precision) as f64;
                const CLAMP: bool = #clamp;
            }
        }
    }

    /// Makes the compiler check the bounds now, at this field, rather than at the type's first use.
    pub fn eager_check(&self) -> Option<TokenStream> {
        let encoder = self.encoder();
        let has_bounds = self.attributes.has("range") || self.attributes.has("quaternion");
        has_bounds.then(|| quote_spanned!(self.span()=> const _: usize = #encoder::MAX_BITS;))
    }

    /// What a generic field needs for the trait `__codec::field::#field_trait`.
    pub fn bounds(&self, field_trait: &TokenStream) -> TokenStream {
        let (layout, ty) = (self.layout(), &self.ty);
        let comparable = self
            .attributes
            .has("usual")
            .then(|| quote!(#ty: ::core::cmp::PartialEq,));
        let by_default = self.attributes.has("usual") && self.attributes.usual_value.is_none();
        let default =
            (by_default || self.is_skipped()).then(|| quote!(#ty: ::core::default::Default,));
        let sent =
            (!self.is_skipped()).then(|| quote!(#layout: __codec::field::#field_trait #ty>,));
        quote!(#sent #comparable #default)
    }

    pub fn max_bits(&self) -> TokenStream {
        let (encoder, flag) = (self.encoder(), usize::from(self.attributes.has("usual")));
        if self.recursive {
            return quote!(__codec::UNBOUNDED);
        }
        quote!(#encoder::MAX_BITS.saturating_add(#flag))
    }

    /// Method calls that add this field to a `Shape`.
    pub fn shape(&self) -> TokenStream {
        let (name, encoder) = (&self.name, self.encoder());
        let layout = (!self.recursive).then(|| quote!(.with(#encoder::SHAPE)));
        // Without whitespace, since how tokens are printed varies among compilers.
        let usual = self.attributes.has("usual").then(|| {
            let value = self.attributes.usual_value.to_token_stream().to_string();
            let value: String = value.split_whitespace().collect();
            quote!(.with_name("usual").with_name(#value))
        });
        quote!(.with_name(#name) #layout #usual)
    }

    /// A statement that writes the reference `value`.
    pub fn encode(&self, value: &TokenStream) -> TokenStream {
        let encoder = self.encoder();
        self.unless_usual(value, quote!(#encoder::encode(#value, __writer)?;))
    }

    /// An expression that reads the field.
    pub fn decode(&self) -> TokenStream {
        if self.is_skipped() {
            return self.default();
        }
        let decoder = self.qualified(quote!(DecodeField<'_,));
        match self.usual() {
            Some(usual) => {
                quote!(if __reader.read_bool()? { #decoder::decode(__reader)? } else { #usual })
            }
            None => quote!(#decoder::decode(__reader)?),
        }
    }

    pub fn unchanged(&self, value: &TokenStream, baseline: &TokenStream) -> TokenStream {
        let differ = self.differ();
        quote!(#differ::unchanged(#value, #baseline))
    }

    /// Statements that write whether the field changed, and how.
    pub fn encode_delta(&self, value: &TokenStream, baseline: &TokenStream) -> TokenStream {
        let (differ, unchanged) = (self.differ(), self.unchanged(value, baseline));
        let change = self.unless_usual(
            value,
            quote!(#differ::encode_change(#value, #baseline, __writer)?;),
        );
        quote! {
            let __changed = !#unchanged;
            __writer.write_bool(__changed)?;
            if __changed { #change }
        }
    }

    /// A statement that applies a delta through the mutable reference `value`.
    pub fn apply_delta(&self, value: &TokenStream) -> TokenStream {
        let differ = self.differ();
        let mut change = quote!(#differ::apply_change(#value, __reader)?;);
        if let Some(usual) = self.usual() {
            change = quote!(if __reader.read_bool()? { #change } else { *#value = #usual; });
        }
        quote!(if __reader.read_bool()? { #change })
    }

    fn unless_usual(&self, value: &TokenStream, write: TokenStream) -> TokenStream {
        let Some(usual) = self.usual() else {
            return write;
        };
        let write_unusual = quote_spanned!(self.span()=> __codec::field::write_unusual);
        quote!(if #write_unusual(#value, &(#usual), __writer)? { #write })
    }

    fn usual(&self) -> Option<TokenStream> {
        let value = self.attributes.usual_value.as_ref();
        self.attributes
            .has("usual")
            .then(|| value.map_or_else(|| self.default(), ToTokens::to_token_stream))
    }

    fn default(&self) -> TokenStream {
        let ty = &self.ty;
        quote_spanned!(self.span()=> <#ty as ::core::default::Default>::default())
    }

    fn encoder(&self) -> TokenStream {
        self.qualified(quote!(EncodeField<))
    }

    fn differ(&self) -> TokenStream {
        self.qualified(quote!(DeltaField<))
    }

    /// `<Layout as Trait<Type>>`, placed so that an unmet bound is reported at the field's type.
    fn qualified(&self, field_trait: TokenStream) -> TokenStream {
        let (layout, ty) = (self.layout(), &self.ty);
        quote_spanned!(self.span()=> <#layout as __codec::field::#field_trait #ty>>)
    }

    fn layout(&self) -> TokenStream {
        let (attributes, format, span) = (&self.attributes, self.format(), self.span());
        let layout = match (&attributes.max_len, attributes.has("serde")) {
            (Some(max), true) => quote_spanned!(span=> __codec::field::Postcard<{ #max }>),
            (None, true) => quote_spanned!(span=> __codec::field::Postcard),
            (Some(max), false) => quote_spanned!(span=> __codec::field::Limited<#format, { #max }>),
            _ if attributes.has("sparse") => quote_spanned!(span=> __codec::field::Sparse<#format>),
            _ => quote_spanned!(span=> __codec::field::Direct<#format>),
        };
        match &attributes.via {
            Some(via) => quote_spanned!(span=> __codec::field::Via<#via, #layout>),
            None => layout,
        }
    }

    fn format(&self) -> TokenStream {
        let attributes = &self.attributes;
        if attributes.precision.is_some() {
            let scale = &self.scale;
            quote!(__codec::Quantized<#scale>)
        } else if let Some(Range {
            min,
            max,
            inclusive,
        }) = &attributes.range
        {
            let (excluded, clamp) = ((!inclusive).then(|| quote!(-1)), attributes.has("clamp"));
            quote!(__codec::Ranged<{ (#min) as i128 }, { (#max) as i128 #excluded }, #clamp>)
        } else if let Some(bits) = &attributes.quaternion_bits {
            quote!(__codec::SmallestThree<{ #bits }>)
        } else if attributes.has("quaternion") {
            quote!(__codec::SmallestThree)
        } else if attributes.has("full_width") {
            quote!(__codec::FullWidth)
        } else if let Some(format) = &attributes.with {
            format.to_token_stream()
        } else {
            quote!(__codec::Plain)
        }
    }

    fn span(&self) -> Span {
        self.ty.span()
    }
}
