# What the steps and the firmware's scripts share. Programs that Debian lacks go under $TOOLS.
export TOOLS=${SENET_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/senet-tools}
export PATH=$TOOLS/bin:$PATH
export CARGO_INCREMENTAL=0

# For a trap on ERR, since a failed `[[ ]]` says nothing.
say_what_failed() {
    echo "${BASH_SOURCE[1]-}:${BASH_LINENO[0]}: failed: $BASH_COMMAND" >&2
}

# exclusively NAME COMMAND...: waits for whichever other step is installing the same thing.
exclusively() (
    mkdir -p "$TOOLS/locks"
    exec 8>"$TOOLS/locks/$1"
    flock 8
    "${@:2}"
)

# need_debian PACKAGE...
need_debian() {
    has_debian "$@" || exclusively apt install_debian "$@"
}

has_debian() {
    local states
    states=$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null) && ! grep -qvx installed <<<"$states"
}

install_debian() {
    has_debian "$@" && return
    local sudo=
    ((EUID == 0)) || sudo=sudo
    $sudo apt-get update -qq &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need_crate PROGRAM: unoptimised, because building these takes longer than running them.
need_crate() {
    command -v "$1" >/dev/null ||
        cargo install --quiet --locked --debug --config profile.dev.debug=0 --root "$TOOLS" "$1"
}

has_conda() {
    command -v micromamba >/dev/null
}

# need_conda DIRECTORY PACKAGE...: unpacks conda-forge's packages, without their dependencies.
need_conda() {
    [[ -e $1/complete ]] || exclusively conda install_conda "$@"
}

install_conda() {
    [[ -e $1/complete ]] && return
    rm -rf "$1"
    micromamba create -qy -p "$1" --no-deps --override-channels -c conda-forge "${@:2}" >&2 &&
        touch "$1/complete"
}

# use_rust VERSION [TARGET...]: afterwards `cargo` is that release, with those targets.
use_rust() {
    local version=$1 packages
    shift
    [[ $# == 0 && $(rustc -V) == "rustc $version "* ]] && return
    if has_conda; then
        packages=("$(rustc --print host-tuple)" "$@")
        packages=(rust "${packages[@]/#/rust-std-}")
        need_conda "$TOOLS/rust-$version" "${packages[@]/%/=$version}"
        PATH=$TOOLS/rust-$version/bin:$PATH
    else
        rustup toolchain install "$version" --profile minimal --no-self-update "${@/#/--target=}"
        export RUSTUP_TOOLCHAIN=$version
    fi
    [[ $(rustc -V) == "rustc $version "* ]]
}

# Builds every program and example into $programs. These are the features that the tests have, so
# after those nothing is left to compile.
build_programs() {
    cargo build --quiet --workspace --bins --examples
    programs=${CARGO_TARGET_DIR:-$PWD/target}/debug
}

# Gives the fuzz targets the workspace's versions. Only once, since a change makes another lane rebuild.
lock_fuzz_versions() {
    [[ -e fuzz/Cargo.lock ]] || cp Cargo.lock fuzz/
}

# Until the tests end, a background lane may get no CPU for minutes. Whatever can time out waits.
wait_for_tests() {
    while [[ -e ${TESTS_RUNNING-} ]]; do sleep 1; done
}

# The crates that users get, a name on each line.
published_crates() {
    need_debian jq >&2
    cargo metadata --format-version 1 --no-deps | jq -r '.packages[] | select(.publish != []) | .name'
}

# features_of PACKAGE: its `[features]` as JSON. Needs jq.
features_of() {
    cargo metadata --format-version 1 --no-deps | jq --arg name "$1" '.packages[] | select(.name == $name) | .features'
}

# without_warnings COMMAND...: unlike a flag in RUSTFLAGS, this rebuilds no dependency.
without_warnings() {
    local output
    output=$("$@" --quiet --color never 2>&1) && ! grep -q '^warning' <<<"$output" && return
    printf '%s\n' "$output" "not clean: $*" >&2
    return 1
}
