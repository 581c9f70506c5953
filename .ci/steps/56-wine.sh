# The socket tests, the async hosts' tests and the demo, built for Windows and run under Wine.
. .ci/targets.sh
need_debian gcc-mingw-w64-x86-64-win32 wine wine64
windows=x86_64-pc-windows-gnu
need_targets $windows

export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all WINEPATH=$TOOLS/wine-libraries
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
trap 'wineserver --kill || true' EXIT
mkdir -p "$WINEPATH"
x86_64-w64-mingw32-gcc -shared -o "$WINEPATH/bcryptprimitives.dll" .ci/process-prng.c

# One set of packages and targets, so that everything is compiled once.
# The command's own default features are left out, since they take minutes and are the same everywhere.
what=(--target $windows --package=senet-{std,tokio,cli} --no-default-features
    --test=sockets --test=runtimes "${UNOPTIMISED[@]}")
without_warnings cargo build "${what[@]}" --bin senet
# Without offload, and unoptimised, the 100 MiB echo would take longer than all the rest.
cargo test --quiet "${what[@]}" -- --skip async_std --skip a_hundred_messages
timeout 300 wine "$CARGO_TARGET_DIR/$windows/debug/senet.exe" demo --clients 1
