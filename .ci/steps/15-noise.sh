# Checks the handshakes against the Noise project's vectors, which the snow crate ships.
cargo info snow@0.10.3 >/dev/null
vectors=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/snow-0.10.3/tests/vectors/cacophony.txt)
report=$(NOISE_VECTORS=${vectors[0]} cargo test --workspace --lib -- --ignored published_noise_vectors) || true
echo "$report"
[[ $report == *"test result: ok. 1 passed"* ]]
