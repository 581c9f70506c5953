//! Finding the core from the user's crate.

use proc_macro_crate::{FoundCrate, crate_name};
use quote::format_ident;
use syn::{Path, parse_quote};

/// The crates that have `codec` and `rpc` at their root.
const EXPORTERS: [&str; 4] = ["senet-proto", "senet-std", "senet-tokio", "senet-embedded"];

/// The first exporter that the crate being compiled depends on, by the name that it has there.
pub fn find() -> Path {
    let name = match EXPORTERS.iter().find_map(|name| crate_name(name).ok()) {
        Some(FoundCrate::Name(name)) => name,
        // The core calls itself by this name too, and every backend depends on it.
        Some(FoundCrate::Itself) | None => "senet_proto".into(),
    };
    let name = format_ident!("{name}");
    parse_quote!(::#name)
}
