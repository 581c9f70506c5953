# The socket backends: networks that misbehave, the examples, a short hold, and other systems.
need_debian iproute2
unshare -r cargo test --quiet --workspace --test sockets --test runtimes -- --ignored

cargo build --quiet --workspace --examples
examples=${CARGO_TARGET_DIR:-target}/debug/examples

# ask EXAMPLE CLIENTS: starts that server on a free port, and prints the first answer that a client gets.
ask() (
    exec {output}< <(exec timeout 60 "$examples/$1" 127.0.0.1:0)
    started=($!)
    trap 'kill "${started[@]}" 2>/dev/null || true' EXIT
    read -r _ _ address <&"$output"
    for _ in $(seq "$2"); do
        timeout 30 "$examples/echo_client" "$address" &
        started+=($!)
    done
    wait -n "${started[@]:1}"
)

for server in echo_server mio_loop async_std_echo tokio_echo per_core; do
    [[ $(ask "$server" 1) == hello ]]
done
[[ $(ask tokio_chat 2) == 127.0.0.1:* ]]
for backend in std tokio; do
    timeout 60 "$examples/system_calls" "$backend" 4 4 2000 10
done
timeout 120 "$examples/hold" 10

# Windows and macOS are checked, not run. conda-forge has both libraries for only some versions of Rust.
systems=(x86_64-pc-windows-msvc aarch64-apple-darwin)
if command -v micromamba >/dev/null; then
    version=1.94.0
    packages=("${systems[@]}" "$(rustc --print host-tuple)")
    packages=(rust "${packages[@]/#/rust-std-}")
    [[ -d $TOOLS/rust-$version ]] ||
        micromamba create -qy -p "$TOOLS/rust-$version" --no-deps -c conda-forge "${packages[@]/%/=$version}"
    PATH=$TOOLS/rust-$version/bin:$PATH
else
    rustup target add "${systems[@]}"
fi
cargo check --quiet -p senet-std -p senet-tokio --features senet-std/async-std,senet-tokio/rpc \
    --target-dir "${CARGO_TARGET_DIR:-target}/systems" "${systems[@]/#/--target=}"
