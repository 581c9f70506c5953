# The socket backends: networks that misbehave, the examples and a short hold.
need_debian iproute2
unshare -r cargo test --quiet --workspace --test sockets --test runtimes -- --ignored

build_programs
examples=$programs/examples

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
[[ $(timeout 60 "$examples/lockstep" | uniq -c) == *'2 gold: '* ]]
[[ $(timeout 60 "$examples/rollback" | grep -c '^rope: 8,') == 2 ]]
[[ $(timeout 60 "$examples/state_sync") == *'jumps: 3'* ]]
[[ $(timeout 60 "$examples/calls") == 'bang, shown at 20 of 20' ]]
for backend in std tokio; do
    timeout 60 "$examples/system_calls" "$backend" 4 4 2000 10
done
timeout 120 "$examples/hold" 20
