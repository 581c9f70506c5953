# What users install, on the oldest Rust that the manifests name.
use_rust "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0"
cargo check --quiet --locked --all-features --package=senet-{proto,embedded,std,tokio,cli}
# Building and installing the packages takes minutes more. `.ci/try-packages` does that.
cargo package --quiet --workspace --locked --no-verify
