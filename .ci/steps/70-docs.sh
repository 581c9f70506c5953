# The manual's samples are tests. This checks the links and markup of the rustdoc.
RUSTDOCFLAGS=-Dwarnings cargo doc --quiet --no-deps --all-features --keep-going \
    --package=senet-{derive,proto,embedded,std,tokio}
