cargo fmt --manifest-path .ci/api-lister/Cargo.toml --check
cargo clippy --quiet --locked --manifest-path .ci/api-lister/Cargo.toml -- -D warnings

listing=$CARGO_TARGET_DIR/api
.ci/list-api "$listing"
if ! diff --recursive --unified=0 docs/api "$listing"; then
    echo "The public API has changed. If docs/compatibility.md allows that, run .ci/list-api." >&2
    exit 1
fi
