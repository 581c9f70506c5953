# Building the tests builds the programs too, with the features that the first step used.
cargo test --workspace --no-run --quiet
for scope in crowd pair differential host; do
    "${CARGO_TARGET_DIR:-target}/debug/soak" "$scope" 1000 300
done
