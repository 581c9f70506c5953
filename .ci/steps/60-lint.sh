# The firmware is linted in its own step, which has its target.
cargo fmt --all --check
lock_fuzz_versions
cargo fmt --manifest-path fuzz/Cargo.toml --check

# With every feature, the benchmarks' C peers are built too.
need_debian cmake libclang-dev
cargo clippy --quiet --locked --workspace --all-targets --all-features -- -D warnings
cargo clippy --quiet --package senet-embedded --no-default-features -- -D warnings

# Nothing is linked, so any name will do for libFuzzer, and saves compiling it.
CUSTOM_LIBFUZZER_PATH=unused/libfuzzer.a cargo clippy --quiet --manifest-path fuzz/Cargo.toml -- -D warnings
