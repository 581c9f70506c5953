# The formats and the deterministic numbers on a big-endian machine, which QEMU emulates.
. .ci/targets.sh
need_debian gcc-s390x-linux-gnu libc6-dev-s390x-cross qemu-user
export CARGO_TARGET_S390X_UNKNOWN_LINUX_GNU_LINKER=s390x-linux-gnu-gcc
export CARGO_TARGET_S390X_UNKNOWN_LINUX_GNU_RUNNER='qemu-s390x -L /usr/s390x-linux-gnu'
need_targets s390x-unknown-linux-gnu

PROPTEST_CASES=16 cargo test --quiet --target s390x-unknown-linux-gnu "${UNOPTIMISED[@]}" \
    --package=senet-{transport,proto} --features senet-proto/lockstep,senet-proto/serde \
    --test={wire,codec,replay,determinism}
