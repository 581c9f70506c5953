# What users install, on the oldest Rust that the manifests name.
use_rust "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0"
mapfile -t crates < <(published_crates)
cargo check --quiet --locked --all-features "${crates[@]/#/--package=}"
# Building and installing the packages takes minutes more. `.ci/try-packages` does that.
cargo package --quiet --locked --no-verify "${crates[@]/#/--package=}"
