//! Reading `#[rpc(...)]`, and the `Method` that it declares.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, LitStr, Path, Result};

const DELIVERIES: [(&str, &str); 4] = [
    ("reliable", "Reliable"),
    ("reliable_unordered", "ReliableUnordered"),
    ("unreliable", "Unreliable"),
    ("unsequenced", "Unsequenced"),
];
const CALLERS: [(&str, &str); 3] = [
    ("anyone", "Anyone"),
    ("server", "Server"),
    ("owner", "Owner"),
];

/// The options of a service, a method or a message.
#[derive(Default)]
pub struct Options {
    pub name: Option<LitStr>,
    pub id: Option<Expr>,
    pub local: Option<Span>,
    pub root: Option<Path>,
    delivery: Option<Ident>,
    channel: Option<Expr>,
    callers: Option<Ident>,
    immediate: bool,
}

impl Options {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident("rpc"))
        {
            attribute.parse_nested_meta(|meta| options.parse_one(&meta))?;
        }
        Ok(options)
    }

    pub fn parse_one(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let key = meta.path.require_ident()?.to_string();
        let repeated = match key.as_str() {
            "name" => self.name.replace(meta.value()?.parse()?).is_some(),
            "id" => self.id.replace(meta.value()?.parse()?).is_some(),
            "local" => self.local.replace(meta.path.span()).is_some(),
            "immediate" => std::mem::replace(&mut self.immediate, true),
            "crate" => self.root.replace(meta.value()?.parse()?).is_some(),
            "delivery" => self.delivery.replace(choice(meta, &DELIVERIES)?).is_some(),
            "channel" => self.channel.replace(meta.value()?.parse()?).is_some(),
            "caller" => self.callers.replace(choice(meta, &CALLERS)?).is_some(),
            _ => {
                let expected = "delivery, channel, caller, local, immediate, name or id";
                return Err(meta.error(format!("unknown option `{key}`; expected {expected}")));
            }
        };
        if repeated {
            return Err(Error::new_spanned(
                &meta.path,
                format!("`{key}` is given twice"),
            ));
        }
        Ok(())
    }

    /// Takes the service's word where the method has none.
    pub fn inherit(&mut self, service: &Self) {
        self.delivery = self.delivery.take().or_else(|| service.delivery.clone());
        self.channel = self.channel.take().or_else(|| service.channel.clone());
        self.callers = self.callers.take().or_else(|| service.callers.clone());
        self.immediate |= service.immediate;
    }

    /// Where `caller = owner` is written, if it applies.
    pub fn owner_only(&self) -> Option<Span> {
        self.callers
            .as_ref()
            .filter(|callers| *callers == "Owner")
            .map(Ident::span)
    }

    /// The name on the wire of the item `ident`.
    pub fn name_or(&self, ident: &Ident) -> String {
        self.name.as_ref().map_or_else(
            || syn::ext::IdentExt::unraw(ident).to_string(),
            LitStr::value,
        )
    }

    /// `AlsoLocal` or `OneWay`.
    pub fn kind(&self, root: &Path) -> TokenStream {
        if self.local.is_some() {
            quote!(#root::rpc::AlsoLocal)
        } else {
            quote!(#root::rpc::OneWay)
        }
    }

    /// A constant expression for the `Method`, whose checks fail at `span`.
    pub fn declare(
        &self,
        root: &Path,
        name: &str,
        span: Span,
        arguments: &TokenStream,
        reply: Option<TokenStream>,
    ) -> TokenStream {
        let (id, reply) = (
            option(self.id.as_ref().map(|id| quote!(#id))),
            option(reply),
        );
        let delivery = self
            .delivery
            .as_ref()
            .map_or(quote!(Reliable), |delivery| quote!(#delivery));
        let channel = self
            .channel
            .as_ref()
            .map_or(quote!(0), |channel| quote!(#channel));
        let callers = self
            .callers
            .as_ref()
            .map_or(quote!(Anyone), |callers| quote!(#callers));
        let immediate = self.immediate;
        let declaration = quote! {
            #root::rpc::Declaration {
                name: #name,
                id: #id,
                delivery: #root::Delivery::#delivery,
                channel: #channel,
                callers: #root::rpc::Callers::#callers,
                immediate: #immediate,
                arguments: #arguments,
                reply: #reply,
            }
        };
        let mut rooted = root.clone();
        rooted.leading_colon = root.leading_colon.map(|_| syn::Token![::](span));
        quote_spanned!(span=> #rooted::rpc::Declaration::build(#declaration))
    }
}

fn option(value: Option<TokenStream>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

/// The variant for the word after `=`.
fn choice(meta: &ParseNestedMeta<'_>, choices: &[(&str, &str)]) -> Result<Ident> {
    let word: Ident = meta.value()?.parse()?;
    let Some((_, variant)) = choices.iter().find(|(known, _)| word == known) else {
        let known: Vec<&str> = choices.iter().map(|(known, _)| *known).collect();
        return Err(Error::new(
            word.span(),
            format!("expected one of: {}", known.join(", ")),
        ));
    };
    Ok(Ident::new(variant, word.span()))
}
