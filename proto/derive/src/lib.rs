//! The macros of senet's codec and RPC. Use them through `senet_proto` or a backend crate.

#![forbid(unsafe_code)]

mod codec;
mod root;
mod rpc;

use proc_macro::TokenStream;
use syn::DeriveInput;

/// Derives `Encode` for a struct or an enum.
///
/// A field takes these in `#[codec(...)]`:
///
/// | attribute | meaning |
/// |---|---|
/// | `range = A..=B` | an integer or fixed-point number in that range, exactly |
/// | `range = A..=B, precision = P` | a float or fixed-point number, rounded to a multiple of `P` |
/// | `clamp` | outside its range, a number becomes the nearer bound instead of an error |
/// | `full_width` | an integer with all its bits, instead of a varint |
/// | `quaternion`, `quaternion = BITS` | a `[f32; 4]` rotation as its smallest three |
/// | `with = Format` | a format of your own |
/// | `usual`, `usual = VALUE` | one bit when at its default, or at `VALUE` |
/// | `sparse` | an array, without the items that are at their default |
/// | `max_len = N` | a string or collection of at most `N` bytes or items |
/// | `via = Type` | converted to and from `Type`, which the other attributes then describe |
/// | `serde` | through serde and postcard |
/// | `skip` | not sent; decoded as its default |
/// | `recursive` | leads back to this type by way of another one |
///
/// On the type, `#[codec(crate = path)]` names the crate that exports `codec`, if that is neither
/// `senet_proto` nor a backend.
#[proc_macro_derive(Encode, attributes(codec))]
pub fn derive_encode(input: TokenStream) -> TokenStream {
    derive(input, codec::encode)
}

/// Derives `Decode`, with the attributes of [`Encode`](macro@Encode).
#[proc_macro_derive(Decode, attributes(codec))]
pub fn derive_decode(input: TokenStream) -> TokenStream {
    derive(input, codec::decode)
}

/// Derives `Delta`, with the attributes of [`Encode`](macro@Encode).
#[proc_macro_derive(Delta, attributes(codec))]
pub fn derive_delta(input: TokenStream) -> TokenStream {
    derive(input, codec::delta)
}

/// Makes a trait the definition of a remote interface.
///
/// Beside a trait `Chat` it makes a unit struct `ChatRpc`. That is the service to list in an
/// `Endpoint`, and has a function for each method that makes the call to send.
///
/// A method takes `&mut self` or `&self`, then optionally `&mut Context<'_, P>`, then arguments
/// that may have `#[codec(...)]` attributes. One of those may be marked `#[rpc(object)]`. A return
/// type, even `()`, makes it a request. It takes these in `#[rpc(...)]`:
///
/// | option | values | default |
/// |---|---|---|
/// | `delivery` | `reliable`, `reliable_unordered`, `unreliable`, `unsequenced` | `reliable` |
/// | `channel` | counted from the endpoint's first | 0 |
/// | `caller` | `anyone`, `server`, `owner` | `anyone` |
/// | `local` | it also runs on its caller | |
/// | `name` | its name on the wire, to survive a rename | its own |
/// | `id` | its number on the wire, below 2^24 | a hash of `Service.method` |
///
/// `#[service(...)]` itself takes `name`, `crate`, and defaults for the first three.
#[proc_macro_attribute]
pub fn service(options: TokenStream, item: TokenStream) -> TokenStream {
    rpc::service(options.into(), syn::parse_macro_input!(item)).into()
}

/// Derives `Message`. The type takes `#[rpc(...)]` with the options of a [`macro@service`]'s method.
#[proc_macro_derive(Message, attributes(rpc))]
pub fn derive_message(input: TokenStream) -> TokenStream {
    derive(input, rpc::message)
}

fn derive(
    input: TokenStream,
    expand: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let output = syn::parse(input).and_then(|input| expand(&input));
    output.unwrap_or_else(syn::Error::into_compile_error).into()
}
