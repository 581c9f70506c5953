need_debian g++
need_crate cargo-fuzz
lock_fuzz_versions
# For a minute of fuzzing, more optimisation would cost more than it gains.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=1 RUSTFLAGS=-Cdebuginfo=0
# With the options of fuzz/run, which then has nothing left to build.
cargo fuzz build --sanitizer none --codegen-units 16
wait_for_tests
fuzz/run 1
