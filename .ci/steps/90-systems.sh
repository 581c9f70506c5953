# macOS and the browser are checked, not run.
macos=aarch64-apple-darwin browser=wasm32-unknown-unknown
# conda-forge has both libraries for only some releases.
use_rust 1.94.0 $macos $browser

# zstd and ring would need each system's C compiler, and the netcode is the same everywhere.
backends=(--package=senet-{std,tokio} --features=senet-std/{async-std,fastlz,zlib} --features=senet-tokio/rpc)
without_warnings cargo check --target $macos "${backends[@]}"
without_warnings cargo check --target $browser --package senet-proto
