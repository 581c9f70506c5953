# libenet and a real game's server, on real sockets.
need_debian libenet-dev cube2-server iproute2 valgrind
build_programs
cargo test --workspace --test real
