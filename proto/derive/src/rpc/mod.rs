//! The attribute `service` and the derive `Message`.

mod method;
mod options;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{
    Attribute, DeriveInput, Error, FnArg, GenericParam, Generics, ItemTrait, Result, TraitItem,
    Type, parse_quote,
};

use method::Method;
use options::Options;

/// The trait is kept even when the rest fails, so that one mistake gives one error.
pub fn service(options: TokenStream, mut item: ItemTrait) -> TokenStream {
    let generated = expand_service(options, &item).unwrap_or_else(Error::into_compile_error);
    strip_attributes(&mut item);
    quote!(#item #generated)
}

fn expand_service(arguments: TokenStream, item: &ItemTrait) -> Result<TokenStream> {
    let options = service_options(arguments)?;
    let mut serial = 0;
    let methods = item.items.iter().map(|member| match member {
        TraitItem::Fn(method) => Method::parse(method, &options, &mut serial),
        other => Err(Error::new_spanned(other, "a service has only methods")),
    });
    let methods: Vec<Method> = methods.collect::<Result<_>>()?;

    let ItemTrait { vis, ident, .. } = item;
    let root = options.root.clone().unwrap_or_else(crate::root::find);
    let (generics, peer) = dispatch_generics(item, &methods)?;
    let (generics, predicates) = (
        &generics.params,
        generics
            .where_clause
            .iter()
            .flat_map(|clause| &clause.predicates),
    );
    let trait_arguments = item.generics.split_for_impl().1;
    let bound = quote!(#ident #trait_arguments);
    let objects = methods.iter().filter_map(Method::object_type);

    let (name, count, indices) = (options.name_or(ident), methods.len(), 0..methods.len());
    let declarations = methods
        .iter()
        .map(|method| method.declaration(&root, &name));
    let stubs = methods
        .iter()
        .enumerate()
        .map(|(index, method)| method.stub(&root, vis, index));
    let arms = methods
        .iter()
        .map(|method| method.dispatch(&root, &bound, &peer));
    let service = format_ident!("{ident}Rpc");
    let items = quote! {
        static __METHODS: [#root::rpc::Method; #count] = [#(#declarations),*];

        #[allow(dead_code, missing_docs, unused_variables)]
        impl #service {
            #(#stubs)*
        }

        impl #root::rpc::Interface for #service {
            fn method_count(&self) -> usize {
                #count
            }

            fn method(&self, index: usize) -> ::core::option::Option<&'static #root::rpc::Method> {
                __METHODS.get(index)
            }
        }

        impl<#generics> #root::rpc::Dispatch<__Handler, #peer> for #service
        where
            #(#predicates,)*
            __Handler: #bound #(+ #root::rpc::Objects<#objects, #peer>)*,
            #peer: ::core::marker::Copy + ::core::cmp::Eq + ::core::fmt::Debug,
        {
            fn dispatch(
                &self,
                __index: usize,
                __handler: &mut __Handler,
                __incoming: &mut #root::rpc::Incoming<'_, '_, #peer>,
            ) -> ::core::result::Result<(), #root::rpc::Refusal> {
                match __index {
                    #(#indices => { #arms })*
                    _ => return ::core::result::Result::Err(#root::rpc::Refusal::Unknown),
                }
                ::core::result::Result::Ok(())
            }
        }
    };
    let fields = methods
        .iter()
        .flat_map(|method| method.arguments.iter().map(|(_, field)| field));
    let items = crate::codec::scoped(&root, fields, items);
    let summary = format!(
        "The service [`{ident}`]: list this in an endpoint, and make calls with its functions."
    );
    Ok(quote! {
        #[doc = #summary]
        #[derive(Clone, Copy, Debug, Default)]
        #vis struct #service;
        #items
    })
}

fn service_options(arguments: TokenStream) -> Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("id") || meta.path.is_ident("local") {
            return Err(meta.error("this belongs on a method"));
        }
        options.parse_one(&meta)
    });
    parser.parse2(arguments)?;
    Ok(options)
}

/// The generics of the `Dispatch` impl, and its peer type: the trait's parameter, else the type in
/// a method's `Context`, else any.
fn dispatch_generics(item: &ItemTrait, methods: &[Method]) -> Result<(Generics, Type)> {
    let mut generics = item.generics.clone();
    let named_in_context = methods.iter().find_map(|method| method.peer.clone());
    let peer = match (
        generics.params.len(),
        generics.params.first_mut(),
        named_in_context,
    ) {
        (0, _, Some(peer)) => peer,
        (0, _, None) => {
            generics.params.push(parse_quote!(__Peer));
            parse_quote!(__Peer)
        }
        (1, Some(GenericParam::Type(parameter)), _) => {
            parameter.default = None;
            let name = &parameter.ident;
            parse_quote!(#name)
        }
        _ => {
            return Err(Error::new_spanned(
                &item.generics,
                "a service's only parameter is its peer type",
            ));
        }
    };
    generics.params.push(parse_quote!(__Handler));
    Ok((generics, peer))
}

/// Removes our attributes, which the compiler does not know.
fn strip_attributes(item: &mut ItemTrait) {
    let is_foreign = |attribute: &Attribute| {
        !["rpc", "codec"]
            .iter()
            .any(|ours| attribute.path().is_ident(ours))
    };
    for member in &mut item.items {
        let TraitItem::Fn(method) = member else {
            continue;
        };
        method
            .attrs
            .retain(|attribute| !attribute.path().is_ident("rpc"));
        for input in &mut method.sig.inputs {
            if let FnArg::Typed(parameter) = input {
                parameter.attrs.retain(is_foreign);
            }
        }
    }
}

pub fn message(input: &DeriveInput) -> Result<TokenStream> {
    let options = Options::parse(&input.attrs)?;
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "a message cannot be generic or borrow; a service's method can borrow",
        ));
    }
    if let Some(span) = options.owner_only() {
        return Err(Error::new(
            span,
            "a message has no object to own; use a service's method",
        ));
    }
    let (ident, root) = (
        &input.ident,
        options.root.clone().unwrap_or_else(crate::root::find),
    );
    let shape = quote!(<#ident as #root::codec::Encode>::SHAPE);
    let method = options.declare(&root, &options.name_or(ident), ident.span(), &shape, None);
    let kind = options.kind(&root);
    Ok(quote! {
        #[automatically_derived]
        #[allow(unused_qualifications)]
        impl #root::rpc::Message for #ident {
            const METHOD: &'static #root::rpc::Method = &#method;
            type Kind = #kind;
        }
    })
}
