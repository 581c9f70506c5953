need_debian libenet-dev cube2-server iproute2 valgrind
# Building the tests builds the command too, with the features that the first step used.
cargo test --workspace --no-run --quiet
cargo test --workspace --test real
