# Cross targets, for CI and the firmware's scripts. Source `tools.sh` first.

# need_targets TARGET...: afterwards `cargo build --target TARGET` works in this shell.
#
# Where rustup cannot add a target, its standard library is built once from conda-forge's copy of
# the source. Cargo then finds it through per-target flags, which setting RUSTFLAGS would discard.
need_targets() {
    local cache target variable build builds=()
    cache=${XCACHE:-$TOOLS/xcache}/$(rustc -V | cut -d' ' -f2)
    for target in "$@"; do
        [[ -d $(rustc --print target-libdir --target "$target") ]] && continue
        if [[ ! -d $cache/sysroot/lib/rustlib/$target/lib ]]; then
            if ! fetch_rust_source "$cache"; then
                rustup target add "$target" || return
                continue
            fi
            exclusively "$target" build_standard_library "$cache" "$target" &
            builds+=($!)
        fi
        variable=CARGO_TARGET_$(tr 'a-z.-' 'A-Z__' <<<"$target")
        export "${variable}_RUSTFLAGS=--sysroot=$cache/sysroot"
        export "${variable}_RUSTDOCFLAGS=--sysroot=$cache/sysroot"
    done
    for build in "${builds[@]}"; do
        wait "$build" || return
    done
}

# fetch_rust_source CACHE
fetch_rust_source() {
    has_conda && need_conda "$1/src" "rust-src=${1##*/}"
}

# build_standard_library CACHE TARGET
build_standard_library() {
    local build=$1/build-$2 libraries=$1/sysroot/lib/rustlib/$2/lib source=$1/src/lib/rustlib/src/rust/library
    local what object
    [[ -d $libraries ]] && return
    case $2 in
    *-none*) what=(--package alloc --features compiler-builtins-mem) ;;
    # Only tests run there, and optimising would take longer than they do.
    *) what=(--package std --package test --features std/panic-unwind --config profile.release.opt-level=0) ;;
    esac
    echo "building the standard library for $2" >&2
    mkdir -p "$libraries.partial"
    RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zforce-unstable-if-unmarked -Cembed-bitcode=yes' \
        cargo build --quiet --release --locked --manifest-path "$source/Cargo.toml" "${what[@]}" \
        --target "$2" --target-dir "$build" || return
    cp "$build/$2"/release/deps/*.{rlib,rmeta} "$libraries.partial" || return
    if [[ $2 == *-windows-gnu ]]; then
        for object in rsbegin rsend; do
            RUSTC_BOOTSTRAP=1 rustc --target "$2" --emit obj -o "$libraries.partial/$object.o" \
                "$source/rtstartup/$object.rs" || return
        done
    fi
    mv "$libraries.partial" "$libraries" && rm -r "$build"
}

# Options of cargo for a short run on another target, where optimising costs more than it gains.
UNOPTIMISED=(--config=profile.dev.package.senet-{transport,netcode,proto,fixtures}.opt-level=0)
