# The co-op example as its guide runs it, and the tutorial, which needs a library for its window.
build_programs
examples=$programs/examples

timeout 60 "$examples/coop_client"
(
    set -a
    eval "$("$examples/coop_login")"
    log=$(mktemp)
    timeout 120 "$examples/coop_server" 127.0.0.1:0 >"$log" &
    server=$!
    until address=$(grep -oP 'serving address=\K\S+' "$log"); do
        kill -0 "$server"
        sleep 0.1
    done
    timeout 60 "$examples/coop_client" join "$address" "$("$examples/coop_login" 42)"
    kill -TERM "$server"
    wait "$server"
    grep 'joined .*user=42' "$log"
    rm "$log"
)

cargo test --workspace --features senet-tests/window --doc first_game
