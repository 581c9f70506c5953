# The core and the embedded backend on chips and in the browser, with and without their features.
. .ci/targets.sh
chips=(thumbv6m-none-eabi thumbv7em-none-eabihf riscv32imc-unknown-none-elf)
need_targets "${chips[@]}" wasm32-unknown-unknown

export CARGO_PROFILE_DEV_DEBUG=false
build() { cargo build --quiet --config profile.dev.package.senet-proto.opt-level=0 "$@"; }
build "${chips[@]/#/--target=}" --package senet-embedded \
    --features batching,compression,defmt,encryption,extensions,fec,pacing,stats,streaming
build --target wasm32-unknown-unknown --package senet-proto

for features in "" ipv4 ipv6 serial ipv4,log; do
    cargo clippy --quiet --target thumbv6m-none-eabi --package senet-embedded \
        --no-default-features --features "$features" -- -D warnings
done

# Without the core's features, much of the engine is compiled differently.
cargo test --quiet --package senet-proto --no-default-features --test small
