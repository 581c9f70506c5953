# The firmware under QEMU, against libenet, and within its size limits.
. .ci/targets.sh
need_debian binutils-arm-none-eabi libenet-dev qemu-system-arm
need_crate defmt-print
need_targets thumbv7m-none-eabi

(
    cd backend-embedded/firmware
    cargo fmt --check
    cargo clippy --quiet --release --all-features -- -D warnings
)
backend-embedded/firmware/measure
cargo test --package senet-rig --test qemu

cargo run --quiet --package senet-embedded --example smoltcp_echo
cargo run --quiet --package senet-embedded --example serial_echo
