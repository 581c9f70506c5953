cargo fmt --all --check
cargo clippy --workspace --all-targets -- -D warnings
