# Windows, macOS and the browser are checked, not run.
systems=(x86_64-pc-windows-msvc aarch64-apple-darwin)
browser=wasm32-unknown-unknown
# conda-forge has all three libraries for only some releases.
use_rust 1.94.0 "${systems[@]}" "$browser"

# The command brings most of the backends' features. zstd would need each system's C compiler.
without_warnings cargo check "${systems[@]/#/--target=}" --package=senet-{std,tokio,cli} \
    --features senet-std/async-std,senet-std/fastlz,senet-std/zlib,senet-tokio/rpc
without_warnings cargo check --target "$browser" --package senet-proto
