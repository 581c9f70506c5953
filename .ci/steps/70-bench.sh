# The benchmark's C peers. Their times are not checked: a shared machine cannot promise any.
need_debian cmake libclang-dev
cargo clippy -p senet-tests --features c-enet --bench peers -- -D warnings
