# The firmware under QEMU, against libenet, and within its size limits.
. .ci/targets.sh
need_debian binutils-arm-none-eabi libenet-dev qemu-system-arm
need_crate defmt-print
need_targets thumbv7m-none-eabi

(
    cd backend-embedded/firmware
    cargo fmt --check --package senet-firmware --package senet-sensor --package senet-sumo
    cargo clippy --quiet --release --target-dir target --all-features -- -D warnings
)
build_programs
"$programs/measure"
SENET=$programs/senet cargo test --workspace --test qemu

"$programs/examples/smoltcp_echo"
"$programs/examples/serial_echo"
