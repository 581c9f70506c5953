need_debian g++
need_crate cargo-fuzz
cargo fmt --manifest-path fuzz/Cargo.toml --check
fuzz/run 1
