# The manual's samples are tests. This checks the links and markup of the rustdoc.
mapfile -t crates < <(published_crates | grep -vx senet-cli)
RUSTDOCFLAGS=-Dwarnings cargo doc --quiet --no-deps --all-features --keep-going "${crates[@]/#/--package=}"
