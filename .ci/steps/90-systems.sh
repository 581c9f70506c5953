# Windows, macOS and the browser are checked, not run.
windows=x86_64-pc-windows-msvc macos=aarch64-apple-darwin browser=wasm32-unknown-unknown
# conda-forge has all three libraries for only some releases.
use_rust 1.94.0 $windows $macos $browser

# zstd would need each system's C compiler, and the netcode is the same everywhere.
backends=(--package=senet-{std,tokio} --features=senet-std/{async-std,encryption,fastlz,zlib} --features=senet-tokio/rpc)
without_warnings cargo check --target $macos "${backends[@]}"
# The command has code of its own for systems other than Unix.
without_warnings cargo check --target $windows "${backends[@]}" --package senet-cli
without_warnings cargo check --target $browser --package senet-proto
