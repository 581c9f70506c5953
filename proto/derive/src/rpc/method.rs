//! One method of a service: its checks, its stub and its arm of the dispatcher.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, GenericArgument, Ident, Pat, PatType, Path, PathArguments,
    ReceiverKind, Result, ReturnType, TraitItemFn, Type, Visibility,
};

use super::options::Options;
use crate::codec::Field;

pub struct Method {
    ident: Ident,
    docs: Vec<Attribute>,
    options: Options,
    /// The `P` of its `Context`, if it takes one.
    pub peer: Option<Type>,
    pub arguments: Vec<(Ident, Field)>,
    /// The index of the argument marked `#[rpc(object)]`.
    object: Option<usize>,
    reply: Option<Type>,
    /// It returns `Deferred<R>`, and `reply` is the `R`.
    deferred: bool,
}

impl Method {
    /// `serial` numbers the arguments of the whole service.
    pub fn parse(item: &TraitItemFn, service: &Options, serial: &mut usize) -> Result<Self> {
        check_signature(item)?;
        let mut options = Options::parse(&item.attrs)?;
        options.inherit(service);
        let mut parameters = (item.sig.inputs.iter())
            .filter_map(|input| match input {
                FnArg::Typed(parameter) => Some(parameter),
                FnArg::Receiver(_) => None,
            })
            .peekable();
        let peer = parameters
            .peek()
            .and_then(|first| context_peer(&first.ty))
            .cloned();
        let returned = match &item.sig.output {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) => Some(&**ty),
        };
        let deferred = returned.and_then(|ty| last_argument(ty, "Deferred"));
        let mut method = Self {
            ident: item.sig.ident.clone(),
            docs: item
                .attrs
                .iter()
                .filter(|a| a.path().is_ident("doc"))
                .cloned()
                .collect(),
            options,
            peer,
            arguments: Vec::new(),
            object: None,
            reply: deferred.or(returned).cloned(),
            deferred: deferred.is_some(),
        };
        for parameter in parameters.skip(usize::from(method.peer.is_some())) {
            *serial += 1;
            method.add_argument(parameter, *serial)?;
        }
        method.check()?;
        Ok(method)
    }

    fn add_argument(&mut self, parameter: &PatType, serial: usize) -> Result<()> {
        if context_peer(&parameter.ty).is_some() {
            return Err(Error::new_spanned(
                parameter,
                "the context comes right after `self`",
            ));
        }
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(
                &parameter.pat,
                "a parameter needs a name",
            ));
        };
        for attribute in parameter
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("rpc"))
        {
            attribute.parse_nested_meta(|meta| {
                if !meta.path.is_ident("object") {
                    return Err(meta.error("a parameter takes only `object`"));
                }
                match self.object.replace(self.arguments.len()) {
                    Some(_) => Err(meta.error("a method has at most one object")),
                    None => Ok(()),
                }
            })?;
        }
        let name = pattern
            .ident
            .unraw()
            .to_string()
            .trim_start_matches('_')
            .to_owned();
        let field = Field::new(name, &parameter.ty, &parameter.attrs, serial)?;
        self.arguments.push((pattern.ident.clone(), field));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if let Some(root) = &self.options.root {
            return Err(Error::new_spanned(root, "`crate` belongs on the service"));
        }
        if self.options.owner_only().is_some() && self.object.is_none() {
            let message = "`caller = owner` needs a parameter marked `#[rpc(object)]`";
            return Err(Error::new(self.ident.span(), message));
        }
        if self.deferred && self.peer.is_none() {
            let message = "a method that replies later needs the context, to call `defer` on";
            return Err(Error::new(self.ident.span(), message));
        }
        match (self.options.local, &self.reply) {
            (Some(span), Some(_)) => {
                Err(Error::new(span, "a method with a reply cannot be `local`"))
            }
            (_, Some(reply @ Type::Reference(_))) => {
                Err(Error::new_spanned(reply, "a reply owns its data"))
            }
            _ => Ok(()),
        }
    }

    /// The type of its object's id, if it has an object.
    pub fn object_type(&self) -> Option<&Type> {
        self.object.map(|index| &self.arguments[index].1.ty)
    }

    pub fn declaration(&self, root: &Path, service: &str) -> TokenStream {
        let name = format!("{service}.{}", self.options.name_or(&self.ident));
        let shapes = self.arguments.iter().map(|(_, field)| field.shape());
        let object = self.object.map(|index| quote!(.with_number(#index as u64)));
        let arguments = quote!(__codec::Shape::named("arguments") #(#shapes)* #object);
        let reply = self
            .reply
            .as_ref()
            .map(|ty| quote_spanned!(ty.span()=> <#ty as __codec::Encode>::SHAPE));
        self.options
            .declare(root, &name, self.ident.span(), &arguments, reply)
    }

    pub fn stub(&self, root: &Path, visibility: &Visibility, index: usize) -> TokenStream {
        let Self { ident, docs, .. } = self;
        let kind = self.reply.as_ref().map_or_else(
            || self.options.kind(root),
            |ty| quote!(#root::rpc::Returns<#ty>),
        );
        let parameters = self
            .arguments
            .iter()
            .map(|(name, Field { ty, .. })| quote!(#name: #ty));
        let sent = self
            .arguments
            .iter()
            .filter(|(_, field)| !field.is_skipped());
        let writes = sent.map(|(name, field)| field.encode(&quote!(&#name)));
        quote! {
            #(#docs)*
            #visibility fn #ident(#(#parameters),*) -> #root::rpc::Call<impl #root::rpc::Arguments, #kind> {
                #root::rpc::Call::new(&__METHODS[#index], move |__writer| {
                    #(#writes)*
                    __Encoded::Ok(())
                })
            }
        }
    }

    /// The body that runs this method of the trait `service` on `__handler`.
    pub fn dispatch(&self, root: &Path, service: &TokenStream, peer: &Type) -> TokenStream {
        let ident = &self.ident;
        let names: Vec<Ident> = (0..self.arguments.len())
            .map(|index| format_ident!("__argument{index}"))
            .collect();
        let reads = self.arguments.iter().map(|(_, field)| field.decode());
        let check = self.object.zip(self.object_type()).map(|(index, id)| {
            let object = &names[index];
            quote!(__incoming.check_object(<__Handler as #root::rpc::Objects<#id, #peer>>::owner(__handler, #object))?;)
        });
        let context = self.peer.is_some().then(|| quote!(__context,));
        let reply = self
            .reply
            .as_ref()
            .filter(|_| !self.deferred)
            .map(|ty| quote!(__incoming.reply::<#ty>(&__value);));
        quote! {
            let (#(#names,)*) = __incoming.arguments(|__reader| __Decoded::Ok((#(#reads,)*)))?;
            #check
            if let ::core::option::Option::Some(__context) = __incoming.context() {
                let __value = <__Handler as #service>::#ident(__handler, #context #(#names),*);
                #reply
            }
        }
    }
}

fn check_signature(item: &TraitItemFn) -> Result<()> {
    let signature = &item.sig;
    if let Some(attribute) = item
        .attrs
        .iter()
        .find(|attribute| attribute.path().is_ident("cfg"))
    {
        return Err(Error::new_spanned(
            attribute,
            "every build has the same methods; use a second service",
        ));
    }
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new(
            keyword.span,
            "a handler runs to its end, and cannot be `async`",
        ));
    }
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &signature.generics,
            "a remote method cannot be generic",
        ));
    }
    match signature.receiver().map(|receiver| &receiver.kind) {
        Some(ReceiverKind::Reference(..)) => Ok(()),
        _ => Err(Error::new(
            signature.ident.span(),
            "a remote method takes `&mut self` or `&self`",
        )),
    }
}

/// The `P` of `&mut Context<'_, P>`.
fn context_peer(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = ty else {
        return None;
    };
    last_argument(&reference.elem, "Context")
}

/// The `T` of `name<.., T>`.
fn last_argument<'t>(ty: &'t Type, name: &str) -> Option<&'t Type> {
    let Type::Path(path) = ty else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.last()? {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    }
}
