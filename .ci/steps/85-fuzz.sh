need_debian g++
need_crate cargo-fuzz
# For a minute of fuzzing, further optimisation would cost more than it gains.
CARGO_PROFILE_RELEASE_OPT_LEVEL=1 fuzz/run 1
